"""Named columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from tractable.data.column import Column
from tractable.errors import InputError


class Dataset(Mapping[str, Column]):
    """Columns by name. `is_table` says that they came from a frame or a tabular file.

    `notes` say what was left out or changed when they were read.
    """

    def __init__(
        self, columns: Iterable[Column] = (), *, is_table: bool = False, notes: Iterable[str] = ()
    ) -> None:
        self.is_table, self.notes = is_table, list(notes)
        self._listed = list(columns)
        self._by_name: dict[str, Column] = {}
        self._repeated: set[str] = set()
        for column in self._listed:
            if self._by_name.setdefault(column.name, column) is not column:
                self._repeated.add(column.name)

    def __getitem__(self, name: str) -> Column:
        if name in self._repeated:
            raise InputError(f"The data have more than one column named '{name}'. Rename all but one.")
        return self._by_name[name]

    def in_passing(self, name: str) -> Column:
        """A column that a fit need not keep, since it keeps what it makes of it."""
        return Dataset.__getitem__(self, name)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return f"Dataset({', '.join(self)})"

    def take_rows(self, positions: ArrayLike) -> Dataset:
        """The rows at these positions (from 0), or where a mask is true. Scalars are kept as they are."""
        names_by_length = {column.shape[0]: column.name for column in self._listed if column.shape}
        if len(names_by_length) > 1:
            lengths = ", ".join(f"'{name}' has {length}" for length, name in names_by_length.items())
            raise InputError(f"To select rows, all arrays must have the same number of them, but {lengths}.")
        length = next(iter(names_by_length), 0)
        rows = np.asarray(positions)
        if rows.dtype == bool and rows.shape == (length,):
            rows = np.flatnonzero(rows)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise InputError(f"Select rows with a list of whole numbers or a mask of length {length}.")
        if (outside := rows[(rows < 0) | (rows >= length)]).size:
            raise InputError(f"There is no row at position {outside[0]}: the data have {length} rows.")
        rows = rows.astype(np.intp)
        taken = (column.take_rows(rows) if column.shape else column for column in self._listed)
        return Dataset(taken, is_table=self.is_table, notes=self.notes)

    def beside(self, column: Column) -> Dataset:
        return Dataset([*self._listed, column], is_table=self.is_table, notes=self.notes)

    def changed(self, change: Callable[[Column], Column]) -> Dataset:
        """With `change` applied to each column."""
        return Dataset(map(change, self._listed), is_table=self.is_table, notes=self.notes)
