"""Operations that combine elements: reductions along an axis, sparse linear maps, sorting."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy.sparse

from tractable.expressions import algebra, intervals, layout
from tractable.expressions.backends import Backend, Kernel
from tractable.expressions.intervals import Interval
from tractable.expressions.node import Array, Constant, Node, Operand, Shape, as_node

_SHORT_AXIS = 4  # NumPy reduces a short axis slowly, so such a reduction is written out
_DENSE_ENOUGH = 8  # a dense product beats a sparse one that has more than one entry in this many


class Reduction(Node):
    """Removes the axis `detail`, which is negative."""

    def kept(self, x: Node) -> Node:
        """`x`, of this node's shape, with the reduced axis put back at length one."""
        shape = list(self.args[0].shape)
        shape[self.detail] = 1
        return layout.reshape(x, tuple(shape))

    @property
    def owns_value(self) -> bool:
        return not (self.fixed or self.is_condition)

    @property
    def work(self) -> float:
        return 0.3 * self.args[0].size


class Sum(Reduction):
    def kernel(self, backend: Backend) -> Kernel:
        axis = self.detail
        if backend.is_numpy and axis == -1:
            ones = np.ones(self.args[0].shape[-1])
            return lambda x: x @ ones
        return lambda x: x.sum(axis=axis)

    def rebuild(self, *args: Node) -> Node:
        return sum_over(args[0], self.detail)

    def pullback(self, cotangent: Node, position: int) -> Node:
        return layout.broadcast(self.kept(cotangent), self.args[0].shape)

    def propagate(self, *bounds: Interval) -> Interval:
        count = self.args[0].shape[self.detail]
        return intervals.multiply(bounds[0], Interval(count, count))


class Max(Reduction):
    def kernel(self, backend: Backend) -> Kernel:
        return lambda x: x.max(axis=self.detail)

    def pullback(self, cotangent: Node, position: int) -> Node:
        is_top = algebra.equal(self.args[0], self.kept(self))
        return is_top * self.kept(cotangent / sum_over(is_top, self.detail))  # ties share it

    def propagate(self, *bounds: Interval) -> Interval:
        return bounds[0]


class Product(Reduction):
    def kernel(self, backend: Backend) -> Kernel:
        return lambda x: x.prod(axis=self.detail)

    def pullback(self, cotangent: Node, position: int) -> Node:
        is_zero = algebra.equal(self.args[0], 0)
        factors = algebra.where(is_zero, 1, self.args[0])
        others = self.kept(cotangent * product_over(factors, self.detail)) / factors
        return algebra.where(self.kept(sum_over(is_zero, self.detail)) > is_zero, 0, others)


class LogSumExp(Reduction):
    def kernel(self, backend: Backend) -> Kernel:
        xp, axis = backend.xp, self.detail

        def run(x: Any) -> Any:
            top = xp.maximum(x.max(axis=axis, keepdims=True), -intervals.HUGE)
            return xp.log(xp.exp(x - top).sum(axis=axis)) + top.squeeze(axis)

        return run

    def pullback(self, cotangent: Node, position: int) -> Node:
        return self.kept(cotangent) * algebra.exp(self.args[0] - self.kept(self))

    def propagate(self, *bounds: Interval) -> Interval:
        return intervals.when_finite(intervals.REAL)(*bounds)

    @property
    def work(self) -> float:
        return 4.0 * self.args[0].size


class All(Reduction):
    def kernel(self, backend: Backend) -> Kernel:
        return lambda x: x.all(axis=self.detail)

    def gives_conditions(self) -> bool:
        return True


class CumulativeSum(Node):
    """Along the last axis."""

    def kernel(self, backend: Backend) -> Kernel:
        return lambda x: x.cumsum(axis=-1)

    def pullback(self, cotangent: Node, position: int) -> Node:
        return cumsum(cotangent[..., ::-1])[..., ::-1]

    def propagate(self, *bounds: Interval) -> Interval:
        return intervals.multiply(bounds[0], Interval(1, self.shape[-1]))


class Order(Node):
    """The positions that would sort the last axis."""

    def kernel(self, backend: Backend) -> Kernel:
        return lambda x: backend.xp.argsort(x, axis=-1, stable=True).astype(float)

    def propagate(self, *bounds: Interval) -> Interval:
        return Interval(0, self.shape[-1] - 1)


class SparseMap(Node):
    """A fixed sparse matrix times a vector. The arguments after the vector are its triplets."""

    @cached_property
    def matrix(self) -> Any:
        rows, columns, entries = (arg.value for arg in self.args[1:])
        return scipy.sparse.csr_array((entries, (rows, columns)), shape=(self.size, self.args[0].size))

    def kernel(self, backend: Backend) -> Kernel:
        size = self.size
        if backend.is_numpy:
            matrix = self.matrix
            return lambda x, *_: (matrix @ x.reshape(-1, x.shape[-1]).T).T.reshape(*x.shape[:-1], size)

        def run(x: Any, rows: Any, columns: Any, entries: Any) -> Any:
            total = backend.xp.zeros((*x.shape[:-1], size))
            return total.at[..., rows].add(x[..., columns] * entries, mode="promise_in_bounds")

        return run

    def pullback(self, cotangent: Node, position: int) -> Node:
        x, rows, columns, entries = self.args
        return SparseMap.make((cotangent, columns, rows, entries), x.shape)

    def propagate(self, *bounds: Interval) -> Interval:
        return intervals.when_finite(intervals.REAL)(bounds[0], bounds[3])

    @property
    def work(self) -> float:
        return 0.5 * self.args[3].size + self.size + self.args[0].size


