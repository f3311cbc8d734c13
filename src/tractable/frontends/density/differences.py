"""The gradient of a black box, by central differences whose steps fit the density's own scale.

A second difference is about (step / sd) ** 2, so it shows when a step is too long. Differences that drown
in the rounding of the density show when it is too short. Only such steps are taken again. Nothing is kept
between calls: the gradient is a function of the point alone, as Hamiltonian methods require.
"""

from __future__ import annotations

import numpy as np

from tractable.expressions import Array
from tractable.frontends.density.calls import BlackBox

_FIRST_STEP = 1e-4
_MOST_CURVATURE, _GOOD_CURVATURE = 1e-3, 1e-6
_ROUNDS = 4


def central_differences(box: BlackBox, points: Array, log_densities: Array) -> Array:
    """NaN where the density is zero."""
    slopes = np.full(points.shape, np.nan)
    rows, columns = np.nonzero(np.broadcast_to(np.isfinite(log_densities)[:, None], points.shape))
    with np.errstate(all="ignore"):
        room = np.minimum(points - box.space.lower, box.space.upper - points)
        unit = np.minimum(room, np.maximum(1, np.where(room < np.inf, 1, 0.01) * np.abs(points)))
        steps = _FIRST_STEP * unit[rows, columns]
        for _ in range(_ROUNDS):
            if not len(rows):
                break
            centres, middle = points[rows, columns], log_densities[rows]
            steps = np.maximum(steps, np.abs(np.spacing(centres)))
            ends = centres + np.array([[1], [-1]]) * steps
            probes = np.tile(points[rows], (2, 1, 1))
            probes[:, np.arange(len(rows)), columns] = ends
            ahead, behind = box(probes.reshape(-1, points.shape[1])).reshape(2, -1)
            slopes[rows, columns] = (ahead - behind) / (ends[0] - ends[1])  # the step as it was rounded
            rise, curvature = np.abs(ahead - behind), np.abs(ahead + behind - 2 * middle)
            noise = np.spacing(np.maximum(np.abs(middle), 1))
            too_long = ~np.isfinite(curvature) | (
                curvature > np.maximum(_MOST_CURVATURE * (1 + rise), 1e3 * noise)
            )
            too_short = (rise < 1e6 * noise) & (curvature < 10 * noise) & (steps < 1e-3 * room[rows, columns])
            shrinkage = np.where(
                np.isfinite(curvature), np.clip(np.sqrt(_GOOD_CURVATURE / curvature), 1e-4, 0.1), 1e-2
            )
            again = too_long | too_short
            rows, columns = rows[again], columns[again]
            steps = (steps * np.where(too_long, shrinkage, 100))[again]
    return slopes
