"""From nodes to steps. A rearrangement costs nothing: it becomes part of the address that a step reads."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Shape, algebra, layout, linalg, loops, recurrences, sums
from tractable.expressions.intervals import HUGE
from tractable.native import dense, functions
from tractable.native.elementary import multiply_add
from tractable.native.emitter import Emitter
from tractable.native.fusion import Buffer, Step, View, fused
from tractable.native.ir import FLOATS, LANES, Pointer, Value

_MOST_WRITTEN_OUT = 12  # entries in each row or column of a sparse matrix
_MOST_PADDING = 2.0  # times the entries
_FEW_COLUMNS = 6  # of a design, which are then written out too
_TINY_PRODUCT = 16  # multiplications for each matrix; a call would cost more than they do
_CACHED_ROWS, _NARROW = 4096, 32  # a longer design goes row by row if it is narrow, inside its users' loop
_LARGE_PRODUCT = 2**21  # multiplications, from which BLAS is faster on one lane at a time
_LARGE_ORDER = 128  # eight larger matrices do not fit the cache
_LONG_BODY = 1e6  # counted nanoseconds


def _same(value: Value) -> Value:
    return value


def _inner_product(*values: Value) -> Value:
    """Of the even ones with the odd ones."""
    total = values[0] * values[1]
    for a, b in zip(values[2::2], values[3::2]):
        total = multiply_add(a, b, total)
    return total


class Assignment:
    """The steps that compute some nodes, given a view of each symbol."""

    def __init__(self, emitter: Emitter, bindings: Mapping[Any, View]) -> None:
        self.emitter = emitter
        self.views: dict[Node, View] = dict(bindings)
        self.steps: list[Step] = []

    def write(self, targets: Sequence[tuple[Buffer, Node]]) -> None:
        stores = []
        for buffer, node in targets:
            if node.size:
                view = self.view(node)
                if (
                    view.buffer.locate is not None and view.buffer.literal is None
                ):  # another store may change it
                    view = self.elements(node.size, _same, [view])
                stores.append(Step(node.size, _same, View(buffer), [view]))
        self.emitter.write(fused(self.steps, stores))

    def view(self, node: Node) -> View:
        if node.fixed:
            return self.emitter.constant(node.value)
        for step in ex.walk([node], lambda step: not step.fixed and step not in self.views):
            self.views[step] = lowered(step, self) if step.size else self.emitter.constant(np.empty(0))
        return self.views[node]

    def spread(self, node: Node, shape: Shape) -> View:
        if node.fixed:
            return self.emitter.constant(np.broadcast_to(node.value, shape))
        if node.size == math.prod(shape):
            return self.view(node)
        if node.size == 1:
            return self.view(node).whole
        return self.view(node).at(np.broadcast_to(ex.positions(node.shape), shape))

    def elements(
        self, size: int, write: Callable[..., Value], reads: Sequence[View], arrays: Sequence[View] = ()
    ) -> View:
        self.steps.append(Step(size, write, View(Buffer(size)), reads, arrays, is_private=True))
        return self.steps[-1].output

    def stored(self, node: Node, may_be_shared: bool = False) -> View:
        """With its elements in order in memory."""
        view = self.view(node)
        if view.is_in_order(node.size) and (may_be_shared or view.buffer.element == FLOATS):
            return view._replace(stride=1)
        return self.elements(node.size, _same, [view])

    def stacked(self, node: Node, rank: int, batch: Shape, may_be_shared: bool = False) -> View:
        """The first element of each of a stack of vectors or matrices, broadcast to the shape `batch`."""
        split = node.ndim - rank
        firsts = ex.positions(node.shape[:split]) * math.prod(node.shape[split:])
        view = self.stored(node, may_be_shared)
        return view.whole if firsts.size == 1 else view.at(np.broadcast_to(firsts, batch))

    def call(self, node: Node, rank: int, write: Callable[..., Any], arrays: Sequence[View]) -> View:
        """`write` makes one vector or matrix of the node, given the addresses of it and of the arrays."""
        core, buffer = math.prod(node.shape[node.ndim - rank :]), Buffer(node.size)
        self.steps.append(
            Step(node.size // core, write, View(buffer, 0, core), (), arrays, stores_itself=True)
        )
        return View(buffer)

    def alone(self, node: Node, write: Callable[..., None], arrays: Sequence[View]) -> View:
        output = View(Buffer(node.size))
        self.steps.append(Step(1, write, output, (), arrays, stores_itself=True, stands_alone=True))
        return output

    def sum_of_products(self, total: View, size: int, a: View, b: View) -> None:
        write, reads = (_same, [a]) if b.buffer.literal == 1 else (operator.mul, [a, b])
        self.steps.append(Step(size, write, total, reads, combine=operator.add))


@functools.singledispatch
def lowered(node: Node, into: Assignment) -> View:
    """Adds the node's steps, once its arguments have theirs, and returns the view of its value."""
    raise TypeError(f"{node!r} has no native form")


def can_lower(nodes: Sequence[Node]) -> bool:
    """False for a black box, which must run in Python."""
    return all(
        can_lower(x.body.nodes)
        if isinstance(x, loops.Loop)
        else lowered.dispatch(type(x)) is not lowered.dispatch(Node)
        for x in nodes
    )


