"""Deterministic pieces that read their own earlier elements, as one scan.

The state of the scan is a window on the results of the last few steps, newest first.
"""

from __future__ import annotations

import math

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.expressions import Array, Node, Symbol, intervals
from tractable.frontends.bugs.arrays import Lookup, Piece
from tractable.frontends.bugs.ordering import Reads
from tractable.frontends.bugs.scheduling import Steps
from tractable.frontends.bugs.scope import Scope, values_read
from tractable.frontends.bugs.syntax import Expression, Name, reported_at
from tractable.frontends.bugs.values import Rows, Value


class Recursion:
    def __init__(self, steps: Steps, reads: Reads, lookup: Lookup) -> None:
        self.steps, self.lookup = steps, lookup
        self.names = {piece.name for piece in steps}
        self.length = 1 + max(int(step.max()) for step in steps.values())
        self.tables: dict[Piece, Array] = {}
        """The rows that a piece computes in each step, padded with -1."""
        self.slots: dict[Piece, Array] = {}
        """Where each element lies among the results of its step."""
        self.width = 0
        for piece, step in steps.items():
            order = np.argsort(step, kind="stable")
            place = np.empty_like(step)
            place[order] = np.arange(len(step)) - np.searchsorted(step[order], step[order])
            self.tables[piece] = np.full((self.length, place.max() + 1), -1)
            self.tables[piece][step, place] = np.arange(len(step))
            per_row = math.prod(piece.own)
            self.slots[piece] = self.width + per_row * place[:, None] + np.arange(per_row)
            self.width += per_row * (int(place.max()) + 1)
        lags = [
            (steps[piece][link.rows] - steps[link.source][link.source_rows]).max()
            for piece in steps
            for link in reads[piece]
            if link.source in steps
        ]
        size = self.width * max(1, int(max(lags)))
        with reported_at(next(iter(steps)).relation.target.at):
            limits.ELEMENTS.check(size * self.length, "this recursion")
        self.window = Symbol("window", (size,), intervals.ANYTHING)
        self.results: list[Node] = []
        self.sequences: dict[Symbol, Node] = {}

    def solve(self) -> None:
        """Set the node of every piece."""
        for piece in self.steps:
            self.results.append(_StepScope(self, piece).definition(piece))
        state = ex.join([*self.results, self.window])[: self.window.size]
        self.item(ex.as_node(np.arange(self.length)))
        history = ex.scan(
            lambda *values: ex.substitute([state], dict(zip([self.window, *self.sequences], values)))[0],
            np.ones(self.window.shape),
            list(self.sequences.values()),
        )
        for piece, step in self.steps.items():
            piece.node = ex.take(
                history, (step[:, None] * self.window.size + self.slots[piece]).reshape(piece.places.shape)
            )

    def item(self, sequence: Node) -> Node:
        """The current step's item of a sequence."""
        numbers = ex.numeric(sequence)
        symbol = Symbol("item", sequence.shape[1:], numbers.bounds)
        self.sequences[symbol] = ex.broadcast(numbers, (self.length, *symbol.shape))
        return symbol


class _StepScope(Scope):
    """The rows of one piece in one step. What does not recur is computed for all steps beforehand."""

    def __init__(self, recursion: Recursion, piece: Piece) -> None:
        self.recursion, self.table = recursion, recursion.tables[piece]
        super().__init__(recursion.lookup, Rows(self.table.shape[1:], {}))
        self.all_steps = Scope(recursion.lookup, piece.rows.pick(np.maximum(self.table, 0)))

    def value(self, expression: Expression) -> Value:
        if getattr(expression, "name", "") == ":" or not self._recurs(expression):
            value = self.all_steps.value(expression)
            return Value(self.recursion.item(value.node), value.rank) if len(value.rows) == 2 else value
        if not isinstance(expression, Name):
            return super().value(expression)
        if any(self._recurs(index) for index in expression.indices or ()):
            return self._at_recurring_subscript(expression)
        flat, rank, choice = self.all_steps.locate(expression)
        choices = self._read(expression, np.broadcast_to(flat, self.table.shape + flat.shape[-1 - rank :]))
        if choice is None:
            return Value(choices[..., 0], rank)
        return Value(
            ex.select(choices, self.recursion.item(choice.node) if len(choice.rows) == 2 else choice.node),
            rank,
        )

    def _recurs(self, expression: Expression | None) -> bool:
        read = (name for name in values_read(expression) if not self.all_steps.is_counter(name))
        return any(name.name in self.recursion.names for name in read)

    def _at_recurring_subscript(self, reference: Name) -> Value:
        """As in `state[t] <- next[state[t - 1], input[t]]`."""
        if reference.name in self.recursion.names:
            raise reference.at.error(f"a subscript of {reference.name} cannot come from its own recursion.")
        return super().value(reference)

    def _read(self, reference: Name, flat: Array) -> Node:
        recursion, array = self.recursion, self.lookup(reference)
        known = sum(result.size for result in recursion.results)
        padding = np.broadcast_to(
            (self.table < 0).reshape(self.table.shape + (1,) * (flat.ndim - 2)), flat.shape
        )
        now = np.arange(len(flat)).reshape(-1, *[1] * (flat.ndim - 1))
        position, inside = np.zeros(flat.shape, dtype=np.intp), np.zeros(flat.shape, dtype=bool)
        for number, source in enumerate(array.pieces):
            if source in recursion.steps and (mine := (array.owner[flat] == number) & ~padding).any():
                offset = np.where(mine, array.offset[flat], 0)
                lag = now - recursion.steps[source][offset // math.prod(source.own)]
                slot = recursion.slots[source].flat[offset] + (lag > 0) * (
                    known + (lag - 1) * recursion.width
                )
                position, inside = np.where(mine, slot, position), inside | mine
        pool = ex.join([*recursion.results, recursion.window])
        usual = position.max(0)
        if (position == usual)[inside].all():
            value = ex.take(pool, usual)
        else:
            value = ex.select(pool, recursion.item(ex.as_node(position)))
        outside = ~inside & ~padding
        if not outside.any():
            return value
        others = array.read(np.where(outside, flat, flat[outside][0]), reference)
        return ex.where(recursion.item(ex.as_node(outside)), recursion.item(others), value)
