"""A formula on a table that is read in chunks: it learns from all rows what it would learn in memory."""

from __future__ import annotations

from collections.abc import Sequence

from tractable.data import Dataset
from tractable.data.tall import TallTable
from tractable.errors import InputError
from tractable.frontends.formula import FormulaModel, factors
from tractable.frontends.formula.families import CATEGORIES, FAMILIES
from tractable.frontends.formula.tree import columns


def columns_and_keys(formula: FormulaModel) -> tuple[list[str], list[Sequence[str]]]:
    """The columns that it reads, and the sets of them whose values are levels even if they are numbers."""
    each = [_columns_and_keys(its) for its in formula.responses]
    return list(dict.fromkeys(name for names, _ in each for name in names)), [
        key for _, keys in each for key in keys
    ]


def _columns_and_keys(formula: FormulaModel) -> tuple[list[str], list[Sequence[str]]]:
    stated = formula.statement
    if "residuals" in stated.additions:
        raise InputError("their residuals are correlated")
    predictors = [stated.mean, *stated.others.values()]
    groups = [group for predictor in predictors for group in predictor.groups]
    keys = [columns(*group.group) for group in groups]
    keys += [columns(*term.groups) for term in stated.special_terms if term.groups]
    keys += [
        columns(call)
        for call in factors.calls_in(stated.response, *stated.additions.values(), *stated.variables)
    ]
    keys += [columns(*stated.strata)] * bool(stated.strata)
    keys += [columns(stated.response)] * (FAMILIES[formula.family].values is CATEGORIES)
    return list(dict.fromkeys([*stated.inputs, *stated.outputs])), list(keys)


def taught(formula: FormulaModel, rows: Dataset, table: TallTable) -> FormulaModel:
    """With the centres, scales and knots of the whole table. `rows` have every level."""
    frame = formula.frame(rows)
    frame.table = table
    return formula.resolved(frame)
