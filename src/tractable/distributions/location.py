"""Families that shift and stretch one standard shape, and the halves of the symmetric ones."""

from __future__ import annotations

import math
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import (
    Distribution,
    Placement,
)
from tractable.distributions.supports import (
    NONNEGATIVE,
    POSITIVE,
    REAL,
)
from tractable.expressions import Array, Node, Operand, Shape


class LocationScale(Distribution):
    """A subclass describes `z = (x - loc) / scale`, which is symmetric unless it says otherwise."""

    domains = {"loc": REAL, "scale": POSITIVE}
    support = REAL
    loc: Node
    scale: Node

    def __init__(self, loc: Operand = 0, scale: Operand = 1, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, loc=loc, scale=scale)

    def _log_density(self, z: Node) -> Node:
        raise NotImplementedError

    def _log_cdf(self, z: Node) -> Node:
        raise NotImplementedError

    def _log_sf(self, z: Node) -> Node:
        return self._log_cdf(-z)

    def _draw(self, rng: np.random.Generator, size: Shape) -> Array:
        raise NotImplementedError

    def _moments(self) -> tuple[Operand, Operand]:
        raise NotImplementedError

    def _standardised(self, x: Node) -> Node:
        # As a product, so that a cut at the centre is seen to keep one half, whatever the scale.
        return (x - self.loc) * self.scale**-1

    def log_density(self, x: Node) -> Node:
        return self._log_density(self._standardised(x)) - ex.log(self.scale)

    def log_cdf(self, x: Node) -> Node:
        return self._log_cdf(self._standardised(x))

    def log_sf(self, x: Node) -> Node:
        return self._log_sf(self._standardised(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.asarray(self.loc.value + self.scale.value * self._draw(rng, size))

    def moments(self) -> tuple[Node, Node]:
        mean, variance = self._moments()
        return self.loc + self.scale * mean, ex.square(self.scale) * variance


class Half(Distribution):
    """The absolute value of `whole`, which is symmetric about zero."""

    domains = {"scale": POSITIVE}
    support = NONNEGATIVE
    scale: Node

    def __init__(self, scale: Operand = 1, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, scale=scale)

    @property
    def whole(self) -> LocationScale:
        raise NotImplementedError

    def _standard_mean(self) -> Operand:
        raise NotImplementedError

    def log_density(self, x: Node) -> Node:
        return self.whole.log_density(x) + math.log(2)

    def log_sf(self, x: Node) -> Node:
        return self.whole.log_sf(x) + math.log(2)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.asarray(np.abs(self.whole.draw(rng, size)))

    def moments(self) -> tuple[Node, Node]:
        mean = self.scale * self._standard_mean()
        return mean, self.whole.moments()[1] - ex.square(mean)


class Laplace(LocationScale):
    """The double exponential distribution."""

    def log_density(self, x: Node) -> Node:
        return -(self.scale**-1 * ex.absolute(x - self.loc)) - ex.log(self.scale) - math.log(2)

    def _log_cdf(self, z: Node) -> Node:
        return ex.where(z < 0, z - math.log(2), ex.log1p(-0.5 * ex.exp(-z)))

    def _draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return rng.laplace(size=size)

    def _moments(self) -> tuple[Operand, Operand]:
        return 0, 2


class Logistic(LocationScale):
    """The logit of a uniform variable."""

    def _log_density(self, z: Node) -> Node:
        return z - 2 * ex.softplus(z)

    def _log_cdf(self, z: Node) -> Node:
        return -ex.softplus(-z)

    def _draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return rng.logistic(size=size)

    def _moments(self) -> tuple[Operand, Operand]:
        return 0, math.pi**2 / 3


class Gumbel(LocationScale):
    """For maxima: the right tail is the long one."""

    def _log_density(self, z: Node) -> Node:
        return -z - ex.exp(-z)

    def _log_cdf(self, z: Node) -> Node:
        return -ex.exp(-z)

    def _log_sf(self, z: Node) -> Node:
        return ex.log_inverse_cloglog(-z)

    def _draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return rng.gumbel(size=size)

    def _moments(self) -> tuple[Operand, Operand]:
        return np.euler_gamma, math.pi**2 / 6
