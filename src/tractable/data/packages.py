"""The files of statistical packages: Stata, SPSS, SAS and R."""

from __future__ import annotations

import contextlib
import importlib
import io
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tractable.data.cells import Cells
from tractable.data.column import Column, Declared
from tractable.data.dataset import Dataset
from tractable.data.memory import from_frame, from_mapping
from tractable.errors import InputError

_READSTAT = {".sav": "read_sav", ".zsav": "read_sav", ".por": "read_por", ".xpt": "read_xport"}


def read_stata(content: bytes, source: str) -> Dataset:
    with _reading(source, "a Stata file"):
        codes = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
        labelled = pd.read_stata(io.BytesIO(content)).select_dtypes("category")
    labels = {
        name: {code: x for code, x in zip(codes[str(name)], values) if isinstance(x, str)}
        for name, values in labelled.items()
    }
    return _with_labels(codes, labels)


def read_spss_or_sas(content: bytes, source: str, suffix: str, encoding: str | None) -> Dataset:
    read = getattr(_library("pyreadstat", source), _READSTAT.get(suffix, "read_sas7bdat"))
    with _reading(source, "an SPSS or SAS file"):
        frame, about = read(io.BytesIO(content), **({"encoding": encoding} if encoding else {}))
    ordered = [name for name, measure in about.variable_measure.items() if measure == "ordinal"]
    return _with_labels(frame, about.variable_value_labels, ordered)


def read_r(content: bytes, source: str, suffix: str, encoding: str | None) -> Dataset:
    """A data frame or a list with names; or, in a workspace, several objects."""
    rdata = _library("rdata", source)
    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(np.asarray(days, float), unit="D").to_numpy(),
        "POSIXct": lambda seconds, _: pd.to_datetime(np.asarray(seconds, float), unit="s").to_numpy(),
    }
    with _reading(source, "an R file"):
        parsed = rdata.parser.parse_data(content, extension=".rds" if suffix == ".rds" else ".rda")
        value = rdata.conversion.convert(parsed, classes, default_encoding=encoding)
    if (
        suffix != ".rds"
        and len(value) == 1
        and isinstance(only := next(iter(value.values())), pd.DataFrame | dict)
    ):
        value = only
    if isinstance(value, pd.DataFrame):
        return from_frame(value).changed(_numbered)
    if not isinstance(value, dict):
        raise InputError(f"{source} must hold a data frame, or a list with names.")
    if frames := [str(name) for name, x in value.items() if isinstance(x, pd.DataFrame)][1:]:
        raise InputError(
            f"{source} holds several data frames, such as '{frames[0]}'. Save one with saveRDS()."
        )
    return from_mapping({name: _unboxed(x) for name, x in value.items()}).changed(_numbered)


def _unboxed(x: Any) -> Any:
    """R has no scalars, only vectors of one element. A factor stays a vector, to keep its levels."""
    return x[0] if getattr(x, "shape", ()) == (1,) and not isinstance(x, pd.Categorical) else x


def _numbered(column: Column) -> Column:
    """BUGS reads an R factor by its codes."""
    declared = column.declared
    return replace(column, declared=declared and declared._replace(numbered=tuple(declared.levels)))


def _with_labels(
    frame: pd.DataFrame, labels: Mapping[Any, Mapping[Any, str]], ordered: list[str] | None = None
) -> Dataset:
    """A variable is a factor, in the order of its codes, if every value that occurs has a label."""

    def labelled(column: Column) -> Column:
        named, values = labels.get(column.name, {}), frame[column.name]
        found = sorted(set(values.dropna()) - {""}) if named else []
        if not (known := [code for code in found if code in named]):
            return column
        if len(known) < len(found):
            shown = ", ".join(f"{code:g} '{named[code]}'" for code in known[:3] if not isinstance(code, str))
            remark = f"{column.name} keeps its codes, since only some have labels{': ' * bool(shown)}{shown}."
            return replace(column, remark=remark)
        levels = list(dict.fromkeys(named[code] for code in found))
        is_numbered = set(named) == set(range(1, len(set(named.values())) + 1))
        numbered = tuple(named[code] for code in sorted(named)) if is_numbered else ()
        declared = Declared(levels, column.name in (ordered or ()), numbered)
        return Column(column.name, Cells(values.map(dict(named))), declared=declared)

    return from_frame(frame).changed(labelled)


def _library(name: str, source: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f"Reading {source} needs the library {name}. Install it with: pip install 'tractable[formats]'"
        ) from None


@contextlib.contextmanager
def _reading(source: str, kind: str) -> Iterator[None]:
    """These readers raise errors of many types for a damaged file, and warn of attributes that they skip."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {source} as {kind}: {str(error).strip() or type(error).__name__}"
        ) from None
