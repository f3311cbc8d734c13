"""Choose the reader for a source of data."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tractable.data.cells import Cells
from tractable.data.column import Column
from tractable.data.dataset import Dataset
from tractable.errors import InputError


def load(source: object) -> Dataset:
    """Read data from a mapping, a pandas or Polars frame, or a file's path."""
    if source is None:
        return Dataset()
    if isinstance(source, Dataset):
        return source
    if isinstance(source, Mapping):
        return Dataset(Column(str(name), Cells(values)) for name, values in source.items())
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot read '{path}': {error}") from None
        if path.suffix == ".json":
            import json

            return load(json.loads(text))
        import csv

        header, *rows = filter(None, csv.reader(text.splitlines()))
        return Dataset((Column(n, Cells(v)) for n, v in zip(header, zip(*rows))), is_table=True)
    frame: Any = source
    if hasattr(frame, "columns"):
        return Dataset((Column(str(n), Cells(frame[n])) for n in frame.columns), is_table=True)
    raise InputError(f"Data must be a mapping, a data frame or a file's path, not {type(source).__name__}.")
