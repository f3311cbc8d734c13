"""A search for mass that a proposal misses. Weights cannot show it, since no draw goes there.

Short Metropolis chains run on the target times its capped weights. They start in equilibrium if the
sample is complete; otherwise they are drawn along a ridge or a shoulder to where the proposal is thin.
"""

from __future__ import annotations

import math

import numpy as np

from tractable.diagnostics import resample, weights_ess
from tractable.expressions import Array
from tractable.methods.proposals.t_mixture import TMixture
from tractable.methods.proposals.transported import TransportProposal
from tractable.methods.target import Target

_WALKERS, _STEPS, _CALM_STEPS = 96, 28, 8
_FEW = 6  # dimensions
_FURTHEST = 300.0  # spreads; beyond them a variance that does not exist would draw the walkers on for ever
_LOG_CALM, _LOG_HEAVY, _LOG_CAP = np.log([6, 15, 3000])  # weights, in units of their mean


def uncovered_points(
    target: Target,
    proposal: TMixture | TransportProposal,
    points: Array,
    log_weights: Array,
    rng: np.random.Generator,
    for_variance: bool = False,
) -> Array:
    """Points that hold some mass, or some variance, though the proposal hardly reaches them. Usually none."""
    level = np.logaddexp.reduce(log_weights) - math.log(len(points))
    typical = points[resample(log_weights, 200, rng)]
    centre = np.median(typical, axis=0)
    if for_variance:
        low, middle, high = np.quantile(target.constrain(typical), [0.16, 0.5, 0.84], axis=0)

    def measured(walkers: Array) -> tuple[Array, Array]:
        log_densities = target.log_density(walkers)
        if for_variance:
            distances = np.nan_to_num(np.abs(target.constrain(walkers) - middle) / (high - low), posinf=0)
            log_densities += np.log1p(np.square(np.minimum(distances.max(1), _FURTHEST)) / 4)
        excess = np.nan_to_num(
            log_densities - proposal.log_density(walkers) - level, nan=-np.inf, neginf=-np.inf
        )
        return log_densities + np.minimum(excess, _LOG_CAP), excess

    walkers = points[
        resample(log_weights + (measured(points)[1] if for_variance else log_weights), _WALKERS, rng)
    ]
    log_densities, excess = measured(walkers)
    for step in range(_STEPS):
        if step == _CALM_STEPS and excess.max() < _LOG_CALM and not for_variance:
            break
        moved, log_jacobian = _moved(walkers, centre, rng)
        new_log_densities, new_excess = measured(moved)
        taken = -rng.exponential(size=_WALKERS) < new_log_densities - log_densities + log_jacobian
        walkers[taken], log_densities[taken], excess[taken] = (
            moved[taken],
            new_log_densities[taken],
            new_excess[taken],
        )
    # In many dimensions, small misfits add up to weights that vary widely though nothing is missed.
    spread = -2 * math.log(weights_ess(log_weights) / len(points)) if target.dimension > _FEW else 0
    is_heavy = excess > _LOG_HEAVY + min(spread, 2)
    return walkers[is_heavy & (is_heavy.sum() > 1)]  # type: ignore[no-any-return]


def _moved(walkers: Array, centre: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A stretch move (Goodman and Weare 2010) in some coordinates, or ter Braak's (2006) differential one."""
    count, dimension = walkers.shape
    stretched = rng.random((count, dimension)) < rng.choice([0, 1 / dimension, 0.6, 1], (count, 1))
    log_stretch = rng.standard_normal((count, 1)) * rng.choice([0.3, 0.8], (count, 1))
    gaps = walkers[rng.permutation(count)] - walkers[rng.permutation(count)]
    steps = gaps * ~stretched.any(1, keepdims=True) * rng.random((count, 1)) / math.sqrt(dimension)
    return centre + (walkers - centre) * np.exp(log_stretch * stretched) + steps, (
        log_stretch * stretched
    ).sum(1)
