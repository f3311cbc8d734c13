"""NumPy's indexing by position, with every index checked, and with indices that may be random."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.errors import InputError
from tractable.expressions import Array, Node, Shape, algebra, intervals, layout
from tractable.graph import Naming, listing, names
from tractable.graph.subscripts import within


def axes_of(keys: list[Any], ndim: int) -> list[int]:
    """The first axis that each key reads."""
    widths = [0 if key is None or key is ... else np.ndim(key) if _is_mask(key) else 1 for key in keys]
    spare = ndim - sum(widths)
    if spare < 0:
        raise IndexError(f"it has {ndim} axes, not {sum(widths)}")
    widths = [spare if key is ... else width for key, width in zip(keys, widths)]
    return [sum(widths[:position]) for position in range(len(keys))]


def _is_mask(key: Any) -> bool:
    return isinstance(key, np.ndarray) and key.dtype == bool


def checked(index: Array, source: str, owner: str, length: int) -> Array:
    """An index as integers. NumPy would wrap a negative one round, which here hides a wrong code."""
    if index.dtype == bool:
        return index
    if index.dtype.kind in "iuf":
        wrong = ~((index >= 0) & (index < length) & (index == np.floor(index)))
    else:
        wrong = np.ones(index.shape, dtype=bool)
    if wrong.any():
        first = int(np.argmax(wrong))
        value = repr(str(index.flat[first])) if index.dtype.kind not in "iuf" else f"{index.flat[first]:g}"
        raise InputError(
            f"{Naming(source, index.shape).element(first)} is {value}, but a position in {owner} must be a "
            f"whole number from 0 to {length - 1}. To index by label, declare the variable with per=."
        )
    return index.astype(np.intp)


def is_shifted_copy(node: Node) -> bool:
    """Whether it is only a choice of elements, give or take a constant, and so has a range that is exact."""
    steps = ex.walk([node], lambda step: type(step) is not ex.Constant)
    return sum(not step.args for step in steps) == 1 and all(
        not step.args
        or isinstance(step, layout.Rearrangement)
        or step.detail in (algebra.add, algebra.subtract)
        for step in steps
    )


def check_random(index: Node, owner: str, length: int) -> None:
    low, high = index.bounds
    if not is_shifted_copy(index) or index.bounds == intervals.ANYTHING:
        return
    if low < 0 or low % 1 or length - 1 < high < intervals.HUGE:
        raise InputError(
            f"{listing(names(index.symbols))} can take values that are no position in {owner}: a position "
            f"must be a whole number from 0 to {length - 1}."
        )


def index(x: Node, keys: list[Any]) -> Node:
    """`x[keys]`, where a key that is a node is random."""
    _refuse_oversized(x.shape, keys)
    places = ex.positions(x.shape)
    if not any(isinstance(key, Node) for key in keys):
        return ex.take(x, places[tuple(keys)])
    zeros = [np.zeros(key.shape, int) if isinstance(key, Node) else key for key in keys]
    offsets, choice = np.zeros(1, int), ex.as_node(0)
    for position, (key, axis) in enumerate(zip(keys, axes_of(keys, x.ndim))):
        if isinstance(key, Node):
            # Index an array of the key's own positions, so that NumPy says where each ends up.
            own = np.arange(key.size).reshape(-1, *[1] * (x.ndim - axis - 1))
            spread = np.broadcast_to(own, (*x.shape[:axis], key.size, *x.shape[axis + 1 :]))
            landed = spread[(*zeros[:position], ex.positions(key.shape), *zeros[position + 1 :])]
            place = ex.take(key, _compact(landed))
            if sum(isinstance(each, Node) for each in keys) > 1:
                place = within(place, x.shape[axis])
            choice = choice * x.shape[axis] + place
            offsets = np.add.outer(offsets, math.prod(x.shape[axis + 1 :]) * np.arange(x.shape[axis])).ravel()
    starts = places[tuple(zeros)]
    shape: Shape = np.shape(starts)
    return ex.broadcast(ex.select(ex.take(x, np.add.outer(_compact(starts), offsets)), choice), shape)


def _refuse_oversized(shape: Shape, keys: list[Any]) -> None:
    arrays = [key for key in keys if getattr(key, "ndim", 0)]
    if not arrays or any(map(_is_mask, arrays)) or not math.prod(shape):
        return
    try:
        chosen = ex.common_shape(*(key.shape for key in arrays))
    except ValueError:
        return  # indexing will say what is wrong
    rest = np.broadcast_to(0, shape)[tuple(0 if hasattr(key, "ndim") else key for key in keys)]
    limits.ELEMENTS.check(math.prod(chosen) * rest.size, "The result of indexing")


def _compact(array: Array) -> Array:
    """The smallest array that broadcasts to this one."""
    array = np.asarray(array)
    for axis in range(array.ndim):
        if (array == (first := array.take([0], axis))).all():
            array = first
    while array.shape[:1] == (1,):
        array = array[0, ...]
    return array
