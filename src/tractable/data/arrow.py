"""Columns that Arrow holds: Parquet files and large delimited ones. Imported only for those."""

from __future__ import annotations

import io
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tractable.data import quotes, spelling
from tractable.data.cells import Cells, Positions
from tractable.data.column import Column, Declared
from tractable.data.dataset import Dataset
from tractable.errors import InputError
from tractable.runtime import in_parallel

_FEW_RUNS = 10


class ArrowText(Cells):
    """Text that becomes Python strings only one distinct value at a time."""

    is_raw = True

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self._values),)

    def numeric(self, decimal: spelling.DecimalMark = spelling.POINT) -> NDArray[Any] | None:
        # A cast that fails is slow, so try the head alone first.
        if self._cast(self._values[:100], decimal.mark) is None:
            return None
        return None if decimal.may_group(self._occurs) else self._cast(self._values, decimal.mark)

    def _occurs(self, pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(self._values, pattern)).as_py())

    def integers(self) -> None:
        return None

    def distinct(self) -> tuple[list[Any], Positions]:
        encoded = self._values.dictionary_encode(null_encoding="encode").combine_chunks()
        return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices).astype(np.intp)

    def take(self, positions: Positions) -> Cells:
        runs = np.split(positions, np.flatnonzero(np.diff(positions) != 1)[:_FEW_RUNS] + 1)
        if len(positions) and len(runs) <= _FEW_RUNS:  # slices copy nothing
            chunks = [chunk for run in runs for chunk in self._values.slice(run[0], len(run)).chunks]
            return ArrowText(pa.chunked_array(chunks, self._values.type))
        indices = pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(np.int64(positions))])
        return ArrowText(self._values.take(indices))

    def _cast(self, texts: pa.ChunkedArray, mark: str) -> NDArray[Any] | None:
        if texts.null_count or not len(texts):
            return None
        if mark == ",":
            if pc.any(pc.match_substring(texts, ".")).as_py():
                return None
            texts = pc.replace_substring(texts, ",", ".")
        with suppress(pa.ArrowInvalid):
            return _floats(texts)
        with suppress(pa.ArrowInvalid):
            trimmed = pc.ascii_trim_whitespace(texts)
            return _floats(pc.replace_substring_regex(trimmed, spelling.MISSING_PATTERN, "nan"))
        return None


def _floats(texts: pa.ChunkedArray) -> NDArray[Any]:
    # Arrow's own to_numpy imports pandas.
    chunks = [chunk for chunk in texts.chunks if len(chunk)]
    return np.concatenate(in_parallel(lambda chunk: np.from_dlpack(chunk.cast(pa.float64())), chunks))


def split(content: bytes, body: slice, separator: str, fields: int, width: int) -> list[Cells] | None:
    """The first `width` columns of rows that all have `fields` fields; None if Arrow cannot be sure."""
    from pyarrow import csv

    marks = content.count(b'"', body.start, body.stop) if b'"' in content else 0
    if marks and (marks % 2 or f'{separator} "'.encode() in content):
        return None
    names = [str(i) for i in range(fields)]
    try:
        table = csv.read_csv(
            pa.py_buffer(content)[body],
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=separator, newlines_in_values=marks > 0),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if any(pc.any(_filled(column)).as_py() for column in table.columns[width:]):
        return None
    line_end = b"\n" if b"\n" in content else b"\r"
    if marks and content.count(line_end, body.start, body.stop - 1) >= len(table):
        for place, column in enumerate(table.columns):
            texts = column.filter(pc.match_substring(column, line_end.decode())).to_pylist()
            if any(quotes.swallows_rows(text, place, fields, separator) for text in texts):
                return None
    filled = _filled(table[0])
    for column in table.columns[1:width]:
        if pc.all(filled).as_py():
            break
        filled = pc.or_(filled, _filled(column))
    if not pc.all(filled).as_py():
        table = table.filter(filled)
    return [ArrowText(column) for column in table.columns[:width]]


def _filled(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_length(pc.utf8_trim_whitespace(texts)).cast(pa.bool_())


def read_parquet(content: bytes, source: str) -> Dataset:
    """The table in a Parquet file."""
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(io.BytesIO(content)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {source} as a Parquet file: {error}") from None
    return Dataset(columns_of(table), is_table=True)


def read_feather(content: bytes, source: str) -> Dataset:
    """The table in a Feather file, which is Arrow's own format."""
    from pyarrow import ipc

    try:
        table = (ipc.open_file if content.startswith(b"ARROW1") else ipc.open_stream)(content).read_all()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {source} as a Feather file of version 2: {error}") from None
    return Dataset(columns_of(table), is_table=True)


def columns_of(table: pa.Table) -> list[Column]:
    listed = _with_listed_levels(table.schema)
    return [_column(name, values, name in listed) for name, values in zip(table.column_names, table.columns)]


def _with_listed_levels(schema: pa.Schema) -> set[str]:
    """The columns that R or pandas wrote. Other writers fill a dictionary in the order of appearance."""
    if b"r" in (schema.metadata or {}):
        return set(schema.names)
    described = (schema.pandas_metadata or {}).get("columns", ())
    return {entry.get("field_name") for entry in described if entry.get("pandas_type") == "categorical"}


def _without_views(values: Any) -> Any:
    """Polars writes text as views, which few of Arrow's functions take."""
    return values.cast(pa.large_string()) if pa.types.is_string_view(values.type) else values


def _column(name: str, values: pa.ChunkedArray, has_listed_levels: bool) -> Column:
    declared = None
    if pa.types.is_dictionary(values.type):
        chunks = values.chunks if has_listed_levels or values.type.ordered else ()
        levels = (level for chunk in chunks for level in chunk.dictionary.to_pylist())
        declared = Declared(list(dict.fromkeys(levels)), values.type.ordered)
        values = pa.chunked_array(
            [_without_views(chunk.dictionary).take(chunk.indices) for chunk in values.chunks] or [[]]
        )
    values = _without_views(values)
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    return Column(name, ArrowText(values) if is_text else Cells(values), declared=declared)
