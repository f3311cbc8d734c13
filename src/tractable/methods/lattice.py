"""An adaptive grid around one mode.

The grid is even in t, where `point = mode + root @ stretch(t)`. The stretch is linear near the mode and
exponential far from it, so a few more points reach a heavy tail. On such a grid the trapezoid rule
converges geometrically for a smooth density (Trefethen and Weideman 2014).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.base import MethodFailedError
from tractable.methods.modes import Mode

MOST_POINTS = 2_000_000
_BEND = 2.5  # standard deviations at which the stretch turns exponential
_EMPTY = 1e-9  # an edge with less than this share of the mass holds none
_FURTHEST = 120
_FIRST_REACH = 6


class Lattice(NamedTuple):
    mode: Mode
    step: float
    axes: list[Array]
    """Values of t, from one whole number to another."""
    logs: Array
    """The log density of t at every node; NaN where it cannot be computed."""

    @property
    def nodes(self) -> Array:
        return _nodes(self.axes)

    @property
    def masses(self) -> Array:
        """Relative to the density at the mode."""
        return np.exp(np.fmax(self.logs - self.top, -np.inf))  # type: ignore[no-any-return]

    @property
    def top(self) -> float:
        return float(np.nanmax(self.logs))

    @property
    def log_integral(self) -> float:
        return self.top + math.log(self.masses.sum()) + self.logs.ndim * math.log(self.step)

    @property
    def is_coarse(self) -> Array:
        """Which nodes belong to the grid of twice the step."""
        coarse = np.zeros(self.logs.shape, dtype=bool)
        coarse[(slice(None, None, 2),) * self.logs.ndim] = True
        return coarse

    def disagreement(self) -> float:
        """With the grid of twice the step: in the log integral, and in each mean and sd, in sds."""
        masses, t = self.masses.ravel(), self.nodes
        weights = np.stack([masses, masses * self.is_coarse.ravel() * 2**self.logs.ndim])
        totals = weights.sum(1, keepdims=True)
        with np.errstate(all="ignore"):
            means = weights @ t / totals
            sds = np.sqrt(weights @ np.square(t - means[0]) / totals)
            gaps = [np.log(totals[1] / totals[0]), (means[1] - means[0]) / sds[0], sds[1] / sds[0] - 1]
        return float(np.nan_to_num(np.abs(np.concatenate(gaps)), nan=np.inf).max())

    def rims(self) -> Array:
        """2 within one unit of t of an edge, 1 within two, and 0 further in."""
        t = self.nodes
        inset = np.minimum(t - t[0], t[-1] - t).min(1)
        return (inset < 1).astype(int) + (inset < 2)

    def mass_beside_gaps(self) -> float:
        """The share of the mass in nodes whose neighbour could not be computed."""
        gaps = np.isnan(self.logs)
        if not gaps.any():
            return 0.0
        beside = np.any(
            [np.roll(gaps, shift, axis) for axis in range(gaps.ndim) for shift in (1, -1)], axis=0
        )
        return float(self.masses[beside].sum() / self.masses.sum() / self.step)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """By the inverse of the CDF over cells, then evenly within the cell."""
        masses = self.masses
        # Spreading a node over its cell adds step**2 / 12 to the variance; sharpening takes it off first.
        blur = sum(np.diff(masses, 2, axis, prepend=0, append=0) for axis in range(masses.ndim))
        cdf = np.cumsum(np.maximum(masses - blur / 24, 0))
        cells = np.unravel_index(np.searchsorted(cdf, rng.random(count) * cdf[-1]), masses.shape)
        t = np.stack([axis[cell] for axis, cell in zip(self.axes, cells)], axis=1)
        return place(self.mode, t + self.step * rng.uniform(-0.5, 0.5, t.shape))


def _nodes(axes: list[Array]) -> Array:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def place(mode: Mode, t: Array) -> Array:
    return mode.point + (_BEND * np.sinh(t / _BEND)) @ mode.root.T  # type: ignore[no-any-return]


def log_stretch(mode: Mode, t: Array) -> Array:
    """The log Jacobian of `place`."""
    return np.log(np.cosh(t / _BEND)) @ np.ones(t.shape[1]) + np.log(np.diag(mode.root)).sum()  # type: ignore[no-any-return]


class Refiner:
    """Widens a lattice until its edges hold no mass, and halves its step until two resolutions agree."""

    def __init__(
        self, log_density: Callable[[Array], Array], mode: Mode, labels: list[str], most_points: float
    ) -> None:
        self.log_density, self.mode, self.labels, self.most_points = log_density, mode, labels, most_points

    def run(self, tolerance: float, largest_step: float) -> Lattice:
        dimension = len(self.labels)
        reach = np.tile([-_FIRST_REACH, _FIRST_REACH], (dimension, 1))
        lattice = self._widened(self._laid(reach, largest_step if dimension == 1 else 1.0, None))
        while lattice.step > largest_step or lattice.disagreement() > tolerance:
            reach = np.array([axis[[0, -1]] for axis in lattice.axes])
            lattice = self._widened(self._laid(reach, lattice.step / 2, lattice))
        return lattice

    def _widened(self, lattice: Lattice) -> Lattice:
        while True:
            masses, reach = lattice.masses, np.array([axis[[0, -1]] for axis in lattice.axes])
            wanted = reach.copy()
            for axis, values in enumerate(lattice.axes):
                shares = (
                    np.moveaxis(masses, axis, 0).reshape(len(values), -1).sum(1) / masses.sum() / lattice.step
                )
                held = values[shares > _EMPTY][[0, -1]]
                at_edge = held == reach[axis]
                snug = np.array([math.floor(held[0] - lattice.step), math.ceil(held[1] + lattice.step)])
                wanted[axis] = np.where(at_edge, held + [-1, 1] * np.maximum(2, np.abs(held) // 3), snug)
                if np.abs(wanted[axis]).max() > _FURTHEST:
                    raise MethodFailedError(
                        f"the density of {self.labels[axis]} does not fall away however far the grid goes, "
                        "so the posterior seems to be improper"
                    )
            if (wanted == reach).all():
                return lattice
            lattice = self._laid(wanted, lattice.step, lattice)
            if (wanted[:, 0] >= reach[:, 0]).all() and (wanted[:, 1] <= reach[:, 1]).all():
                return lattice

    def _laid(self, reach: Array, step: float, known: Lattice | None) -> Lattice:
        axes = [np.arange(low, high + step / 2, step) for low, high in reach]
        shape = tuple(map(len, axes))
        if math.prod(shape) > self.most_points:
            raise MethodFailedError(f"a grid of {self.most_points:,.0f} points does not resolve the density")
        logs, missing = np.empty(shape), np.ones(shape, dtype=bool)
        if known is not None:
            shared = [
                np.intersect1d(new, old, True, return_indices=True) for new, old in zip(axes, known.axes)
            ]
            here, there = (np.ix_(*(pair[side] for pair in shared)) for side in (1, 2))
            logs[here], missing[here] = known.logs[there], False
        if missing.any():
            t = np.stack([axis[index] for axis, index in zip(axes, np.nonzero(missing))], axis=1)
            found = self.log_density(place(self.mode, t)) + log_stretch(self.mode, t)
            logs[missing] = np.where(found == np.inf, np.nan, found)
        return Lattice(self.mode, step, axes, logs)
