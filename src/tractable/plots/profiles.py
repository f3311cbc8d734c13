"""A column of data as a model would read it: its type, range and groups. They decide how it is drawn."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tractable.data import Column, Dataset
from tractable.errors import InputError
from tractable.expressions import Array

Type = Literal["real", "integer", "binary", "text", "empty", "unreadable"]
_FEW_GROUPS = 5


@dataclass(frozen=True)
class Profile:
    """One column."""

    name: str
    type: Type
    shape: tuple[int, ...]
    missing: int = 0
    range: tuple[float, float] | None = None
    groups: dict[str, int] = field(default_factory=dict)
    """The rows of each label, for text and for whole numbers that repeat."""
    problem: str = ""
    """Why a model could not use it."""
    values: Array = field(default_factory=lambda: np.empty(0), repr=False, compare=False)
    """Flat, with NaN where missing. For text, the places among `groups`."""

    def cells(self) -> list[str]:
        sizes = sorted(self.groups.values())
        if len(sizes) <= _FEW_GROUPS:
            groups = ", ".join(f"{label[:20]}: {size:,}" for label, size in self.groups.items())
        else:
            groups = f"{len(sizes):,} of {sizes[0]:,}" + f" to {sizes[-1]:,}" * (sizes[0] < sizes[-1])
            groups += f" (median {sizes[len(sizes) // 2]:,})" * (sizes[0] < sizes[-1])
        ends = [f"{end:.0f}" if self.type == "integer" else f"{end:.6g}" for end in self.range or ()]
        shape = " x ".join(f"{length:,}" for length in self.shape) or "scalar"
        return [self.name, self.type, shape, f"{self.missing:,}", *(ends or ["", ""]), groups]


def profile(data: Dataset, name: str) -> Profile:
    shape: tuple[int, ...] = ()
    try:
        shape = data[name].shape
        return _readable(data[name])
    except InputError as error:
        return Profile(name, "unreadable", shape, problem=str(error))


def _readable(column: Column) -> Profile:
    missing = column.missing().ravel()
    name, shape, gaps = column.name, column.shape, int(missing.sum())
    if missing.all():
        return Profile(name, "empty", shape, gaps)
    if column.is_text:
        groups, codes = _groups(column)
        return Profile(name, "text", shape, gaps, None, groups, values=np.where(missing, np.nan, codes))
    values = column.numbers().ravel()
    distinct = np.unique(values[~missing])
    is_whole = bool(np.isfinite(distinct).all() and (distinct == np.floor(distinct)).all())
    kind: Type = "binary" if distinct.tolist() == [0, 1] else "integer" if is_whole else "real"
    repeats = is_whole and len(shape) == 1 and 2 * len(distinct) <= len(values) - gaps
    problem = "" if np.isfinite(distinct).all() else f"'{name}' has infinite values."
    ends = float(distinct[0]), float(distinct[-1])
    return Profile(name, kind, shape, gaps, ends, _groups(column)[0] if repeats else {}, problem, values)


def _groups(column: Column) -> tuple[dict[str, int], Array]:
    levels, codes = column.levels()
    return dict(zip(levels, np.bincount(codes[codes >= 0], minlength=len(levels)).tolist())), codes.ravel()
