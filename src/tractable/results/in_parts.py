"""The summary of a variable whose draws are too many to hold: they are made again for each part of it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.expressions import Array, intervals
from tractable.expressions.affine import not_affine_in
from tractable.graph import Quantity, Values
from tractable.methods import Answer
from tractable.results import estimates, tables
from tractable.results.estimates import Estimates

_MOST_BYTES = 4e8
_AT_ONCE = 2**20  # numbers


@runtime.numerical
def summarised_in_parts(
    quantities: Sequence[Quantity], values: Values, answer: Answer, prob: float
) -> tuple[Estimates, Array]:
    """The estimates, and the interval and median, of all their listed elements in turn."""
    count, node = len(answer.points), ex.join([quantity.node for quantity in quantities])
    starts = np.cumsum([0, *(quantity.node.size for quantity in quantities)])
    listed = np.concatenate([start + quantity.places for start, quantity in zip(starts, quantities)])
    # Deviations from the first draw lose under a millionth of an sd in single precision, at half the passes.
    is_plain = node.bounds == intervals.REAL and not not_affine_in(node, node.symbols)
    kind = np.dtype(np.float32 if is_plain else float)
    passes = math.ceil(count * listed.size * kind.itemsize / _MOST_BYTES)
    parts = np.array_split(listed, min(passes, listed.size))
    held = np.empty((count, len(parts[0])), kind)
    rows, width, found, points = max(_AT_ONCE // node.size, 1), max(_AT_ONCE // count, 1), [], []
    for places in parts:
        program = ex.Program(ex.in_order(node.symbols), [ex.take(node, places)])
        for start in range(0, count, rows):
            some = [values[symbol][start : start + rows] for symbol in program.inputs]
            (draws,) = program.batched(len(some[0]), *some)
            if not start:
                origin = draws[0] if is_plain else np.zeros(len(places))
                unit = np.ptp(draws, axis=0).max() or 1.0 if is_plain else 1.0
            held[start : start + rows, : len(places)] = (draws - origin) / unit
        for start in range(0, len(places), width):
            columns = slice(start, min(start + width, len(places)))
            draws = origin[columns] + unit * held[:, columns].astype(float)
            found.append(estimates.from_draws(draws, answer))
            points.append(tables.interval_and_median(draws, prob))
    return Estimates.joined(found), np.hstack(points)
