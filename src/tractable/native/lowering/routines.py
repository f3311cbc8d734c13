"""Dense factorisations, solves, sorting and recurrences, which call the routines of `dense`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tractable import expressions as ex
from tractable.expressions import Node, linalg, recurrences, sums
from tractable.native import dense
from tractable.native.fusion import View
from tractable.native.lowering.assignment import Assignment, lowered, under_numpy

_LARGE_ORDER = 128  # eight larger matrices do not fit the cache


def _by_routine(
    kind: type[Node], routine: Callable[..., Any], *ranks: int, scratch: bool = False, most: float = math.inf
) -> None:
    """For a node that a routine computes up to some order, given the ranks of its value and its arguments."""

    def lower(node: Node, into: Assignment) -> View:
        if (length := node.args[0].shape[-1]) > most:
            return under_numpy(node, into)
        batch = node.shape[: node.ndim - ranks[0]]
        arrays = [into.stacked(arg, rank, batch) for arg, rank in zip(node.args, ranks[1:])]
        arrays += [View(into.emitter.variable(length ** ranks[1])).whole] if scratch else []
        chosen = dense.solve_transposed if routine is dense.solve and node.detail else routine
        return into.call(node, ranks[0], lambda *addresses: chosen(*addresses, length), arrays)

    lowered.register(kind, lower)


_by_routine(linalg.Cholesky, dense.cholesky, 2, 2, most=_LARGE_ORDER)
_by_routine(linalg.TriangularInverse, dense.triangular_inverse, 2, 2, most=_LARGE_ORDER)
_by_routine(linalg.TriangularSolve, dense.solve, 1, 2, 1)
_by_routine(linalg.Inverse, dense.inverse, 2, 2, scratch=True, most=_LARGE_ORDER / 4)
_by_routine(linalg.GeneralLogDeterminant, dense.log_determinant, 0, 2, scratch=True, most=_LARGE_ORDER / 4)
_by_routine(sums.Order, dense.order, 1, 1, scratch=True, most=_LARGE_ORDER)
_by_routine(sums.CumulativeSum, dense.cumulative_sum, 1, 1)
_by_routine(recurrences.Recurrence, dense.recurrence, 1, 1, 1)
_by_routine(recurrences.Pivots, dense.pivots, 1, 1, 1)


@lowered.register
def _(node: linalg.LogDeterminant, into: Assignment) -> View:
    return into.view(2 * ex.sum_over(ex.log(ex.diagonal(node.args[1])), -1))


@lowered.register
def _(node: linalg.InverseForm, into: Assignment) -> View:
    return into.view(ex.sum_over(ex.square(node.args[2]), -1))


@lowered.register
def _(node: linalg.FromCholesky, into: Assignment) -> View:
    return into.view(node.args[0] @ ex.matrix_transpose(node.args[0]))
