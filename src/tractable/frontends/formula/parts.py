"""Which of a text's statements belong together, as brms's `bf()` groups them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from tractable.errors import InputError
from tractable.frontends.formula import binding, missing, nonlinear, residuals
from tractable.frontends.formula.families import FAMILIES, choose, free_parameters
from tractable.frontends.formula.response import check_additions, response_name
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


def written(trees: list[Tree]) -> tuple[list[Written], bool | None]:
    """For each response, and whether their residuals are correlated, if the text says."""
    found: list[Written] = []
    for tree in (item for whole in trees for item in _items(whole)):
        if is_call(tree, *_WRAPPERS) and tree.arguments:
            found.append(Written(list(tree.arguments), dict(tree.options)))
        elif not found or (is_call(tree, "~") and is_call(tree.arguments[0], "|")):
            found.append(Written([tree], {}))
        elif is_call(tree, "="):
            found[-1].settings[spell(tree.arguments[0])] = tree.arguments[1]
        elif is_call(tree, "set_rescor"):
            found[-1].settings["rescor"] = [*tree.arguments, *(value for _, value in tree.options), True][0]
        else:
            found[-1].formulas.extend(tree.arguments if is_call(tree, "lf") else [tree])
    said = [truth("rescor", its.settings.pop("rescor")) for its in found if "rescor" in its.settings]
    found = [each for its in found for each in _unbound(its)]
    if said and len(found) == 1:
        raise InputError("rescor is for several responses, as in mvbind(y, z) ~ x.")
    return found, said[-1] if said else None


def _items(tree: Tree) -> tuple[Tree, ...]:
    return summands(tree) if is_call(summands(tree)[0], *_WRAPPERS) else (tree,)


def _unbound(given: Written) -> Iterator[Written]:
    """Each response of `mvbind()` takes all the formulas. `y | mi()` says only what always holds."""
    first, *more = given.formulas
    if not is_call(first, "~"):
        yield given
        return
    (left, right), added = first.arguments, list[Tree]()
    if is_call(left, "|"):
        added = [tree for tree in summands(left.arguments[1]) if tree != Call("mi", ())]
        left = left.arguments[0]
    for call in (tree for tree in added if is_call(tree, "mi")):
        raise InputError(f"{spell(call)}, for a predictor measured with error, is not supported. Write mi().")
    bound = left.arguments if is_call(left, "mvbind") else ()
    for response in bound or [left]:
        own = Call("|", (response, Call("+", tuple(added)))) if added else response
        yield given._replace(formulas=[Call("~", (own, right)), *more])


def bound(given: list[Written], names: Collection[str]) -> list[Written]:
    """For data that have these columns."""
    responses = [name for its in given for name in binding.left_columns(its.formulas[0])]
    found = []
    for its in given:
        own = [*its.settings, *(name for tree in its.formulas[1:] for name in binding.left_columns(tree))]
        found.append(its._replace(formulas=binding.bound(its.formulas, names, responses, own)))
    return found


def read_all(given: list[Written], family: str, link: str | None) -> list[Part]:
    found = [read(its, family, link, len(given) > 1) for its in given]
    for part in found:
        others = {its.statement.response: (its.statement, its.family) for its in found if its is not part}
        missing.check(part.statement, others)
    return found


def read(given: Written, family: str, link: str | None, is_labelled: bool = False) -> Part:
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
    stated = stated._replace(label=response_name(stated.response)) if is_labelled else stated
    return Part(stated, family, link, {stated.named(name): spell(value) for name, value in settings.items()})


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
        hint += f" If it is another response, write bf({spell(stated.response)} ~ ...) + bf({name} ~ ...)."
        raise InputError(
            f"There is a formula for '{name}', which is not a parameter of this {family} model. "
            f"A second formula can be for {' or '.join(free) or 'nothing here'}.{hint}"
        )
