"""The rows that a mean is averaged over, and copies of them with some columns set to other values."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tractable import limits
from tractable.data import Column, Dataset, load
from tractable.data.cells import Cells
from tractable.data.inputs import require_same_units
from tractable.effects.predictors import Predictors, Setting
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.frontends.formula import FormulaModel
from tractable.results.prediction.averaging import for_all_rows, row_weights


class Rows(NamedTuple):
    columns: dict[str, Column]
    weights: Array
    """A row for each row, and a column for each element of the response that it has."""
    description: str

    def thinned(self, most: int) -> Rows:
        """A sample, with chances in proportion to the weights."""
        if len(self.weights) <= most:
            return self
        totals = self.weights.sum(1)
        rows = np.random.default_rng(0).choice(len(totals), most, p=totals / totals.sum())
        columns = {name: column.take_rows(rows) for name, column in self.columns.items()}
        return Rows(columns, self.weights[rows] / totals[rows, None], f"a sample of {self.description}")


def rows_to_average(
    predictors: Predictors, over: Any, weights: Any, named: Collection[str], unused: Collection[str]
) -> Rows:
    """The `named` columns will be set, and the `unused` ones label groups that are not to be told apart."""
    if isinstance(over, str) and over == "balanced":
        if weights is not None:
            raise InputError("A balanced grid weights its cells equally. For weights, give rows with over=.")
        return _balanced(predictors, [*named, *unused])
    if isinstance(over, str) and over == "fitted":
        rows = Rows(predictors.fitted, _fitted_weights(predictors), f"the {predictors.size:,} fitted rows")
        table = Dataset(rows.columns.values())
    elif over is None or (isinstance(over, str) and "." not in over and "/" not in over):
        raise InputError(f"over is {over!r}, but must be 'fitted', 'balanced', a table or a file's path.")
    else:
        rows = _given(predictors, table := load(over), [*named, *unused])
    if weights is None:
        return rows
    shares = row_weights(table, weights, len(rows.weights), predictors.response.name)
    if not shares.any():
        raise InputError("The weights are all zero, so there is no average.")
    return Rows(rows.columns, (rows.weights > 0) * shares[:, None], f"{rows.description}, with weights")


def _fitted_weights(predictors: Predictors) -> Array:
    return predictors.by_row(predictors.response.recorded().weights)


def _given(predictors: Predictors, table: Dataset, optional: Collection[str]) -> Rows:
    require_same_units(predictors.response.model.data, table)
    needed = [name for name in predictors.names if name in predictors.columns]
    for name in (name for name in needed if name not in (*table, *optional, *predictors.sizes)):
        raise InputError(
            f"The rows in over= lack '{name}'.{suggestion(name, table)} Add it, or set it with at=."
        )
    size = next(
        (table[name].shape[0] for name in (*needed, *table) if name in table and table[name].shape), 1
    )
    if not size:
        raise InputError("The table in over= has no rows.")
    columns = {}
    for name in (name for name in predictors.columns if name in table):
        column = for_all_rows(table[name], size)
        if column.shape[0] != size:
            raise InputError(f"In over=, '{name}' has {column.shape[0]:,} rows, where others have {size:,}.")
        columns[name] = column
    if not predictors.response.categories:  # the mean is then the same for any trials or standard error
        columns = {name: Column(name, Cells(np.ones(size))) for name in predictors.sizes} | columns
    return Rows(columns, np.ones((size, 1)), f"the {size:,} given rows")


def _balanced(predictors: Predictors, left_out: Collection[str]) -> Rows:
    """Every combination of the factors' levels, with each number at its mean."""
    is_formula = isinstance(predictors.response.model.source, FormulaModel)
    wanted = [*predictors.names, *predictors.sizes] if is_formula else predictors.columns
    names = [name for name in wanted if name in predictors.columns and name not in left_out]
    factors = [name for name in names if name in predictors.names and predictors.is_factor(name)]
    settings = {name: predictors.setting(name, {}) for name in factors}
    size = math.prod(len(setting.labels) for setting in settings.values())
    limits.AVERAGED.check(size, "The balanced grid")
    columns, weights = crossed(Rows({}, np.ones((1, 1)), ""), settings), _fitted_weights(predictors).sum(1)
    for name in (name for name in names if name not in factors):
        values = predictors.columns[name].numbers()
        mean = np.ma.average(np.ma.masked_invalid(values), 0, weights)
        is_count = (name in predictors.sizes or name not in predictors.names) and not np.nansum(values % 1)
        mean = np.ma.filled(np.round(mean) if is_count else mean, np.nan)
        columns[name] = Column(name, Cells(np.broadcast_to(mean, (size, *values.shape[1:]))))
    return Rows(columns, np.ones((size, 1)), "a balanced grid")


def crossed(rows: Rows, settings: Mapping[str, Setting], copies: int = 1) -> dict[str, Column]:
    """All rows for each combination of the settings, of which the last varies fastest, `copies` times."""
    shape: Sequence[int] = [
        copies,
        *(len(setting.labels) for setting in settings.values()),
        len(rows.weights),
    ]
    limits.AVERAGED.check(
        math.prod(shape), "The rows under all settings", "Give fewer values, or fewer rows."
    )
    _, *places, row = np.indices(shape).reshape(len(shape), -1)
    columns = {name: column.take_rows(row) for name, column in rows.columns.items()}
    columns |= {name: setting.values.take_rows(at) for (name, setting), at in zip(settings.items(), places)}

    def describe(place: int) -> str:
        values = (
            f"{name}={setting.labels[at[place]]}" for (name, setting), at in zip(settings.items(), places)
        )
        return f"row {row[place] + 1}" + f" with {', '.join(values)}" * bool(settings)

    return {name: replace(column, describe_row=describe) for name, column in columns.items()}
