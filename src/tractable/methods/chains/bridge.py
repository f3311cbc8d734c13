"""The evidence from a method's draws, by bridge sampling (Meng and Wong 1996).

Draws of the posterior and of a proposal each estimate the overlap of the two densities, and the ratio of
those estimates is the evidence. Neither needs the heavier tails. The error is Frühwirth-Schnatter's (2004),
with the effective number of posterior draws in place of their count.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from tractable.diagnostics import mean_ess
from tractable.errors import UnreliableError
from tractable.expressions import Array
from tractable.methods.base import EVIDENCE_ERROR, Answer, Estimate
from tractable.methods.proposals.from_draws import fitted_proposal
from tractable.methods.target import Target
from tractable.methods.weighting.importance import Sample

_FIRST_PROPOSALS = 2000
_AIM = 0.9 * EVIDENCE_ERROR
_MOST_WORK = 4e9  # counted nanoseconds for proposal draws
_MOST_PROPOSALS = 64  # for each posterior draw; beyond that only unseen gaps in the proposal would matter
_MOST_GROWTH = 8  # of the chains
_MOST_NUMBERS = 10**7  # in the extended chains
_CHUNK = 10**6  # numbers
_LITTLE_OVERLAP = 0.3  # a larger error rests on a handful of draws, and its formula cannot exceed √2


class _Half(NamedTuple):
    points: Array
    effective: Callable[[Array], Array]
    """Given a row for each point, the effective size of each column's mean."""


def bridge(target: Target, answer: Answer, rng: np.random.Generator) -> Estimate:
    """To an error of EVIDENCE_ERROR, or as near to that as is affordable."""
    with np.errstate(all="ignore"):
        estimate, most = _bridged(target, answer, rng), _MOST_GROWTH * len(answer.points)
        while estimate.error > EVIDENCE_ERROR and answer.extend:
            room = min(most, _MOST_NUMBERS / target.dimension) / len(answer.points)
            # More draws also improve the proposal, so the error may fall faster than by their root.
            if room < max(estimate.error / _AIM / 2, 1.5):
                break
            try:
                answer = answer.extend(float(np.clip((estimate.error / _AIM) ** 2, 1.5, room)))
            except UnreliableError:
                break
            estimate = _bridged(target, answer, rng)
    return estimate


def _bridged(target: Target, answer: Answer, rng: np.random.Generator) -> Estimate:
    # A proposal looks too good at the draws that it was fitted to, which would bias the evidence downwards.
    fitting, held_out = _halves(answer)
    proposal = fitted_proposal(target, fitting.points, fitting.effective(fitting.points), held_out.points)
    at_posterior = target.log_density(held_out.points) - proposal.log_density(held_out.points)

    dimension = target.dimension
    cost = target.program.work + dimension * (40 + dimension / 10) + 150
    most = max(min(_MOST_WORK / cost, _MOST_PROPOSALS * len(answer.points)), _FIRST_PROPOSALS)
    at_proposal, wanted = np.empty(0), float(_FIRST_PROPOSALS)
    while True:
        while (missing := math.ceil(wanted) - len(at_proposal)) > 0:
            sample = Sample.drawn(target, proposal, min(missing, _CHUNK // dimension + 1), rng)
            at_proposal = np.append(at_proposal, sample.log_weights)
        estimate = _solve(at_posterior, at_proposal, held_out.effective)
        if estimate.error <= EVIDENCE_ERROR or wanted >= most:
            return estimate
        wanted = min(wanted * min(max((estimate.error / _AIM) ** 2, 2), 16), most)


def _halves(answer: Answer) -> tuple[_Half, _Half]:
    """Two independent sets of draws: whole chains and whole families stay together."""
    count = len(answer.points)
    if answer.chains > 1:
        groups = np.arange(count) // (count // answer.chains)
    else:
        groups = np.arange(count) if answer.ancestors is None else answer.ancestors
    is_first = groups < np.median(groups)

    def half(chosen: Array) -> _Half:
        sizes = np.unique(groups[chosen], return_counts=True)[1]

        def effective(values: Array) -> Array:
            if not answer.chains:
                return np.full(values.shape[1], len(values) ** 2 / (sizes @ sizes))
            by_chain = values.reshape(len(sizes) if answer.chains > 1 else 1, -1, values.shape[1])
            return np.clip(mean_ess(by_chain), 1, len(values))

        return _Half(answer.points[chosen], effective)

    return half(is_first), half(~is_first)


def _solve(at_posterior: Array, at_proposal: Array, effective: Callable[[Array], Array]) -> Estimate:
    """From the logs of target over proposal at the draws of each."""
    value = float(np.median(at_posterior))
    if not np.isfinite(at_proposal).any():
        return Estimate(value, math.inf)
    # The best bridge weighs the two samples by their effective sizes.
    odds = math.log(effective(expit(value - at_posterior)[:, None])[0] / len(at_proposal))
    for _ in range(200):
        log_forward = log_expit(at_proposal - value + odds)
        log_backward = log_expit(value - at_posterior - odds)
        forward, backward = (np.exp(logs - logs.max()) for logs in (log_forward, log_backward))
        gap = log_forward.max() - log_backward.max() + math.log(forward.mean() / backward.mean()) - odds
        # The gap falls with the value at a slope of up to 2, which it reaches where there is no overlap.
        value += gap / 1.5
        if not abs(gap) > 1e-6:
            break
    error = math.sqrt(
        forward.var() / forward.mean() ** 2 / len(forward)
        + backward.var() / backward.mean() ** 2 / effective(backward[:, None])[0]
    )
    if error > _LITTLE_OVERLAP:  # the evidence is known only to lie between the two samples' mean ratios
        error = max(error, error**2 * float(at_posterior.std()))
    return Estimate(float(value), error)
