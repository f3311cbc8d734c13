"""The asymmetric Laplace distribution: the likelihood of quantile regression (Yu and Moyeed 2001)."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Centre, Distribution, Placement
from tractable.distributions.location import LocationScale
from tractable.distributions.supports import POSITIVE, REAL, Reals
from tractable.expressions import Array, Node, Operand, Shape


class AsymmetricLaplace(LocationScale):
    """Exponential on each side of `loc`, with the probability `quantile` below it."""

    domains = {"loc": REAL, "scale": POSITIVE, "quantile": Reals(0, 1)}
    quantile: Node

    def __init__(
        self, loc: Operand, scale: Operand, quantile: Operand, **placement: Unpack[Placement]
    ) -> None:
        Distribution.__init__(self, placement, loc=loc, scale=scale, quantile=quantile)

    def log_density(self, x: Node) -> Node:
        p, residual = self.quantile, x - self.loc
        loss = 0.5 * ex.absolute(residual) + (p - 0.5) * residual
        return ex.log(p) + ex.log1m(p) - ex.log(self.scale) - self.scale**-1 * loss

    def _log_outer_tail(self, z: Node) -> Node:
        """Of the side that does not hold `loc`."""
        p = self.quantile
        return ex.where(z < 0, ex.log(p) + (1 - p) * z, ex.log1m(p) - p * z)

    def _log_cdf(self, z: Node) -> Node:
        return ex.where(z < 0, self._log_outer_tail(z), ex.log1mexp(self._log_outer_tail(z)))

    def _log_sf(self, z: Node) -> Node:
        return ex.where(z < 0, ex.log1mexp(self._log_outer_tail(z)), self._log_outer_tail(z))

    def _draw(self, rng: np.random.Generator, size: Shape) -> Array:
        (up, down), p = rng.standard_exponential((2, *size)), self.quantile.value
        return np.asarray(up / p - down / (1 - p))

    def _moments(self) -> tuple[Operand, Operand]:
        up, down = 1 / self.quantile, 1 / (1 - self.quantile)
        return up - down, ex.square(up) + ex.square(down)


class QuantileLikelihood(AsymmetricLaplace):
    """In a quantile regression only `loc` is of interest: the mean rests on a shape that nobody believes."""

    name = "AsymmetricLaplace"

    @property
    def centre(self) -> Centre:
        low, high = self.quantile.bounds
        return Centre(f"{low:g} quantile" if low == high else "quantile", self.loc)
