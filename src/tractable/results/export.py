"""Tables as CSV, in which a label stays text when a spreadsheet opens it."""

from __future__ import annotations

import csv
import io
import math
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from tractable.results import destination

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet reads what follows an apostrophe as text
        return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
    return "" if isinstance(value, float) and math.isnan(value) else value


def write_csv(
    path: str | os.PathLike[str],
    columns: Sequence[tuple[str, Iterable[Any]]],
    kind: destination.Kind | None = None,
) -> None:
    # Excel needs the byte order mark to read other scripts. Quotes keep a semicolon from starting a cell.
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(zip(*(map(_cell, [name, *values]) for name, values in columns)))
    destination.write(path, text.getvalue().encode("utf-8-sig"), kind)
