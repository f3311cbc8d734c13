"""Dense linear algebra and recurrences, on eight problems at once. Matrices are stored by rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from tractable.native.elementary import log, multiply_add
from tractable.native.ir import (
    DOUBLE,
    FLOATS,
    INT,
    LANES,
    POINTER,
    VOID,
    Index,
    Pointer,
    Routine,
    Value,
    least,
    routine,
)

_TILE = 4


def _inner_products(
    start: Index, stop: Index, left: Sequence[tuple[Pointer, Index]], right: Sequence[tuple[Pointer, Index]]
) -> list[Value]:
    """Of each left vector with each right one, given by address and stride. Many sums keep the CPU busy."""

    def step(k: Value, *sums: Value) -> list[Value]:
        a, b = ([x.vector(k * stride) for x, stride in side] for side in (left, right))
        return [multiply_add(a[n // len(b)], b[n % len(b)], total) for n, total in enumerate(sums)]

    return left[0][0].base.code.loop(start, stop, step, *[0.0] * (len(left) * len(right)))


def _tile(first: Value, stop: Value, length: int = _TILE) -> list[Value]:
    """At the edge the last index is repeated, which spares code for the remainder."""
    return [first, *(least(first + k, stop - 1) for k in range(1, length))]


@routine(POINTER, INT, FLOATS, result=VOID)
def fill(out: Value, count: Value, value: Value) -> None:
    out.code.loop(0, count, lambda k: Pointer(out).store(k, value))


@functools.cache
def product(right_element: str, is_one_row: bool) -> Routine:
    """Takes each of out, left and right with its two strides, then the rows, columns and inner length."""
    height, width = (1, 2 * _TILE) if is_one_row else (_TILE, _TILE - 1)

    def body(*parameters: Value) -> None:
        out, out_down, out_across, a, a_down, a_across, b, b_down, b_across, rows, columns, inner = parameters

        def block(row: Value, column: Value) -> None:
            down, across = _tile(row, rows, height), _tile(column, columns, width)
            left = [(Pointer(a) + i * a_down, a_across) for i in down]
            right = [(Pointer(b, right_element) + j * b_across, b_down) for j in across]
            for n, total in enumerate(_inner_products(0, inner, left, right)):
                Pointer(out).store(down[n // width] * out_down + across[n % width] * out_across, total)

        code = out.code
        code.loop(0, rows, lambda i: code.loop(0, columns, lambda j: block(i, j), step=width), step=height)

    return routine(*[POINTER, INT, INT] * 3, INT, INT, INT, result=VOID)(body)


@routine(POINTER, POINTER, INT)
def dot(x: Value, row: Value, length: Value) -> Value:
    """With a row that the lanes share."""
    return _inner_products(0, length, [(Pointer(x), 1)], [(Pointer(row, DOUBLE), 1)])[0]


@routine(POINTER, POINTER, INT, FLOATS, result=VOID)
def add_multiple(out: Value, row: Value, length: Value, factor: Value) -> None:
    total, shared = Pointer(out), Pointer(row, DOUBLE)
    out.code.loop(0, length, lambda k: total.store(k, multiply_add(factor, shared.vector(k), total.load(k))))


@functools.cache
def pick(element: str) -> Routine:
    """Each lane's own choice among `count`. Out of range it reads the first, and gives NaN."""

    def body(choices: Value, count: Value, index: Value) -> Value:
        code, is_inside = index.code, (index >= 0) & (index < count)

        def one(place: Value, lane: Value) -> Value:
            whole = code.pure(INT, f"fptosi {place} to {INT}")
            return Pointer(choices, DOUBLE).load(whole if element == DOUBLE else whole * LANES + lane)

        places, chosen = is_inside.choose(index, 0), code.typed(0, FLOATS)
        for lane in range(LANES):
            chosen = chosen.with_lane(lane, one(places.lane(lane), code.typed(lane, INT)))
        return is_inside.choose(chosen, math.nan)

    return routine(POINTER, FLOATS, FLOATS)(body)


def _on_arrays(count: int) -> Callable[[Callable[..., None]], Routine]:
    """For a function of the addresses of a result and `count` arguments, and of their last axis's length."""

    def decorate(body: Callable[..., None]) -> Routine:
        return routine(*[POINTER] * (count + 1), INT, result=VOID)(
            lambda *x: body(*map(Pointer, x[:-1]), x[-1])
        )

    return decorate


@_on_arrays(1)
def cholesky(factor: Pointer, matrix: Pointer, order: Value) -> None:
    code = order.code
    fill(factor, order * order, 0.0)

    def column(j: Value) -> None:
        def rows(first: Value) -> None:
            down = _tile(first, order)
            known = _inner_products(0, j, [(factor + j * order, 1)], [(factor + i * order, 1) for i in down])
            for i, total in zip(down, known):
                factor.store(i * order + j, matrix.load(i * order + j) - total)

        code.loop(j, order, rows, step=_TILE)
        scale = 1 / code.intrinsic("sqrt", factor.load(j * order + j))
        code.loop(j, order, lambda i: factor.store(i * order + j, factor.load(i * order + j) * scale))

    code.loop(0, order, column)


@_on_arrays(1)
def triangular_inverse(inverse: Pointer, factor: Pointer, order: Value) -> None:
    code = order.code
    fill(inverse, order * order, 0.0)

    def row(i: Value) -> None:
        pivot = 1 / factor.load(i * order + i)

        def columns(first: Value) -> None:
            across = _tile(first, i)
            sums = _inner_products(
                first, i, [(factor + i * order, 1)], [(inverse + j, order) for j in across]
            )
            for j, total in zip(across, sums):
                inverse.store(i * order + j, -pivot * total)

        code.loop(0, i, columns, step=_TILE)
        inverse.store(i * order + i, pivot)

    code.loop(0, order, row)


