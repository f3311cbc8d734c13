"""New rows, appended to the training rows.

There a fitted group keeps its place, a new row's own effect gets a new one, and a series goes on.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tractable import expressions as ex
from tractable.data import Column, Dataset
from tractable.data.cells import Cells
from tractable.distributions.observed import Imputed
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Shape, loops, sums
from tractable.graph import Model, Site, listing
from tractable.results.prediction.replication import outcomes, sites_of


@dataclass(frozen=True)
class Growth:
    """Along the axes that had `fitted` rows."""

    fitted: int
    added: int
    repeats: bool = False
    """Whether the new data start with the training rows, which are then predicted too."""


class Appended:
    """The training data and the new data together, for predicting `targets`."""

    def __init__(self, model: Model, new: Dataset, targets: Sequence[str], steps: int | None) -> None:
        self.model, self.new = model, new
        self.training = {name: column.plain() for name, column in model.data.items()}
        responses = {
            name: self._columns_in(s.value for s in sites_of(model, name)) for name in outcomes(model)
        }
        self._responses = {column for columns in responses.values() for column in columns}
        if any(isinstance(site.distribution, Imputed) for site in model.sites):
            # An observed `dinterval` has become the bounds of other sites, and has none of its own.
            self._responses |= model.quantities.keys() & self.training.keys()
        self._predictors = self._columns_in(_parameters(model.sites))
        self._given = {name: _like(self.training[name], new[name]) for name in self.training if name in new}
        self._changed = [name for name, x in self._given.items() if not _same(x, self.training[name])]
        self.columns = self.training | self._given
        shapes = [
            next((self.training[c].shape for c in responses.get(name, ())), model.quantity(name).node.shape)
            for name in targets
        ]
        lengths = self._growing(shapes, steps)
        self.growths = [self._append(length, steps, len(lengths) > 1) for length in lengths]
        if not lengths:
            self.columns |= {
                name: _blank(self.training[name], self.training[name].shape) for name in self._responses
            }
        for name in self._changed:
            if self.columns[name].ndim != self.training[name].ndim:
                raise InputError(self._mismatch(name))

    def _columns_in(self, nodes: Iterable[Node]) -> list[str]:
        found = (node.name for node in ex.walk(nodes, lambda node: True) if isinstance(node, ex.Data))
        return [name for name in dict.fromkeys(found) if name in self.training]

    def _along(self, length: int, names: Iterable[str]) -> list[str]:
        return [name for name in names if length in self.training[name].shape]

    def _sizes(self, length: int, names: Iterable[str]) -> list[str]:
        """The scalars that may count these rows."""
        return [name for name in names if _same(self.training[name], np.array(length))]

    def _growing(self, shapes: list[Shape], steps: int | None) -> list[int]:
        """For each target, the length of its first axis that the new data speak of."""
        if steps is not None:
            times = [n for shape in shapes for n in shape if self._is_series(n)]
            if not times:
                raise InputError("steps= continues a time series, but the model has none. Give new rows.")
            stages = [np.unique(site.stages).size for site in self.model.sites if site.stages is not None]
            return [min(times, key=lambda n: abs(n - max(stages, default=max(times))))]
        for names in (self._changed, list(self._given)):
            for find in (self._along, self._sizes):
                firsts = [[n for n in shape if find(n, names)][:1] for shape in shapes]
                if lengths := list(dict.fromkeys(n for first in firsts for n in first)):
                    return lengths
        if self._given and not any(x.ndim for x in self._given.values()):
            return []  # the fitted rows again, under other settings
        needed = {name for shape in shapes if shape for name in self._along(shape[0], self.training)}
        raise InputError(
            f"The new data have none of the columns that describe a row: {listing(sorted(needed))}."
            if needed
            else "What is to be predicted has no rows that new data could add to."
        )

    def _is_series(self, length: int) -> bool:
        sites = [site for site in self.model.sites if length in site.naming.shape]
        steps = ex.walk(_parameters(self.model.sites), lambda node: node.symbols)
        recursions = [node for node in steps if isinstance(node, loops.Scan | sums.CumulativeSum)]
        return any(length in node.shape or length - 1 in node.shape for node in recursions) or any(
            site.stages is not None or site.name in self._columns_in(_parameters([site])) for site in sites
        )

    def _append(self, length: int, steps: int | None, is_one_of_several: bool) -> Growth:
        axes = {name: self.training[name].shape.index(length) for name in self._along(length, self.training)}
        if lacking := [name for name in axes if name not in self._given and name not in self._responses]:
            hint = suggestion(lacking[0], set(self.new) - set(self.training))
            raise InputError(f"The new data lack {listing([repr(name) for name in lacking])}.{hint}")
        parts, count = self._new_rows(length, axes, steps)
        for name in (name for name in parts if name not in self._responses):
            self._refuse_gaps(self.new[name])
        is_series = self._is_series(length)
        repeats = (steps is None and count >= length and (is_series or is_one_of_several)) and all(
            _same(x.take(range(length), axes[name]), self.training[name]) for name, x in parts.items()
        )
        if is_series and not (parts or repeats or steps):
            raise InputError(
                f"The series has {length} fitted times. To forecast {count} more, give steps={count}."
            )
        added = count - length * repeats
        for name, axis in axes.items():
            old = self.training[name]
            if name in parts and (name in self._predictors or name not in self._responses):
                rows = parts[name].take(range(count - added, count), axis)
            else:
                rows = _blank(old, _resized(old.shape, axis, added))
            self.columns[name] = np.concatenate([old, rows], axis)
        return Growth(length, added, repeats)

    def _new_rows(self, length: int, axes: dict[str, int], steps: int | None) -> tuple[dict[str, Array], int]:
        """The columns that are given, each with all its rows, and the number of those."""
        parts = {name: self._given[name] for name in axes if name in self._given}
        for name in (name for name, x in parts.items() if x.ndim not in (0, self.training[name].ndim)):
            raise InputError(self._mismatch(name))
        counts = {name: x.shape[axes[name]] for name, x in parts.items() if x.ndim}
        # A response that was left as it stood in the training data says nothing of the new rows.
        stale = [name for name in counts if name in self._responses and name not in self._changed]
        sizes = {name: self._given[name].item() for name in self._sizes(length, self._changed)}
        stated = {name: n for name, n in counts.items() if name not in stale} | (
            {"steps": steps} if steps else {}
        )
        stated = stated or sizes or counts or dict.fromkeys(self._sizes(length, self._given), length)
        if len(set(stated.values())) > 1:
            lengths = ", ".join(f"'{name}' has {n}" for name, n in stated.items())
            raise InputError(f"The new data must all have one number of rows, but {lengths}.")
        count = next(iter(stated.values()), 1)
        if not (isinstance(count, int | float) and count >= 1 and count % 1 == 0):
            raise InputError(f"The new data have {count} rows, but must have one or more.")
        filled = {}
        for name, x in parts.items():
            shape = _resized(self.training[name].shape, axes[name], int(count))
            if x.shape in ((), shape):
                filled[name] = np.broadcast_to(x, shape)
            elif name not in stale:
                raise InputError(self._mismatch(name))
        return filled, int(count)

    def _refuse_gaps(self, column: Column) -> None:
        if (gaps := column.missing()).any() and not self.model.data[column.name].missing().any():
            row = column.describe_row(int(np.nonzero(np.atleast_1d(gaps))[0][0]))
            raise InputError(
                f"'{column.name}' has no value in {row} of the new data. Fill it in or drop the row."
            )

    def _mismatch(self, name: str) -> str:
        new, old = self._given[name].shape, self.training[name].shape
        return f"'{name}' has shape {new} in the new data, which does not suit its shape in the fit, {old}."

    def readings(self) -> Iterator[tuple[Dataset, bool]]:
        """The data under each guess at which scalars are counts, and whether the groups may have grown.

        A scalar can equal the number of rows by chance, but a wrong guess fails the check of the fitted part.
        """
        counts = {
            name: np.array(growth.fitted + growth.added)
            for growth in self.growths
            for name in self._sizes(growth.fitted, self.training)
            if self.columns[name] in (growth.fitted, growth.added, growth.fitted + growth.added)
        }
        guesses = dict.fromkeys([tuple(counts), *((name,) for name in counts), ()])
        for more_groups in (False, True):
            columns = self.columns | (self._group_counts() if more_groups else {})
            for chosen in guesses:
                yield self._dataset(columns | {name: counts[name] for name in chosen}), more_groups

    def _group_counts(self) -> dict[str, Array]:
        """A scalar that was the number of a column's codes, which start at 0 or 1, follows that column."""
        counts: dict[str, Array] = {}
        for name, old in self.training.items():
            new = self.columns[name]
            if old.size and new.size > old.size and new.dtype.kind in "iuf" and not (new % 1).any():
                from_zero = int(old.min() == 0)
                for size in self._sizes(old.max() + from_zero, self.training.keys() - self._changed):
                    counts[size] = np.maximum(counts.get(size, 0), np.array(new.max() + from_zero))
        return counts

    def _dataset(self, columns: dict[str, Array]) -> Dataset:
        return Dataset(
            replace(self.model.data[name], cells=Cells(values), describe_row=self._row_describer(name))
            for name, values in columns.items()
        )

    def _row_describer(self, name: str) -> Callable[[int], str]:
        source = self.new.get(name, self.model.data[name])
        skipped = len(self.columns[name]) - source.shape[0] if source.shape and name in self.new else 0
        return lambda row: source.describe_row(row - skipped)

    @property
    def replaced(self) -> list[str]:
        """What the new data change besides the rows."""
        rows = [growth.fitted for growth in self.growths]
        of_rows = {
            name for n in rows for find in (self._along, self._sizes) for name in find(n, self._changed)
        }
        return [name for name in self._changed if name not in of_rows]


def _parameters(sites: Collection[Site]) -> list[Node]:
    return [node for site in sites for node, _ in site.distribution.ranked_nodes]


def _resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _blank(like: Array, shape: Shape) -> Array:
    return np.full(shape, "" if like.dtype.kind == "U" else math.nan)


def _same(a: Array, b: Array) -> bool:
    return np.array_equal(a, b, equal_nan="U" not in a.dtype.kind + b.dtype.kind)


def _like(old: Array, column: Column) -> Array:
    """The new values, in the form of the training values where that loses nothing."""
    if old.dtype.kind == "U" or column.is_text:
        return column.plain(as_labels=True).astype(str)
    numbers = column.numbers()
    if old.dtype.kind in "iu" and np.abs(numbers).max(initial=0) >= 2**53:  # long identifiers
        return column.labels()
    converted = numbers.astype(old.dtype)
    return converted if old.dtype == np.float32 or np.array_equal(converted, numbers) else numbers
