"""A proposal for a transported target: a mixture for the hyperparameters, and skewed normals for the noise.

What a Gaussian approximation misses in each group is mostly skewness. It is small, but over hundreds of
groups it ruins importance weights, so each noise coordinate gets a shift, a scale and a skew of its own.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.skewing import KNEE, skewed, unskewed

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
_RADII = np.hypot(_NODES, KNEE) * _WEIGHTS / _WEIGHTS.sum()
_MEAN_A_SKEW, _THIRD_CUMULANT_A_SKEW = _RADII.sum(), 3 * _RADII @ (_NODES**2 - 1)  # to first order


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
    def components(self) -> list[Component]:
        return [] if self.mixture is None else self.mixture.components

    @property
    def moments(self) -> tuple[Array, Array]:
        """A centre and a scale for each coordinate."""
        centre, root = (np.empty(0), np.empty((0, 0))) if self.mixture is None else self.mixture.main[1:3]
        noise = self._shifts(centre) + self.scales * self.skews * _MEAN_A_SKEW
        return np.append(centre, noise), np.append(np.linalg.norm(root, axis=1), self.scales)

    def _shifts(self, first: Array) -> Array:
        return first @ self.trend[:-1] + self.trend[-1]  # type: ignore[no-any-return]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        first = np.empty((count, 0)) if self.mixture is None else self.mixture.draw(count, rng)
        return self.draw_given(first, rng)

    def draw_given(self, first: Array, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(first), len(self.scales)))
        if self.skews.any():
            noise = self._shifts(first) + self.scales * skewed(noise, self.skews)[0]
        return np.hstack([first, noise])

    def log_density(self, points: Array) -> Array:
        first, noise = points[:, : self.dimension], points[:, self.dimension :]
        total = -0.5 * len(self.scales) * math.log(2 * math.pi) + (
            0 if self.mixture is None else self.mixture.log_density(first)
        )
        if self.skews.any():
            noise = unskewed((noise - self._shifts(first)) / self.scales, self.skews)
            total -= np.log(skewed(noise, self.skews)[1]).sum(1) + np.log(self.scales).sum()
        return total - 0.5 * np.vecdot(noise, noise)  # type: ignore[no-any-return]

    def refitted(self, points: Array, weights: Array) -> TransportProposal:
        return self._replace(
            mixture=self.mixture and self.mixture.refitted(points[:, : self.dimension], weights)
        )

    def split(self, points: Array, weights: Array) -> TransportProposal:
        return self._replace(
            mixture=self.mixture and self.mixture.split(points[:, : self.dimension], weights)
        )

    def fitted_to(self, points: Array, gradients: Array) -> TransportProposal:
        """Regress each noise coordinate's gradient on that coordinate, its square and the hyperparameters."""
        first, noise = points[:, : self.dimension], points[:, self.dimension :]
        shared = np.column_stack([first, np.ones(len(first))])
        inverse = np.linalg.pinv(shared)
        excess = gradients[:, self.dimension :] + noise
        y, a, b = (x - shared @ (inverse @ x) for x in (excess, noise, noise * noise - 1))
        aa, ab, bb, ay, by = (
            np.einsum("ij,ij->j", *pair) for pair in ((a, a), (a, b), (b, b), (a, y), (b, y))
        )
        linear, quadratic = (bb * ay - ab * by) / (aa * bb - ab**2), (aa * by - ab * ay) / (aa * bb - ab**2)
        variances = 1 / np.clip(1 - linear, 0.25, 4)
        skews = np.clip(2 * quadratic * variances**1.5 / _THIRD_CUMULANT_A_SKEW, -0.5, 0.5)
        trend = inverse @ (excess - linear * noise - quadratic * (noise * noise - 1)) * variances
        trend[-1] -= np.sqrt(variances) * skews * _MEAN_A_SKEW
        return TransportProposal(self.mixture, trend, np.sqrt(variances), skews)