@_on_arrays(2)
def solve(x: Pointer, factor: Pointer, b: Pointer, order: Value) -> None:
    def row(i: Value) -> None:
        (known,) = _inner_products(0, i, [(factor + i * order, 1)], [(x, 1)])
        x.store(i, (b.load(i) - known) / factor.load(i * order + i))

    order.code.loop(0, order, row)


@_on_arrays(2)
def solve_transposed(x: Pointer, factor: Pointer, b: Pointer, order: Value) -> None:
    def row(turn: Value) -> None:
        i = order - 1 - turn
        (known,) = _inner_products(i + 1, order, [(factor + i, order)], [(x, 1)])
        x.store(i, (b.load(i) - known) / factor.load(i * order + i))

    order.code.loop(0, order, row)


def _eliminate(matrix: Pointer, copy: Pointer, order: Value, *others: Pointer) -> list[Value]:
    """Gauss-Jordan elimination of a copy, done to the others too. Gives the determinant's sign and log.

    Each lane finds its own pivot, by swaps that the others ignore.
    """
    code = order.code
    code.loop(0, order * order, lambda k: copy.store(k, matrix.load(k)))

    def on_rows(i: Value, j: Value, change: Callable[[Value, Value], tuple[Value, Value]]) -> None:
        def element(k: Value) -> None:
            for side in (copy, *others):
                new = change(side.load(i * order + k), side.load(j * order + k))
                side.store(j * order + k, new[1])
                side.store(i * order + k, new[0])

        code.loop(0, order, element)

    def column(j: Value, sign: Value, logs: Value) -> list[Value]:
        def swap(i: Value, sign: Value) -> list[Value]:
            is_larger = abs(copy.load(i * order + j)) > abs(copy.load(j * order + j))
            on_rows(i, j, lambda a, b: (is_larger.choose(b, a), is_larger.choose(a, b)))
            return [is_larger.choose(-sign, sign)]

        def clear(other: Value) -> None:
            i = (other < j).choose(other, other + 1, INT)
            multiple = copy.load(i * order + j)
            on_rows(i, j, lambda a, b: (a - multiple * b, b))

        (sign,) = code.loop(j + 1, order, swap, sign)
        pivot = copy.load(j * order + j)
        scale = (pivot == 0).choose(math.nan, 1 / pivot)
        on_rows(j, j, lambda a, _: (a * scale, a * scale))
        code.loop(0, order - 1, clear)
        return [(pivot < 0).choose(-sign, sign), (logs == -math.inf).choose(logs, logs + log(abs(pivot)))]

    return code.loop(0, order, column, 1.0, 0.0)


@_on_arrays(2)
def inverse(result: Pointer, matrix: Pointer, copy: Pointer, order: Value) -> None:
    fill(result, order * order, 0.0)
    order.code.loop(0, order, lambda k: result.store(k * order + k, 1.0))
    _eliminate(matrix, copy, order, result)


@_on_arrays(2)
def log_determinant(result: Pointer, matrix: Pointer, copy: Pointer, order: Value) -> None:
    sign, size = _eliminate(matrix, copy, order)
    result.store(0, ((sign < 0) & (size > -math.inf)).choose(math.nan, size))


@_on_arrays(1)
def cumulative_sum(out: Pointer, x: Pointer, length: Value) -> None:
    _recur(out, length, 0.0, lambda t, before: before + x.load(t))


@_on_arrays(2)
def recurrence(out: Pointer, offsets: Pointer, slopes: Pointer, length: Value) -> None:
    out.store(0, first := offsets.load(0))
    _recur(out, length, first, lambda t, before: multiply_add(slopes.load(t), before, offsets.load(t)), 1)


@_on_arrays(2)
def pivots(out: Pointer, diagonal: Pointer, links: Pointer, length: Value) -> None:
    def step(t: Value, before: Value) -> Value:
        link = links.load(t)
        pivot = diagonal.load(t) - link * link / before
        return (pivot > 0).choose(pivot, math.nan)

    _recur(out, length, 1.0, step)
    last = out.load(length - 1)
    length.code.loop(0, length, lambda t: out.store(t, (last == last).choose(out.load(t), last)))


def _recur(
    out: Pointer, length: Value, before: Value | float, step: Callable[[Value, Value], Value], start: int = 0
) -> None:
    def advance(t: Value, state: Value) -> list[Value]:
        out.store(t, state := step(t, state))
        return [state]

    length.code.loop(start, length, advance, before)


@_on_arrays(2)
def order(places: Pointer, x: Pointer, keys: Pointer, length: Value) -> None:
    """A stable insertion sort that never branches on the values. NaN goes last."""
    code = length.code

    def insert(i: Value, number: Value) -> list[Value]:
        keys.store(i, x.load(i))
        places.store(i, number)

        def sink(turn: Value) -> None:
            low, high = i - turn - 1, i - turn
            a, b = keys.load(low), keys.load(high)
            is_wrong = (b < a) | ((a != a) & (b == b))
            for array in (keys, places):
                a, b = array.load(low), array.load(high)
                array.store(low, is_wrong.choose(b, a))
                array.store(high, is_wrong.choose(a, b))

        code.loop(0, i, sink)
        return [number + 1]

    code.loop(0, length, insert, 0.0)
