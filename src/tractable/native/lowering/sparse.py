"""The sparse factorisation and its solves, on eight matrices with one pattern.

Their updates run in parts, between which the code can pause.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tractable.expressions import Array, sparse
from tractable.native.elementary import multiply_add
from tractable.native.emitter import Emitter
from tractable.native.fusion import View
from tractable.native.ir import INT, POINTER, VOID, Index, Pointer, Value, routine
from tractable.native.lowering.assignment import Assignment, lowered

_LONGEST_PART = 2**16  # updates
_UPDATE_WORK = 3  # counted nanoseconds, for an update that may miss the cache


def _entry(table: Value, k: Index) -> Value:
    return table.code.pure(INT, f"zext {Pointer(table, 'i32').load(k)} to {INT}")


@routine(POINTER, POINTER, INT, result=VOID)
def _copy(out: Value, x: Value, length: Value) -> None:
    out.code.loop(0, length, lambda k: Pointer(out).store(k, Pointer(x).load(k)))


@routine(*[POINTER] * 4, INT, INT, result=VOID)
def _divide(ratios: Value, below: Value, pivots: Value, columns: Value, start: Value, stop: Value) -> None:
    def one(k: Value) -> None:
        Pointer(ratios).store(k, Pointer(below).load(k) / Pointer(pivots).load(_entry(columns, k)))

    ratios.code.loop(start, stop, one)


@routine(*[POINTER] * 5, INT, INT, result=VOID)
def _update(
    x: Value, coefficients: Value, targets: Value, sources: Value, places: Value, start: Value, stop: Value
) -> None:
    def one(k: Value) -> None:
        target = Pointer(x) + _entry(targets, k)
        source = Pointer(x).load(_entry(sources, k))
        coefficient = Pointer(coefficients).load(_entry(places, k))
        target.store(0, multiply_add(-coefficient, source, target.load()))

    x.code.loop(start, stop, one)


def _bounds(emitter: Emitter, edges: Array, part: Value) -> tuple[Value, Value]:
    table = emitter.pointer_to(edges, np.int32).address
    return _entry(table, part), _entry(table, part + 1)


def _run_part(
    emitter: Emitter, updates: sparse.Updates, x: Pointer, coefficients: Pointer, start: Value, stop: Value
) -> None:
    tables = [emitter.pointer_to(table, np.int32) for table in (updates.targets, *updates.operands[:2])]
    _update(x, coefficients, *tables, start, stop)
    emitter.spend((stop - start) * _UPDATE_WORK)


def _cut(updates: sparse.Updates) -> Array:
    return np.append(np.arange(0, len(updates), _LONGEST_PART), len(updates))


@lowered.register
def _(node: sparse.Substitution, into: Assignment) -> View:
    emitter, updates, length, edges = into.emitter, node.detail, node.shape[-1], _cut(node.detail)
    b, coefficients = (into.stored(arg) for arg in node.args)

    def solve(system: Callable[[], Value]) -> None:
        def part(turn: Callable[[], Value]) -> None:
            x = emitter.address(result) + system() * length
            _run_part(emitter, updates, x, emitter.address(coefficients), *_bounds(emitter, edges, turn()))

        first = system() * length
        _copy(emitter.address(result) + first, emitter.address(b) + first, length)
        emitter.count(lambda: len(edges) - 1, part)

    result = into.alone(node, lambda *_: emitter.count(lambda: node.size // length, solve), [b, coefficients])
    return result


@lowered.register
def _(node: sparse.SparseFactor, into: Assignment) -> View:
    emitter, pattern, pairs = into.emitter, node.detail, node.detail.pairs
    scratch = View(emitter.variable(len(pattern.rows)))
    edges = np.union1d(pairs.edges, _cut(pairs))
    # The first part of a level divides its entries by their pivots, so that no pair needs a division.
    divided = pattern.level_edges[np.searchsorted(pairs.edges, edges)]

    def part(turn: Callable[[], Value]) -> None:
        x, ratios = emitter.address(result), emitter.address(scratch)
        columns = emitter.pointer_to(pattern.columns, np.int32)
        _divide(ratios, x + pattern.count, x, columns, *_bounds(emitter, divided, turn()))
        _run_part(emitter, pairs, x, ratios + -pattern.count, *_bounds(emitter, edges, turn()))

    def write(x: Pointer, entries: Pointer) -> None:
        _copy(x, entries, node.size)
        emitter.count(lambda: len(edges) - 1, part)

    result = into.alone(node, write, [into.stored(node.args[0])])
    return result
