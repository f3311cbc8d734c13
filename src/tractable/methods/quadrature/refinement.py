"""Adaptive grids: one for each mode, widened until its edges hold no mass, and refined until resolved.

Each is even in t, where `point = mode + root @ (c sinh(t / c))`. That map is linear near the mode and
exponential far from it, so a few more points reach a heavy tail. On such a grid the trapezoid rule converges
geometrically for a smooth density (Trefethen and Weideman 2014).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable import limits
from tractable.expressions import Array
from tractable.methods.findings import EndlessDensity, MethodFailedError
from tractable.methods.modes import Mode, inverse_root
from tractable.methods.quadrature.lattice import Chart, Lattice, Rule, margins, moment_gap, shares_of
from tractable.methods.quadrature.warping import CORE, Warped
from tractable.methods.scanning import Scan
from tractable.methods.target import Target
from tractable.thresholds import MOST_GRIDS

BETTER = 'Use method="importance", "smc" or "nuts"'
_LARGEST_STEP = {1: 1 / 32, 2: 1 / 4}  # and 1/2 beyond: the cells must be small enough to draw from
_SCALE = 2.5  # standard deviations at which the map turns exponential
_EMPTY = 1e-9  # an edge with less than this share of the mass holds none
_FIRST_REACH, _TAIL, _FURTHEST = 6, 2, 200
_NARROW, _MOST_SHRINKS = 0.4, 20
_CHEAP_POINTS, _CHEAP_WORK = 10_000, 600
_KERNEL_DF, _MOST_KERNELS = 20, 1e8


def is_one_line(target: Target) -> bool:
    """Whether one lattice along a scan takes the place of one for each mode."""
    return target.dimension == 1 and len(target.modes) > MOST_GRIDS


def log_share(modes: Sequence[Mode], index: int, points: Array) -> Array | float:
    """The part of the density that belongs to one mode. Student t kernels keep it smooth far out."""
    if len(modes) == 1:
        return 0.0
    squares = np.stack([np.square(inverse_root(m.root) @ (points - m.point).T).sum(0) for m in modes])
    log_kernels = np.array([[mode.log_density] for mode in modes])
    log_kernels = log_kernels - (_KERNEL_DF + points.shape[1]) / 2 * np.log1p(squares / _KERNEL_DF)
    return log_kernels[index] - np.logaddexp.reduce(log_kernels)  # type: ignore[no-any-return]


class SinhChart(NamedTuple):
    """The chart of one mode's share of the density."""

    target: Target
    modes: Sequence[Mode]
    owner: int
    root: Array

    def place(self, t: Array) -> Array:
        # Transposed, so that NumPy's loops run along the points and not along a row of two.
        return (self.modes[self.owner].point[:, None] + _SCALE * self.root @ np.sinh(t.T / _SCALE)).T

    def log_volume(self, t: Array, points: Array) -> Array:
        log_jacobian = np.log(np.cosh(t.T / _SCALE).prod(0)) + np.linalg.slogdet(self.root)[1]
        return log_jacobian + log_share(self.modes, self.owner, points)  # type: ignore[no-any-return]


