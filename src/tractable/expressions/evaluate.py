"""The one evaluator: expressions as a straight-line program, run by NumPy or traced by JAX."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tractable import runtime
from tractable.expressions.backends import NUMPY, Backend, Kernel
from tractable.expressions.node import Array, Node, Symbol, in_order, walk

_WORTH_REUSING = 16  # elements
STEP_OVERHEAD = 1500.0
"""Rough nanoseconds that NumPy spends on a step before it touches an element."""


class Program:
    """Computes `outputs` from values of `inputs`, each of shape `(*batch, *symbol.shape)`."""

    is_on_host = True
    """False if it runs on a GPU."""

    def __init__(self, inputs: Sequence[Symbol], outputs: Sequence[Node], backend: Backend = NUMPY) -> None:
        self.inputs, self.outputs, self.backend = tuple(inputs), tuple(outputs), backend
        self.nodes = walk(outputs, lambda node: node.args and not node.fixed)
        last_use = {arg: step for step, node in enumerate(self.nodes) for arg in node.args}
        last_use.update(dict.fromkeys(outputs, len(self.nodes)))
        viewed = {arg for node in self.nodes if not node.owns_value for arg in node.args}
        fixed = [node for node in last_use if node.fixed]
        self.constants: list[Any] = [node.value for node in fixed]
        slot: dict[Node, int] = {node: i for i, node in enumerate([*inputs, *fixed])}
        # Reusing a slot frees its array at once, which keeps the working set in the cache.
        free: list[int] = []
        self._steps: list[tuple[Kernel, tuple[int, ...], int]] = []
        self._blanks: list[None] = []
        for step, node in enumerate(self.nodes):
            sources = tuple([slot[arg] for arg in node.args])
            for arg, source in zip(node.args, sources):
                if last_use[arg] == step and source not in free:
                    free.append(source)
            if not free:
                free.append(len(inputs) + len(fixed) + len(self._blanks))
                self._blanks.append(None)
            kernel = node.kernel(backend)
            if backend.is_numpy and node.size >= _WORTH_REUSING:
                spent = [last_use[arg] == step and arg.owns_value and arg not in viewed for arg in node.args]
                kernel = node.overwriting(spent, kernel)
            self._steps.append((kernel, sources, free[-1]))
            slot[node] = free.pop()
        self._results = [slot[node] for node in outputs]

    def __call__(self, *values: Any, constants: Sequence[Any] | None = None) -> list[Any]:
        """Outputs that depend on no batched input come back without batch axes.

        Under JAX, pass the traced counterparts of `self.constants`, so that compiled code serves new data.
        """
        runtime.checkpoint()
        slots = [*values, *(self.constants if constants is None else constants), *self._blanks]
        for kernel, sources, destination in self._steps:
            if len(sources) == 1:
                slots[destination] = kernel(slots[sources[0]])
            elif len(sources) == 2:
                slots[destination] = kernel(slots[sources[0]], slots[sources[1]])
            else:
                slots[destination] = kernel(*[slots[source] for source in sources])
        return [slots[result] for result in self._results]

    @cached_property
    def footprint(self) -> int:
        """The largest array for one point."""
        return max((node.footprint for node in self.nodes), default=1)

    @cached_property
    def length(self) -> int:
        """The number of its nodes, with those in the bodies of its loops."""
        return sum(node.body.length if hasattr(node, "body") else 1 for node in self.nodes)

    @cached_property
    def work(self) -> float:
        """Rough nanoseconds for each point of a large batch."""
        return sum(node.work for node in self.nodes)

    @cached_property
    def overhead(self) -> float:
        """Rough nanoseconds for a call under NumPy, however small the batch."""
        return float(sum(getattr(node, "overhead", STEP_OVERHEAD) for node in self.nodes))

    @cached_property
    def reading_time(self) -> float:
        """Rough nanoseconds to read its large matrices, which all the points of a call share."""
        return float(sum(getattr(node, "reading_time", 0) for node in self.nodes))

    def filling_batch(self, share: float, least: int, most: int) -> int:
        """A power of two: the points whose arithmetic comes to this share of the cost of the calls."""
        count = 2 ** math.ceil(math.log2(max(share * self.overhead / max(self.work, 1), 1)))
        return int(np.clip(count, least, most))

    @property
    def is_opaque(self) -> bool:
        """Whether some step runs only under NumPy."""
        return any(node.opaque for node in self.nodes)

    def expect(self, points: int, calls: int) -> None:
        """Tells it of the use to come, for which a subclass may prepare."""

    def batched(self, count: int, *values: Array) -> list[Array]:
        """Run under NumPy on `count` points, in chunks that fit the cache and on all cores if that pays."""
        results = [np.empty((count, *node.shape)) for node in self.outputs]
        runtime.count_work(self.overhead + count * self.work)

        def run(chunk: slice) -> None:
            with np.errstate(all="ignore"):
                for result, part in zip(results, self(*[value[chunk] for value in values])):
                    result[chunk] = part

        if count * self.footprint > runtime.CACHE_ELEMENTS:
            self.in_chunks(run, count)
        elif count:
            run(slice(None))
        return results

    def in_chunks(self, run: Callable[[slice], None], count: int, calls: int = 1) -> None:
        """Share `count` points out to `run`, which calls this program `calls` times on each slice."""
        # A node may take more steps on a large batch, to spare arithmetic.
        overhead = self.overhead + sum(getattr(node, "batch_overhead", 0) for node in self.nodes)
        is_serial = any(getattr(node, "is_serial", False) for node in self.nodes)
        with runtime.one_thread() if is_serial else contextlib.nullcontext():
            runtime.in_chunks(
                run, count, self.footprint, calls * self.work, calls * overhead, calls * self.reading_time
            )


def program_for(inputs: Sequence[Symbol], outputs: Sequence[Node], kind: type[Program] = Program) -> Program:
    """One that owes nothing to the data is a plain `Program`, and is kept for the next fit."""
    is_general = all(node.is_general for node in outputs)
    return (_kept_program if is_general else kind)(tuple(inputs), tuple(outputs))


_kept_program = lru_cache(maxsize=256)(Program)


def evaluate(
    outputs: Sequence[Node], values: Mapping[Symbol, Array], count: int, kind: type[Program] = Program
) -> list[Array]:
    """The outputs at `count` points, given each symbol's values with the points along the first axis."""
    inputs = in_order(frozenset().union(*(node.symbols for node in outputs)))
    program, arrays = program_for(inputs, outputs, kind), [values[symbol] for symbol in inputs]
    if all(isinstance(x, np.ndarray) for x in arrays):
        return program.batched(count, *arrays)
    # Draws that are made only when read are too many to hold at once.
    step = min(getattr(x, "rows_at_once", count) for x in arrays)
    results = [np.empty((count, *node.shape)) for node in outputs]
    for start in range(0, count, step):
        parts = program.batched(min(step, count - start), *[x[start : start + step] for x in arrays])
        for result, part in zip(results, parts):
            result[start : start + step] = part
    return results
