"""The stored values behind a column, before anything is made of them."""

from __future__ import annotations

import re
import sys
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tractable.data import dates
from tractable.data.spelling import POINT, DecimalMark

Positions = NDArray[np.intp]
_ROWS = (list, tuple, np.ndarray)
_NESTED_TYPES = ("object", "list", "List", "Array", "Struct")  # as NumPy, pandas and Polars name them
_PANDAS_TEXT = ("str", "string", "category")


class Cells:
    """Values held in a Python, NumPy, pandas or Polars container. Other stores override these methods."""

    is_raw = False
    """Whether `numeric` parses text."""

    def __init__(self, values: Any) -> None:
        self._values = values

    @property
    def held(self) -> Any:
        """The container itself, which may be sparse or have labels."""
        return self._values

    @cached_property
    def _array(self) -> NDArray[Any]:
        return _as_array(self._values)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape, without converting a container whose cells cannot be arrays themselves."""
        is_flat = not str(getattr(self._values, "dtype", "object")).startswith(_NESTED_TYPES)
        return tuple(self._values.shape) if is_flat else self._array.shape

    def numeric(self, decimal: DecimalMark = POINT) -> NDArray[Any] | None:
        """The values as an array of numbers, if that takes no judgement."""
        return self._array if self._array.dtype.kind in "biuf" else None

    @property
    def time_unit(self) -> str:
        """What `days` counts, if the values are held as NumPy's dates or spans of time; otherwise ""."""
        if self.is_raw or str(getattr(self._values, "dtype", "")) in _PANDAS_TEXT:
            return ""
        return {"M": dates.UNIT, "m": dates.SPAN_UNIT}.get(self._array.dtype.kind, "")

    def days(self) -> NDArray[np.float64]:
        return dates.days(self._array)

    def plain(self) -> NDArray[Any] | None:
        """A copy of the values, if they are held as an array of numbers or of text."""
        return self._array.copy() if type(self) is Cells and self._array.dtype.kind in "biufU" else None

    def integers(self) -> NDArray[np.int64] | None:
        """The values as whole numbers, if that loses no digit and no spelling."""
        array = self._array
        if array.dtype.kind not in "iuf" or not np.all(np.abs(array) < np.float64(2**63)):
            return None
        whole = array.astype(np.int64)
        return whole if np.array_equal(whole, array) else None

    def distinct(self) -> tuple[list[Any], Positions]:
        """The different values, with None for a missing one, and for each cell its place among them."""
        if hasattr(self._values, "factorize") and str(self._values.dtype) in _PANDAS_TEXT:
            codes, uniques = self._values.factorize(use_na_sentinel=False)  # pandas: no object for each row
            return [None if absent else as_text(x) for x, absent in zip(uniques, uniques.isna())], codes
        flat = self._array.ravel()
        cells = list(flat) if flat.dtype.kind in "mMf" else flat.tolist()  # keep dates and float32 as such
        try:
            places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
            values, codes = list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
        except TypeError:  # lists and dicts have no hash
            values, codes = cells, np.arange(len(cells))
        pandas = sys.modules.get("pandas")
        absent = (id(pandas.NA), id(pandas.NaT)) if pandas else ()
        return [None if id(value) in absent else as_text(value) for value in values], codes

    def take(self, positions: Positions) -> Cells:
        """These positions along the first dimension."""
        return Cells(self._array[positions])


class TextCells(Cells):
    """A list of strings from a file."""

    is_raw = True

    def numeric(self, decimal: DecimalMark = POINT) -> NDArray[Any] | None:
        if re.search(f"[^0-9eE+{decimal.mark} -]", "".join(self._values)):
            return None
        if decimal.may_group(lambda pattern: any(map(re.compile(pattern).search, self._values))):
            return None
        try:
            return np.array([float(text.replace(",", ".").strip() or "nan") for text in self._values])
        except ValueError:
            return None


def as_text(value: Any) -> Any:
    """The intervals of `pd.cut` and the periods of pandas are labels. Other values stay as they are."""
    return str(value) if type(value).__name__ in ("Interval", "Period") else value


def _is_masked(values: object) -> bool:
    return "numpy.ma" in sys.modules and isinstance(values, np.ma.MaskedArray)  # importing it takes 5 ms


def _as_array(values: Any) -> NDArray[Any]:
    if _is_masked(values):
        gap = np.array(np.nan if values.dtype.kind == "f" else None)
        return np.where(np.ma.getmaskarray(values), gap, values.data)
    if not isinstance(values, list | tuple):
        array = np.asarray(values.toarray() if hasattr(type(values), "toarray") else values)  # sparse
        has_rows = array.dtype == object and array.ndim == 1 and isinstance(next(iter(array), None), _ROWS)
        return _as_array(list(array)) if has_rows else array
    first = values[0] if values else None
    if any(issubclass(kind, np.ndarray) for kind in set(map(type, values))):  # NumPy would drop masks
        values = [row.tolist() if _is_masked(row) else row for row in values]
    try:
        if not isinstance(first, str) and (array := np.array(values)).dtype.kind in "biuf":
            return array
        return np.array(values, dtype=object)  # beside a word, NumPy would turn NaN into "nan"
    except ValueError:  # ragged: the rows themselves become the cells
        return np.fromiter(values, dtype=object, count=len(values))
