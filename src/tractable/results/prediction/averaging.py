"""Poststratification: weighted averages of a prediction's rows, over all of them or within groups.

Rows are averaged within each draw, so the errors that they share carry over to the average (Gelman and
Little 1997).
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse

from tractable.data import Column, Dataset, load
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Shape


class Averager:
    """`weights` and `by` are names of columns of `data`, or values for its rows."""

    def __init__(self, data: Dataset, weights: Any, by: Any, name: str, shape: Shape) -> None:
        self._shape = shape
        if not shape:
            raise InputError(f"{name} is one number, so it has no rows to average.")
        shares = np.ones(shape[0]) if weights is None else row_weights(data, weights, shape[0], name)
        is_names = isinstance(by, list | tuple) and all(isinstance(key, str) and key in data for key in by)
        columns = [
            _column(data, key, "by", shape[0], name)
            for key in (() if by is None else by if is_names else [by])
        ]
        self.keys: dict[str, Array] = {}
        """For each column in `by`, its label for each group."""
        groups = np.zeros(shape[0], dtype=np.intp)
        if columns:
            codes = np.column_stack([column.levels()[1] for column in columns])
            _, firsts, groups = np.unique(codes, axis=0, return_index=True, return_inverse=True)
            self.keys = {column.name: column.labels()[firsts] for column in columns}
        totals = np.bincount(groups, shares)
        if not totals.all():
            group = f" of '{self.labels[np.argmin(totals)]}'" if self.labels is not None else ""
            raise InputError(f"The weights{group} are all zero, so there is no average.")
        self._matrix = scipy.sparse.csr_array((shares / totals[groups], (groups, np.arange(shape[0]))))
        self.shape = (len(totals),) * bool(columns) + shape[1:]

    @property
    def labels(self) -> Array | None:
        rows = zip(*(labels.astype(str) for labels in self.keys.values()))
        return np.array([",".join(row) for row in rows]) if self.keys else None

    def __call__(self, draws: Array) -> Array:
        by_row = np.moveaxis(draws, 1, 0).reshape(self._shape[0], -1)
        averages: Array = (self._matrix @ by_row).reshape(-1, len(draws), *self._shape[1:])
        return np.moveaxis(averages, 0, 1).reshape(len(draws), *self.shape)


def row_weights(data: Dataset, given: Any, size: int, name: str) -> Array:
    """`given` is the name of a column, or has a weight for each of the `size` rows of the variable `name`."""
    column = _column(data, given, "weights", size, name)
    weights = column.numbers()
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(np.argmax(wrong))
        raise InputError(
            f"'{column.name}' is {weights[row]:g} in {column.describe_row(row)}, but a weight must be a "
            "finite number, at least 0."
        )
    return weights


def for_all_rows(column: Column, size: int) -> Column:
    """One value stands for all rows."""
    return (
        column
        if column.shape
        else load({column.name: np.full(size, column.cells.distinct()[0][0])})[column.name]
    )


def _column(data: Dataset, given: Any, option: str, size: int, name: str) -> Column:
    if isinstance(given, str) and given not in data:
        raise InputError(f"{option} names '{given}', which is not in the data.{suggestion(given, data)}")
    column = for_all_rows(data[given], size) if isinstance(given, str) else load({option: given})[option]
    if column.shape != (size,):
        raise InputError(
            f"{option} has shape {column.shape}, but must name a column or have a value for each of the "
            f"{size:,} rows of {name}."
        )
    return column
