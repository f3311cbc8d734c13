"""Moves for tails that fall as a power, which steps of a fixed size explore too slowly to notice.

Such chains are not geometrically ergodic (Jarner and Hansen 2000): they pass their checks having seen
tails far lighter than the truth. The log of the distance from the mode has light tails, so a slice step
on it, which stretches the point away from the mode, mixes well (Liu and Sabatti 2000).
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from tractable import expressions as ex
from tractable import native
from tractable.diagnostics.tails import DRAWS_FOR_A_TAIL
from tractable.expressions import Array, Symbol
from tractable.expressions.procedures import Assign, For, Shared, counted_cost
from tractable.methods.base import Goal
from tractable.methods.chains.running import heavy_modes
from tractable.methods.chains.slicing import FIRST_WIDTH, USUAL_TRIES, Slices
from tractable.methods.modes import Mode
from tractable.methods.target import Target

Advance = Callable[[Array, int], Array]

_FAR = np.array([1e3, 1e6])  # standard deviations
_MOST_MOMENTS = 4  # a tail with more is light enough


def with_stretches(
    target: Target, advance: Advance, chains: int, goal: Goal, rng: np.random.Generator
) -> tuple[Advance, Goal]:
    """The kernel with stretches after each step, and a goal to match; both unchanged if no tail is heavy."""
    modes = heavy_modes(target)
    if not modes or not (heavy := heavy_coordinates(target, modes[0])).any():
        return advance, goal
    target.has_power_tails = True
    point, origin, chosen = (
        target.coordinates.free,
        Symbol("origin", heavy.shape),
        Shared("chosen", heavy.shape),
    )
    slices, log_density, program = Slices(1), Symbol("log density"), target.program
    place = Assign({point: origin + ex.expm1(slices.offset) * chosen * (origin - modes[0].point)})
    evaluate = [
        place,
        Assign({log_density: target.node}, program),
        Assign({slices.log_density: log_density + slices.offset * ex.sum_over(chosen)}),
    ]
    body = [For(2, [*slices.step(2 * FIRST_WIDTH, evaluate), place, Assign({origin: point})], [chosen])]
    cost = counted_cost(body, USUAL_TRIES)
    runner = native.runner_for(body, chains, rng, DRAWS_FOR_A_TAIL / chains * cost)

    def stretched(points: Array, steps: int) -> Array:
        states = np.empty((len(points), steps, target.dimension))
        for step in range(steps):
            # Coordinates may be large all together, or each on its own.
            one = np.arange(target.dimension) == rng.choice(np.flatnonzero(heavy))
            runner[origin], runner[chosen] = advance(points, 1)[:, 0], np.array([heavy, one])
            runner.run(runner.cost(*cost))
            states[:, step] = points = runner[origin]
        return states

    return stretched, dataclasses.replace(goal, draws=max(goal.draws, DRAWS_FOR_A_TAIL))


def heavy_coordinates(target: Target, mode: Mode) -> Array:
    """Those along which the density falls only as a low power: each alone, or all together."""
    scales = np.linalg.norm(mode.root, axis=1)
    rays = np.vstack([np.diag(scales), mode.point * ~target.is_transformed])
    probes = mode.point + np.multiply.outer(_FAR, np.stack([rays, -rays]))
    near, far = target.log_density(probes.reshape(-1, target.dimension)).reshape(2, 2, -1)
    powers = np.append(
        np.full(len(scales), target.dimension + _MOST_MOMENTS), 2 * target.dimension + _MOST_MOMENTS
    )
    heavy = ((far > near - powers * math.log(_FAR[1] / _FAR[0])) & rays.any(1)).any(0)
    return np.asarray(heavy[:-1] | (heavy[-1] & ~target.is_transformed))
