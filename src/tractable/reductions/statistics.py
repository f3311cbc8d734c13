"""Reads a log density as a sum of `coefficient * f(v)`, for f a power, `log(v)` or `log(1 - v)`.

That is all conjugacy needs (Hoffman, Johnson and Tran 2018), and it is found from the formulas
themselves: truncation, or a second use of v, shows up as a term of another form.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

from tractable import expressions as ex
from tractable.expressions import Node, Symbol, algebra, layout
from tractable.expressions.affine import is_linear_step
from tractable.expressions.linalg import MatMul
from tractable.expressions.node import literal
from tractable.expressions.sums import CumulativeSum, SparseMap

Statistic: TypeAlias = float | Literal["log", "log1m"]
_DEEPEST, _MOST_VISITS = 200, 2000


class NotConjugateError(Exception):
    pass


class Statistics:
    """`coefficients[f]` has the shape of v; `rest` holds the terms that are free of it."""

    def __init__(self, variable: Symbol) -> None:
        self.variable = variable
        self.coefficients: dict[Statistic, Node] = {}
        self.rest: list[Node] = []
        self._visits = 0

    def take(self, *statistics: Statistic) -> list[Node]:
        """The coefficients of these statistics, which must be the only ones."""
        if self.coefficients.keys() - set(statistics):
            raise NotConjugateError
        return [self.coefficients.get(statistic, ex.as_node(0)) for statistic in statistics]

    def add(self, node: Node, weight: ex.Operand = 1.0, f: Statistic = 1.0) -> None:
        """Account for `sum(weight * f(node))`."""
        self._visits += 1
        weight = ex.numeric(weight)
        weight = ex.sum_to(ex.broadcast(weight, ex.common_shape(weight.shape, node.shape)), node.shape)
        if self._visits > _MOST_VISITS or (node.depth > _DEEPEST and not self._is_free(node)):
            raise NotConjugateError
        if node is self.variable:
            self.coefficients[f] = self.coefficients.get(f, 0) + weight
        elif self.variable not in node.symbols:
            self.rest.append(ex.weigh(weight, _apply(f, node)))
        elif not (self._through_choice(node, weight, f) or self._through_product(node, weight, f)):
            if f != 1:
                raise NotConjugateError
            self._through_sum(node, weight)

    def _is_free(self, node: Node) -> bool:
        return self.variable not in node.symbols

    def _through_choice(self, node: Node, weight: Node, f: Statistic) -> bool:
        """Any function commutes with picking elements."""
        if node.detail is algebra.where and self._is_free(node.args[0]):
            self.add(node.args[1], weight * node.args[0], f)
            self.add(node.args[2], weight * ~node.args[0], f)
        elif isinstance(node, layout.Join):
            for position, part in enumerate(node.args):
                self.add(part, node.pullback(weight, position), f)
        elif isinstance(node, layout.Rearrangement) or (
            isinstance(node, layout.Select) and self._is_free(node.args[1])
        ):
            self._add_pullback(node, weight, 0, f)
        else:
            return False
        return True

    def _add_pullback(self, node: Node, weight: Node, position: int, f: Statistic = 1.0) -> None:
        share = node.pullback(weight, position)
        assert share is not None
        self.add(node.args[position], share, f)

    def _through_product(self, node: Node, weight: Node, f: Statistic) -> bool:
        function, args = node.detail, node.args
        if f == "log1m":
            return False
        if function is algebra.complement and f == "log":
            self.add(args[0], weight, "log1m")
        elif function is algebra.power and self._is_free(args[1]) and f == "log":
            self.add(args[0], weight * args[1], f)
        elif (
            function is algebra.power
            and (exponent := literal(args[1])) is not None
            and not isinstance(f, str)
        ):
            self.add(args[0], weight, f * exponent)
        elif function in (algebra.multiply, algebra.weigh, algebra.divide):
            signs = (1, -1 if function is algebra.divide else 1)
            if isinstance(f, str):
                for arg, sign in zip(args, signs):
                    self.add(arg, sign * weight, f)
                return True
            free = int(self._is_free(args[1]))
            if not self._is_free(args[free]):
                return False
            self.add(args[1 - free], ex.weigh(weight, args[free] ** (f * signs[free])), f * signs[1 - free])
        else:
            return False
        return True

    def _through_sum(self, node: Node, weight: Node) -> None:
        function, args = node.detail, node.args
        if function is algebra.log:
            self.add(args[0], weight, "log")
        elif function is algebra.log1p and args[0].detail is algebra.negative:
            self.add(args[0].args[0], weight, "log1m")
        elif function is algebra.complement:
            self.rest.append(weight)
            self.add(args[0], -weight)
        elif function in (algebra.add, algebra.subtract, algebra.negative):
            for arg in args[:-1]:
                self.add(arg, weight)
            self.add(args[-1], weight if function is algebra.add else -weight)
        elif isinstance(node, MatMul) and any(map(self._is_free, args)):
            self._add_pullback(node, weight, int(self._is_free(args[0])))
        elif is_linear_step(node) or isinstance(node, CumulativeSum | SparseMap):
            self._add_pullback(node, weight, 0)
        else:
            raise NotConjugateError


def _apply(f: Statistic, x: Node) -> Node:
    return ex.log(x) if f == "log" else ex.log1m(x) if f == "log1m" else x**f
