"""The right side of a nonlinear formula, set as mathematics. It keeps the brackets that were typed."""

from __future__ import annotations

from collections.abc import Callable

from tractable.frontends.formula.nonlinear import Curve
from tractable.frontends.formula.tree import BRACKETS, Call, Tree, is_call, spell
from tractable.report.notation import typeset
from tractable.report.notation.typeset import Math, sign

_OPERATORS = {
    BRACKETS: typeset.BRACKETS,
    "-": sign("-#0", markup="−#0"),
    "*": sign("#0 * #1", r"#0 \, #1", "#0&thinsp;#1"),
    "/": sign("#0 / #1"),
    "^": sign("#0^#1", "{#0}^{#1}", "#0<sup>#1</sup>"),
    "<": sign("#0 < #1"),
    ">": sign("#0 > #1"),
    "<=": sign("#0 <= #1", r"#0 \le #1", "#0 ≤ #1"),
    ">=": sign("#0 >= #1", r"#0 \ge #1", "#0 ≥ #1"),
}
_PLUS, _MINUS = sign("#0 + #1"), sign("#0 - #1", markup="#0 − #1")


def arithmetic(curve: Curve, tree: Tree, column: Callable[[Tree], Math]) -> Math:
    """`column` sets what is read from the data."""
    if not (isinstance(tree, Call) and curve.is_arithmetic(tree)):
        is_parameter = spell(tree) in curve.parameters
        return typeset.name(spell(tree), [typeset.name("i")]) if is_parameter else column(tree)
    if tree.function == "+":
        total = arithmetic(curve, tree.arguments[0], column)
        for part in tree.arguments[1:]:
            between, size = (_MINUS, part.arguments[0]) if is_call(part, "-") else (_PLUS, part)
            total = between.of(total, arithmetic(curve, size, column))
        return total
    arguments = [arithmetic(curve, argument, column) for argument in tree.arguments]
    if tree.function in _OPERATORS:
        return _OPERATORS[tree.function].of(*arguments)
    return typeset.call(tree.function, arguments)
