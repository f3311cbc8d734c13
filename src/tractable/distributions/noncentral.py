"""The noncentral chi-squared and t distributions.

Each is a mixture, which is summed in logs over nodes placed round its largest term. All terms are
positive, so the far tails keep their digits.
"""

from __future__ import annotations

import math
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import Distribution, Placement, off_zero
from tractable.distributions.counts import Poisson
from tractable.distributions.gamma import ChiSquared
from tractable.distributions.supports import NONNEGATIVE, POSITIVE, REAL
from tractable.expressions import Array, Node, Operand, Shape

_TERMS = 96
_STEP = 0.3  # of the trapezoid rule, in widths of the peak
_FURTHEST = 8.0  # in logs above the peak: nothing lies beyond, and further out the slopes would overflow


class NoncentralChiSquared(Distribution):
    """`ChiSquared(df + 2 j)`, with `j` drawn from `Poisson(noncentrality / 2)`."""

    domains = {"df": POSITIVE, "noncentrality": NONNEGATIVE}
    support = POSITIVE
    df: Node
    noncentrality: Node

    def __init__(self, df: Operand, noncentrality: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, df=df, noncentrality=noncentrality)

    def _peak(self, x: Node) -> Node:
        """The j that adds most to the density."""
        return (ex.sqrt(ex.square(self.df) + 4 * self.noncentrality * x) - self.df) / 4

    def _terms(self, centre: Node) -> tuple[Node, ChiSquared]:
        """Log weights and components, along a new last axis. A wide peak is smooth, so terms are skipped."""
        stride = ex.ceil(ex.sqrt(centre + 1) / 4)[..., None]
        j = ex.maximum(ex.floor(centre)[..., None] - _TERMS // 2 * stride, 0) + stride * np.arange(_TERMS)
        log_weights = Poisson(self.noncentrality[..., None] / 2).log_density(j) + ex.log(stride)
        return log_weights, ChiSquared(self.df[..., None] + 2 * j)

    def edge_powers(self) -> dict[float, Node]:
        return {0: self.df / 2 - 1}

    def log_density(self, x: Node) -> Node:
        x = off_zero(x)
        log_weights, components = self._terms(self._peak(x))
        return ex.logsumexp(log_weights + components.log_density(x[..., None]), -1)

    def log_cdf(self, x: Node) -> Node:
        log_weights, components = self._terms(ex.minimum(self._peak(x), self.noncentrality / 2))
        return ex.logsumexp(log_weights + components.log_cdf(x[..., None]), -1)

    def log_sf(self, x: Node) -> Node:
        log_weights, components = self._terms(ex.maximum(self._peak(x), self.noncentrality / 2))
        return ex.logsumexp(log_weights + components.log_sf(x[..., None]), -1)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        shape = self.df.value / 2 + draws.poisson(rng, self.noncentrality.value / 2, size)
        return draws.positive(draws.log_gamma(rng, shape, size) + math.log(2))

    def moments(self) -> tuple[Node, Node]:
        return self.df + self.noncentrality, 2 * self.df + 4 * self.noncentrality


class NoncentralT(Distribution):
    """`Normal(loc, scale) / w`, where `df * w**2` is `ChiSquared(df)`."""

    domains = {"df": POSITIVE, "loc": REAL, "scale": POSITIVE}
    support = REAL
    df: Node
    loc: Node
    scale: Node

    def __init__(
        self, df: Operand, loc: Operand = 0, scale: Operand = 1, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(placement, df=df, loc=loc, scale=scale)

    def _nodes(self, x: Node, reach: float) -> tuple[Node, Node, Node]:
        """Along a new last axis: log weights, `log w`, and the standard normal value that gives x."""
        df, z, shift = self.df[..., None], (x / self.scale)[..., None], (self.loc / self.scale)[..., None]
        curvature, linear = df + ex.square(z), z * shift
        peak = (linear + ex.sqrt(ex.square(linear) + 4 * curvature * (df + 1))) / (2 * curvature)
        width = (curvature * ex.square(peak) + df + 1) ** -0.5
        steps = np.arange(-reach, reach, _STEP) / 4
        log_w = ex.log(peak) + ex.minimum(width * (4 * np.sinh(steps)), _FURTHEST)
        constant = df / 2 * (ex.log(df / 2) - 1) - ex.gammaln(df / 2) + ex.log(2 * _STEP * width)
        log_weights = df * (log_w - ex.expm1(2 * log_w) / 2) + constant + np.log(np.cosh(steps))
        return log_weights, log_w, z * ex.exp(log_w) - shift

    def log_density(self, x: Node) -> Node:
        log_weights, log_w, normal = self._nodes(x, reach=14)
        return ex.logsumexp(log_weights + log_w + ex.log_normal_density(normal), -1) - ex.log(self.scale)

    def _log_smaller_tail(self, x: Node) -> Node:
        log_weights, _, normal = self._nodes(x, reach=28)
        side = ex.where(x < self.loc, 1, -1)[..., None]
        return ex.minimum(ex.logsumexp(log_weights + ex.log_ndtr(side * normal), -1), 0)

    def log_cdf(self, x: Node) -> Node:
        tail = self._log_smaller_tail(x)
        return ex.where(x < self.loc, tail, ex.log1mexp(tail))

    def log_sf(self, x: Node) -> Node:
        tail = self._log_smaller_tail(x)
        return ex.where(x < self.loc, ex.log1mexp(tail), tail)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        normal = rng.normal(self.loc.value, self.scale.value, size)
        return np.asarray(normal * draws.t_multiplier(rng, self.df.value, size))
