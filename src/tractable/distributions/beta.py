"""Distributions of proportions."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import (
    Distribution,
    Placement,
)
from tractable.distributions.supports import (
    OPEN_UNIT,
    POSITIVE,
    SIMPLEX,
    Each,
)
from tractable.expressions import Array, Node, Operand, Shape


class Beta(Distribution):
    """With mean `a / (a + b)`."""

    domains = {"a": POSITIVE, "b": POSITIVE}
    support = OPEN_UNIT
    a: Node
    b: Node

    def __init__(self, a: Operand, b: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, a=a, b=b)

    def edge_powers(self) -> dict[float, Node]:
        return {0: self.a - 1, 1: self.b - 1}

    def log_density(self, x: Node) -> Node:
        kernel = ex.weigh(self.a - 1, ex.log(x)) + ex.weigh(self.b - 1, ex.log1m(x))
        return kernel - ex.log_beta(self.a, self.b)

    def log_cdf(self, x: Node) -> Node:
        return ex.log_betainc(self.a, self.b, ex.log(x) - ex.log1m(x))

    def log_sf(self, x: Node) -> Node:
        return ex.log_betainc(self.b, self.a, ex.log1m(x) - ex.log(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.open_unit(draws.log_beta(rng, self.a.value, self.b.value, size))

    def moments(self) -> tuple[Node, Node]:
        total = self.a + self.b
        return self.a / total, (self.a / total) * (self.b / total) / (total + 1)


class Dirichlet(Distribution):
    """Over vectors of probabilities, with mean `alpha / sum(alpha)`."""

    domains = {"alpha": Each(POSITIVE)}
    support = SIMPLEX
    alpha: Node

    def __init__(self, alpha: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, alpha=alpha)

    @property
    def event_shape(self) -> Shape:
        return self.alpha.shape[-1:]

    def log_density(self, x: Node) -> Node:
        constant = ex.gammaln(ex.sum_over(self.alpha, -1)) - ex.sum_over(ex.gammaln(self.alpha), -1)
        return ex.sum_over(ex.weigh(self.alpha - 1, ex.log(x)), -1) + constant

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        logs = draws.log_gamma(rng, self.alpha.value, size + self.event_shape)
        return draws.open_unit(ex.NUMPY.special.log_softmax(logs, axis=-1))

    def moments(self) -> tuple[Node, Node]:
        return Beta(self.alpha, ex.sum_over(self.alpha, -1)[..., None] - self.alpha).moments()
