"""A proposal for a transported target: a mixture for the hyperparameters, and bent normals for the noise.

What a Gaussian stand-in misses in each group is mostly skewness. It is small, but over hundreds of
groups it ruins importance weights, so each noise coordinate gets a shift, a scale and a bend of its own.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.proposals.t_mixture import Component, TMixture

_KNEE = 2.5  # standard deviations beyond which a bend straightens out
_MEAN_BEND = 2.6820  # of sqrt(e**2 + _KNEE**2), for a standard normal e
_SKEW_OF_BEND = 1.008  # the third cumulant that one unit of bend adds


class TransportProposal(NamedTuple):
    """`noise = [hyperparameters, 1] @ trend + scales * (e + bends * sqrt(e**2 + knee**2))`."""

    mixture: TMixture | None
    trend: Array
    scales: Array
    bends: Array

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
        noise = self._shifts(centre) + self.scales * self.bends * _MEAN_BEND
        return np.append(centre, noise), np.append(np.linalg.norm(root, axis=1), self.scales)

    def _shifts(self, first: Array) -> Array:
        return first @ self.trend[:-1] + self.trend[-1]  # type: ignore[no-any-return]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        first = np.empty((count, 0)) if self.mixture is None else self.mixture.draw(count, rng)
        return self.draw_given(first, rng)

    def draw_given(self, first: Array, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(first), len(self.scales)))
        if self.bends.any():
            noise = self._shifts(first) + self.scales * (
                noise + self.bends * np.sqrt(noise * noise + _KNEE**2)
            )
        return np.hstack([first, noise])

    def log_density(self, points: Array) -> Array:
        first, noise = points[:, : self.dimension], points[:, self.dimension :]
        total = -0.5 * len(self.scales) * math.log(2 * math.pi) + (
            0 if self.mixture is None else self.mixture.log_density(first)
        )
        if self.bends.any():
            bent, slack = (noise - self._shifts(first)) / self.scales, 1 - self.bends**2
            root = np.sqrt(bent * bent + _KNEE**2 * slack)
            noise = (bent - self.bends * root) / slack
            total += np.log(1 - self.bends * bent / root).sum(1) - np.log(slack * self.scales).sum()
        return total - 0.5 * np.vecdot(noise, noise)  # type: ignore[no-any-return]

    def refitted(self, points: Array, weights: Array) -> TransportProposal:
        return self._replace(
            mixture=self.mixture and self.mixture.refitted(points[:, : self.dimension], weights)
        )

    def split(self, points: Array, weights: Array) -> TransportProposal:
        return self._replace(
            mixture=self.mixture and self.mixture.split(points[:, : self.dimension], weights)
        )

    def bent_to(self, points: Array, gradients: Array) -> TransportProposal:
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
        bends = np.clip(2 * quadratic * variances**1.5 / _SKEW_OF_BEND, -0.5, 0.5)
        trend = inverse @ (excess - linear * noise - quadratic * (noise * noise - 1)) * variances
        trend[-1] -= np.sqrt(variances) * bends * _MEAN_BEND
        return TransportProposal(self.mixture, trend, np.sqrt(variances), bends)
