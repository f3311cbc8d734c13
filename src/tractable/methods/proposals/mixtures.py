"""Mixtures of any proposals, and a Student t mixture with a component for each cluster of a sample.

Clusters come from repeated cuts at the threshold of least error (Kittler and Illingworth 1986), which,
unlike k-means, separates a light or narrow cluster from a heavy or wide one.
"""

from __future__ import annotations

import math

import numpy as np

from tractable.expressions import Array
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.weighting.importance import Proposal

_MOST_CLUSTERS = 10
_MOST_CUT_POINTS, _MOST_AXES = 1000, 8


class Mixture:
    """Each proposal is given with its share."""

    def __init__(self, *parts: tuple[float, Proposal]) -> None:
        shares, self.proposals = zip(*parts)
        self.shares = np.array(shares) / sum(shares)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        counts = rng.multinomial(count, self.shares)
        drawn = [proposal.draw(size, rng) for proposal, size in zip(self.proposals, counts.tolist()) if size]
        return np.vstack(drawn)[rng.permutation(count)]

    def log_density(self, points: Array) -> Array:
        parts = np.array([proposal.log_density(points) for proposal in self.proposals])
        parts += np.log(self.shares)[:, None]
        top = np.maximum(parts.max(0), -1e300)
        return top + np.log(np.exp(parts - top).sum(0))  # type: ignore[no-any-return]


def clustered(points: Array) -> TMixture:
    """A component for each cluster of distinct points, which are in random order."""
    waiting, clusters = [points], list[Array]()
    while waiting:
        cluster = waiting.pop(0)
        side = _best_cut(cluster) if len(waiting) + len(clusters) + 2 <= _MOST_CLUSTERS else None
        if side is None:
            clusters.append(cluster)
        else:
            waiting += [cluster[side], cluster[~side]]
    return TMixture([component_of(cluster) for cluster in clusters])


def component_of(points: Array) -> Component:
    """The points' mean and covariance, with just enough on the diagonal to make it positive definite."""
    count, dimension = points.shape
    centre = points.mean(0)
    sd = np.maximum(points.std(0), 1e-12 * np.abs(centre) + 1e-150)
    standard = (points - centre) / sd
    ridge = 1e-10 if count > 3 * dimension else dimension / count
    root = np.linalg.cholesky(standard.T @ standard / count + ridge * np.eye(dimension))
    return Component(count, centre, sd[:, None] * root)


def _best_cut(points: Array) -> Array | None:
    """Which points lie below the best cut across a coordinate or principal axis, if it repays its cost."""
    count, dimension = points.shape
    fewest = 8 + 2 * dimension
    if min(count, _MOST_CUT_POINTS) <= 2 * fewest:
        return None
    views = (points - points.mean(0)) / np.maximum(points.std(0), 1e-150)
    if dimension > 1:
        views = np.hstack([views, views @ np.linalg.eigh(views.T @ views)[1][:, [0, -2, -1]]])
    thresholds, gains = _thresholds(views[:_MOST_CUT_POINTS], fewest)
    axes = np.argsort(-gains)[:_MOST_AXES]
    # A curved ridge shows in no margin, but each half of it is nearer to a normal than the whole is.
    sides = [views[:, axes[0]] <= thresholds[axes[0]], *(views[:, axes] <= 0).T]
    sides = [side for side in sides if fewest <= side.sum() <= count - fewest]
    costs = [_cost(points[side]) + _cost(points[~side]) for side in sides]
    price = (2 + dimension) * math.log(count) + dimension**2 / 2
    return sides[int(np.argmin(costs))] if sides and min(costs) + price < _cost(points) else None


def _cost(points: Array) -> float:
    """Minus the log likelihood of a cluster under its own normal, and of its label, but for constants."""
    return len(points) * float(np.log(np.diag(component_of(points).root)).sum() - math.log(len(points)))


def _thresholds(views: Array, fewest: int) -> tuple[Array, Array]:
    """For each column alone, the cut that lowers `_cost` most, and by how much."""
    ordered, sizes = np.sort(views.T), np.arange(1, len(views) + 1)

    def running_costs(x: Array) -> Array:
        x = x - x[:, :1]
        variances = np.cumsum(x * x, axis=1) / sizes - np.square(np.cumsum(x, axis=1) / sizes)
        return sizes * np.log(np.sqrt(np.maximum(variances, 1e-24)) / sizes)  # type: ignore[no-any-return]

    below, above = running_costs(ordered), running_costs(ordered[:, ::-1])[:, ::-1]
    gains = (below[:, -1:] - below[:, :-1] - above[:, 1:])[:, fewest - 1 : 1 - fewest]
    return ordered[np.arange(len(ordered)), gains.argmax(1) + fewest - 1], gains.max(1)
