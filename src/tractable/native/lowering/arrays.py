"""Elementwise functions, sums and loops. A rearrangement becomes part of the address that a step reads."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from tractable import expressions as ex
from tractable.expressions import algebra, layout, loops, sums
from tractable.expressions.intervals import HUGE
from tractable.native import dense, functions
from tractable.native.fusion import Buffer, Step, View
from tractable.native.ir import Pointer, Value
from tractable.native.lowering.assignment import Assignment, copied, lowered

_LONG_BODY = 1e6  # counted nanoseconds


@lowered.register
def _(node: algebra.Elementwise, into: Assignment) -> View:
    reads = [into.spread(arg, node.shape) for arg in node.args]
    if node.detail is algebra.finite:
        return reads[0]
    view = into.elements(node.size, functions.elementwise(node), reads)
    into.steps[-1].is_slow = node.detail.work > 1 and node.detail not in (
        algebra.power,
        algebra.weigh,
        algebra.where,
    )
    return view


@lowered.register
def _(node: layout.Rearrangement, into: Assignment) -> View:
    if isinstance(node, layout.Reshape | layout.Broadcast):
        return into.spread(node.args[0], node.shape)
    return into.view(node.args[0]).at(node.sources())


@lowered.register
def _(node: layout.Join, into: Assignment) -> View:
    buffer = Buffer(node.size)
    for part, start in zip(node.args, node.edges.tolist()):
        view = into.view(part)
        into.steps.append(Step(part.size, copied, View(buffer, start), [view]))
    return View(buffer)


@lowered.register
def _(node: layout.Select, into: Assignment) -> View:
    choices, index = node.args
    count = choices.shape[-1]

    def write(place: Value, row: Pointer) -> Value:
        if count == 2:
            return (place == 0).choose(row.vector(0), (place == 1).choose(row.vector(1), math.nan))
        return dense.pick(row.element)(row, float(count), place.astype(float))

    rows = into.stacked(choices, 1, node.shape, may_be_shared=True)
    return into.elements(node.size, write, [into.spread(index, node.shape)], [rows])


_COMBINATIONS: dict[type, tuple[Callable[[Value, Value], Value], float]] = {
    sums.Sum: (operator.add, 0.0),
    sums.Product: (operator.mul, 1.0),
    sums.Max: (functions.maximum, -math.inf),
    sums.All: (operator.mul, 1.0),
}


@lowered.register
def _(node: sums.Reduction, into: Assignment) -> View:
    (x,) = node.args
    combine, initial = _COMBINATIONS[type(node)]
    total = View(Buffer(node.size, initial=initial))
    places = np.broadcast_to(np.expand_dims(ex.positions(node.shape), node.detail), x.shape)
    view = into.view(x)
    into.steps.append(
        Step(x.size, copied, total.at(places) if node.size > 1 else total.whole, [view], combine=combine)
    )
    return total


@lowered.register
def _(node: sums.LogSumExp, into: Assignment) -> View:
    (x,) = node.args
    top = ex.maximum(sums.Max.make((x,), node.shape, node.detail), -HUGE)
    return into.view(ex.log(ex.sum_over(ex.exp(x - node.kept(top)), node.detail)) + top)


@lowered.register
def _(node: loops.Loop, into: Assignment) -> View:
    output, parameters, varying = node.detail[:3]
    emitter, is_scan = into.emitter, isinstance(node, loops.Scan)
    arrays = [into.stored(arg, may_be_shared=True) for arg in node.args]

    def row(view: View, size: int, turn: Callable[[], Value]) -> Buffer:
        return Buffer(size, view.buffer.element, lambda: emitter.address(view) + turn() * size)

    def write(*_: Pointer) -> None:
        bindings, states = dict(zip(parameters, arrays)), []
        if is_scan:
            states.append(emitter.variable(output.size))
            Assignment(emitter, bindings).write([(states[0], parameters[0])])
            bindings[parameters[0]] = View(states[0])

        def body(turn: Callable[[], Value]) -> None:
            items = zip(parameters[is_scan:varying], arrays[is_scan:])
            rows = {item: View(row(view, item.size, turn)) for item, view in items}
            targets = [*states, row(result, output.size, turn)]
            Assignment(emitter, bindings | rows).write([(target, output) for target in targets])
            if node.work > _LONG_BODY:
                emitter.spend(node.body.work)

        emitter.count(lambda: node.shape[0], body)

    result = into.alone(node, write, arrays)
    return result


@lowered.register
def _(node: loops.Repeat, into: Assignment) -> View:
    output, parameters, _ = node.detail
    emitter, arrays = into.emitter, [into.stored(arg, may_be_shared=True) for arg in node.args]

    def write(*_: Pointer) -> None:
        bindings = dict(zip(parameters, arrays))
        state = Buffer(node.size, locate=lambda: emitter.address(result))
        Assignment(emitter, bindings).write([(state, parameters[0])])

        def body() -> None:
            Assignment(emitter, bindings | {parameters[0]: View(state)}).write([(state, output)])
            emitter.spend(node.body.work)

        emitter.repeat(lambda: (emitter.address(result).vector() != 0).any(), body)

    result = into.alone(node, write, arrays)
    return result
