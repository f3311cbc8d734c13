"""Where a value or a parameter may lie, and the smooth map onto that set from unconstrained space."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Node, Shape, intervals, special
from tractable.expressions.intervals import Interval

_ROUNDING = 1e-6  # how far typed-in numbers may miss an equality, such as summing to one


class Support:
    """A set of values. Its members are the last `rank` axes of an array."""

    rank: ClassVar[int] = 0
    discrete: ClassVar[bool] = False

    @property
    def rule(self) -> str:
        """What completes the sentence "it must be ..."."""
        raise NotImplementedError

    @property
    def bounds(self) -> Interval:
        """The range of each element of a random variable with this support."""
        return intervals.REAL

    def contains(self, x: Node) -> Node:
        """One condition for each member."""
        raise NotImplementedError

    def free_shape(self, shape: Shape) -> Shape:
        return shape

    def constrain(self, free: Node) -> tuple[Node, Node]:
        """The value that unconstrained coordinates stand for, and terms that sum to the log Jacobian."""
        raise NotImplementedError

    def unconstrain(self, x: Node) -> Node:
        raise NotImplementedError


def _edge(bound: Node | float, name: str) -> str:
    node = ex.as_node(bound)
    return f"{node.bounds.low:g}" if node.fixed and node.bounds.low == node.bounds.high else name


@dataclass(frozen=True)
class Reals(Support):
    """Between two optional bounds. `closed` says whether each bound itself is allowed."""

    lower: Node | float | None = None
    upper: Node | float | None = None
    closed: tuple[bool, bool] = (False, False)

    @functools.cached_property
    def rule(self) -> str:
        words = (("above", "at least"), ("below", "at most"))
        edges = zip((self.lower, self.upper), ("its lower bound", "its upper bound"), words, self.closed)
        parts = [
            f"{word[closed]} {_edge(edge, name)}" for edge, name, word, closed in edges if edge is not None
        ]
        return " and ".join(parts).replace("above 0", "positive", self.upper is None) or "a finite number"

    @property
    def bounds(self) -> Interval:
        low, high = intervals.REAL
        if self.lower is not None:
            low = max(low, ex.as_node(self.lower).bounds.low)
        if self.upper is not None:
            high = min(high, ex.as_node(self.upper).bounds.high)
        if self.discrete:
            return Interval(low, high)
        return Interval(low or intervals.TINY, intervals.BELOW_ONE if high == 1 else high)

    def contains(self, x: Node) -> Node:
        inside = ex.absolute(x) < math.inf if x.fixed else ex.TRUE
        if self.lower is not None:
            inside &= x >= self.lower if self.closed[0] else x > self.lower
        if self.upper is not None:
            inside &= x <= self.upper if self.closed[1] else x < self.upper
        return inside

    def constrain(self, free: Node) -> tuple[Node, Node]:
        if self.lower is None and self.upper is None:
            return free, ex.broadcast(ex.as_node(0), free.shape)
        lower, upper = (ex.as_node(edge) for edge in self.edges)
        has_lower, has_upper = ~_is_fixed_at(lower, -math.inf), ~_is_fixed_at(upper, math.inf)
        share = ex.expit(free)
        cases = [
            (has_lower & has_upper, lower + (upper - lower) * share,
             ex.log(upper - lower) + ex.log(share) + ex.log1m(share)),
            (has_lower, lower + ex.exp(free), free),
            (has_upper, upper - ex.exp(free), free),
        ]  # fmt: skip
        value, jacobian = free, ex.as_node(0)
        for applies, its_value, its_jacobian in reversed(cases):
            value, jacobian = ex.where(applies, its_value, value), ex.where(applies, its_jacobian, jacobian)
        return value, ex.broadcast(jacobian, free.shape)

    def unconstrain(self, x: Node) -> Node:
        if self.lower is None and self.upper is None:
            return x
        lower, upper = (ex.as_node(edge) for edge in self.edges)
        no_lower, no_upper = _is_fixed_at(lower, -math.inf), _is_fixed_at(upper, math.inf)
        free = ex.where(no_lower, 0, ex.log(x - lower))
        free = ex.where(no_upper, free, ex.where(no_lower, ex.log(upper - x), free - ex.log(upper - x)))
        return ex.where(no_lower & no_upper, x, free)

    @property
    def edges(self) -> tuple[Node | float, Node | float]:
        return -math.inf if self.lower is None else self.lower, math.inf if self.upper is None else self.upper


def _is_fixed_at(node: Node, value: float) -> Node:
    return ex.equal(node, value) if node.fixed else ~ex.TRUE


@dataclass(frozen=True)
class Integers(Reals):
    closed: tuple[bool, bool] = (True, True)
    discrete: ClassVar[bool] = True

    @property
    def rule(self) -> str:
        return "a whole number" if self.lower is self.upper is None else f"a whole number, {super().rule}"

    def contains(self, x: Node) -> Node:
        return super().contains(x) & ex.equal(x, ex.floor(x))


class Limits(Support):
    """Where a bound may lie: infinity stands for no bound."""

    rule = "a number, which may be infinite"

    def contains(self, x: Node) -> Node:
        return ex.equal(x, x) if x.fixed else ex.TRUE


@dataclass(frozen=True)
class Each(Support):
    """Vectors whose elements lie in one set."""

    element: Reals
    rank: ClassVar[int] = 1

    @property
    def rule(self) -> str:
        return f"a vector whose every element is {self.element.rule}"

    @property
    def bounds(self) -> Interval:
        return self.element.bounds

    def contains(self, x: Node) -> Node:
        inside = self.element.contains(x)
        return ex.TRUE if ex.provable(inside) else ex.all_over(ex.broadcast(inside, x.shape), -1)

    def constrain(self, free: Node) -> tuple[Node, Node]:
        return self.element.constrain(free)

    def unconstrain(self, x: Node) -> Node:
        return self.element.unconstrain(x)


@dataclass(frozen=True)
class Counts(Each):
    total: Node
    discrete: ClassVar[bool] = True

    @property
    def rule(self) -> str:
        return f"whole numbers, none negative, that sum to {_edge(self.total, 'the number of trials')}"

    def contains(self, x: Node) -> Node:
        return super().contains(x) & ex.equal(ex.sum_over(x, -1), self.total)


@dataclass(frozen=True)
class Increasing(Each):
    """The first free coordinate is that of the element at `anchor`; the others are logs of steps."""

    anchor: int = 0

    @property
    def rule(self) -> str:
        return f"an increasing vector whose every element is {self.element.rule}"

    def contains(self, x: Node) -> Node:
        return super().contains(x) & ex.all_over(x[..., :-1] <= x[..., 1:], -1)

    def constrain(self, free: Node) -> tuple[Node, Node]:
        rising = ex.cumsum(ex.concatenate([free[..., :1], ex.exp(free[..., 1:])], -1))
        if self.anchor:
            rising -= ex.sum_over(ex.exp(free[..., 1 : self.anchor + 1]), -1)[..., None]
        value, jacobian = self.element.constrain(self._oriented(rising))
        return value, ex.join([jacobian, free[..., 1:]])

    def unconstrain(self, x: Node) -> Node:
        rising = self._oriented(self.element.unconstrain(x))
        anchored = rising[..., self.anchor : self.anchor + 1]
        return ex.concatenate([anchored, ex.log(rising[..., 1:] - rising[..., :-1])], -1)

    def _oriented(self, x: Node) -> Node:
        """Under an upper bound alone, the elementwise map falls."""
        return -x if self.element.lower is None and self.element.upper is not None else x


class Simplex(Support):
    """Mapped by the softmax, with the last logit held at zero."""

    rank = 1
    rule = "a vector of probabilities, none negative, that sum to 1"
    bounds = intervals.OPEN_UNIT

    def contains(self, x: Node) -> Node:
        return Each(NONNEGATIVE).contains(x) & (ex.absolute(ex.sum_over(x, -1) - 1) < _ROUNDING)

    def free_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] - 1)

    def constrain(self, free: Node) -> tuple[Node, Node]:
        logs = ex.log_softmax(ex.concatenate([free, np.zeros((*free.shape[:-1], 1))], -1))
        return ex.exp(logs), logs

    def unconstrain(self, x: Node) -> Node:
        return ex.log(x[..., :-1]) - ex.log(x[..., -1:])


def is_symmetric(x: Node) -> Node:
    scale = ex.sqrt(ex.absolute(ex.outer(ex.diagonal(x), ex.diagonal(x))))
    return ex.all_over(ex.absolute(x - ex.matrix_transpose(x)) <= _ROUNDING * scale, (-2, -1))


class PositiveDefinite(Support):
    """Mapped through `L = D U`: a diagonal in logs, and a unit lower triangle that is free of units.

    That triangle's entries have tails like Student's t, so their coordinates are their inverse sinh.
    """

    rank = 2
    rule = "a symmetric, positive definite matrix"

    def contains(self, x: Node) -> Node:
        if not x.fixed:  # the formulas factor it anyway, and give NaN if they cannot
            return ex.TRUE
        return is_symmetric(x) & ex.all_over(ex.diagonal(ex.cholesky(x)) > 0, -1)

    def free_shape(self, shape: Shape) -> Shape:
        return (*shape[:-2], math.comb(shape[-1] + 1, 2))

    def constrain(self, free: Node) -> tuple[Node, Node]:
        order = math.isqrt(2 * free.shape[-1])
        logs = free[..., :order]
        factor = ex.exp(logs)[..., None] * _unit_triangle(free[..., order:], order)
        return ex.from_cholesky(factor), ex.join(
            [(order + 1) * logs + math.log(2), _log_cosh(free[..., order:])]
        )

    def unconstrain(self, x: Node) -> Node:
        factor = ex.cholesky(x)
        return ex.concatenate([ex.log(ex.diagonal(factor)), _below_unit_diagonal(factor)], -1)


class Correlation(PositiveDefinite):
    """Mapped through a unit lower triangle whose rows are then scaled to length one."""

    rule = "a correlation matrix: symmetric and positive definite, with ones on its diagonal"

    def contains(self, x: Node) -> Node:
        unit = ex.all_over(ex.absolute(ex.diagonal(x) - 1) < _ROUNDING, -1) if x.fixed else ex.TRUE
        return super().contains(x) & unit

    def free_shape(self, shape: Shape) -> Shape:
        return (*shape[:-2], math.comb(shape[-1], 2))

    def constrain(self, free: Node) -> tuple[Node, Node]:
        order = math.isqrt(2 * free.shape[-1]) + 1
        triangle = _unit_triangle(free, order)
        squared_lengths = ex.sum_over(ex.square(triangle), -1)
        factor = triangle * (squared_lengths**-0.5)[..., None]
        return ex.from_cholesky(factor), ex.join(
            [-0.5 * (order + 1) * ex.log(squared_lengths), _log_cosh(free)]
        )

    def unconstrain(self, x: Node) -> Node:
        return _below_unit_diagonal(ex.cholesky(x))


def _log_cosh(x: Node) -> Node:
    return ex.log(special.cosh(x))


def _unit_triangle(free: Node, order: int) -> Node:
    count, below = free.shape[-1], special.sinh(free)
    index = np.where(np.eye(order), count + 1, count)
    index[np.tril_indices(order, -1)] = np.arange(count)
    return ex.concatenate([below, np.broadcast_to([0.0, 1.0], (*below.shape[:-1], 2))], -1)[..., index]


def _below_unit_diagonal(factor: Node) -> Node:
    rows, columns = np.tril_indices(factor.shape[-1], -1)
    return special.arcsinh(factor[..., rows, columns] / factor[..., rows, rows])


REAL = Reals()
POSITIVE = Reals(0)
NONNEGATIVE = Reals(0, closed=(True, False))
PROBABILITY = Reals(0, 1, closed=(True, True))
OPEN_UNIT = Reals(0, 1)
COUNT = Integers(0)
LIMIT = Limits()
SIMPLEX = Simplex()
POSITIVE_DEFINITE = PositiveDefinite()
CORRELATION = Correlation()
