"""Importance sampling that adapts, judged by the Pareto k of its weights (Vehtari et al. 2024).

Where few dimensions are left, a fitted proposal gives nearly independent draws and the evidence with them,
for much less work than a chain's warm-up.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from tractable.diagnostics import resample, smooth_weights, weights_ess
from tractable.expressions import Array
from tractable.methods.base import EVIDENCE_ERROR, Answer, Estimate, Goal, Method, Weighted
from tractable.methods.findings import MethodFailedError, MissedShoulder, Uncomputable, UnevenWeights
from tractable.methods.profiles import MOST_FOLLOWED, along_ridges
from tractable.methods.proposals.given import Given, UserProposal, check_given
from tractable.methods.proposals.t_mixture import TMixture
from tractable.methods.proposals.transported import TransportProposal
from tractable.methods.target import Target
from tractable.methods.weighting.coverage import uncovered_points
from tractable.thresholds import PARETO_K

Adaptive = TypeVar("Adaptive", TMixture, TransportProposal)

_GOOD_EFFICIENCY, _EXCELLENT_EFFICIENCY, _GOOD_K = 0.5, 0.8, 0.5
_MOST_ROUNDS, _MOST_REPAIRS = 10, 5
_MOST_PROBED = 50  # dimensions of a transported target; in more, some heavy weights are to be expected
_MISSED = MissedShoulder("the density has a ridge or a shoulder that the proposal misses")
_MOST_COMPONENTS = 8
_MOST_NUMBERS = 5 * 10**7
_BATCH_WORK = 1e9  # a fit that is stopped and resumed loses the batch in hand
_FOR_A_TAIL, _FEW_MODES = 2, 10
_SPARE = 1.25  # resampling loses a little of the effective size


class Proposal(Protocol):
    """In the target's coordinates."""

    def draw(self, count: int, rng: np.random.Generator) -> Array: ...
    def log_density(self, points: Array) -> Array: ...


class Sample(NamedTuple):
    points: Array
    log_weights: Array
    unknown: int
    """How many points had a density that could not be computed; their weight is zero."""

    @classmethod
    def drawn(cls, target: Target, proposal: Proposal, count: int, rng: np.random.Generator) -> Sample:
        points = proposal.draw(count, rng)
        with np.errstate(all="ignore"):
            log_weights = target.raw_log_density(points) - proposal.log_density(points)
        known = log_weights < np.inf
        return cls(points, np.where(known, log_weights, -np.inf), int((~known).sum()))

    def joined(self, more: Sample) -> Sample:
        return Sample(
            np.vstack([self.points, more.points]),
            np.append(self.log_weights, more.log_weights),
            self.unknown + more.unknown,
        )

    @property
    def ess(self) -> float:
        return weights_ess(self.log_weights) if np.isfinite(self.log_weights).any() else 0.0

    def smoothed(self) -> tuple[Sample, float]:
        """With the largest weights replaced by quantiles of their fitted Pareto tail; and its k."""
        log_weights, k = smooth_weights(self.log_weights)
        return self._replace(log_weights=log_weights), float(k)

    @property
    def efficiency(self) -> float:
        return self.ess / len(self.points)

    @property
    def weights(self) -> Array:
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()  # type: ignore[no-any-return]

    @property
    def evidence(self) -> Estimate:
        top, count = self.log_weights.max(), len(self.points)
        value = float(top + np.log(np.exp(self.log_weights - top).mean()))
        return Estimate(value, math.sqrt(max(1 / self.efficiency - 1, 0) / count))


