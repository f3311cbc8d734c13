"""Slice steps along the directions in which a sweep is slowest.

One variable at a time cannot follow a narrow ridge, such as that between a population's size and the
chance of being seen. Warm-up shows where the ridges are: they are the combinations of coordinates with
the highest autocorrelation (Molgedey and Schuster 1994).
"""

from __future__ import annotations

import numpy as np

from tractable.expressions import Array
from tractable.methods.chains.slicing import Slicer
from tractable.methods.target import Target

_SLOW = 0.8  # autocorrelation after one sweep
_WATCHED = 20  # of the slowest coordinates
_MOST_AT_ONCE = 3


class Ridge:
    def __init__(self, target: Target, direction: Array, chains: int, rng: np.random.Generator) -> None:
        self.target, self.direction = target, direction
        self.slicer = Slicer(1, target.program, chains, rng)
        self.cost = target.program.overhead / chains + (self.slicer.tries + 1) * target.program.work

    @property
    def is_useful(self) -> bool:
        """Whether its steps are a fair part of the spread in warm-up. A funnel is slow, but no ridge."""
        return bool(self.slicer.widths[0] > 1.5)

    def __call__(self, points: Array, rate: float) -> Array:
        def log_density(lengths: Array) -> Array:
            reached = (points + lengths * self.direction).reshape(-1, self.target.dimension)
            return self.target.log_density(reached).reshape(lengths.shape)

        return points + self.slicer.step(np.zeros((len(points), 1)), log_density, rate) * self.direction  # type: ignore[no-any-return]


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
