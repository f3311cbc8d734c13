"""Tables that can be read in chunks of some columns: a Parquet file, a folder of them, or a Dask frame."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from tractable import runtime
from tractable.data.arrow import columns_of
from tractable.data.column import describe_row
from tractable.data.dataset import Dataset
from tractable.data.sources import PARQUET
from tractable.errors import InputError

CHUNK_ROWS = 2**16
_UNNAMED_INDICES = ("__index_level_0__", "__null_dask_index__")  # as pandas and Dask write them


class Rows(NamedTuple):
    """Some rows, and their positions in the whole table."""

    table: pa.Table
    positions: NDArray[np.intp]

    @classmethod
    def joined(cls, parts: Iterable[Rows]) -> Rows:
        tables, positions = zip(*parts)
        return cls(_joined(tables), np.concatenate(positions))

    @property
    def size(self) -> int:
        return len(self.positions)

    def take(self, places: NDArray[np.intp]) -> Rows:
        return Rows(self.table.take(places), self.positions[places])

    def dataset(self) -> Dataset:
        positions, columns = self.positions, columns_of(self.table)
        return Dataset(
            (replace(c, describe_row=lambda row: describe_row(int(positions[row]))) for c in columns),
            is_table=True,
        )

    def representatives(self, keys: Sequence[Sequence[str]], first: int = 0) -> Rows:
        """The `first` rows, one for each value of each key, and those where a column is at an extreme."""
        places = [np.arange(min(first, self.size))]
        for key in keys:
            codes = np.zeros(self.size, np.intp)
            for name in key:
                levels, own = columns_of(self.table.select([name]))[0].levels()
                _, firsts, codes = np.unique(codes * (len(levels) + 1) + own + 1, True, True)
            places.append(firsts)
        for values in (c for c in self.table.columns if _is_number(c.type)):
            numbers = (
                np.asarray(values) if pa.types.is_temporal(values.type) else np.asarray(values, dtype=float)
            )
            places.append(np.array([numbers.argmin(), numbers.argmax()]))
        return self.take(np.unique(np.concatenate(places)))

    @property
    def label_columns(self) -> list[str]:
        return [f.name for f in self.table.schema if not (_is_number(f.type) or pa.types.is_nested(f.type))]


def _is_number(kind: pa.DataType) -> bool:
    is_time = pa.types.is_date(kind) or pa.types.is_timestamp(kind) or pa.types.is_duration(kind)
    return bool(
        is_time or pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _joined(tables: Iterable[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The parts of the data do not fit together: {error}") from None


class TallTable:
    names: list[str]
    size: int

    def _pieces(self, names: Sequence[str]) -> Iterator[pa.Table]:
        raise NotImplementedError

    def chunks(self, names: Sequence[str]) -> Iterator[Rows]:
        """Of equal length, so that the answer does not depend on how the rows are stored."""
        pending, start = None, 0
        for piece in self._pieces(names):
            pending = piece if pending is None else _joined([pending, piece])
            while len(pending) >= (count := min(CHUNK_ROWS, self.size - start)) > 0:
                runtime.checkpoint()
                yield Rows(pending[:count], np.arange(start, start + count))
                pending, start = pending[count:], start + count
        pa.default_memory_pool().release_unused()  # or Arrow keeps what the fit needs next
        if start < self.size or (pending is not None and len(pending)):
            raise InputError("The number of rows changed while the data were being read.")

    def whole(self, names: Sequence[str]) -> Dataset:
        table = _joined(self._pieces(names)) if self.size else pa.table({name: [] for name in names})
        return Dataset(columns_of(table), is_table=True)


class ParquetTable(TallTable):
    """The files of a folder come in the order of their paths. A folder named `key=value` adds a column."""

    def __init__(self, path: Path) -> None:
        self._files = {path: dict[str, str]()} if path.is_file() else dict(_files_under(path))
        if not self._files:
            raise InputError(f"'{path}' is a folder, and holds no Parquet files.")
        self.size, self.names = 0, []
        for file, keys in self._files.items():
            with _opened(file) as content:
                stored = (name for name in content.schema_arrow.names if name not in _UNNAMED_INDICES)
                names = list(dict.fromkeys([*stored, *keys]))
                self.size, self.names = self.size + content.metadata.num_rows, self.names or names
            if odd := sorted(set(names) ^ set(self.names)):
                raise InputError(f"'{file}' and the files before it differ: only some have '{odd[0]}'.")

    def _pieces(self, names: Sequence[str]) -> Iterator[pa.Table]:
        for file, keys in self._files.items():
            with _opened(file) as content:
                stored = [name for name in names if name in content.schema_arrow.names]
                for batch in content.iter_batches(CHUNK_ROWS, columns=stored, use_threads=False):
                    columns = {n: batch[n] if n in stored else pa.repeat(keys[n], len(batch)) for n in names}
                    yield pa.table(columns, metadata=content.schema_arrow.metadata)


def _files_under(folder: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    for file in sorted(folder.rglob("*")):
        parts = file.relative_to(folder).parts
        if file.suffix.lower() in PARQUET and file.is_file() and not any(p[0] in "._" for p in parts):
            pairs = (map(unquote, part.split("=", 1)) for part in parts[:-1] if "=" in part)
            yield file, {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as content:
            yield content
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read '{file.name}' as a Parquet file: {error}") from None


class DaskTable(TallTable):
    """Partitions are computed one at a time, in every pass."""

    def __init__(self, frame: Any) -> None:
        is_index_named = frame.index.name is not None and frame.index.name not in frame.columns
        self._frame = (frame.reset_index() if is_index_named else frame).rename(columns=str)
        self.names, self.size = list(self._frame.columns), len(frame)

    def _pieces(self, names: Sequence[str]) -> Iterator[pa.Table]:
        for partition in self._frame[list(names)].to_delayed():
            if len(rows := partition.compute()):
                yield pa.Table.from_pandas(rows, preserve_index=False)
