"""The gamma distribution, its special cases and its reciprocal."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import (
    Distribution,
    Placement,
    derived,
    one_of,
)
from tractable.distributions.supports import (
    NONNEGATIVE,
    POSITIVE,
)
from tractable.expressions import Array, Node, Operand, Shape


def _rate(family: str, rate: Operand | None, scale: Operand | None) -> Node:
    name, value = one_of(family, rate=rate, scale=scale)
    return value if name == "rate" else value**-1


class Gamma(Distribution):
    """With shape `alpha` and mean `alpha / rate`, or `alpha * scale`."""

    domains = {"alpha": POSITIVE, "rate": POSITIVE}
    keywords = ("rate",)
    support = POSITIVE
    alpha: Node
    rate: Node

    def __init__(
        self,
        alpha: Operand,
        *,
        rate: Operand | None = None,
        scale: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(placement, alpha=alpha, rate=_rate(self.name, rate, scale))

    def edge_powers(self) -> dict[float, Node]:
        return {0: self.alpha - 1}

    def log_density(self, x: Node) -> Node:
        kernel = ex.weigh(self.alpha - 1, ex.log(x)) - self.rate * x
        return kernel + (self.alpha * ex.log(self.rate) - ex.gammaln(self.alpha))

    def log_cdf(self, x: Node) -> Node:
        return ex.log_gammainc(self.alpha, ex.log(x) + ex.log(self.rate))

    def log_sf(self, x: Node) -> Node:
        return ex.log_gammaincc(self.alpha, ex.log(x) + ex.log(self.rate))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.positive(draws.log_gamma(rng, self.alpha.value, size) - np.log(self.rate.value))

    def moments(self) -> tuple[Node, Node]:
        return self.alpha / self.rate, self.alpha / ex.square(self.rate)


class Exponential(Gamma):
    """With mean `1 / rate`, or `scale`."""

    domains = {"rate": POSITIVE}
    support = NONNEGATIVE
    alpha = ex.as_node(1)

    def __init__(
        self, *, rate: Operand | None = None, scale: Operand | None = None, **placement: Unpack[Placement]
    ) -> None:
        Distribution.__init__(self, placement, rate=_rate(self.name, rate, scale))

    def log_density(self, x: Node) -> Node:
        return ex.log(self.rate) - self.rate * x

    def log_cdf(self, x: Node) -> Node:
        return ex.log_inverse_cloglog(ex.log(x) + ex.log(self.rate))

    def log_sf(self, x: Node) -> Node:
        return -(self.rate * x)


class ChiSquared(Gamma):
    """With `df` degrees of freedom."""

    domains = {"df": POSITIVE}
    df: Node
    alpha = derived(lambda self: 0.5 * self.df)
    rate = ex.as_node(0.5)

    def __init__(self, df: Operand, **placement: Unpack[Placement]) -> None:
        Distribution.__init__(self, placement, df=df)


class InverseGamma(Distribution):
    """The reciprocal of `Gamma(alpha, rate=scale)`."""

    domains = {"alpha": POSITIVE, "scale": POSITIVE}
    support = POSITIVE
    alpha: Node
    scale: Node

    def __init__(self, alpha: Operand, scale: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, alpha=alpha, scale=scale)

    def log_density(self, x: Node) -> Node:
        kernel = -(self.alpha + 1) * ex.log(x) - self.scale * x**-1
        return kernel + (self.alpha * ex.log(self.scale) - ex.gammaln(self.alpha))

    def log_cdf(self, x: Node) -> Node:
        return ex.log_gammaincc(self.alpha, ex.log(self.scale) - ex.log(x))

    def log_sf(self, x: Node) -> Node:
        return ex.log_gammainc(self.alpha, ex.log(self.scale) - ex.log(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.positive(np.log(self.scale.value) - draws.log_gamma(rng, self.alpha.value, size))

    def moments(self) -> tuple[Node, Node]:
        mean = self.scale / ex.maximum(self.alpha - 1, 0)
        return mean, ex.square(mean) / ex.maximum(self.alpha - 2, 0)
