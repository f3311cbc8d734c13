"""The inverse of what a formula does to its response, as in `log(y + 1) ~ x`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.affine import not_affine_in
from tractable.frontends.formula import FormulaModel
from tractable.frontends.formula.specification import Encoding
from tractable.frontends.formula.tree import BRACKETS, Call, Name, Tree, columns, is_call, spell
from tractable.graph import Model

_INVERSES: dict[str, Callable[[Node], Node]] = {
    **dict.fromkeys([BRACKETS, "I"], lambda y: y),
    "-": lambda y: -y,
    "log": ex.exp,
    "log2": lambda y: ex.exp(y * math.log(2)),
    "log10": lambda y: ex.exp(y * math.log(10)),
    "log1p": ex.expm1,
    "sqrt": ex.square,
    "logit": ex.expit,
}


class BackTransformation(NamedTuple):
    column: str
    undo: Callable[[Node], Node]

    @property
    def is_linear(self) -> bool:
        y = Symbol("y", ())
        return not not_affine_in(self.undo(y), frozenset([y]))

    def interval(self, lower: Array, upper: Array) -> list[Array]:
        """An open end stays open."""
        ends = [np.where(np.isinf(end), end, self.undo(ex.Constant(end)).value) for end in (lower, upper)]
        if self.undo(ex.as_node(2.0)).value > self.undo(ex.as_node(1.0)).value:
            return ends
        return [np.where(np.isinf(end), -end, end) for end in reversed(ends)]


def back_transformation(model: Model, name: str) -> BackTransformation | None:
    """None unless the response is a function of one column that can be undone.

    Under `se()` the response is an estimate, whose noise is no part of the population.
    """
    if (
        not isinstance(model.source, FormulaModel)
        or "se" in (source := model.source.of(name)).statement.additions
    ):
        return None
    tree, steps = source.statement.response, []
    while isinstance(tree, Call):
        inner = [argument for argument in tree.arguments if columns(argument)]
        if len(inner) != 1 or (step := _inverse(tree, inner[0], source.encoding)) is None:
            return None
        tree = inner[0]
        steps.append(step)

    def undo(y: Node) -> Node:
        for step in steps:
            y = step(y)
        return y

    return BackTransformation(tree.text, undo) if steps and isinstance(tree, Name) else None


def _inverse(call: Call, inner: Tree, encoding: Encoding) -> Callable[[Node], Node] | None:
    if is_call(call, "scale", "center"):
        learnt = encoding.transforms[spell(call)]
        return lambda y: y * float(learnt.get("scale", 1)) + float(learnt["centre"])
    if len(call.arguments) == 1:
        return _INVERSES.get(call.function)
    numbers = [_number(argument) for argument in call.arguments if argument is not inner]
    if math.isnan(number := sum(numbers)):
        return None
    if call.function == "+":
        return lambda y: y - number
    if call.function == "*":
        return lambda y: y / number
    return (lambda y: y * number) if call.function == "/" and call.arguments[0] is inner else None


def _number(tree: Tree) -> float:
    if is_call(tree, "-"):
        return -_number(tree.arguments[0])
    return tree if isinstance(tree, float) else math.nan
