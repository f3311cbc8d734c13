"""Operations that move elements without changing them: reshape, broadcast, gather, join, select."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tractable.expressions import intervals, strides
from tractable.expressions.backends import Backend, Kernel
from tractable.expressions.intervals import Interval
from tractable.expressions.node import Array, Constant, Node, Operand, Shape, as_node

_MOST_KEPT_POSITIONS, _WORTH_SORTING = 256, 32


def positions(shape: Shape) -> Array:
    """The flat position of every element."""
    return np.arange(math.prod(shape)).reshape(shape)


def reshape_core(x: Any, rank: int, shape: Shape) -> Any:
    """Give the last `rank` axes of a value another shape, and leave its batch axes alone."""
    return x.reshape(x.shape[: x.ndim - rank] + shape)


def common_shape(*shapes: Shape) -> Shape:
    common: Shape = ()
    for shape in shapes:
        if shape and shape != common:
            common = _broadcast_shapes(common, shape) if common else shape
    return common


_broadcast_shapes = functools.lru_cache(maxsize=1024)(np.broadcast_shapes)


class Rearrangement(Node):
    """A node whose every element is a copy of an element of its first argument."""

    def sources(self) -> Array:
        """For each element, the flat position that it is copied from."""
        raise NotImplementedError

    def propagate(self, *bounds: Interval) -> Interval:
        return bounds[0]

    def gives_conditions(self) -> bool:
        return self.args[0].is_condition

    @property
    def uses_all(self) -> bool:
        return True

    @property
    def work(self) -> float:
        return 0.0


class Reshape(Rearrangement):
    def kernel(self, backend: Backend) -> Kernel:
        rank, shape = self.args[0].ndim, self.shape
        return lambda x: x.reshape(x.shape[: x.ndim - rank] + shape)

    def rebuild(self, *args: Node) -> Node:
        return reshape(args[0], self.shape)

    def pullback(self, cotangent: Node, position: int) -> Node:
        return reshape(cotangent, self.args[0].shape)

    def sources(self) -> Array:
        return positions(self.shape)


class Broadcast(Rearrangement):
    def kernel(self, backend: Backend) -> Kernel:
        source, shape = self.args[0], self.shape
        padded = (1,) * (self.ndim - source.ndim) + source.shape

        def run(x: Any) -> Any:
            batch = x.shape[: x.ndim - source.ndim]
            return backend.xp.broadcast_to(x.reshape(batch + padded), batch + shape)

        return run

    def rebuild(self, *args: Node) -> Node:
        return broadcast(args[0], self.shape)

    def pullback(self, cotangent: Node, position: int) -> Node:
        return _sums.sum_to(cotangent, self.args[0].shape)

    def sources(self) -> Array:
        return np.broadcast_to(positions(self.args[0].shape), self.shape)


class Transpose(Rearrangement):
    def kernel(self, backend: Backend) -> Kernel:
        axes, rank = self.detail, self.ndim
        return lambda x: x.transpose(*range(x.ndim - rank), *(x.ndim - rank + axis for axis in axes))

    def rebuild(self, *args: Node) -> Node:
        return transpose(args[0], self.detail)

    def pullback(self, cotangent: Node, position: int) -> Node:
        return transpose(cotangent, np.argsort(self.detail).tolist())

    def sources(self) -> Array:
        return positions(self.args[0].shape).transpose(self.detail)


class Take(Rearrangement):
    """A gather at known flat positions, which are checked before the node is built."""

    def kernel(self, backend: Backend) -> Kernel:
        rank, size = self.args[0].ndim, (self.args[0].size,)
        if self.fixed:
            return lambda x, index: x.reshape(-1).take(index)
        if not backend.is_numpy:
            return lambda x, index: reshape_core(x, rank, size).at[..., index].get(mode="promise_in_bounds")
        if self._steps is None:
            return lambda x, index: (x if rank == 1 else reshape_core(x, rank, size)).take(index, axis=-1)
        view = strides.viewer(self.sources(), self._steps)
        return lambda x, _: view(x if rank == 1 else reshape_core(x, rank, size))

    @cached_property
    def _steps(self) -> list[int] | None:
        return strides.even_steps(self.sources())

    def rebuild(self, *args: Node) -> Node:
        return take(args[0], self.sources())

    def pullback(self, cotangent: Node, position: int) -> Node:
        return _sums.scatter_add(cotangent, self.sources(), self.args[0].shape)

    def sources(self) -> Array:
        return self.args[1].value

    @property
    def owns_value(self) -> bool:
        return not (self.fixed or self.is_condition or self._steps is not None)

    @cached_property
    def uses_all(self) -> bool:
        return _covers(self.sources(), self.args[0].size)

    @property
    def work(self) -> float:
        return self.size


class Join(Node):
    """Vectors, end to end."""

    def kernel(self, backend: Backend) -> Kernel:
        def run(*parts: Any) -> Any:
            batch = common_shape(*(part.shape[:-1] for part in parts))
            if not backend.is_numpy:
                whole = [backend.xp.broadcast_to(part, batch + part.shape[-1:]) for part in parts]
                return backend.xp.concatenate(whole, axis=-1)
            joined = np.empty(batch + self.shape)
            for part, place in zip(parts, places):
                joined[..., place] = part
            return joined

        places = [slice(start, stop) for start, stop in zip(self.edges, self.edges[1:])]
        return run

    @cached_property
    def edges(self) -> Array:
        return np.cumsum([0, *(part.size for part in self.args)])

    def rebuild(self, *args: Node) -> Node:
        return join(args)

    def pullback(self, cotangent: Node, position: int) -> Node:
        return take(cotangent, np.arange(self.edges[position], self.edges[position + 1]))

    def propagate(self, *bounds: Interval) -> Interval:
        return intervals.hull(*bounds)


class Select(Node):
    """`choices[..., index]` for an index that is itself random. NaN where it is out of range."""

    def kernel(self, backend: Backend) -> Kernel:
        xp, (choices, index) = backend.xp, self.args
        count = choices.shape[-1]
        choices_shape = (1,) * (self.ndim + 1 - choices.ndim) + choices.shape
        index_shape = (1,) * (self.ndim - index.ndim) + index.shape + (1,)

        def run(x: Any, i: Any) -> Any:
            x, i = reshape_core(x, choices.ndim, choices_shape), reshape_core(i, index.ndim, index_shape)
            if count == 2:  # much faster than a gather
                return xp.where(i[..., 0] == 0, x[..., 0], xp.where(i[..., 0] == 1, x[..., 1], xp.nan))
            x, i = x[(None,) * (i.ndim - x.ndim)], i[(None,) * (x.ndim - i.ndim)]
            inside = (i >= 0) & (i < count)
            chosen = xp.take_along_axis(x, xp.where(inside, i, 0).astype(int), axis=-1)
            return xp.where(inside, chosen, xp.nan)[..., 0]

        return run

    def rebuild(self, *args: Node) -> Node:
        return select(*args)

    def pullback(self, cotangent: Node, position: int) -> Node | None:
        if position:
            return None
        choices, index = self.args
        chosen = _algebra.equal(index[..., None], np.arange(choices.shape[-1]))
        return _sums.sum_to(_algebra.where(chosen, cotangent[..., None], 0), choices.shape)

    def propagate(self, *bounds: Interval) -> Interval:
        inside = bounds[1].low >= 0 and bounds[1].high < self.args[0].shape[-1]
        return bounds[0] if inside else intervals.ANYTHING

    @property
    def work(self) -> float:
        return 5.0 * self.size


def without_repeats(x: Node, by_row: bool = False) -> tuple[Node, Array] | None:
    """For a gather of many elements or rows from few: the distinct ones, and the place of each among them."""
    if not (isinstance(x, Take) and x.symbols and x.size > max(4 * x.args[0].size, _WORTH_SORTING)):
        return None
    index = x.sources()
    keys = index[..., 0] if by_row else index
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    distinct = index.reshape(keys.size, *index.shape[keys.ndim :])[first]
    if len(first) == keys.size or not np.array_equal(distinct[places], index):
        return None
    return take(x.args[0], distinct), places


def _covers(index: Array, size: int) -> bool:
    return index.size >= size and bool(np.bincount(index.ravel(), minlength=size).all())


def reshape(operand: Operand, shape: Shape) -> Node:
    x = as_node(operand)
    if x.shape == shape:
        return x
    if -1 in shape or math.prod(shape) != x.size:
        shape = np.broadcast_to(0, x.shape).reshape(shape).shape
    if isinstance(x, Reshape):
        x = x.args[0]
    if x.shape == shape:
        return x
    if isinstance(x, Take):
        return take(x.args[0], x.sources().reshape(shape))
    return Reshape.make((x,), shape)


def ravel(x: Node) -> Node:
    return reshape(x, (x.size,))


def broadcast(operand: Operand, shape: Shape) -> Node:
    x = as_node(operand)
    if x.shape == shape:
        return x
    if common_shape(x.shape, shape) != shape:
        raise ValueError(f"shape {x.shape} does not broadcast to {shape}")
    if x.size == math.prod(shape):
        return reshape(x, shape)
    return Broadcast.make((x.args[0] if isinstance(x, Broadcast) else x,), shape)


def transpose(x: Node, axes: Sequence[int]) -> Node:
    axes = tuple(axis % x.ndim for axis in axes)
    if isinstance(x, Transpose):
        x, axes = x.args[0], tuple(x.detail[axis] for axis in axes)
    shape = tuple(x.shape[axis] for axis in axes)
    moved = [axis for axis in axes if x.shape[axis] != 1]
    return reshape(x, shape) if moved == sorted(moved) else Transpose.make((x,), shape, axes)


def move_axis(x: Node, source: int, destination: int) -> Node:
    axes = list(range(x.ndim))
    axes.insert(destination % x.ndim, axes.pop(source))
    return transpose(x, axes)


def matrix_transpose(x: Node) -> Node:
    return move_axis(x, -1, -2)


def take(x: Node, index: Any) -> Node:
    """The elements of `x` at the flat positions `index`, in the shape of `index`."""
    index = np.asarray(index, dtype=np.intp)
    if not index.size:
        return as_node(np.empty(index.shape))
    if x.is_general and index.size <= _MOST_KEPT_POSITIONS:
        return _kept_take(x, index.shape, index.tobytes())
    return _take(x, index)


@functools.lru_cache(maxsize=2048)
def _kept_take(x: Node, shape: Shape, index: bytes) -> Node:
    return _take(x, np.frombuffer(index, dtype=np.intp).reshape(shape))


def _take(x: Node, index: Array) -> Node:
    while isinstance(x, Rearrangement):
        if not isinstance(x, Reshape):
            index = np.asarray(x.sources().flat[index])
        x = x.args[0]
    if x.size == 1:
        return broadcast(reshape(x, ()), index.shape)
    if index.size > 1 and (first := index.flat[0]) == index.flat[-1] and (index == first).all():
        return broadcast(take(x, first), index.shape)
    if index.size == x.size and (index.ravel() == np.arange(x.size)).all():
        return reshape(x, index.shape)
    if isinstance(x, Join):
        # Keep only the parts that are read, so that a node depends on no more symbols than it must.
        owners = np.searchsorted(x.edges, index, side="right") - 1
        used = np.bincount(owners.ravel(), minlength=len(x.args)) > 0
        if not used.all():
            dropped_before = np.cumsum(np.diff(x.edges) * ~used)
            kept = [part for part, keep in zip(x.args, used) if keep]
            return take(join(kept), index - dropped_before[owners])
    if isinstance(x, Select) and 2 * index.size < x.size:  # choose only among what is read
        choices, choice = x.args
        rows = np.broadcast_to(positions(choices.shape), (*x.shape, choices.shape[-1]))
        places = np.broadcast_to(positions(choice.shape), x.shape).flat[index]
        return select(take(choices, rows[np.unravel_index(index, x.shape)]), take(choice, places))
    is_unary = isinstance(x, _algebra.Elementwise) and len(x.args) == 1 and x.detail is not _algebra.finite
    if is_unary and not _covers(index, x.size):
        return x.rebuild(take(x.args[0], index))
    return Take.make((x, Constant.of(index)), index.shape)


def join(operands: Sequence[Operand]) -> Node:
    """The elements of all operands in one vector."""
    parts: list[Node] = []
    for operand in operands:
        part = ravel(_algebra.numeric(operand))
        parts += part.args if isinstance(part, Join) and not part.fixed else [part] * (part.size > 0)
    if len(parts) < 2:
        return parts[0] if parts else as_node(np.empty(0))
    return Join.make(tuple(parts), (sum(part.size for part in parts),))


def split(x: Node, shapes: Sequence[Shape]) -> list[Node]:
    """The inverse of `join`."""
    starts = np.cumsum([0, *map(math.prod, shapes)])
    return [take(x, start + positions(shape)) for start, shape in zip(starts, shapes)]


def concatenate(operands: Sequence[Operand], axis: int = 0) -> Node:
    parts = [as_node(operand) for operand in operands]
    starts = np.cumsum([0, *(part.size for part in parts)])
    places = [start + positions(part.shape) for start, part in zip(starts, parts)]
    return take(join(parts), np.concatenate(places, axis=axis))


def stack(operands: Sequence[Operand], axis: int = 0) -> Node:
    parts = [as_node(operand) for operand in operands]
    shape = common_shape(*(part.shape for part in parts))
    stacked = reshape(join([broadcast(part, shape) for part in parts]), (len(parts), *shape))
    return move_axis(stacked, 0, axis)


def select(choices: Operand, index: Operand) -> Node:
    """`choices[..., index]` element by element, counting from 0. Leading axes broadcast."""
    x, i = _algebra.numeric(choices), _algebra.numeric(index)
    shape, count = common_shape(x.shape[:-1], i.shape), x.shape[-1]
    if i.fixed and i.bounds.low >= 0 and i.bounds.high < count:
        return take(x, count * positions(x.shape[:-1]) + i.value.astype(np.intp))
    if isinstance(i, Broadcast):  # as when a sum over indicators gives them all one value
        return broadcast(select(x, i.args[0]), shape)
    return Select.make((x, i), shape)


def permuted(x: Node, axis: int, order: Node) -> Node:
    """With one axis put in an order that may itself be random."""
    return move_axis(select(move_axis(x, axis, -1)[..., None, :], order), -1, axis)


from tractable.expressions import algebra as _algebra  # noqa: E402
from tractable.expressions import sums as _sums  # noqa: E402
