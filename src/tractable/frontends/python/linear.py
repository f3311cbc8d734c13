"""NumPy's calls on matrices and signals, made of simpler nodes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.expressions import Node, Operand
from tractable.frontends.numerics import interpolate, matrix_exponential, square_matrices
from tractable.frontends.written import shown_as


def _slogdet(operand: Operand) -> Node:
    """The sign, stacked on the log. Negating a row makes a negative determinant positive."""
    x = square_matrices(operand)
    flip = np.where(np.arange(x.shape[-1]) == 0, -1.0, 1.0)[:, None]
    plain, flipped = ex.general_logdet(x), ex.general_logdet(x * flip)
    is_positive = plain > -math.inf
    sign = ex.where(is_positive, 1, -ex.numeric(flipped > -math.inf))
    return ex.stack(
        [shown_as("signdet", x, sign), shown_as("logabsdet", x, ex.where(is_positive, plain, flipped))]
    )


def _det(operand: Operand) -> Node:
    both = _slogdet(operand)
    return both[0] * ex.exp(both[1])


def _kron(left: Operand, right: Operand) -> Node:
    a, b = ex.numeric(left), ex.numeric(right)
    limits.ELEMENTS.check(a.size * b.size, "The result of np.kron")
    rank = max(a.ndim, b.ndim)
    first, second = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    outer = ex.reshape(a, tuple(k for n in first for k in (n, 1)))
    inner = ex.reshape(b, tuple(k for n in second for k in (1, n)))
    return ex.reshape(outer * inner, tuple(map(operator.mul, first, second)))


def _matrix_power(operand: Operand, n: int) -> Node:
    x, n = square_matrices(operand), operator.index(n)
    if not n:
        return ex.broadcast(np.eye(x.shape[-1]), x.shape)
    result = base = x if n > 0 else ex.inverse(x)
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


def _convolve(a: Operand, v: Operand, mode: str = "full") -> Node:
    pair = [ex.numeric(a), ex.numeric(v)]
    if any(x.ndim > 1 or not x.size for x in pair) or mode not in ("full", "same", "valid"):
        raise ValueError("it takes two vectors, and the mode 'full', 'same' or 'valid'")
    short, long = sorted(map(ex.ravel, pair), key=lambda x: x.size)
    spare = short.size - 1
    first, count = {"full": (0, spare), "same": (spare // 2, 0), "valid": (spare, -spare)}[mode]
    limits.ELEMENTS.check((long.size + count) * short.size, "The windows of np.convolve")
    lagged = first + np.arange(long.size + count)[:, None] - np.arange(short.size)
    return (
        ex.take(ex.join([long, 0.0]), np.where((lagged >= 0) & (lagged < long.size), lagged, long.size))
        @ short
    )


def _interp(
    x: Operand, xp: Operand, fp: Operand, left: Operand | None = None, right: Operand | None = None
) -> Node:
    at, places, values = map(ex.numeric, (x, xp, fp))
    if places.ndim != 1 or values.ndim != 1:
        raise ValueError("the places and their values must be vectors")
    found = interpolate(at, places, values)
    found = found if left is None else ex.where(at < places[0], left, found)
    return found if right is None else ex.where(at > places[-1], right, found)


LINEAR: dict[str, Callable[..., Node]] = {
    "slogdet": _slogdet,
    "det": _det,
    "kron": _kron,
    "matrix_power": _matrix_power,
    "expm": matrix_exponential,
    "convolve": _convolve,
    "interp": _interp,
}
