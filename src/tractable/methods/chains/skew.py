"""Takes the skewness out of single coordinates.

The log of a scale that may be near zero has a cliff on one side and a long tail on the other. No step size
suits both, so that coordinate is usually the last to mix.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.skewing import KNEE, MEAN_A_SKEW, matching_shapes, quadratic_fit, skewed, unskewed

_CHOICES = np.array([0, -0.25, -0.45, -0.6, -0.75, 0.25, 0.45, 0.6, 0.75])
_LEAST_GAIN = 0.05  # in the log of the misfit
_MOST_NUMBERS = 40_000
_FEWEST_REGRESSED = 40  # draws


class SkewMap(NamedTuple):
    """On the given axes, `x = centre + scale * skewed(u)`. The others stay as they are."""

    axes: Array = np.arange(0)
    centres: Array = np.empty(0)
    scales: Array = np.empty(0)
    skews: Array = np.empty(0)

    @classmethod
    def fitted(cls, points: Array, gradients: Array, axes: Array) -> SkewMap:
        """The product of the variances of a coordinate and of its gradient is least for a normal one."""
        rows = slice(None, None, len(points) * len(axes) // _MOST_NUMBERS + 1)
        x, skews = points[rows, axes], _CHOICES[:, None, None]
        low, middle, high = np.quantile(x, [0.16, 0.5, 0.84], axis=0)
        scales = (high - low) / 2
        trials = cls(axes, middle - scales * skews * KNEE, scales, skews)
        u, slopes = trials._inverse(x, gradients[rows, axes])
        misfits = np.nan_to_num(np.log(u.var(1) * slopes.var(1)), nan=np.inf)
        best = misfits.argmin(0)
        kept = np.flatnonzero(misfits.min(0) < misfits[0] - _LEAST_GAIN)
        return cls(axes[kept], trials.centres[best[kept], 0, kept], scales[kept], _CHOICES[best[kept]])

    def with_slight_skews(self, points: Array, gradients: Array, first: int) -> SkewMap:
        """On all axes from `first` on, by regression. Over a thousand nearly normal ones, they add up."""
        x, slopes = points[:, first:], gradients[:, first:]
        centres, sds = x.mean(0), x.std(0)
        if len(x) < _FEWEST_REGRESSED or not sds.all():
            return self
        z = (x - centres) / sds
        linear, quadratic = quadratic_fit((slopes - slopes.mean(0)) * sds, z, z * z - 1)
        variances, skews = matching_shapes(np.nan_to_num(-linear, nan=1), np.nan_to_num(quadratic))
        scales = sds * np.sqrt(variances)
        more = np.arange(first, points.shape[1]), centres - scales * skews * MEAN_A_SKEW, scales, skews
        return SkewMap(*map(np.append, self, more))

    def forward(self, u: Array) -> tuple[Array, Array]:
        """x and its slope. Expressions may stand for all the arrays."""
        y, slopes = skewed(u, self.skews)
        return self.centres + self.scales * y, self.scales * slopes

    def _inverse(self, x: Array, gradients: Array) -> tuple[Array, Array]:
        u = unskewed((x - self.centres) / self.scales, self.skews)
        slopes, curvatures = skewed(u, self.skews)[1], self.skews * KNEE**2 / np.hypot(u, KNEE) ** 3
        return u, gradients * self.scales * slopes + curvatures / slopes

    def inverse(self, points: Array) -> Array:
        points = points.copy()
        points[:, self.axes] = unskewed((points[:, self.axes] - self.centres) / self.scales, self.skews)
        return points

    def pulled_back(self, points: Array, gradients: Array) -> Array:
        """The gradients of the log density of u, from those of x at these points."""
        gradients = gradients.copy()
        gradients[:, self.axes] = self._inverse(points[:, self.axes], gradients[:, self.axes])[1]
        return gradients
