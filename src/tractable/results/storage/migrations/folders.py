"""A folder of `fit_many` goes on as it began, so that all its groups have one model."""

from __future__ import annotations

from dataclasses import replace

from tractable.data import Column, Dataset
from tractable.data.inputs import restored
from tractable.frontends.formula import FormulaModel
from tractable.frontends.source import ModelSource
from tractable.results.storage.migrations.formulas import Version1Formula, blanks_in_version_1
from tractable.results.storage.migrations.terms import statement_in_version_1


def model_in_version_1(source: ModelSource) -> ModelSource:
    if not isinstance(source, FormulaModel):
        return source
    return Version1Formula(**vars(replace(source, statement=statement_in_version_1(source.text))))


def table_in_version_1(table: Dataset) -> Dataset:
    """Amounts and dates were words."""
    return table.changed(lambda column: _with_dictionary_order(_with_blanks(restored(column, None))))


def _with_blanks(column: Column) -> Column:
    return column.with_blanks(blanks_in_version_1(column)) if "NA" in column.likely_blanks() else column


def _with_dictionary_order(column: Column) -> Column:
    """An Arrow dictionary declared its order, which is that of first appearance."""
    if not column.declared or len(column.declared.levels):
        return column
    values, codes = column.cells.distinct()
    levels = [values[code] for code in dict.fromkeys(codes.tolist()) if values[code] is not None]
    return replace(column, declared=column.declared._replace(levels=levels))
