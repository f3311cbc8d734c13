"""Products with dense and sparse matrices."""

from __future__ import annotations

import math

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Shape, layout, linalg, sums
from tractable.native import dense
from tractable.native.elementary import multiply_add
from tractable.native.fusion import Buffer, Step, View
from tractable.native.ir import FLOATS, Pointer, Value
from tractable.native.lowering.assignment import Assignment, lowered, under_numpy

_MOST_WRITTEN_OUT = 12  # entries in each row or column of a sparse matrix
_MOST_PADDING = 2.0  # times the entries
_FEW_COLUMNS = 6  # of a design, which are then written out too
_TINY_PRODUCT = 16  # multiplications for each matrix; a call would cost more than they do
_CACHED_ROWS, _NARROW = 4096, 32  # a longer design goes row by row if it is narrow, inside its users' loop
_LARGE_PRODUCT = 2**21  # multiplications, from which BLAS is faster on one lane at a time


def _inner_product(*values: Value) -> Value:
    """Of the even ones with the odd ones."""
    total = values[0] * values[1]
    for a, b in zip(values[2::2], values[3::2]):
        total = multiply_add(a, b, total)
    return total


@lowered.register
def _(node: sums.SparseMap, into: Assignment) -> View:
    """A last entry fills up short rows or columns. It reads a spare zero, or adds to a spare total."""
    x, constant = node.args[0], into.emitter.constant
    rows, columns, entries = (
        np.append(arg.value, last) for arg, last in zip(node.args[1:], (node.size, x.size, 0))
    )

    def weights(chosen: Array) -> View:
        return constant(np.ones(()) if (entries[chosen[chosen >= 0]] == 1).all() else entries[chosen])

    if node.size >= x.size and (layers := _layers(rows[:-1], node.size)) is not None:
        source = into.view(
            x if layers.min() >= 0 else layout.Join.make((x, ex.as_node([0.0])), (x.size + 1,))
        )
        reads = [view for layer in layers for view in (source.at(columns[layer]), weights(layer))]
        return into.elements(node.size, _inner_product, reads)
    total, source = View(Buffer(node.size + 1, initial=0.0)), into.view(x)
    if (layers := _layers(columns[:-1], x.size)) is None:
        into.sum_of_products(
            total.at(rows[:-1]), len(rows) - 1, source.at(columns[:-1]), weights(np.arange(len(rows) - 1))
        )
    for layer in () if layers is None else layers:
        into.sum_of_products(total.at(rows[layer]), x.size, source, weights(layer))
    return total


def _layers(owners: Array, count: int) -> Array | None:
    """If rows, or columns, have about the same few entries: the first of each, the second, ..., or -1."""
    counts = np.bincount(owners, minlength=count)
    if not 0 < counts.max() <= min(_MOST_WRITTEN_OUT, _MOST_PADDING * len(owners) / count):
        return None
    layers = np.full((count, counts.max()), -1)
    layers[np.arange(counts.max()) < counts[:, None]] = np.argsort(owners, kind="stable")
    return layers.T


@lowered.register
def _(node: linalg.MatMul, into: Assignment) -> View:
    a, b = node.args
    batch, (rows, inner), columns = node.shape[:-2], a.shape[-2:], node.shape[-1]
    if rows * columns == 1 or rows * columns * inner <= _TINY_PRODUCT:
        shape, total = (*batch, rows, columns, inner), View(Buffer(node.size, initial=0.0))
        left, right = (
            into.spread(a[..., None, :], shape),
            into.spread(ex.matrix_transpose(b)[..., None, :, :], shape),
        )
        places = total.at(np.arange(node.size).repeat(inner)) if node.size > 1 else total.whole
        into.sum_of_products(places, math.prod(shape), left, right)
        return total
    if b.fixed and node.size == columns:
        if min(inner, columns) <= _FEW_COLUMNS:
            return _column_by_column(node, into)
        if max(inner, columns) > _CACHED_ROWS and min(inner, columns) <= _NARROW:
            return _row_by_row(node, into)
    if rows * columns * inner >= _LARGE_PRODUCT:
        return under_numpy(node, into)
    (left, *by_left), (right, *by_right) = (_strided(x, batch, into) for x in node.args)
    # Flipped, it computes the transpose, so that the longer side and any shared factor come second.
    is_flipped = left.buffer.element != FLOATS or (right.buffer.element == FLOATS and rows > columns)
    if is_flipped and right.buffer.element != FLOATS:
        left, *by_left = into.stacked(a, 2, batch), inner, 1
        is_flipped = False

    def write(out: Pointer, x: Pointer, y: Pointer) -> None:
        if is_flipped:
            arguments = out, 1, columns, y, *by_right[::-1], x, *by_left[::-1], columns, rows, inner
            dense.product(x.element, columns == 1)(*arguments)
        else:
            dense.product(y.element, rows == 1)(
                out, columns, 1, x, *by_left, y, *by_right, rows, columns, inner
            )

    return into.call(node, 2, write, [left, right])


def _strided(x: Node, batch: Shape, into: Assignment) -> tuple[View, int, int]:
    """The first element of each matrix, and the strides down and across. A transpose needs no copy."""
    rows, columns = x.shape[-2:]
    if (
        x.fixed
        and x.size == rows * columns
        and x.value.flags.f_contiguous
        and x.value.flags.c_contiguous is False
    ):
        return into.emitter.constant(x.value.T).whole, 1, rows
    if isinstance(x, layout.Transpose) and ex.matrix_transpose(x) is x.args[0]:
        return into.stacked(x.args[0], 2, batch, may_be_shared=True), 1, rows
    return into.stacked(x, 2, batch, may_be_shared=True), columns, 1


def _column_by_column(node: Node, into: Assignment) -> View:
    x, matrix = into.view(node.args[0]), node.args[1].value.reshape(-1, node.size)
    if node.size > len(matrix):
        reads = [
            view for k, row in enumerate(matrix) for view in (x.at(np.array(k)), into.emitter.constant(row))
        ]
        return into.elements(node.size, _inner_product, reads)
    total = Buffer(node.size, initial=0.0)
    for k, column in enumerate(matrix.T):
        into.sum_of_products(View(total, k, 0), len(column), x, into.emitter.constant(column))
    return View(total)


def _row_by_row(node: Node, into: Assignment) -> View:
    x, matrix = node.args[0], node.args[1].value.reshape(-1, node.size)
    if node.size > x.size:
        design = into.emitter.constant(matrix.T)._replace(stride=x.size)
        return into.elements(
            node.size, lambda *at: dense.dot(*at, x.size), (), [into.stored(x).whole, design]
        )

    def write(out: Pointer, factor: Value, row: Pointer) -> None:
        dense.add_multiple(out, row, node.size, factor.astype(float))

    total, design = (
        View(Buffer(node.size, initial=0.0)),
        into.emitter.constant(matrix)._replace(stride=node.size),
    )
    into.steps.append(Step(x.size, write, total.whole, [into.view(x)], [design], stores_itself=True))
    return total
