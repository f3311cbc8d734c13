"""CSV, TSV and other delimited text.

The first rows settle the separator, the header and the decimal mark. The standard library splits a small
file and Arrow a large one. Both keep the cells as text, so that the size of a file never changes its meaning.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from tractable import limits
from tractable.data import dates, quotes, spelling, table
from tractable.data.cells import Cells, TextCells
from tractable.data.dataset import Dataset
from tractable.data.options import Options
from tractable.data.table import Row
from tractable.errors import InputError

LARGE_BYTES = 500_000  # where Arrow's speed repays its import
_WIDEST_FOR_ARROW = 2000  # it sets a buffer aside for each column
_SEPARATORS = "\t;|,"  # ties go to the earlier: commas also occur within numbers
_WHOLE_LINES = "\x1f"  # in no text, so it splits nothing
_END = "\x1e"
_END_BYTES, _TAIL_ROWS = 10_000, 30  # where titles and notes are looked for


class _Layout(NamedTuple):
    separator: str
    names: list[str]
    sample: list[Row]  # the first rows below the header


def read_delimited(content: bytes, source: str, options: Options) -> Dataset:
    """The table in a text file."""
    content = quotes.with_dittos_quoted(content, _SEPARATORS)
    separator, names, sample = _find_layout(content, source)
    above = sample[: table.count_units(sample)]
    layout = _Layout(separator, names, sample := sample[len(above) :])
    limits.TABLE.check(len(names), source)
    mark = table.decimal_mark(sample, separator, options.decimal)
    content = _with_bare_na_missing(content, layout)

    def body() -> Iterator[Row]:
        rows = (row for row in _rows(_lines(content), separator, source) if row.line >= sample[0].line)
        return table.with_empty_cells(rows, len(names))

    def describe_row(row: int) -> str:
        return f"row {row + 1} (line {next(islice(body(), row, None)).line} of {source})"

    is_long = len(content) > LARGE_BYTES and len(names) <= _WIDEST_FOR_ARROW
    columns, notes = _split_large(content, layout) if is_long else (None, [])
    if columns is None:
        rows = list(body())
        rows[-_TAIL_ROWS:] = _with_prose(rows[-_TAIL_ROWS:], content, separator)
        rows, notes = table.without_notes(rows, len(names), sample)
        _check_rows(rows, layout, source, has_quotes=b'"' in content)
        columns = [TextCells([row.cells[i] for row in rows]) for i in range(len(names))]
    has_dittos = quotes.has_dittos(content)
    said = table.describe_skipped(above, notes, "line", source)
    return table.tabulate(names, columns, mark, describe_row, options, said, has_dittos)


def _with_prose(rows: list[Row], content: bytes, separator: str) -> list[Row]:
    """Mark the rows whose commas are those of a sentence. The rows are from either end of the content."""
    ends = content[:_END_BYTES] + b"\n" + content[-_END_BYTES:]
    if separator != "," or b", " not in ends or 2 * ends.count(b", ") > ends.count(b","):
        return rows
    lines = {line.strip(b"\xef\xbb\xbf,\t ") for line in ends.splitlines()}
    return [
        row._replace(is_prose=len(row.texts) > 1 and ", ".join(row.texts).encode() in lines) for row in rows
    ]


def _with_bare_na_missing(content: bytes, layout: _Layout) -> bytes:
    """Where codes of countries are in quotes, as R writes them, an NA without quotes is not Namibia."""
    for cells in zip(*(row.cells for row in layout.sample)):
        codes = set(cells) - {"NA", ""}
        if spelling.are_places(codes) and all(f'"{code}"'.encode() in content[:100_000] for code in codes):
            within = rf"[^{re.escape(layout.separator)}\r\n]"
            pattern = f'("[^"]*")|(?<!{within})NA(?!{within})'.encode()
            return re.sub(pattern, lambda match: match[1] or b"NaN", content)
    return content


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")


def _rows(lines: Iterable[str], separator: str, source: str | None = None) -> Iterator[Row]:
    """Split lines into rows. Without a `source` to blame, this is a trial, and a fault only ends it."""

    def with_end() -> Iterator[str]:
        if separator == _WHOLE_LINES:  # in a lone column, pandas tells a missing value from an empty row so
            yield from ("NaN\n" if line.strip() == '""' else line for line in lines)
        else:
            yield from lines
        yield _END  # an open quotation swallows it

    def numbered() -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(with_end(), delimiter=separator, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                if cells == [_END]:
                    return
                if cells and cells[-1].endswith(_END):
                    break
                yield line, cells
                line = reader.line_num + 1
        except csv.Error:  # a field of over 128 kB
            pass
        if source:
            raise InputError(f"Line {line} of {source} opens a quotation that is never closed.")

    return table.filled_rows(numbered())


def _find_layout(content: bytes, source: str) -> _Layout:
    comments = sum(1 for _ in takewhile(lambda line: line.startswith("#"), _lines(content)))
    skipped = max(comments - 1, 0)  # the last of them may be the header
    head = ["\n"] * skipped + list(islice(_lines(content), skipped, skipped + table.SAMPLE_ROWS))
    if head and (declared := re.fullmatch(r'"?sep=([^\r\n"])"?[\r\n]*', head[0])):
        head[0], candidates = "\n", declared[1]
    else:
        candidates = "".join(filter("".join(head).__contains__, _SEPARATORS))
    samples = {separator: list(_rows(head, separator)) for separator in candidates}
    shapes = {key: table.commonest(len(row.cells) for row in sample) for key, sample in samples.items()}
    ranked = sorted((key for key in candidates if shapes[key][0] > 1), key=lambda key: -shapes[key][1])
    for separator in [*ranked[:1], " ", _WHOLE_LINES]:
        sample = samples.get(separator) or list(_rows(head, separator))
        if separator == " " and table.commonest(len(row.texts) for row in sample)[0] < 2:
            continue
        is_from_r = separator in "\t " and content.startswith(b'"') and _has_row_numbers(sample)
        header = 0 if is_from_r else table.find_header(_with_prose(sample, content, separator))
        if header is None:
            continue
        names, rows = sample[header].texts, sample[header + 1 :]
        if ranked and separator != ranked[0] and ranked[0] in "".join(names):
            continue  # a row of data that was left unsplit
        if len(names) > 1 and _is_lone_column(rows):
            continue  # the separator was a comma in its title
        if separator == " " and len(sample[0].texts) == 1 and _is_one_value(names, rows):
            continue  # a lone column of values such as 5 kg, whose name was taken for a title
        if len(names) > 1 and names[0].startswith("#"):  # NumPy writes its header as a comment
            names[0] = names[0].removeprefix("#").strip()
            names = names[1:] if separator == " " and not names[0] else names
        if separator in "\t " and {len(row.texts) for row in rows} == {len(names) + 1}:
            names = ["", *names]  # R's write.table gives the row names no heading
        if not rows:
            list(_rows(_lines(content), separator, source))  # an open quotation is the better message
            raise InputError(f"{source} has no rows of data.")
        return _Layout(separator, names, rows)
    raise table.no_table(list(_rows(head, ranked[0] if ranked else " ")), source)


def _is_one_value(names: list[str], rows: list[Row]) -> bool:
    """True names are no date, and do not recur in their own columns."""
    recurs = any(name == text for row in rows for name, text in zip(names, row.texts))
    return len(names) > 1 and (recurs or dates.is_date(" ".join(names)))


def _has_row_numbers(sample: list[Row]) -> bool:
    """As R's write.table gives a lone column, whose name would pass for a title."""
    rows = [row.texts for row in sample]
    is_numbered = all(len(texts) == 2 and texts[0] == str(i) for i, texts in enumerate(rows[1:], start=1))
    return len(rows) > 1 and len(rows[0]) == 1 and is_numbered


