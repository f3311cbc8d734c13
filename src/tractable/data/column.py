"""One named array, read as numbers or as group labels only when a model asks."""

from __future__ import annotations

import math
import numbers
import re
import reprlib
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from tractable.data import collation, spelling
from tractable.data.cells import Cells, Positions
from tractable.errors import InputError

_Scalar = TypeVar("_Scalar", bound=np.generic)
_FEW_CATEGORIES = 20


def describe_row(row: int) -> str:
    return f"row {row + 1} (index {row})"


class Declared(NamedTuple):
    """The categories that the source lists for a column, as a pandas categorical or an R factor does."""

    levels: Collection[Any]
    """Empty if the source says only that the column holds categories."""
    is_ordered: bool
    numbered: tuple[Any, ...] = ()
    """For an R factor, every level in the order of its codes, whether or not it occurs."""


@dataclass(frozen=True, eq=False, repr=False)
class Column:
    """A named scalar or array of any rank. Each conversion happens once, on first use."""

    name: str
    cells: Cells
    decimal: spelling.DecimalMark = spelling.DecimalMark()  # noqa: RUF009 (a tuple)
    describe_row: Callable[[int], str] = describe_row
    declared: Declared | None = None
    blanks: frozenset[str] = frozenset()
    """If any are given, the column holds labels, and only these mark a missing one."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The dimensions; () for a scalar."""
        return self.cells.shape

    @cached_property
    def is_text(self) -> bool:
        """Whether this is a column of words, as opposed to numbers with or without stray words."""
        if self._numeric is not None:
            return False
        values, codes = self._distinct
        unread, counts = self._readings[1], np.bincount(codes, minlength=len(values))
        words = unread.copy()
        words[unread] = [_is_name(values[place]) for place in np.flatnonzero(unread)]
        others = ~words & (unread | ~np.isnan(self._readings[0]))
        # Both counts matter: "<LOD" may fill most rows of a measurement, and 0 and 1 are few values.
        return bool(words.sum() > others.sum() and counts[words].sum() > counts[others].sum())

    def numbers(self) -> NDArray[np.float64]:
        """The values as read-only float64, with NaN for a missing one and 0 or 1 for a boolean."""
        return self._numbers

    def labels(self) -> NDArray[Any]:
        """Group labels: int64 if each is a plainly spelt whole number, otherwise text as it was spelt."""
        return self._labels

    def missing(self) -> NDArray[np.bool_]:
        """Where there is no value, whether the column holds numbers or words."""
        if self._numeric is not None:
            return np.isnan(self.numbers())
        return self._absent[self._distinct[1]].reshape(self.shape)

    def levels(self) -> tuple[list[str], Positions]:
        """The labels that occur, and each cell's place among them, or -1 where it is missing.

        They come in the declared order, or else by value if all are numbers, or else as R sorts text.
        """
        return self._levels

    def codes(self) -> NDArray[np.float64]:
        """The codes of an R factor, from 1, with NaN for a missing value. Any other column's numbers."""
        if not (self.declared and self.declared.numbered):
            return self.numbers()
        known = {_spell(level): code for code, level in enumerate(self.declared.numbered, start=1)}
        texts, places = self.levels()
        codes = np.array([*(known.get(text, 0) for text in texts), math.nan])[places]
        if (codes == 0).any():
            self._refuse(codes == 0, "that is not the label of any level of the factor.")
        return self._finished(codes)

    def plain(self, *, as_labels: bool = False) -> NDArray[Any]:
        """An array that reads as this column has been read: numbers, or text with "" where it is missing."""
        if not as_labels and (held := self.cells.plain()) is not None:
            return held
        if "_labels" in vars(self):
            return self._labels
        if not (as_labels or self.is_text or "_levels" in vars(self)):
            return self.numbers()
        texts, codes = self.levels()
        is_whole = codes.min(initial=0) >= 0 and all(map(_is_plain_integer, texts))
        distinct = np.array(texts, dtype=np.int64) if is_whole else np.array([*texts, ""])
        return self._finished(distinct[codes])

    @cached_property
    def _levels(self) -> tuple[list[str], Positions]:
        values, codes = self._distinct
        texts = [None if absent else _spell(value) for value, absent in zip(values, self._absent)]
        if (unfit := np.array([text is None for text in texts], bool) & ~self._absent).any():
            self._refuse(unfit[codes], _why_unfit(values[unfit.argmax()]))
        readings, unread = self._readings
        by_value = not np.isnan(readings[~self._absent]).any() and not unread.any()
        ranks = dict(zip(texts, readings.tolist())) if by_value else {}
        if self.declared and len(self.declared.levels):
            ranks = {_spell(level): rank for rank, level in enumerate(self.declared.levels)}
        found = list({text for text in texts if text is not None})
        if len({ranks.get(text, 0) for text in found}) < len(found):
            found.sort(key=collation.sort_key)
        found.sort(key=lambda text: ranks.get(text, 0))
        places = {text: place for place, text in enumerate(found)}
        return found, np.array([-1 if text is None else places[text] for text in texts], dtype=np.intp)[codes]

    @property
    def is_read_as_labels(self) -> bool:
        """Whether anything has asked for its labels so far."""
        return "_labels" in vars(self) or "_levels" in vars(self)

    def likely_blanks(self) -> frozenset[str]:
        """The labels, such as R's NA, that more likely mark a gap. Declared levels never do."""
        if (self.declared and len(self.declared.levels)) or not self.is_text:
            return frozenset()
        return spelling.likely_blanks({x.strip() for x in self._distinct[0] if isinstance(x, str)})

    def categories(self) -> NDArray[Any]:
        """As `labels`, for a model: rows that R left missing must not be pooled as a group called NA."""
        labels = self.labels()
        if labels.dtype.kind == "U" and (blanks := sorted(self.likely_blanks())):
            self._refuse(
                np.isin(labels, blanks).ravel(),
                "that marks a missing value, and a label cannot be missing. Fill it in or drop the row. "
                "If it is a category, rename it.",
            )
        return labels

    def with_blanks(self, blanks: Iterable[str]) -> Column:
        """The column as labels, of which these too are missing."""
        return replace(self, blanks=spelling.BLANKS.union(blanks))

    def take_rows(self, positions: Positions) -> Column:
        """These rows alone. Messages go on naming rows as the source counts them."""
        return replace(
            self,
            cells=self.cells.take(positions),
            describe_row=lambda row: self.describe_row(int(positions[row])),
        )

    def __repr__(self) -> str:
        return f"Column({self.name!r}, shape={self.shape})"

    @cached_property
    def _numeric(self) -> NDArray[Any] | None:
        return self.cells.numeric()

    @cached_property
    def _distinct(self) -> tuple[list[Any], Positions]:
        return self.cells.distinct()

    @cached_property
    def _absent(self) -> NDArray[np.bool_]:
        """For each distinct value."""
        readings, unread = self._readings
        absent = np.isnan(readings) & ~unread
        if absent.any() and (self.blanks or self.is_text):
            blanks = self.blanks or spelling.BLANKS
            absent &= [not isinstance(x, str) or x.strip() in blanks for x in self._distinct[0]]
        return absent

    @cached_property
    def _mark(self) -> str | None:
        texts = [value for value in self._distinct[0] if isinstance(value, str)]
        return spelling.column_mark(texts, self.decimal)

    @cached_property
    def _readings(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The number that each distinct value stands for, and which of them stand for none."""
        read = [_read(value, self._mark or self.decimal.mark) for value in self._distinct[0]]
        return np.array(read, dtype=np.float64), np.array([number is None for number in read], dtype=bool)

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        if self._numeric is not None:
            return self._finished(self._numeric.astype(np.float64))
        values, codes = self._distinct
        readings, unread = self._readings
        if unread.any():
            self._refuse(unread[codes], self._why_no_number(values[codes[unread[codes].argmax()]]))
        if self._mark is None:
            other = spelling.OTHER_MARK[self.decimal.mark]
            doubtful = np.array([isinstance(value, str) and other in value for value in values])
            doubtful &= ~np.isnan(readings)
            self._refuse(
                doubtful[codes],
                f"'{other}' may be a decimal mark or a thousands separator, and nothing else in the data "
                "settles it. Write the numbers with a decimal point and no thousands separator, or read "
                "the file with tractable.data.load(path, decimal='.') or decimal=','.",
            )
        return self._finished(readings[codes])

    @cached_property
    def _labels(self) -> NDArray[Any]:
        if (whole := self.cells.integers()) is not None:
            return self._finished(whole)
        values, codes = self._distinct
        texts = [_spell(value) for value in values]
        if all(text is not None and _is_plain_integer(text) for text in texts):
            return self._finished(np.array(texts, dtype=np.int64).take(codes))
        if (missing := self.missing()).any():
            self._refuse(missing.ravel(), "a group label cannot be missing. Fill it in or drop the row.")
        if None in texts:
            unfit = np.array([text is None for text in texts])[codes]
            self._refuse(unfit, _why_unfit(values[codes[unfit.argmax()]]))
        return self._finished(np.array(texts, dtype=np.str_).take(codes))

    def _finished(self, array: NDArray[_Scalar]) -> NDArray[_Scalar]:
        array = array.reshape(self.shape)
        array.flags.writeable = False
        return array

    def _why_no_number(self, value: object) -> str:
        if not isinstance(value, str):
            return _why_unfit(value)
        if self.is_text:
            return "it holds text, and numbers are needed here."
        if spelling.is_amount(value):
            return "write plain numbers, without a percent or currency sign, in the units that you mean."
        if not spelling.is_word(value):
            return f"other values in it have '{self._mark}' as their decimal mark."
        advice = (
            "that is not a number. Correct it, write NA if it is missing, or drop a row that is not data."
        )
        is_few = len(self._distinct[0]) <= _FEW_CATEGORIES
        return (
            advice + f" If its values are categories, a formula takes them as factor({self.name})." * is_few
        )

    def _refuse(self, faulty: NDArray[np.bool_], reason: str) -> NoReturn:
        first, more = int(faulty.argmax()), int(faulty.sum()) - 1
        values, codes = self._distinct
        value = values[codes[first]]
        shown = "no value" if value is None or str(value).strip() in ("", "nan") else _shown(value)
        index = [int(i) for i in np.unravel_index(first, self.shape)]
        place = f" in {self.describe_row(index[0])}" if len(index) == 1 else ""
        if len(index) > 1:
            place = f" in {self.describe_row(index[0])}, at index {index}"
        others = f", the first of {more + 1} such values" if more else ""
        raise InputError(f"'{self.name}' has {shown}{place}{others}: {reason}")


def _is_real(value: object) -> bool:
    # Decimal is a Number but not Real, and NumPy files its time spans under the integers.
    if isinstance(value, numbers.Complex):
        return isinstance(value, numbers.Real) and not isinstance(value, np.timedelta64)
    return isinstance(value, numbers.Number | np.bool_)


def _is_name(value: object) -> bool:
    return isinstance(value, str) and spelling.is_word(value) and not spelling.is_amount(value)


def _is_plain_integer(text: str) -> bool:
    return re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text) is not None and abs(int(text)) < 2**63


def _read(value: Any, mark: str) -> float | None:
    if value is None:
        return math.nan
    if isinstance(value, str):
        return spelling.read_number(value, mark)
    return float(value) if _is_real(value) else None


def _spell(value: Any) -> str | None:
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, str):  # an accent typed as a character of its own makes no new group
        return unicodedata.normalize("NFC", value.strip())
    return str(value) if _is_real(value) else None


def _shown(value: object) -> str:
    if isinstance(value, str):
        return repr(str(value).strip()[:60])
    return reprlib.repr(value) if isinstance(value, list | tuple | dict) else str(value)[:60]


def _why_unfit(value: object) -> str:
    kind = type(value).__name__
    if isinstance(value, list | tuple | np.ndarray):
        return "its rows differ in length. Pad the short ones with missing values, or give one row a value."
    if re.search("date|time|period", kind.lower()):
        return "a model cannot use dates or times. Convert them to numbers (days since a start) or to text."
    return f"a model needs real numbers or text, not a value of type {kind}."
