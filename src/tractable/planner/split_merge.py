"""The best mode of a mixture with many components, by split and merge moves (Ueda et al. 2000).

A climb from a random start leaves some clusters sharing a component, and some components with nothing to do.
Each round moves those that are missed least to where a split gains most, and climbs again. It needs only the
density, and the axes along which the components are numbered.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import Simplex
from tractable.expressions import Array
from tractable.methods import Target
from tractable.methods.modes import Mode, climb, lower_root, newton_step
from tractable.methods.scanning import NEGLIGIBLE
from tractable.reductions.reparameterisations.symmetry import Axes

_DISTANCES = np.append(0, np.geomspace(1.5, 150, 11))  # of the halves of a split, in posterior sds
_APART = 0.12  # the share of what moving both halves one way would lose, that parting them then loses
_MOST_STEPS, _MOST_ROUNDS, _FAILURES, _MOST_SEARCHES = 15, 30, 2, 4
_PROBES = 64
_SLIGHT = 0.25  # a gain in the log density


class Best(NamedTuple):
    mode: Mode
    """Or where a climb had got to, if it is not alone."""
    is_alone: bool
    """Whether it is nearly normal, and no other mode matters but its copies."""


class _Move(NamedTuple):
    """The spare component leaves its data to the heir, and takes half of the donor's."""

    spare: Array
    heir: Array
    donor: Array


def best_mode(target: Target, axes: Axes, rng: np.random.Generator) -> Best | None:
    """It is alone if two searches from different starts agree on it, and every last move lost much."""
    components = _Components(target, axes, rng)
    best, margin = components.improved()
    for _ in range(_MOST_SEARCHES - 1):
        other, its_margin = components.improved(best)
        if components.are_copies(best, other):
            if margin > NEGLIGIBLE and (mode := _as_normal(target, best, rng)):
                return Best(mode, True)
            break
        if other.log_density > best.log_density:
            best, other, margin = other, best, its_margin
        if best.log_density - other.log_density < NEGLIGIBLE:
            break
    return Best(best, False) if np.isfinite(best.log_density) else None


def _as_normal(target: Target, top: Mode, rng: np.random.Generator) -> Mode | None:
    """The mode at the end of a climb, if Laplace's approximation suits it."""
    for mode in climb(target, top.point[None], top.root[None]):
        noise = rng.standard_normal((_PROBES, target.dimension))
        misfits = target.log_density(mode.point + noise @ mode.root.T) + np.vecdot(noise, noise) / 2
        if np.median(abs(misfits - mode.log_density)) < math.sqrt(target.dimension):
            return mode
    return None


