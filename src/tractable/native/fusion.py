"""Loop fusion: the steps of an assignment, put into as few loops as their dependences allow.

Every step is a loop over elements. Steps of one length share a loop if each reads only the element that the
other has just made, and that element then never leaves its register. So a predictor, its log likelihood and
the sums of its gradient take one pass over the rows, with no array between them to fall out of the cache.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.native.ir import FLOATS, Pointer, Value


@dataclass(eq=False)
class Buffer:
    size: int
    element: str = FLOATS
    locate: Callable[[], Pointer] | None = None
    """None for a temporary array, which gets its place only while it is needed."""
    literal: float | None = None
    """The value of every element, if it is known. It then needs no memory."""
    initial: float | None = None
    """What it holds before anything is accumulated in it."""
    writers: list[Step] = field(default_factory=list)


class View(NamedTuple):
    """Element i is at `start + stride * i` in the buffer, or else at `table[i]`."""

    buffer: Buffer
    start: int = 0
    stride: int = 1
    table: Array | None = None

    def positions(self, index: Array) -> Array:
        return self.start + self.stride * index if self.table is None else self.table[index]

    def at(self, index: Array) -> View:
        """The view of these of its elements."""
        if (self.table is None and not self.stride) or not np.size(index):
            return self
        places = self.positions(np.ravel(index))
        first, stride = int(places[0]), int(places[1] - places[0]) if len(places) > 1 else 0
        if places[-1] == first + stride * (len(places) - 1) and (np.diff(places) == stride).all():
            return View(self.buffer, first, stride)
        return View(self.buffer, table=places)

    @property
    def whole(self) -> View:
        """Its first element in every turn, for a step that takes the address."""
        return View(self.buffer, self.start, 0)

    def is_in_order(self, size: int) -> bool:
        return self.table is None and (self.stride == 1 or size == 1)

    def is_all(self, size: int) -> bool:
        return self.buffer.size == size and self.start == 0 and self.is_in_order(size)


@dataclass(eq=False)
class Step:
    """In each of `size` turns, `write` gets the elements of `reads`, then the addresses of `arrays`."""

    size: int
    write: Callable[..., Any]
    output: View
    reads: Sequence[View] = ()
    arrays: Sequence[View] = ()
    combine: Callable[[Value, Value], Value] | None = None
    """How the value that `write` returns is accumulated in the output. None stores it."""
    stores_itself: bool = False
    """Whether `write` takes the output's address first, and returns nothing."""
    is_private: bool = False
    """Whether it alone makes the output, element by element, so that a register may serve for it."""
    stands_alone: bool = False
    """Whether it may leave the function or repeat statements, so that it cannot be inside a loop."""
    is_slow: bool = False
    """Whether its result comes long after its arguments, as an exponential's does."""
    stage: int = 0

    def __post_init__(self) -> None:
        self.output.buffer.writers.append(self)

    @property
    def place(self) -> tuple[int, int, bool]:
        """Loops run in this order, and steps that have the same place share one."""
        return self.stage, self.size, self.stands_alone

    def buffers(self) -> list[Buffer]:
        return [view.buffer for view in (self.output, *self.reads, *self.arrays)]

    def sources(self) -> Iterator[tuple[Buffer, bool]]:
        """What it reads, and whether in each turn that is only the element of that turn."""
        yield from ((view.buffer, view.is_all(self.size)) for view in self.reads)
        yield from ((view.buffer, False) for view in self.arrays)


def _delay(early: Step, late: Step, is_elementwise: bool) -> int:
    """1 if `late` must run in a later stage than `early`, and 0 if the same stage will do.

    Within a stage, the steps of each length share a loop, and shorter loops come first.
    """
    if early.size == late.size and not early.stands_alone:
        return int(not (is_elementwise or early.size == 1))
    return int(early.size >= late.size)


def fused(steps: Sequence[Step], stores: Sequence[Step]) -> list[list[Step]]:
    """The loops, in order. `stores` overwrite what `steps` read, and so wait for them."""
    before: dict[Step, list[tuple[Step, int]]] = {}
    readers: dict[Buffer, list[tuple[Step, bool]]] = {}
    after: dict[Step, list[tuple[Step, int]]] = {step: [] for step in (*steps, *stores)}
    for step in after:
        before[step] = []
        for buffer, is_aligned in step.sources():
            readers.setdefault(buffer, []).append((step, is_aligned))
            if buffer.locate is None:
                before[step] += [(x, _delay(x, step, is_aligned and x.is_private)) for x in buffer.writers]
    for store in stores:
        before[store] += [(x, _delay(x, store, same)) for x, same in readers.get(store.output.buffer, ())]
    for step, earlier in before.items():
        step.stage = max([other.stage + delay for other, delay in earlier], default=0)
        for other, delay in earlier:
            after[other].append((step, delay))
    # Postpone a step to its first use, so that its value need not be stored. Not so if two of its arguments
    # are made in its present loop, since both would have to be stored instead.
    for step in reversed(steps):
        if step.is_private and len({x for x, _ in before[step] if x.place == step.place}) < 2:
            step.stage = min([other.stage - delay for other, delay in after[step]], default=step.stage)
    ordered = sorted(after, key=lambda step: step.place)
    return [list(loop) for _, loop in itertools.groupby(ordered, lambda x: x if x.stands_alone else x.place)]
