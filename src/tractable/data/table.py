"""Find the table among the rows of a file or sheet: below its title, above its notes and totals."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tractable.data import dates, quotes, spelling, totals, units
from tractable.data.cells import Cells
from tractable.data.column import Column
from tractable.data.dataset import Dataset
from tractable.data.options import Options
from tractable.errors import InputError

SAMPLE_ROWS = 100
_MOST_NAMED = 5
_NOTE = re.compile(r"[#*†‡©]|\[\w\]|\(\w\)|\w\) |[^\W\d][^:]{0,30}[:：]")


class Row(NamedTuple):
    """A row that is not empty, and the line on which it starts."""

    line: int
    cells: list[Any]
    gap: int
    """The number of empty rows just above it."""
    is_prose: bool = False
    """Whether a space follows each of its commas, in a file where that is not the custom."""

    @property
    def follows_gap(self) -> bool:
        return self.gap > 0

    @property
    def texts(self) -> list[str]:
        """The cells as text, up to the last that is filled."""
        texts = [str(cell).strip() for cell in self.cells]
        while texts and not texts[-1]:
            texts.pop()
        return texts


def filled_rows(numbered: Iterable[tuple[int, list[Any]]]) -> Iterator[Row]:
    """Leave out empty rows, and note where they were."""
    gap = 0
    for line, cells in numbered:
        is_empty = not "".join(map(str, cells)).strip()
        if not is_empty:
            yield Row(line, cells, gap)
        gap = (gap + 1) * is_empty


def with_empty_cells(rows: Iterable[Row], width: int) -> Iterator[Row]:
    """In a lone column an empty row between values is a missing value, unless all rows are double-spaced."""
    if width > 1:
        return iter(rows)
    rows = list(rows)
    spacing = 2 if all(row.gap % 2 for row in rows) else 1
    whole = rows[:1]
    for row in rows[1:]:
        whole += [*(Row(row.line - spacing * i, [""], 0) for i in range(row.gap // spacing, 0, -1)), row]
    return iter(whole)


def commonest(sizes: Iterable[int]) -> tuple[int, int]:
    """The most frequent size, the larger of equals, and its count."""
    return max(Counter(sizes).items(), key=lambda item: item[::-1], default=(0, 0))


def find_header(sample: Sequence[Row]) -> int | None:
    """Which of a file's first rows names the columns."""
    rows = [row.texts for row in sample]
    width = max(commonest(map(len, rows))[0], min(2, max(map(len, rows), default=0)))
    # A title is narrower than the table; so is "Exported:,today", however many cells it has.
    wide = [i for i, texts in enumerate(rows) if len(texts) >= width and not _is_remark(texts)]
    start = next((i for i in wide if any(map(_is_number, rows[i])) and not _is_title(sample, i, wide)), None)
    wide = [i for i in wide if (start is not None and i >= start) or not _is_title(sample, i, wide)]
    if start is None:
        return wide[0] if wide else None
    if worded := [i for i in wide if i < start]:
        # A row of headings over groups of columns has holes. An index column has no name.
        filled = {i: sum(map(bool, rows[i][1:width])) for i in worded}
        full = [i for i in worded if filled[i] == max(filled.values())]
        apart = [i for i in full if sample[i].follows_gap and all(map(spelling.is_word, rows[i]))]
        return apart[-1] if apart else full[0]
    for i in wide[:10]:
        if sample[i].follows_gap and all(map(spelling.is_word, rows[i])):
            return i  # the number was in a title such as "Sleep study, 2003"
    if start and len(rows[start - 1]) > 1 and not sample[start].follows_gap:
        return start - 1  # narrower than the data, which the reader will explain or refuse
    names_years = all(text.isdigit() or not spelling.is_number(text) for text in rows[start])
    return start if names_years and any(map(spelling.is_word, rows[start])) else None


def _is_title(sample: Sequence[Row], place: int, wide: list[int]) -> bool:
    """Whether a row that is as wide as the table stands above a row of names, and is no row of data."""
    below = (i for i in wide if place < i <= place + 10 and not sample[i].is_prose)
    names = next((i for i in below if all(map(_is_name, sample[i].texts[1:]))), None)
    if names is None or not (measures := _measures(sample[names + 1 :])):
        return False
    row, header = sample[place], sample[names].texts
    is_above_all = place == wide[0] and len(set(header) - {""}) == len(header)
    if _fills(row, measures) and not is_above_all:
        return False
    return row.is_prose or len(row.texts) > len(header) or any(map(_is_number, row.texts))


def _measures(rows: Sequence[Row]) -> list[int]:
    """The columns that are mostly numbers."""
    counts = Counter(i for row in rows[:20] for i, text in enumerate(row.texts) if _is_number(text))
    return [place for place, count in counts.items() if 2 * count >= len(rows[:20])]


def _fills(row: Row, measures: list[int]) -> bool:
    """Whether the row has a number or a gap in each of these columns, as a row of data has."""
    return not any(place >= len(row.cells) or _is_name(str(row.cells[place])) for place in measures)


def count_units(rows: Sequence[Row]) -> int:
    """1 if the first row below the header only gives the units of the columns, and otherwise 0."""
    texts = list(filter(None, rows[0].texts)) if len(rows) > 1 else []
    measures = [place for place in _measures(rows[1:]) if place < len(rows[0].texts)] if texts else []
    are_units = all(units.is_known(text) or re.fullmatch(r"\(\D+\)|\[.+\]|-", text) for text in texts)
    if set(texts) == {"-"}:  # for "no unit", unless the table marks its gaps so
        return int(len(rows[0].cells) > 1 and not any("-" in row.cells for row in rows[1:SAMPLE_ROWS]))
    return int(are_units and any(_is_name(rows[0].texts[place]) for place in measures))


