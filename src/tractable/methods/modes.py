"""Climbs to modes: Newton's method (Nocedal and Wright 2006) from several starts at once.

Each start keeps a basis in which the density is about a standard normal, and takes differences along it, so
that neither units nor correlations matter.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import scipy.linalg

from tractable.expressions import Array
from tractable.methods.scanning import NEGLIGIBLE

_DIFFERENCES_UP_TO = 5  # dimensions; beyond them the gradient repays its construction
_STEP = 0.02  # in standard deviations
_LENGTHS = np.array([1e-5, 1e-3, 1e-2, 0.05, 0.2, 0.5, 1, 2, 5, 30])
_WAYPOINTS = np.append(np.geomspace(1e-4, 0.05, 10), np.linspace(0.1, 0.9, 9))
_LADDER = np.geomspace(1e-7, 1e5, 25)
_MOST_ITERATIONS, _NEIGHBOURS = 150, 8


class Mode(NamedTuple):
    point: Array
    log_density: float
    root: Array
    """The lower Cholesky factor of the covariance of Laplace's approximation."""

    @property
    def log_mass(self) -> float:
        return self.log_density + float(np.log(np.diag(self.root) * math.sqrt(2 * math.pi)).sum())


def relative_masses(modes: Sequence[Mode]) -> Array:
    """By Laplace's method, as multiples of the first mode's."""
    return np.exp([mode.log_mass - modes[0].log_mass for mode in modes])


class Objective(Protocol):
    """As much of a target as a climb needs."""

    @property
    def dimension(self) -> int: ...

    @property
    def has_gradient(self) -> bool: ...

    def raw_log_density(self, points: Array) -> Array: ...

    def log_density(self, points: Array) -> Array: ...

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]: ...


def climb(
    target: Objective,
    starts: Array,
    bases: Array | None = None,
    known: Sequence[Mode] = (),
    grace: int = 8,
    is_local: bool = False,
) -> list[Mode]:
    """The distinct modes that Newton's method reaches from the starts, the heaviest first.

    A start that crawls far below the best mode is dropped once it has had `grace` steps. If `is_local`, no
    step crosses a valley, so that a mode beside a higher one is not passed over.
    """
    points, bases = starts, _first_bases(starts) if bases is None else bases
    modes = list(known)
    stalls = np.zeros(len(points))
    for iteration in range(_MOST_ITERATIONS):
        points, bases, log_densities, gains, is_level, is_settled = newton_step(
            target, points, bases, is_local
        )
        widths, stalls = np.abs(bases).max((1, 2)), np.where(gains > 1e-4, 0, stalls + 1)
        lost = ~(np.isfinite(log_densities) & (widths > 1e-200) & (widths < 1e100))
        # Down the neck of a funnel the gains end in rounding, but the ground is never level.
        done = is_level & ~(gains > 0.02) & (is_settled | (iteration >= 25))
        if iteration == _MOST_ITERATIONS - 1:
            done = is_level & (gains < 0.05)
        for start in (done & ~lost).nonzero()[0]:
            _record(modes, points[start], float(log_densities[start]), bases[start])
        active = ~(done | lost)
        for start in ((stalls % 4 == 3) & active).nonzero()[0] if iteration >= 2 else ():
            if (basis := _basis_at_wall(target, points[start], log_densities[start])) is not None:
                active[start] = False
                _record(modes, points[start], float(log_densities[start]), basis)
        if active.any():
            active &= (stalls <= 30) & ~_redundant(points, log_densities, gains, modes, iteration >= grace)
        if not active.any():
            break
        points, bases, stalls = points[active], bases[active], stalls[active]
    if len(modes) < 2:
        return modes
    modes = sorted(_separated(target, modes), key=lambda mode: -mode.log_mass)
    least = modes[0].log_mass - NEGLIGIBLE
    return [mode for mode in modes if mode.log_mass > least]


def last_iterate(target: Objective, start: Array) -> tuple[Array, Array]:
    """Where a climb has got to, and its basis, when it begins to run away for want of a mode."""
    points, bases = start[None], _first_bases(start[None])
    for _ in range(30):
        points, bases, _, gains, _, _ = newton_step(target, points, bases)
        if not gains[0] > 1e-6 and np.abs(bases).max() > 1e6 * (1 + np.abs(points).max()):
            break
    return points[0], np.nan_to_num(bases[0])