class _Components:
    def __init__(self, target: Target, axes: Axes, rng: np.random.Generator) -> None:
        self.target, self.axes, self.rng = target, axes, rng
        self.count = axes[0][0].shape[axes[0][1]]
        self.own = np.hstack(parts := self._own_coordinates())
        self.is_key = np.arange(self.own.shape[1]) < parts[0].shape[1]

    def _own_coordinates(self) -> list[Array]:
        """For each variable, a row for each component. Weights belong to no one component."""
        space, parts = self.target.coordinates, []
        starts = dict(zip(space.sites, np.cumsum([0, *space.sizes])))
        for symbol, axis in self.axes:
            if axis < len((site := space.sites[symbol]).batch_shape):
                places = starts[symbol] + ex.positions(site.distribution.support.free_shape(symbol.shape))
                parts.append(np.moveaxis(places, axis, 0).reshape(self.count, -1))
        return parts

    def improved(self, known: Mode | None = None) -> tuple[Mode, float]:
        """From a random start until no move helps, or it is `known`. With the least that a move lost."""
        starts = self.target.scattered(_PROBES, self.rng)
        best, losses = self._top(starts[self.target.log_density(starts).argmax()]), list[float]()
        for _ in range(_MOST_ROUNDS):
            if not np.isfinite(best.log_density) or (known and self.are_copies(best, known)):
                break
            point, loss = self._relocated(best, len(losses))
            if (top := self._top(point)).log_density > best.log_density + 1:
                best, losses = top, []
                continue
            losses.append(loss if self.are_copies(best, top) else min(loss, best.log_mass - top.log_mass))
            if len(losses) == _FAILURES:
                return best, min(losses)
        return best, 0.0

    def are_copies(self, mode: Mode, other: Mode) -> bool:
        """Whether they differ only in their labels. The key tells, as labels also reorder rows of rates."""
        gaps = (mode.point[self.own][:, None] - other.point[self.own]) / self._sds(mode)[:, None]
        widest = abs(gaps[..., self.is_key]).max(2).min(1).max()
        return abs(mode.log_density - other.log_density) < 1 and bool(widest < 1)

    def _sds(self, mode: Mode) -> Array:
        return np.asarray(np.linalg.norm(mode.root, axis=1)[self.own])

    def _top(self, point: Array) -> Mode:
        (point,), (log_density,), (basis,) = self._climbed(point[None], 0.03 * np.eye(len(point))[None])
        return Mode(point, float(log_density), lower_root(basis))

    def _climbed(self, points: Array, bases: Array, steps: int = _MOST_STEPS) -> tuple[Array, Array, Array]:
        """Briefly, each point within the span of its basis."""
        active, log_densities = np.arange(len(points)), np.empty(len(points))
        for _ in range(steps):
            step = newton_step(self.target, points[active], bases[active])
            points[active], bases[active], log_densities[active], gains, *_ = step
            if not (active := active[gains > _SLIGHT]).size:
                break
        return points, log_densities, bases

    def _relocated(self, top: Mode, failures: int) -> tuple[Array, float]:
        """With every move that gains, or else the best one; and the least mass that a merger loses."""
        heirs, merged, losses = self._mergers(top)
        spares = np.argsort(losses)
        first = spares[failures]
        donors = np.delete(np.arange(self.count), first)
        moves = _Move(np.full_like(donors, first), np.full_like(donors, heirs[first]), donors)
        halves, log_densities = self._splits(top, merged[first], moves, self.is_key | bool(failures))
        gains = log_densities - top.log_density + losses[first]
        gains[(donors == heirs[first]) & (gains < losses[first] + 1)] = -np.inf  # it would undo the merger

        point, reached, changed = top.point, -np.inf, set[int]()
        for spare in spares[failures:]:
            heir = heirs[spare]
            split = next((i for i in np.argsort(-gains) if donors[i] not in {*changed, spare}), None)
            if split is None or (changed and gains[split] < losses[spare] + 1):
                break
            if spare == heir or not changed.isdisjoint({spare, heir}):
                continue
            (moved,) = self._moved(point, _Move(*np.array([[spare], [heir], [donor := donors[split]]])))
            moved[self.own[heir]] = merged[spare, self.own[heir]]
            moved[self.own[[spare, donor]]] = halves[split, self.own[[first, donor]]]
            if (log_density := self.target.log_density(moved[None])[0]) > reached:
                point, reached, changed = moved, log_density, changed | {spare, donor}
                heirs = np.where(heirs == spare, heir, heirs)
        return point, losses.min() - self._occam_factor(top)

    def _occam_factor(self, top: Mode) -> float:
        """The log of the room that a component gains, on average, if it is left to roam its prior."""
        log_volume = top.log_mass - top.log_density
        return max(-float(self.target.log_prior(top.point[None])[0] + log_volume) / self.count, 0.0)

    def _mergers(self, top: Mode) -> tuple[Array, Array, Array]:
        """For each component its best heir, the point once that is refitted, and the log density lost."""
        labels = np.arange(self.count)
        spares, heirs = np.nonzero(labels[:, None] != labels)
        points = self._moved(top.point, _Move(spares, heirs, heirs))
        chosen = self.target.log_density(points).reshape(self.count, -1).argmax(1) + (self.count - 1) * labels
        heirs, sds = heirs[chosen], self._sds(top)
        bases = self._basis(labels, sds[heirs]) + self._basis(heirs, sds[heirs])
        points, log_densities, _ = self._climbed(points[chosen], bases)
        return heirs, points, top.log_density - log_densities

    def _splits(self, top: Mode, merged: Array, moves: _Move, parted: Array) -> tuple[Array, Array]:
        """The point after each split along some of a component's coordinates, and the log density there.

        Halves that overlap sit on a saddle. So they are set well apart, and first climb only in step.
        """
        sds, points = self._sds(top)[moves.donor], self._moved(merged, moves)
        one, other = self._basis(moves.spare, sds), self._basis(moves.donor, sds)
        directions = self.rng.standard_normal(sds.shape) * parted
        steps = np.matvec(one - other, directions / np.linalg.norm(directions, axis=1, keepdims=True))
        trials = points[:, None] + _DISTANCES[:, None] * steps[:, None]
        log_densities = self.target.log_density(trials.reshape(-1, len(merged))).reshape(len(points), -1)
        is_apart = log_densities < log_densities[:, :1] - _APART * _DISTANCES**2 / 2
        points = trials[np.arange(len(points)), is_apart.argmax(1)]
        points, *_ = self._climbed(points, one + other, steps=2)
        return self._climbed(points, np.concatenate([one, other], 2))[:2]

    def _basis(self, components: Array, sds: Array) -> Array:
        """For each of these components, a column along each of its own coordinates."""
        return np.asarray(
            (np.eye(self.target.dimension)[self.own[components]] * sds[..., None]).swapaxes(1, 2)
        )

    def _moved(self, point: Array, moves: _Move) -> Array:
        """A point for each move, at which the spare component is a copy of the donor."""
        (spare, heir, donor), space, rows = moves, self.target.coordinates, np.arange(len(moves.spare))
        values = {x: v.repeat(len(rows), 0) for x, v in space.constrain(point[None]).items()}
        for symbol, axis in self.axes:
            table = np.moveaxis(values[symbol], axis + 1, 1)
            if isinstance(space.sites[symbol].distribution.support, Simplex) and axis == symbol.ndim - 1:
                table[rows, heir] += table[rows, spare]
                table[rows, donor] /= 2
            table[rows, spare] = table[rows, donor]
        return self.target.points_of(values, len(rows))
