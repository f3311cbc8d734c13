"""Choose the reader for a source of data. Each reader is imported when it is first needed."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Literal

from tractable import limits
from tractable.data.dataset import Dataset
from tractable.data.json_file import read_json
from tractable.data.memory import from_frame, from_mapping, from_records
from tractable.data.options import Options
from tractable.data.spelling import DecimalMark
from tractable.errors import InputError, suggestion

if TYPE_CHECKING:
    from tractable.data.tall import TallTable

PARQUET = (".parquet", ".pq")
TALL_ROWS = 10**6
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FEATHER = (".feather", ".arrow", ".arrows", ".ipc")
_SPSS_AND_SAS = (".sav", ".zsav", ".por", ".sas7bdat", ".xpt")
_R_BINARY = (".rds", ".rda", ".rdata")
_JSON = (".json", ".jsonl", ".ndjson")
_PACKED = (".gz", ".bz2", ".xz", ".zip")
_TABLES = (".csv", ".tsv", ".dta", *_JSON, *_WORKBOOKS, *PARQUET, *_FEATHER, *_SPSS_AND_SAS, *_R_BINARY)
SUFFIXES = (*_TABLES, *_PACKED)
"""Those that only data have."""
_R_START = (
    rb"(?:\s|#[^\r\n]*+)*+(?:(?:list|structure)\s*\(|[\w.\"'`]+\s*(?:<-|=\s*(?:\w+\(|[-\d.]+\s*[;\r\n])))"
)


def load(
    source: object,
    *,
    order: Literal["row", "column"] | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    dates: Literal["dmy", "mdy"] | None = None,
    totals: Literal["keep", "drop"] | None = None,
) -> Dataset:
    """Read data from a mapping, a pandas or Polars frame, a list of records or a file's path.

    The options settle what the data may leave open: the `order` in which a BUGS or R file fills its matrices,
    the `decimal` mark, the `sheet` of a workbook, the `encoding` of text that is not UTF-8, whether `dates`
    have the day or the month first, and whether to keep or drop rows that may be `totals`.
    """
    data = _load(source, Options(order, decimal, sheet, encoding, dates, totals))
    if decimal:
        data = data.changed(lambda c: replace(c, decimal=DecimalMark(decimal, is_sure=True)))
    return data.changed(lambda column: replace(column, date_order=dates)) if dates else data


def _load(source: object, options: Options) -> Dataset:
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
            return _read_file(path.read_bytes(), path.name, options)
    except FileNotFoundError:
        neighbours = (entry.name for entry in path.parent.glob("*"))
        raise InputError(f"There is no data file '{path}'.{suggestion(path.name, neighbours)}") from None
    except OSError as error:
        raise InputError(f"Cannot read the data file '{path}': {error.strerror}.") from None
    except UnicodeError:
        raise InputError(
            f"'{path.name}' is not {options.encoding or 'UTF-8'} text. Save it as UTF-8 (in Excel, "
            "'CSV UTF-8'), or name its encoding, as in tractable.data.load(path, encoding='cp1252') or "
            "--encoding cp1252. A file that is not text needs its usual extension."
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


def _read_file(content: bytes, name: str, options: Options) -> Dataset:
    source = f"'{name}'"
    if PurePath(name).suffix.lower() in _PACKED:
        from tractable.data.archives import unpack

        content, name = unpack(content, name, _TABLES)
    suffix = PurePath(name).suffix.lower()
    if suffix in _WORKBOOKS:
        from tractable.data.excel import read_excel

        return read_excel(content, source, options)
    if suffix in (*PARQUET, *_FEATHER):
        from tractable.data import arrow

        return (arrow.read_parquet if suffix in PARQUET else arrow.read_feather)(content, source)
    if suffix in (".dta", *_SPSS_AND_SAS, *_R_BINARY):
        from tractable.data import packages

        if suffix == ".dta":
            return packages.read_stata(content, source)
        read = packages.read_r if suffix in _R_BINARY else packages.read_spss_or_sas
        return read(content, source, suffix, options.encoding)
    return _read_text(content, source, suffix, options)


def _read_text(content: bytes, source: str, suffix: str, options: Options) -> Dataset:
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # Excel's "Unicode Text"
    if options.encoding or is_utf16:
        content = content.decode(options.encoding or "utf-16").encode()
    # Tables, BUGS lists and JSON all go by .txt and .dat, so look at how the file starts.
    start = b"" if suffix in (".csv", ".tsv") else content[:10_000].removeprefix(b"\xef\xbb\xbf").lstrip()
    if suffix in _JSON or start.startswith((b"{", b"[{")):
        return read_json(content.decode("utf-8-sig"), source, by_line=suffix in (".jsonl", ".ndjson"))
    if suffix in (".r", ".rdump") or re.match(_R_START, start):
        from tractable.data.r_dump import read_r_dump

        return read_r_dump(content.decode("utf-8-sig"), source, options.order)
    from tractable.data.delimited import read_delimited

    return read_delimited(content, source, options)
