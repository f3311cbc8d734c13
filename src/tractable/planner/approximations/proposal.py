"""From a Gaussian approximation to a transported target and a proposal for it.

The variance of the log weights at a few trial draws says whether importance sampling will serve, before any
work is spent on it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tractable.expressions.affine import NotAffineError
from tractable.graph import Site
from tractable.methods import Goal, MethodFailedError, Target
from tractable.methods.proposals.t_mixture import TMixture
from tractable.methods.proposals.transported import TransportProposal
from tractable.methods.skewing import skewed
from tractable.methods.weighting.importance import adapt
from tractable.planner.approximations.gaussian import GaussianApproximation, GaussianApproximator
from tractable.reductions import ReducedModel, Reparameterisation
from tractable.reductions.reparameterisations.interpolated import (
    interpolated_transport,
    is_worth_interpolating,
)
from tractable.reductions.reparameterisations.transport import LatentGaussian, transport
from tractable.reductions.sparsity import FillsInError
from tractable.thresholds import TAIL_WEIGHT_SLOPE, TAIL_WEIGHT_VARIANCE, WEIGHT_VARIANCE

_WORTH_SKEWING, _HOPELESS = 0.2, 30.0  # variances of the log weights, between which skewing may help
_MOST_TAILS = 6
_MOST_MISFIT = 15.0  # of an interpolated transport; with more, chains diverge in the tails
_FAR, _TURNS = 4.0, 48  # sds; and the points among which the coordinates are shared out

NewTarget = Callable[[Sequence[Site]], Target]


class Transported(NamedTuple):
    model: ReducedModel
    target: Target
    can_be_weighted: bool = False
    """Whether importance sampling from its approximation should beat a chain."""


def transported(
    model: ReducedModel, latent: LatentGaussian, new_target: NewTarget, rng: np.random.Generator
) -> Transported | None:
    try:
        fitted = GaussianApproximator(latent, new_target, rng).fit()
        model = model.followed_by(_cheapest_transport(model.sites, fitted, rng))
        target = new_target(model.sites)
        target.expect_independent_draws()
        if fitted.hyperparameters.dimension and not fitted.modes:
            return Transported(model, target)
        proposal, can_be_weighted = _proposal(target, fitted, rng)
    except (MethodFailedError, NotAffineError, FillsInError):
        return None
    return Transported(model, target.knowing(approximation=proposal), can_be_weighted)


def _cheapest_transport(
    sites: Sequence[Site], fitted: GaussianApproximation, rng: np.random.Generator
) -> Reparameterisation:
    system, approximate, modes, _ = fitted
    exact = transport(sites, system)
    if len(modes) != 1 or not is_worth_interpolating(system, approximate.dimension):
        return exact
    (centre, _, root), variances = modes[0], approximate.coordinates
    step, misfit = interpolated_transport(exact, sites, system, variances, centre, root, rng)
    return step if misfit < _MOST_MISFIT else exact


def _proposal(
    target: Target, fitted: GaussianApproximation, rng: np.random.Generator
) -> tuple[TransportProposal, bool]:
    _, approximate, modes, has_nuisance = fitted
    mixture = TMixture.around(modes) if modes else None
    proposal = TransportProposal.plain(mixture, target.dimension - approximate.dimension)
    variance = _log_weight_variance(target, approximate, proposal, rng)
    if variance < _WORTH_SKEWING and mixture is not None and not has_nuisance:
        # The cheap density is then as good to adapt on.
        proposal = proposal._replace(mixture=adapt(approximate, mixture, Goal(), rng)[0])
    elif variance < _HOPELESS:
        points = proposal.draw(60 + 6 * approximate.dimension, rng)
        log_densities, gradients = target.value_and_gradient(points)
        # Far out in the hyperparameters the approximation is no fit at all, and would sway the regression.
        misfits = np.nan_to_num(
            np.linalg.norm((gradients + points)[:, approximate.dimension :], axis=1), nan=np.inf
        )
        usable = np.isfinite(log_densities) & (misfits < 3 * np.median(misfits))
        if usable.mean() > 0.6:
            refitted = proposal.fitted_to(points[usable], gradients[usable])
            lower = _log_weight_variance(target, approximate, refitted, rng)
            if lower < 1.5 * variance + _WORTH_SKEWING:
                proposal, variance = refitted, lower
    if not variance < WEIGHT_VARIANCE:
        return proposal, False
    if proposal.mixture is None:
        return proposal, _slope_in_tails(target, proposal, rng) < TAIL_WEIGHT_SLOPE
    return proposal, _variance_in_tails(target, proposal, rng) < variance + TAIL_WEIGHT_VARIANCE


def _slope_in_tails(target: Target, proposal: TransportProposal, rng: np.random.Generator) -> float:
    """The steepest rise of the log weights far out along any coordinate, as for a level with no events.

    One such tail among hundreds of coordinates shows neither in their variance nor in Pareto k. Many
    coordinates move at once, since the gradient tells them apart.
    """
    turns = min(_TURNS, target.dimension)
    is_moved = rng.permutation(target.dimension) % turns == np.arange(turns)[:, None]
    sides = is_moved * rng.choice([-1, 1], target.dimension)
    sides = np.vstack([sides, -sides])
    noise, stretch = skewed(_FAR * sides, proposal.skews)
    _, gradients = target.value_and_gradient(proposal.trend[-1] + proposal.scales * noise)
    slopes = sides * gradients * proposal.scales * stretch + _FAR
    return float(np.nanmax(slopes, where=sides != 0, initial=0))


def _variance_in_tails(target: Target, proposal: TransportProposal, rng: np.random.Generator) -> float:
    """Of the log weights, where a hyperparameter is far out. With sparse groups the map fails there."""
    assert proposal.mixture is not None
    _, centre, root = proposal.mixture.main
    axes = (root @ root.T / np.linalg.norm(root, axis=1)).T[:_MOST_TAILS]
    count = int(np.clip(1e7 / (len(axes) * target.program.work), 24, 100))
    first = np.repeat(centre + 3 * np.vstack([axes, -axes]), count, axis=0)
    points = proposal.draw_given(first, rng)
    log_weights = target.log_density(points) - proposal.log_density(points)
    return float(np.nan_to_num(log_weights.reshape(-1, count).var(1)).max())


def _log_weight_variance(
    target: Target, approximate: Target, proposal: TransportProposal, rng: np.random.Generator
) -> float:
    """What the weights would have even once the proposal for the hyperparameters was adapted."""
    points = proposal.draw(48, rng)
    first = points[:, : approximate.dimension]
    gaps = target.log_density(points) - approximate.log_density(first) - proposal.log_density(points)
    gaps += 0 if proposal.mixture is None else proposal.mixture.log_density(first)
    if not (usable := np.isfinite(gaps)).any():
        raise MethodFailedError("the data are impossible wherever the approximation lies")
    if usable.mean() < 0.8:
        return math.inf
    design = np.column_stack([first, np.ones(len(first))])[usable]
    residuals = gaps[usable] - design @ np.linalg.lstsq(design, gaps[usable])[0]
    return float(np.median(np.abs(residuals - np.median(residuals))) / 0.6745) ** 2
