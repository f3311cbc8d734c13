"""A proposal that is fitted to a posterior's draws, even in more dimensions than there are draws.

Bridge sampling needs one. No estimate suits every case, so a few are made, and the one that best predicts
other draws is kept.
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

_MOST_HELD_OUT = 1000
_FAR = 6.0  # times the median distance from the centre


def fitted_proposal(target: Target, points: Array, sizes: Array, held_out: Array) -> TMixture:
    """`sizes` is each coordinate's effective number of points. `held_out` are independent of those."""
    held_out = held_out[:: len(held_out) // _MOST_HELD_OUT + 1]
    if not (candidates := [*_around_modes(target, points), *_ellipses(points, sizes)]):
        raise MethodFailedError("the draws do not vary, so they say nothing about the evidence")
    return max(
        candidates, key=lambda mixture: np.nan_to_num(mixture.log_density(held_out).sum(), nan=-np.inf)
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
    shapes = [correlation] * (count > 2 * dimension)
    # A product of two series forgets its past as fast as the faster one.
    significance = np.square(correlation - np.eye(dimension)) * np.maximum.outer(sizes, sizes)
    is_linked = (significance > 4 * math.log(dimension) + 4).any(0)
    for block in [is_linked] if is_linked.all() else [is_linked, np.ones(dimension, dtype=bool)]:
        shapes.append(np.eye(dimension))
        if block.any():
            shapes[-1][np.ix_(block, block)] = _validated_covariance(standard[:, block])
    for shape in shapes:
        yield TMixture(
            [Component(1.0, mean, sd[:, None] * np.linalg.cholesky(shape + 1e-12 * np.eye(dimension)))]
        )


def _validated_covariance(standard: Array) -> Array:
    """Axes from one half of the draws and variances from the other, both ways round (Lam 2016)."""
    halves, total = np.array_split(standard, 2), np.zeros((standard.shape[1],) * 2)
    for one, other in (halves, halves[::-1]):
        axes = np.linalg.eigh(one.T @ one)[1]
        total += (axes * (np.square(other @ axes).mean(0) + 1e-12)) @ axes.T / 2
    return total
