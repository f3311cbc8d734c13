"""The search for the largest value of a function of the density, on which a rejection bound rests.

Rays from every mode reach far into the tails, and show whether the function is bounded at all. Their best
points then start an evolution strategy (Rechenberg 1973), which needs neither smoothness nor gradients.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.proposals.t_mixture import Component
from tractable.methods.target import Target

DEPTH = 600.0
"""How far below its peak the log density is followed. Further down, a density in plain Python underflows."""
_LENGTHS = np.concatenate(
    [[0], np.geomspace(0.15, 40, 31), np.geomspace(60, 1e3, 7), np.geomspace(1e4, 1e12, 9)]
)
_BLOCK = 8
_NEGLIGIBLE = 30.0
_RISING = 0.01


class Rays(NamedTuple):
    """Points of positive density, ray after ray and outwards."""

    points: Array
    log_densities: Array
    is_open_end: Array
    """Whether a point is the last of a ray that fades away, rather than meets a wall."""
    floor: float
    """The log density below which nothing was kept."""
    outside_support: Array
    """Other points, at which the density is zero."""

    def unbounded_at(self, values: Array) -> Array | None:
        """The point at which a function is largest, if it is still rising there at the end of a ray."""
        top = int(np.argmax(values))
        return self.points[top] if self.is_open_end[top] and values[top] > values[top - 1] + _RISING else None


def cast_rays(
    target: Target, anchors: Sequence[Component], rng: np.random.Generator, depth: float = DEPTH
) -> Rays:
    """From each anchor: along the coordinates, along its own axes, and at random."""
    dimension = target.dimension
    paths = np.vstack(
        [anchor.centre + _LENGTHS[:, None] * _directions(anchor.root, rng)[:, None] for anchor in anchors]
    )
    floor = float(target.log_density(paths[:, 0]).max()) - depth
    log_densities, alive = np.full(paths.shape[:2], np.nan), np.arange(len(paths))
    for start in range(0, len(_LENGTHS), _BLOCK):  # a ray that has faded is not followed into overflow
        block = paths[alive, start : start + _BLOCK]
        found = trusted_log_density(target, block.reshape(-1, dimension)).reshape(block.shape[:2])
        log_densities[alive, start : start + _BLOCK] = found
        if not len(alive := alive[found[:, -1] > floor]):
            break
    kept, following = (
        log_densities > floor,
        np.pad(log_densities[:, 1:], ((0, 0), (0, 1)), constant_values=np.nan),
    )
    at_wall = (following == -np.inf) & (log_densities > floor + depth - _NEGLIGIBLE)
    is_open_end = ~(following > floor) & ~at_wall & np.pad(kept[:, :-1], ((0, 0), (1, 0)))
    return Rays(paths[kept], log_densities[kept], is_open_end[kept], floor, paths[log_densities == -np.inf])


def _directions(root: Array, rng: np.random.Generator) -> Array:
    dimension = len(root)
    if dimension == 1:
        return np.vstack([root, -root])
    random = rng.standard_normal((16, dimension))
    random /= np.linalg.norm(random, axis=1, keepdims=True)
    forward = np.vstack([np.diag(np.linalg.norm(root, axis=1)), root.T, random @ root.T])
    forward = forward[rng.permutation(len(forward))[: max(20_000 // dimension, 16)]]
    return np.vstack([forward, -forward])


def trusted_log_density(target: Target, points: Array) -> Array:
    """NaN so near a bound that rounding on the variables' own scale would look like a peak."""
    back = target.unconstrain(target.constrain(points))
    survives_rounding = np.abs(back - points) <= 1e-6 + 1e-12 * np.abs(points)
    trusted = (survives_rounding | (target.coordinates.is_discrete & np.isfinite(back))).all(1)
    log_densities = np.full(len(points), np.nan)
    log_densities[trusted] = target.log_density(points[trusted])
    return log_densities


def ascend(
    target: Target,
    objectives: Callable[[Array, Array], Array],
    starts: Array,
    root: Array,
    floor: float,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The highest point found for each objective, and its value.

    `objectives` maps points and their log densities to a column for each objective. `starts` has shape
    (starts, objectives, dimension), and `root` shapes the steps.
    """
    tries, goals, dimension = starts.shape
    points, rows = starts.reshape(-1, dimension).copy(), np.arange(tries * goals)
    offspring = 10 + 2 * dimension

    def evaluate(trials: Array, climbers: Array) -> Array:
        flat = trials.reshape(-1, dimension)
        log_densities = trusted_log_density(target, flat)
        found = np.where((log_densities > floor)[:, None], objectives(flat, log_densities), -np.inf)
        own = found.reshape(len(climbers), -1, goals)[np.arange(len(climbers)), :, climbers % goals]
        return np.where(own < np.inf, own, -np.inf)

    values, steps = evaluate(points, rows)[:, 0], np.full(len(rows), 0.5 / math.sqrt(dimension))
    momenta, stalls = np.zeros_like(points), np.zeros(len(rows))
    for _ in range(30 + 10 * dimension):
        if not len(active := rows[stalls < 4]):
            break
        sizes = steps[active, None] * np.exp(rng.standard_normal((len(active), offspring)))
        moves = sizes[..., None] * rng.standard_normal((len(active), offspring, dimension)) @ root.T
        moves[:, :3] = momenta[active, None] * np.array([[0.5], [1], [3]])  # these follow a ridge
        sizes[:, :3] = steps[active, None]
        reached = evaluate(points[active, None] + moves, active)
        best = np.arange(len(active)), reached.argmax(1)
        gains = reached[best] - values[active]
        taken = np.where(gains[:, None] > 0, moves[best], 0)
        points[active] += taken
        momenta[active] = 0.6 * momenta[active] + taken
        steps[active] = np.where(gains > 0, np.sqrt(steps[active] * sizes[best]), steps[active] / 3)
        values[active] = np.maximum(values[active], reached[best])
        stalls[active] = np.where(gains > 2e-4, 0, stalls[active] + 1)
    winners = values.reshape(tries, goals).argmax(0) * goals + np.arange(goals)
    return points[winners], values[winners]


def best_points(points: Array, values: Array, count: int) -> Array:
    """Starts for `ascend`: for each column of values, the best point of each of several blocks of rows."""
    blocks = np.array_split(np.arange(len(points)), min(count, len(points)))
    return np.stack([points[rows[values[rows].argmax(0)]] for rows in blocks])
