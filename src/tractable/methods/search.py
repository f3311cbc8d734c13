"""The search for all modes: where Newton's method starts, and when there have been starts enough.

The first starts are the points of a wide scatter that beat their nearest neighbours (Törn and Viitanen's
topographical method). One mode is taken at its word. Any sign of a second is a sign of more.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.modes import Mode, climb, inverse_root, relative_masses
from tractable.methods.scanning import Scan, scan, turns
from tractable.thresholds import MANY_EFFECTS, MOST_FOR_NEWTON, SMALL, UNSEARCHED_PRIOR

if TYPE_CHECKING:
    from tractable.methods.target import Target

_RAY = np.geomspace(1, 1000, 32)
_HEAVY, _MOST_MODES = 9.0, 80
_RENUMBERINGS = 24
_CHEAP = 2000  # nanoseconds a point
_SEARCH_WORK = 3e6  # nanoseconds for the scatter
_MANY_PEAKS = 8  # on one line
_FIRST_NODES, _MOST_LINES, _MOST_SCANS = 2048, 4, 5
_LIGHT = 1e-3  # of the mass


class Search(NamedTuple):
    modes: list[Mode]
    """The local maxima that hold any mass, the heaviest first."""
    is_complete: bool = True
    """False if there are too many to list. `modes` then has the heaviest that scans found, or none."""
    scans: Sequence[Scan] = ()
    """Of a lone coordinate that may have several peaks, or else of each that has many."""

    @property
    def unresolved(self) -> Scan | None:
        """A scan that had to leave out too much."""
        return next((found for found in self.scans if found.unresolved > UNSEARCHED_PRIOR), None)


def find_modes(target: Target, rng: np.random.Generator) -> Search:
    if target.dimension > MOST_FOR_NEWTON:
        return Search([])
    if target.has_one_mode and target.starts is not None:
        return Search(climb(target, target.starts[:1]))
    single = target.is_log_concave
    is_brief = target.has_only_variances and target.program.work > MANY_EFFECTS
    # A cheap density is sooner climbed from afar than searched for a better start.
    if single and target.program.work < _CHEAP and (modes := climb(target, np.zeros((1, target.dimension)))):
        return Search(modes)
    count = 16 if single or is_brief else int(np.clip(_SEARCH_WORK / max(target.program.work, 1), 96, 256))
    points = target.scattered(count, rng)
    log_densities = target.log_density(points)
    if not np.isfinite(log_densities).any() and len(target.feasible_points):
        target = target.knowing(near=target.feasible_points)  # the likelihood is zero on most of the prior
        points = np.vstack([target.feasible_points, target.scattered(count, rng)])
        log_densities = target.log_density(points)
    best = np.argsort(-log_densities, kind="stable")[:400]
    best = best[np.isfinite(log_densities[best])]
    if single or not len(best):
        return Search(climb(target, points[best[:1]]) if len(best) else [])
    if is_brief and (modes := climb(target, points[best[:1]])) and not _rises_again(target, modes[0]):
        return Search(modes)
    if is_brief:
        return find_modes(target.knowing(has_only_variances=False), rng)
    starts = _peaks(points[best])[: 16 if target.dimension <= 2 else 6 if target.dimension < 20 else 3]
    if target.dimension > 2:  # the density says little of a narrow mode's basin, so some starts ignore it
        starts = np.vstack([starts, points[rng.choice(best[: len(best) * 2 // 3 + 1], len(starts) // 2 + 4)]])
    modes = climb(target, starts)
    if target.dimension == 1:
        return _on_a_line(target, modes, points[best, 0], log_densities[best], rng)
    is_rough = False
    if modes and len(starts := _peaks_on_rays(target, modes[0])):
        modes, is_rough = climb(target, starts, known=modes, grace=1), True
    if modes and target.is_mixture and len(starts := _relabelled(target, modes[0], rng)):
        modes = climb(target, starts, known=modes)
    if (is_rough or len(modes) > 1) and target.dimension <= SMALL:
        return _among_many(target, _scanned(target, modes, rng), rng)
    return _among_many(target, Search(modes), rng)


def _rises_again(target: Target, mode: Mode) -> bool:
    """Along the ridge of any coordinate. A variance's second mode is where it passes its share to another."""
    ridges = mode.root @ mode.root.T / np.linalg.norm(mode.root, axis=1)
    rays = np.vstack([ridges.T, -ridges.T])
    points = mode.point + _RAY[:24:3, None] * rays[:, None]
    log_densities = target.log_density(points.reshape(-1, target.dimension)).reshape(len(rays), -1)
    floors = np.maximum(log_densities[:, :-1] + 1e-3, mode.log_density - 10 * _HEAVY)
    return bool((log_densities[:, 1:] > floors).any())


