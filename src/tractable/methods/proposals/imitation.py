"""A density that imitates a posterior's draws, even in more dimensions than there are draws.

No one estimate suits every case, so a few are made, and the one that best predicts other draws is kept.
Small differences between coordinates are taken for noise and pooled (Efron and Morris 1972, limited
translation), and variances along the sample's own axes are cross-validated (Lam 2016).
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tractable.expressions import Array
from tractable.methods.chains.running import heavy_modes
from tractable.methods.findings import MethodFailedError
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.target import Target
from tractable.methods.weighting.importance import Proposal

_JUDGES = 1000  # draws
_FAR = 6.0  # times the median distance from the centre


def imitate(target: Target, points: Array, sizes: Array, judges: Array) -> Proposal:
    """`sizes` is each coordinate's effective number of points, and `judges` are independent of those."""
    judges = judges[:: len(judges) // _JUDGES + 1]
    candidates: list[Proposal] = [*_around_modes(target, points), *_ellipses(points, sizes)]
    if not candidates:
        raise MethodFailedError("the draws do not vary, so they say nothing about the evidence")
    return max(
        candidates, key=lambda proposal: np.nan_to_num(proposal.log_density(judges).sum(), nan=-np.inf)
    )


def _around_modes(target: Target, points: Array) -> Iterator[TMixture]:
    if modes := heavy_modes(target):
        yield (mixture := TMixture.around(modes))
        for _ in range(1 if len(modes) == 1 else 3):
            mixture = mixture.refitted(points, np.ones(len(points)))
        yield mixture


def _ellipses(points: Array, sizes: Array) -> Iterator[TMixture]:
    deviations = np.abs(points - np.median(points, axis=0))
    distances = np.linalg.norm(deviations / np.maximum(np.median(deviations, axis=0), 1e-300), axis=1)
    points = points[distances <= _FAR * np.median(distances)]  # heavy tails have no covariance
    mean, sd = points.mean(0), points.std(0)
    if not (sd > 0).all():
        return
    standard = (points - mean) / sd
    count, dimension = points.shape
    correlation = standard.T @ standard / count

    def ellipse(centre: Array, scales: Array, shape: Array) -> TMixture:
        root = np.linalg.cholesky(shape + 1e-12 * np.eye(dimension))
        return TMixture([Component(1.0, centre, scales[:, None] * root)])

    if count > 2 * dimension:
        yield ellipse(mean, sd, correlation)
    if dimension < 4:
        return
    # A product of two series forgets its past as fast as the faster one.
    significance = np.square(correlation - np.eye(dimension)) * np.maximum.outer(sizes, sizes)
    linked = (significance > 4 * math.log(dimension) + 4).any(0)
    pooled_mean, pooled_sd = mean.copy(), sd.copy()
    if (free := ~linked).any():
        pooled_mean[free] = _pooled(mean[free], sd[free] ** 2 / sizes[free])
        pooled_sd[free] = np.exp(
            _pooled(np.log(sd[free]), np.square(standard[:, free]).var(0) / 4 / sizes[free])
        )
    for block in {mask.tobytes(): mask for mask in (linked, np.ones(dimension, dtype=bool))}.values():
        shape = np.eye(dimension)
        if block.any():
            shape[np.ix_(block, block)] = _validated_covariance(standard[:, block], float(np.median(sizes)))
        yield ellipse(pooled_mean, pooled_sd, shape)


def _pooled(estimates: Array, variances: Array) -> Array:
    """Those within noise of the median are shrunk together, by as much as noise explains their spread."""
    alike = np.square(estimates - np.median(estimates)) < (2 * math.log(len(estimates)) + 4) * variances
    if alike.sum() < 4:
        return estimates
    centre = estimates[alike].mean()
    spread = max(estimates[alike].var() - variances[alike].mean(), 0)
    return np.where(alike, centre + (estimates - centre) * spread / (spread + variances), estimates)


def _validated_covariance(standard: Array, size: float) -> Array:
    """The average, over both ways to split the draws, of axes from one half and variances from the other."""
    halves, total = np.array_split(standard, 2), np.zeros((standard.shape[1],) * 2)
    for one, other in (halves, halves[::-1]):
        axes = np.linalg.eigh(one.T @ one)[1]
        logs = np.log(np.square(other @ axes).mean(0) + 1e-12)
        total += (axes * np.exp(_pooled(logs, np.full(len(logs), 4 / size)))) @ axes.T / 2
    return total
