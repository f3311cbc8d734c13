"""Compiles a procedure, and runs it on one block of eight chains."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tractable import runtime
from tractable.expressions import Array, Symbol
from tractable.expressions.procedures import (
    Assign,
    Draw,
    For,
    Shared,
    Statement,
    Subroutine,
    While,
    statements_in,
)
from tractable.native.emitter import FUEL, Emitter
from tractable.native.fusion import Buffer, View
from tractable.native.ir import DOUBLE, FLOATS, INT, LANES, POINTER, VOID, Index, Pointer, Value, least
from tractable.native.lowering import Assignment

if TYPE_CHECKING:
    from tractable.native.machine import Machine

_WORK_BETWEEN_PAUSES = 5_000_000  # counted nanoseconds for one lane: some tens of milliseconds at most
_ALIGNMENT = 8 * LANES  # bytes
_ROWS, _LENGTH, _CURRENT_ROW = range(3)  # the words in a table's slot; the first and last are addresses


@functools.cache
def _variates(name: str) -> int:
    """The address of one of NumPy's own generators, as its manual reaches them through CFFI."""
    library = ctypes.CDLL(np.random._generator.__file__)
    return ctypes.cast(getattr(library, f"random_standard_{name}"), ctypes.c_void_p).value or 0


def aligned(*shape: int) -> Array:
    """Zeroed vectors, none of which straddles two lines of the cache."""
    raw = np.zeros((int(np.prod(shape)) + 1) * LANES)
    start = -raw.ctypes.data % _ALIGNMENT // 8
    return raw[start : start + len(raw) - LANES].reshape(*shape, LANES)


class _Entry(NamedTuple):
    """How a subroutine is entered and left. It has no stack frame, since it may pause."""

    caller_slot: int
    """Holds the number of the call in progress."""
    label: str
    return_labels: list[str]