@dataclass(frozen=True)
class Importance(Method):
    """Weights draws from a proposal, then resamples them.

    `proposal` is a distribution on the variables' own scale, or a mapping from each variable's name to one.
    Without it, a mixture is adapted around all modes.
    """

    proposal: Given | None = None

    name = "importance"

    def __post_init__(self) -> None:
        if self.proposal is not None:
            check_given(self.proposal, "proposal")

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        if self.proposal is not None:
            given = UserProposal(target, self.proposal, "proposal", rng)
            given.verify(rng, bounded=False)
            return weigh(target, given, Sample.drawn(target, given, 2000, rng), goal, rng)
        if target.approximation is not None:
            adapted, sample = adapt(target, target.approximation, goal, rng)
            if target.dimension <= _MOST_PROBED and len(uncovered_points(target, adapted, *sample[:2], rng)):
                raise MethodFailedError(_MISSED)
            return weigh(target, adapted, sample, goal, rng)
        if not target.modes:
            raise MethodFailedError("no mode was found to build a proposal around")
        proposal, sample = adapt(target, TMixture.around(target.modes), goal, rng)
        if target.is_log_concave:
            return weigh(target, proposal, sample, goal, rng)
        is_followed = 1 < target.dimension <= MOST_FOLLOWED and len(target.modes) <= _FEW_MODES
        # In many dimensions a proposal that is still thin after one repair will lose to a chain.
        most = _MOST_REPAIRS if target.dimension <= MOST_FOLLOWED or goal.work_budget == math.inf else 1
        for repairs in range(most + 1):
            # Once anything was missed, or with several modes, the search also looks for rare points that
            # carry variance. A variance may not exist, so the last search is again for mass alone.
            for_variance = (repairs > 0 or len(target.modes) > 2) and repairs < most
            missed = uncovered_points(target, proposal, *sample[:2], rng, for_variance)
            mended = proposal.covering(missed) if len(missed) else proposal
            if is_followed and not repairs:
                mended = along_ridges(target, mended, must_hold_mass=not len(missed))
            if mended is proposal:  # where a long tail was found, rare values carry the variance
                return weigh(target, proposal, sample, goal.scaled(_FOR_A_TAIL if repairs else 1), rng)
            proposal, sample = mended, Sample.drawn(target, mended, 1500, rng)
        raise MethodFailedError(_MISSED)


def _unfinished(sample: Sample, rng: np.random.Generator) -> Answer:
    chosen = resample(sample.log_weights, min(len(sample.points), 1000), rng)
    return Answer("importance sampling, unfinished", sample.points[chosen], ancestors=chosen)


def _cost(target: Target) -> float:
    return target.program.work + 40 * target.dimension + 150


def adapt(
    target: Target, proposal: Adaptive, goal: Goal, rng: np.random.Generator
) -> tuple[Adaptive, Sample]:
    """The best proposal within the goal's work_budget, and the draws of all that were nearly as good."""
    dimension = proposal.dimension
    count = first_count = max(400, 25 * dimension)
    pool: list[tuple[Array, Array, TMixture]] = []
    rounds: list[tuple[float, Adaptive, Sample]] = []
    best, stalls = 0.0, 0
    for round_ in range(_MOST_ROUNDS):
        goal.progress("Adapting the proposal", round_ / _MOST_ROUNDS)
        sample = Sample.drawn(target, proposal, count, rng)
        if sample.ess == 0:
            break
        smoothed, k = sample.smoothed()
        score = smoothed.efficiency * float(np.interp(k, [_GOOD_K, 1], [1, 0.4]))
        best, stalls = max(best, score), 0 if score > 1.1 * best else stalls + 1
        goal.offer(functools.partial(_unfinished, sample, rng))
        rounds.append((score, proposal, sample))
        is_good = score > (_GOOD_EFFICIENCY if round_ else _EXCELLENT_EFFICIENCY)
        spent = sum(len(sample.points) for _, _, sample in rounds) * _cost(target)
        if is_good or stalls >= (2 if best > 0.15 else 4) or not dimension or spent > goal.work_budget / 2:
            break
        # The density of a transport's noise stays as it is, and so cancels.
        mixture = proposal if isinstance(proposal, TMixture) else proposal.mixture
        assert mixture is not None
        points = sample.points[:, :dimension]
        pool.append((points, sample.log_weights + mixture.log_density(points), mixture))
        mixture = _improved(mixture, pool[-4:], grow=round_ > 0)
        proposal = mixture if isinstance(proposal, TMixture) else proposal._replace(mixture=mixture)
        count = min(int(count * 1.3), 8 * first_count)
    if not rounds:
        raise MethodFailedError("the density is zero at every point that the proposal drew")
    # Each round's weights are valid by themselves, so rounds can be pooled. A later one has seen more.
    good = [(proposal, sample) for score, proposal, sample in rounds if score > 0.8 * best]
    return good[-1][0], functools.reduce(Sample.joined, [sample for _, sample in good])


