"""A matrix that relates the groups of a column, as a map does areas: which of its rows is which group."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse

from tractable.data.relations import Relations, relations
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.tree import Name, Tree, spell
from tractable.graph import listing


def read(frame: Frame, name: str, group: Tree | None) -> tuple[list[str], scipy.sparse.csr_array]:
    """The matrix with its labels. Without a `group`, each row of the data is one."""
    if name not in frame.data:
        raise InputError(
            f"The formula needs the matrix '{name}', which is not in the data. Add it, as in "
            f"{{**table, '{name}': matrix}}, or for the command with --data2 {name}=FILE."
        )
    found = relations(frame.data.in_passing(name))
    size = found.matrix.shape[0]
    if group is None:
        if found.is_from_pairs or size != frame.size:
            raise InputError(f"Say with gr= which column holds the labels of {name}.")
        return found.labels or [str(row + 1) for row in range(size)], found.matrix
    levels = frame.factor(group).levels
    if found.is_from_pairs:
        return _with_unlisted(frame, name, group, found)
    labels = found.labels or _implied_labels(frame, name, group, size)
    for level in sorted(set(levels).difference(labels)):
        raise InputError(
            f"{spell(group)} has '{level}', but {name} has no such row.{suggestion(level, labels)}"
        )
    return labels, found.matrix


def _with_unlisted(
    frame: Frame, name: str, group: Tree, found: Relations
) -> tuple[list[str], scipy.sparse.csr_array]:
    listed, levels = found.labels or [], frame.factor(group).levels
    known = set(listed)
    unlisted = [level for level in levels if level not in known]
    if len(unlisted) == len(levels):
        raise InputError(f"The labels in {name}, such as '{listed[0]}', are not those of {spell(group)}.")
    if unlisted and (unused := sorted(known.difference(levels))):
        raise InputError(
            f"{spell(group)} has '{unlisted[0]}', which {name} lacks, and {name} has '{unused[0]}', which "
            f"has no data. Label both alike or, if '{unlisted[0]}' has no partner, pair it with itself."
        )
    labels, matrix = listed + unlisted, found.matrix.copy()
    matrix.resize(len(labels), len(labels))
    return labels, matrix


def _implied_labels(frame: Frame, name: str, group: Tree, size: int) -> list[str]:
    """Of a matrix that has none. Where two readings are possible, the wrong one would pass unseen."""
    levels, codes, _ = frame.factor(group)
    declared = frame.columns[group.text].declared if isinstance(group, Name) else None
    if declared and len(declared.levels) == size:
        return levels if len(levels) == size else list(map(str, declared.levels))
    numberings = [[str(first + row) for row in range(size)] for first in (0, 1)]
    if len(fitting := [labels for labels in numberings if set(levels) <= set(labels)]) == 1:
        return fitting[0]
    is_in_order = bool((np.diff(np.unique(codes, return_index=True)[1]) > 0).all())
    if len(levels) == size and (is_in_order or not isinstance(group, Name)):
        return levels
    raise InputError(
        f"Nothing says which of the {size:,} rows of {name} is which {spell(group)}, of which the data have "
        f"{listing(levels, 4)}. Give {name} as a data frame with those labels, or as pairs."
    )


def places(frame: Frame, group: Tree, labels: list[str]) -> tuple[list[str], Array]:
    """The labels with any new ones after them, and each row's place among those."""
    levels, codes, _ = frame.factor(group, extensible=True)
    found = {label: place for place, label in enumerate(dict.fromkeys(labels + levels))}
    return list(found), np.array([found[level] for level in levels])[codes]


def packed(labels: list[str], matrix: scipy.sparse.csr_array) -> dict[str, Any]:
    """A symmetric matrix as a specification keeps it, so that new rows and saved fits need no copy."""
    upper = scipy.sparse.triu(matrix).tocoo()
    entries = {"rows": upper.row, "columns": upper.col, "values": upper.data}
    return {"labels": labels} | {key: array.tolist() for key, array in entries.items()}


def unpacked(saved: dict[str, Any]) -> scipy.sparse.csr_array:
    shape = (len(saved["labels"]),) * 2
    upper = scipy.sparse.csr_array((saved["values"], (saved["rows"], saved["columns"])), shape, float)
    return scipy.sparse.csr_array(upper + scipy.sparse.triu(upper, 1).T)
