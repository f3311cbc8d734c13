"""Machine code for programs and procedures, made in milliseconds, with eight points side by side.

Whether to compile is decided by counted work, and never by a clock or by what the process has done before, so
a seed always gives the same draws. llvmlite is imported only then.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tractable import expressions, runtime
from tractable.expressions import Array, Node, Program, Symbol
from tractable.expressions.procedures import Interpreter, Runner, Statement, programs_in
from tractable.native.ir import LANES as LANES

if TYPE_CHECKING:
    from tractable.native.machine import Machine
    from tractable.native.running import NativeProgram

# Times are in nanoseconds. A program's `work` is for each point, and its `overhead` for a call under NumPy.
_NUMPY_TIME_PER_WORK = 0.6  # in a large batch
_WORK_SPEED_UP = 6.0  # of native arithmetic
_OVERHEAD_SPEED_UP = 2000.0  # of starting a native loop, for each lane, over calling NumPy
_SLOW_READING = 3.0  # for so thin a product
_SET_UP_TIME = 4e7  # to load LLVM and compile the shared routines
_COMPILE_TIME_PER_NODE = 2e5
_COPY_TIME_PER_NUMBER = 1.0  # into lanes or back
_LARGEST_ARRAY = 4_000_000  # elements for one point; eight times as many would take gigabytes


@dataclass
class _Fit:
    has_compiled: bool = False


_fit: ContextVar[_Fit] = ContextVar("fit")


@contextlib.contextmanager
def one_fit() -> Iterator[None]:
    """Within it, the cost of setting up is counted only once."""
    token = _fit.set(_Fit())
    try:
        yield
    finally:
        _fit.reset(token)


def cost(work: float, overhead: float) -> float:
    """Nanoseconds for one point in native code, given the counted work and overhead under NumPy."""
    return work / _WORK_SPEED_UP + overhead / _OVERHEAD_SPEED_UP


def _machine_if_it_pays(programs: Sequence[Program], saving: float, fit: _Fit) -> Machine | None:
    compile_time = _COMPILE_TIME_PER_NODE * sum(program.length for program in programs)
    compile_time += 0 if fit.has_compiled else _SET_UP_TIME
    if saving < compile_time:
        return None
    machine = machine_for(programs)
    if machine is not None:
        runtime.count_work(compile_time)
        fit.has_compiled = True
    return machine


def machine_for(programs: Sequence[Program]) -> Machine | None:
    """None if they must stay on NumPy: for a black box, or where the system forbids executable memory."""
    from tractable.native.lowering import can_lower

    if not all(x.is_on_host and can_lower(x.nodes) and x.footprint <= _LARGEST_ARRAY for x in programs):
        return None
    from tractable.native.machine import host

    return host()


def subroutine(program: Program) -> Callable[[Sequence[Array], Sequence[Array]], None] | None:
    """For a node whose kernel is native code. The program that holds it counts its work and shares it out."""
    from tractable.native.running import NativeProgram

    return None if (machine := machine_for([program])) is None else NativeProgram(program, machine).compute


def runner_for(body: Sequence[Statement], chains: int, rng: np.random.Generator, expected: Array) -> Runner:
    """`expected` is the `counted_cost` of all its runs together."""
    programs, (work, overhead) = programs_in(body), expected
    if (machine := _machine_if_it_pays(programs, chains * work + overhead, _fit.get(_Fit()))) is None:
        return Interpreter(body, chains, rng)
    from tractable.native.running import NativeRunner

    return NativeRunner(body, chains, rng, machine)


class SelfCompiling(Program):
    """It runs under NumPy until compiling would have been cheaper, and from then on as native code."""

    def __init__(self, inputs: Sequence[Symbol], outputs: Sequence[Node]) -> None:
        super().__init__(inputs, outputs)
        self._native: NativeProgram | None = None
        self._forgone = 0.0
        """The time that native code would have saved so far."""
        self._fit = _fit.get(_Fit())
        self._numpy_work = sum(x.work for x in self.nodes if not getattr(x, "compiles_itself", False))

    def expect(self, points: int, calls: int) -> None:
        """Compile now if so much use would repay it."""
        self._compile_if_it_pays(self._forgone + calls * self._saving(points // calls))

    def batched(self, count: int, *values: Array) -> list[Array]:
        if (saving := self._saving(count)) > 0:
            self._forgone += saving
            self._compile_if_it_pays(self._forgone)
        if self._native is None or saving <= 0:
            return super().batched(count, *values)
        return self._native.batched(count, *values)

    def _saving(self, count: int) -> float:
        """What native code saves on a batch. A block of lanes costs the same however full it is."""
        under_numpy = self.overhead + count * self._numpy_work * _NUMPY_TIME_PER_WORK
        blocks = math.ceil(count / LANES)
        # A large product goes to BLAS a block at a time, and waits for its matrix in each.
        in_lanes = (
            blocks * LANES * self._numpy_work / _WORK_SPEED_UP
            + (blocks - 1) * _SLOW_READING * self.reading_time
        )
        copying = count * _COPY_TIME_PER_NUMBER * sum(node.size for node in (*self.inputs, *self.outputs))
        return under_numpy - in_lanes - copying

    def _compile_if_it_pays(self, saving: float) -> None:
        if self._native is None and (machine := _machine_if_it_pays([self], saving, self._fit)):
            from tractable.native.running import NativeProgram

            self._native = NativeProgram(self, machine)


def settled_program(inputs: Sequence[Symbol], outputs: Sequence[Node], points: int, batch: int) -> Program:
    """Compiled now or never, as so many points would repay it, so that it always rounds alike."""
    program = SelfCompiling(inputs, outputs)
    program.expect(points, math.ceil(points / batch))
    return program if program._native else Program(inputs, outputs)


def evaluate(outputs: Sequence[Node], values: Mapping[Symbol, Array], count: int) -> list[Array]:
    """As `expressions.evaluate`, but compiled if this one call repays it."""
    return expressions.evaluate(outputs, values, count, SelfCompiling)
