"""Which of a text's statements belong together, as brms's `bf()` groups them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tractable.errors import InputError
from tractable.frontends.formula import nonlinear, residuals
from tractable.frontends.formula.families import FAMILIES, choose, free_parameters
from tractable.frontends.formula.response import check_additions
from tractable.frontends.formula.terms import Statement, statement
from tractable.frontends.formula.tree import Call, Tree, columns, is_call, spell, summands

_WRAPPERS = ("bf", "brmsformula")


class Written(NamedTuple):
    """The formulas of one response, its own first, and what is set with `=`."""

    formulas: list[Tree]
    settings: dict[str, Tree]


class Part(NamedTuple):
    """The model of one response."""

    statement: Statement
    family: str
    link: str
    fixed: dict[str, str]
    """The text of each parameter that is set with `=`."""


def written(trees: list[Tree]) -> list[Written]:
    found: list[Written] = []
    for tree in (item for whole in trees for item in _items(whole)):
        if is_call(tree, *_WRAPPERS) and tree.arguments:
            found.append(Written(list(tree.arguments), dict(tree.options)))
        elif not found:
            found.append(Written([tree], {}))
        elif is_call(tree, "="):
            found[-1].settings[spell(tree.arguments[0])] = tree.arguments[1]
        else:
            found[-1].formulas.extend(tree.arguments if is_call(tree, "lf") else [tree])
    return found


def _items(tree: Tree) -> tuple[Tree, ...]:
    return summands(tree) if is_call(summands(tree)[0], *_WRAPPERS) else (tree,)


def read(given: Written, family: str, link: str | None) -> Part:
    """`family` and `link` serve unless it has its own."""
    settings, (first, *more) = dict(given.settings), given.formulas
    family, link = choose(*_family(settings.pop("family", None), family, link))
    if any(is_call(tree, "nlf") for tree in more):
        raise InputError("nlf() is not supported. Write its right side into the response's formula.")
    formulas = [first, *(each for tree in more for each in _one_by_one(tree))]
    if truth("nl", settings.pop("nl", False)):
        formulas = nonlinear.rewritten(formulas, list(settings), family)
    stated = statement(formulas)
    _check_against_family(stated, family, first)
    stated = residuals.taken_aside(stated, family)
    return Part(stated, family, link, {name: spell(value) for name, value in settings.items()})


def truth(name: str, value: Tree) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} is {spell(value)}, but must be TRUE or FALSE.")
    return value


def _family(tree: Tree | None, family: str, link: str | None) -> tuple[str, str | None]:
    """As in `poisson`, `"poisson"` or `bernoulli(link="probit")`."""
    if tree is None:
        return family, link
    if not isinstance(tree, Call):
        return _word(tree), None
    given = [*tree.arguments, *(value for _, value in tree.options)]
    if len(given) > 1 or any(name != "link" for name, _ in tree.options):
        raise InputError(f"{spell(tree)}: a family takes only its link, as in bernoulli(link='probit').")
    return tree.function, _word(given[0]) if given else None


def _word(tree: Tree) -> str:
    return tree if isinstance(tree, str) else spell(tree)


def _one_by_one(formula: Tree) -> Iterator[Tree]:
    """`a + b ~ x` gives each of the two a predictor."""
    if not is_call(formula, "~"):
        yield formula
    else:
        yield from (Call("~", (name, formula.arguments[1])) for name in summands(formula.arguments[0]))


def _check_against_family(stated: Statement, family: str, first: Tree) -> None:
    check_additions(stated, family)
    free = free_parameters(stated, family)
    for name in (name for name in stated.others if name not in (*free, *nonlinear.parameters(stated))):
        is_read = name in columns(first) and name not in FAMILIES[family].parameters
        hint = " If it is a parameter of a nonlinear formula, add nl = TRUE." * is_read
        raise InputError(
            f"There is a formula for '{name}', which is not a parameter of this {family} model. "
            f"A second formula can be for {' or '.join(free) or 'nothing here'}.{hint}"
        )
