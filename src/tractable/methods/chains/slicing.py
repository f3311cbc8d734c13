"""Slice sampling (Neal 2003), on many lines at once.

A bracket of random width is laid over the current point, and shrinks towards it after each try that falls
outside the slice. After a few failures the point stays, which keeps the step reversible.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.procedures import Assign, Draw, Statement, Subroutine, While

FIRST_WIDTH = 6.0
USUAL_TRIES = 5
_MOST_TRIES = 8
_FIRST_TRY = 0.35  # how often the first point should lie in the slice: the bracket then spans about 9 sd
_WIDE = 0.1  # the share of brackets whose width has a heavy tail, as the target's own scale may have


class Slices:
    """Steps on `size` independent lines. All that use one of these share its code."""

    def __init__(self, size: int, rate: Node | float = 0.0) -> None:
        """Widths adapt at `rate`, which must be zero after warm-up."""
        self.offset, self.log_density = Symbol("offset", (size,)), Symbol("log density", (size,))
        level, left, right, is_open, self._widths = (
            Symbol(name, (size,)) for name in ("level", "left", "right", "open", "widths")
        )
        offset, tries, self._unfinished = self.offset, Symbol("tries"), Symbol("unfinished")
        chances, chance = Symbol("chances", (3, size)), Symbol("chance", (size,))
        width = self._widths * ex.maximum(_WIDE / (1 - chances[0]), 1) ** 1.5
        start = {
            level: self.log_density + ex.log(chances[1]),
            left: -chances[2] * width,
            right: (1 - chances[2]) * width,
        }
        self._begin = Subroutine(
            [Draw(chances, "uniform"), Assign(start | {is_open: 1, tries: 0, self._unfinished: 1})]
        )
        self._propose = Subroutine(
            [
                Draw(chance, "uniform"),
                Assign({offset: ex.where(is_open, left + (right - left) * chance, offset)}),
            ]
        )
        is_inside = (self.log_density >= level) & (ex.absolute(self.log_density) < math.inf)
        stays_open = ex.condition(is_open) & ~is_inside
        adapted = self._widths * ex.exp(rate * ex.equal(tries, 0) * (is_inside - _FIRST_TRY))
        shrunk = {
            left: ex.where(offset < 0, offset, left),
            right: ex.where(offset < 0, right, offset),
            offset: ex.where(stays_open, 0, offset),
            is_open: stays_open,
            tries: tries + 1,
            self._widths: adapted,
            self._unfinished: (ex.sum_over(stays_open) > 0) & (tries < _MOST_TRIES - 1),
        }
        self._shrink = Subroutine([Assign(shrunk)])

    def step(self, widths: Symbol | float, evaluate: Sequence[Statement]) -> list[Statement]:
        """`evaluate` sets `log_density` at `offset` from the current point. That ends as the step to take."""
        density = Subroutine(evaluate)
        return [
            Assign({self.offset: 0, self._widths: widths}),
            density,
            self._begin,
            While(self._unfinished, [self._propose, density, self._shrink]),
            *([Assign({widths: self._widths})] if isinstance(widths, Symbol) else []),
        ]


def pooled(widths: Array) -> Array:
    """Each chain adapts its own. Their geometric mean is less noisy."""
    return np.asarray(np.exp(np.log(widths).mean(0)))
