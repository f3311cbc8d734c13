"""Expressions to nodes: every subscript becomes an index array over the iterations of its loops."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.expressions import Array, Node, Shape
from tractable.expressions.intervals import HUGE
from tractable.frontends import statistics
from tractable.frontends.bugs.arrays import Lookup, Piece, continuous_source
from tractable.frontends.bugs.functions import FUNCTIONS
from tractable.frontends.bugs.syntax import (
    Call,
    Expression,
    Name,
    Position,
    mentions,
    parts,
    reported_at,
    spell,
)
from tractable.frontends.bugs.unsupported import unknown_function
from tractable.frontends.bugs.values import Rows, Value, conform, describe, squeezed
from tractable.graph.subscripts import within

_SHAPE_FUNCTIONS = ("length", "dim")


class Location(NamedTuple):
    """Flat positions with axes for the rows, `rank` of their own, and last one for a random choice."""

    flat: Array
    rank: int
    choice: Value | None


def values_read(*expressions: Expression | None) -> list[Name]:
    """The names within the expressions, less those of which only the shape is asked."""
    calls = [part for part in parts(*expressions) if isinstance(part, Call) and part.name in _SHAPE_FUNCTIONS]
    measured = {id(argument) for call in calls for argument in call.arguments}
    return [name for name in mentions(*expressions) if id(name) not in measured]


class Scope:
    """The meaning of names within some iterations of a nest of loops."""

    def __init__(self, lookup: Lookup, rows: Rows) -> None:
        self.lookup, self.rows = lookup, rows

    def is_counter(self, name: Name) -> bool:
        return name.indices is None and name.name in self.rows.counters

    def definition(self, piece: Piece) -> Node:
        """The right-hand side of a deterministic piece, for every row."""
        value, target = self.once(piece.relation.right), piece.relation.target
        if value.length != 1 and squeezed(value.own) != squeezed(piece.own):
            raise target.at.error(
                f"{spell(target)} is {describe(piece.own)}, but is set to {describe(value.own)}."
            )
        return ex.broadcast(conform([value], piece.own)[0][0], self.rows.shape + piece.own)

    def once(self, expression: Expression) -> Value:
        """The value of a right-hand side or a parameter, which the layout may have asked for already."""
        remembered = {} if self.rows.remembered is None else self.rows.remembered
        if id(expression) not in remembered:
            remembered[id(expression)] = self.value(expression)
        return remembered[id(expression)]

    def value(self, expression: Expression) -> Value:
        if isinstance(expression, Call):
            return self.call(expression)
        if not isinstance(expression, Name):
            return Value(ex.as_node(expression))
        if self.is_counter(expression):
            return Value(ex.as_node(self.rows.counters[expression.name]))
        flat, rank, choice = self.locate(expression)
        if choice is None:
            return Value(self.lookup(expression).read(flat[..., 0], expression), rank)
        return Value(ex.select(self.lookup(expression).read(flat, expression), choice.node), rank)

    def call(self, call: Call) -> Value:
        if call.name == ":":
            starts, lengths = self.span(call)
            with reported_at(call.at):
                if lengths.min() != lengths.max():
                    raise ValueError(f"the length of {spell(call)} cannot vary here.")
                limits.ELEMENTS.check(float(lengths.max()) * starts.size, spell(call))
            return Value(ex.as_node(starts[..., None] + np.arange(lengths.max())), 1)
        name, count = call.name.removesuffix("<-").removeprefix("unary "), len(call.arguments)
        if call.name not in FUNCTIONS and call.name not in _SHAPE_FUNCTIONS:
            raise call.at.error(unknown_function(call.name, [*FUNCTIONS, *_SHAPE_FUNCTIONS]))
        arities = FUNCTIONS[call.name].arities if call.name in FUNCTIONS else (1,)
        if count not in (arities or (count or 1,)):
            wanted = " or ".join(map(str, arities)) or "one or more"
            raise call.at.error(f"{name} takes {wanted} argument(s), not {count}.")
        if call.name in _SHAPE_FUNCTIONS:
            own = self._shape_of(call.arguments[0])
            return Value(ex.as_node(own or (1,)), 1) if name == "dim" else Value(ex.as_node(math.prod(own)))
        arguments = [self.value(argument) for argument in call.arguments]
        if statistics.is_frozen(name):
            arguments = [self._training_part(call, *pair) for pair in enumerate(arguments)]
        with reported_at(call.at, f"'{name}'"):
            result = (call.definition.function if call.definition else FUNCTIONS[call.name]).apply(*arguments)
        if name == "/" and arguments[1].node.fixed and not arguments[1].node.value.all():
            zero = self.quote(call.arguments[1], arguments[1], arguments[1].node.value == 0)
            raise call.at.error(f"{spell(call)} divides by zero: {zero}.")
        if result.node.fixed and (wrong := np.isnan(result.node.value)).any():
            quoted = [
                self.quote(expression, argument, wrong)
                for expression, argument in zip(call.arguments, arguments)
                if argument.node.fixed and argument.own == result.own and not isinstance(expression, float)
            ]
            raise call.at.error(f"{spell(call)} is not defined{': ' * bool(quoted)}{' and '.join(quoted)}.")
        return result

    def _training_part(self, call: Call, number: int, value: Value) -> Value:
        """A range that follows a loop, as in `sum(x[1:i])`, makes a row's own value, and no statistic."""
        ranges = [part for part in parts(call) if isinstance(part, Call) and part.name == ":"]
        if not value.rank or any(name.name in self.rows.counters for name in mentions(*ranges)):
            return value
        index = statistics.training_part(call.name, value.own, place=(call.at, number))
        return Value(value.node[(..., *index)], value.rank)

    def _shape_of(self, expression: Expression) -> Shape:
        if not isinstance(expression, Name) or self.is_counter(expression):
            return self.value(expression).own
        flat, rank, _ = self.locate(expression)
        return flat.shape[flat.ndim - 1 - rank : -1]

    def span(self, call: Call) -> tuple[Array, Array]:
        """The start and length of a range, for each row."""
        start, stop = (self._whole_scalar(end, call.at, "the end of a range") for end in call.arguments)
        return start, np.asarray(np.maximum(stop - start + 1, 0))

    def sizes(self, declaration: Name) -> Shape:
        indices, at = declaration.indices or (), declaration.at
        shape = tuple(
            0 if size is None else self._whole_scalar(size, at, "a size").item() for size in indices
        )
        if min(shape, default=1) < 1:
            raise at.error(f"every size in the declaration {spell(declaration)} must be at least 1.")
        return shape

    def _whole_scalar(self, expression: Expression, at: Position, role: str) -> Array:
        if isinstance(expression, float) and expression % 1 == 0 and expression < 2**53:
            return np.asarray(int(expression))
        value = self.value(expression)
        if value.length != 1:
            raise at.error(f"{spell(expression)} is {describe(value.own)}, but {role} must be a scalar.")
        return self.whole(value.shaped(()), expression, at, role)

    def whole(self, value: Value, expression: Expression, at: Position, role: str) -> Array:
        """The value as integers, which it must be, and known from the data."""
        if not value.node.fixed:
            culprit = ex.in_order(value.node.symbols)[0].name
            raise at.error(f"{role} must be fixed by the data, but this one depends on {culprit}.")
        numbers = np.asarray(value.node.value, dtype=float)
        if ((integers := numbers.astype(np.intp)) == numbers).all() and value.node.bounds.high < 2**53:
            return integers
        rounded = np.rint(numbers)
        wrong = ~((np.abs(numbers - rounded) < 1e-8) & (np.abs(numbers) < 2**53))
        if wrong.any():
            raise at.error(f"{self.quote(expression, value, wrong)}, but {role} must be a whole number.")
        return np.asarray(rounded, dtype=np.intp)

    def quote(self, expression: Expression, value: Value, wrong: Array) -> str:
        """Says what the first wrong element of a value is, and where it came from: `g[3] is 0`."""
        place = np.unravel_index(np.argmax(wrong), wrong.shape)
        number = f"{np.broadcast_to(value.node.value, wrong.shape)[place]:.10g}"
        if isinstance(expression, Name) and not self.is_counter(expression):
            flat = self.locate(expression).flat[..., 0]
            flat = flat.reshape(value.node.shape) if flat.size == value.node.size else flat
            element = self.lookup(expression).naming.element(np.broadcast_to(flat, wrong.shape)[place])
            return f"{element} is {number}"
        row = ((0,) * len(self.rows.shape) + place[: wrong.ndim - value.rank])[wrong.ndim - value.rank :]
        used = {name.name for name in mentions(expression) if name is not expression}
        counters = [
            f"{name} = {np.broadcast_to(values, self.rows.shape)[row]}"
            for name, values in self.rows.counters.items()
            if name in used
        ]
        subject = spell(expression) if mentions(expression) else "it"
        verb = "holds" if value.length > 1 else "is"
        return f"{subject} {verb} {number}" + (f" when {' and '.join(counters)}" if counters else "")

    def subscripts(self, reference: Name, shape: Shape | None, unknown: Collection[str] = ()) -> list[Value]:
        """For each axis, the positions along it, counted from 0."""
        indices = reference.indices or (None,) * len(shape or ())
        if shape is not None and len(indices) != len(shape):
            raise reference.at.error(
                f"{reference.name} is {describe(shape)}, but is given {len(indices)} subscript(s)."
            )
        found: list[Value] = []
        for axis, index in enumerate(indices):
            length = shape[axis] if shape else math.inf
            if index is None:
                found.append(Value(ex.as_node(np.arange(length)), 1))
            elif unknown and any(n.name in unknown and not self.is_counter(n) for n in values_read(index)):
                found.append(Value(ex.Symbol("unknown")))
            else:
                found.append(self._subscript(reference, index, length))
        return found

    def _subscript(self, reference: Name, index: Expression, length: float) -> Value:
        # Most subscripts are a number or a counter, which need no node to be checked.
        if isinstance(index, float) and index % 1 == 0 and 1 <= index <= min(length, 2**53 - 1):
            return Value(ex.Constant(np.asarray(int(index) - 1)))
        if isinstance(index, Name) and self.is_counter(index):
            counts = self.rows.counters[index.name]
            if counts.min() >= 1 and counts.max() <= length:
                return Value(ex.Constant(counts - 1))
        value = self.value(index)
        if value.rank > 1:
            with reported_at(reference.at, f"a subscript of {reference.name}"):
                value = Value(value.with_rank(1), 1)
        if not value.length:
            raise reference.at.error(f"the subscript {spell(index)} of {reference.name} selects nothing.")
        if value.node.symbols:
            self._check_random_subscript(reference, index, value.node, length)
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

    def _check_random_subscript(self, reference: Name, index: Expression, node: Node, length: float) -> None:
        subject = f"{spell(index)} is a subscript of {reference.name}"
        if source := continuous_source(node):
            raise reference.at.error(f"{subject}, so it must be a whole number, but {source} is continuous.")
        # Only a variable's own range is exact: that of a function of it may be too wide.
        pieces = self.lookup(index).pieces if isinstance(index, Name) else []
        if pieces and all(piece.relation.stochastic for piece in pieces):
            for end in node.bounds:
                if abs(end) < HUGE and not 1 <= end <= length:
                    raise reference.at.error(
                        f"{subject}, and can be {end:g}, but they run from 1 to {length}."
                    )

    def locate(self, reference: Name, unknown: Collection[str] = ()) -> Location:
        """Where a reference points. A subscript that mentions an `unknown` name might be anything."""
        shape = as_subscripted(self.lookup(reference).shape, reference)
        if reference.indices in (None, (None,) * len(shape)):
            return Location(ex.positions(shape)[..., None], len(shape), None)
        return flatten(self.subscripts(reference, shape, unknown), shape, reference)


def as_subscripted(shape: Shape, reference: Name) -> Shape:
    """A scalar may be taken for an array of one, and a one-column matrix for a vector."""
    if reference.indices is None or len(reference.indices) == len(shape):
        return shape
    loose = squeezed(shape) or (1,) * len(reference.indices)
    return loose if len(reference.indices) == len(loose) else shape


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
            _check_size(flat.shape, positions.shape, reference)
            flat = flat + stride * positions
            continue
        index = subscript.shaped(own).node
        if len(subscripts) > 1:
            index = within(index, shape[axis])
        choice = index if choice is None else choice * shape[axis] + index
        choices = np.add.outer(choices, stride * np.arange(shape[axis])).ravel()
    _check_size(flat.shape, choices.shape, reference)
    return Location(flat + choices, rank, None if choice is None else Value(choice, rank))


def _check_size(shape: Shape, other: Shape, reference: Name) -> None:
    """Of two arrays that are about to be broadcast together."""
    if math.prod(shape) * math.prod(other) > limits.ELEMENTS.most:
        with reported_at(reference.at):
            limits.ELEMENTS.check(math.prod(np.broadcast_shapes(shape, other)), reference.name)