def _is_lone_column(rows: list[Row]) -> bool:
    if len(rows) < 2 or not rows[0].follows_gap or len(rows[0].cells) > 1:
        return False
    return not any(spelling.is_word(",".join(row.cells)) for row in rows[1:])


def _check_rows(rows: list[Row], layout: _Layout, source: str, *, has_quotes: bool) -> None:
    width = len(layout.names)
    for row, below in zip(rows, [*(row.line for row in rows[1:]), 0]):
        if (
            has_quotes
            and below != row.line + 1
            and any(
                quotes.swallows_rows(text, place, width, layout.separator)
                for place, text in enumerate(row.cells)
            )
        ):
            raise InputError(
                f"Line {row.line} of {source} opens a quotation that takes in the rows below it. "
                'Close it, or remove the ".'
            )
        if len(row.cells) < width:
            advice = "Give every column a field, even an empty one."
        elif len(row.cells) > width and len(row.texts) > width:
            advice = f"Name every column, and put quotes round a value that contains {layout.separator!r}."
        else:
            continue
        raise InputError(
            f"Line {row.line} of {source} has {len(row.cells)} fields, but the header has {width}. {advice}"
        )


def _split_large(content: bytes, layout: _Layout) -> tuple[list[Cells] | None, list[Row]]:
    """The columns by way of Arrow, or None if the rows need the slow reader; and the notes below them."""
    from tractable.data import arrow

    separator, names, sample = layout
    start = 0
    for line in islice(_lines(content), sample[0].line - 1):
        start = content.index(encoded := line.encode(), start) + len(encoded)
    tail = content[-_END_BYTES:].splitlines(keepends=True)[1:]
    last = list(_rows(map(bytes.decode, tail), separator))[-_TAIL_ROWS:]
    notes = table.without_notes(_with_prose(last, content, separator), len(names), sample)[1]
    stop = len(content) - (sum(map(len, tail[notes[0].line - 1 :])) if notes else 0)
    if notes:
        above = max(content.count(b"\n", 0, stop), content.count(b"\r", 0, stop))
        notes = [row._replace(line=above + 1 + row.line - notes[0].line) for row in notes]
    fields = len(sample[0].cells)
    if separator == " " or fields < len(names) or (separator == _WHOLE_LINES and b'""' in content):
        return None, []
    if len(names) == 1 and not all(line.strip(b' \t,;|"') for line in content[start:].rstrip().splitlines()):
        return None, []  # Arrow would drop its missing values
    return arrow.split(content, slice(start, stop), separator, fields, len(names)), notes
