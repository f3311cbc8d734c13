"""A scan of the density along one coordinate, on a mesh that is refined wherever it rises and falls.

A period has thousands of narrow peaks, and the highest has no wider a basin than the others. So only a
mesh that resolves them all can say which holds the mass.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tractable.expressions import Array

if TYPE_CHECKING:
    from tractable.methods.target import Target

NEGLIGIBLE = 25.0
"""What lies this far below the largest log mass is dropped."""
_RIPPLE = 0.02  # in the log density
_CELLS_A_WAVE, _SDS_A_CELL = 6, 3
_DEEP, _DEEP_IN_WAVES = 50, 100  # how far below the usual level a wave may lie and still hide a peak
_LEAST_SHARE, _SLIGHT_SHARE = 1e-13, 1e-3  # of the prior's mass
_WORK, _MOST_NODES = 3e9, 2e6  # counted nanoseconds, and nodes; a tenth once only a slight share is left
_FEWEST_NODES = 20_000


class Scan(NamedTuple):
    axis: int
    origins: Array
    """The points through which the lines run."""
    nodes: Array
    log_densities: Array
    """The log density, by line and node."""
    unresolved: float
    """The share of the prior's mass where the mesh is still too coarse."""

    def peaks(self) -> tuple[Array, Array]:
        """The local maxima of the highest line at each place, the heaviest first, and the spacing there."""
        places = np.flatnonzero(turns(self.log_densities.max(0)) > 0)
        lines, widths = self.log_densities[:, places].argmax(0), np.gradient(self.nodes)[places]
        order = np.argsort(-self.log_densities[lines, places] - np.log(widths), kind="stable")
        points = self.origins[lines[order]]
        points[:, self.axis] = self.nodes[places[order]]
        return points, widths[order]


def turns(log_densities: Array) -> Array:
    """Along the last axis: 1 at each peak, -1 at each trough, and 0 elsewhere. Rounding makes neither."""
    with np.errstate(invalid="ignore"):
        rises = np.diff(log_densities)
        least = _RIPPLE + 1e-6 * np.abs(np.maximum(log_densities[..., 1:], log_densities[..., :-1]))
        slopes = np.where(np.abs(rises) > least, np.sign(rises), 0).astype(np.int8)
    latest = np.maximum.accumulate(np.where(slopes != 0, np.arange(slopes.shape[-1]), 0), axis=-1)
    before, found = (
        np.take_along_axis(slopes, latest, -1)[..., :-1],
        np.zeros(log_densities.shape, dtype=np.int8),
    )
    found[..., 1:-1] = np.where(before * slopes[..., 1:] < 0, before, 0)
    return found


def scan(
    target: Target,
    axis: int,
    origins: Array,
    nodes: Array,
    resolves_peaks: bool = False,
    narrowest: float = np.inf,
) -> Scan:
    """From a first mesh of `nodes`. The cells with most of the prior's mass are halved first.

    With `resolves_peaks`, the mesh is also fine enough to integrate the first line. Where the likelihood is
    flat, no slope leads to a peak. There the mesh is made fine enough to show one whose sd is `narrowest`, as
    far as a tenth of the budget allows.
    """

    def on_lines(x: Array, through: Array) -> Array:
        points = np.repeat(through, len(x), axis=0)
        points[:, axis] = np.tile(x, len(through))
        return points

    def evaluated(x: Array) -> tuple[Array, Array]:
        log_densities = target.log_density(on_lines(x, origins)).reshape(len(origins), -1)
        return log_densities, target.log_prior(on_lines(x, origins[:1]))

    nodes = np.unique(np.append(nodes, origins[:, axis]))
    log_densities, priors = evaluated(nodes)
    usual = np.array([[np.median(line[np.isfinite(line)])] for line in log_densities])
    most = float(np.clip(_WORK / (len(origins) * (target.program.work + 200)), _FEWEST_NODES, _MOST_NODES))
    while True:
        is_coarse = _has_short_waves(log_densities, priors, usual)
        if resolves_peaks:
            is_coarse |= _is_beside_narrow_peak(nodes, log_densities[0])
        widths, middles = np.diff(nodes), (nodes[1:] + nodes[:-1]) / 2
        logs = (priors[1:] + priors[:-1]) / 2 + np.log(widths)
        shares = np.nan_to_num(np.exp(logs - logs.max()))
        shares *= (widths > 1e-12 * np.abs(middles)) / max(shares.sum(), 1)
        unresolved = float(shares @ is_coarse)
        if len(nodes) < most / 10:
            is_flat = np.abs(np.diff(log_densities[0] - priors)) < _RIPPLE
            is_coarse |= is_flat & (widths > _SDS_A_CELL * narrowest) & (shares > _SLIGHT_SHARE**2)
        shares *= is_coarse
        if shares.max() < _LEAST_SHARE or len(nodes) > (most if unresolved > _SLIGHT_SHARE else most / 10):
            return Scan(axis, origins, nodes, log_densities, unresolved)
        cells = np.flatnonzero(shares > shares.max() / 16)
        more, more_priors = evaluated(middles[cells])
        nodes, priors = np.insert(nodes, cells + 1, middles[cells]), np.insert(priors, cells + 1, more_priors)
        log_densities = np.insert(log_densities, cells + 1, more, axis=1)


def _has_short_waves(log_densities: Array, priors: Array, usual: Array) -> Array:
    """For each cell, whether the likelihood turns three times in quick succession nearby, on any line."""
    lines, places = np.nonzero(turns(log_densities - np.where(priors > -np.inf, priors, 0)))
    levels = log_densities[lines, places]
    top = np.maximum(levels[:-2], levels[1:-1])
    depth = _DEEP + _DEEP_IN_WAVES * np.minimum(np.abs(np.diff(levels))[:-1], np.abs(np.diff(levels))[1:])
    is_short = (lines[2:] == lines[:-2]) & (places[2:] - places[:-2] < _CELLS_A_WAVE)
    found = places[1:-1][is_short & (top > usual[lines[:-2], 0] - depth)]
    return cells_near(found, 2 * _CELLS_A_WAVE, log_densities.shape[1] - 1)


def _is_beside_narrow_peak(nodes: Array, log_densities: Array) -> Array:
    """For each cell, whether it is beside a peak that may hold mass, and is wider than that peak."""
    places = np.flatnonzero(turns(log_densities) > 0)
    drops = log_densities[places] - np.minimum(log_densities[places - 1], log_densities[places + 1])
    masses = log_densities[places] + np.log(nodes[places + 1] - nodes[places - 1])
    matters = masses + np.where(drops < np.inf, drops, 0) > masses.max(initial=-np.inf) - NEGLIGIBLE
    return cells_near(places[matters & (drops > 1)], 2, len(nodes) - 1)


def cells_near(places: Array, reach: int, count: int) -> Array:
    """Which of `count` cells lie within `reach` cells of the nodes at these places."""
    is_near = np.zeros(count, dtype=bool)
    is_near[np.clip(places[:, None] + np.arange(-reach, reach), 0, count - 1)] = True
    return is_near
