"""Nodes that run a body many times: in sequence (`scan`, `repeat`) or side by side (`map_over`)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tractable.expressions import algebra, intervals, layout, sums
from tractable.expressions.affine import not_affine_in
from tractable.expressions.backends import Backend, Kernel
from tractable.expressions.evaluate import STEP_OVERHEAD, Program, evaluate
from tractable.expressions.gradient import gradient
from tractable.expressions.intervals import Interval
from tractable.expressions.node import Array, Node, Operand, Symbol, as_node, substitute, walk
from tractable.expressions.recurrences import accumulate


class Loop(Node):
    """`detail` holds the body, its parameters (one for each argument) and how many of those vary."""

    detail: tuple[Node, tuple[Symbol, ...], int]

    @classmethod
    def may_be_kept(cls) -> bool:
        return False

    @cached_property
    def body(self) -> Program:
        return Program(self.detail[1], [self.detail[0]])

    def body_under(self, backend: Backend) -> Kernel:
        program = Program(self.detail[1], [self.detail[0]], backend)
        constants = [backend.xp.asarray(constant) for constant in program.constants]
        return lambda *values: program(*values, constants=constants)[0]

    def body_pullback(self, position: int, cotangents: Node, varying: Sequence[Node]) -> Node:
        """Each iteration's share of the derivative by one argument."""
        output, parameters, count = self.detail

        def share(cotangent: Node, *values: Node) -> Node:
            derivative = gradient(output, [parameters[position]], cotangent)
            return substitute(derivative, dict(zip(parameters, (*values, *self.args[count:]))))[0]

        shares = map_over(share, [cotangents, *varying])
        return shares if position < count else sums.sum_over(shares, 0)

    @property
    def work(self) -> float:
        return self.shape[0] * self.body.work


class Map(Loop):
    """The iterations become one more batch axis of the body."""

    def kernel(self, backend: Backend) -> Kernel:
        xp, body, count = backend.xp, self.body_under(backend), self.detail[2]

        def run(*values: Any) -> Any:
            shared = [xp.expand_dims(x, -arg.ndim - 1) for x, arg in zip(values[count:], self.args[count:])]
            result = body(*values[:count], *shared)
            return xp.broadcast_to(result, np.broadcast_shapes(result.shape, self.shape))

        return run

    def pullback(self, cotangent: Node, position: int) -> Node:
        return self.body_pullback(position, cotangent, self.args[: self.detail[2]])

    def propagate(self, *bounds: Interval) -> Interval:
        return self.detail[0].bounds

    @property
    def footprint(self) -> int:
        return self.shape[0] * self.body.footprint

    @property
    def overhead(self) -> float:
        return self.body.overhead


