"""Gathers whose positions rise evenly along each axis. Under NumPy a view then serves for a copy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tractable.expressions.node import Array


def even_steps(index: Array) -> list[int] | None:
    """By how much the positions rise along each axis, if they do so evenly."""
    first, steps = index.item(0), []
    for axis, length in enumerate(index.shape):
        steps.append(index.item(math.prod(index.shape[axis + 1 :])) - first if length > 1 else 0)
        if length > 1 and steps[-1] <= 0:
            return None
    if index.item(-1) != first + sum([step * (length - 1) for step, length in zip(steps, index.shape)]):
        return None
    is_even = index.size < 3 or all((np.diff(index, axis=k) == step).all() for k, step in enumerate(steps))
    return steps if is_even else None


def viewer(index: Array, steps: Sequence[int]) -> Callable[[Array], Array]:
    """A function that gives `x[..., index]` as a view of `x`."""
    first, shape = index.item(0), index.shape
    if len(shape) <= 1:
        key = slice(first, index.item(-1) + 1, steps[0] or 1) if shape else first
        return lambda x: x[..., key]

    def view(x: Array) -> Array:
        x = x if x.flags.forc else np.ascontiguousarray(x)
        *outer, unit = x.strides
        strides = (*outer, *[step * unit for step in steps])
        return np.ndarray(x.shape[:-1] + shape, x.dtype, x, first * unit, strides)

    return view
