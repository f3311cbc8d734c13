"""One named array, read as numbers or as group labels only when a model asks."""

from __future__ import annotations

import re
import reprlib
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from tractable.data import collation, dates, notation, spelling
from tractable.data.cells import Cells, Positions, as_text
from tractable.data.notation import Notation
from tractable.errors import InputError

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Readings = tuple[NDArray[np.float64], NDArray[np.bool_]]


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
    decimal: spelling.DecimalMark = spelling.POINT
    describe_row: Callable[[int], str] = describe_row
    declared: Declared | None = None
    blanks: frozenset[str] = frozenset()
    """If any are given, the column holds labels, and only these mark a missing one."""
    date_order: str | None = None
    settled: Notation | Column | None = None
    """How it is written, or the longer column that says so: a few rows must not be read in another way."""
    remark: str = ""
    """A note for whoever uses it."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The dimensions; () for a scalar."""
        return self.cells.shape

    @property
    def is_text(self) -> bool:
        """Whether this is a column of words, as opposed to numbers with or without stray words."""
        return self.notation.is_text

    @property
    def notation(self) -> Notation:
        """How the values are written."""
        if self._inherited or self._numeric is None:
            return self._inherited or self._parsed[0]
        return Notation(unit=self.cells.time_unit)

    @property
    def lasting_notation(self) -> Notation | None:
        """The notation, if it is no matter of course and holds for any of the rows."""
        found = self.notation
        is_open = found.doubt or (found.is_text and not found.has_numbered_levels)
        is_plain = found == Notation() and self._numeric is not None
        return None if is_open or is_plain or (found.unit and self._has_strays) else found

    @property
    def notes(self) -> list[str]:
        """What has been made of the values that a user may not expect."""
        notes = [self.remark] * bool(self.remark)
        if "_numbers" in vars(self) and self.notation.unit:
            notes.append(f"{self.name} is read as numbers, in {self.notation.unit}.")
        if "_numbers" in vars(self) and self.notation.has_losses:
            notes.append(f"{self.name} has numbers in brackets or before a minus, which count as negative.")
        if "_parsed" in vars(self) and self.notation.has_numbered_levels and not self.declared:
            notes.append(f"{self.name} has words among its numbers, so its values are categories.")
        return notes

    def numbers(self) -> NDArray[np.float64]:
        """The values as read-only float64, with NaN for a missing one and 0 or 1 for a boolean."""
        return self._numbers

    def loose_numbers(self) -> NDArray[np.float64]:
        """As `numbers`, but with NaN for whatever is no number, and never an error."""
        if self._numeric is not None:
            return self._numeric.astype(np.float64, copy=False)
        return self._readings[0][self._distinct[1]].reshape(self.shape)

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
        codes = np.array([*(known.get(text, 0) for text in texts), np.nan])[places]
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
            ranks = {_spell(as_text(level)): rank for rank, level in enumerate(self.declared.levels)}
        found = list({text for text in texts if text is not None})
        if not ranks or len({ranks.get(text, 0) for text in found}) < len(found):
            found = collation.sort(found)
        if ranks:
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
        found = spelling.likely_blanks({x.strip() for x in self._distinct[0] if isinstance(x, str)})
        return found & self.blanks if self.blanks else found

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
            settled=self,
        )

    def __repr__(self) -> str:
        return f"Column({self.name!r}, shape={self.shape})"

    @cached_property
    def _numeric(self) -> NDArray[Any] | None:
        if self.cells.time_unit:
            return self.cells.days()
        # Text that looks plain in these rows may have a unit or another decimal mark in the rest.
        is_plain = not self.cells.is_raw or self._inherited in (None, Notation(self.decimal.mark))
        return self.cells.numeric(self.decimal) if is_plain else None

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
    def _inherited(self) -> Notation | None:
        return self.settled.lasting_notation if isinstance(self.settled, Column) else self.settled

    @property
    def _readings(self) -> _Readings:
        """The number that each distinct value stands for, and which of them stand for none."""
        return self._parsed[1]

    @property
    def _has_strays(self) -> bool:
        return self._numeric is None and bool(self._readings[1].any())

    @cached_property
    def _parsed(self) -> tuple[Notation, _Readings]:
        values, codes = self._distinct
        if self._inherited:
            return self._inherited, self._inherited.readings(values)
        plain = notation.of_numbers(values, self.decimal)
        measured = notation.of_measures(values, self.decimal, self.date_order)
        if self.declared and measured and any(isinstance(value, str) for value in values):
            measured = None
        numbers, unread = (measured or plain).readings(values)
        if not unread.any():
            return measured or plain, (numbers, unread)
        if not (measured or self.declared) and (signed := notation.of_accounts(values, self.decimal)):
            return signed, signed.readings(values)
        counts, numeric = np.bincount(codes, minlength=len(values)), ~np.isnan(numbers)
        if not measured and notation.are_words(values, counts, numeric):
            return plain._replace(is_text=True), (numbers, unread)
        if len(values) <= 2 * notation.FEW_CATEGORIES:
            words = [(values[place], counts[place]) for place in np.flatnonzero(unread)]
            if notation.are_numbered_levels(words, counts[numeric]):
                return plain._replace(is_text=True, has_numbered_levels=True), plain.readings(values)
        return measured or plain, (numbers, unread)

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        if self._numeric is not None:
            return self._finished(self._numeric.astype(np.float64))
        values, codes = self._distinct
        readings, unread = self._readings
        if unread.any():
            self._refuse(unread[codes], self._why_no_number(values[codes[unread[codes].argmax()]]))
        if self.notation.doubt:
            marked = np.array([isinstance(x, str) and bool(re.search(r"\d[-/.,]\w", x)) for x in values])
            self._refuse((marked if marked.any() else ~np.isnan(readings))[codes], self.notation.doubt)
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
        if not isinstance(value, str) and not notation.is_real(value):
            return _why_unfit(value)
        if self.is_text:
            return "it holds text, and numbers are needed here."
        is_few = len(self._distinct[0]) <= notation.FEW_CATEGORIES and spelling.is_word(str(value))
        advice = f" If its values are categories, a formula takes them as factor({self.name})." * is_few
        return self.notation.why_unread(str(value)) + advice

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


def _is_plain_integer(text: str) -> bool:
    return re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text) is not None and abs(int(text)) < 2**63


def _spell(value: Any) -> str | None:
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, str):  # an accent typed as a character of its own makes no new group
        return unicodedata.normalize("NFC", value.rstrip("\0").strip())
    if isinstance(value, dates.TYPES):
        return dates.spell(value)
    return str(value) if notation.is_real(value) else None


def _shown(value: object) -> str:
    if isinstance(value, str):
        return repr(str(value).strip()[:60])
    return reprlib.repr(value) if isinstance(value, list | tuple | dict) else str(value)[:60]


def _why_unfit(value: object) -> str:
    kind = type(value).__name__
    if isinstance(value, list | tuple | np.ndarray):
        return "its rows differ in length. Pad the short ones with missing values, or give one row a value."
    if re.search("date|time", kind.lower()):
        return "a model needs all values to be dates, or none. Convert times of day to numbers or to text."
    return f"a model needs real numbers or text, not a value of type {kind}."
