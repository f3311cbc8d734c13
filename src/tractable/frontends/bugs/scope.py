"""Expressions to nodes: every subscript becomes an index array over the iterations of its loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Shape
from tractable.frontends.bugs.arrays import NamedArray
from tractable.frontends.bugs.functions import FUNCTIONS
from tractable.frontends.bugs.syntax import Call, Expression, Name, Position, mentions
from tractable.frontends.bugs.values import Rows, Value, squeezed

MOST_ELEMENTS = 10**8
SHAPE_FUNCTIONS = ("length", "dim")


class Location(NamedTuple):
    """Flat positions with axes for the rows, `rank` of their own, and last one for a random choice."""

    flat: Array
    rank: int
    choice: Value | None


@contextmanager
def reported_at(at: Position, subject: str) -> Iterator[None]:
    """Give a position to complaints about shapes and arguments."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, InputError) and str(error).startswith("Line "):
            raise
        raise at.error(f"in {subject}, {str(error).rstrip('.')}.") from None


def check_size(size: float, at: Position, what: str) -> None:
    if size > MOST_ELEMENTS:
        raise at.error(f"{what} would have {size:,.0f} elements; the limit is {MOST_ELEMENTS:,}.")


class Scope:
    """The meaning of names within some iterations of a nest of loops."""

    def __init__(self, lookup: Callable[[Name], NamedArray], rows: Rows) -> None:
        self.lookup, self.rows = lookup, rows

    def value(self, expression: Expression) -> Value:
        if isinstance(expression, Call):
            return self.call(expression)
        if not isinstance(expression, Name):
            return Value(ex.as_node(expression))
        if expression.name in self.rows.counters and expression.indices is None:
            return Value(ex.as_node(self.rows.counters[expression.name]))
        flat, rank, choice = self.locate(expression)
        if choice is None:
            return Value(self.lookup(expression).read(flat[..., 0], expression), rank)
        return Value(ex.select(self.lookup(expression).read(flat, expression), choice.node), rank)

    def call(self, call: Call) -> Value:
        if call.name == ":":
            starts, lengths = self.span(call)
            if lengths.min() != lengths.max():
                raise call.at.error("the length of this range cannot vary here.")
            check_size(float(lengths.max()) * starts.size, call.at, "this range")
            return Value(ex.as_node(starts[..., None] + np.arange(lengths.max())), 1)
        if call.name in SHAPE_FUNCTIONS and len(call.arguments) == 1:
            own = self._shape_of(call.arguments[0])
            return (
                Value(ex.as_node(math.prod(own)))
                if call.name == "length"
                else Value(ex.as_node(own or (1,)), 1)
            )
        name = call.name.removesuffix("<-").removeprefix("unary ")
        if call.name not in FUNCTIONS:
            kind = "link function" if call.name.endswith("<-") else "function"
            known = [
                known.removesuffix("<-")
                for known in FUNCTIONS
                if known.endswith("<-") == (kind != "function")
            ]
            raise call.at.error(f"there is no {kind} '{name}'.{suggestion(name, known)}")
        function, count = FUNCTIONS[call.name], len(call.arguments)
        if count != (function.arity or max(count, 1)):
            raise call.at.error(f"{name} takes {function.arity or 'one or more'} argument(s), not {count}.")
        arguments = [self.value(argument) for argument in call.arguments]
        with reported_at(call.at, f"'{name}'"):
            return function.apply(*arguments)

    def _shape_of(self, expression: Expression) -> Shape:
        if not isinstance(expression, Name) or expression.name in self.rows.counters:
            return self.value(expression).own
        flat, rank, _ = self.locate(expression)
        return flat.shape[flat.ndim - 1 - rank : -1]

    def span(self, call: Call) -> tuple[Array, Array]:
        """The start and length of a range, for each row."""
        with reported_at(call.at, "a range"):
            ends = [Value(self.value(end).with_rank(0)) for end in call.arguments]
        start, stop = (self.whole(*pair, call.at, "the end of a range") for pair in zip(ends, call.arguments))
        return start, np.asarray(np.maximum(stop - start + 1, 0))

    def whole(self, value: Value, expression: Expression, at: Position, role: str) -> Array:
        """The value as integers, which it must be, and known from the data."""
        if not value.node.fixed:
            culprit = ex.in_order(value.node.symbols)[0].name
            raise at.error(f"{role} must be fixed by the data, but this one depends on {culprit}.")
        numbers = np.asarray(value.node.value, dtype=float)
        rounded = np.rint(numbers)
        wrong = ~((np.abs(numbers - rounded) < 1e-8) & (np.abs(numbers) < 2**53))
        if wrong.any():
            raise at.error(f"{self.quote(expression, value, wrong)}, but {role} must be a whole number.")
        return np.asarray(rounded, dtype=np.intp)

    def quote(self, expression: Expression, value: Value, wrong: Array) -> str:
        """Says what the first wrong element of a value is, and where it came from: `g[3] is 0`."""
        place = np.unravel_index(np.argmax(wrong), wrong.shape)
        number = f"{value.node.value[place]:.10g}"
        if isinstance(expression, Name) and expression.name not in self.rows.counters:
            flat = np.broadcast_to(self.locate(expression).flat[..., 0], wrong.shape)
            return f"{self.lookup(expression).naming.element(flat[place])} is {number}"
        row, used = place[: wrong.ndim - value.rank], {name.name for name in mentions(expression)}
        counters = [
            f"{name} = {np.broadcast_to(values, self.rows.shape)[(0,) * (len(self.rows.shape) - len(row)) + row]}"
            for name, values in self.rows.counters.items()
            if name in used
        ]
        return f"it is {number}" + (f" when {' and '.join(counters)}" if counters else "")

    def subscripts(self, reference: Name, shape: Shape | None, unknown: Collection[str] = ()) -> list[Value]:
        """For each axis, the positions along it, counted from 0."""
        indices = reference.indices or (None,) * len(shape or ())
        if shape is not None and len(indices) != len(shape):
            raise reference.at.error(
                f"{reference.name} has {len(shape)} dimension(s), but is given {len(indices)} subscript(s)."
            )
        found: list[Value] = []
        for axis, index in enumerate(indices):
            length = shape[axis] if shape else math.inf
            if index is None:
                found.append(Value(ex.as_node(np.arange(length)), 1))
            elif any(name.name in unknown for name in mentions(index)):
                found.append(Value(ex.Symbol("unknown")))
            else:
                found.append(self._subscript(reference, index, length))
        return found

    def _subscript(self, reference: Name, index: Expression, length: float) -> Value:
        value = self.value(index)
        if value.rank > 1:
            with reported_at(reference.at, f"a subscript of {reference.name}"):
                value = Value(value.with_rank(1), 1)
        if value.node.symbols:
            return Value(value.node - 1, value.rank)
        numbers = self.whole(value, index, reference.at, "a subscript")
        outside = (numbers < 1) | (numbers > length)
        if outside.any():
            allowed = "start at 1" if length == math.inf else f"run from 1 to {length}"
            raise reference.at.error(
                f"a subscript of {reference.name} is out of range: {self.quote(index, value, outside)}, "
                f"but they {allowed}."
            )
        return Value(ex.Constant(np.asarray(numbers - 1)), value.rank)

    def locate(self, reference: Name, unknown: Collection[str] = ()) -> Location:
        """Where a reference points. A subscript that mentions an `unknown` name might be anything."""
        array = self.lookup(reference)
        shape = array.shape
        if reference.indices is not None and len(reference.indices) != len(shape):
            # A scalar may be read as a vector of one, and a one-column matrix as a vector.
            loose = squeezed(shape) or (1,)
            shape = loose if len(reference.indices) == len(loose) else shape
        return flatten(self.subscripts(reference, shape, unknown), shape, reference)


