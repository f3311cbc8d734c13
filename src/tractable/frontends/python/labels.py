"""The labels that `per=` gives to an axis: looking them up, and keeping rows paired."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tractable import expressions as ex
from tractable.data import Column
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, algebra


@dataclass(frozen=True, eq=False)
class Labels:
    values: Array
    """Distinct and sorted."""
    column: str
    codes: Array
    """For each row of that column, the place of its label."""
    axis: int = -1
    """The labelled axis, counted from the right, as broadcasting does."""

    @classmethod
    def of(cls, column: Column) -> Labels:
        if not (column.shape and all(column.shape)):
            raise InputError(f"per needs a column of labels, as in per=county, but has shape {column.shape}.")
        values, codes = np.unique(column.categories(), return_inverse=True)
        if values.dtype.kind == "U" and not (column.is_text or column.notation.unit):
            # Fractions are spelt as text, but sort as numbers.
            numbers = np.empty(len(values))
            numbers[codes.ravel()] = column.numbers().ravel()
            order = np.argsort(numbers, kind="stable")
            values, codes = values[order], np.argsort(order)[codes]
        return cls(values, column.name, codes.ravel())

    def __len__(self) -> int:
        return len(self.values)

    def along(self, axis: int) -> Labels:
        return replace(self, axis=axis)

    def part(self, key: slice) -> Labels:
        values = self.values[key]
        return Labels(values, self.column, np.arange(len(values)))

    @property
    def is_shuffled(self) -> bool:
        """Whether the column has one row a label, in another order: shapes then match though rows do not."""
        return len(self.codes) == len(self) and bool((np.diff(self.codes) < 0).any())

    def places(self, wanted: Array, owner: str) -> Array:
        known = self.values
        if wanted.dtype.kind != known.dtype.kind:
            known, wanted = known.astype(str), wanted.astype(str)
        order = np.argsort(known)
        places = order[np.minimum(np.searchsorted(known, wanted, sorter=order), len(known) - 1)]
        if (absent := known[places] != wanted).any():
            label, spelt = str(wanted.flat[np.argmax(absent)]), list(map(str, self.values[:5000]))
            hint = suggestion(label, spelt) or (
                f" Its labels are those of {self.column}: {', '.join(spelt[:5])}{', ...' * (len(spelt) > 5)}."
            )
            raise InputError(f"{owner} has no label '{label}'.{hint}")
        return np.asarray(places)

    def one_row_each(self, node: Node, subject: str) -> Node:
        """From a row for each row of the column to a row for each label."""
        if node.shape[:1] != self.codes.shape:
            raise InputError(
                f"{subject} has shape {node.shape}, but {self.column} has {len(self.codes)} rows."
            )
        first = np.unique(self.codes, return_index=True)[1]
        keys = ex.signatures(node).reshape(len(self.codes), -1)
        if (differs := (keys != keys[first[self.codes]]).any(1)).any():
            code = self.codes[row := int(np.argmax(differs))]
            raise InputError(
                f"{subject} must have one value for each label of {self.column}, but rows {first[code]} and "
                f"{row} differ, and both are '{self.values[code]}'."
            )
        return ex.restrict(node, ex.positions(node.shape)[first])

    def meets_rows(self, node: Node) -> bool:
        """Whether `node` holds data in the order of the rows, along the axis that is sorted by label."""
        return any(
            isinstance(source, ex.Data) and source.ndim >= -self.axis and source.shape[self.axis] == len(self)
            for source in ingredients(node)
        )


def ingredients(node: Node) -> list[Node]:
    """The node, and all that it is computed from element by element."""
    steps = ex.walk([node], lambda step: isinstance(step, algebra.Elementwise))
    return [node, *(arg for step in steps for arg in step.args)]


def shared(labelled: Sequence[tuple[str, Labels]], others: Sequence[tuple[str, Node]]) -> Labels | None:
    """The labels of arrays that are about to be paired element by element, with one another and `others`."""
    if not labelled:
        return None
    name, labels = min(labelled, key=lambda pair: pair[1].axis)
    for other_name, other in labelled:
        if other.axis == labels.axis and not np.array_equal(other.values, labels.values):
            raise InputError(
                f"{name} has a value for each {labels.column} and {other_name} for each {other.column}, so "
                f"they do not pair up. Look each up by its column, as in [{labels.column}]."
            )
    for other_name, node in others if labels.is_shuffled else ():
        if labels.meets_rows(node):
            raise InputError(
                f"{name} is sorted by {labels.column}, but {other_name} follows the rows of the data, which "
                f"are in another order. {pairing_advice(labels)}"
            )
    return labels


def pairing_advice(labels: Labels) -> str:
    column = labels.column
    return f"Write a[{column}] for a value a row, or x.per({column}) for a value a label."
