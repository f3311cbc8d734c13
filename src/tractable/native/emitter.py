"""Writes fused loops into one function, and lays out the memory that it works in.

The function takes its *workspace*, an array whose *slots* hold one vector each, and the number of the place
at which to go on. It keeps nothing in registers from one loop to the next. So it can return to Python between
any two, to let it see Ctrl-C or multiply large matrices, and resume afterwards.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tractable import runtime
from tractable.expressions import Array
from tractable.native import dense
from tractable.native.fusion import Buffer, Step, View
from tractable.native.ir import DOUBLE, FLOATS, INT, POINTER, VOID, Code, Index, Pointer, Value, least

FUEL = 0
"""The slot that holds the counted work that may be done before the next pause."""
_HOT = 200_000  # steps in all turns of a loop, from which it is optimised
_LOOP_STEPS = 4  # what the upkeep of a turn counts as
_SEGMENT = 2**16  # turns without a pause; a multiple of those that are interleaved
_SLOW_WORK = 20  # counted nanoseconds for a step such as an exponential
_INTERLEAVED = 4  # turns
_WORTH_INTERLEAVING = 128  # turns
_MOST_ELEMENTS = 2**31  # that a table of positions can address


class Emitter:
    def __init__(self) -> None:
        self.code = Code("run", INT, [POINTER, INT])
        self.workspace = Pointer(self.code.parameters[0])
        self.size = FUEL + 1
        """Of the workspace, in vectors."""
        self.pauses: list[Callable[[Array], None] | None] = [None]
        """What Python must do with the workspace at each pause. The function returns 0 at its end."""
        self.kept: dict[object, tuple[Array, Array]] = {}
        """The arrays whose addresses the code holds."""
        self._free: list[tuple[int, int]] = []
        """The size and the first slot of each gap that a temporary array has left."""
        self.code.enter("resume0")

    def finish(self) -> Code:
        cases = " ".join(f"i64 {number}, label %resume{number}" for number in range(1, len(self.pauses)))
        self.code.lines.insert(0, f"switch {self.code.parameters[1]}, label %resume0 [{cases}]")
        self.code.write("ret i64 0")
        return self.code

    def reserve(self, size: int = 1) -> int:
        """Slots that keep their values."""
        self.size += size
        return self.size - size

    def variable(self, size: int, element: str = FLOATS) -> Buffer:
        slot = self.reserve(size)
        return Buffer(size, element, lambda: (self.workspace + slot).holding(element))

    def cell(self, slot: int, kind: str = INT) -> Pointer:
        """A slot that holds one integer or address."""
        return (self.workspace + slot).holding(kind)

    def pointer_to(self, array: Array, dtype: type = np.float64) -> Pointer:
        key = array.__array_interface__["data"][0], array.shape, array.strides, array.dtype, dtype
        if key not in self.kept:
            self.kept[key] = array, np.ascontiguousarray(array, dtype)
        address = self.code.typed(self.kept[key][1].ctypes.data, POINTER)
        return Pointer(address, DOUBLE if dtype is np.float64 else "i32")

    def constant(self, array: Array) -> View:
        if array.size < 2 or not any(array.strides):
            number = float(array.flat[0]) if array.size else 0.0
            return View(Buffer(1, DOUBLE, lambda: self.pointer_to(array), number)).whole
        return View(Buffer(array.size, DOUBLE, lambda: self.pointer_to(array)))

    def pause(self, action: Callable[[Array], None] | None = None) -> None:
        self.pauses.append(action)
        self.code.write(f"ret i64 {len(self.pauses) - 1}")
        self.code.enter(f"resume{len(self.pauses) - 1}")

    def spend(self, work: float | Value) -> None:
        """Pause once the fuel has run out."""
        code, fuel = self.code, self.cell(FUEL)
        fuel.store(0, left := fuel.load() - (work if isinstance(work, Value) else int(work + 1)))
        code.branch(left < 0, empty := code.new_name(), onward := code.new_name())
        code.enter(empty)
        self.pause()
        code.jump(onward)
        code.enter(onward)

    def repeat(self, test: Callable[[], Value], body: Callable[[], None]) -> None:
        """A loop whose body may pause."""
        code = self.code
        head, inside, after = (code.new_name() for _ in range(3))
        code.jump(head)
        code.enter(head)
        code.branch(test(), inside, after)
        code.enter(inside)
        body()
        code.jump(head)
        code.enter(after)

    def count(self, turns: Callable[[], Index], body: Callable[[Callable[[], Value]], None]) -> None:
        """The body gets a function that reads the number of the turn."""
        slot = self.reserve()

        def turn() -> Value:
            return self.cell(slot).load()

        def advance() -> None:
            body(turn)
            self.cell(slot).store(0, turn() + 1)

        self.cell(slot).store(0, 0)
        self.repeat(lambda: turn() < turns(), advance)

    def write(self, loops: Sequence[Sequence[Step]]) -> None:
        """A temporary array has slots from its first loop to its last, unless a register serves for it."""
        last_use = {buffer: n for n, loop in enumerate(loops) for step in loop for buffer in step.buffers()}
        addressed = {view.buffer for loop in loops for step in loop for view in step.arrays}
        slots: dict[Buffer, int] = {}
        for number, loop in enumerate(loops):
            runtime.checkpoint()
            self.code.forget()
            for step in loop:
                buffer = step.output.buffer
                is_kept = not step.is_private or last_use[buffer] > number or buffer in addressed
                if buffer.locate is None and is_kept:
                    slots[buffer] = self._allocate(buffer)
            self._loop(loop)
            for buffer in [buffer for buffer in slots if last_use[buffer] == number]:
                self._free.append((buffer.size, slots.pop(buffer)))

    def _allocate(self, buffer: Buffer) -> int:
        if (best := min((x for x in self._free if x[0] >= buffer.size), default=None)) is None:
            slot = self.reserve(buffer.size)
        else:
            self._free.remove(best)
            room, slot = best
            if room > buffer.size:
                self._free.append((room - buffer.size, slot + buffer.size))
        buffer.locate = lambda: self.workspace + slot
        if buffer.initial is not None and not _is_total(buffer):
            dense.fill(buffer.locate(), buffer.size, buffer.initial)
        return slot

    def address(self, view: View, turn: Index = 0) -> Pointer:
        assert view.buffer.locate is not None and view.buffer.size < _MOST_ELEMENTS
        first = view.buffer.locate()
        if view.table is None:
            if not view.stride:
                return first + view.start
            return first + view.start + (turn if view.stride == 1 else turn * view.stride)
        if isinstance(turn, int):
            return first + int(view.table[turn])
        place = self.pointer_to(view.table, np.int32).load(turn)
        return first + self.code.pure(INT, f"zext {place} to {INT}")

    def _loop(self, steps: Sequence[Step]) -> None:
        size = steps[0].size
        if size == 1:
            self._turn(steps, 0, {})
        elif size * (len(steps) + _LOOP_STEPS) < _HOT:
            self._turns(steps, 0, size, [step.output.buffer.initial for step in _totalling(steps)])
        else:
            self._hot_loop(steps)

    def _hot_loop(self, steps: Sequence[Step]) -> None:
        """A very long one runs in segments, between which it can pause. Its totals wait in memory."""
        part, size, code = self._as_function(steps), steps[0].size, self.code

        def run(start: Index, stop: Index) -> None:
            code.call(VOID, part.name, self.workspace.base, code.typed(start, INT), code.typed(stop, INT))

        def segment(number: Callable[[], Value]) -> None:
            start = number() * _SEGMENT
            run(start, least(start + _SEGMENT, size))
            self.spend(_SEGMENT * sum(_SLOW_WORK if step.is_slow else 1 for step in steps))

        for step in _totalling(steps):
            self.address(step.output).store(0, step.output.buffer.initial)
        if size > _SEGMENT:
            self.count(lambda: math.ceil(size / _SEGMENT), segment)
        else:
            run(0, size)

    def _as_function(self, steps: Sequence[Step]) -> Code:
        """Of the workspace and a range of turns. Only such functions repay being optimised."""
        outer = self.code, self.workspace
        self.code = part = Code(f"part{len(self.code.parts)}", VOID, [POINTER, INT, INT])
        workspace, start, stop = part.parameters
        self.workspace = Pointer(workspace)
        self._turns(steps, start, stop, [self.address(step.output).load() for step in _totalling(steps)])
        part.write("ret void")
        self.code, self.workspace = outer
        self.code.parts.append(part)
        return part

    def _turns(self, steps: Sequence[Step], start: Index, stop: Index, totals: Sequence[Any]) -> None:
        """Runs the turns in a range, going on from these totals, and stores the new ones."""
        code, size, totalling = self.code, steps[0].size, _totalling(steps)

        def one(turn: Index, *totals: Value) -> list[Value]:
            return self._turn(steps, turn, dict(zip(totalling, totals)))

        def several(first: Value, *totals: Value) -> list[Value]:
            return code.interleaved(_INTERLEAVED, lambda k, *totals: one(first + k, *totals), totals)

        # Exponentials and running totals wait for their last results, unless other turns fill the gaps.
        if size >= _WORTH_INTERLEAVING and (totalling or any(step.is_slow for step in steps)):
            split = stop // _INTERLEAVED * _INTERLEAVED
            start, totals = split, code.loop(start, split, several, *totals, step=_INTERLEAVED)
        for step, total in zip(totalling, code.loop(start, stop, one, *totals)):
            self.address(step.output).store(0, total)

    def _turn(self, steps: Sequence[Step], turn: Index, totals: dict[Step, Value]) -> list[Value]:
        """Writes one turn of each step, and returns the new totals."""
        made: dict[Buffer, Value] = {}
        loaded: dict[object, Value] = {}

        def read(view: View) -> Value:
            if view.buffer.literal is not None:
                return self.code.typed(view.buffer.literal, FLOATS)
            if view.buffer in made:
                return made[view.buffer]
            if (key := (view.buffer, view.start, view.stride, id(view.table))) not in loaded:
                loaded[key] = self.address(view, turn).vector()
            return loaded[key]

        for step in steps:
            arguments = [*map(read, step.reads), *(self.address(view, turn) for view in step.arrays)]
            if step.stores_itself:
                step.write(self.address(step.output, turn), *arguments)
                continue
            value = step.write(*arguments)
            if step.is_private:
                made[step.output.buffer] = value
            if step.combine and step in totals:
                with self.code.indivisible():
                    totals[step] = step.combine(totals[step], value.astype(float))
            elif step.output.buffer.locate is not None:
                place, value = self.address(step.output, turn), value.astype(float)
                with self.code.indivisible():
                    place.store(0, step.combine(place.load(), value) if step.combine else value)
        return list(totals.values())


def _totalling(steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if _is_total(step.output.buffer)]


def _is_total(buffer: Buffer) -> bool:
    """Whether one loop accumulates one number in it, which a register can hold meanwhile."""
    first, *others = buffer.writers
    return buffer.size == 1 and not others and first.combine is not None and first.size > 1
