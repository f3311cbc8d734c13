"""A mixture of Student t distributions that learns the target's shape from weighted draws.

The update is the EM step of population Monte Carlo (Cappé et al. 2008), shrunk towards the old values
by as much as the draws' own noise warrants.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.modes import Mode, inverse_root, relative_masses

_DEFENCE = 0.06  # the share of draws from a wide copy of each component, which keeps weights bounded
_DEFENCE_DF, _DEFENCE_SCALE = 3.0, 1.6


def _log_t(squares: Array, dimension: int, df: float) -> Array:
    constant = (
        math.lgamma((df + dimension) / 2) - math.lgamma(df / 2) - dimension / 2 * math.log(df * math.pi)
    )
    return constant - (df + dimension) / 2 * np.log1p(squares / df)


class Component(NamedTuple):
    """`centre + root @ t`, for a standard multivariate t."""

    share: float
    centre: Array
    root: Array

    def whiten(self, points: Array) -> Array:
        return np.asarray((points - self.centre) @ inverse_root(self.root).T)


class TMixture:
    def __init__(self, components: Sequence[Component], df: float | None = None, scale: float = 1.0) -> None:
        """`scale` widens every component."""
        total = sum(component.share for component in components)
        self.components = [Component(c.share / total, c.centre, scale * c.root) for c in components]
        self.dimension = len(components[0].centre)
        # Fixed degrees of freedom would waste ever more draws as dimensions grow.
        self.df = df or 6.0 + 2 * self.dimension

    @classmethod
    def around(cls, modes: Sequence[Mode]) -> TMixture:
        """Even a light mode gets a fair share, since its Laplace mass may be far too low."""
        return cls(
            [Component(mass + 0.05, m.point, m.root) for mass, m in zip(relative_masses(modes), modes)]
        )

    @property
    def main(self) -> Component:
        return max(self.components, key=lambda component: component.share)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        is_wide = rng.random(count) < _DEFENCE
        df = np.where(is_wide, _DEFENCE_DF, self.df)
        radii = np.where(is_wide, _DEFENCE_SCALE, 1) * np.sqrt(df / rng.chisquare(df))
        points = rng.standard_normal((count, self.dimension)) * radii[:, None]
        owners = np.searchsorted(np.cumsum([c.share for c in self.components])[:-1], rng.random(count))
        for index, component in enumerate(self.components):
            rows = owners == index if len(self.components) > 1 else slice(None)
            points[rows] = component.centre + points[rows] @ component.root.T
        return np.asarray(points)

    def _log_parts(self, points: Array) -> Array:
        parts = np.empty((len(self.components), len(points)))
        for part, component in zip(parts, self.components):
            whitened, log_jacobian = component.whiten(points), -np.log(np.diag(component.root)).sum()
            squares, dimension = np.einsum("ij,ij->i", whitened, whitened), self.dimension
            core = math.log1p(-_DEFENCE) + _log_t(squares, dimension, self.df)
            wide = _log_t(squares / _DEFENCE_SCALE**2, dimension, _DEFENCE_DF) - dimension * math.log(
                _DEFENCE_SCALE
            )
            part[:] = np.logaddexp(core, math.log(_DEFENCE) + wide)
            part += math.log(component.share) + log_jacobian
        return parts

    def log_density(self, points: Array) -> Array:
        parts = self._log_parts(points)
        top = parts.max(0)
        return top + np.log(np.exp(parts - top).sum(0))  # type: ignore[no-any-return]

    def refitted(self, points: Array, weights: Array) -> TMixture:
        parts = self._log_parts(points)
        responsibilities = np.exp(parts - parts.max(0))
        responsibilities *= weights / responsibilities.sum(0)
        floor = 0.02 / len(responsibilities) * weights.sum()
        return TMixture(
            [
                _moved(c, points, its_weights)._replace(share=its_weights.sum() + floor)
                for c, its_weights in zip(self.components, responsibilities)
            ]
        )

    def split(self, points: Array, weights: Array) -> TMixture:
        """With one more component, where the weights show the mixture to be thinnest."""
        seed = points[np.argmax(weights)]
        parent = self.components[int(self._log_parts(seed[None])[:, 0].argmax())]
        return TMixture(
            [*self.components, parent._replace(share=0.1, centre=0.75 * seed + 0.25 * parent.centre)]
        )

    def covering(self, points: Array) -> TMixture:
        """With one more component, as wide as these points and the main one together."""
        main = self.main
        whitened = main.whiten(points)
        spread = np.cov(whitened.T, bias=True) + np.eye(self.dimension)
        extra = Component(0.2, points.mean(0), main.root @ np.linalg.cholesky(spread))
        return TMixture([*self.components, extra])


def _moved(component: Component, points: Array, weights: Array) -> Component:
    total = weights.sum()
    if not total > 0:
        return component
    weights, whitened = weights / total, component.whiten(points)
    dimension, noise = points.shape[1], float(weights @ weights)
    mean = weights @ whitened
    centred = whitened - mean
    change = (centred.T * weights) @ centred - np.eye(dimension)
    # James and Stein: keep the part of each change that exceeds its sampling noise.
    mean *= max(0.0, 1 - noise * dimension / max(mean @ mean, 1e-300))
    change *= np.clip(
        1 - noise * dimension * (dimension + 1) / max(np.square(change).sum(), 1e-300),
        0,
        1 - min(1, 2 * dimension * noise),
    )
    try:
        root = component.root @ np.linalg.cholesky(np.eye(dimension) * (1 + 1e-9) + change)
    except np.linalg.LinAlgError:  # in the neck of a funnel, the points are too many sds away to be summed
        return component
    return Component(component.share, component.centre + component.root @ mean, root)
