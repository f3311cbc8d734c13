"""Follows a ridge by holding one coordinate at value after value, and climbing in all the others.

Laplace's method at each stop gives the marginal density there (Tierney and Kadane 1986), however far out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tractable.expressions import Array
from tractable.methods.modes import lower_root, newton_step
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.target import Target

MOST_FOLLOWED = 6  # dimensions; in more, a ridge's crest is far from where its mass lies
_MOST_STOPS, _MOST_CORRECTIONS = 18, 20
_LOG_SLIGHT, _LOG_NEGLIGIBLE, _LOG_THIN, _LOG_UNREACHED = np.log([5e-4, 1e-10, 3, 100])


class Profiles:
    """Several at once. Each has a point, and a root of the covariance of the coordinates that are free."""

    def __init__(self, target: Target, point: Array, root: Array, axes: Sequence[int] | Array) -> None:
        self.target, self.points = target, np.tile(point, (len(axes), 1))
        self.bases = np.array([_given(root, axis) for axis in axes])
        self.log_densities = np.zeros(len(axes))

    def advance(self, strides: Array, tolerance: float) -> Array:
        """Move, and climb again. Returns the log marginal densities; NaN where the climb found no top."""
        self.points = self.points + strides
        is_open = np.ones(len(self.points), dtype=bool)
        for _ in range(_MOST_CORRECTIONS):
            *found, gains, _, is_settled = newton_step(self.target, self.points[is_open], self.bases[is_open])
            self.points[is_open], self.bases[is_open], self.log_densities[is_open] = found
            is_open[is_open] = ((gains > tolerance) | ~is_settled) & np.isfinite(found[2])
            if not is_open.any():
                break
        widths = np.linalg.svdvals(self.bases)
        return np.where(is_open, np.nan, self.log_densities + np.log(widths * math.sqrt(2 * math.pi)).sum(1))

    def keep(self, chosen: Array) -> None:
        self.points, self.bases, self.log_densities = (
            self.points[chosen],
            self.bases[chosen],
            self.log_densities[chosen],
        )


def _given(root: Array, axis: int) -> Array:
    """A root of the conditional covariance, with a row of zeros for the coordinate that is held."""
    order = np.r_[axis, np.delete(np.arange(len(root)), axis)]
    return np.asarray(lower_root(root[order])[np.argsort(order), 1:])


def along_ridges(target: Target, proposal: TMixture, must_hold_mass: bool) -> TMixture:
    """With a component at each stop where the proposal is thin, as far as mass or variance is found.

    With `must_hold_mass`, the proposal stays as it is unless it hardly reaches some stop with mass.
    """
    mode, extra, is_needed = target.modes[0], [], not must_hold_mass
    scales = np.linalg.norm(mode.root, axis=1)
    middle, *around = target.constrain(mode.point + np.vstack([0 * scales, np.diag(scales)]))
    spreads, axes = np.abs(around - middle).max(0), np.tile(np.arange(target.dimension), 2)
    profiles, strides = (
        Profiles(target, mode.point, mode.root, axes),
        mode.root @ mode.root.T / scales[:, None],
    )
    strides = 1.5 * np.vstack([strides, -strides])
    for _ in range(_MOST_STOPS):
        before, log_marginals = profiles.points, profiles.advance(strides, 0.5)
        points, strides = profiles.points, profiles.points - before
        log_shares = log_marginals + np.log(np.abs(strides[np.arange(len(axes)), axes])) - mode.log_mass
        squares = np.square((target.constrain(points) - middle) / spreads).max(1)
        matters = (log_shares + np.log1p(squares) > _LOG_SLIGHT) & (log_shares > _LOG_NEGLIGIBLE)
        log_weights = profiles.log_densities - proposal.log_density(points) - mode.log_mass
        for k in np.flatnonzero(matters & (log_weights + np.log1p(squares / 9) > _LOG_THIN)):
            root = lower_root(np.column_stack([1.2 * profiles.bases[k], 0.6 * strides[k]]))
            extra.append(Component(0.01 + min(math.exp(log_shares[k]), 0.1), points[k].copy(), root))
        is_needed |= ((log_shares > _LOG_SLIGHT) & (log_weights > _LOG_UNREACHED)).any()
        if not matters.any():
            break
        profiles.keep(matters)
        strides, axes = 1.1 * strides[matters], axes[matters]
    return TMixture([*proposal.components, *extra]) if extra and is_needed else proposal
