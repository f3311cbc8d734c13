"""How a column is written: in numbers, amounts, dates or words. All its values together settle that."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tractable.data import dates, spelling, units

FEW_CATEGORIES = 20
_SAMPLE = 200
_WITH_POINT = re.compile(r"(?:US)?\$|[£¥円₹]|USD|GBP|JPY")
_OPEN_ENDED = re.compile(r"(?i)[<>≤≥]=? ?\d[\d.,]*\D*|\d[\d.,]* ?(\+|[-–] ?\d[\d.,]*|(or|and) \w+)\D*")
_ANNOTATED = re.compile(r"\s*[-+]?\d+[.,]\d+ ?(\*+|(±|\+/-).*|[(\[][-–\d.,; ]+[)\]])\s*")
_LOSS = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_NO_VALUE = re.compile(
    r"(?i)[<>#].*|\W*|x+|n\W?[acdkrs]\W?|nil|tb[acd]|[bl]?lo[dq]|b[dl][lq]|trace|err(or)?|fail.*|invalid"
    r"|unk(nown)?|refused|dk|(do|did)?n.?t .*|not? .*|k\.? ?a\.?|s/o"
)


class Notation(NamedTuple):
    mark: str = "."
    unit: str = ""
    """What the numbers count, if the values say."""
    order: str | None = None
    """Of the day and the month."""
    is_text: bool = False
    has_numbered_levels: bool = False
    """Whether it is text only because a few words, such as 3+, stand among a few numbers."""
    has_losses: bool = False
    """Whether negative numbers are written as accountants do: (1.5) or 1.5-."""
    doubt: str = ""
    """Why the values can be read as numbers in more ways than one."""

    def read(self, value: Any) -> float | None:
        """The number that a value stands for: NaN if it is missing, and None if it stands for none."""
        if value is None:
            return math.nan
        if not isinstance(value, str):
            if is_real(value):
                return float(value) if self.unit != dates.UNIT or math.isnan(value) else None
            return dates.read(value, self.order) if self.unit else None
        if self.unit == dates.UNIT and (day := dates.read(value, self.order)) is not None:
            return day
        number = spelling.read_number(_signed(value) if self.has_losses else value, self.mark)
        if not self.unit or (number is not None and math.isnan(number)):
            return number
        if (amount := units.split(value)) and units.same(amount.unit, self.unit):
            return spelling.read_number(amount.number, self.mark)
        return 0.0 if number == 0 and self.unit != dates.UNIT else None

    def readings(self, values: Sequence[Any]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The number that each value stands for, and which of them stand for none."""
        read = list(map(self.read, values))
        return np.array(read, dtype=np.float64), np.array([number is None for number in read], dtype=bool)

    def why_unread(self, text: str) -> str:
        """Why a column of numbers cannot have this text."""
        if self.unit == dates.UNIT:
            return "its other values are dates, and that is none. Correct it, or write NA if it is missing."
        amount = units.split(text)
        if self.unit and not (amount and units.same(amount.unit, self.unit)):
            return f"other values in it are in '{self.unit}'. Give them all in one unit."
        if not spelling.is_word(amount.number if amount and self.unit else text):
            return f"other values in it have '{self.mark}' as their decimal mark."
        if amount and units.is_known(amount.unit):
            return f"other values in it have no '{amount.unit}'. Give them all in one unit."
        return "that is not a number. Correct it, write NA if it is missing, or drop a row that is not data."


def is_real(value: object) -> bool:
    # Decimal is a Number but not Real, and NumPy files its time spans under the integers.
    if isinstance(value, numbers.Complex):
        return isinstance(value, numbers.Real) and not isinstance(value, np.timedelta64)
    return isinstance(value, numbers.Number | np.bool_)


