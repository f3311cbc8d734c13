"""A table's rows, split by label into datasets that are cheap to send to another process."""

from __future__ import annotations

import functools
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tractable.data import Column, Dataset, spelling
from tractable.data.cells import Cells, Positions
from tractable.data.column import describe_row
from tractable.errors import InputError, suggestion

Label = tuple[str, ...]
"""A group's value in each column of `by`, as text."""

_ROW_MARK = re.compile("\0([0-9]+)\0")
_ROW_COUNT = "N"


class Group(NamedTuple):
    label: Label
    data: Dataset


def seed_of(label: Label, seed: int) -> int:
    """The same in every process and version of Python, and small enough for JSON and spreadsheets."""
    return int.from_bytes(hashlib.sha256(json.dumps([seed, *label]).encode()).digest()[:6], "big")


class Groups:
    """In the order of their labels. An array without a value for each row goes whole to every group."""

    def __init__(self, data: Dataset, by: Sequence[str]) -> None:
        keys = _keys(data, by)
        self.by, self._is_table, self._describe_row = list(by), data.is_table, keys[0].describe_row
        self._shape, self._notes = keys[0].shape, data.notes
        self._columns = [_portable(data[name]) for name in data]
        levels, codes = zip(*(key.levels() for key in keys))
        order = np.lexsort(codes[::-1])
        changes = np.flatnonzero(np.diff(np.array(codes)[:, order]).any(0)) + 1
        self.rows: dict[Label, Positions] = {
            tuple(its_levels[its_codes[rows[0]]] for its_levels, its_codes in zip(levels, codes)): rows
            for rows in np.split(order, changes)
        }
        self._keys = keys
        self.are_whole = [key.labels().dtype.kind == "i" for key in keys]
        """For each column of `by`, whether its labels are whole numbers."""

    def __getitem__(self, label: Label) -> Group:
        rows = self.rows[label]
        parts = (self._part(column, rows) for column in self._columns)
        return Group(label, Dataset(parts, is_table=self._is_table, notes=self._notes))

    def _part(self, column: Column, rows: Positions) -> Column:
        if column.shape[:1] == self._shape:
            return replace(column, cells=column.cells.take(rows), describe_row=functools.partial(_mark, rows))
        if column.name == _ROW_COUNT and not column.shape and column.cells.integers() == self._shape[0]:
            return Column(column.name, Cells(len(rows)))
        return column

    def name_rows(self, message: str) -> str:
        """Only the source knows its lines, and it is too large to send, so workers leave marks."""
        return _ROW_MARK.sub(lambda mark: self._describe_row(int(mark[1])), message)

    def in_fixed_order(self) -> list[Label]:
        """Words go by code point, so that what a job is known by depends on no rule of collation."""
        ranks = []
        for key in self._keys:
            levels = key.levels()[0]
            has_words = any(spelling.is_word(level) or spelling.is_gap(level) for level in levels)
            ranks.append(
                {x: i for i, x in enumerate(sorted(levels) if has_words and not key.declared else levels)}
            )
        return sorted(self.rows, key=lambda label: [rank[x] for rank, x in zip(ranks, label)])

    def digest(self) -> str:
        """Of all that the groups receive, however their rows are interleaved."""
        digest, order = hashlib.sha256(), np.concatenate([self.rows[x] for x in self.in_fixed_order()])
        for column in sorted(self._columns, key=lambda column: column.name):
            cells = column.cells.take(order) if column.shape[:1] == self._shape else column.cells
            if (values := cells.numeric()) is None:
                distinct, values = cells.distinct()
                digest.update(json.dumps(distinct, default=str).encode())
            declared = column.declared and (
                list(map(str, column.declared.levels)),
                column.declared.is_ordered,
                *map(str, column.declared.numbered),
            )
            digest.update(json.dumps([column.name, column.shape, column.decimal.mark, declared]).encode())
            digest.update(values.tobytes() + (column.date_order or "").encode())
        return digest.hexdigest()


def _mark(rows: Positions, row: int) -> str:
    return f"\0{rows[row]}\0"


def _keys(data: Dataset, by: Sequence[str]) -> list[Column]:
    if not by:
        raise InputError("by must name the column whose labels mark the groups, as in by='shop'.")
    for name in by:
        if name not in data:
            raise InputError(f"The data have no column {name!r} to group by.{suggestion(str(name), data)}")
        if len(shape := data[name].shape) != 1 or shape != data[by[0]].shape:
            raise InputError(f"To group by '{name}', it must have one label a row, but its shape is {shape}.")
        if not shape[0]:
            raise InputError("The data have no rows.")
        data[name].categories()  # refuses a missing one
    return [data[name] for name in by]


def _portable(column: Column) -> Column:
    """Held by NumPy, so that rows are quick to take and a worker imports neither pandas nor Arrow."""
    cells: Any = column.cells
    if type(cells) is not Cells:
        values, codes = cells.distinct()
        cells = Cells(np.array(values, dtype=object)[codes].reshape(column.shape))
    declared = column.declared and column.declared._replace(levels=list(column.declared.levels))
    return replace(
        column, cells=cells, describe_row=describe_row, declared=declared, settled=column.lasting_notation
    )