def _improved(proposal: TMixture, pool: list[tuple[Array, Array, TMixture]], grow: bool) -> TMixture:
    """Refit to all recent draws, weighted as if they came from the mixture of their proposals."""
    points, log_densities = (np.concatenate([part[i] for part in pool]) for i in (0, 1))
    sources = np.array([math.log(len(drawn)) + source.log_density(points) for drawn, _, source in pool])
    log_weights = log_densities - np.logaddexp.reduce(sources)
    # Flatten the weights until enough points count to estimate a covariance.
    wanted = min(8 * proposal.dimension + 30, 0.5 * np.isfinite(log_weights).sum())
    while weights_ess(log_weights) < wanted:
        log_weights, grow = 0.7 * log_weights, False
    weights = np.exp(log_weights - log_weights.max())
    room = weights_ess(log_weights) / (proposal.dimension**2 + 20)
    if grow and len(proposal.components) < min(room, _MOST_COMPONENTS):
        for _ in range(2):
            remaining = weights * np.exp(np.logaddexp.reduce(sources) - proposal.log_density(points))
            proposal = proposal.split(points, remaining * weights)
    for _ in range(1 if len(proposal.components) == 1 else 4):
        proposal = proposal.refitted(points, weights)
    return proposal


def weigh(target: Target, proposal: Proposal, sample: Sample, goal: Goal, rng: np.random.Generator) -> Answer:
    """Draw from a fixed proposal until the goal is met."""
    most = min(_MOST_NUMBERS / target.dimension, max(goal.work_budget / _cost(target), 8 * goal.ess))
    largest_batch = max(math.ceil(_BATCH_WORK / _cost(target)), 64)

    def grown(sample: Sample, ess: float) -> Sample:
        while (reached := sample.smoothed()[0].ess) < ess:
            count = len(sample.points)
            needed = 1.06 * ess * count / max(reached, 1e-9)
            if needed > most:
                text = f"only {reached / count:.2%} of the importance draws count"
                raise MethodFailedError(UnevenWeights(f"{text}, so {needed:.2g} would be needed"))
            goal.offer_to_resume(functools.partial(weigh, target, proposal, sample, goal, rng))
            goal.progress("Importance sampling", reached / ess)
            goal.offer(functools.partial(_unfinished, sample, rng))
            batch = min(math.ceil(needed) - count, 4 * count, largest_batch)
            sample = sample.joined(Sample.drawn(target, proposal, batch, rng))
        return sample

    raw = grown(sample, _SPARE * goal.ess)
    for _ in range(2):  # the estimate of k is noisy, and bounded weights show their bound late
        if raw.smoothed()[1] > PARETO_K and 2 * len(raw.points) < most:
            raw = raw.joined(Sample.drawn(target, proposal, len(raw.points), rng))
    sample, k = raw.smoothed()
    count, chosen = len(sample.points), resample(sample.log_weights, goal.draws, rng)
    checks = [UnevenWeights.unless(k <= PARETO_K, f"the weights have Pareto k {k:.2f} (limit {PARETO_K})")]
    if sample.unknown > 0.01 * count:
        checks.append(
            Uncomputable(
                f"the density cannot be computed at {sample.unknown / count:.0%} of the draws",
            )
        )

    def evidence() -> Estimate:
        enough = raw if sample.evidence.error <= EVIDENCE_ERROR else grown(raw, 1.1 / EVIDENCE_ERROR**2)
        return enough.smoothed()[0].evidence

    return Answer(
        f"importance sampling, {count:,} draws at {sample.efficiency:.0%} efficiency",
        sample.points[chosen],
        checks,
        {"log_weights": raw.log_weights, "efficiency": sample.efficiency, "pareto_k": k},
        evidence=evidence,
        ancestors=chosen,
        weighted=Weighted(sample.points, sample.weights),
        extend=lambda factor: weigh(target, proposal, raw, goal.scaled(factor), rng),
    )