def of_numbers(values: Sequence[Any], usual: spelling.DecimalMark, unit: str = "") -> Notation:
    """With the decimal mark that these values prove, or else that of their file."""
    texts = [value for value in values if isinstance(value, str)]
    if unit:
        texts = [amount.number for text in texts if (amount := units.split(text))]
    mark = spelling.column_mark(texts, usual, is_money=units.is_currency(unit))
    # In these currencies a comma groups thousands. A point may too, since pesos share the sign.
    if not mark and _WITH_POINT.match(unit) and "," in "".join(texts):
        mark = "."
    doubt = (
        "its mark may be a decimal mark or a thousands separator, and nothing else in the data settles it. "
        "Write the numbers without thousands separators, or name the decimal mark, as in "
        "tractable.data.load(data, decimal='.') or decimal=',' (--decimal)."
    )
    return Notation(mark or usual.mark, unit, doubt="" if mark else doubt)


def of_measures(values: Sequence[Any], usual: spelling.DecimalMark, order: str | None) -> Notation | None:
    """If most values are dates, spans of time or amounts of a unit."""
    sample = [value for value in values[:: len(values) // _SAMPLE + 1] if _has_content(value)]
    if 2 * sum(isinstance(value, dates.SPANS) for value in sample) > len(sample):
        return Notation(unit=dates.SPAN_UNIT)
    words = [value for value in sample if isinstance(value, str) and spelling.is_word(value)]
    if 2 * (sum(isinstance(x, dates.TYPES) for x in sample) + sum(map(dates.is_date, words))) > len(sample):
        order, doubt = dates.settle((value for value in values if isinstance(value, str)), order)
        return Notation(unit=dates.UNIT, order=order, doubt=doubt)
    unit = units.commonest(words) if 2 * len(words) >= len(sample) else ""
    return of_numbers(values, usual, unit) if unit else None


def of_accounts(values: Sequence[Any], usual: spelling.DecimalMark) -> Notation | None:
    """If some values are plain numbers, and all others are negative ones as accountants write them."""
    texts = [value for value in values if isinstance(value, str)]
    if not any(_LOSS.fullmatch(text.strip()) for text in texts):
        return None
    if not any(spelling.is_number(str(value)) for value in values):
        return None
    signed = list(map(_signed, texts))
    return None if any(map(spelling.is_word, signed)) else of_numbers(signed, usual)._replace(has_losses=True)


def _signed(text: str) -> str:
    loss = _LOSS.fullmatch(text.strip())
    return f"-{loss[1] or loss[2]}" if loss else text


def are_words(values: Sequence[Any], counts: NDArray[np.intp], numeric: NDArray[np.bool_]) -> bool:
    """Both counts matter: "<LOD" may fill most rows of a measurement, and 0 and 1 are few values.

    A measurement with a star or an error beside it, as in 5.1 ± 0.2, is no word.
    """
    words = ~numeric
    words[words] = [
        isinstance(x := values[i], str) and spelling.is_word(x) and not _ANNOTATED.fullmatch(x)
        for i in np.flatnonzero(words).tolist()
    ]
    return bool(words.sum() > numeric.sum() and counts[words].sum() > counts[numeric].sum())


def are_numbered_levels(words: Sequence[tuple[Any, int]], counts: NDArray[np.intp]) -> bool:
    """Whether these words, among numbers that occur `counts` times, are levels too, as K and 3+ are.

    The values must be few and recur. A slip of the hand does not recur, and "refused" names no level.
    """
    if not (words and len(counts) and len(words) + len(counts) <= FEW_CATEGORIES):
        return False
    if not all(isinstance(word, str) and spelling.is_word(word) for word, _ in words):
        return False
    is_scale = counts.mean() >= 2
    return all(
        (is_scale or word.strip().endswith("+"))
        if _OPEN_ENDED.fullmatch(word.strip())
        else is_scale and count >= max(2, counts.mean() / 5) and not _NO_VALUE.fullmatch(word.strip())
        for word, count in words
    )


def _has_content(value: object) -> bool:
    """Whether it is more than a gap or a zero, which need no unit."""
    number = Notation().read(value)
    return number is None or not (math.isnan(number) or number == 0)