def _on_a_line(
    target: Target, modes: list[Mode], x: Array, log_densities: Array, rng: np.random.Generator
) -> Search:
    """In one dimension the scatter is a first scan, to which the gaps between its points are added."""
    order = np.argsort(x)
    parts = int(np.clip(_SEARCH_WORK / (10 * len(x) * max(target.program.work, 1)), 1, 8))
    mesh = np.interp(np.arange(parts * (len(x) - 1) + 1) / parts, np.arange(len(x)), x[order])
    log_densities = target.log_density(mesh[:, None]) if parts > 1 else log_densities[order]
    if not modes or (len(modes) == 1 and not (turns(log_densities) < 0).any()):
        return Search(modes)
    nodes = np.concatenate(
        [mesh, target.scattered(_FIRST_NODES, rng)[:, 0], [mode.point[0] for mode in modes]]
    )
    found = scan(target, 0, modes[0].point[None], nodes, resolves_peaks=True)
    if len(modes := _climbed(target, found, modes)) > 1:
        found = scan(target, 0, modes[0].point[None], found.nodes, True, _narrowest(modes, 0))
        modes = _climbed(target, found, modes)
    return Search(modes, _are_all(modes), [found])


def _narrowest(modes: list[Mode], axis: int) -> float:
    """The least sd along an axis, with the other coordinates held. Unseen peaks may be as narrow."""
    return float(min(1 / np.linalg.norm(inverse_root(mode.root)[:, axis]) for mode in modes))


def _scanned(target: Target, modes: list[Mode], rng: np.random.Generator) -> Search:
    """Scan each coordinate through the best modes, and those with many peaks until no better turns up."""
    scatter = target.scattered(256, rng)
    scans = [scan(target, axis, modes[0].point[None], scatter[:, axis]) for axis in range(target.dimension)]
    scans = [found for found in scans if len(found.peaks()[0]) >= _MANY_PEAKS]
    for _ in range(_MOST_SCANS if scans else 0):
        top, scatter = modes[0].log_mass, target.scattered(_FIRST_NODES, rng)
        for index, (axis, _, nodes, _, unresolved) in enumerate(scans):
            # Once a mesh has run to its limit, more lines would only make it coarser.
            origins = np.array([mode.point for mode in modes[: 1 if unresolved else _MOST_LINES]])
            scans[index] = scan(
                target, axis, origins, np.append(nodes, scatter[:, axis]), narrowest=_narrowest(modes, axis)
            )
            modes = _climbed(target, scans[index], modes)
        if modes[0].log_mass < top + 1:
            break
    return Search(modes, _are_all(modes), scans)


def _climbed(target: Target, found: Scan, modes: list[Mode]) -> list[Mode]:
    """With the modes above a scan's heaviest peaks."""
    starts, widths = (x[: 2 * _MOST_MODES] for x in found.peaks())
    scales = np.tile(np.linalg.norm(np.linalg.inv(modes[0].root), axis=0) ** -1, (len(starts), 1))
    scales[:, found.axis] = widths
    if len(starts):
        modes = climb(target, starts, scales[:, None] * np.eye(target.dimension), modes, is_local=True)
    return modes[: 2 * _MOST_MODES]


