"""A chart for one dimension, in which the uneven mesh of a scan is even."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.scanning import NEGLIGIBLE, Scan, cells_near
from tractable.methods.target import Target

CORE = 32
"""The mesh lies within this many units of t, and the tails beyond."""
_MARGIN, _SPARSE = 8, 16  # nodes: kept beside any that hold mass, and between those kept elsewhere
_EMPTY = 60  # in log mass; a lighter part, however far, adds nothing to a variance


class Warped(NamedTuple):
    """A cubic spline with the nodes as coefficients rises as they do, and is smooth."""

    target: Target
    spline: Any
    cells: int
    spread: float

    @classmethod
    def along(cls, target: Target, scan: Scan) -> Warped:
        from scipy.interpolate import BSpline

        masses, places = scan.log_densities[0] + np.log(np.gradient(scan.nodes)), np.arange(len(scan.nodes))
        is_kept = cells_near(places[masses > masses.max() - NEGLIGIBLE], _MARGIN, len(places))
        first, last = places[masses > masses.max() - _EMPTY][[0, -1]]
        nodes = scan.nodes[is_kept | ((places % _SPARSE == 0) & (first < places) & (places < last))]
        cells = len(nodes) - 3
        knots = CORE * (2 * np.arange(-3, cells + 4) / cells - 1)
        return cls(target, BSpline(knots, nodes, 3), cells, float(np.ptp(nodes)) / CORE)

    def place(self, t: Array) -> Array:
        inner = np.clip(t, -CORE, CORE)
        beyond = t - inner
        tail = self.spline(inner, 1) * beyond + self.spread * (np.sinh(beyond) - beyond)
        return np.asarray(self.spline(inner) + tail)

    def log_volume(self, t: Array, points: Array) -> Array:
        inner = np.clip(t[:, 0], -CORE, CORE)
        return np.asarray(np.log(self.spline(inner, 1) + self.spread * (np.cosh(t[:, 0] - inner) - 1)))
