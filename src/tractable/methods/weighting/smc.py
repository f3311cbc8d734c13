"""Tempered sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

Particles are reweighted, resampled and moved from a reference to the target, each temperature chosen
to keep half of their effective size (Jasra et al. 2011). Relatives are not independent, so the last moves
go on until the particles have forgotten where they stood. If they do not, errors are computed from
families with one founder (Chan and Lai 2013).
"""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tractable import limits
from tractable.diagnostics import pareto_k, resample, weights_ess
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.methods.base import EVIDENCE_ERROR, Answer, Estimate, Goal, Method
from tractable.methods.findings import Check, Finding, MethodFailedError, Uncomputable
from tractable.methods.proposals.mixtures import clustered
from tractable.methods.proposals.t_mixture import TMixture
from tractable.methods.target import Target
from tractable.methods.weighting.importance import Sample
from tractable.methods.weighting.particles import Memory, Move, Particles, Path

MOST_DIMENSIONS = 150
_MOST_STAGES = 400
_MIXED, _FORGOTTEN = 0.3, 0.05  # correlations at which moves stop: on the way, and at the end
_MOST_DRIFT = 0.25
_MOST_SETTLINGS = 4
_REPLICATES, _MOST_REPLAYS = 32, 30


@dataclass(frozen=True)
class SMC(Method):
    """Tempers particles from the prior, or from a wide reference, to the posterior.

    `particles` is their least number, and `retain` the share of their effective size that a step keeps.
    """

    particles: int = 1000
    retain: float = 0.5

    name = "smc"

    def __post_init__(self) -> None:
        if not (isinstance(self.particles, numbers.Integral) and self.particles >= 100):
            raise InputError(f"particles is {self.particles!r}, but must be a whole number, at least 100.")
        limits.DRAWS.check(self.particles, "particles")
        if not (isinstance(self.retain, numbers.Real) and 0.1 <= self.retain <= 0.95):
            raise InputError(f"retain is {self.retain!r}, but must be a number from 0.1 to 0.95.")

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        count = max(self.particles, goal.draws, 40 * target.dimension)
        run = Tempering(target, goal, count, self.retain, rng)
        checks, correlation = run.settle()
        independent = correlation <= _FORGOTTEN
        treatment = "count as independent" if independent else "count by family"
        checks.append(
            Check(f"the last moves left a correlation of {max(correlation, 0):.2f}, so draws {treatment}")
        )
        return Answer(
            f"sequential Monte Carlo, {count:,} particles through {len(run.stages)} temperatures "
            f"from {run.path.origin}",
            run.particles.points,
            checks,
            {
                "names": target.labels,
                "reference": run.path.origin,
                "temperatures": np.array([0, *(stage.temperature for stage in run.stages)]),
                "log_normalisers": np.cumsum(run.log_increments),
                "moves": np.array([len(stage.moves) for stage in run.stages]),
                "correlation": correlation,
                "evaluations": run.path.evaluations,
            },
            evidence=run.evidence,
            ancestors=None if independent else run.particles.founders,
        )


class Stage(NamedTuple):
    temperature: float
    moves: list[Move]


