"""How well rows of a table agree with the sums or the means of others.

A row's surprise is the number of powers of ten against a row of data agreeing so well, and looking so unlike
the other rows. Small counts often add up by chance, and so surprise little.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tractable.data import dates
from tractable.data.cells import Positions
from tractable.data.column import Column

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_DIGITS, _FITTED_ROWS = 9, 200
_WITNESSES = 3  # columns are seldom independent, so only the most telling count
_SUMS = r"totals?|totale|totaal|totalt|sum|summ[ae]|suma|somme|gesamt\w*|insgesamt|razem|итого|всего"
_MEANS = "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio"
_WORDS = re.compile(rf"(?i)\b(?:sub|grand)?(?:{_SUMS})\b|[合总小][計计]|합계|(?P<mean>\b(?:{_MEANS})\b|平均)")


class Evidence:
    """The numbers of a table, how likely each is to agree by chance, and which rows look unlike the rest."""

    def __init__(self, columns: Sequence[Column]) -> None:
        length = columns[0].shape[0]
        self.measures: list[Column] = []
        self.labels: list[tuple[list[str], Positions]] = []
        self.oddity = np.zeros(length)
        """The surprise of each row's looks: a gap, a word among numbers, a label of its own, more digits."""
        self.is_named, self.is_ordinary = np.zeros(length, bool), np.zeros(length, bool)
        """Whether a row has a label such as Total; whether it has the labels and looks of others."""
        self._is_named_mean = np.zeros(length, bool)
        numbers = []
        for column in columns:
            is_measure = not column.is_text and column.notation.unit != dates.UNIT
            known = np.isfinite(x := column.loose_numbers()) & is_measure
            if np.count_nonzero(known) > 1:
                self.measures.append(column)
                numbers.append(np.where(known, x, np.nan))
                self._mark(~known)
            if not known.all():
                self._read_labels(column)
        self.values = np.column_stack(numbers) if numbers else np.empty((length, 0))
        self.filled, amounts = ~np.isnan(self.values), np.nan_to_num(self.values)
        self.moments = np.stack([self.filled, amounts, amounts**2, amounts != 0], axis=1)
        """For each row, what it adds to the count, sum, sum of squares and non-zero count of each column."""
        self.unit = np.ones(len(numbers))
        self._last_digit, self._step, self._density, self._ties = (
            np.ones_like(self.values) for _ in range(4)
        )
        for place, x in enumerate(numbers):
            self._measure(place, x)
        self.is_witness = self._find_witnesses()
        """Whether a column's agreement is evidence of its own."""
        self.is_odd = self.oddity > 0
        self.is_ordinary &= ~self.is_odd

    def _mark(self, rows: Mask, power: float = 1) -> None:
        """These rows share a trait that the others lack. Traits go together, so only the rarest counts."""
        if 0 < (share := np.count_nonzero(rows) / len(rows)) <= 0.4:
            self.oddity[rows] = np.maximum(self.oddity[rows], -power * np.log10(share))

    def _read_labels(self, column: Column) -> None:
        values, codes = column.cells.distinct()
        texts = ["" if value is None else str(value).strip() for value in values]
        if _WORDS.search("\n".join(texts)):
            words = [_WORDS.search(text) if len(text) < 40 else None for text in texts]
            named = np.array(list(map(bool, words)))[codes]
            self._is_named_mean |= np.array([bool(word and word["mean"]) for word in words])[codes]
            self.is_named |= named & (named.mean() <= 0.5)
            self._mark(named, 2)
        if column.is_text:
            self._mark(np.array([not text for text in texts])[codes], 1.5)
            if np.mean((counts := np.bincount(codes)[codes]) > 1) > 0.5:
                self._mark(counts == 1)
                self.is_ordinary |= counts > 1
            self.labels.append((texts, codes))
        elif any(text[:1].isalpha() for text in texts):
            self.labels.append((texts, codes))

    def _measure(self, place: int, x: Floats) -> None:
        rows = np.flatnonzero(~np.isnan(x))
        x, digits = x[rows], np.zeros(len(rows), int)
        for count in range(_DIGITS):
            if not (has_more := np.abs(x - np.round(x, count)) > 1e-13 * np.abs(x)).any():
                break
            digits += has_more
        usual = int(np.sort(digits)[int(0.7 * (len(x) - 1))])
        if len(x) > 10 and 0 < np.count_nonzero(digits > usual) <= 3:
            self._mark(np.isin(np.arange(len(self.values)), rows[digits > usual]))
        self.unit[place] = 10.0**-usual
        multiples = (
            np.minimum(np.abs(x[digits <= usual]) / self.unit[place], 2.0**62).round().astype(np.int64)
        )
        step = max(int(np.gcd.reduce(multiples)), 1) * self.unit[place]
        self._last_digit[rows, place] = 10.0**-digits
        self._step[rows, place] = np.where(digits > usual, 10.0**-digits, step)
        distinct, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
        ordered, reach, ends = np.repeat(distinct, counts), max(2, int(len(x) ** (1 / 3))), np.cumsum(counts)
        low, high = np.maximum(ends - counts - reach, 0), np.minimum(ends - 1 + reach, len(x) - 1)
        density = (high - low) / len(x) / np.maximum(ordered[high] - ordered[low], step)
        ties = (counts - 1) / (len(x) - 1)
        if counts[-1] == 2 and len(x) > 5 and distinct[-1] > 2 * abs(distinct[-2]):
            ties[-1] = 0  # a total may stand both above and below its table
        self._density[rows, place], self._ties[rows, place] = density[codes], ties[codes]

    def _find_witnesses(self) -> Mask:
        """A column that is computed from others, as a price with tax is, adds up wherever they do."""
        is_witness = np.zeros(len(self.unit), bool)
        values, filled = self.values[:_FITTED_ROWS], self.filled[:_FITTED_ROWS]
        for place in np.argsort(-np.abs(np.nan_to_num(values)).sum(0) / self.unit):  # the most digits first
            rows = filled[:, place] & filled[:, is_witness].all(1)
            sources, x = values[rows][:, is_witness], values[rows, place]
            is_computed = False
            if 0 < sources.shape[1] < len(x) - 2 and np.isfinite(np.square(sources).sum()):
                errors = np.abs(x - sources @ np.linalg.lstsq(sources, x)[0])
                is_computed = errors.mean() < min(self.unit[place] / 2, 0.05 * x.std())
            is_witness[place] = not is_computed
        return is_witness

    def _agreement(self, rows: Positions, expected: Floats, tolerance: Floats, spread: Floats) -> Floats:
        """For each of their numbers, the surprise of its being so near what is expected; NaN if it is not."""
        error = np.abs(self.values[rows] - expected)
        density = np.fmax(self._density[rows], 1 / spread)
        chance = np.maximum(self._ties[rows], (2 * error + self._step[rows]) * density)
        is_near = error <= tolerance + 1e-9 * np.abs(expected)
        return np.where(is_near, -np.log10(np.clip(chance, 1e-8, 1)), np.nan)

    def surprise(
        self, rows: Positions, moments: Floats, *, means: Mask | bool = True, is_strict: bool = False
    ) -> Floats:
        """For rows that would summarise others with these moments; -inf where they do not.

        `means` says which of the rows may hold nothing but means. A strict test lets no number disagree.
        """
        counts, sums, squares, terms = moments.swapaxes(0, 1)
        centres, is_named = sums / counts, self.is_named[rows]
        spread = 2.5 * np.sqrt(np.maximum(squares / counts - centres**2, 0))
        # The terms of a sum may have been rounded after it was taken.
        rounding = np.minimum(
            self.unit * np.sqrt(counts) + 0.5 * self._last_digit[rows], 0.003 * np.abs(sums)
        )
        as_sum = self._agreement(rows, sums, rounding, 2 * np.abs(sums) + spread) * (terms > 1)
        as_mean = self._agreement(rows, centres, 0.5 * self._last_digit[rows] + 0.1 * self.unit, spread)
        agreement = np.fmax(as_sum, as_mean * (terms > 1))
        misses = np.count_nonzero(self.filled[rows] & np.isnan(agreement), axis=1)
        agreement, as_sum = (x * self.is_witness for x in (agreement, as_sum))
        hits, sum_hits = (np.count_nonzero(x > 1, axis=1) for x in (agreement, as_sum))
        # A total may have a rate or a year that does not add up, but one agreement alone may be chance.
        is_explained = (misses == 0) & (means | is_named | (as_sum > 0).any(1))
        is_explained |= (sum_hits + self.is_odd[rows] > 1) & (hits >= misses)
        is_explained |= is_named & (as_sum > 0.5).any(1)
        is_explained |= is_named & self._is_named_mean[rows] & (hits >= misses)
        is_explained &= (misses == 0) | (not is_strict)
        total = np.sort(np.nan_to_num(agreement), axis=1)[:, -_WITNESSES:].sum(1)
        # Few rows of data are many times as large as the rest.
        size = np.log10(np.clip(np.where(as_sum > 1, terms, 0).max(1), 2, 20) / 2)
        looks = np.minimum(self.oddity[rows], 3 * total)
        surprise = total + size + looks - np.minimum(misses, 3) * np.where(is_named, 0.2, 1)
        # One sum is never proof against a row that has the labels of data.
        surprise = np.where(self.is_ordinary[rows] & (sum_hits < 2), np.minimum(surprise, 6.5), surprise)
        return np.where(is_explained & (total > 0), surprise, -np.inf)

    def repeats(self, row: int, other: int) -> bool:
        return np.array_equal(self.values[row], self.values[other], equal_nan=True)
