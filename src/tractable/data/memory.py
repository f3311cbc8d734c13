"""Mappings, records and data frames. Frames are known by their methods, which saves importing them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tractable import limits
from tractable.data.cells import Cells
from tractable.data.column import Column, Declared
from tractable.data.dataset import Dataset
from tractable.errors import InputError


def from_mapping(values: Mapping[Any, Any], *, is_table: bool = False) -> Dataset:
    """One column for each entry."""
    return Dataset((_column(name, value) for name, value in values.items()), is_table=is_table)


def from_records(records: Sequence[Mapping[Any, Any]]) -> Dataset:
    """One row for each record. A name that a record lacks is a missing value."""
    names = dict.fromkeys(name for record in records for name in record)
    limits.IMPLIED.check(len(names) * len(records) - sum(map(len, records)), "The gaps in the records")
    return from_mapping({name: [record.get(name) for record in records] for name in names}, is_table=True)


def from_frame(frame: Any) -> Dataset:
    """The columns of a Polars or pandas frame, and the levels of its index that have names."""
    if hasattr(type(frame), "collect_schema"):
        pairs = [(series.name, series) for series in frame.lazy().collect().get_columns()]
    elif hasattr(type(frame), "iloc") and frame.ndim == 2:
        pairs = list(frame.items())
        for level, name in enumerate(frame.index.names):
            if name is not None and name not in frame.columns:
                pairs.append((name, frame.index.get_level_values(level)))
    else:
        raise InputError(
            "Data must be a mapping from names to values, a data frame or a file's path, "
            f"not a value of type {type(frame).__name__}."
        )
    return Dataset((_column(name, values) for name, values in pairs), is_table=True)


def _column(name: object, values: object) -> Column:
    name = str(name).strip()
    if isinstance(values, Column):
        return replace(values, name=name)
    return Column(name, Cells(values), declared=_declared(getattr(values, "dtype", None)))


def _declared(dtype: Any) -> Declared | None:
    if str(dtype) == "category":  # pandas
        return Declared(dtype.categories, bool(dtype.ordered))
    return Declared(dtype.categories, True) if str(dtype).startswith("Enum(") else None  # Polars
