"""Interpolation and the matrix exponential, for Python and BUGS models alike."""

from __future__ import annotations

import math

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Node, Operand
from tractable.frontends.written import shown_as

_MOST_SQUARINGS = 32
_DEGREE, _BLOCK = 15, 4  # up to a norm of 1/2, this Taylor polynomial is exact to 1e-18


def interpolate(at: Node, x: Node, y: Node) -> Node:
    """Linearly between the points along the last axis of `x` and `y`, and level beyond them."""
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"there are {x.shape[-1]} places to interpolate between, but {y.shape[-1]} values")
    if x.fixed and (np.diff(x.value) <= 0).any():
        raise ValueError("the places to interpolate between must be in increasing order")
    if at.fixed and x.fixed and x.ndim == 1 and np.isfinite(at.value).all():  # each reads only two values
        place = np.interp(at.value, x.value, np.arange(x.size))
        below, above = (ex.select(y, rounded(place)) for rounded in (np.floor, np.ceil))
        return below * (1 - place % 1) + above * (place % 1)
    share = (at[..., None] - x[..., :-1]) / (x[..., 1:] - x[..., :-1])
    return y[..., 0] + ex.sum_over(ex.minimum(ex.maximum(share, 0), 1) * (y[..., 1:] - y[..., :-1]), -1)


def square_matrices(operand: Operand) -> Node:
    x = ex.numeric(operand)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError(f"a square matrix is needed, not an array of shape {x.shape}")
    return x


def matrix_exponential(operand: Operand) -> Node:
    """By scaling and squaring (Moler and Van Loan 2003). NaN if a matrix's norm passes two billion.

    Each matrix is halved as often as its own norm needs, since needless squarings lose digits. It waits
    out the first turns of a loop that is long enough for all.
    """
    x = square_matrices(operand)
    norm = ex.max_over(ex.sum_over(ex.absolute(x), -1), -1)[..., None, None]
    halvings = ex.ceil(ex.log(ex.maximum(2 * norm, 1)) / math.log(2))
    turns = np.arange(min(max(halvings.bounds.high, 1), _MOST_SQUARINGS))[::-1]
    start = _taylor(x * ex.power(2, -halvings))
    squared = ex.scan(lambda power, turn: ex.where(turn < halvings, power @ power, power), start, [turns])[-1]
    return shown_as("expm", x, ex.where(halvings <= len(turns), squared, math.nan))


def _taylor(x: Node) -> Node:
    """Horner's rule in a power of x, which takes six products (Paterson and Stockmeyer 1973)."""
    powers = [ex.as_node(np.eye(x.shape[-1])), x]
    for _ in range(_BLOCK - 1):
        powers.append(powers[-1] @ x)
    total: Node | None = None
    for first in reversed(range(0, _DEGREE, _BLOCK)):
        block = sum((powers[k] / math.factorial(first + k) for k in range(_BLOCK)), ex.as_node(0))
        total = block if total is None else block + total @ powers[-1]
    assert total is not None
    return total
