"""Slice steps along the directions in which a sweep is slowest.

One variable at a time cannot follow a narrow ridge, such as that between a population's size and the
chance of being seen. Warm-up shows where the ridges are: they are the combinations of coordinates with
the highest autocorrelation (Molgedey and Schuster 1994).
"""

from __future__ import annotations

import numpy as np

from tractable.expressions import Array, Symbol
from tractable.expressions.procedures import Assign, For, Runner, Shared, Statement, counted_cost
from tractable.methods.chains.gibbs.state import Unknowns
from tractable.methods.chains.slicing import FIRST_WIDTH, USUAL_TRIES, Slices, pooled

_SLOW = 0.8  # autocorrelation after one sweep
_WATCHED = 20  # of the slowest coordinates
_MOST_AT_ONCE = 3
_USEFUL_WIDTH = 1.5  # standard deviations in warm-up. A funnel is slow, but no ridge, and allows less


class Ridges:
    """Its statements end a sweep: they move the target's coordinates, and what is held follows them."""

    def __init__(self, unknowns: Unknowns, slices: Slices) -> None:
        target = unknowns.target
        point, log_density = target.coordinates.free, Symbol("log density")
        origin, self._direction = Symbol("origin", point.shape), Shared("direction", point.shape)
        self._count, self.has_any, self._widths = (
            Shared("ridges"),
            Shared("has ridges"),
            Symbol("widths", (1,)),
        )
        place = Assign({point: origin + slices.offset * self._direction})
        evaluate = [
            place,
            Assign({log_density: target.node}, target.program),
            Assign({slices.log_density: log_density}),
        ]
        step = [Assign({origin: point}), *slices.step(self._widths, evaluate), place]
        self.statements: list[Statement] = [
            For(self._count, step, [self._direction, self._widths]),
            unknowns.entry,
        ]
        self.cost_of_one = counted_cost(step, USUAL_TRIES)
        self.directions, self.widths = np.empty((0, point.size)), np.empty((0, 1))

    def drop_useless(self, runner: Runner) -> bool:
        """Whether there were any."""
        widths = pooled(runner[self._widths])
        is_useful = widths[:, 0] > _USEFUL_WIDTH
        self.directions, self.widths = self.directions[is_useful], widths[is_useful]
        return not is_useful.all()

    def add(self, directions: Array) -> None:
        self.directions = np.vstack([self.directions, directions])
        self.widths = np.vstack([self.widths, np.full((len(directions), 1), FIRST_WIDTH)])

    def hand_to(self, runner: Runner, chains: int) -> None:
        runner[self._count], runner[self.has_any] = len(self.directions), len(self.directions) > 0
        runner[self._direction], runner[self._widths] = self.directions, np.tile(self.widths, (chains, 1, 1))


def slow_directions(states: Array) -> Array:
    """From states of shape (chains, steps, dimension); each direction is one standard deviation long."""
    centred = states - states.mean(1, keepdims=True)
    spreads = np.sqrt(np.square(centred).mean((0, 1))) + 1e-300
    changes = np.square(np.diff(centred, axis=1) / spreads).mean((0, 1))
    slowest = np.argsort(changes, kind="stable")[:_WATCHED]
    standard = (centred[..., slowest] / spreads[slowest]).reshape(-1, len(slowest))
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    white = standard @ axes[:, variances > 1e-10] / np.sqrt(variances[variances > 1e-10])
    moves = np.diff(white.reshape(*states.shape[:2], -1), axis=1)
    mobility, combinations = np.linalg.eigh(
        np.tensordot(moves, moves, ((0, 1), (0, 1))) / moves[..., :1].size
    )
    series = white @ combinations[:, mobility < 2 * (1 - _SLOW)][:, :_MOST_AT_ONCE]
    return series.T @ centred.reshape(len(series), -1) / len(series)  # type: ignore[no-any-return]
