"""The Weibull, log-logistic and Pareto distributions."""

from __future__ import annotations

import math
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import (
    Distribution,
    Placement,
    off_zero,
)
from tractable.distributions.supports import (
    POSITIVE,
    Reals,
)
from tractable.expressions import Array, Node, Operand, Shape


class _LogLocationScale(Distribution):
    """`alpha * log(x / scale)` has a fixed distribution."""

    domains = {"alpha": POSITIVE, "scale": POSITIVE}
    support = POSITIVE
    alpha: Node
    scale: Node

    def __init__(self, alpha: Operand, scale: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, alpha=alpha, scale=scale)

    def _standardised_log(self, x: Node) -> Node:
        return self.alpha * (ex.log(x) - ex.log(self.scale))

    def edge_powers(self) -> dict[float, Node]:
        return {0: self.alpha - 1}


class Weibull(_LogLocationScale):
    """With survival function `exp(-(x / scale) ** alpha)`."""

    def log_density(self, x: Node) -> Node:
        x = off_zero(x)
        return self._standardised_log(x) + self.log_sf(x) + ex.log(self.alpha) - ex.log(x)

    def log_cdf(self, x: Node) -> Node:
        return ex.log_inverse_cloglog(self._standardised_log(x))

    def log_sf(self, x: Node) -> Node:
        return -ex.exp(self._standardised_log(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.positive(np.log(self.scale.value) - rng.gumbel(size=size) / self.alpha.value)

    def moments(self) -> tuple[Node, Node]:
        first, second = (ex.gammaln(1 + order / self.alpha) for order in (1, 2))
        mean = self.scale * ex.exp(first)
        return mean, ex.square(mean) * ex.expm1(second - 2 * first)


class LogLogistic(_LogLocationScale):
    """With survival function `1 / (1 + (x / scale) ** alpha)`, so that `scale` is the median."""

    def log_density(self, x: Node) -> Node:
        x = off_zero(x)
        return self._standardised_log(x) + 2 * self.log_sf(x) + ex.log(self.alpha) - ex.log(x)

    def log_cdf(self, x: Node) -> Node:
        return -ex.softplus(-self._standardised_log(x))

    def log_sf(self, x: Node) -> Node:
        return -ex.softplus(self._standardised_log(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.positive(np.log(self.scale.value) + rng.logistic(size=size) / self.alpha.value)

    def moments(self) -> tuple[Node, Node]:
        def standard(order: int) -> Node:
            logs = ex.gammaln(1 + order / self.alpha) + ex.gammaln(1 - order / self.alpha)
            return ex.where(self.alpha > order, ex.exp(logs), math.inf)

        return self.scale * standard(1), ex.square(self.scale) * (standard(2) - ex.square(standard(1)))


class Pareto(Distribution):
    """With survival function `(minimum / x) ** alpha`."""

    domains = {"alpha": POSITIVE, "minimum": POSITIVE}
    alpha: Node
    minimum: Node

    def __init__(self, alpha: Operand, minimum: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, alpha=alpha, minimum=minimum)

    @property
    def support(self) -> Reals:
        return Reals(self.minimum, closed=(True, False))

    def log_density(self, x: Node) -> Node:
        return self.log_sf(x) + ex.log(self.alpha) - ex.log(x)

    def log_cdf(self, x: Node) -> Node:
        return ex.log1mexp(self.log_sf(x))

    def log_sf(self, x: Node) -> Node:
        return self.alpha * (ex.log(self.minimum) - ex.log(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.asarray(
            self.minimum.value * draws.positive(rng.standard_exponential(size) / self.alpha.value)
        )

    def moments(self) -> tuple[Node, Node]:
        mean = self.alpha * self.minimum / ex.maximum(self.alpha - 1, 0)
        return mean, ex.square(mean) / (self.alpha * ex.maximum(self.alpha - 2, 0))
