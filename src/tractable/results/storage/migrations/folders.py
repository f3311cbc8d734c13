"""A folder of `fit_many` goes on as it began, so that all its groups have one model."""

from __future__ import annotations

from dataclasses import replace

from tractable.data import Column, Dataset
from tractable.data.column import Declared
from tractable.data.inputs import restored
from tractable.frontends.bugs import BugsModel
from tractable.frontends.formula import FormulaModel
from tractable.frontends.source import ModelSource
from tractable.results.storage.migrations import bugs, graphs
from tractable.results.storage.migrations.formulas import Version1Formula, blanks_in_version_1
from tractable.results.storage.migrations.terms import statement_in_version_1


def model_in_version_1(source: ModelSource) -> ModelSource:
    if not isinstance(source, FormulaModel):
        return (
            bugs.as_released(source) if isinstance(source, BugsModel) else graphs.ReleasedPythonModel(source)
        )
    return Version1Formula(**vars(replace(source, statement=statement_in_version_1(source.text))))


def table_in_version_1(table: Dataset) -> Dataset:
    """Amounts and dates were words."""
    return table.changed(lambda column: _as_declared(_with_blanks(restored(column, None))))


def _with_blanks(column: Column) -> Column:
    return column.with_blanks(blanks_in_version_1(column)) if "NA" in column.likely_blanks() else column


def _as_declared(column: Column) -> Column:
    """An R factor was known by its labels, and an Arrow dictionary declared its order of first appearance."""
    if not column.declared:
        return column
    levels = column.declared.levels
    if not len(levels):
        values, codes = column.cells.distinct()
        levels = [values[code] for code in dict.fromkeys(codes.tolist()) if values[code] is not None]
    return replace(column, declared=Declared(levels, column.declared.is_ordered))