class Refiner(NamedTuple):
    target: Target
    rule: Rule
    most_points: float = limits.GRID.most
    spent: int = 0
    """Points that the lattices of other modes take."""

    def run(self, tolerance: float) -> list[Lattice]:
        """Lattices that share out the density, and whose two resolutions agree within the tolerance."""
        modes = self.target.modes
        if not modes:
            raise MethodFailedError('no mode was found to lay the grid around. Use method="smc"')
        if is_one_line(self.target):
            lattices = [self._across(self.target.search.scans[0])]
        elif self.target.has_countless_modes or len(modes) ** 2 * 30**self.target.dimension > _MOST_KERNELS:
            raise MethodFailedError('there are too many modes to lay a grid around each. Use method="smc"')
        else:
            lattices = [self._first(SinhChart(self.target, modes, k, m.root)) for k, m in enumerate(modes)]
        lattices = self.refined(lattices, tolerance)
        if self.target.dimension == 1:
            lattices = [self._resolved_on_own_scale(lattice, tolerance) for lattice in lattices]
        return lattices

    def refined(self, lattices: Sequence[Lattice], tolerance: float) -> list[Lattice]:
        lattices = list(lattices)
        while (gaps := weighted_gaps(lattices)).sum() > tolerance:
            worst = int(gaps.argmax())
            lattice = lattices[worst]
            # A wall or a funnel may need small steps along one axis only.
            alone = np.array([lattice.change(lattice.masses([axis])) for axis in range(lattice.logs.ndim)])
            is_coarse = alone >= lattice.disagreement / 4
            others = sum(other.logs.size for other in lattices) - lattice.logs.size
            lattices[worst] = self._replace(spent=others)._halved(lattice, is_coarse | ~is_coarse.any())
        return lattices

    def _resolved_on_own_scale(self, lattice: Lattice, tolerance: float) -> Lattice:
        """Under a tiny shape parameter, a variable's moments come from a sliver of its logarithm's range."""
        while lattice.logs.size < _CHEAP_POINTS:
            held = lattice.fine > 0
            values = self.target.constrain(lattice.points[held])
            if (
                not tolerance
                < moment_gap(values, lattice.fine[held], values, lattice.coarse[held])
                < math.inf
            ):
                break
            lattice = self._halved(lattice, np.array([True]))
        return lattice

    def _first(self, chart: SinhChart) -> Lattice:
        dimension = self.target.dimension
        largest, reach = (
            _LARGEST_STEP.get(dimension, 1 / 2),
            np.array([[-_FIRST_REACH, _FIRST_REACH]] * dimension),
        )
        # A coarse lattice spares points beyond the edges, which is worth its calls only if they are costly.
        is_cheap = dimension == 1 or (dimension == 2 and self.target.program.work < _CHEAP_WORK)
        for _ in range(_MOST_SHRINKS):
            steps = np.full(dimension, largest if is_cheap else 1.0)
            lattice = self._widened(self._laid(chart, reach, steps))
            # On a flat top, the curvature at the mode overstates the spread.
            shares = lattice.fine.ravel() / lattice.fine.sum()
            centred = lattice.nodes.T - (lattice.nodes.T @ shares)[:, None]
            variances, directions = np.linalg.eigh((centred * shares) @ centred.T)
            if variances[0] > _NARROW**2:
                break
            shrink = directions * np.sqrt(np.clip(variances, (steps[0] / 4) ** 2, 1)) @ directions.T
            chart = chart._replace(root=chart.root @ shrink)
        while lattice.steps[0] > largest:
            lattice = self._halved(lattice, np.ones(dimension, dtype=bool))
        return lattice

    def _across(self, found: Scan) -> Lattice:
        """One lattice for a line with many modes, as fine in each place as its scan had to be."""
        chart = Warped.along(self.target, found)
        step = min(2.0 ** math.floor(math.log2(2 * CORE / chart.cells)), _LARGEST_STEP[1])
        reach = np.array([[-1, 1]]) * (CORE + _TAIL)
        return self._widened(self._laid(chart, reach, np.array([step])))

    def _halved(self, lattice: Lattice, axes: Array) -> Lattice:
        return self._widened(self._laid(lattice, _reach(lattice), lattice.steps / (1 + axes)))

    def _widened(self, lattice: Lattice) -> Lattice:
        """With the least reach, in whole units of t, at which no edge holds mass."""
        while True:
            reach = _reach(lattice).tolist()
            wanted, grows = [], False
            for axis, (values, margin, step) in enumerate(
                zip(lattice.axes, _unshared(lattice), lattice.steps)
            ):
                ends = []
                for held, edge, side in zip(
                    values[margin > _EMPTY * step][[0, -1]].tolist(), reach[axis], (-1, 1)
                ):
                    further = (
                        max(2, abs(held) // 3)
                        if held == edge
                        else math.ceil(side * held + step) - side * held
                    )
                    ends.append(held + side * further)
                    grows |= held == edge
                if isinstance(lattice.chart, Warped):  # its ends must lie in the tails, not between modes
                    ends = [min(ends[0], -CORE - _TAIL), max(ends[1], CORE + _TAIL)]
                if max(map(abs, ends)) > _FURTHEST:
                    name = self.target.labels[axis]
                    raise MethodFailedError(
                        EndlessDensity(f"the density of {name} does not die away, however far the grid goes")
                    )
                wanted.append(ends)
            if wanted != reach:
                lattice = self._laid(lattice, np.array(wanted), lattice.steps)
            if not grows:
                return lattice

    def _laid(self, basis: Chart | Lattice, reach: Array, steps: Array) -> Lattice:
        if math.prod((reach[:, 1] - reach[:, 0]) / steps + 1) > self.most_points - self.spent:
            raise MethodFailedError(
                f"a grid of {self.most_points:,.0f} points does not resolve the density, which may have a "
                f"thin curved ridge, a sharp edge or very long tails. {BETTER}"
            )
        axes = [np.arange(low, high + step / 2, step) for (low, high), step in zip(reach, steps)]
        if isinstance(basis, Lattice):
            return Lattice.laid(basis.chart, self.rule, axes, basis)
        return Lattice.laid(basis, self.rule, axes)


def _unshared(lattice: Lattice) -> list[Array]:
    """Margins with the other modes' shares put back: a share can dwindle beside one, and return beyond it."""
    chart = lattice.chart
    if not isinstance(chart, SinhChart) or len(chart.modes) == 1:
        return lattice.margins
    logs = lattice.logs - np.reshape(log_share(chart.modes, chart.owner, lattice.points), lattice.logs.shape)
    return margins(np.exp(np.fmax(logs - lattice.log_integral, -np.inf)) * lattice.steps.prod())


def _reach(lattice: Lattice) -> Array:
    return np.array([(axis[0], axis[-1]) for axis in lattice.axes])


def weighted_gaps(lattices: Sequence[Lattice]) -> Array:
    """What each lattice adds to the error. A light mode far away moves the mean by the root of its share."""
    gaps = np.minimum([lattice.disagreement for lattice in lattices], 10)
    return gaps if len(gaps) == 1 else np.sqrt(shares_of(lattices)[1]) * gaps