def _first_bases(points: Array) -> Array:
    return np.eye(points.shape[1]) * (0.01 * (1 + 0.01 * np.abs(points)))[:, None, :]


@np.errstate(all="ignore")
def newton_step(target: Objective, points: Array, bases: Array, is_local: bool = False) -> tuple[Array, ...]:
    """New points, bases and log densities; the gains; whether the slope was slight, and the basis right.

    A basis with fewer columns than there are dimensions keeps the step within their span.
    """
    log_densities, gradients, hessians = derivatives(target, points, bases)
    usable = np.isfinite(gradients).all(1) & (np.abs(hessians) < 1e100).all((1, 2))
    if not usable.all():  # beside a wall: look closer
        gradients[~usable], hessians[~usable] = 0, -100 * np.eye(bases.shape[-1])
    curvatures, axes = np.linalg.eigh(-hessians)
    scales = np.maximum(np.abs(curvatures), 1e-3) ** -0.5  # curvature below that may be rounding
    bases = bases @ axes * scales[:, None, :]
    steps = np.vecmat(gradients, axes) * scales
    slopes = np.sqrt(np.vecdot(steps, steps))
    steps[:, 0] += (curvatures[:, 0] < 0) & (slopes < 0.1)  # leave a saddle
    best, reached = _line_search(target, points, np.matvec(bases, steps), is_local)
    gains = reached - log_densities
    points = np.where(gains[:, None] > 0, best, points)
    is_settled = (curvatures[:, 0] > 0.05) & (curvatures[:, -1] < 20)
    return points, bases, np.fmax(log_densities, reached), gains, usable & (slopes < 1), is_settled


def _line_search(target: Objective, points: Array, steps: Array, is_local: bool) -> tuple[Array, Array]:
    """The best point on each ray, and its log density. One beside a wall is moved right up to it."""
    lengths, rows = _LENGTHS[None].repeat(len(points), 0), np.arange(len(points))
    for _ in range(5):
        trials = points[:, None] + lengths[..., None] * steps[:, None]
        log_densities = target.log_density(trials.reshape(-1, target.dimension)).reshape(lengths.shape)
        best = log_densities.argmax(1)
        if is_local:
            has_dipped = np.logical_or.accumulate(
                log_densities < np.maximum.accumulate(log_densities, 1) - 0.01, 1
            )
            best = np.where(has_dipped, -np.inf, log_densities).argmax(1)
        if log_densities.min() > -np.inf:
            break
        beyond = np.minimum(best + 1, len(_LENGTHS) - 1)
        if not (
            is_walled := np.isfinite(log_densities[rows, best]) & (log_densities[rows, beyond] == -np.inf)
        ).any():
            break
        ends = np.where(is_walled, lengths[rows, beyond], lengths[rows, best])
        lengths = np.linspace(lengths[rows, best], ends, len(_LENGTHS), axis=1)
    return trials[rows, best], log_densities[rows, best]


def _basis_at_wall(target: Objective, point: Array, log_density: float) -> Array | None:
    """For a climb that has ended against a wall: how far the density stays high along each axis."""
    distances = np.multiply.outer(_LADDER, 1 + np.abs(point))
    probes = point + np.multiply.outer([1, -1], distances[..., None] * np.eye(len(point)))
    if not (target.raw_log_density(probes[:, 4].reshape(-1, len(point))) == -np.inf).any():
        return None
    log_densities = target.raw_log_density(probes.reshape(-1, len(point))).reshape(2, len(_LADDER), -1)
    reach = np.logical_and.accumulate(log_densities > log_density - 1, axis=1).sum(1).max(0)
    if not reach.all() or (reach == len(_LADDER)).any():
        return None
    return np.diag(distances[reach, np.arange(len(point))] / 2)


def _separated(target: Objective, modes: list[Mode]) -> list[Mode]:
    """The modes from which the paths to the nearest higher ones dip. A search can stall all along a wall."""
    ordered = sorted(modes, key=lambda mode: -mode.log_density)
    kept = ordered[:1]
    for mode in (mode for mode in ordered[1:] if mode.log_mass > kept[0].log_mass - NEGLIGIBLE):
        higher = np.array([other.point for other in kept])
        nearest = higher[np.argsort(_distances(mode, higher))[:_NEIGHBOURS]]
        paths = mode.point + _WAYPOINTS[:, None, None] * (nearest - mode.point)
        log_densities = target.log_density(paths.reshape(-1, len(mode.point))).reshape(len(_WAYPOINTS), -1)
        if (log_densities.min(0) < mode.log_density - 1e-3).all():
            kept.append(mode)
    return kept


