"""Collects the steps of some nodes, each of which adds its own through `lowered`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Shape, loops
from tractable.native.emitter import Emitter
from tractable.native.fusion import Buffer, Step, View, fused
from tractable.native.ir import FLOATS, LANES, Pointer, Value


def copied(value: Value) -> Value:
    return value


class Assignment:
    """The steps that compute some nodes, given a view of each symbol."""

    def __init__(self, emitter: Emitter, bindings: Mapping[Any, View]) -> None:
        self.emitter = emitter
        self.views: dict[Node, View] = dict(bindings)
        self.steps: list[Step] = []

    def write(self, targets: Sequence[tuple[Buffer, Node]]) -> None:
        stores = []
        for buffer, node in targets:
            if node.size:
                view = self.view(node)
                is_variable = view.buffer.locate is not None and view.buffer.literal is None
                if is_variable:  # another store may change it
                    view = self.elements(node.size, copied, [view])
                stores.append(Step(node.size, copied, View(buffer), [view]))
        self.emitter.write(fused(self.steps, stores))

    def view(self, node: Node) -> View:
        if node.fixed:
            return self.emitter.constant(node.value)
        for step in ex.walk([node], lambda step: not step.fixed and step not in self.views):
            self.views[step] = lowered(step, self) if step.size else self.emitter.constant(np.empty(0))
        return self.views[node]

    def spread(self, node: Node, shape: Shape) -> View:
        if node.fixed:
            return self.emitter.constant(np.broadcast_to(node.value, shape))
        if node.size == math.prod(shape):
            return self.view(node)
        if node.size == 1:
            return self.view(node).whole
        return self.view(node).at(np.broadcast_to(ex.positions(node.shape), shape))

    def elements(
        self, size: int, write: Callable[..., Value], reads: Sequence[View], arrays: Sequence[View] = ()
    ) -> View:
        self.steps.append(Step(size, write, View(Buffer(size)), reads, arrays, is_private=True))
        return self.steps[-1].output

    def stored(self, node: Node, may_be_shared: bool = False) -> View:
        """With its elements in order in memory."""
        view = self.view(node)
        if view.is_in_order(node.size) and (may_be_shared or view.buffer.element == FLOATS):
            return view._replace(stride=1)
        return self.elements(node.size, copied, [view])

    def stacked(self, node: Node, rank: int, batch: Shape, may_be_shared: bool = False) -> View:
        """The first element of each of a stack of vectors or matrices, broadcast to the shape `batch`."""
        split = node.ndim - rank
        firsts = ex.positions(node.shape[:split]) * math.prod(node.shape[split:])
        view = self.stored(node, may_be_shared)
        return view.whole if firsts.size == 1 else view.at(np.broadcast_to(firsts, batch))

    def call(self, node: Node, rank: int, write: Callable[..., Any], arrays: Sequence[View]) -> View:
        """`write` makes one vector or matrix of the node, given the addresses of it and of the arrays."""
        core, buffer = math.prod(node.shape[node.ndim - rank :]), Buffer(node.size)
        self.steps.append(
            Step(node.size // core, write, View(buffer, 0, core), (), arrays, stores_itself=True)
        )
        return View(buffer)

    def alone(self, node: Node, write: Callable[..., None], arrays: Sequence[View]) -> View:
        output = View(Buffer(node.size))
        self.steps.append(Step(1, write, output, (), arrays, stores_itself=True, stands_alone=True))
        return output

    def sum_of_products(self, total: View, size: int, a: View, b: View) -> None:
        write, reads = (copied, [a]) if b.buffer.literal == 1 else (operator.mul, [a, b])
        self.steps.append(Step(size, write, total, reads, combine=operator.add))


@functools.singledispatch
def lowered(node: Node, into: Assignment) -> View:
    """Adds the node's steps, once its arguments have theirs, and returns the view of its value."""
    raise TypeError(f"{node!r} has no native form")


def can_lower(nodes: Sequence[Node]) -> bool:
    """False for a black box, which must run in Python."""
    return all(
        can_lower(x.body.nodes)
        if isinstance(x, loops.Loop)
        else lowered.dispatch(type(x)) is not lowered.dispatch(Node)
        for x in nodes
    )


def under_numpy(node: Node, into: Assignment) -> View:
    """For work so large and dense that BLAS or LAPACK does it faster, a lane at a time."""
    kernel, random = node.kernel(ex.NUMPY), [arg for arg in node.args if not arg.fixed]

    def write(out: Pointer, *arguments: Pointer) -> None:
        def compute(workspace: Array) -> None:
            values = {
                x: np.ascontiguousarray(workspace[at.offset : at.offset + x.size].T).reshape(LANES, *x.shape)
                for x, at in zip(random, arguments)
            }
            result = kernel(*[x.value if x.fixed else values[x] for x in node.args])
            workspace[out.offset : out.offset + node.size] = result.reshape(LANES, -1).T

        into.emitter.pause(compute)

    return into.alone(node, write, [into.elements(x.size, copied, [into.view(x)]) for x in random])
