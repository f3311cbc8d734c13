"""An expression at many values of one number, as whole arrays. Unlike a loop's, its elements stay in view."""

from __future__ import annotations

import numpy as np

from tractable.expressions import layout
from tractable.expressions.algebra import Elementwise
from tractable.expressions.linalg import MatMul
from tractable.expressions.node import Array, Node, Symbol, as_node, walk
from tractable.expressions.sums import SparseMap, Sum, sparse_map, sum_over


def stacked_over(node: Node, number: Symbol, values: Array) -> Node | None:
    """With a first axis for the values; None if a kind of node on the way has no rule here."""
    count, new = len(values), dict[Node, Node]({number: as_node(values)})

    def whole(x: Node) -> Node:
        return new[x] if x in new else layout.broadcast(x, (count, *x.shape))

    def aligned(x: Node, rank: int) -> Node:
        return layout.reshape(new[x], (count, *(1,) * (rank - x.ndim), *x.shape)) if x in new else x

    for step in walk([node], lambda step: step is not number and number in step.symbols):
        first, copies = step.args[0], np.arange(count)
        if isinstance(step, Elementwise):
            new[step] = step.rebuild(*(aligned(arg, step.ndim) for arg in step.args))
        elif isinstance(step, layout.Rearrangement):
            new[step] = layout.take(whole(first), np.add.outer(copies * first.size, step.sources()))
        elif isinstance(step, layout.Join):
            new[step] = layout.concatenate([whole(arg) for arg in step.args], -1)
        elif isinstance(step, Sum):
            new[step] = sum_over(whole(first), step.detail)
        elif isinstance(step, MatMul):
            new[step] = aligned(first, step.ndim) @ aligned(step.args[1], step.ndim)
        elif isinstance(step, SparseMap):
            rows, columns, entries = (arg.value for arg in step.args[1:])
            rows = np.add.outer(copies * step.size, rows).ravel()
            columns = np.add.outer(copies * first.size, columns).ravel()
            flat, size = layout.ravel(whole(first)), count * step.size
            sums = sparse_map(flat, rows, columns, np.tile(entries, count), size)
            new[step] = layout.reshape(sums, (count, step.size))
        else:
            return None
        new[step] = layout.broadcast(new[step], (count, *step.shape))
    return whole(node)
