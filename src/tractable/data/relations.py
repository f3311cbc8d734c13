"""Numbers between pairs of labelled things, such as neighbouring areas, in the forms that users have them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from tractable.data.cells import Cells
from tractable.data.column import Column
from tractable.data.dataset import Dataset
from tractable.data.memory import from_frame
from tractable.errors import InputError

_FORMS = "a square matrix, or pairs of labels with perhaps a weight for each"


class Relations(NamedTuple):
    matrix: scipy.sparse.csr_array
    labels: list[str] | None
    """Of its rows and columns, if it has any."""
    is_from_pairs: bool = False


def relations(column: Column) -> Relations:
    """From a matrix, a table, pairs, or a mapping from each label to its partners."""
    name, held = column.name, column.cells.held
    if scipy.sparse.issparse(held):
        return Relations(scipy.sparse.csr_array(held, dtype=float), None)
    if hasattr(type(held), "iloc") and held.ndim == 2 and held.shape[0] == held.shape[1] > 3:
        return _of_square_frame(name, held)
    if hasattr(type(held), "collect_schema") or (hasattr(type(held), "iloc") and held.ndim == 2):
        held = from_frame(held.rename_axis(None) if hasattr(held, "rename_axis") else held)
    if isinstance(held, Dataset):
        return _of_table(name, held)
    if isinstance(held, Mapping):
        if not all(np.iterable(others) and not isinstance(others, str) for others in held.values()):
            raise InputError(f"{name} is a mapping, so it must give each label a list of other labels.")
        pairs = [(label, other) for label, others in held.items() for other in list(others) or [label]]
        return _of_pairs(name, [_column(name, list(side)) for side in zip(*pairs)])
    if len(shape := column.shape) != 2 or shape[1] not in (2, 3, shape[0]):
        raise InputError(f"{name} has shape {shape}, but must be {_FORMS}.")
    if shape[0] == shape[1] and (shape[0] > 3 or _is_symmetric(column.loose_numbers())):
        return Relations(scipy.sparse.csr_array(column.numbers()), None)
    return _of_pairs(name, [_column(name, side.tolist()) for side in np.array(held, dtype=object).T])


def _column(name: str, values: Any) -> Column:
    return Column(name, Cells(values))


def _texts(column: Column) -> list[str]:
    levels, codes = column.levels()
    if (codes < 0).any():
        raise InputError(f"{column.name} lacks a label in {column.describe_row(int(codes.argmin()))}.")
    return [levels[code] for code in codes]


def _is_symmetric(numbers: NDArray[Any]) -> bool:
    """Two or three pairs are square too."""
    return bool(np.allclose(numbers, numbers.T))


def _of_square_frame(name: str, frame: Any) -> Relations:
    rows, columns = (_texts(_column(name, list(axis))) for axis in (frame.index, frame.columns))
    return _labelled(name, _column(name, frame.to_numpy()).numbers(), rows, columns)


def _of_table(name: str, table: Dataset) -> Relations:
    names, columns = list(table), list(table.values())
    if len(columns) == 1 and len(columns[0].shape) == 2:  # as an R file holds a matrix
        return relations(_column(name, columns[0].cells.held))
    if not columns or any(len(column.shape) != 1 for column in columns):
        raise InputError(f"{name} must be {_FORMS}.")
    count = columns[0].shape[0]
    if len(columns) in (count, count + 1):
        numbers = np.column_stack([column.loose_numbers() for column in columns[-count:]])
        if len(columns) > 3 or (count > 1 and _is_symmetric(numbers)):
            rows = _texts(columns[0]) if len(columns) > count else None
            return _labelled(name, numbers, rows, names[-count:])
    if len(columns) not in (2, 3):
        raise InputError(f"{name} has {count:,} rows and {len(columns):,} columns, but must be {_FORMS}.")
    found = _of_pairs(name, columns)
    if found.labels and {*names[:2]} <= {*found.labels} and names[:2] != ["0", "1"]:
        raise InputError(f"The first pair of {name} is read as its header. Add a header, such as from,to.")
    return found


def _labelled(name: str, numbers: NDArray[Any], rows: list[str] | None, columns: list[str]) -> Relations:
    """The names that pandas, Polars and R give by default are no labels."""

    def own(labels: list[str] | None) -> list[str] | None:
        plain = [re.sub("^(V|X|column_)", "", label) for label in labels or []]
        first = int(plain[:1] == ["1"] and plain != labels)
        return None if plain == [str(first + place) for place in range(len(plain))] else labels

    rows, named = own(rows), own(columns)
    if rows and named and set(rows) == set(named):
        places = {label: place for place, label in enumerate(named)}
        numbers = numbers[:, [places[label] for label in rows]]
    elif rows and named and rows == [str(place + 1) for place in range(len(rows))]:
        rows = None
    labels = rows or named
    if labels and len(set(labels)) < len(labels):
        raise InputError(f"{name} has the same label for two of its rows.")
    return Relations(scipy.sparse.csr_array(numbers), labels)


def _of_pairs(name: str, columns: list[Column]) -> Relations:
    """A pair may be listed in either direction, or in both."""
    if not columns or not (count := columns[0].shape[0]):
        raise InputError(f"{name} has no pairs.")
    labels, codes = _column(name, _texts(columns[0]) + _texts(columns[1])).levels()
    low, high = np.sort(codes.reshape(2, count), 0)
    weights = columns[2].numbers() if columns[2:] else np.ones(count)
    _, first, which = np.unique(low * len(labels) + high, return_index=True, return_inverse=True)
    if (differs := ~np.isclose(weights, weights[first][which], equal_nan=True)).any():
        pair = f"{labels[low[differs.argmax()]]} and {labels[high[differs.argmax()]]}"
        raise InputError(f"{name} gives {pair} two different weights, but must be symmetric.")
    upper = scipy.sparse.csr_array((weights[first], (low[first], high[first])), (len(labels),) * 2)
    return Relations(scipy.sparse.csr_array(upper + scipy.sparse.triu(upper, 1).T), labels, True)