def flatten(subscripts: list[Value], shape: Shape, reference: Name) -> Location:
    rank = sum(subscript.rank for subscript in subscripts)
    flat, choices = np.zeros((1,) * (rank + 1), dtype=np.intp), np.zeros(1, dtype=np.intp)
    choice: Node | None = None
    slices_before = 0
    for axis, subscript in enumerate(subscripts):
        stride = math.prod(shape[axis + 1 :])
        own = (1,) * slices_before + subscript.own + (1,) * (rank - slices_before - subscript.rank)
        slices_before += subscript.rank
        if subscript.node.fixed:
            positions = np.asarray(subscript.node.value, dtype=np.intp).reshape(*subscript.rows, *own, 1)
            check_size(
                math.prod(np.broadcast_shapes(flat.shape, positions.shape)), reference.at, reference.name
            )
            flat = flat + stride * positions
            continue
        index = subscript.shaped(own).node
        if len(subscripts) > 1 and not ex.provable(inside := (index >= 0) & (index <= shape[axis] - 1)):
            index = ex.where(inside, index, math.nan)  # or it would land in a neighbouring row
        choice = index if choice is None else choice * shape[axis] + index
        choices = np.add.outer(choices, stride * np.arange(shape[axis])).ravel()
    check_size(flat.size * choices.size, reference.at, reference.name)
    return Location(flat + choices, rank, None if choice is None else Value(choice, rank))
