"""The solution of a system for each subject, at the ends of a sequence of intervals."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from tractable.expressions import intervals, layout, linalg
from tractable.expressions.backends import Backend, Kernel
from tractable.expressions.evaluate import Program
from tractable.expressions.loops import Map, map_over, scan
from tractable.expressions.node import Array, Node, Operand, Symbol, as_node, substitute, walk
from tractable.expressions.ode.solver import Accuracy, Interval, Progress, across
from tractable.expressions.ode.system import System

_STEPS_AN_INTERVAL = 40  # an allowance, besides those of the whole solve
_USUAL_STEPS = 3  # in an interval, to count work by
_VARYING = 4  # the arguments with a row for each subject
_TIMES, _JUMPS, _UNKNOWNS, _KNOWNS, _ACCURACY = range(5)
_CALL_TIME = 1e5  # nanoseconds, to enter native code from NumPy

Compiler: TypeAlias = Callable[[Program], Kernel | None]
"""Gives `compute(values, results)` for a batch of points, or None where there is no native code."""


class _Solver:
    """The body of the loop over subjects. It is built once, however the arguments are rewritten."""

    def __init__(self, system: System, intervals_count: int, compiler: Compiler) -> None:
        self.system = system
        self._compiled = cache(lambda output: compiler(Program(self.parameters, [output])))
        self._lock = threading.Lock()
        shapes = [(intervals_count, x.size) for x in (system.state, system.unknowns, system.knowns)]
        self.parameters = tuple(
            Symbol("item", shape, intervals.ANYTHING) for shape in [(intervals_count + 1,), *shapes, (2,)]
        )

    def compiled(self, output: Node) -> Kernel | None:
        """Once, though the threads of a batch all ask at the same time."""
        with self._lock:
            return self._compiled(output)

    @cached_property
    def values(self) -> Node:
        return self._history(False, lambda end: [end.state, end.steps])

    @cached_property
    def slopes(self) -> Node:
        """For each interval, the derivatives of its last state by its first and by the unknowns."""
        history = self._history(True, lambda end: [end.slopes])
        return layout.reshape(history, (history.shape[0], self.system.state.size, -1))

    def _history(self, with_slopes: bool, wanted: Callable[[Progress], list[Node]]) -> Node:
        times, jumps, unknowns, knowns, accuracy = self.parameters
        first = Progress.starting(self.system, times[0], with_slopes)
        most_steps = accuracy[1] + _STEPS_AN_INTERVAL * jumps.shape[0]

        def step(packed: Node, end: Node, jump: Node, *parameters: Node) -> Node:
            now = first.unpacked(packed)
            now = now._replace(state=now.state + jump, slopes=first.slopes)
            interval = Interval(end, parameters[0], parameters[1], accuracy[0], most_steps)
            return layout.join(across(self.system, now, interval))

        packed = layout.join(first)
        history = scan(step, packed, [times[1:], jumps, unknowns, knowns])
        columns = layout.join(wanted(first.unpacked(as_node(np.arange(packed.size)))))
        return history[:, columns.value.astype(int)]


class _Solve(Map):
    """Even amid NumPy it runs as native code, since a few solves under NumPy take as long as compiling."""

    detail: Any
    compiles_itself = True

    def kernel(self, backend: Backend) -> Kernel:
        interpreted, (output, parameters, _, solver) = super().kernel, self.detail
        if not backend.is_numpy:
            return interpreted(backend)

        def run(*values: Any) -> Any:
            if (compute := solver.compiled(output)) is None:
                return interpreted(backend)(*values)
            values = (*values[:_VARYING], values[_ACCURACY][..., None, :])
            batch = layout.common_shape(*(x.shape[: x.ndim - p.ndim] for x, p in zip(values, parameters)))
            result = np.empty((math.prod(batch), *output.shape))
            wide = [np.broadcast_to(x, batch + p.shape) for x, p in zip(values, parameters)]
            compute([x.reshape(len(result), *p.shape) for x, p in zip(wide, parameters)], [result])
            return result.reshape(batch + output.shape)

        return run

    @property
    def work(self) -> float:
        return _USUAL_STEPS * super().work

    @property
    def overhead(self) -> float:
        return _CALL_TIME


class Solution(_Solve):
    """Of shape `(subjects, intervals, states + 1)`. The last column counts the steps so far."""

    @classmethod
    def of(
        cls,
        system: System,
        times: Node,
        jumps: Node,
        unknowns: Node,
        knowns: Node,
        accuracy: Accuracy,
        compiler: Compiler,
    ) -> Solution:
        """`times` has a row for each subject, and the other arrays a row for each of its intervals.

        The state is zero at first, and `jumps` are added to it as each interval begins.
        """
        solver = _Solver(system, jumps.shape[1], compiler)
        node = cls.make(
            (times, jumps, unknowns, knowns, as_node(accuracy)),
            (times.shape[0], *solver.values.shape),
            (solver.values, solver.parameters, _VARYING, solver),
        )
        return node  # type: ignore[return-value]

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy(*self.args[_ACCURACY].value.tolist())

    @property
    def times(self) -> Array:
        """At which it stops, in a row for each subject."""
        return self.args[_TIMES].value

    def share_of_steps(self) -> Node:
        """Of those that it may take, the most that any subject took."""
        most = self.args[_ACCURACY][1] + _STEPS_AN_INTERVAL * self.shape[1]
        return self[:, -1, -1] / most

    def pullback(self, cotangent: Node, position: int) -> Node:
        if position not in (_JUMPS, _UNKNOWNS):
            return as_node(np.zeros(self.args[position].shape))
        if cotangent not in self._adjoints:
            solver, size = self.detail[3], self.shape[-1] - 1
            shape = (self.shape[0], *solver.slopes.shape)
            slopes = _Solve.make(self.args, shape, (solver.slopes, solver.parameters, _VARYING, solver))
            self._adjoints[cotangent] = map_over(_backwards, [slopes, cotangent[..., :size]])
        adjoints, size = self._adjoints[cotangent], self.shape[-1] - 1
        return adjoints[..., :size] if position == _JUMPS else adjoints[..., size:]

    @cached_property
    def _adjoints(self) -> dict[Node, Node]:
        return {}

    def propagate(self, *bounds: intervals.Interval) -> intervals.Interval:
        return intervals.ANYTHING


def _backwards(slopes: Node, cotangents: Node) -> Node:
    """For each interval, the derivative by its first state and its unknowns, through all later ones."""

    def step(later: Node, slope: Node, cotangent: Node) -> Node:
        return linalg.matvec(layout.matrix_transpose(slope), later[: cotangent.size] + cotangent)

    return scan(step, np.zeros(slopes.shape[-1]), [slopes[::-1], cotangents[::-1]])[::-1]


def solutions_in(nodes: Iterable[Node]) -> list[Solution]:
    """Those that are random, each after any that it reads."""
    return [node for node in walk(nodes, lambda node: node.symbols) if isinstance(node, Solution)]


def with_accuracy(nodes: Iterable[Node], change: Callable[[Accuracy], Operand]) -> dict[Any, Node]:
    """For `substitute`: each solution under the nodes, with its accuracy changed."""
    changed: dict[Any, Node] = {}
    for node in solutions_in(nodes):
        args = substitute(node.args[:_ACCURACY], changed)
        changed[node] = node.rebuild(*args, as_node(change(node.accuracy)))
    return changed
