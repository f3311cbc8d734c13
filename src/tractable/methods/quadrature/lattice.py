"""A density on a rectangular grid: its integral, the error of that, and draws by the inverse of its CDF.

A chart places the grid, which is even in t, among the target's coordinates. The error of a rule is
judged by the same rule on every second node, which costs no further evaluation.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from tractable.diagnostics import is_unchanged
from tractable.expressions import Array
from tractable.methods.findings import MethodFailedError
from tractable.methods.target import Target

Rule = Callable[[Array], Array]
"""From the nodes of one axis to their weights."""

_FADED = 1e-5  # an outermost shell with more of the mass than this ends at a wall, not in a tail
_MOST_REDRAWS = 50


class Chart(Protocol):
    @property
    def target(self) -> Target: ...

    def place(self, t: Array) -> Array: ...

    def log_volume(self, t: Array, points: Array) -> Array:
        """What turns the target's log density at `points = place(t)` into the log density of t."""


def trapezoid(axis: Array) -> Array:
    padded = np.concatenate([axis[:1], axis, axis[-1:]])
    return (padded[2:] - padded[:-2]) / 2  # type: ignore[no-any-return]


def thinned(rule: Rule, axis: Array) -> Array:
    """The weights of the rule on every second node and the last, with zeros in between."""
    kept, weights = np.arange(len(axis)) % 2 == 0, np.zeros(len(axis))
    kept[-1] = True
    weights[kept] = rule(axis[kept])
    return weights


def mesh(axes: Sequence[Array]) -> Array:
    """Every combination of values, one a row; the last axis varies fastest."""
    columns = np.empty((len(axes), *map(len, axes)))
    for place, axis in enumerate(axes):
        columns[place] = axis.reshape(-1, *[1] * (len(axes) - place - 1))
    return columns.reshape(len(axes), -1).T


def log_density_on(chart: Chart, t: Array) -> Array:
    """NaN where it cannot be computed."""
    points = chart.place(t)
    if (finite := np.isfinite(points)).all():
        logs = chart.target.raw_log_density(points) + chart.log_volume(t, points)
    else:
        logs, inside = np.full(len(t), -np.inf), finite.all(1)
        if len(points := points[inside]):
            logs[inside] = chart.target.raw_log_density(points) + chart.log_volume(t[inside], points)
    return np.where(logs == np.inf, np.nan, logs)


def _overlap(axis: Array, coarser: Array) -> tuple[slice, slice]:
    """Where two even axes have the same values. The step of the second is a multiple of the first's."""
    first, stop = coarser.searchsorted(axis[0]), coarser.searchsorted(axis[-1], "right")
    start, ratio = axis.searchsorted(coarser[first]), round((coarser[1] - coarser[0]) / (axis[1] - axis[0]))
    return slice(start, start + ratio * (stop - first - 1) + 1, ratio), slice(first, stop)


