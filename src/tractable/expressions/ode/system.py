"""The equations of one subject, taken from rates that are written for all subjects at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tractable.expressions import algebra, intervals, layout, sums
from tractable.expressions.gradient import gradient
from tractable.expressions.linalg import MatMul
from tractable.expressions.loops import map_over
from tractable.expressions.node import Array, Node, Symbol, as_node, substitute, walk

_MOST_WRITTEN_OUT = 8  # rows of a Jacobian; more are computed in a loop


class CoupledError(Exception):
    """The rates of one subject cannot be computed apart from those of the others."""


@dataclass(frozen=True, eq=False)
class System:
    """`rates` is a vector like `state`, and reads only these symbols."""

    rates: Node
    time: Symbol
    state: Symbol
    unknowns: Symbol
    """A vector of all that is random and does not change with time."""
    knowns: Symbol
    """A vector of the data that differ between subjects."""

    @cached_property
    def jacobian(self) -> Node:
        return jacobian(self.rates, [self.state])

    def at(self, node: Node, time: Node, state: Node) -> Node:
        return substitute([node], {self.time: time, self.state: state})[0]

    def with_inflow(self, places: Array, is_random: bool) -> System:
        """With a constant added to the rates of these states. The constants follow its other parameters."""
        old = self.unknowns if is_random else self.knowns
        new = vector(old.name, old.size + len(places))
        (rates,) = substitute([self.rates], {old: new[: old.size]})
        inflows = dict(zip(places.tolist(), range(old.size, new.size)))
        rates = layout.join(
            [rates[k] + new[inflows[k]] if k in inflows else rates[k] for k in range(rates.size)]
        )
        return (
            replace(self, rates=rates, unknowns=new) if is_random else replace(self, rates=rates, knowns=new)
        )


def vector(name: str, size: int) -> Symbol:
    return Symbol(name, (size,), intervals.ANYTHING)


def jacobian(outputs: Node, inputs: list[Symbol], most_written_out: int = _MOST_WRITTEN_OUT) -> Node:
    """A row for each element of a vector, with a column for each element of the inputs."""
    if outputs.size <= most_written_out:
        return layout.stack([layout.join(gradient(outputs[k], inputs)) for k in range(outputs.size)])
    return map_over(
        lambda unit: layout.join(gradient(sums.sum_over(unit * outputs), inputs)), [np.eye(outputs.size)]
    )


def as_one_system(rates: Node, time: Symbol, state: Symbol) -> tuple[System, Node, Node]:
    """The system of all elements together, and one row each of its unknowns and knowns."""
    inner = frozenset([time, state])
    inside = walk([rates], lambda node: not inner.isdisjoint(node.symbols))
    candidates = dict.fromkeys([rates, *(arg for node in inside for arg in node.args)])
    outer = [node for node in candidates if node.symbols and inner.isdisjoint(node.symbols)]
    values = layout.join(outer)
    flat, unknowns = vector("state", state.size), vector("unknowns", values.size)
    parts = layout.split(unknowns, [node.shape for node in outer])
    replacements = {x: algebra.condition(part) if x.is_condition else part for x, part in zip(outer, parts)}
    (rates,) = substitute([rates], {**replacements, state: layout.reshape(flat, state.shape)})
    system = System(layout.ravel(rates), time, flat, unknowns, vector("knowns", 0))
    return system, values[None], as_node(np.empty((1, 0)))


def by_subject(rates: Node, time: Symbol, state: Symbol, places: Array) -> tuple[System, Node, Node]:
    """One subject's system, and a row for each subject of its unknowns and of its knowns.

    `places` has a column for each subject, with the flat positions of its states. Raises CoupledError.
    """
    flat = vector("state", len(places))
    separation = _Separation(time, state, {row.tobytes(): flat[k] for k, row in enumerate(places)})
    own = layout.join([separation.element(rates, row) for row in places])
    vectors, tables, replacements = [], [], dict[Symbol, Node]()
    for name, is_known in (("unknowns", False), ("knowns", True)):
        columns = {x: column for column, x in separation.parameters.items() if column.fixed == is_known}
        vectors.append(vector(name, len(columns)))
        tables.append(layout.stack([*columns.values()], -1) if columns else as_node(places.T[:, :0]))
        replacements |= {symbol: vectors[-1][k] for k, symbol in enumerate(columns)}
    return System(substitute([own], replacements)[0], time, flat, *vectors), tables[0], tables[1]


class _Separation:
    """Rewrites elements of an array, one for each subject, as one function of a subject's own numbers."""

    def __init__(self, time: Symbol, state: Symbol, states: Mapping[bytes, Node]) -> None:
        self._time, self._inner = time, frozenset([time, state])
        self._done: dict[tuple[Node, bytes], Node] = {(state, key): x for key, x in states.items()}
        self.parameters: dict[Node, Symbol] = {}
        """What does not change with time, for all subjects, and the symbol that stands for it."""

    def element(self, node: Node, index: Array) -> Node:
        if (key := (node, index.tobytes())) not in self._done:
            is_constant = self._inner.isdisjoint(node.symbols)
            self._done[key] = self._parameter(node, index) if is_constant else self._computed(node, index)
        return self._done[key]

    def _parameter(self, node: Node, index: Array) -> Node:
        column = algebra.numeric(layout.take(node, index))
        if column.fixed and (column.value == column.value[0]).all():
            return as_node(float(column.value[0]))
        return self.parameters.setdefault(column, Symbol("parameter", (), column.bounds))

    def _computed(self, node: Node, index: Array) -> Node:
        def spread(arg: Node) -> Node:
            return self.element(arg, np.broadcast_to(layout.positions(arg.shape), node.shape).flat[index])

        def line(arg: Node, places: Array) -> Node:
            """Given the positions in the argument that each element of the node reads, along a last axis."""
            lines = np.broadcast_to(places, (*node.shape, places.shape[-1])).reshape(node.size, -1)
            return layout.join([self.element(arg, column) for column in lines[index].T])

        if node is self._time:
            return node
        if isinstance(node, algebra.Elementwise):
            return node.rebuild(*map(spread, node.args))
        if isinstance(node, layout.Rearrangement):
            return self.element(node.args[0], node.sources().flat[index])
        if isinstance(node, layout.Join):
            owners = np.searchsorted(node.edges, index, side="right") - 1
            if (owners == owners[0]).all():
                return self.element(node.args[owners[0]], index - node.edges[owners[0]])
        places = [layout.positions(arg.shape) for arg in node.args]
        if isinstance(node, sums.Reduction):
            return node.make((line(node.args[0], np.moveaxis(places[0], node.detail, -1)),), (), -1)
        if isinstance(node, layout.Select):
            return layout.select(line(node.args[0], places[0]), spread(node.args[1]))
        if isinstance(node, MatMul):
            left, right = places[0][..., None, :], places[1].swapaxes(-1, -2)[..., None, :, :]
            return sums.sum_over(line(node.args[0], left) * line(node.args[1], right))
        raise CoupledError
