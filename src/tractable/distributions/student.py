"""Student's t distribution, the Cauchy distribution, and their halves."""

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


def t_moments(df: Node) -> tuple[Node, Node]:
    """The mean and variance at unit scale."""
    return ex.where(df > 1, 0, math.nan), ex.where(
        df > 2, df / (df - 2), ex.where(df > 1, math.inf, math.nan)
    )


class StudentT(LocationScale):
    """With `df` degrees of freedom. The scale is not the standard deviation."""

    domains = {"df": POSITIVE, "loc": REAL, "scale": POSITIVE}
    df: Node

    def __init__(
        self, df: Operand, loc: Operand = 0, scale: Operand = 1, **placement: Unpack[Placement]
    ) -> None:
        Distribution.__init__(self, placement, df=df, loc=loc, scale=scale)

    def log_density(self, x: Node) -> Node:
        return ex.log_t_density(ex.capped(self.df), x - self.loc, ex.log(self.scale))

    def _log_cdf(self, z: Node) -> Node:
        return ex.log_stdtr(ex.capped(self.df), z)

    def _draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.asarray(rng.standard_normal(size) * draws.t_multiplier(rng, self.df.value, size))

    def _moments(self) -> tuple[Operand, Operand]:
        return t_moments(self.df)


class Cauchy(StudentT):
    """Student's t with one degree of freedom."""

    domains = LocationScale.domains
    df = ex.as_node(1)

    def __init__(self, loc: Operand = 0, scale: Operand = 1, **placement: Unpack[Placement]) -> None:
        LocationScale.__init__(self, loc, scale, **placement)


class HalfStudentT(Half):
    """The absolute value of `StudentT(df, 0, scale)`."""

    domains = {"df": POSITIVE, "scale": POSITIVE}
    df: Node

    def __init__(self, df: Operand, scale: Operand = 1, **placement: Unpack[Placement]) -> None:
        Distribution.__init__(self, placement, df=df, scale=scale)

    @property
    def whole(self) -> StudentT:
        return StudentT(self.df, 0, self.scale)

    def log_cdf(self, x: Node) -> Node:
        df = ex.capped(self.df)
        return ex.log_betainc(0.5, df / 2, 2 * (ex.log(x) - ex.log(self.scale)) - ex.log(df))

    def _standard_mean(self) -> Operand:
        mean = ex.sqrt(self.df / math.pi) * ex.exp(-ex.log_rising((self.df - 1) / 2, 0.5))
        return ex.where(self.df > 1, mean, math.inf)


class HalfCauchy(HalfStudentT):
    """The absolute value of `Cauchy(0, scale)`."""

    domains = Half.domains
    df = ex.as_node(1)

    def __init__(self, scale: Operand = 1, **placement: Unpack[Placement]) -> None:
        Half.__init__(self, scale, **placement)
