"""Rejection sampling (Gelman et al., Bayesian Data Analysis, section 10.3).

A draw x from the envelope g is kept with probability q(x) / (M g(x)), where q is the unnormalised density
and M bounds q / g.
"""

from __future__ import annotations

import itertools
import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.methods.base import Answer, Goal, Method
from tractable.methods.envelopes.acceptance import Acceptance, Trials, anchors_of, clusters_of
from tractable.methods.envelopes.supremum import (
    Rays,
    ascend,
    best_points,
    cast_rays,
)
from tractable.methods.findings import MethodFailedError
from tractable.methods.own_scale import describe_point, on_own_scale
from tractable.methods.proposals.given import Given, UserProposal, check_given
from tractable.methods.proposals.t_mixture import TMixture
from tractable.methods.target import Target
from tractable.methods.weighting.importance import Proposal, adapt

_SHOWN = 2000
_STARTS = 4
_DEGREES, _SCALES = (0.5, 1, 2, 4, 10, 30), (0.8, 1, 1.25, 1.6, 2.5)


@dataclass(frozen=True)
class Rejection(Method):
    """Exact, independent draws from under an envelope.

    `envelope` is a distribution on the variables' own scale, or a mapping from each variable's name to one.
    Without it, a heavy-tailed mixture is fitted around all modes. The bound M is the largest ratio of
    density to envelope that a search finds, times 1 + `margin`.
    """

    envelope: Given | None = None
    margin: float = 0.01

    name = "rejection"

    def __post_init__(self) -> None:
        if self.envelope is not None:
            check_given(self.envelope, "envelope")
        if not (isinstance(self.margin, numbers.Real) and 0 <= self.margin < math.inf):
            raise InputError(f"margin is {self.margin!r}, but must be a number, at least 0, such as 0.01.")

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        if self.envelope is None:
            envelope = _automatic(target, goal, self.margin, rng)
            advice = 'The density is far from any simple envelope: use method="importance" or "smc"'
        else:
            given = UserProposal(target, self.envelope, "envelope", rng)
            rays = given.verify(rng, bounded=True)
            envelope = Envelope(target, given, given.anchors[0].root, rays.floor, self.margin)
            envelope = envelope.enlarged(np.vstack([rays.points, given.trial_points]), rng)
            advice = "Match the envelope to the posterior's centre and spread, or leave it out"
        run = Acceptance(target, envelope, goal, advice, rng)
        bound = f"the bound, log M = {run.cover.log_area:.4f} with a margin of {100 * self.margin:g}%"
        return run.answer("rejection sampling", bound, run.cover.details(run.first))


@dataclass(frozen=True)
class Envelope:
    """M times a proposal's density."""

    target: Target
    proposal: Proposal
    root: Array
    floor: float
    margin: float
    log_supremum: float = -math.inf
    peak: Array | None = None

    @property
    def log_area(self) -> float:
        return self.log_supremum + math.log1p(self.margin)

    def _log_ratios(self, points: Array, log_densities: Array) -> Array:
        return (log_densities - self.proposal.log_density(points))[:, None]

    def enlarged(self, points: Array, rng: np.random.Generator) -> Envelope:
        ratios = self._log_ratios(points, self.target.log_density(points))
        ratios[~(ratios < np.inf)] = -np.inf
        starts = best_points(points, ratios, _STARTS)
        peaks, values = ascend(self.target, self._log_ratios, starts, self.root, self.floor, rng)
        return replace(self, log_supremum=float(max(values[0], ratios.max(), self.log_supremum)), peak=peaks)

    def trials(self, count: int, rng: np.random.Generator) -> Trials:
        if isinstance(self.proposal, UserProposal):
            elements = self.proposal.draw_elements(count, rng)
            points = self.proposal.points_of(elements)
        else:
            elements, points = None, self.proposal.draw(count, rng)
        log_chances = self._log_ratios(points, self.target.raw_log_density(points))[:, 0] - self.log_area
        return Trials(points, log_chances, -rng.standard_exponential(count), elements)

    def details(self, trials: Trials) -> dict[str, Any]:
        target, proposal = self.target, self.proposal

        def log_envelope(x: Array) -> Array:
            if isinstance(proposal, UserProposal):
                return self.log_area + proposal.log_density_of_elements(np.asarray(x, dtype=float))
            return self.log_area + on_own_scale(target, proposal.log_density, x)

        shown = (
            target.constrain(trials.points[:_SHOWN]) if trials.elements is None else trials.elements[:_SHOWN]
        )
        return {
            "bound": float(np.exp(self.log_area)),
            "log_bound": self.log_area,
            "margin": self.margin,
            "proposals": shown,
            "heights": trials.log_uniforms[:_SHOWN] + log_envelope(shown),
            "accepted": trials.accepted[:_SHOWN],
            "log_envelope": log_envelope,
            "log_target": lambda x: on_own_scale(target, target.log_density, x),
        }


def _automatic(target: Target, goal: Goal, margin: float, rng: np.random.Generator) -> Envelope:
    """A mixture adapted as for importance sampling, with the tails and width that give the least bound."""
    mixture, sample = adapt(target, TMixture(anchors := anchors_of(target, goal, rng)), goal, rng)
    if sample.efficiency < 0.3 and target.modes:  # the curvature misled it, as at a wall or a cusp
        mixture, sample = adapt(target, clusters_of(target, goal, rng), goal, rng)
    rays = cast_rays(target, anchors, rng)
    candidates = [TMixture(mixture.components, *shape) for shape in itertools.product(_DEGREES, _SCALES)]
    _refuse_if_too_heavy(target, rays, candidates[0])
    points = np.vstack([rays.points, sample.points[:500]])

    def largest_ratios(points: Array) -> Array:
        log_densities = target.log_density(points)
        return np.array(
            [np.nanmax(log_densities - candidate.log_density(points)) for candidate in candidates]
        )

    # A candidate's bound is only known from below until it is searched, and what that finds binds them all.
    lowest, searched = largest_ratios(points), dict[int, Envelope]()
    while (best := int(lowest.argmin())) not in searched and len(searched) < 6:
        envelope = Envelope(target, candidates[best], anchors[0].root, rays.floor, margin)
        searched[best] = envelope = envelope.enlarged(points, rng)
        assert envelope.peak is not None
        points, lowest = np.vstack([points, envelope.peak]), np.maximum(lowest, largest_ratios(envelope.peak))
    return searched[min(searched, key=lambda index: lowest[index])].enlarged(points, rng)


def _refuse_if_too_heavy(target: Target, rays: Rays, heaviest: Proposal) -> None:
    if (far := rays.unbounded_at(rays.log_densities - heaviest.log_density(rays.points))) is not None:
        raise MethodFailedError(
            f"towards {describe_point(target, far)} the density falls more slowly than any automatic "
            'envelope. The posterior may be improper; if not, give an envelope or use method="smc"'
        )