def without_notes(rows: list[Row], width: int, sample: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The rows of the table, and the notes below it. `sample` has its first rows."""
    measures = _measures(sample)

    def is_note(row: Row) -> bool:
        texts = row.texts
        if len(texts) == 1 or not spelling.is_word(texts[0]):
            return _is_name(texts[0]) if texts[0] else row.follows_gap and not any(map(_is_number, texts))
        is_misfit = len(row.cells) != width or not _fills(row, measures)
        if is_misfit + row.is_prose + bool(_NOTE.match(texts[0])) > 1:
            return True
        measured = [texts[place] for place in measures if place < len(texts)]
        return any(map(_is_name, measured)) and not any(map(_is_number, measured))

    def starts_notes(row: Row) -> bool:
        """Else it may be a row of data with gaps or faults."""
        texts = row.texts
        is_misplaced = len(texts) == 1 and (0 in measures or len(row.cells) == 1)
        return row.follows_gap or row.is_prose or is_misplaced or _NOTE.match(texts[0]) is not None

    start = len(rows)
    while width > 1 and start > 1 and is_note(rows[start - 1]):
        start -= 1
    start = next((i for i in range(start, len(rows)) if starts_notes(rows[i])), len(rows))
    return rows[:start], rows[start:]


def describe_skipped(above: Sequence[Row], below: Sequence[Row], noun: str, source: str) -> list[str]:
    """Notes on the rows between the header and the data, and on those below the data."""
    return [
        f"Left out as {what}: {noun}{f's {rows[0].line} to' * (len(rows) > 1)} {rows[-1].line} of {source}."
        for rows, what in ((above, "the units of the columns"), (below, "notes below the table"))
        if rows
    ]


def decimal_mark(sample: Sequence[Row], separator: str, given: str | None) -> spelling.DecimalMark:
    """The decimal mark that the first rows prove, or else the one that goes with the separator."""
    if given:
        return spelling.DecimalMark(given, is_sure=True)
    cells = {cell for row in sample for cell in row.cells if isinstance(cell, str)}
    # One number for each mark is proof enough, and most cells can prove nothing.
    proven = [mark for mark in ".," if any(spelling.proves(cell, mark) for cell in cells if mark in cell)]
    if len(proven) == 1 and proven[0] != separator:
        return spelling.DecimalMark(proven[0], is_sure=True)
    return spelling.DecimalMark("," if separator == ";" else ".")


def tabulate(
    names: Sequence[str],
    columns: Sequence[Cells],
    decimal: spelling.DecimalMark,
    describe_row: Callable[[int], str],
    options: Options,
    notes: Sequence[str],
    has_dittos: bool,
) -> Dataset:
    """The named columns as a dataset, without the rows that only add up or average others."""
    every = [
        Column(unicodedata.normalize("NFC", name), cells, decimal, describe_row, date_order=options.dates)
        for name, cells in zip(names, columns)
    ]
    if has_dittos:
        every = list(map(quotes.with_dittos_filled, every))
    named = [column for column in every if column.name]
    # A column without a name may label a total, but its numbers only count the rows.
    labelled = [column for column in every if column.name or (column is every[0] and column.is_text)]
    found = [] if options.totals == "keep" else totals.find_summaries(labelled)
    if not found:
        last = every[0].shape[0] - 1
        label = str(every[0].cells.take(np.array([last])).distinct()[0][0]).strip()
        if options.totals != "keep" and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", label):
            notes = [f"Kept as data, since it is not the sum of the others: '{label}', the last row.", *notes]
        return Dataset(named, is_table=True, notes=notes)
    doubtful = [row for row, surprise in found if surprise < totals.SURE]
    if doubtful and options.totals != "drop":
        raise InputError(
            f"The numbers in {_listed(doubtful, describe_row)} look like sums or averages of other rows, but "
            "that may be chance. Delete what is not data, or read the file with tractable.data.load(path, "
            "totals='drop') or totals='keep' (--totals)."
        )
    rows = [summary.row for summary in found]
    kept = np.delete(np.arange(columns[0].shape[0]), rows)
    note = f"Left out as the sums or averages of other rows: {_listed(rows, describe_row)}."
    taken = (replace(column.take_rows(kept), settled=None) for column in named)
    return Dataset(taken, is_table=True, notes=[note, *notes])


def _listed(rows: Sequence[int], describe_row: Callable[[int], str]) -> str:
    more = len(rows) - _MOST_NAMED
    return ", ".join(map(describe_row, rows[:_MOST_NAMED])) + f" and {more:,} more" * (more > 0)


def no_table(sample: Sequence[Row], source: str) -> InputError:
    """The error for rows among which there is no header, or nothing below it."""
    if not any(_is_number(text) for row in sample for text in row.texts):
        return InputError(f"{source} has no rows of data.")
    return InputError(f"{source} has no header. Add a row of column names above the numbers.")


def _is_number(text: str) -> bool:
    """With or without a unit, or a date."""
    if spelling.is_number(text) or not any(map(str.isdigit, text)):
        return spelling.is_number(text)
    amount = units.split(text)
    return units.is_known(amount.unit) if amount else dates.is_date(text)


def _is_name(text: str) -> bool:
    return spelling.is_word(text) and not _is_number(text)


def _is_remark(texts: list[str]) -> bool:
    return texts[0].startswith("# ") or (len(texts) == 2 and texts[0].endswith(":"))
