"""A user's distribution, on the variables' own scale, as a proposal in the target's coordinates.

Whatever it draws outside the variables' support is moved to one point. An atom has infinite density, so
those draws get zero weight, or are rejected, and still count towards the evidence.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.supports import Counts, PositiveDefinite, Simplex, Support
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Shape, Symbol
from tractable.graph import listing
from tractable.graph.coordinates import support_of
from tractable.methods.envelopes.supremum import DEPTH, Rays, cast_rays, trusted_log_density
from tractable.methods.findings import MethodFailedError
from tractable.methods.own_scale import describe_point
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.target import Target

Given = Distribution | Mapping[str, Distribution]
"""One distribution for all elements side by side, or one for each variable by name."""

_TRIAL_DRAWS = 500
_WEIGHT_DEPTH = 50.0  # weights may be wild where the target has no mass to speak of


def check_given(given: object, role: str) -> None:
    """What can be checked without the model."""
    for distribution in given.values() if isinstance(given, Mapping) else [given]:
        if not isinstance(distribution, Distribution):
            raise InputError(
                f"The {role} must be a distribution such as tr.StudentT(4, 0, 1), or a mapping from each "
                f"variable's name to one, not {distribution!r}."
            )
        if not distribution.proper:
            raise InputError(f"The {role} {distribution!r} is improper, so it cannot be drawn from.")
        distribution.sample(seed=0)  # raises unless its parameters are fixed and valid


class _Part(NamedTuple):
    distribution: Distribution
    columns: Array
    """Among the elements, in the shape of the value that it draws."""

    @property
    def batch_shape(self) -> Shape:
        return self.columns.shape[: self.columns.ndim - len(self.distribution.event_shape)]


class UserProposal:
    def __init__(self, target: Target, given: Given, role: str, rng: np.random.Generator) -> None:
        self.target, self.role, self.parts = target, role, _parts(target, given, role)
        self.width = sum(part.columns.size for part in self.parts)
        elements = Symbol("elements", (self.width,))
        terms = [
            part.distribution.guarded_log_density(ex.take(elements, part.columns)) for part in self.parts
        ]
        self._program = ex.Program([elements], [ex.plain_total(terms)])

        points = target.unconstrain(self.draw_elements(_TRIAL_DRAWS, rng))
        self.trial_points = points[np.isfinite(points).all(1)]
        self._elsewhere = target.scattered(100, rng)
        self.anchors = TMixture.around(target.modes).components if target.modes else [self._best_known()]
        self._atom = self.anchors[0].centre + 1e-6 * self.anchors[0].root @ rng.random(target.dimension)

    def _best_known(self) -> Component:
        points = np.vstack([self.trial_points, self._elsewhere])
        log_densities = self.target.log_density(points)
        if log_densities.max() == -np.inf:
            raise MethodFailedError(
                f'the density is zero at {_TRIAL_DRAWS} draws from the {self.role}. Use method="smc"'
            )
        centre = points[log_densities.argmax()]
        spread = np.median(np.abs(points[log_densities > -np.inf] - centre), axis=0)
        return Component(1, centre, np.diag(np.where(spread > 0, spread, 1)))

    def draw_elements(self, count: int, rng: np.random.Generator) -> Array:
        elements = np.empty((count, self.width))
        for part in self.parts:
            elements[:, part.columns] = part.distribution.draw(rng, (count, *part.batch_shape))
        return elements

    def log_density_of_elements(self, elements: Array) -> Array:
        return self._program.batched(len(elements), elements)[0]

    def points_of(self, elements: Array) -> Array:
        points = self.target.unconstrain(elements)
        return np.where(np.isfinite(points).all(1, keepdims=True), points, self._atom)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.points_of(self.draw_elements(count, rng))

    def log_density(self, points: Array) -> Array:
        own = self.log_density_of_elements(self.target.constrain(points))
        return np.where((points == self._atom).all(1), np.inf, own + self.target.log_jacobian(points))

    def verify(self, rng: np.random.Generator, *, bounded: bool) -> Rays:
        """Refuse it if it misses part of the support, or if its tails are too light.

        Rejection needs target / proposal to be `bounded`. Weights need only a variance, the integral of
        target^2 / proposal.
        """
        target = self.target
        rays = cast_rays(target, self.anchors, rng, DEPTH if bounded else _WEIGHT_DEPTH)
        points = np.vstack([rays.points, self._elsewhere])
        log_densities = np.append(rays.log_densities, trusted_log_density(target, self._elsewhere))
        own = self.log_density(points)
        if (missed := (log_densities > -np.inf) & ~(own > -np.inf)).any():
            raise MethodFailedError(
                f"the {self.role} misses part of the support: it is zero at "
                f"{describe_point(target, points[missed][log_densities[missed].argmax()])}, "
                "where the density is not. "
                f"Widen it, or leave the {self.role} out for an automatic one"
            )
        far = rays.unbounded_at((1 if bounded else 2) * rays.log_densities - own[: len(rays.points)])
        if far is not None:
            fault = "their ratio has no bound" if bounded else "the weights have no finite variance"
            raise MethodFailedError(
                f"the {self.role} has lighter tails than the density, so {fault} towards "
                f"{describe_point(target, far)}. Use heavier tails, such as tr.Cauchy's, or leave the "
                f"{self.role} out for an automatic one"
            )
        return rays


def _parts(target: Target, given: Given, role: str) -> list[_Part]:
    sites = target.coordinates.sites
    edges = np.cumsum([0, *(variable.size for variable in sites)])
    columns = {v: start + np.arange(v.size).reshape(v.shape) for v, start in zip(sites, edges)}
    names = list(dict.fromkeys(site.name for site in sites.values()))
    if isinstance(given, Distribution):
        groups = [(given, listing(names), list(sites))]
    else:
        for name in given:
            if name not in names:
                hint = suggestion(str(name), names) or f" The variables are {listing(names)}."
                raise InputError(f"The {role} names '{name}', which is not a variable to be drawn.{hint}")
        if missing := [name for name in names if name not in given]:
            raise InputError(f"The {role} has no distribution for {listing(missing)}.")
        groups = [(given[name], name, [v for v in sites if sites[v].name == name]) for name in names]

    parts = []
    for distribution, name, members in groups:
        own = [columns[variable] for variable in members]
        part = _Part(distribution, own[0] if len(own) == 1 else np.concatenate(own, axis=None))
        if not _fits(part):
            shape = (*distribution.batch_shape, *distribution.event_shape)
            raise InputError(
                f"The {role} {distribution!r} has shape {shape}, "
                f"but must match the shape {part.columns.shape} of {name}."
            )
        for site in (sites[variable] for variable in members):
            if _measure(support_of(site)) != _measure(distribution.support):
                raise InputError(
                    f"The {role} {distribution!r} draws {_measure(distribution.support)}, but {site.name} "
                    f"takes {_measure(support_of(site))}."
                )
        parts.append(part)
    return parts


def _fits(part: _Part) -> bool:
    own, wanted = part.distribution.batch_shape, part.batch_shape
    return (
        (*wanted, *part.distribution.event_shape) == part.columns.shape
        and len(own) <= len(wanted)
        and all(size in (1, full) for size, full in zip(own[::-1], wanted[::-1]))
    )


def _measure(support: Support) -> str:
    """Densities can be compared only on the same kind of set."""
    if isinstance(support, Counts | Simplex | PositiveDefinite):
        return "counts with a fixed total" if support.discrete else support.rule
    return "whole numbers" if support.discrete else "real numbers"