class Tempering:
    """One adaptive run. It keeps its temperatures and moves, so that it can be replayed."""

    def __init__(
        self, target: Target, goal: Goal, count: int, retain: float, rng: np.random.Generator
    ) -> None:
        if target.dimension > MOST_DIMENSIONS:
            raise MethodFailedError(
                f"particles that use no gradient barely move in {target.dimension:,} dimensions. "
                'Use method="nuts" or "gibbs", or keep= fewer variables'
            )
        self.path, self.goal, self.rng = Path(target, goal, rng), goal, rng
        self.particles, share = self.path.start(count)
        self.stages: list[Stage] = []
        self.log_increments = [math.log(share)]
        self.scale, temperature = 2.4 / math.sqrt(target.dimension), 0.0
        while temperature < 1:
            goal.progress("Tempering", temperature)
            step = _largest_step(self.particles.log_ratios, 1 - temperature, retain)
            if len(self.stages) == _MOST_STAGES:
                raise MethodFailedError(
                    f"{_MOST_STAGES} steps reached a temperature of only {temperature:.2g}. The posterior "
                    'may be improper; if not, use method="nuts"'
                )
            temperature = 1.0 if step == 1 - temperature else temperature + step
            log_weights = step * self.particles.log_ratios
            self.log_increments.append(float(logsumexp(log_weights)) - math.log(len(log_weights)))
            self.particles = self.particles.taken(resample(log_weights, count, rng))
            moves, _ = self.mix(temperature, _MIXED, 4, 10 + 3 * target.dimension)
            self.stages.append(Stage(temperature, moves))

    def mix(self, temperature: float, limit: float, fewest: int, most: int) -> tuple[list[Move], Memory]:
        """Move the particles until their correlation with where they began is below the limit."""
        self.mixture = _fitted(self.particles.points)
        jump = partial(self.path.jump, temperature, self.path.defensive_mixture(self.mixture))
        memory, moves = Memory(self.particles, temperature), list[Move]()
        while len(moves) < most:
            self.particles, jumped = jump(self.particles)
            moves.append(jump)
            for _ in range(1 if jumped > 0.1 else 5):
                moves.append(partial(self.path.walk, temperature, self.mixture, self.scale))
                self.particles, walked = moves[-1](self.particles)
                self.scale = min(max(self.scale * math.exp(2 * (walked - 0.3)), 1e-6), 5)
            if len(moves) >= fewest and memory.correlation(self.particles) <= limit:
                break
        return moves, memory

    def settle(self) -> tuple[list[Check], float]:
        """Move at the last temperature, refitting the mixture, until nothing drifts or is remembered."""
        path, arrival = self.path, Memory(self.particles, 1)
        evaluations, unknown = path.evaluations, path.unknown
        for attempt in range(_MOST_SETTLINGS):
            self.goal.progress("Moving the particles", attempt / _MOST_SETTLINGS)
            # Tails that no particle has reached show in no correlation, and take many moves to fill.
            _, memory = self.mix(1, _FORGOTTEN, 24, 40 + 10 * path.target.dimension)
            drift, correlation = memory.drift(self.particles), arrival.correlation(self.particles)
            if attempt and drift <= _MOST_DRIFT and correlation <= _FORGOTTEN:  # the second fit sees those
                break
        checks = [
            Finding.unless(
                drift <= _MOST_DRIFT,
                f"the last moves shifted no mean by over {drift:.2f} sd (limit {_MOST_DRIFT})",
            )
        ]
        if (lost := (path.unknown - unknown) / (path.evaluations - evaluations)) > 0.02:
            checks.append(Uncomputable(f"the density cannot be computed at {lost:.0%} of the last moves"))
        return checks, correlation

    def evidence(self) -> Estimate:
        """By weighting draws from the last mixture where it fits well, which is far cheaper than replays."""
        self.path.work_budget = math.inf
        with np.errstate(all="ignore"):
            proposal = self.path.defensive_mixture(self.mixture)
            sample = Sample.drawn(self.path.target, proposal, 20_000, self.rng)
            if pareto_k(sample.log_weights) < 0.5 and sample.evidence.error <= EVIDENCE_ERROR:
                return sample.evidence
            return self.replayed_evidence()

    def replayed_evidence(self) -> Estimate:
        """With nothing left to adapt, replicates are independent and unbiased: their spread is the error."""
        size, logs = max(128, 12 * len(self.stages)), np.empty(0)
        for _ in range(_MOST_REPLAYS):
            logs = np.append(logs, self._replay(size))
            relative = np.exp(logs - logs.max())
            error = float(relative.std(ddof=1) / relative.mean()) / math.sqrt(len(logs))
            if error <= EVIDENCE_ERROR:
                break
        return Estimate(float(logs.max() + np.log(relative.mean())), error)

    def _replay(self, size: int) -> Array:
        """The log evidence of each of several populations, which move together but resample apart."""
        starts = [self.path.start(size, fewest=1) for _ in range(_REPLICATES)]
        filled = [start.taken(resample(np.zeros(len(start.points)), size, self.rng)) for start, _ in starts]
        particles = Particles(*map(np.concatenate, zip(*filled)))
        logs, previous = np.log([share for _, share in starts]), 0.0
        for temperature, moves in self.stages:
            self.goal.progress("Replaying for the evidence", temperature)
            log_weights = (temperature - previous) * particles.log_ratios.reshape(_REPLICATES, size)
            logs, previous = logs + logsumexp(log_weights, axis=1) - math.log(size), temperature
            if temperature < 1:
                rows = [index * size + resample(row, size, self.rng) for index, row in enumerate(log_weights)]
                particles = particles.taken(np.concatenate(rows))
                for move in moves:
                    particles, _ = move(particles)
        return logs


def _largest_step(log_ratios: Array, most: float, retain: float) -> float:
    """By bisection on its log, since the first steps from a vague prior are tiny."""
    wanted = retain * len(log_ratios)
    if weights_ess(most * log_ratios) >= wanted:
        return most
    low, high = -700.0, math.log(most)
    while high - low > 0.02:
        middle = (low + high) / 2
        low, high = (middle, high) if weights_ess(math.exp(middle) * log_ratios) >= wanted else (low, middle)
    return math.exp(low)


def _fitted(points: Array) -> TMixture:
    """Copies of a particle add to its weight, but must not look like a cluster."""
    _, first, copies = np.unique(points.sum(1), return_index=True, return_counts=True)
    order = np.argsort(first)
    distinct = points[first[order]]
    mixture = clustered(distinct)
    for _ in range(min(len(mixture.components), 3)):
        mixture = mixture.refitted(distinct, copies[order].astype(float))
    return mixture