class Compiled:
    """Machine code, and where it keeps each symbol. Of a table, the workspace has only the address."""

    def __init__(self, body: Sequence[Statement], machine: Machine) -> None:
        self._emitter = emitter = Emitter()
        self._buffers: dict[Symbol, Buffer] = {}
        self._subroutines: dict[Subroutine, _Entry] = {}
        self.generator = emitter.reserve()
        """The slot for the address of NumPy's bit generator."""
        loops = [statement for statement in statements_in(body) if isinstance(statement, For)]
        self.tables = {table: emitter.reserve() for loop in loops for table in loop.tables}
        """The slot that describes each one."""
        self.slots: dict[Symbol, int] = {}
        self._write(body)
        self._write_returns()
        self._executable = machine.compile(emitter.finish())
        self._function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)(
            self._executable.addresses["run"]
        )
        self._pauses, self.size = emitter.pauses, emitter.size
        self._kept = emitter.kept  # the code holds their addresses
        del self._emitter, self._buffers, self._subroutines

    def run(self, workspace: Array) -> None:
        place, cells, address = 0, workspace.view(np.int64), workspace.ctypes.data
        while True:
            runtime.checkpoint()
            cells[FUEL, 0] = _WORK_BETWEEN_PAUSES
            if not (place := self._function(address, place)):
                return
            if action := self._pauses[place]:
                with np.errstate(all="ignore"):
                    action(workspace)

    def attach(self, workspace: Array, table: Symbol, rows: Array) -> None:
        """The caller keeps the rows alive, in C order."""
        workspace.view(np.int64)[self.tables[table], [_ROWS, _LENGTH]] = rows.ctypes.data, len(rows)

    def _buffer(self, symbol: Symbol) -> Buffer:
        emitter, element = self._emitter, DOUBLE if isinstance(symbol, Shared) else FLOATS
        if symbol in self.tables:

            def current_row() -> Pointer:
                return Pointer(emitter.cell(self.tables[symbol], POINTER).load(_CURRENT_ROW), element)

            return self._buffers.setdefault(symbol, Buffer(symbol.size, element, current_row))
        if symbol not in self.slots:
            self.slots[symbol] = emitter.size
            self._buffers[symbol] = emitter.variable(max(symbol.size, 1), element)
            self._buffers[symbol].size = symbol.size
        return self._buffers[symbol]

    def _pointer(self, symbol: Symbol) -> Pointer:
        return self._emitter.address(View(self._buffer(symbol)))

    def _write(self, body: Sequence[Statement]) -> None:
        for statement in body:
            if isinstance(statement, Assign):
                bindings = {symbol: View(self._buffer(symbol)) for symbol in statement.program.inputs}
                targets = [(self._buffer(symbol), node) for symbol, node in statement.values.items()]
                Assignment(self._emitter, bindings).write(targets)
            elif isinstance(statement, Draw):
                self._draw(statement)
            elif isinstance(statement, For):
                self._for(statement)
            elif isinstance(statement, While):
                self._while(statement)
            else:
                self._call(statement)

    def _write_turn(self, body: Sequence[Statement]) -> None:
        self._write(body)
        self._emitter.spend(_own_work(body))

    def _draw(self, draw: Draw) -> None:
        code, count = self._emitter.code, LANES * draw.symbol.size
        generator = self._emitter.cell(self.generator, POINTER).load()
        numbers = self._pointer(draw.symbol).holding(DOUBLE)
        if draw.family == "gamma":
            code.loop(
                0,
                count,
                lambda k: numbers.store(k, code.call(DOUBLE, _variates("gamma"), generator, numbers.load(k))),
            )
        else:
            code.call(
                VOID, _variates(f"{draw.family}_fill"), generator, code.typed(count, INT), numbers.address
            )

    def _for(self, loop: For) -> None:
        emitter = self._emitter

        def turns() -> Index:
            if isinstance(loop.count, int):
                count = emitter.code.typed(loop.count, INT)
            else:
                number = self._pointer(loop.count).holding(DOUBLE).load()
                count = emitter.code.named_call(INT, "llvm.fptosi.sat.i64.f64", number)
            for table in loop.tables:  # so that no count can lead past the end of one
                count = least(count, emitter.cell(self.tables[table]).load(_LENGTH))
            return count

        def body(turn: Callable[[], Value]) -> None:
            for table in loop.tables:
                cells = emitter.cell(self.tables[table], POINTER)
                rows = Pointer(cells.load(_ROWS), self._buffer(table).element)
                cells.store(_CURRENT_ROW, rows + turn() * table.size)
            self._write_turn(loop.body)

        emitter.count(turns, body)

    def _while(self, loop: While) -> None:
        self._emitter.repeat(
            lambda: (self._pointer(loop.unfinished).vector() != 0).any(), lambda: self._write_turn(loop.body)
        )

    def _call(self, subroutine: Subroutine) -> None:
        """The body is written at its first call, and `_write_returns` leads back from it."""
        emitter, code = self._emitter, self._emitter.code
        if is_new := subroutine not in self._subroutines:
            self._subroutines[subroutine] = _Entry(emitter.reserve(), code.new_name(), [])
        slot, start, returns = self._subroutines[subroutine]
        emitter.cell(slot).store(0, len(returns))
        returns.append(back := code.new_name())
        code.jump(start)
        if is_new:
            code.enter(start)
            self._write(subroutine.body)
            code.jump(f"{start}.end")
        code.enter(back)

    def _write_returns(self) -> None:
        code = self._emitter.code
        code.jump("finished")
        for slot, start, returns in self._subroutines.values():
            code.enter(f"{start}.end")
            cases = " ".join(f"i64 {number}, label %{label}" for number, label in enumerate(returns))
            code.write(f"switch {self._emitter.cell(slot).load()}, label %{returns[0]} [{cases}]")
        code.enter("finished")


def _own_work(body: Sequence[Statement]) -> float:
    """Of the statements outside inner loops, which count their own."""
    assignments = sum(statement.program.work for statement in body if isinstance(statement, Assign))
    return assignments + sum(
        _own_work(statement.body) for statement in body if isinstance(statement, Subroutine)
    )
