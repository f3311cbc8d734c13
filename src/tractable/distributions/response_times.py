"""The usual distributions of response times, which have a long right tail."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution, Placement
from tractable.distributions.location import LocationScale
from tractable.distributions.normal import LogNormal
from tractable.distributions.supports import POSITIVE, REAL, Reals
from tractable.distributions.wrapping import log_difference
from tractable.expressions import Array, Node, Operand, Shape

_ASYMPTOTIC_FROM = 30  # from here, five terms of the series for Mills's ratio are within 2e-12


class ShiftedLogNormal(Distribution):
    """`shift` plus a `LogNormal(loc, scale)` variable."""

    domains = {"loc": REAL, "scale": POSITIVE, "shift": REAL}
    loc: Node
    scale: Node
    shift: Node

    def __init__(self, loc: Operand, scale: Operand, shift: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, loc=loc, scale=scale, shift=shift)

    @property
    def support(self) -> Reals:
        return Reals(self.shift)

    @property
    def _excess(self) -> LogNormal:
        return LogNormal(self.loc, self.scale)

    def log_density(self, x: Node) -> Node:
        return self._excess.log_density(x - self.shift)

    def log_cdf(self, x: Node) -> Node:
        return self._excess.log_cdf(x - self.shift)

    def log_sf(self, x: Node) -> Node:
        return self._excess.log_sf(x - self.shift)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        shift = self.shift.value
        return np.asarray(np.maximum(shift + self._excess.draw(rng, size), np.nextafter(shift, np.inf)))

    def moments(self) -> tuple[Node, Node]:
        mean, variance = self._excess.moments()
        return self.shift + mean, variance


class ExGaussian(LocationScale):
    """A `Normal(loc, scale)` variable plus an exponential one with mean `tail`."""

    domains = {"loc": REAL, "scale": POSITIVE, "tail": POSITIVE}
    tail: Node

    def __init__(self, loc: Operand, scale: Operand, tail: Operand, **placement: Unpack[Placement]) -> None:
        Distribution.__init__(self, placement, loc=loc, scale=scale, tail=tail)

    @property
    def _rate(self) -> Node:
        return self.scale / self.tail

    def _log_delayed(self, z: Node) -> Node:
        """The log probability that the normal part is below z and the sum above it."""
        rate = self._rate
        direct = rate * (rate / 2 - z) + ex.log_ndtr(z - rate)
        # Under a short tail those two terms cancel.
        far = ex.maximum(rate - z, _ASYMPTOTIC_FROM)
        t = far**-2
        log_mills = ex.log1p(t * (-1 + t * (3 + t * (-15 + t * 105)))) - ex.log(far)
        return ex.where(rate - z > _ASYMPTOTIC_FROM, ex.log_normal_density(z) + log_mills, direct)

    def _log_density(self, z: Node) -> Node:
        return self._log_delayed(z) + ex.log(self._rate)

    def _log_cdf(self, z: Node) -> Node:
        return log_difference(ex.log_ndtr(z), self._log_delayed(z))

    def _log_sf(self, z: Node) -> Node:
        return ex.logaddexp(ex.log_ndtr(-z), self._log_delayed(z))

    def _draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.asarray(rng.standard_normal(size) + rng.standard_exponential(size) / self._rate.value)

    def moments(self) -> tuple[Node, Node]:
        return self.loc + self.tail, ex.square(self.scale) + ex.square(self.tail)
