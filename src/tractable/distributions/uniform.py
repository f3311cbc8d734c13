"""Distributions that favour no value over another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import (
    Distribution,
    Placement,
    Requirement,
    given_bounds,
    require,
)
from tractable.distributions.supports import (
    LIMIT,
    REAL,
    Integers,
    Reals,
)
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape


class Uniform(Distribution):
    """Between two finite bounds."""

    domains = {"lower": REAL, "upper": REAL}
    lower: Node
    upper: Node

    def __init__(self, lower: Operand = 0, upper: Operand = 1, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, lower=lower, upper=upper)

    @property
    def support(self) -> Reals:
        return Reals(self.lower, self.upper, closed=(True, True))

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        yield require("upper", self.upper, self.upper > self.lower, "above the lower bound")

    def log_density(self, x: Node) -> Node:
        density = -ex.log(self.upper - self.lower)
        return ex.broadcast(density, ex.common_shape(density.shape, x.shape))

    def log_cdf(self, x: Node) -> Node:
        return ex.log(x - self.lower) + self.log_density(x)

    def log_sf(self, x: Node) -> Node:
        return ex.log(self.upper - x) + self.log_density(x)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return rng.uniform(self.lower.value, self.upper.value, size)

    def moments(self) -> tuple[Node, Node]:
        return (self.lower + self.upper) / 2, ex.square(self.upper - self.lower) / 12


class DiscreteUniform(Distribution):
    """On the whole numbers from `lower` to `upper`, both included."""

    domains = {"lower": Integers(), "upper": Integers()}
    lower: Node
    upper: Node

    def __init__(self, lower: Operand, upper: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, lower=lower, upper=upper)

    @property
    def support(self) -> Integers:
        return Integers(self.lower, self.upper)

    @property
    def _unrounded(self) -> Uniform:
        return Uniform(self.lower - 1, self.upper)

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        yield require("upper", self.upper, self.upper >= self.lower, "at least the lower bound")

    def log_density(self, x: Node) -> Node:
        return self._unrounded.log_density(x)

    def log_cdf(self, x: Node) -> Node:
        return self._unrounded.log_cdf(x)

    def log_sf(self, x: Node) -> Node:
        return self._unrounded.log_sf(x)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        lower, upper = (edge.value.astype(np.int64) for edge in (self.lower, self.upper))
        return rng.integers(lower, upper, size, endpoint=True).astype(float)

    def moments(self) -> tuple[Node, Node]:
        mean, variance = self._unrounded.moments()
        return mean + 0.5, variance - 1 / 12


class Flat(Distribution):
    """An improper prior with density one. Between two finite bounds it is `Uniform`."""

    domains = {"lower": LIMIT, "upper": LIMIT}
    keywords = ("lower", "upper")
    lower: Node | None = None
    upper: Node | None = None

    def __init__(
        self, lower: Operand | None = None, upper: Operand | None = None, **placement: Unpack[Placement]
    ) -> None:
        bounds = given_bounds(lower, upper)
        super().__init__(placement, **bounds)
        self.proper = len(bounds) == 2 and all(b.symbols or b.bounds.finite for b in bounds.values())

    @property
    def support(self) -> Reals:
        return Reals(self.lower, self.upper, closed=(True, True))

    @property
    def _uniform(self) -> Uniform:
        if not self.proper:
            raise InputError(f"{self!r} is improper, so it has no draws and no tail probabilities.")
        return Uniform(*self.support.edges)

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        if self.lower is not None and self.upper is not None:
            yield require("upper", self.upper, self.upper > self.lower, "above the lower bound")

    def log_density(self, x: Node) -> Node:
        if self.proper:
            return self._uniform.log_density(x)
        return ex.broadcast(0, ex.common_shape(self.batch_shape, x.shape))

    def log_cdf(self, x: Node) -> Node:
        return self._uniform.log_cdf(x)

    def log_sf(self, x: Node) -> Node:
        return self._uniform.log_sf(x)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return self._uniform.draw(rng, size)

    def moments(self) -> tuple[Node, Node] | None:
        return self._uniform.moments() if self.proper else None
