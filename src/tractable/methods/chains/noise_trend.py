"""Takes out of a transport's noise what still follows the hyperparameters.

A transport is fitted at one value of those. At others each noise coordinate is a little off in centre and
scale, and over a thousand sparse groups that adds up to a narrow curved ridge, along which a chain crawls.
Regressing the gradients shows it from far fewer draws than there are coordinates.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node
from tractable.methods.target import Target

_FEWEST_NORMALS = 100
_LEAST_INFORMATION = 2.0  # that the noise holds about a direction, in units of its posterior precision
_REACH = 5.0  # sds, beyond which the trend levels off
_MOST_LOG_SCALE = 0.15  # for one sd


class NoiseTrend(NamedTuple):
    """`noise = t * shifts + exp(t * log_scales) * u`, for about `t = (hyperparameters - centre) @ axis`."""

    centre: Array
    axis: Array
    shifts: Array
    log_scales: Array

    @classmethod
    def flat(cls, leading: int, dimension: int) -> NoiseTrend:
        """The `leading` coordinates are the hyperparameters."""
        return cls(*np.zeros((2, leading)), *np.zeros((2, dimension - leading)))

    @classmethod
    def flat_for(cls, target: Target) -> NoiseTrend | None:
        """None unless the target is transported, and has noise enough for a ridge."""
        leading = target.approximation.dimension if target.approximation else 0
        is_large = leading and target.dimension - leading >= _FEWEST_NORMALS
        return cls.flat(leading, target.dimension) if is_large else None

    @classmethod
    def fitted(cls, points: Array, gradients: Array, leading: int) -> NoiseTrend:
        """Along the direction where it is strongest; flat if it is slight, or not known well."""
        first, noise = points[:, :leading], points[:, leading:]
        centre, flat = first.mean(0), cls.flat(leading, points.shape[1])
        if len(points) < 6 * leading + 30 or not points.std(0).all():
            return flat
        variances, axes = np.linalg.eigh(np.atleast_2d(np.corrcoef(first.T)))
        whitening = axes * np.maximum(variances, 1e-6) ** -0.5 / first.std(0)[:, None]
        shifts, log_scales, error = _slopes((first - centre) @ whitening, noise, gradients[:, leading:])
        information, axes = np.linalg.eigh(shifts @ shifts.T + 2 * log_scales @ log_scales.T)
        if not information[-1] > _LEAST_INFORMATION + 2 * error:
            return flat
        axis = axes[:, -1]
        log_scales = np.clip(axis @ log_scales, -_MOST_LOG_SCALE, _MOST_LOG_SCALE)
        return cls(centre, whitening @ axis, axis @ shifts - log_scales * noise.mean(0), log_scales)

    def _place(self, first: Any) -> Any:
        t = ((first - self.centre) @ self.axis)[..., None]
        return t * (1 + t * t / _REACH**2) ** -0.5

    def forward(self, u: Node) -> tuple[Node, Node]:
        """The point and the log Jacobian. Expressions may stand for the arrays."""
        first, noise = u[: self.centre.size], u[self.centre.size :]
        t = self._place(first)
        log_scales = t * self.log_scales
        return ex.join([first, t * self.shifts + ex.exp(log_scales) * noise]), ex.sum_over(log_scales)

    def inverse(self, points: Array) -> Array:
        first, noise = np.hsplit(points, [self.centre.size])
        t = self._place(first)
        return np.hstack([first, (noise - t * self.shifts) * np.exp(-t * self.log_scales)])

    def pulled_back(self, points: Array, gradients: Array) -> Array:
        """The gradients of the log density of u, from those at these points."""
        first, noise = np.hsplit(points, [self.centre.size])
        (by_first, by_noise), t = np.hsplit(gradients, [self.centre.size]), self._place(first)
        by_t = by_noise @ self.shifts + (by_noise * (noise - t * self.shifts) + 1) @ self.log_scales
        by_first = by_first + by_t[:, None] * (1 - np.square(t / _REACH)) ** 1.5 * self.axis
        return np.hstack([by_first, by_noise * np.exp(t * self.log_scales)])


def _slopes(given: Array, noise: Array, gradients: Array) -> tuple[Array, Array, float]:
    """Of each coordinate's centre and log scale on what is given, which is white; and their total error."""
    z, residuals, count = noise - noise.mean(0), gradients - gradients.mean(0), len(given)
    variances, slopes = z.var(0), np.zeros((2, given.shape[1], z.shape[1]))
    # The regressors are nearly orthogonal, so fitting them in turn a few times is as good as least squares.
    for _ in range(3):
        for own in z, z * z - variances:
            residuals -= own * (np.einsum("ij,ij->j", own, residuals) / np.einsum("ij,ij->j", own, own))
        slopes[0] += (step := given.T @ residuals / count)
        residuals -= given @ step
        change = given @ (step := given.T @ (residuals * z)) * z
        length = np.square(step).sum(0) / (np.einsum("ij,ij->j", change, change) + 1e-300)
        slopes[1] += length * step
        residuals -= length * change
    error = 1.5 * float(residuals.var(0) @ variances) / (count - 2 * given.shape[1] - 3)
    return slopes[0] * variances, slopes[1] * variances / 2, error
