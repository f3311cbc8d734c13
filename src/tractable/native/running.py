"""Compiled code as a `Program` and as a `Runner`: blocks of eight, shared among the cores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tractable import native, runtime
from tractable.expressions import Array, Program, Symbol
from tractable.expressions.procedures import Assign, For, Shared, Statement
from tractable.native.compiler import Compiled, aligned
from tractable.native.ir import LANES

if TYPE_CHECKING:
    from tractable.native.machine import Machine

_WORTH_THREADS = 5e5  # nanoseconds
_MOST_COPIED = 2**17  # numbers, into lanes and back, for one call


def _in_lanes(values: Array, *core: int) -> Array:
    """From `(points, ...)` to `(blocks, *core, lanes)`. Spare lanes repeat the last point."""
    whole, spare = divmod(len(values), LANES)
    blocks, values = aligned(whole + bool(spare), *core), values.reshape(len(values), *core)
    by_point = np.moveaxis(blocks, -1, 1)
    by_point[:whole] = values[: whole * LANES].reshape(whole, LANES, *core)
    if spare:
        by_point[-1, :spare], by_point[-1, spare:] = values[-spare:], values[-1]
    return blocks


def _by_point(blocks: Array, count: int, *shape: int) -> Array:
    return np.array(np.moveaxis(blocks, -1, 1), order="C").reshape(len(blocks) * LANES, *shape)[:count]


class NativeProgram:
    """Computes a program's outputs at a batch of points."""

    def __init__(self, program: Program, machine: Machine) -> None:
        self.inputs, self._cost = program.inputs, native.cost(program.work, program.overhead)
        self.outputs = [Symbol("output", node.shape) for node in program.outputs]
        self._count = Shared("blocks")
        body = [Assign(dict(zip(self.outputs, program.outputs)), program)]
        self.compiled = Compiled([For(self._count, body, [*self.inputs, *self.outputs])], machine)

    def batched(self, count: int, *values: Array) -> list[Array]:
        results = [np.empty((count, *symbol.shape)) for symbol in self.outputs]

        def run(part: slice) -> None:
            self.compute([x[part] for x in values], [result[part] for result in results])

        blocks = math.ceil(count / LANES)
        runtime.count_work(LANES * blocks * self._cost)
        parts = min(blocks, runtime.cores() if count * self._cost > _WORTH_THREADS else 1)
        edges = [LANES * (blocks * k // max(parts, 1)) for k in range(parts + 1)]
        runtime.in_parallel(run, list(map(slice, edges, edges[1:])))
        return results

    def compute(self, values: Sequence[Array], results: Sequence[Array]) -> None:
        """A chunk at a time, so that the copies in lanes stay small."""
        compiled, symbols = self.compiled, [*self.inputs, *self.outputs]
        workspace, count = aligned(compiled.size), len(results[0])
        step = LANES * math.ceil(_MOST_COPIED / LANES / max(sum(symbol.size for symbol in symbols), 1))
        for start in range(0, count, step):
            chunk, size = slice(start, start + step), min(step, count - start)
            blocks = math.ceil(size / LANES)
            inputs = [_in_lanes(x[chunk], symbol.size) for symbol, x in zip(self.inputs, values)]
            outputs = [aligned(blocks, symbol.size) for symbol in self.outputs]
            workspace[compiled.slots[self._count]] = blocks
            for symbol, table in zip(symbols, [*inputs, *outputs]):
                compiled.attach(workspace, symbol, table)
            compiled.run(workspace)
            for result, table in zip(results, outputs):
                result[chunk] = _by_point(table, size, *result.shape[1:])


class NativeRunner:
    """Each block of chains has a generator of its own, so its draws do not depend on the cores."""

    def __init__(
        self, body: Sequence[Statement], chains: int, rng: np.random.Generator, machine: Machine
    ) -> None:
        self.compiled, self.chains = Compiled(body, machine), chains
        self._workspaces = aligned(math.ceil(chains / LANES), self.compiled.size)
        self._tables: dict[Symbol, Array] = {}
        self.generators = [np.random.SFC64(seed) for seed in rng.integers(2**63, size=len(self._workspaces))]
        addresses = [generator.ctypes.bit_generator.value for generator in self.generators]
        self._workspaces.view(np.int64)[:, self.compiled.generator, 0] = addresses

    def cost(self, work: float, overhead: float) -> float:
        return native.cost(work, overhead)

    def _place(self, symbol: Symbol) -> Array:
        slot = self.compiled.slots[symbol]
        return self._workspaces[:, slot : slot + symbol.size]

    def __getitem__(self, symbol: Symbol) -> Array:
        if (table := self._tables.get(symbol)) is not None:
            return _by_point(table, self.chains, table.shape[1], *symbol.shape)
        return _by_point(self._place(symbol), self.chains, *symbol.shape)

    def __setitem__(self, symbol: Symbol, value: Array | float) -> None:
        value, is_shared = np.asarray(value, dtype=float), isinstance(symbol, Shared)
        if symbol in self.compiled.tables and is_shared:
            rows = np.ascontiguousarray(value).reshape(len(value), symbol.size)
            self._attach(symbol, np.broadcast_to(rows, (len(self._workspaces), *rows.shape)))
        elif symbol in self.compiled.tables:
            self._attach(symbol, _in_lanes(value, value.shape[1], symbol.size))
        elif symbol in self.compiled.slots and is_shared:
            for block in self._place(symbol):
                block.reshape(-1)[: symbol.size] = value.ravel()
        elif symbol in self.compiled.slots:
            self._place(symbol)[:] = _in_lanes(value, symbol.size)

    def reserve(self, turns: int, *tables: Symbol) -> None:
        for table in tables:
            self._attach(table, aligned(len(self._workspaces), turns, table.size))

    def _attach(self, table: Symbol, blocks: Array) -> None:
        if len(blocks) != len(self._workspaces):
            raise ValueError(f"{table.name} is not given for {self.chains} chains")
        self._tables[table] = blocks
        for workspace, rows in zip(self._workspaces, blocks):
            self.compiled.attach(workspace, table, rows)

    def run(self, work: float) -> None:
        runtime.count_work(self.chains * work)
        if self.chains * work > _WORTH_THREADS:
            # A thread keeps the runner alive, and so its tables, even if the caller is interrupted.
            runtime.in_parallel(lambda block: self.compiled.run(block), list(self._workspaces))
        else:
            for workspace in self._workspaces:
                self.compiled.run(workspace)