def lower_root(basis: Array) -> Array:
    """The Cholesky factor of `basis @ basis.T`, a product that may be too near singular to be formed."""
    size = len(basis)
    root = scipy.linalg.lapack.dgeqrf(basis.T)[0][:size].T * np.tri(size)
    return np.asarray(root * np.sign(root.diagonal()))


def inverse_root(root: Array) -> Array:
    """Of a lower triangle."""
    return np.asarray(scipy.linalg.lapack.dtrtri(root, lower=True)[0])


def _record(modes: list[Mode], point: Array, log_density: float, basis: Array) -> None:
    root = lower_root(basis)
    # Down a funnel with no mode, the climb ends only where the width is lost in rounding.
    is_resolved = (np.diag(root) > 1e-12 * np.maximum(np.abs(point), np.abs(root).max(1))).all()
    # A narrow peak may stand well within the width of a broad mode, but is then higher than its top.
    is_known = any(
        _distances(mode, point[None])[0] < 0.5 and log_density < mode.log_density + 1 for mode in modes
    )
    if is_resolved and not is_known:
        modes.append(Mode(point, log_density, root))


def _distances(mode: Mode, points: Array) -> Array:
    whitened = (points - mode.point) @ inverse_root(mode.root).T
    return np.asarray(np.sqrt(np.vecdot(whitened, whitened)))


def _redundant(points: Array, log_densities: Array, gains: Array, modes: list[Mode], is_late: bool) -> Array:
    """Starts that are on the slope of a known mode, or crawling far below it."""
    redundant = np.zeros(len(points), dtype=bool)
    for mode in modes:
        distances, drop = _distances(mode, points), mode.log_density - log_densities
        redundant |= (distances < 2) & (drop >= 0) & (np.abs(drop - distances**2 / 2) < 0.5)
        redundant |= is_late & (drop > NEGLIGIBLE + 30 * np.maximum(gains, 0))
    return redundant


@functools.cache
def _stencil(dimension: int) -> tuple[Array, Array, Array]:
    """The offsets, and the two axes of each pair among them."""
    units, (rows, columns) = np.eye(dimension), np.triu_indices(dimension, 1)
    forward = np.vstack([units, units[rows] + units[columns]])
    return _STEP * np.vstack([np.zeros(dimension), forward, -forward]), rows, columns


def derivatives(target: Objective, points: Array, bases: Array) -> tuple[Array, Array, Array]:
    """The log density at each point, and its gradient and Hessian along the columns of that point's basis."""
    count, whole, dimension = bases.shape
    if dimension > _DIFFERENCES_UP_TO and target.has_gradient:
        offsets = np.vstack([np.zeros(dimension), np.eye(dimension)]) * (_STEP / 10)
        probes = points[:, None] + offsets @ bases.swapaxes(1, 2)
        log_densities, gradients = target.value_and_gradient(probes.reshape(-1, whole))
        gradients = (
            np.where(np.isfinite(log_densities)[:, None], gradients, np.nan).reshape(count, -1, whole) @ bases
        )
        hessians = (gradients[:, 1:] - gradients[:, :1]) / (_STEP / 10)
        return log_densities[:: dimension + 1], gradients[:, 0], (hessians + hessians.swapaxes(1, 2)) / 2
    offsets, rows, columns = _stencil(dimension)
    probes = points[:, None] + offsets @ bases.swapaxes(1, 2)
    log_densities = target.log_density(probes.reshape(-1, whole)).reshape(count, -1)
    ahead, behind = (log_densities[:, 1:] - log_densities[:, :1]).reshape(count, 2, -1).swapaxes(0, 1)
    second = (ahead + behind) / _STEP**2
    hessians = second[:, :dimension, None] * np.eye(dimension)
    hessians[:, rows, columns] = hessians[:, columns, rows] = (
        second[:, dimension:] - second[:, rows] - second[:, columns]
    ) / 2
    return log_densities[:, 0], (ahead - behind)[:, :dimension] / (2 * _STEP), hessians