class Scan(Loop):
    """The first argument is the initial state, and the value is every later one."""

    def kernel(self, backend: Backend) -> Kernel:
        if backend.is_numpy and self._coefficients is not None:
            return self._linear_kernel(self._coefficients)
        xp, body, count = backend.xp, self.body_under(backend), self.detail[2]
        state_shape = self.shape[1:]

        def run(*values: Any) -> Any:
            batch = layout.common_shape(*(x.shape[: x.ndim - arg.ndim] for x, arg in zip(values, self.args)))
            state, shared = xp.broadcast_to(values[0], batch + state_shape), values[count:]
            sequences = [xp.moveaxis(x, -arg.ndim, 0) for x, arg in zip(values[1:count], self.args[1:])]
            if backend.is_numpy:
                sequences = [_by_step(x, arg.ndim) for x, arg in zip(sequences, self.args[1:])]
                states = _by_step(np.broadcast_to(state, (self.shape[0], *state.shape)), self.ndim)
                state = states[0].copy("K")
                for step, items in enumerate(zip(*sequences)):
                    states[step] = state = body(state, *items, *shared)
            else:
                from jax import lax

                def advance(state: Any, items: Any) -> tuple[Any, Any]:
                    state = xp.broadcast_to(body(state, *items, *shared), state.shape)
                    return state, state

                states = lax.scan(advance, state, sequences)[1]
            return xp.moveaxis(states, 0, len(batch))

        return run

    @cached_property
    def _coefficients(self) -> Program | None:
        """The slope and offset of a step, if the state is one number and the step is affine in it."""
        output, parameters, _ = self.detail
        if self.size != self.shape[0] or not_affine_in(output, frozenset(parameters[:1])):
            return None
        state = parameters[0]
        parts = substitute([*gradient(output, [state]), output], {state: as_node(np.zeros(state.shape))})
        return Program(parameters[1:], [layout.reshape(part, ()) for part in parts])

    def _linear_kernel(self, coefficients: Program) -> Kernel:
        count, length = self.detail[2], self.shape[0]

        def run(*values: Any) -> Any:
            batch = layout.common_shape(*(x.shape[: x.ndim - arg.ndim] for x, arg in zip(values, self.args)))
            # Time becomes the first batch axis, so that each step works on contiguous points.
            items = [
                np.moveaxis(x.reshape((1,) * (len(batch) + arg.ndim - x.ndim) + x.shape), len(batch), 0)
                for x, arg in zip(values[1:count], self.args[1:])
            ]
            slopes, offsets = coefficients(*items, *values[count:])
            states = np.array(np.broadcast_to(offsets, (length, *batch)), order="C")
            slopes = np.broadcast_to(slopes, states.shape)
            states[0] += slopes[0] * layout.reshape_core(values[0], self.ndim - 1, ())
            accumulate(states, slopes)
            return np.moveaxis(states, 0, -1).reshape(batch + self.shape)

        return run

    def pullback(self, cotangent: Node, position: int) -> Node:
        before = layout.concatenate([self.args[0][None], self[:-1]])
        varying = [before, *self.args[1 : self.detail[2]]]
        if cotangent not in self._adjoints:
            self._adjoints[cotangent] = self._run_backwards(cotangent, varying)
        adjoints = self._adjoints[cotangent]
        return (
            adjoints[0] if position == 0 else self.body_pullback(position, cotangent + adjoints[1:], varying)
        )

    @cached_property
    def _adjoints(self) -> dict[Node, Node]:
        return {}

    def _run_backwards(self, cotangent: Node, varying: list[Node]) -> Node:
        """The derivative by each state, the initial one first, through all later steps."""
        output, parameters, count = self.detail

        def step(later: Node, direct: Node, *values: Node) -> Node:
            derivative = gradient(output, parameters[:1], later + direct)
            return substitute(derivative, dict(zip(parameters, (*values, *self.args[count:]))))[0]

        zero = np.zeros(self.shape[1:])
        backwards = scan(step, zero, [sequence[::-1] for sequence in (cotangent, *varying)])
        return layout.concatenate([backwards[::-1], zero[None]])

    @property
    def footprint(self) -> int:
        # Large chunks amortise the steps, and only one step's arrays need to be in the cache.
        return max(self.body.footprint, self.size // (16 if self._coefficients is None else 1))

    @property
    def overhead(self) -> float:
        if self._coefficients is not None:
            return self.body.overhead + 4 * STEP_OVERHEAD * self.shape[0].bit_length()
        return self.shape[0] * self.body.overhead


class Repeat(Loop):
    """The first argument is the initial state, and the value has one row: the last state."""

    def kernel(self, backend: Backend) -> Kernel:
        xp, body = backend.xp, self.body_under(backend)

        def run(*values: Any) -> Any:
            batch = layout.common_shape(*(x.shape[: x.ndim - arg.ndim] for x, arg in zip(values, self.args)))
            state = xp.broadcast_to(values[0], batch + self.shape[1:])
            state = backend.while_loop(lambda x: x[..., 0] != 0, lambda x: body(x, *values[1:]), state)
            return state[..., None, :]

        return run

    def pullback(self, cotangent: Node, position: int) -> Node:
        raise NotImplementedError("a loop of unknown length must carry its derivatives in its state")

    @property
    def footprint(self) -> int:
        return self.body.footprint

    @property
    def overhead(self) -> float:
        return self.body.overhead


def _by_step(sequence: Array, rank: int) -> Array:
    """A copy with contiguous steps. NumPy is slow along short axes, so a large batch lies innermost."""
    if sequence.ndim != rank + 1 or sequence.shape[1] ** 2 <= sequence[0].size:
        return sequence.copy()
    return np.moveaxis(np.moveaxis(sequence, 1, -1).copy(), -1, 1)


def _close(kind: type[Loop], output: Node, parameters: list[Symbol], args: list[Node], length: int) -> Node:
    """Make the loop, with all that does not change between iterations computed once, outside it."""
    output, parameters, args = _with_tables(output, parameters, args, first=int(kind is not Map))
    inner = frozenset(parameters)
    inside = walk([output], lambda node: not inner.isdisjoint(node.symbols))
    candidates = dict.fromkeys([output, *(arg for node in inside for arg in node.args)])
    shared = [node for node in candidates if node.symbols and inner.isdisjoint(node.symbols)]
    numbers = [algebra.numeric(node) for node in shared]
    placeholders = [Symbol("shared", node.shape, node.bounds) for node in numbers]
    replacements = {
        node: algebra.condition(placeholder) if node.is_condition else placeholder
        for node, placeholder in zip(shared, placeholders)
    }
    (body,) = substitute([output], replacements)
    return kind.make(
        (*args, *numbers), (length, *body.shape), (body, (*parameters, *placeholders), len(args))
    )


def _with_tables(
    output: Node, parameters: list[Symbol], args: list[Node], first: int
) -> tuple[Node, list[Symbol], list[Node]]:
    """What depends on fixed sequences alone becomes one more fixed sequence."""
    fixed = {
        item: sequence.value for item, sequence in zip(parameters[first:], args[first:]) if sequence.fixed
    }
    mixed = walk([output], lambda node: not node.symbols <= fixed.keys())
    parts = [
        arg for node in mixed for arg in node.args if arg.symbols and arg.args and arg.symbols <= fixed.keys()
    ]
    parts = [part for part in dict.fromkeys(parts) if not part.is_condition]
    if not parts:
        return output, parameters, args
    tables = [as_node(table) for table in evaluate(parts, fixed, args[first].shape[0])]
    items = [Symbol("item", part.shape, table.bounds) for part, table in zip(parts, tables)]
    return substitute([output], dict(zip(parts, items)))[0], [*parameters, *items], [*args, *tables]


def _items(sequences: Sequence[Operand]) -> tuple[list[Node], list[Symbol]]:
    nodes = [algebra.numeric(sequence) for sequence in sequences]
    if len({node.shape[:1] for node in nodes}) != 1 or not nodes[0].ndim:
        raise ValueError(f"sequences must have one length, not shapes {[node.shape for node in nodes]}")
    return nodes, [Symbol("item", node.shape[1:], node.bounds) for node in nodes]


def map_over(function: Callable[..., Node], sequences: Sequence[Operand]) -> Node:
    """`function` of the items along the first axis of each sequence, stacked."""
    nodes, items = _items(sequences)
    return _close(Map, algebra.numeric(function(*items)), items, nodes, nodes[0].shape[0])


def scan(step: Callable[..., Node], initial: Operand, sequences: Sequence[Operand]) -> Node:
    """The states `step(previous state, *items)` along the first axis of the sequences."""
    nodes, items = _items(sequences)
    start = algebra.numeric(initial)
    state = Symbol("state", start.shape, intervals.ANYTHING)
    output = layout.broadcast(algebra.numeric(step(state, *items)), start.shape)
    return _close(Scan, output, [state, *items], [start, *nodes], nodes[0].shape[0])


def repeat(step: Callable[[Node], Node], initial: Node) -> Node:
    """Repeats `state = step(state)` until the vector's first element is zero, which the step must ensure."""
    state = Symbol("state", initial.shape, intervals.ANYTHING)
    return _close(Repeat, algebra.where(state[0], step(state), state), [state], [initial], 1)[0]
