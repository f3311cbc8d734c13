"""Choose the reader for a source of data. Each reader is imported when it is first needed."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tractable import limits
from tractable.data.dataset import Dataset
from tractable.data.json_file import read_json
from tractable.data.memory import from_frame, from_mapping, from_records
from tractable.errors import InputError, suggestion

if TYPE_CHECKING:
    from tractable.data.tall import TallTable

PARQUET = (".parquet", ".pq")
TALL_ROWS = 10**6
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_R_START = (
    rb"(?:\s|#[^\r\n]*+)*+(?:(?:list|structure)\s*\(|[\w.\"'`]+\s*(?:<-|=\s*(?:\w+\(|[-\d.]+\s*[;\r\n])))"
)


def load(
    source: object,
    *,
    order: Literal["row", "column"] | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Read data from a mapping, a pandas or Polars frame, a list of records or a file's path.

    The options settle what a file may leave open: the `order` in which a BUGS or R file fills its matrices,
    a table's `decimal` mark, and the `sheet` of a workbook.
    """
    if order not in (None, "row", "column"):
        raise InputError(f"order must be 'row' or 'column', not {order!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if source is None:
        return Dataset()
    if isinstance(source, Dataset):
        return source
    if isinstance(source, Mapping):
        return from_mapping(source)
    if isinstance(source, list) and all(isinstance(record, Mapping) for record in source):
        return from_records(source)
    if (table := _in_parts(source)) is not None:
        return table.whole(table.names)
    if not isinstance(source, str | os.PathLike):
        return from_frame(source)
    path = Path(source).expanduser()
    try:
        with limits.within_means(f"'{path.name}'"):
            return _read_file(path, order, decimal, sheet)
    except FileNotFoundError:
        neighbours = (entry.name for entry in path.parent.glob("*"))
        raise InputError(f"There is no data file '{path}'.{suggestion(path.name, neighbours)}") from None
    except OSError as error:
        raise InputError(f"Cannot read the data file '{path}': {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(
            f"'{path.name}' is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8'), or as an Excel "
            "or Parquet file with its usual extension."
        ) from None


def tall(source: object) -> TallTable | None:
    """The source as a table to be read in chunks, if it can be and is long enough for that to pay."""
    table = _in_parts(source, PARQUET)
    return table if table is not None and table.size >= TALL_ROWS else None


def _in_parts(source: object, suffixes: tuple[str, ...] = ()) -> TallTable | None:
    """A Dask frame, a folder, or a file with one of these suffixes."""
    if hasattr(type(source), "to_delayed") and hasattr(type(source), "iloc"):
        from tractable.data.tall import DaskTable

        return DaskTable(source)
    if isinstance(source, str | os.PathLike) and source:
        path = Path(source).expanduser()
        if os.path.isdir(path) or (path.suffix.lower() in suffixes and os.path.isfile(path)):
            from tractable.data.tall import ParquetTable

            return ParquetTable(path)
    return None


def _read_file(path: Path, order: str | None, decimal: str | None, sheet: str | None) -> Dataset:
    content, suffix, source = path.read_bytes(), path.suffix.lower(), f"'{path.name}'"
    if suffix in _WORKBOOKS:
        from tractable.data.excel import read_excel

        return read_excel(content, source, sheet, decimal)
    if suffix in PARQUET:
        from tractable.data.arrow import read_parquet

        return read_parquet(content, source)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # Excel's "Unicode Text"
        content = content.decode("utf-16").encode()
    # Tables, BUGS lists and JSON all go by .txt and .dat, so look at how the file starts.
    start = b"" if suffix in (".csv", ".tsv") else content[:10_000].removeprefix(b"\xef\xbb\xbf").lstrip()
    if suffix in (".json", ".jsonl", ".ndjson") or start.startswith((b"{", b"[{")):
        return read_json(content.decode("utf-8-sig"), source, by_line=suffix in (".jsonl", ".ndjson"))
    if suffix in (".r", ".rdump") or re.match(_R_START, start):
        from tractable.data.r_dump import read_r_dump

        return read_r_dump(content.decode("utf-8-sig"), source, order)
    from tractable.data.delimited import read_delimited

    return read_delimited(content, source, decimal)
