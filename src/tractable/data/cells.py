"""The stored values behind a column, before anything is made of them."""

from __future__ import annotations

import sys
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.intp]


class Cells:
    """Values held in a Python, NumPy, pandas or Polars container. Other stores override these methods."""

    def __init__(self, values: Any) -> None:
        self._values = values

    @cached_property
    def _array(self) -> NDArray[Any]:
        values = self._values
        if isinstance(values, np.ma.MaskedArray):
            return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
        if hasattr(values, "toarray"):  # a sparse matrix
            return np.asarray(values.toarray())
        if not isinstance(values, list | tuple):
            return np.asarray(values)
        if values and isinstance(values[0], np.ma.MaskedArray):  # NumPy would drop the masks
            values = [row.tolist() if isinstance(row, np.ma.MaskedArray) else row for row in values]
        try:
            if not (values and isinstance(values[0], str)):
                array = np.array(values)
                if array.dtype.kind in "biuf":
                    return array
            return np.array(values, dtype=object)  # beside a word, NumPy would turn NaN into "nan"
        except ValueError:  # ragged: the rows themselves become the cells
            return np.fromiter(values, dtype=object, count=len(values))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape, without converting a container that knows its own."""
        shape = getattr(self._values, "shape", None)
        return tuple(shape) if isinstance(shape, tuple) else self._array.shape

    def numeric(self) -> NDArray[Any] | None:
        """The values as an array of numbers, if that takes no judgement."""
        return self._array if self._array.dtype.kind in "biuf" else None

    def integers(self) -> NDArray[np.int64] | None:
        """The values as whole numbers, if that loses no digit and no spelling."""
        array = self._array
        if array.dtype.kind not in "iuf" or not np.all(np.abs(array) < np.float64(2**63)):
            return None
        whole = array.astype(np.int64)
        return whole if np.array_equal(whole, array) else None

    def distinct(self) -> tuple[list[Any], Positions]:
        """The different values, with None for a missing one, and for each cell its place among them."""
        flat = self._array.ravel()
        cells = list(flat) if flat.dtype.kind in "mMf" else flat.tolist()  # keep dates and float32 as such
        try:
            places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
            values, codes = list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
        except TypeError:  # lists and dicts have no hash
            values, codes = cells, np.arange(len(cells))
        pandas = sys.modules.get("pandas")
        absent = {id(np.ma.masked), *((id(pandas.NA), id(pandas.NaT)) if pandas else ())}
        return [None if id(value) in absent else value for value in values], codes

    def take(self, positions: Positions) -> Cells:
        """These positions along the first dimension."""
        return Cells(self._array[positions])
