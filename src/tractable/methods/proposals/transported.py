"""A proposal for a transported target: a mixture for the hyperparameters, and skewed normals for the noise.

What a Gaussian approximation misses in each group is mostly skewness. It is small, but over hundreds of
groups it ruins importance weights, so each noise coordinate gets a shift, a scale and a skew of its own.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.proposals.t_mixture import TMixture
from tractable.methods.skewing import MEAN_A_SKEW, matching_shapes, quadratic_fit, skewed, unskewed
from tractable.runtime import CACHE_ELEMENTS


class TransportProposal(NamedTuple):
    """`noise = [hyperparameters, 1] @ trend + scales * skewed(e)`, for a standard normal e."""

    mixture: TMixture | None
    trend: Array
    scales: Array
    skews: Array

    @classmethod
    def plain(cls, mixture: TMixture | None, normals: int) -> TransportProposal:
        leading = 0 if mixture is None else mixture.dimension
        return cls(mixture, np.zeros((leading + 1, normals)), np.ones(normals), np.zeros(normals))

    @property
    def dimension(self) -> int:
        """Of the mixture, which is the part that weights can refit."""
        return len(self.trend) - 1

    @property
    def moments(self) -> tuple[Array, Array]:
        """A centre and a scale for each coordinate."""
        centre, root = (np.empty(0), np.empty((0, 0))) if self.mixture is None else self.mixture.main[1:3]
        noise = self._shifts(centre) + self.scales * self.skews * MEAN_A_SKEW
        return np.append(centre, noise), np.append(np.linalg.norm(root, axis=1), self.scales)

    def _shifts(self, first: Array) -> Array:
        return first @ self.trend[:-1] + self.trend[-1]  # type: ignore[no-any-return]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        first = np.empty((count, 0)) if self.mixture is None else self.mixture.draw(count, rng)
        return self.draw_given(first, rng)

    def _chunks(self, count: int) -> list[slice]:
        """Of rows, so that temporaries stay in the cache."""
        step = max(CACHE_ELEMENTS // len(self.scales), 1)
        return [slice(start, start + step) for start in range(0, count, step)]

    def draw_given(self, first: Array, rng: np.random.Generator) -> Array:
        points = np.empty((len(first), self.dimension + len(self.scales)))
        points[:, : self.dimension] = first
        for rows in self._chunks(len(first)):
            noise = rng.standard_normal((len(first[rows]), len(self.scales)))
            if self.skews.any():
                noise = self._shifts(first[rows]) + self.scales * skewed(noise, self.skews)[0]
            points[rows, self.dimension :] = noise
        return points

    def log_density(self, points: Array) -> Array:
        total = np.full(len(points), -0.5 * len(self.scales) * math.log(2 * math.pi))
        if self.mixture is not None:
            total += self.mixture.log_density(points[:, : self.dimension])
        for rows in self._chunks(len(points)):
            first, noise = np.hsplit(points[rows], [self.dimension])
            if self.skews.any():
                noise = unskewed((noise - self._shifts(first)) / self.scales, self.skews)
                total[rows] -= np.log(self.scales * skewed(noise, self.skews)[1]).sum(1)
            total[rows] -= 0.5 * np.vecdot(noise, noise)
        return total

    def fitted_to(self, points: Array, gradients: Array) -> TransportProposal:
        """Regress each noise coordinate's gradient on that coordinate, its square and the hyperparameters."""
        first, noise = points[:, : self.dimension], points[:, self.dimension :]
        shared = np.column_stack([first, np.ones(len(first))])
        inverse = np.linalg.pinv(shared)
        excess = gradients[:, self.dimension :] + noise
        linear, quadratic = quadratic_fit(
            *(x - shared @ (inverse @ x) for x in (excess, noise, noise * noise - 1))
        )
        variances, skews = matching_shapes(1 - linear, quadratic)
        trend = inverse @ (excess - linear * noise - quadratic * (noise * noise - 1)) * variances
        trend[-1] -= np.sqrt(variances) * skews * MEAN_A_SKEW
        return TransportProposal(self.mixture, trend, np.sqrt(variances), skews)
