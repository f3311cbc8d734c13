"""Words whose meaning depends on the data: `.`, and those such as `pi`, which a column of that name hides."""

from __future__ import annotations

from collections.abc import Collection

from tractable.errors import InputError
from tractable.frontends.formula.tree import (
    BRACKETS,
    DOT,
    Call,
    Name,
    Tree,
    columns,
    is_call,
    spell,
    summands,
    word,
)
from tractable.frontends.formula.vocabulary import CONSTANTS

INTERCEPT = Name("Intercept")
_TRUTHS = {"T": True, "F": False}
WORDS = frozenset([DOT.text, INTERCEPT.text, *CONSTANTS, *_TRUTHS])
_OF_TERMS = ("+", "-", "*", "/", ":", "^", "%in%", BRACKETS)


def bound(
    formulas: list[Tree], names: Collection[str], responses: Collection[str], own: Collection[str]
) -> list[Tree]:
    """The formulas of one response, for data with these `names`. `own` are its parameters."""
    others = [Name(name) for name in names if name not in responses]
    free = WORDS.difference(names, own)

    def anywhere(tree: Tree) -> Tree:
        if tree == DOT:
            raise InputError("'.' stands for all other columns only as a term, as in y ~ . - x or y ~ .^2.")
        if not isinstance(tree, Call):
            return (
                word(tree.text) if isinstance(tree, Name) and tree.text in free & CONSTANTS.keys() else tree
            )
        options = tuple(
            (name, _TRUTHS[spell(x)] if spell(x) in free & _TRUTHS.keys() else anywhere(x))
            for name, x in tree.options
        )
        return Call(tree.function, tuple(map(anywhere, tree.arguments)), options)

    def among_terms(tree: Tree) -> Tree:
        if tree == DOT and not others:
            raise InputError("'.' stands for all other columns, but the data have none.")
        if tree == DOT:
            return Call(BRACKETS, (Call("+", tuple(others)),))
        if is_call(tree, "|", "||"):
            return tree._replace(arguments=(side(tree.arguments[0]), tree.arguments[1]))
        if is_call(tree, *_OF_TERMS):
            return tree._replace(arguments=tuple(map(among_terms, tree.arguments)))
        return tree if isinstance(tree, Name) else anywhere(tree)

    def side(tree: Tree) -> Tree:
        """brms's `0 + Intercept` is an intercept, wherever the 0 stands."""
        if INTERCEPT.text in free and INTERCEPT in summands(tree):
            tree = Call("+", (*(part for part in summands(tree) if part != INTERCEPT), 1.0))
        return among_terms(tree)

    found: list[Tree] = []
    for formula in formulas:
        assert isinstance(formula, Call)
        left, right = formula.arguments
        found.append(Call("~", (left if found else anywhere(left), side(right))))
    return found


def left_columns(formula: Tree) -> list[str]:
    assert isinstance(formula, Call)
    return columns(formula.arguments[0])
