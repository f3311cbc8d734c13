"""Takes the skewness out of single coordinates.

The log of a scale that may be near zero has a cliff on one side and a long tail on the other. No step size
suits both, so that coordinate is usually the last to mix.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tractable.expressions import Array

_KNEE = 2.0  # standard deviations, beyond which a bend straightens out
_CHOICES = np.array([0, -0.25, -0.45, -0.6, -0.75, 0.25, 0.45, 0.6, 0.75])
_WORTH_IT = 0.05
_MOST_NUMBERS = 40_000


class Bends(NamedTuple):
    """On the given axes, `x = centre + scale * (u + bend * hypot(u, knee))`. The others stay as they are."""

    axes: Array = np.arange(0)
    centres: Array = np.empty(0)
    scales: Array = np.empty(0)
    bends: Array = np.empty(0)

    @classmethod
    def fitted(cls, points: Array, gradients: Array, axes: Array) -> Bends:
        """The product of the variances of a coordinate and of its gradient is least for a normal one."""
        rows = slice(None, None, len(points) * len(axes) // _MOST_NUMBERS + 1)
        x, g, bends = points[rows, axes], gradients[rows, axes], _CHOICES[:, None, None]
        low, middle, high = np.quantile(x, [0.16, 0.5, 0.84], axis=0)
        scales = (high - low) / 2
        trials = cls(axes, middle - scales * bends * _KNEE, scales, bends)
        u = trials._straight(x)
        _, slopes, pulls = trials.bent(u)
        misfits = np.nan_to_num(np.log(u.var(1) * (g * slopes + pulls).var(1)), nan=np.inf)
        best = misfits.argmin(0)
        kept = np.flatnonzero(misfits.min(0) < misfits[0] - _WORTH_IT)
        return cls(axes[kept], trials.centres[best[kept], 0, kept], scales[kept], _CHOICES[best[kept]])

    def bent(self, u: Array) -> tuple[Array, Array, Array]:
        """x, its slope, and the slope of the log of that. Expressions may stand for all the arrays."""
        radii = (u * u + _KNEE**2) ** 0.5
        slopes = 1 + self.bends * u / radii
        pulls = self.bends * _KNEE**2 / (radii * radii * radii * slopes)
        return self.centres + self.scales * (u + self.bends * radii), self.scales * slopes, pulls

    def _straight(self, x: Array) -> Array:
        y, slack = (x - self.centres) / self.scales, 1 - self.bends**2
        return np.asarray((y - self.bends * np.sqrt(y * y + _KNEE**2 * slack)) / slack)

    def straightened(self, points: Array) -> Array:
        straight = points.copy()
        straight[:, self.axes] = self._straight(points[:, self.axes])
        return straight

    def pulled_back(self, straight: Array, gradients: Array) -> Array:
        """The gradients of the log density of the straightened points."""
        _, slopes, pulls = self.bent(straight[:, self.axes])
        gradients = gradients.copy()
        gradients[:, self.axes] = gradients[:, self.axes] * slopes + pulls
        return gradients
