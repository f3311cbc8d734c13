"""The values over which a count is summed, when it has too many for a sum over all of them.

A window holds the count's mass with room to spare. The fit checks that no draw comes near an end that is cut.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol
from tractable.graph import Values

_SDS_BELOW, _SDS_ABOVE, _SPARE = 2, 4, 3  # beyond the range of a pilot's draws; counts are skewed upwards
_MARGIN_BELOW, _MARGIN_ABOVE = 0.1, 0.25  # shares of a window's width
_FINE, _COARSE = 16, 32
"""A coarse sum takes the first so many values, and then steps of about a third of a Poisson count's sd."""


@dataclass(frozen=True)
class Windows:
    ceiling: float = math.inf
    """For a count of which there are no draws."""
    draws: Values = field(default_factory=dict)
    widening: float = 1.0
    is_coarse: bool = False
    """Whether ever more values are skipped, as a count's spread grows with its size. That is not exact."""

    def of(self, count: Symbol) -> tuple[Array, Array]:
        """The lowest and the highest value of each element."""
        low, high = (
            np.full(count.shape, count.bounds.low),
            np.full(count.shape, max(self.ceiling, count.bounds.low)),
        )
        if count in self.draws:
            draws = self.draws[count]
            sd = draws.std(0)
            low = np.maximum(np.floor(draws.min(0) - self.widening * (_SDS_BELOW * sd + _SPARE)), low)
            high = draws.max(0) + self.widening * (_SDS_ABOVE * sd + _SPARE)
        return low, np.minimum(np.ceil(high), count.bounds.high)


def safe_range(count: Symbol, low: Array, width: int) -> tuple[Array, Array]:
    """Where the draws must lie, for the mass outside the window to be negligible."""
    high = low + width - 1
    return (
        np.where(low > count.bounds.low, low + _MARGIN_BELOW * width, -math.inf),
        np.where(high < count.bounds.high, high - _MARGIN_ABOVE * width, math.inf),
    )


def states_for(span: float, is_coarse: bool) -> float:
    """How many states reach so far above the lowest value."""
    if not is_coarse or span < _FINE:
        return span + 1
    return 1 + _FINE + float(np.ceil(_COARSE * (math.sqrt(0.25 + (span - _FINE) / _COARSE) - 0.5)))


def coarse_values(states: Node) -> Node:
    return states + ex.floor(ex.square(ex.maximum(states - _FINE, 0)) / _COARSE)


def coarse_log_weights(count: int) -> Array:
    """How many values each state stands for."""
    return np.asarray(np.log(np.gradient(coarse_values(ex.as_node(np.arange(count + 1))).value))[:-1])
