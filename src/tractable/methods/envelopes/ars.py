"""Adaptive rejection sampling (Gilks and Wild 1992), in the form that needs no derivative (Gilks 1992).

A concave log density lies above its chords, and below their extensions. Proposals come from the upper
hull, and those under the chords are accepted unseen. The rest are evaluated, and tighten both. The hull
changes between batches of growing size rather than after every point, which leaves the draws exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tractable.expressions import Array
from tractable.methods.base import Answer, Estimate, Goal, Method, refuse_discrete
from tractable.methods.envelopes.acceptance import anchors_of, grade
from tractable.methods.envelopes.supremum import cast_rays
from tractable.methods.findings import Check, MethodFailedError, Uncomputable
from tractable.methods.own_scale import on_own_scale
from tractable.methods.target import Target

_DEPTH = 200.0
_MOST_BATCHES = 200
_ADVICE = 'Use method="rejection", "ratio-of-uniforms" or "grid"'


class _NotConcaveError(Exception):
    def __init__(self, where: float) -> None:
        self.where = where


class _Scale(NamedTuple):
    name: str
    log_density: Callable[[Array], Array]
    from_points: Callable[[Array], Array]
    to_points: Callable[[Array], Array]


@dataclass(frozen=True)
class ARS(Method):
    """Exact, independent draws of one variable, log-concave on the unconstrained scale or on its own."""

    name = "ars"

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        refuse_discrete(target)
        if target.dimension != 1:
            raise MethodFailedError(
                f"it works in one dimension, and this posterior has {target.dimension}. "
                'Use method="gibbs" or "rejection"'
            )
        rays = cast_rays(target, anchors_of(target, goal, rng), rng, _DEPTH)
        starts = np.vstack([rays.points, rays.outside_support])
        faults = []
        for scale in _scales(target):
            try:
                return _sample(target, scale, starts, goal, rng)
            except _NotConcaveError as fault:
                where = target.constrain(scale.to_points(np.array([[fault.where]]))).flat[0]
                faults.append(f"on {scale.name} scale near {target.labels[0]} = {where:.4g}")
        raise MethodFailedError(
            f"the density is not log-concave: its log bends upwards {', and '.join(faults)}. {_ADVICE}"
        )


def _scales(target: Target) -> list[_Scale]:
    def first(points: Array) -> Array:
        return target.constrain(points)[:, :1]

    own = _Scale("its own", partial(on_own_scale, target, target.raw_log_density), first, target.unconstrain)
    free = _Scale("the unconstrained", target.raw_log_density, np.asarray, np.asarray)
    probes = np.array([[-3.0], [5.0]])
    if (target.constrain(probes) == probes).all():
        return [free._replace(name=own.name)]
    return [free, own] if target.constrain(probes).shape[1] == 1 else [free]


def _sample(target: Target, scale: _Scale, starts: Array, goal: Goal, rng: np.random.Generator) -> Answer:
    x, ends = (scale.from_points(points)[:, 0] for points in (starts, np.array([[-np.inf], [np.inf]])))
    hull = Hull(x, scale.log_density(x[:, None]), ends)
    kept: list[Array] = []
    accepted, proposed, unknown, evaluations = 0, 0, 0, len(x)
    while accepted < goal.draws:
        goal.progress("Adaptive rejection", accepted / goal.draws)
        if len(kept) == _MOST_BATCHES:
            raise MethodFailedError(f"the hull did not close on the density. {_ADVICE}")
        count = min(max(3 * accepted, 100), math.ceil(1.05 * (goal.draws - accepted)) + 20)
        x, log_heights = hull.draw(count, rng)
        passed = log_heights < hull.squeeze(x)
        if len(seen := np.flatnonzero(~passed)):
            log_densities = scale.log_density(x[seen, None])
            passed[seen] = log_heights[seen] < log_densities
            unknown += int((~(log_densities < np.inf)).sum())
            hull = hull.tightened(x[seen], log_densities)
        kept.append(x[passed])
        accepted, proposed, evaluations = accepted + len(kept[-1]), proposed + count, evaluations + len(seen)
    checks = [
        Check(f"the log density is concave on {scale.name} scale at all {evaluations} points evaluated")
    ]
    if unknown:
        checks.append(Uncomputable(f"the density cannot be computed at {unknown} proposals"))
    low, high = hull.log_areas
    # A parabola lies a third of the way from chord to hull. The truth is always within two such errors.
    evidence = Estimate(low + (high - low) / 3, (high - low) / 3 + 1e-9)
    return Answer(
        f"adaptive rejection sampling, {proposed:,} proposals for {evaluations} evaluations",
        scale.to_points(np.concatenate(kept)[: goal.draws, None]),
        checks,
        {
            "names": target.labels,
            "scale": scale.name.split()[-1],
            "abscissae": hull.x,
            "log_densities": hull.log_densities,
            "acceptance_rate": accepted / proposed,
            "grade": grade(accepted / proposed),
            "evaluations": evaluations,
        },
        evidence=lambda: evidence,
    )


class Hull:
    """Straight pieces, each falling at some rate from a top, to the left or right, for some length."""

    def __init__(self, x: Array, log_densities: Array, walls: Array) -> None:
        """The density is zero beyond the walls, and beyond any point at which it is found to be."""
        order = np.argsort(x)
        x, log_densities = x[order], log_densities[order]
        positive = np.flatnonzero(np.isfinite(log_densities))
        if len(positive) <= positive[-1] - positive[0]:  # the support has a hole
            raise _NotConcaveError(x[positive[np.diff(positive).argmax()] + 1])
        self.walls = np.concatenate([[walls.min()], x, [walls.max()]])[[positive[0], positive[-1] + 2]]
        x, log_densities = x[positive], log_densities[positive]
        # Between close neighbours a slope is mostly rounding.
        apart = np.diff(x, prepend=-np.inf) > 1e-6 * np.ptp(x[log_densities > log_densities.max() - 2])
        self.x, self.log_densities = x[apart], log_densities[apart]
        if len(self.x) < 3:
            raise MethodFailedError(f"the density is positive at too few points to build a hull. {_ADVICE}")
        self._verify()
        self._build()

    def _verify(self) -> None:
        x, log_densities = self.x, self.log_densities
        chords = log_densities[:-2] + (log_densities[2:] - log_densities[:-2]) * (x[1:-1] - x[:-2]) / (
            x[2:] - x[:-2]
        )
        drops = log_densities.max() - log_densities[1:-1]
        is_convex = chords - log_densities[1:-1] > 1e-7 + 1e-5 * drops + 1e-13 * np.abs(chords)
        if is_convex.any():
            raise _NotConcaveError(x[1:-1][is_convex][drops[is_convex].argmin()])

    def _build(self) -> None:
        x, widths = self.x, np.diff(self.x)
        slopes = np.diff(self.log_densities) / widths
        # How far across each gap the extensions of its neighbours' chords meet. The end gaps have only one.
        meetings = np.nan_to_num((slopes[1:-1] - slopes[2:]) / (slopes[:-2] - slopes[2:]), nan=0.5)
        meetings = np.concatenate([[0], np.clip(meetings, 0, 1), [1]]) * widths
        lengths = np.concatenate([meetings, self.walls[1:] - x[-1], x[0] - self.walls[:1], widths - meetings])
        rises = np.concatenate([[0], slopes, -slopes, [0]])
        if ((rises >= 0) & (lengths == np.inf)).any():
            raise MethodFailedError("the density does not fall in one of its tails, so it is improper")
        real = lengths > 0
        starts, tops = np.tile(x, 2)[real], np.tile(self.log_densities, 2)[real]
        signs, lengths, rises = np.repeat([1, -1], len(x))[real], lengths[real], rises[real]
        climbs = np.where(rises > 0, lengths, 0)
        self.starts, self.tops = starts + signs * climbs, tops + rises * climbs
        self.signs, self.lengths = np.where(rises > 0, -signs, signs), lengths
        self.rates = np.maximum(np.abs(rises), 1e-12 / lengths)
        self.log_masses = _log_masses(self.tops, self.rates, lengths)
        chord_rates = np.maximum(np.abs(slopes), 1e-12 / widths)
        under = _log_masses(np.maximum(self.log_densities[:-1], self.log_densities[1:]), chord_rates, widths)
        self.log_areas = sorted([float(logsumexp(under)), float(logsumexp(self.log_masses))])

    def tightened(self, x: Array, log_densities: Array) -> Hull:
        return Hull(np.append(self.x, x), np.append(self.log_densities, log_densities), self.walls)

    def squeeze(self, x: Array) -> Array:
        return np.interp(x, self.x, self.log_densities, left=-np.inf, right=-np.inf)  # type: ignore[no-any-return]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points that are uniform under the hull, with the logs of their ordinates."""
        masses = np.exp(self.log_masses - self.log_masses.max())
        piece = rng.choice(len(masses), count, p=masses / masses.sum())
        falls = -np.log1p(rng.random(count) * np.expm1(-self.rates[piece] * self.lengths[piece]))
        x = self.starts[piece] + self.signs[piece] * falls / self.rates[piece]
        return x, self.tops[piece] - falls - rng.standard_exponential(count)


def _log_masses(tops: Array, rates: Array, lengths: Array) -> Array:
    return tops + np.log(-np.expm1(-rates * lengths) / rates)  # type: ignore[no-any-return]
