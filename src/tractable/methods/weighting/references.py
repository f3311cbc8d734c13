"""Where tempering starts: the prior if it can be drawn, or else a distribution wide enough for anything."""

from __future__ import annotations

import numpy as np

from tractable.distributions.supports import Counts
from tractable.expressions import Array
from tractable.graph import Values, simulate
from tractable.methods.proposals.mixtures import Mixture
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.target import Target
from tractable.methods.weighting.importance import Proposal

_TRIAL_DRAWS = 500


class Prior:
    """In the target's coordinates. A draw that overflows, or has invalid parameters, is not finite."""

    def __init__(self, target: Target) -> None:
        self.target, self.sites = target, list(target.coordinates.sites.values())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        values: Values = {}
        simulate(self.sites, values, count, rng)
        points, coordinates = self.target.points_of(values, count), self.target.coordinates
        owners = np.repeat(np.arange(len(self.sites)), coordinates.sizes)
        # A whole number is spread over its unit, one variable at a time since it may bound another.
        for index, (variable, site) in enumerate(coordinates.sites.items()):
            if site.distribution.support.discrete:
                spread = values[variable] + rng.uniform(-0.5, 0.5, values[variable].shape)
                moved = self.target.points_of({**values, variable: spread}, count)
                points[:, owners == index] = moved[:, owners == index]
        return points

    def log_density(self, points: Array) -> Array:
        return self.target.log_prior(points)


def reference_for(target: Target, rng: np.random.Generator) -> tuple[Proposal, str]:
    """The distribution and its name. It is mixed with the modes, unless the prior leads to the only one."""
    prior = _usable_prior(target, rng)
    reference, name = (prior, "the prior") if prior else (_wide(target, rng), "a wide reference")
    if len(target.modes) > (1 if prior else 0):  # tempering alone can pass a narrow mode by
        return Mixture((0.75, reference), (0.25, TMixture.around(target.modes))), f"{name} and the modes"
    return reference, name


def _usable_prior(target: Target, rng: np.random.Generator) -> Prior | None:
    sites = target.coordinates.sites.values()
    if any(not site.is_drawable or isinstance(site.distribution.support, Counts) for site in sites):
        return None
    prior = Prior(target)
    # Draws of a very vague prior underflow, or their squares overflow.
    return prior if (np.abs(prior.draw(_TRIAL_DRAWS, rng)) < 1e50).all(1).mean() > 0.99 else None


def _wide(target: Target, rng: np.random.Generator) -> TMixture:
    points = np.clip(target.scattered(_TRIAL_DRAWS, rng), -1e30, 1e30)
    centre = np.median(points, axis=0)
    spreads = np.maximum(np.quantile(np.abs(points - centre), [0.6, 0.9, 0.99], axis=0), 0.5)
    return TMixture([Component(share, centre, np.diag(x)) for share, x in zip((4, 2, 1), spreads)], df=2)
