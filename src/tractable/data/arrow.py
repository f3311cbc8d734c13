"""Columns that Arrow holds: Parquet files and large delimited ones. Imported only for those."""

from __future__ import annotations

import io
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tractable.data import spelling
from tractable.data.cells import Cells, Positions
from tractable.data.column import Column, Declared
from tractable.data.dataset import Dataset
from tractable.errors import InputError
from tractable.runtime import in_parallel


class ArrowText(Cells):
    """Text that becomes Python strings only one distinct value at a time."""

    def __init__(self, values: pa.ChunkedArray, mark: str = ".") -> None:
        super().__init__(values)
        self._mark = mark

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self._values),)

    def numeric(self) -> NDArray[Any] | None:
        # A cast that fails is slow, so try the head alone first.
        return None if self._cast(self._values[:100]) is None else self._cast(self._values)

    def integers(self) -> None:
        return None

    def distinct(self) -> tuple[list[Any], Positions]:
        encoded = self._values.dictionary_encode(null_encoding="encode").combine_chunks()
        return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices).astype(np.intp)

    def take(self, positions: Positions) -> Cells:
        indices = pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(np.int64(positions))])
        return ArrowText(self._values.take(indices), self._mark)

    def _cast(self, texts: pa.ChunkedArray) -> NDArray[Any] | None:
        if texts.null_count or not len(texts):
            return None
        if self._mark == ",":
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


def split(
    content: bytes, body: slice, separator: str, fields: int, width: int, mark: str
) -> list[Cells] | None:
    """The first `width` columns of rows that all have `fields` fields; None if Arrow cannot be sure."""
    from pyarrow import csv

    quotes = content.count(b'"', body.start, body.stop) if b'"' in content else 0
    if quotes and (quotes % 2 or f'{separator} "'.encode() in content):
        return None
    names = [str(i) for i in range(fields)]
    try:
        table = csv.read_csv(
            pa.py_buffer(content)[body],
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=separator, newlines_in_values=quotes > 0),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if any(pc.any(_filled(column)).as_py() for column in table.columns[width:]):
        return None
    filled = _filled(table[0])
    for column in table.columns[1:width]:
        if pc.all(filled).as_py():
            break
        filled = pc.or_(filled, _filled(column))
    if not pc.all(filled).as_py():
        table = table.filter(filled)
    return [ArrowText(column, mark) for column in table.columns[:width]]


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


def columns_of(table: pa.Table) -> list[Column]:
    listed = _with_listed_levels(table.schema)
    return [_column(name, values, name in listed) for name, values in zip(table.column_names, table.columns)]


def _with_listed_levels(schema: pa.Schema) -> set[str]:
    """The columns that R or pandas wrote. Other writers fill a dictionary in the order of appearance."""
    if b"r" in (schema.metadata or {}):
        return set(schema.names)
    described = (schema.pandas_metadata or {}).get("columns", ())
    return {entry.get("field_name") for entry in described if entry.get("pandas_type") == "categorical"}


def _column(name: str, values: pa.ChunkedArray, has_listed_levels: bool) -> Column:
    declared = None
    if pa.types.is_dictionary(values.type):
        chunks = values.chunks if has_listed_levels or values.type.ordered else ()
        levels = (level for chunk in chunks for level in chunk.dictionary.to_pylist())
        declared = Declared(list(dict.fromkeys(levels)), values.type.ordered)
        values = values.cast(values.type.value_type)
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    return Column(name, ArrowText(values) if is_text else Cells(values), declared=declared)
