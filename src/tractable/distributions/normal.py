"""The normal distribution and its close relatives."""

from __future__ import annotations

import math
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import (
    Distribution,
    Placement,
)
from tractable.distributions.location import Half, LocationScale
from tractable.distributions.supports import (
    POSITIVE,
    REAL,
)
from tractable.expressions import Array, Node, Operand, Shape


class Normal(LocationScale):
    """With mean `loc` and standard deviation `scale`."""

    def log_density(self, x: Node) -> Node:
        # In terms of the precision, so that a precision from BUGS is used as it stands.
        return (
            -0.5 * (self.scale**-2 * ex.square(x - self.loc)) - ex.log(self.scale) + ex.log_normal_density(0)
        )

    def _log_cdf(self, z: Node) -> Node:
        return ex.log_ndtr(z)

    def _draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return rng.standard_normal(size)

    def _moments(self) -> tuple[Operand, Operand]:
        return 0, 1


class HalfNormal(Half):
    """The absolute value of `Normal(0, scale)`."""

    @property
    def whole(self) -> Normal:
        return Normal(0, self.scale)

    def log_cdf(self, x: Node) -> Node:
        return ex.log_gammainc(0.5, 2 * (ex.log(x) - ex.log(self.scale)) - math.log(2))

    def _standard_mean(self) -> Operand:
        return math.sqrt(2 / math.pi)


class LogNormal(Distribution):
    """A variable whose logarithm is `Normal(loc, scale)`."""

    domains = Normal.domains
    support = POSITIVE
    loc: Node
    scale: Node

    def __init__(self, loc: Operand = 0, scale: Operand = 1, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, loc=loc, scale=scale)

    @property
    def logarithm(self) -> Normal:
        return Normal(self.loc, self.scale)

    def log_density(self, x: Node) -> Node:
        return self.logarithm.log_density(ex.log(x)) - ex.log(x)

    def log_cdf(self, x: Node) -> Node:
        return self.logarithm.log_cdf(ex.log(x))

    def log_sf(self, x: Node) -> Node:
        return self.logarithm.log_sf(ex.log(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.positive(self.logarithm.draw(rng, size))

    def moments(self) -> tuple[Node, Node]:
        mean = ex.exp(self.loc + ex.square(self.scale) / 2)
        return mean, ex.square(mean) * ex.expm1(ex.square(self.scale))


class SkewNormal(LocationScale):
    """Azzalini's: the standard density is `2 phi(z) Phi(skew z)`."""

    domains = {"loc": REAL, "scale": POSITIVE, "skew": REAL}
    skew: Node

    def __init__(self, loc: Operand, scale: Operand, skew: Operand, **placement: Unpack[Placement]) -> None:
        Distribution.__init__(self, placement, loc=loc, scale=scale, skew=skew)

    def _log_density(self, z: Node) -> Node:
        return ex.log_normal_density(z) + ex.log_ndtr(self.skew * z) + math.log(2)

    def _log_cdf(self, z: Node) -> Node:
        return ex.log_skew_ndtr(z, self.skew)

    def _log_sf(self, z: Node) -> Node:
        return ex.log_skew_ndtr(-z, -self.skew)

    def _draw(self, rng: np.random.Generator, size: Shape) -> Array:
        z, rival = rng.standard_normal((2, *size))
        return np.asarray(np.where(rival < self.skew.value * z, z, -z))

    def _moments(self) -> tuple[Operand, Operand]:
        mean = math.sqrt(2 / math.pi) * self.skew / ex.sqrt(1 + ex.square(self.skew))
        return mean, 1 - ex.square(mean)
