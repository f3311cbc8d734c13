"""From an approximate posterior to a proposal for the transported one, and whether weights can correct it."""

from __future__ import annotations

import math

import numpy as np

from tractable.methods import Goal, MethodFailedError, Target
from tractable.methods.proposals.guide import Guide
from tractable.methods.proposals.t_mixture import TMixture
from tractable.methods.weighting.importance import adapt

_WORTH_BENDING, _NOISIEST_TAIL, _NOISIEST, _HOPELESS = 0.2, 1.1, 1.5, 30.0  # variances of the log weights
_MOST_TAILS = 6


def attach_guide(target: Target, approximate: Target, has_nuisance: bool, rng: np.random.Generator) -> bool:
    """Returns whether importance sampling from the guide should beat a chain."""
    modes = vars(approximate).get("modes")
    if approximate.dimension and not modes:
        return False
    mixture = TMixture.around(modes) if modes else None
    guide = Guide.plain(mixture, target.dimension - approximate.dimension)
    variance = _log_weight_variance(target, approximate, guide, rng)
    if variance < _WORTH_BENDING and mixture is not None and not has_nuisance:
        # The cheap density is then as good to adapt on.
        guide = guide._replace(mixture=adapt(approximate, mixture, Goal(), rng)[0])
    elif variance < _HOPELESS:
        points = guide.draw(60 + 6 * approximate.dimension, rng)
        heights, gradients = target.value_and_gradient(points)
        # Far out in the hyperparameters the stand-in is no fit at all, and would sway the regression.
        misfits = np.nan_to_num(
            np.linalg.norm((gradients + points)[:, approximate.dimension :], axis=1), nan=np.inf
        )
        usable = np.isfinite(heights) & (misfits < 3 * np.median(misfits))
        if usable.mean() > 0.6:
            bent = guide.bent_to(points[usable], gradients[usable])
            if (
                lower := _log_weight_variance(target, approximate, bent, rng)
            ) < 1.5 * variance + _WORTH_BENDING:
                guide, variance = bent, lower
    target.guide = guide
    return variance < _NOISIEST and _variance_in_tails(target, guide, rng) < _NOISIEST_TAIL + variance


def _variance_in_tails(target: Target, guide: Guide, rng: np.random.Generator) -> float:
    """Of the log weights, where a hyperparameter is far out. For sparse groups the stand-in fails there."""
    if guide.mixture is None:
        return 0.0
    _, centre, root, _ = guide.mixture.main
    axes = (root @ root.T / np.linalg.norm(root, axis=1)).T[:_MOST_TAILS]
    count = int(np.clip(1e7 / (len(axes) * target.program.work), 24, 100))
    first = np.repeat(centre + 3 * np.vstack([axes, -axes]), count, axis=0)
    points = guide.draw_given(first, rng)
    log_weights = target.log_density(points) - guide.log_density(points)
    return float(np.nan_to_num(log_weights.reshape(-1, count).var(1)).max())


def _log_weight_variance(
    target: Target, approximate: Target, guide: Guide, rng: np.random.Generator
) -> float:
    """What the weights would have even once the proposal for the hyperparameters was adapted."""
    points = guide.draw(48, rng)
    first = points[:, : approximate.dimension]
    gaps = target.log_density(points) - approximate.log_density(first) - guide.log_density(points)
    gaps += 0 if guide.mixture is None else guide.mixture.log_density(first)
    if not (usable := np.isfinite(gaps)).any():
        raise MethodFailedError("the data are impossible wherever the stand-in lies")
    if usable.mean() < 0.8:
        return math.inf
    design = np.column_stack([first, np.ones(len(first))])[usable]
    residuals = gaps[usable] - design @ np.linalg.lstsq(design, gaps[usable])[0]
    return float(np.median(np.abs(residuals - np.median(residuals))) / 0.6745) ** 2
