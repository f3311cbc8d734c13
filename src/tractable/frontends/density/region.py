"""Where a black box has been seen to have mass, and so how far out it may be called, and at what cost.

The region is a box in unconstrained coordinates. It grows wherever a call finds density that matters, so
what is refused or abandoned outside it never borders on mass.
"""

from __future__ import annotations

import math

import numpy as np

from tractable.expressions import Array
from tractable.frontends.density.domains import Space

_NEGLIGIBLE = 25.0  # below the best log density; the typical set lies lower by half the dimension
_MOST_EFFORT, _FEWEST_LINES = 10, 20_000  # times that of any call with mass; about 10 ms
_FIRST_LINES = 10**6  # before any call has found mass, doubled whenever it is not enough


class Region:
    def __init__(self, space: Space) -> None:
        self.space, self._depth = space, _NEGLIGIBLE + space.point.size
        self._best = self._low = self._high = space.centre
        self._top = self._level = -math.inf
        self._lines = 0
        self._first_lines = _FIRST_LINES

    @property
    def most_lines(self) -> float:
        """For a call that is not near mass."""
        if self._top == -math.inf:
            return self._first_lines
        return max(_MOST_EFFORT * self._lines, _FEWEST_LINES)

    def record(self, points: Array, log_densities: Array) -> bool:
        """Whether any of them has mass."""
        free, log_jacobians = self.space.unconstrained(points)
        levels = np.where(log_densities < math.inf, log_densities + log_jacobians, -math.inf)
        if not len(levels) or (top := levels.max()) <= self._top - self._depth:
            return False
        if top > self._top:
            self._top, self._best = top, free[levels.argmax()]
        if top > self._level + self._depth:  # all that was seen before has become negligible
            self._level, self._low, self._high = top, self._best, self._best
        held = np.vstack([self._low, self._high, free[levels > self._top - self._depth]])
        self._low, self._high = held.min(0), held.max(0)
        return True

    def record_effort(self, lines: int, has_mass: bool, is_abandoned: bool) -> None:
        self._lines = max(self._lines, lines * has_mass)
        self._first_lines *= 2 if is_abandoned and self._top == -math.inf else 1

    def is_near(self, points: Array) -> Array:
        """Within the box, or beyond it by a quarter of its width, but by no more than a factor of e."""
        margin = np.minimum((self._high - self._low) / 4, np.where(self.space.is_bounded, 1, math.inf))
        free, _ = self.space.unconstrained(points)
        return np.asarray(((free >= self._low - margin) & (free <= self._high + margin)).all(1))

    @np.errstate(invalid="ignore")
    def shares_within_reach(self, points: Array) -> Array:
        """How much of the way from the best point to each lies within what the user's scales allow."""
        low, high = np.minimum(self._low, self.space.centre), np.maximum(self._high, self.space.centre)
        reach = self.space.reach(high - low)
        steps = self.space.unconstrained(points)[0] - self._best
        room = np.where(steps > 0, high - self._best, self._best - low) + reach
        return np.asarray(
            (room / np.maximum(np.abs(steps), room / 2)).min(1, where=reach < math.inf, initial=2)
        )

    def towards(self, point: Array, share: float) -> Array:
        """A batch of one point, that share of the way from the best one."""
        return self.space.constrain(
            self._best + share * (self.space.unconstrained(point[None])[0] - self._best)
        )