@dataclass(frozen=True)
class Lattice:
    chart: Chart
    rule: Rule
    axes: Sequence[Array]
    logs: Array
    """The log density of t at every node; NaN where it cannot be computed."""

    @classmethod
    def laid(cls, chart: Chart, rule: Rule, axes: Sequence[Array], known: Lattice | None = None) -> Lattice:
        """Nodes that it shares with a `known` lattice on the same chart are not evaluated again."""
        shape = tuple(map(len, axes))
        if known is None:
            logs = log_density_on(chart, mesh(axes)).reshape(shape)
        else:
            here, there = zip(*map(_overlap, axes, known.axes))
            logs, missing = np.empty(shape), np.ones(shape, dtype=bool)
            logs[here], missing[here] = known.logs[there], False
            if missing.any():
                t = np.array([axis[index] for axis, index in zip(axes, missing.nonzero())]).T
                logs[missing] = log_density_on(chart, t)
        if not np.isfinite(logs).any():
            raise MethodFailedError("the density is zero at every point of the grid")
        return cls(chart, rule, axes, logs)

    @cached_property
    def nodes(self) -> Array:
        return mesh(self.axes)

    @cached_property
    def points(self) -> Array:
        return self.chart.place(self.nodes)

    @cached_property
    def steps(self) -> Array:
        return np.array([axis[1] - axis[0] for axis in self.axes])

    @cached_property
    def _top(self) -> float:
        return float(np.fmax.reduce(self.logs, axis=None))

    @cached_property
    def densities(self) -> Array:
        """The density of t, relative to its largest value."""
        return np.exp(np.fmax(self.logs - self._top, -np.inf))

    def masses(self, thin: Sequence[int] = ()) -> Array:
        """Densities times weights, with only every second node along the axes in `thin`."""
        weights = [thinned(self.rule, x) if i in thin else self.rule(x) for i, x in enumerate(self.axes)]
        return self.densities * functools.reduce(np.multiply.outer, weights)

    @cached_property
    def fine(self) -> Array:
        return self.masses()

    @cached_property
    def coarse(self) -> Array:
        return self.masses(range(self.logs.ndim))

    @cached_property
    def margins(self) -> list[Array]:
        """For each axis, the share of the mass at each of its values."""
        return [margin / margin.sum() for margin in margins(self.fine)]

    @cached_property
    def log_integral(self) -> float:
        return self._top + math.log(self.fine.sum())

    @cached_property
    def disagreement(self) -> float:
        """With the grid of twice the step, or what they might both get wrong."""
        return max(self.change(self.coarse), self._aliasing())

    def _aliasing(self) -> float:
        """Two resolutions can agree by chance on a ridge that is thinner than a step along every axis.

        By Poisson's summation formula, the sum over a normal peak errs by up to 2 exp(-2 pi^2 (sd / step)^2).
        """
        inner = (slice(1, -1),) * self.logs.ndim
        with np.errstate(all="ignore"):
            curvatures = [
                -np.diff(self.logs[(*inner[:axis], slice(None), *inner[axis + 1 :])], 2, axis)
                for axis in range(self.logs.ndim)
            ]
            least = functools.reduce(np.minimum, curvatures)
            sharp = (least > 1) & (least < np.inf)
        errors = self.fine[inner][sharp] * 2 * np.exp(-2 * math.pi**2 / least[sharp])
        return float(2 * np.linalg.norm(errors) / self.fine.sum())  # their signs vary along the ridge

    def change(self, masses: Array) -> float:
        """The most that other masses change the log integral, or any mean or sd of t, in sds."""
        return max(
            moment_gap(axis[:, None], margin, axis[:, None], other / self.fine.sum())
            for axis, margin, other in zip(self.axes, self.margins, margins(masses))
        )

    def shells(self) -> Array:
        """For each node: 2 within one unit of t of the end of a tail, 1 within two, and 0 further in."""
        shells = []
        for axis, margin in zip(self.axes, self.margins):
            shell = np.zeros(len(axis), dtype=np.int8)
            for end in (0, -1):
                inset = np.abs(axis - axis[end])
                if margin[end] > 0 and margin[inset < 1].sum() < _FADED:
                    shell = np.maximum(shell, (inset < 1).astype(np.int8) + (inset < 2))
            shells.append(shell)
        return functools.reduce(np.maximum.outer, shells).ravel()

    def mass_beside(self, marked: Array) -> float:
        """The mass within a unit of t of the marked nodes, as their neighbours suggest it."""
        if not marked.any():
            return 0.0
        beside = [np.roll(marked, 1, axis) | np.roll(marked, -1, axis) for axis in range(marked.ndim)]
        return float(sum(self.fine[near].sum() / h for near, h in zip(beside, self.steps)) / self.fine.sum())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """By the inverse of the CDF over cells, then evenly within the cell."""
        densities, sharpened = self.densities, self.densities.copy()
        # Spreading a node over its cell adds step**2 / 12 to the variance; sharpening takes it off first.
        for axis in range(densities.ndim):
            rises, view = np.diff(densities.swapaxes(0, axis), axis=0) / 24, sharpened.swapaxes(0, axis)
            view[:-1] -= rises
            view[1:] += rises
        cdf = np.cumsum(
            np.maximum(sharpened, 0) * functools.reduce(np.multiply.outer, map(trapezoid, self.axes))
        )
        is_by_wall = np.zeros(densities.shape, dtype=bool)
        for axis in range(densities.ndim) if (is_wall := ~np.isfinite(self.logs)).any() else ():
            is_wall = is_by_wall = is_wall | np.roll(is_wall, 1, axis) | np.roll(is_wall, -1, axis)

        def drawn(count: int) -> tuple[Array, Array]:
            # In order, the search is several times faster.
            places = rng.permutation(cdf.searchsorted(np.sort(rng.random(count)) * cdf[-1]))
            t = rng.random((densities.ndim, count))
            for row, axis, step, cells in zip(
                t, self.axes, self.steps, np.unravel_index(places, densities.shape)
            ):
                starts = np.maximum(axis - step / 2, axis[0])
                row *= (np.minimum(axis + step / 2, axis[-1]) - starts)[cells]
                row += starts[cells]
            return t.T, is_by_wall.take(places)

        t, is_doubtful = drawn(count)
        for _ in range(_MOST_REDRAWS):
            if len(wanted := is_doubtful.nonzero()[0]):
                is_doubtful[wanted] = ~np.isfinite(log_density_on(self.chart, t[wanted]))
            if not is_doubtful.any():
                return self.chart.place(t)
            wanted = is_doubtful.nonzero()[0]
            t[wanted], is_doubtful[wanted] = drawn(len(wanted))
        raise MethodFailedError("the density is zero on most of the space between the grid's points")


def margins(masses: Array) -> list[Array]:
    return [masses.sum(tuple(set(range(masses.ndim)) - {axis})) for axis in range(masses.ndim)]


def moment_gap(values: Array, masses: Array, other_values: Array, other_masses: Array) -> float:
    """How far two rules differ: in the log of their total, and in each column's mean and sd, in sds."""
    with np.errstate(all="ignore"):
        total, other_total = masses.sum(), other_masses.sum()
        mean, other_mean = masses @ values / total, other_masses @ other_values / other_total
        sd = np.sqrt(masses @ np.square(values - mean) / total)
        other_sd = np.sqrt(other_masses @ np.square(other_values - other_mean) / other_total)
        changes = np.array([(other_mean - mean) / sd, other_sd / sd - 1])
        varies = ~is_unchanged(values, values[0]).all(0)
        gap = np.abs(np.append(changes[:, varies], np.log(other_total / total))).max()
    return math.inf if math.isnan(gap) else float(gap)


def shares_of(lattices: Sequence[Lattice]) -> tuple[float, Array]:
    """For lattices that share out one density: the log of its integral, and the part that each holds."""
    logs = np.array([lattice.log_integral for lattice in lattices])
    parts = np.exp(logs - logs.max())
    return float(logs.max() + np.log(parts.sum())), parts / parts.sum()
