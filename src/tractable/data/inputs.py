"""The part of the data that a model reads. A fit keeps that much, to predict and to be saved."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tractable.data import dates, units
from tractable.data.cells import Cells
from tractable.data.column import Column
from tractable.data.dataset import Dataset
from tractable.data.notation import Notation
from tractable.errors import InputError


class Watched(Dataset):
    """Notes which columns are asked for."""

    def __init__(self, data: Dataset) -> None:
        vars(self).update(vars(data))
        self._read: dict[str, Column] = {}

    def __getitem__(self, name: str) -> Column:
        return self._read.setdefault(name, super().__getitem__(name))

    def all_notes(self) -> list[str]:
        """Those of the data, and of the columns that were asked for."""
        return [*self.notes, *(note for column in self._read.values() for note in column.notes)]

    def inputs(self) -> Dataset:
        """Copies of those columns, which later changes to the user's arrays do not reach."""
        return Dataset(map(_copy, self._read.values()), is_table=self.is_table)


def restored(column: Column, written: Mapping[str, Any] | None) -> Column:
    """A saved column. Unless its saved notation says so, its words are neither amounts nor dates."""
    if written:
        return replace(column, settled=Notation(**written))
    found = column.notation
    if found.unit or found.has_losses:
        return replace(column, settled=Notation(is_text=True))
    return replace(column, settled=found._replace(doubt="")) if found.doubt else column


def require_same_units(fitted: Dataset, new: Dataset) -> None:
    """Plain numbers are taken to be in the unit of the fit, but not for dates: Excel counts from 1900."""
    for name in fitted:
        if name not in new or fitted[name].is_text:
            continue
        old, unit = fitted[name].notation.unit, new[name].notation.unit
        if unit and not units.same(old, unit):
            before = f"was in '{old}'" if old else "had plain numbers"
            raise InputError(f"'{name}' is in '{unit}' in the new data, but {before} in the fit.")
        if old == dates.UNIT and not (unit or new[name].is_text or new[name].missing().all()):
            raise InputError(f"'{name}' has plain numbers in the new data, but had dates in the fit.")


def _copy(column: Column) -> Column:
    try:
        declared = column.declared and column.declared._replace(levels=column.levels()[0])
        copy = Column(column.name, Cells(column.plain()), describe_row=column.describe_row, declared=declared)
        return replace(copy, settled=column.lasting_notation)
    except InputError:  # neither numbers nor labels, so the model cannot have used more than its shape
        return Column(column.name, Cells(np.full(column.shape, np.nan)))
