"""A power of a gamma variable, and the ratio of two."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import Distribution, Placement, off_zero
from tractable.distributions.supports import POSITIVE
from tractable.expressions import Array, Node, Operand, Shape


class GeneralisedGamma(Distribution):
    """`(rate * x) ** power` is gamma with shape `alpha` and rate one."""

    domains = {"alpha": POSITIVE, "rate": POSITIVE, "power": POSITIVE}
    keywords = ("rate", "power")
    support = POSITIVE
    alpha: Node
    rate: Node
    power: Node

    def __init__(
        self, alpha: Operand, *, rate: Operand, power: Operand, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(placement, alpha=alpha, rate=rate, power=power)

    def _log_standard(self, x: Node) -> Node:
        return self.power * (ex.log(x) + ex.log(self.rate))

    def edge_powers(self) -> dict[float, Node]:
        return {0: self.alpha * self.power - 1}

    def log_density(self, x: Node) -> Node:
        x = off_zero(x)
        t = self._log_standard(x)
        return self.alpha * t - ex.exp(t) - ex.log(x) + (ex.log(self.power) - ex.gammaln(self.alpha))

    def log_cdf(self, x: Node) -> Node:
        return ex.log_gammainc(self.alpha, self._log_standard(x))

    def log_sf(self, x: Node) -> Node:
        return ex.log_gammaincc(self.alpha, self._log_standard(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        logs = draws.log_gamma(rng, self.alpha.value, size)
        return draws.positive(logs / self.power.value - np.log(self.rate.value))

    def moments(self) -> tuple[Node, Node]:
        first, second = (ex.log_rising(self.alpha, order / self.power) for order in (1, 2))
        mean = ex.exp(first) / self.rate
        return mean, ex.square(mean) * ex.expm1(second - 2 * first)


class VarianceRatio(Distribution):
    """The F distribution: the ratio of two chi-squared variables, each over its degrees of freedom."""

    domains = {"df1": POSITIVE, "df2": POSITIVE}
    support = POSITIVE
    df1: Node
    df2: Node

    def __init__(self, df1: Operand, df2: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, df1=df1, df2=df2)

    def _logit(self, x: Node) -> Node:
        """Of the matching beta variable."""
        return ex.log(x) + (ex.log(self.df1) - ex.log(self.df2))

    def edge_powers(self) -> dict[float, Node]:
        return {0: self.df1 / 2 - 1}

    def log_density(self, x: Node) -> Node:
        x = off_zero(x)
        t, a, b = self._logit(x), self.df1 / 2, self.df2 / 2
        return -a * ex.softplus(-t) - b * ex.softplus(t) - ex.log(x) - ex.log_beta(a, b)

    def log_cdf(self, x: Node) -> Node:
        return ex.log_betainc(self.df1 / 2, self.df2 / 2, self._logit(x))

    def log_sf(self, x: Node) -> Node:
        return ex.log_betainc(self.df2 / 2, self.df1 / 2, -self._logit(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        above, below = (
            draws.log_gamma(rng, df.value / 2, size) - np.log(df.value) for df in (self.df1, self.df2)
        )
        return draws.positive(above - below)
