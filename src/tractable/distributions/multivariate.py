"""Elliptical distributions of vectors."""

from __future__ import annotations

import math
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import (
    Distribution,
    Placement,
    one_of,
    show,
)
from tractable.distributions.student import t_moments
from tractable.distributions.supports import (
    POSITIVE,
    POSITIVE_DEFINITE,
    REAL,
    Each,
)
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape
from tractable.expressions.linalg import Inverse


class Elliptical(Distribution):
    """Holds either a `precision` or its inverse, whichever needs no inverting."""

    support = Each(REAL)
    loc: Node
    precision: Node
    _spread_name: str

    def _place(self, placement: Placement, name: str, matrix: Node, **others: Operand) -> None:
        if isinstance(matrix, Inverse):
            name, matrix = self._spread_name if name == "precision" else "precision", matrix.args[0]
        order = square_order(self, name, matrix)
        loc = ex.numeric(others.pop("loc"))
        if loc.ndim and loc.shape[-1] != order:
            raise InputError(
                f"The loc of {self.name} has {loc.shape[-1]} elements, but its {name} has {order} rows."
            )
        Distribution.__init__(
            self, placement, loc=loc if loc.ndim else ex.broadcast(loc, (order,)), **others, **{name: matrix}
        )

    @property
    def event_shape(self) -> Shape:
        return self.loc.shape[-1:]

    @property
    def _spread(self) -> Node | None:
        return self.parameters.get(self._spread_name)

    def _distance_and_logdet(self, x: Node) -> tuple[Node, Node]:
        """The squared Mahalanobis distance, and the log determinant of the spread."""
        deviation = x - self.loc
        if self._spread is None:
            return ex.sum_over(deviation * ex.matvec(self.precision, deviation), -1), -ex.logdet(
                self.precision
            )
        whitened = ex.solve_triangular(ex.cholesky(self._spread), deviation)
        return ex.sum_over(ex.square(whitened), -1), ex.logdet(self._spread)

    def _normal_deviations(self, rng: np.random.Generator, size: Shape) -> Array:
        z = ex.Constant(rng.standard_normal(size + self.event_shape))
        if self._spread is None:
            return ex.solve_triangular(ex.cholesky(self.precision), z, transposed=True).value
        return ex.matvec(ex.cholesky(self._spread), z).value

    def _squared_scales(self) -> Node:
        return ex.diagonal(ex.inverse(self.precision) if self._spread is None else self._spread)


def square_order(distribution: Distribution, name: str, matrix: Node) -> int:
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise InputError(
            f"The {name} of {distribution.name} must be a square matrix, but has shape {matrix.shape}."
        )
    return matrix.shape[-1]


class MultivariateNormal(Elliptical):
    """With mean `loc` and a covariance, its inverse, or its lower Cholesky factor."""

    domains = {"loc": Each(REAL), "cov": POSITIVE_DEFINITE, "precision": POSITIVE_DEFINITE}
    keywords = ("cov", "precision")
    cov: Node
    given_factor: Node | None = None
    """The argument `cholesky`, with the upper triangle that the density leaves out."""
    _spread_name = "cov"

    def __init__(
        self,
        loc: Operand,
        *,
        cov: Operand | None = None,
        precision: Operand | None = None,
        cholesky: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        name, matrix = one_of(self.name, cov=cov, precision=precision, cholesky=cholesky)
        if name == "cholesky":
            triangle = np.tri(square_order(self, name, matrix))
            if matrix.fixed and (np.triu(matrix.value, 1).any() or not ex.provable(ex.diagonal(matrix) > 0)):
                rule = "lower triangular, with a positive diagonal"
                raise InputError(f"The cholesky of {self.name} is {show(matrix)}, but must be {rule}.")
            self.given_factor = matrix
            name, matrix = "cov", ex.from_cholesky(matrix * triangle)
        self._place(placement, name, matrix, loc=loc)

    def log_density(self, x: Node) -> Node:
        distance, logdet = self._distance_and_logdet(x)
        return -0.5 * distance - 0.5 * logdet + self.event_shape[0] * ex.log_normal_density(0)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.asarray(self.loc.value + self._normal_deviations(rng, size))

    def moments(self) -> tuple[Node, Node]:
        return self.loc, self._squared_scales()


class MultivariateStudentT(Elliptical):
    """The matrix `scale` is the covariance times `(df - 2) / df`, and `precision` is its inverse."""

    domains = {"df": POSITIVE, "loc": Each(REAL), "scale": POSITIVE_DEFINITE, "precision": POSITIVE_DEFINITE}
    keywords = ("scale", "precision")
    df: Node
    scale: Node
    _spread_name = "scale"

    def __init__(
        self,
        df: Operand,
        loc: Operand,
        *,
        scale: Operand | None = None,
        precision: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        self._place(placement, *one_of(self.name, scale=scale, precision=precision), df=df, loc=loc)

    def log_density(self, x: Node) -> Node:
        distance, logdet = self._distance_and_logdet(x)
        df, half = ex.capped(self.df), self.event_shape[0] / 2
        constant = ex.log_rising(0.5 * df, half) - half * (ex.log(df) + math.log(math.pi)) - 0.5 * logdet
        return constant - (0.5 * df + half) * ex.log1p(distance / df)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        multiplier = draws.t_multiplier(rng, self.df.value, size)[..., None]
        return np.asarray(self.loc.value + multiplier * self._normal_deviations(rng, size))

    def moments(self) -> tuple[Node, Node]:
        mean, variance = t_moments(self.df[..., None])
        return self.loc + mean, variance * self._squared_scales()
