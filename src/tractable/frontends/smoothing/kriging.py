"""A Gaussian process at new points, given its values at the fitted ones.

A path is drawn from the prior, as a sum of random waves, and then moved to pass through those values (Wilson
et al. 2020). That has the conditional mean and covariance exactly. Unlike a joint draw, it costs the same
for each new point, and has a slope.
"""

from __future__ import annotations

import math

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, special
from tractable.frontends.smoothing.kernels import NUGGET, Kernel, correlations, with_nugget

WAVES = 128


def through(
    kernel: Kernel, lengths: Node, points: Array, values: Node, new: Array, uniform: Node, normal: Node
) -> Node:
    """For a variance of 1. `uniform` has shape (2, WAVES), and `normal` (variables, WAVES)."""
    frequencies, heights = _waves(kernel, uniform[0], normal)
    frequencies /= ex.reshape(lengths, (lengths.size, 1))

    def path(x: Array) -> Node:
        return special.cos(ex.as_node(x - points[0]) @ frequencies + 2 * math.pi * uniform[1]) @ heights

    root = ex.cholesky(with_nugget(correlations(kernel, points, points, lengths)))
    weights = ex.solve_triangular(root, ex.solve_triangular(root, values - path(points)), transposed=True)
    return path(new) + correlations(kernel, new, points, lengths) @ weights


def _waves(kernel: Kernel, uniform: Node, normal: Node) -> tuple[Node, Node]:
    """One from each of many bands, since between close points only the rare short waves are left."""
    dimension, sizes = normal.shape[0], np.geomspace(1, 1e6, 61)
    top = sizes[:-1][kernel.share_above(sizes[:-1], dimension) > NUGGET].max()
    band = math.asinh(top) / WAVES
    place = band * (np.arange(WAVES) + uniform)
    size = special.sinh(place)
    sphere = 2 * math.pi ** (dimension / 2) / math.gamma(dimension / 2) * size ** (dimension - 1)
    share = ex.exp(kernel.log_spectrum(ex.square(size), dimension)) * sphere * special.cosh(place) * band
    return normal * (size * ex.sum_over(ex.square(normal), 0) ** -0.5), ex.sqrt(2 * share)
