"""`mi(x)`: a predictor that is the response of another formula, which imputes it where it is missing.

In the design it is a number whose gaps are filled with its mean, so it is centred, crossed and given a prior
like any other. A predictor is linear in it, so what the true values add can be put on afterwards.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.data import Column, Dataset
from tractable.data.cells import Cells
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula import design
from tractable.frontends.formula.declarations import Declarations
from tractable.frontends.formula.families import CATEGORIES, FAMILIES
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.specification import Block, Encoding
from tractable.frontends.formula.terms import Predictor, Statement
from tractable.frontends.formula.tree import Call, Name, Tree, is_call, spell


def term(name: str) -> Call:
    return Call("mi", (Name(name),))


def marker(name: str) -> str:
    """A column that says which of the fit's imputed values belongs to a row, or has -1."""
    return f"imputed value of {name}"


def imputed(statement: Statement) -> list[str]:
    """The columns that it reads through `mi()`."""
    return [spell(tree.arguments[0]) for tree in statement.variables if is_call(tree, "mi")]


def without(statement: Statement) -> Statement:
    """So that its inputs are those that every row needs."""

    def stripped(predictor: Predictor) -> Predictor:
        return predictor._replace(
            terms=[tuple(x for x in its if not is_call(x, "mi")) for its in predictor.terms]
        )

    others = {name: stripped(predictor) for name, predictor in statement.others.items()}
    return statement._replace(mean=stripped(statement.mean), others=others)


def _calls(*trees: Tree) -> Iterator[Call]:
    for call in (tree for tree in trees if isinstance(tree, Call)):
        yield from [call] if call.function == "mi" else _calls(*call.arguments, *(x for _, x in call.options))


def check(statement: Statement, responses: Mapping[Tree, tuple[Statement, str]]) -> None:
    """`responses` has the statement and the family of each of the model's other responses."""
    rest = without(statement)
    offsets = [tree for predictor in (rest.mean, *rest.others.values()) for tree in predictor.offsets]
    for call in _calls(rest.response, *rest.variables, *offsets, *rest.additions.values()):
        raise InputError(
            f"{spell(call)} can only be a term or part of an interaction, as in y ~ z * mi(x), and not "
            "within a function or a group term."
        )
    for call in _calls(*statement.variables):
        if len(call.arguments) != 1 or call.options or not isinstance(column := call.arguments[0], Name):
            raise InputError(f"{spell(call)}: mi() takes the name of one column.")
        if column not in responses:
            raise InputError(
                f"{spell(call)} needs a formula that imputes {column.text}. Add one, such as "
                f"{column.text} | mi() ~ 1, or with the predictors that tell most about it."
            )
        its, family = responses[column]
        if FAMILIES[family].values is CATEGORIES:
            raise InputError(f"{spell(call)} must be a number, not a category of the {family} family.")
        if its.additions.keys() & {"cens", "se", "weights"} or "weights" in statement.additions:
            raise InputError(
                f"With {spell(call)}, neither formula takes weights(), "
                f"nor that of {column.text} cens() or se()."
            )


def with_blanks(rows: Dataset, names: Sequence[str], inputs: Sequence[str]) -> Dataset:
    """A column that the rows lack is missing in all of them."""
    if not (absent := [name for name in names if name not in rows]):
        return rows
    size = next((rows[name].shape[0] for name in (*inputs, *rows) if name in rows and rows[name].shape), 1)
    return Dataset([*rows.values(), *(Column(name, Cells(np.full(size, np.nan))) for name in absent)])


def as_imputed(columns: Mapping[str, Column], names: Sequence[str], encoding: Encoding) -> dict[str, Column]:
    """With these columns the fitted rows keep their imputed values, when they are copied or shifted."""
    found = {}
    for name in names:
        if (gaps := columns[name].missing()).any():
            filled = np.where(gaps, encoding.transforms[spell(term(name))]["centre"], columns[name].numbers())
            found[name] = replace(columns[name], cells=Cells(filled), settled=None, declared=None)
            found[marker(name)] = Column(marker(name), Cells(np.where(gaps, gaps.cumsum() - 1.0, -1)))
    return found


def as_declared(variables: Declarations, frame: Frame, name: str, value: Node) -> Node:
    """In a fit or a simulation it is the response itself. Its imputed part is named for predictions."""
    if (gaps := np.flatnonzero(frame.columns[name].missing())).size and not variables.as_written:
        variables.declare(spell(term(name)), ex.take(value, gaps))
    return value


def in_prediction(variables: Declarations, frame: Frame, name: str, drawn: Node, count: int) -> Node:
    """A row's own value, or one of the `count` that the fit imputed, or else the one that is `drawn`."""
    call = term(name)
    filled, gaps = frame.numbers(call), frame.columns[name].missing()
    value = (
        ex.where(gaps, drawn, ex.Data(spell(call), filled)) if gaps.any() else ex.Data(spell(call), filled)
    )
    if gaps.any():
        variables.cautions.append(
            f"{name} is missing in {frame.rows(gaps, 3)}, and is drawn from its formula."
        )
    if marker(name) not in frame.columns:
        return value
    # Its draws come from the fit, by name, so this distribution is never used.
    fitted = variables.declare(spell(call), dist.Normal(0, 1), (count,))
    changes = ex.join([fitted - frame.encoding.transforms[spell(call)]["centre"], 0.0])
    places = frame.columns[marker(name)].numbers().astype(int)
    return value + ex.take(changes, np.where(places < 0, count, places))


def corrections(variables: Declarations, frame: Frame, blocks: list[Block], prefix: str) -> Iterator[Node]:
    """For each term with `mi()`, what it gains when the true values take the place of the mean."""
    for block in blocks:
        is_imputed = np.array([is_call(tree, "mi") for tree in block.term], dtype=bool)
        if not (calls := [tree for tree in block.term if is_call(tree, "mi")]):
            continue
        true = math.prod((variables.by_row[spell(call)] for call in calls), start=ex.as_node(1))
        gain = true - ex.Data("filled", frame.product(calls))
        if gain.fixed and not gain.value.any():
            continue
        others = tuple(variable for variable in block.variables if not is_call(variable.tree, "mi"))
        columns: Array = design.as_written(
            frame, block._replace(variables=others, cells=block.cells[:, ~is_imputed])
        )
        name = variables.coefficients[prefix, block.term]
        coefficients = ex.ravel(variables.graph.quantities[name].node)
        yield (coefficients @ ex.Data(name, columns) if others else coefficients[0]) * gain
