"""Distributions of covariance, precision and correlation matrices."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import (
    Distribution,
    Placement,
    Requirement,
    one_of,
    show,
)
from tractable.distributions.multivariate import square_order
from tractable.distributions.supports import (
    CORRELATION,
    POSITIVE,
    POSITIVE_DEFINITE,
)
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape


def _bartlett(rng: np.random.Generator, df: Array, order: int, size: Shape) -> Node:
    """The lower Cholesky factors of Wishart matrices with unit scale."""
    factor = np.tril(rng.standard_normal((*size, order, order)), -1)
    logs = draws.log_gamma(rng, (df[..., None] - np.arange(order)) / 2, (*size, order))
    factor[..., range(order), range(order)] = np.sqrt(2 * draws.positive(logs))
    return ex.Constant(factor)


class WishartFamily(Distribution):
    """What a Wishart matrix and its inverse share."""

    support = POSITIVE_DEFINITE
    df: Node

    @property
    def _matrix(self) -> Node:
        """The rate of the one, which is the scale of the other."""
        raise NotImplementedError

    @property
    def event_shape(self) -> Shape:
        return self._matrix.shape[-2:]

    @property
    def order(self) -> int:
        return self._matrix.shape[-1]

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        yield Requirement("df", self.df, self.df > self.order - 1, f"above {self.order - 1}")

    def from_bartlett(self, bartlett: Node) -> Node:
        """A draw, given the Cholesky factor of a Wishart matrix with unit scale."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return self.from_bartlett(_bartlett(rng, self.df.value, self.order, size)).value

    def _log_density(self, wishart: Node, logdet: Node, power: Node) -> Node:
        """Given the matrix that has a Wishart distribution, and the power of the determinant."""
        gammas = ex.sum_over(ex.gammaln((self.df[..., None] - np.arange(self.order)) / 2), -1)
        constant = 0.5 * self.df * (ex.logdet(self._matrix) - self.order * math.log(2)) - gammas
        kernel = 0.5 * power * logdet - 0.5 * ex.sum_over(self._matrix * wishart, (-2, -1))
        return kernel + (constant - math.comb(self.order, 2) / 2 * math.log(math.pi))


class Wishart(WishartFamily):
    """With mean `df * scale`. The `rate` is the inverse of the scale, as in BUGS."""

    domains = {"df": POSITIVE, "rate": POSITIVE_DEFINITE}
    keywords = ("rate",)
    rate: Node

    def __init__(
        self,
        df: Operand,
        *,
        scale: Operand | None = None,
        rate: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        name, matrix = one_of(self.name, scale=scale, rate=rate)
        square_order(self, name, matrix)
        if name == "scale" and matrix.fixed and not ex.provable(POSITIVE_DEFINITE.contains(matrix)):
            raise InputError(f"The scale of Wishart is {show(matrix)}, but must be {POSITIVE_DEFINITE.rule}.")
        super().__init__(placement, df=df, rate=matrix if name == "rate" else ex.inverse(matrix))

    @property
    def _matrix(self) -> Node:
        return self.rate

    def log_density(self, x: Node) -> Node:
        return self._log_density(x, ex.logdet(x), self.df - (self.order + 1))

    def from_bartlett(self, bartlett: Node) -> Node:
        factor = ex.matrix_transpose(ex.triangular_inverse(ex.cholesky(self.rate))) @ bartlett
        return factor @ ex.matrix_transpose(factor)

    def moments(self) -> tuple[Node, Node]:
        scale, df = ex.inverse(self.rate), self.df[..., None, None]
        return df * scale, df * (ex.square(scale) + ex.outer(ex.diagonal(scale), ex.diagonal(scale)))


class InverseWishart(WishartFamily):
    """The inverse of `Wishart(df, rate=scale)`."""

    domains = {"df": POSITIVE, "scale": POSITIVE_DEFINITE}
    scale: Node

    def __init__(self, df: Operand, scale: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, df=df, scale=scale)
        square_order(self, "scale", self.scale)

    @property
    def _matrix(self) -> Node:
        return self.scale

    def log_density(self, x: Node) -> Node:
        return self._log_density(ex.inverse(x), ex.logdet(x), -(self.df + (self.order + 1)))

    def from_bartlett(self, bartlett: Node) -> Node:
        factor = ex.cholesky(self.scale) @ ex.matrix_transpose(ex.triangular_inverse(bartlett))
        return factor @ ex.matrix_transpose(factor)

    def moments(self) -> tuple[Node, Node]:
        scale, spare = self.scale, self.df[..., None, None] - self.order
        spread = (spare + 1) * ex.square(scale) + (spare - 1) * ex.outer(
            ex.diagonal(scale), ex.diagonal(scale)
        )
        variance = spread / (spare * ex.square(spare - 1) * (spare - 3))
        return ex.where(spare > 1, scale / (spare - 1), math.nan), ex.where(spare > 3, variance, math.inf)


class LKJ(Distribution):
    """Over correlation matrices with `order` rows, in proportion to `det(x) ** (eta - 1)`."""

    domains = {"eta": POSITIVE}
    support = CORRELATION
    eta: Node

    def __init__(self, order: int, eta: Operand = 1, **placement: Unpack[Placement]) -> None:
        if not isinstance(order, int | np.integer) or order < 2:
            raise InputError(f"The order of LKJ is {order!r}, but must be a whole number, at least 2.")
        self.order = int(order)
        super().__init__(placement, eta=eta)

    @property
    def event_shape(self) -> Shape:
        return self.order, self.order

    def log_density(self, x: Node) -> Node:
        halves = np.arange(1, self.order) / 2
        terms = ex.log_rising(self.eta[..., None] + (halves[-1] - halves), halves) - halves * math.log(
            math.pi
        )
        return ex.weigh(self.eta - 1, ex.logdet(x)) + ex.sum_over(terms, -1)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        # The correlations of a Wishart matrix with unit scale have this distribution.
        factor = _bartlett(rng, 2 * self.eta.value + (self.order - 1), self.order, size).value
        factor = factor / np.linalg.norm(factor, axis=-1, keepdims=True)
        return np.where(np.eye(self.order), 1.0, factor @ factor.swapaxes(-1, -2))

    def moments(self) -> tuple[Node, Node]:
        identity = ex.as_node(np.eye(self.order))
        return identity, (1 - identity) / (2 * self.eta[..., None, None] + (self.order - 1))

    def _arguments(self) -> list[str]:
        return [str(self.order), *super()._arguments()]
