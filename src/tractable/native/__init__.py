"""Machine code for programs and procedures, made in milliseconds, with eight points side by side.

Whether to compile is decided by counted work, and never by a clock or by what the process has done before, so
a seed always gives the same draws. llvmlite is imported only then.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tractable.expressions import Array, Node, Program, Symbol
from tractable.expressions.procedures import Interpreter, Runner, Statement, programs_in
from tractable.native.ir import LANES as LANES

if TYPE_CHECKING:
    from tractable.native.machine import Machine
    from tractable.native.running import NativeProgram

_GAIN = 6.0  # how many times faster than counted its arithmetic is
_CALL_GAIN = 2000.0  # to begin a loop costs each lane so many times less than a call to NumPy does
_SET_UP, _FOR_A_NODE = 3e7, 6e4  # nanoseconds to load LLVM and compile the shared routines; to compile a node
_LARGEST_ARRAY = 4_000_000  # elements for one point; eight times as many would take gigabytes


def cost(work: float, overhead: float) -> float:
    """Nanoseconds for one point in native code, given the counted work and overhead under NumPy."""
    return work / _GAIN + overhead / _CALL_GAIN


def _compile_cost(programs: Sequence[Program]) -> float:
    return _SET_UP + _FOR_A_NODE * sum(len(program.nodes) for program in programs)


def machine_for(programs: Sequence[Program]) -> Machine | None:
    """None if they must stay on NumPy: for a black box, or where the system forbids executable memory."""
    from tractable.native.lowering import can_lower

    if not all(x.is_on_host and can_lower(x.nodes) and x.footprint <= _LARGEST_ARRAY for x in programs):
        return None
    from tractable.native.machine import host

    return host()


def runner_for(body: Sequence[Statement], chains: int, rng: np.random.Generator, expected: float) -> Runner:
    """`expected` is the counted nanoseconds that all its runs would take under NumPy."""
    programs = programs_in(body)
    if expected < _compile_cost(programs) or (machine := machine_for(programs)) is None:
        return Interpreter(body, chains, rng)
    from tractable.native.running import NativeRunner

    return NativeRunner(body, chains, rng, machine)


class SelfCompiling(Program):
    """It runs under NumPy until compiling would have been cheaper, and from then on as native code."""

    def __init__(self, inputs: Sequence[Symbol], outputs: Sequence[Node]) -> None:
        super().__init__(inputs, outputs)
        self._native: NativeProgram | None = None
        self._forgone = 0.0

    def batched(self, count: int, *values: Array) -> list[Array]:
        saving = self.overhead + self.work * (count / 2 - LANES * -(-count // LANES) / _GAIN)
        if self._native is None and saving > 0:
            self._forgone += saving
            if self._forgone > _compile_cost([self]):
                self._native, self._forgone = self._compiled(), -np.inf
        if self._native is None or saving <= 0:
            return super().batched(count, *values)
        return self._native.batched(count, *values)

    def _compiled(self) -> Any:
        if (machine := machine_for([self])) is None:
            return None
        from tractable.native.running import NativeProgram

        return NativeProgram(self, machine)