def _reduce(kind: type[Reduction], x: Node, axis: int | Sequence[int] | None, pair: Any = None) -> Node:
    if axis is None:
        x, axis = layout.ravel(x), -1
    axes = [axis] if isinstance(axis, int) else axis
    for index in sorted((np.lib.array_utils.normalize_axis_index(a, x.ndim) for a in axes), reverse=True):
        length, shape = x.shape[index], x.shape[:index] + x.shape[index + 1 :]
        if length == 1:
            x = layout.reshape(x, shape)
        elif isinstance(x, layout.Select) and ((1,) * x.ndim + x.args[1].shape)[index - x.ndim] == 1:
            # The same choice is made all along the axis, so each option is reduced once.
            choices, choice = (
                layout.reshape(y, (1,) * (n - y.ndim) + y.shape) for y, n in zip(x.args, (x.ndim + 1, x.ndim))
            )
            x = layout.select(_reduce(kind, choices, index, pair), choice[(slice(None),) * index + (0,)])
        elif index == x.ndim - 1 > 0 and (few := layout.without_repeats(x, by_row=True)):
            x = layout.take(_reduce(kind, few[0], -1, pair), few[1])
        elif pair is not None and 0 < length <= _SHORT_AXIS and math.prod(shape) > 1:
            x = reduce(pair, [x[(slice(None),) * index + (k,)] for k in range(length)])
        else:
            x = kind.make((x,), shape, index - x.ndim)
    return x


def sum_over(x: Operand, axis: int | Sequence[int] | None = None) -> Node:
    return _reduce(Sum, algebra.numeric(x), axis)


def max_over(x: Operand, axis: int | Sequence[int] | None = None) -> Node:
    return _reduce(Max, algebra.numeric(x), axis, algebra.maximum)


def min_over(x: Operand, axis: int | Sequence[int] | None = None) -> Node:
    return -max_over(algebra.negative(x), axis)


def product_over(x: Operand, axis: int | Sequence[int] | None = None) -> Node:
    return _reduce(Product, algebra.numeric(x), axis, algebra.multiply)


def logsumexp(x: Operand, axis: int | Sequence[int] | None = None) -> Node:
    return _reduce(LogSumExp, algebra.numeric(x), axis, algebra.logaddexp)


def all_over(x: Operand, axis: int | Sequence[int] | None = None) -> Node:
    return _reduce(All, algebra.condition(x), axis)


def mean_over(operand: Operand, axis: int | None = None) -> Node:
    x = as_node(operand)
    return sum_over(x, axis) / (x.size if axis is None else x.shape[axis])


def variance_over(operand: Operand, axis: int | None = None, ddof: int = 0) -> Node:
    x = as_node(operand)
    x = layout.ravel(x) if axis is None else layout.move_axis(x, axis, -1)
    return sum_over(algebra.square(x - mean_over(x, -1)[..., None]), -1) / (x.shape[-1] - ddof)


def log_softmax(x: Operand) -> Node:
    return as_node(x) - logsumexp(x, -1)[..., None]


def sum_to(x: Node, shape: Shape) -> Node:
    """Sum over the axes along which `shape` was broadcast."""
    padded = (1,) * (x.ndim - len(shape)) + shape
    if math.prod(shape) == 1:
        return layout.reshape(sum_over(x), shape)
    return layout.reshape(sum_over(x, [a for a in range(x.ndim) if padded[a] != x.shape[a]]), shape)


def cumsum(operand: Operand) -> Node:
    x = algebra.numeric(operand)
    return CumulativeSum.make((x,), x.shape)


def argsort(operand: Operand) -> Node:
    x = algebra.numeric(operand)
    return Order.make((x,), x.shape)


def sort(operand: Operand) -> Node:
    x = algebra.numeric(operand)
    if x.shape[-1] == 2:
        return layout.stack([pick(x[..., 0], x[..., 1]) for pick in (algebra.minimum, algebra.maximum)], -1)
    return layout.select(x[..., None, :], argsort(x))


def sparse_map(
    x: Node, rows: Array, columns: Array, entries: Array, size: int, may_be_dense: bool = True
) -> Node:
    """The vector whose element `rows[k]` is the sum of `entries[k] * x.flat[columns[k]]`."""
    x = layout.ravel(algebra.numeric(x))
    # A dense product would let one infinite element spoil rows that do not use it.
    if may_be_dense and x.bounds.finite and size * x.size <= _DENSE_ENOUGH * entries.size + 256:
        dense = np.bincount(columns * size + rows, entries, minlength=x.size * size)
        return x @ dense.reshape(x.size, size)
    triplets = (rows.astype(np.intp), columns.astype(np.intp), entries.astype(float))
    return SparseMap.make((x, *map(Constant.of, triplets)), (size,))


def scatter_add(x: Node, index: Array, shape: Shape, may_be_dense: bool = True) -> Node:
    """An array of `shape` in which each element of `x` is added at its flat position in `index`."""
    size = math.prod(shape)
    index = np.broadcast_to(index, layout.common_shape(x.shape, index.shape))
    x, flat = layout.broadcast(x, index.shape), index.ravel()
    if size == 1:
        return layout.reshape(sum_over(x), shape)
    if np.bincount(flat, minlength=1).max() <= 1:
        inverse = np.full(size, x.size)
        inverse[flat] = np.arange(x.size)
        return layout.take(layout.join([x, 0.0]), inverse.reshape(shape))
    return layout.reshape(sparse_map(x, flat, np.arange(x.size), np.ones(x.size), size, may_be_dense), shape)
