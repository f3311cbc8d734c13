"""Questions about single elements of an expression: what each depends on, and which are alike."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from tractable import runtime
from tractable.expressions import layout
from tractable.expressions.algebra import Elementwise, finite
from tractable.expressions.layout import Join, Rearrangement, Select, positions
from tractable.expressions.linalg import Factorisation, FromCholesky, LogDeterminant, MatMul, TriangularSolve
from tractable.expressions.loops import Map
from tractable.expressions.node import Array, Node, Shape, walk
from tractable.expressions.sums import LogSumExp, Reduction, SparseMap, Sum, logsumexp, sparse_map, sum_over

NO_ELEMENT = np.iinfo(np.int32).max
_MOST_MASKED = 10**5
_DEEPEST, _MOST_VISITS = 100, 5000  # beyond these, as in a recursion written out, all elements are computed


def restrict(node: Node, index: Array) -> Node:
    """`take(node, index)`, rewritten so that the elements that are not asked for are never computed."""
    done: dict[tuple[Node, int], tuple[Node, Array]] = {}
    path: list[Node] = []

    def from_broadcast(arg: Node, shape: Shape, index: Array) -> Node:
        if arg.size == 1:
            return layout.reshape(arg, ())
        return visit(
            arg, index if arg.shape == shape else np.broadcast_to(positions(arg.shape), shape).flat[index]
        )

    def visit(node: Node, index: Array) -> Node:
        if (node, id(index)) not in done:  # the index is kept so that its id is not used again
            path.append(node)
            move = push if len(path) < _DEEPEST and len(done) < _MOST_VISITS else layout.take
            done[node, id(index)] = layout.broadcast(move(node, np.asarray(index)), np.shape(index)), index
            path.pop()
        return done[node, id(index)][0]

    def push(node: Node, index: Array) -> Node:
        if node.fixed or not 0 < index.size < node.size or node.detail is finite:
            return layout.take(node, index)
        if isinstance(node, Elementwise):
            return node.rebuild(*(from_broadcast(arg, node.shape, index) for arg in node.args))
        if isinstance(node, Rearrangement):
            return visit(node.args[0], node.sources().flat[index])
        if isinstance(node, Sum | LogSumExp):
            lines = visit(node.args[0], _along_last(node.args[0].shape, node.detail)[index])
            return sum_over(lines, -1) if isinstance(node, Sum) else logsumexp(lines, -1)
        if isinstance(node, MatMul) and node.args[1].fixed and node.size == node.shape[-1]:
            row, matrix = layout.ravel(node.args[0]), node.args[1].value.reshape(-1, node.size)
            return layout.reshape(row @ matrix[:, index.ravel()], index.shape)
        if isinstance(node, SparseMap):
            wanted, places = np.unique(index, return_inverse=True)
            entries = node.matrix[wanted].tocoo()
            used, columns = np.unique(entries.col, return_inverse=True)
            some = sparse_map(visit(node.args[0], used), entries.row, columns, entries.data, len(wanted))
            return layout.take(some, places)
        if isinstance(node, Select):
            choices, choice = node.args
            if choices.size > choices.shape[-1]:
                rows = np.broadcast_to(positions(choices.shape[:-1]), node.shape).flat[index]
                choices = visit(choices, _along_last(choices.shape, -1)[rows])
            else:
                choices = layout.ravel(choices)
            return layout.select(choices, from_broadcast(choice, node.shape, index))
        if isinstance(node, Join) and index.size < node.size / 2:
            wanted, places = np.unique(index, return_inverse=True)
            shares = np.split(wanted, wanted.searchsorted(node.edges[1:-1]))
            parts = [
                visit(x, own - start) for x, own, start in zip(node.args, shares, node.edges) if own.size
            ]
            return layout.take(layout.join(parts), places)
        taken = layout.take(node, index)
        if (
            isinstance(taken, layout.Take)
            and not isinstance(taken.args[0], Join)
            and taken.args[0] is not node
        ):
            return visit(taken.args[0], taken.sources())
        return taken

    return visit(node, np.asarray(index, dtype=np.intp))


def _along_last(shape: Shape, axis: int) -> Array:
    """Flat positions, with a row for each line along `axis`."""
    return np.moveaxis(positions(shape), axis, -1).reshape(-1, shape[axis])


def spans(node: Node, numbering: Mapping[Any, Array]) -> tuple[Array, Array]:
    """For each element, the lowest and the highest number among the numbered elements that it reads.

    Where it reads none they are NO_ELEMENT and -NO_ELEMENT.
    """
    # The highest is kept negated, so that both ends combine by the minimum.
    ends: dict[Node, Array] = {s: np.stack([n, -n], -1).reshape(*s.shape, 2) for s, n in numbering.items()}
    nothing = np.full(2, NO_ELEMENT)

    def of(arg: Node) -> Array:
        return np.broadcast_to(ends.get(arg, nothing), (*arg.shape, 2))

    symbols = frozenset().union(*(numbered.symbols for numbered in numbering))
    for step in walk([node], lambda step: step not in ends and step.args and step.symbols & symbols):
        first = of(step.args[0])
        if isinstance(step, Elementwise):
            ends[step] = reduce(np.minimum, [ends[arg] for arg in step.args if arg in ends], nothing)
        elif isinstance(step, Rearrangement):
            ends[step] = first.reshape(-1, 2)[step.sources()]
        elif isinstance(step, Join):
            ends[step] = np.concatenate([of(arg) for arg in step.args])
        elif isinstance(step, Reduction):
            ends[step] = first.min(step.detail - 1)
        elif isinstance(step, Select):
            ends[step] = np.minimum(first.min(-2), of(step.args[1]))
        elif isinstance(step, MatMul) and _has_telling_zeros(step):
            is_read = step.args[1].value[..., None] != 0
            ends[step] = np.where(is_read, first[..., None, :], NO_ELEMENT).min(-3)
        elif isinstance(step, MatMul):
            ends[step] = np.minimum(first.min(-2, keepdims=True), of(step.args[1]).min(-3, keepdims=True))
        elif isinstance(step, SparseMap):
            ends[step] = np.full((step.size, 2), NO_ELEMENT)
            np.minimum.at(ends[step], step.args[1].value, first[step.args[2].value])
        elif isinstance(step, TriangularSolve):
            ends[step] = np.minimum(first.min((-2, -3)), of(step.args[1]).min(-2))[..., None, :]
        elif isinstance(step, Factorisation | FromCholesky | LogDeterminant):
            ends[step] = first.min((-2, -3), keepdims=step.ndim == step.args[0].ndim)
        elif isinstance(step, Map):
            rows = [step.shape[0] if k < step.detail[2] else 1 for k in range(len(step.args))]
            each = [of(x).reshape(n, -1, 2).min(1) for x, n in zip(step.args, rows) if x.size]
            ends[step] = reduce(np.minimum, each).reshape(-1, *[1] * (step.ndim - 1), 2)
        else:
            ends[step] = np.min([of(arg).reshape(-1, 2).min(0) for arg in step.args if arg.size], axis=0)
    return of(node)[..., 0], -of(node)[..., 1]


def _has_telling_zeros(product: Node) -> bool:
    """As in a small sum by groups. A zero hides only what is finite."""
    left, right = product.args
    return (
        right.fixed and right.ndim == 2 and left.bounds.finite and left.size * right.shape[1] < _MOST_MASKED
    )


def signatures(node: Node) -> Array:
    """A 64-bit hash for each element: elements with the same hash always have the same value."""
    known: dict[Node, Array] = {}

    def of(arg: Node) -> Array:
        if arg.fixed:
            return _mix(np.asarray(arg.value, dtype=float).view(np.uint64))
        return np.broadcast_to(known[arg], arg.shape)

    def line(hashes: Array, axis: int) -> Array:
        salt = _mix(np.arange(hashes.shape[axis], dtype=np.uint64))
        return np.asarray(_mix(np.moveaxis(hashes, axis, -1) + salt).sum(-1))

    with np.errstate(over="ignore"):
        for number, step in enumerate(walk([node], lambda step: step.symbols)):
            salt = _mix(np.asarray(number, dtype=np.uint64))
            if isinstance(step, Elementwise):
                known[step] = reduce(lambda total, arg: _mix(total + of(arg)), step.args, salt)
            elif isinstance(step, Rearrangement):
                known[step] = np.asarray(of(step.args[0]).flat[step.sources()])
            elif isinstance(step, Join):
                known[step] = np.concatenate([of(arg) for arg in step.args])
            elif isinstance(step, Reduction):
                known[step] = line(of(step.args[0]), step.detail) + salt
            elif isinstance(step, Select):
                known[step] = _mix(line(of(step.args[0]), -1) + salt) + of(step.args[1])
            elif isinstance(step, SparseMap):
                into, out_of, entries = step.args[1:]
                known[step] = np.full(step.size, salt)
                np.add.at(known[step], into.value, _mix(_mix(of(entries)) + of(step.args[0])[out_of.value]))
            elif isinstance(step, MatMul):
                rows, columns = line(of(step.args[0]), -1), line(of(step.args[1]), -2)
                known[step] = _mix(_mix(rows[..., :, None] + salt) + columns[..., None, :])
            else:
                known[step] = _mix(positions(step.shape).astype(np.uint64) + salt)
        return of(node)


def _mix(x: Array) -> Array:
    """The finaliser of SplitMix64."""
    runtime.before_pass(x.size)
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> np.uint64(31)))


def distinct(keys: Array) -> tuple[Array, Array]:
    """Where each distinct key first occurs, in order of occurrence, and each key's place among those."""
    _, first, group = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[group]


def once_each(node: Node) -> Node:
    """The same values, with those that are alike computed only once, if that spares most of the work."""
    first, group = distinct(signatures(node))
    return (
        layout.take(restrict(node, first), group.reshape(node.shape)) if 8 * len(first) < node.size else node
    )