@lowered.register
def _(node: algebra.Elementwise, into: Assignment) -> View:
    reads = [into.spread(arg, node.shape) for arg in node.args]
    if node.detail is algebra.finite:
        return reads[0]
    view = into.elements(node.size, functions.elementwise(node), reads)
    into.steps[-1].is_slow = node.detail.work > 1 and node.detail not in (
        algebra.power,
        algebra.weigh,
        algebra.where,
    )
    return view


@lowered.register
def _(node: layout.Rearrangement, into: Assignment) -> View:
    if isinstance(node, layout.Reshape | layout.Broadcast):
        return into.spread(node.args[0], node.shape)
    return into.view(node.args[0]).at(node.sources())


@lowered.register
def _(node: layout.Join, into: Assignment) -> View:
    buffer = Buffer(node.size)
    for part, start in zip(node.args, node.edges.tolist()):
        view = into.view(part)
        into.steps.append(Step(part.size, _same, View(buffer, start), [view]))
    return View(buffer)


@lowered.register
def _(node: layout.Select, into: Assignment) -> View:
    choices, index = node.args
    count = choices.shape[-1]

    def write(place: Value, row: Pointer) -> Value:
        if count == 2:
            return (place == 0).choose(row.vector(0), (place == 1).choose(row.vector(1), math.nan))
        return dense.pick(row.element)(row, float(count), place.astype(float))

    rows = into.stacked(choices, 1, node.shape, may_be_shared=True)
    return into.elements(node.size, write, [into.spread(index, node.shape)], [rows])


_COMBINATIONS: dict[type, tuple[Callable[[Value, Value], Value], float]] = {
    sums.Sum: (operator.add, 0.0),
    sums.Product: (operator.mul, 1.0),
    sums.Max: (functions.maximum, -math.inf),
    sums.All: (operator.mul, 1.0),
}


@lowered.register
def _(node: sums.Reduction, into: Assignment) -> View:
    (x,) = node.args
    combine, initial = _COMBINATIONS[type(node)]
    total = View(Buffer(node.size, initial=initial))
    places = np.broadcast_to(np.expand_dims(ex.positions(node.shape), node.detail), x.shape)
    view = into.view(x)
    into.steps.append(
        Step(x.size, _same, total.at(places) if node.size > 1 else total.whole, [view], combine=combine)
    )
    return total


@lowered.register
def _(node: sums.LogSumExp, into: Assignment) -> View:
    (x,) = node.args
    top = ex.maximum(sums.Max.make((x,), node.shape, node.detail), -HUGE)
    return into.view(ex.log(ex.sum_over(ex.exp(x - node.kept(top)), node.detail)) + top)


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
        return _under_numpy(node, into)
    (left, *by_left), (right, *by_right) = (_strided(x, batch, into) for x in node.args)
    is_flipped = left.buffer.element != FLOATS or (right.buffer.element == FLOATS and rows > columns)
    if is_flipped and right.buffer.element != FLOATS:
        left, *by_left = into.stacked(a, 2, batch), inner, 1
        is_flipped = False

    def write(out: Pointer, x: Pointer, y: Pointer) -> None:
        if (
            is_flipped
        ):  # the transpose of the product, so that its longer side and any shared factor come second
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


def _under_numpy(node: Node, into: Assignment) -> View:
    """For work so large and dense that BLAS or LAPACK does it faster, a lane at a time."""
    kernel, random = node.kernel(ex.NUMPY), [arg for arg in node.args if not arg.fixed]

    def write(out: Pointer, *arguments: Pointer) -> None:
        def compute(workspace: Array) -> None:
            values = {
                x: np.ascontiguousarray(workspace[at.offset : at.offset + x.size].T).reshape(LANES, *x.shape)
                for x, at in zip(random, arguments)
            }
            result = kernel(*[x.value if x.fixed else values[x] for x in node.args])
            workspace[out.offset : out.offset + node.size] = result.reshape(LANES, -1).T

        into.emitter.pause(compute)

    return into.alone(node, write, [into.elements(x.size, _same, [into.view(x)]) for x in random])


def _by_routine(
    kind: type[Node], routine: Callable[..., Any], *ranks: int, scratch: bool = False, most: float = math.inf
) -> None:
    """For a node that a routine computes up to some order, given the ranks of its value and its arguments."""

    def lower(node: Node, into: Assignment) -> View:
        if (length := node.args[0].shape[-1]) > most:
            return _under_numpy(node, into)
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


@lowered.register
def _(node: loops.Loop, into: Assignment) -> View:
    output, parameters, varying = node.detail
    emitter, is_scan = into.emitter, isinstance(node, loops.Scan)
    arrays = [into.stored(arg, may_be_shared=True) for arg in node.args]

    def row(view: View, size: int, turn: Callable[[], Value]) -> Buffer:
        return Buffer(size, view.buffer.element, lambda: emitter.address(view) + turn() * size)

    def write(*_: Pointer) -> None:
        bindings, states = dict(zip(parameters, arrays)), []
        if is_scan:
            states.append(emitter.variable(output.size))
            Assignment(emitter, bindings).write([(states[0], parameters[0])])
            bindings[parameters[0]] = View(states[0])

        def body(turn: Callable[[], Value]) -> None:
            items = zip(parameters[is_scan:varying], arrays[is_scan:])
            rows = {item: View(row(view, item.size, turn)) for item, view in items}
            targets = [*states, row(result, output.size, turn)]
            Assignment(emitter, bindings | rows).write([(target, output) for target in targets])
            if node.work > _LONG_BODY:
                emitter.spend(node.body.work)

        emitter.count(lambda: node.shape[0], body)

    result = into.alone(node, write, arrays)
    return result
