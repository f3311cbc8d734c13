"""The part of the data that a model reads. A fit keeps that much, to predict and to be saved."""

from __future__ import annotations

import numpy as np

from tractable.data.cells import Cells
from tractable.data.column import Column
from tractable.data.dataset import Dataset
from tractable.errors import InputError


class Watched(Dataset):
    """Notes which columns are asked for."""

    def __init__(self, data: Dataset) -> None:
        vars(self).update(vars(data))
        self._read: dict[str, Column] = {}

    def __getitem__(self, name: str) -> Column:
        return self._read.setdefault(name, super().__getitem__(name))

    def inputs(self) -> Dataset:
        """Copies of those columns, which later changes to the user's arrays do not reach."""
        return Dataset(map(_copy, self._read.values()), is_table=self.is_table)


def _copy(column: Column) -> Column:
    try:
        declared = column.declared and column.declared._replace(levels=column.levels()[0])
        return Column(column.name, Cells(column.plain()), describe_row=column.describe_row, declared=declared)
    except InputError:  # neither numbers nor labels, so the model cannot have used more than its shape
        return Column(column.name, Cells(np.full(column.shape, np.nan)))
