"""Quotation marks that open no quotation, and would swallow the rows below them."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from tractable.data import spelling
from tractable.data.cells import Cells
from tractable.data.column import Column

DITTOS = ('"', "〃", "”", "“")
_QUOTED = re.compile(rb'"[^"]*"')


def with_dittos_quoted(content: bytes, separators: str) -> bytes:
    """A lone " is a ditto mark if its line then has as many fields as the lines around it."""
    head = content[:10_000]
    if b'"' not in content or (len(content) > len(head) and head.count(b'"') > 1.9 * head.count(b"\n")):
        return content  # a program quoted every row, and would have quoted a ditto mark too
    separator = max((character.encode() for character in separators), key=head.count)
    mark = re.escape(separator)
    # The quotation mark comes first, which makes the search of a long file fast.
    lone = re.compile(rb'"(?<![^%b\r\n]")(?= *(?:[%b\r\n]|$))' % (mark, mark))
    if not lone.search(content):
        return content
    lines, is_quoted, width = content.splitlines(keepends=True), False, None
    filled = [place for place, line in enumerate(lines) if line.strip()]

    def separators_in(line: bytes) -> int:
        return _QUOTED.sub(b"", lone.sub(b"", line)).count(separator)

    for rank, place in enumerate(filled):
        line = lines[place]
        if not is_quoted and lone.search(line) and not lone.sub(b"", line).count(b'"') % 2:
            below = filled[rank + 1 : rank + 2]
            fits = separators_in(line) == width and (
                all(separators_in(lines[i]) == width for i in below)
                or not any(b'"' in later for later in lines[place + 1 :])
            )
            if fits:
                lines[place] = lone.sub(b'""""', line)
                continue
        is_whole = not is_quoted
        is_quoted = _ends_quoted(line, separator, is_quoted)
        if is_whole and not is_quoted:
            width = _QUOTED.sub(b"", line).count(separator)
    return b"".join(lines)


def _ends_quoted(line: bytes, separator: bytes, starts_quoted: bool) -> bool:
    """Within a field, as in 5" pipe, the mark opens nothing."""
    if b'"' not in line:
        return starts_quoted
    mark = re.escape(separator)
    fields = re.finditer(rb'(?<![^%b]) *"(?:[^"]|"")*+("?)' % mark, b'"' * starts_quoted + line)
    return any(not field[1] for field in fields)


def swallows_rows(text: str, place: int, width: int, separator: str) -> bool:
    """Whether a value of several lines, in column `place`, is rather the end of its row and further rows."""
    lines = [line for line in text.splitlines() if line.strip()]
    expected = [width - 1 - place, *[width - 1] * (len(lines) - 2), place]
    if len(lines) < (2 if width > 2 else 3) or [line.count(separator) for line in lines] != expected:
        return False
    return any(map(spelling.is_number, separator.join(lines).split(separator)))


def has_dittos(content: bytes) -> bool:
    """Whether the file may have any, once they are in quotes."""
    if b'"' in content and b'""""' in content:
        return True
    return not content.isascii() and any(mark.encode() in content for mark in DITTOS[1:])


def with_dittos_filled(column: Column) -> Column:
    """With the value above in place of each ditto mark."""
    values, codes = column.cells.distinct()
    is_ditto = np.array([isinstance(value, str) and value.strip() in DITTOS for value in values])[codes]
    if is_ditto[0] or not is_ditto.any():
        return column
    above = np.maximum.accumulate(np.where(is_ditto, 0, np.arange(len(codes))))
    first = column.describe_row(int(is_ditto.argmax()))
    remark = f"{column.name} has ditto marks, first in {first}. Each repeats the value above it."
    return replace(column, cells=Cells(np.array(values, dtype=object)[codes[above]]), remark=remark)