def _are_all(modes: list[Mode]) -> bool:
    """Whether the masses have died away before the end of the list."""
    masses = relative_masses(modes)
    return bool(masses[_MOST_MODES // 2 :].sum() < _LIGHT * masses.sum())


def _among_many(target: Target, search: Search, rng: np.random.Generator) -> Search:
    """Go on from fresh and recombined starts until a round finds no more."""
    modes = search.modes
    while search.is_complete and (heavy := _count_heavy(modes)) > 1:
        if heavy >= _MOST_MODES or (len(modes) >= 2 * _MOST_MODES and not search.scans):
            return Search(modes if search.scans else [], False, search.scans)
        fresh = target.scattered(16 + 2 * heavy, rng)
        modes = climb(target, np.vstack([fresh, _recombined(target, modes, 8 + 6 * heavy, rng)]), known=modes)
        if _count_heavy(modes) == heavy:
            break
    return search._replace(modes=modes)


def _count_heavy(modes: list[Mode]) -> int:
    return sum(mode.log_mass > modes[0].log_mass - _HEAVY for mode in modes)


def _peaks_on_rays(target: Target, mode: Mode) -> Array:
    """Where the density rises again: far modes tend to lie along an axis, a diagonal or a mirror image."""
    scales, diagonal = np.linalg.norm(mode.root, axis=1), np.ones(target.dimension)
    origins = [0 * diagonal, 0 * diagonal, mode.point]
    rays = [diagonal, mode.point / 30, scales]
    if target.dimension <= _SEARCH_WORK / (20 * len(_RAY) * target.program.work):
        origins, rays = origins + [mode.point] * target.dimension, [*rays, *np.diag(scales)]
    distances = np.append(-_RAY[::-1], _RAY)[:, None]
    points = np.array(origins)[:, None] + distances * np.array(rays)[:, None]
    log_densities = target.log_density(points.reshape(-1, target.dimension)).reshape(len(rays), -1)
    is_peak = log_densities[:, 1:-1] > np.maximum(log_densities[:, :-2], log_densities[:, 2:]) + 1e-3
    is_peak[np.arange(len(rays)), np.clip(log_densities.argmax(1) - 1, 0, is_peak.shape[1] - 1)] = False
    return np.asarray(points[:, 1:-1][is_peak][np.argsort(-log_densities[:, 1:-1][is_peak])[:4]])


def _relabelled(target: Target, mode: Mode, rng: np.random.Generator) -> Array:
    """Where priors tell the components of a mixture apart, each numbering has a mode of its own."""
    sizes = target.coordinates.sizes
    parts, starts = np.split(mode.point, np.cumsum(sizes)[:-1]), []
    counts = sorted(set(sizes) & set(range(2, 7)))
    for count in np.resize(counts, _RENUMBERINGS if counts else 0):
        order = rng.permutation(count)
        perturbed = [x[order] + rng.normal(0, x.std(), count) if len(x) == count else x for x in parts]
        starts.append(np.concatenate(perturbed))
    return np.array(starts)


def _recombined(target: Target, modes: list[Mode], count: int, rng: np.random.Generator) -> Array:
    """Modes multiply where parts of a model are ambiguous by themselves, or can swap places."""
    points = np.array([mode.point for mode in modes])
    mixed = np.take_along_axis(points, rng.integers(len(modes), size=(count, target.dimension)), axis=0)
    parts = np.split(
        points[rng.integers(len(modes), size=count // 4)], np.cumsum(target.coordinates.sizes)[:-1], axis=1
    )
    return np.vstack([mixed, np.hstack([rng.permuted(part, axis=1) for part in parts])])


def _peaks(points: Array) -> Array:
    """Of points in falling order of density, those with no higher one among their nearest neighbours."""
    count, dimension = points.shape
    if count < 8:
        return points
    if dimension == 1:
        order = np.argsort(points[:, 0], kind="stable")
        padded = np.concatenate([[count], order, [count]])
        return np.asarray(points[np.sort(order[order < np.minimum(padded[:-2], padded[2:])])])
    ranks = np.argsort(np.argsort(points.T, kind="stable")).T.astype(np.float32)
    lengths = np.square(ranks).sum(1)
    distances = lengths - 2 * ranks @ ranks.T  # but for a constant in each row
    to_higher = distances.min(1, where=np.tri(count, k=-1, dtype=bool), initial=np.inf)
    lower_and_closer = np.count_nonzero(distances < to_higher[:, None], axis=1) - 1
    return np.compress(lower_and_closer >= min(2 * dimension, 6), points, axis=0)
