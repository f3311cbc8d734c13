"""`explore`: how each column of the data was read, before there is a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tractable.data import Column, Dataset, load
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.graph import listing
from tractable.workflow.display import Block, Displayed, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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


@dataclass(frozen=True, repr=False)
class Exploration(Displayed):
    """`found["x"]` is that column's profile."""

    columns: dict[str, Profile]
    response: str | None = None

    def __getitem__(self, name: str) -> Profile:
        if name not in self.columns:
            hint = suggestion(str(name), self.columns) or f" They have {listing(list(self.columns))}."
            raise InputError(f"The data have no column '{name}'.{hint}")
        return self.columns[name]

    def blocks(self) -> Iterator[Block]:
        shapes = {column.shape for column in self.columns.values()}
        rows = [f" of {counted(shape[0], 'row')}" for shape in shapes if len(shapes) == len(shape) == 1]
        yield counted(len(self.columns), "column") + "".join(rows)
        header = ["", "type", "size", "missing", "min", "max", "groups and their sizes"]
        yield [header, *(column.cells() for column in self.columns.values())]
        yield from (column.problem for column in self.columns.values() if column.problem)

    def plot(self, names: Sequence[str] | str | None = None) -> Figure:
        """The response against each other column, or those named; without a response, each one's spread."""
        from tractable.report import scatter

        return scatter.draw(self, [names] if isinstance(names, str) else names)


def explore(data: Any, response: str | None = None) -> Exploration:
    """Each column's type as a model would read it, its range, its missing values and its group sizes.

    `data` is a mapping, a data frame or a file's path. `plot()` on the result draws them against `response`.
    """
    dataset = load(data)
    if not dataset:
        raise InputError("The data have no columns.")
    found = Exploration({name: profile(dataset, name) for name in dataset}, response)
    if response is not None and found[response].values.size < 2:
        raise InputError(found[response].problem or f"The response '{response}' needs more than one value.")
    return found
