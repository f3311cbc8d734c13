"""Accept and reject (von Neumann 1951): points uniform under a cover, kept if they are under the density.

The draws are exact only if the cover is nowhere below the density. So every evaluation is a test of it,
and one failure discards all that was drawn. The evidence is the cover's area times the chance of acceptance.
"""

from __future__ import annotations

import math
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from tractable.expressions import Array
from tractable.methods.base import EVIDENCE_ERROR, Answer, Estimate, Goal
from tractable.methods.findings import Check, MethodFailedError, Uncomputable
from tractable.methods.modes import climb
from tractable.methods.own_scale import describe_point
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.target import Target
from tractable.methods.weighting.smc import Tempering

_MOST_RESTARTS = 12
_MOST_SEARCHED = 20  # dimensions
_MOST_NUMBERS = 2**20  # in a batch
_ENOUGH_TO_JUDGE = 20_000
_WORK_IF_UNUSABLE = 5e9  # nanoseconds


class Trials(NamedTuple):
    points: Array
    log_chances: Array
    """Of the density to the cover; NaN where the density cannot be computed."""
    log_uniforms: Array
    """Of each point's ordinate to the cover."""
    elements: Array | None = None
    """The points on their own scale, if some may lie outside the support."""

    @property
    def accepted(self) -> Array:
        return self.log_uniforms < self.log_chances


class Cover(Protocol):
    @property
    def log_area(self) -> float: ...
    def trials(self, count: int, rng: np.random.Generator) -> Trials: ...
    def enlarged(self, points: Array, rng: np.random.Generator) -> Self:
        """One that covers these points, and the peaks that they lead to."""


AnyCover = TypeVar("AnyCover", bound=Cover)


def grade(rate: float) -> str:
    return "good" if rate > 0.5 else "fair" if rate >= 0.1 else "poor" if rate >= 0.01 else "unusable"


def anchors_of(target: Target, goal: Goal, rng: np.random.Generator) -> list[Component]:
    """Where the mass is: at the modes or, if none was found, at the clusters of a short tempered run."""
    modes = target.modes
    if not modes:
        return clusters_of(target, goal, rng).components
    # No draw would show a missed mode, and in several dimensions tempering finds some that a scatter misses.
    if 2 < target.dimension <= _MOST_SEARCHED and not target.is_log_concave:
        known = TMixture.around(modes).components + clusters_of(target, goal, rng).components
        modes = climb(target, np.array([component.centre for component in known])) or modes
    return TMixture.around(modes).components


def clusters_of(target: Target, goal: Goal, rng: np.random.Generator) -> TMixture:
    return Tempering(target, goal, max(1000, 40 * target.dimension), 0.5, rng).mixture


class Acceptance(Generic[AnyCover]):
    """Draws under a cover until the goal is met. `advice` says what to do about a low rate."""

    def __init__(
        self, target: Target, cover: AnyCover, goal: Goal, advice: str, rng: np.random.Generator
    ) -> None:
        self.target, self.cover, self.goal, self.advice, self.restarts = target, cover, goal, advice, 0
        while (uncovered := self._draw(rng)) is not None:
            if self.restarts == _MOST_RESTARTS:
                raise MethodFailedError(
                    f"the bound was raised {self.restarts} times, and the density still exceeds it at "
                    f'{describe_point(target, uncovered[0])}. It may have none there: use method="smc"'
                )
            self.cover, self.restarts = self.cover.enlarged(uncovered, rng), self.restarts + 1

    def _draw(self, rng: np.random.Generator) -> Array | None:
        """Returns the points that the cover failed to cover most, if there are any."""
        wanted = max(self.goal.draws, math.ceil(EVIDENCE_ERROR**-2))  # then the evidence is precise enough
        self.kept: list[Array] = []
        self.proposed = self.accepted = self.unknown = 0
        self.moments, count = np.zeros(2), wanted
        while self.accepted < wanted:
            self.goal.progress("Accepting and rejecting", self.accepted / wanted)
            count = min(count, _MOST_NUMBERS // self.target.dimension)
            trials = self.cover.trials(count, rng)
            known = trials.log_chances < np.inf
            trials = trials._replace(log_chances=np.where(known, trials.log_chances, -np.inf))
            if excess := int((trials.log_chances > 1e-9).sum()):
                return trials.points[np.argsort(-trials.log_chances)[: min(excess, 4)]]
            if not self.proposed:
                self.first = trials
            chances = np.exp(trials.log_chances)
            self.kept.append(trials.points[trials.accepted])
            self.moments += chances.sum(), chances @ chances
            self.proposed, self.accepted = self.proposed + count, self.accepted + len(self.kept[-1])
            self.unknown += int((~known).sum())
            chance = max(self.moments[0] / self.proposed, 1e-100)
            self._refuse_if_too_slow(chance, wanted / chance)
            count = math.ceil(min((1.05 * (wanted - self.accepted) + 20) / chance, 8 * self.proposed))
        return None

    def _refuse_if_too_slow(self, chance: float, needed: float) -> None:
        work = needed * (self.target.program.work + 40 * self.target.dimension + 150)
        hopeless = grade(chance) == "unusable" and self.proposed >= _ENOUGH_TO_JUDGE
        if work > self.goal.work_budget or (hopeless and work > _WORK_IF_UNUSABLE):
            raise MethodFailedError(
                f"the acceptance rate is {100 * chance:.2g}%, which is {grade(chance)}: about {needed:.1g} "
                f"proposals would be needed. {self.advice}"
            )

    def answer(self, name: str, bound: str, details: dict[str, object]) -> Answer:
        """`bound` describes what every proposal was checked against."""
        rate, (mean, square) = self.accepted / self.proposed, self.moments / self.proposed
        error = math.sqrt(max(square / mean**2 - 1, 0) / self.proposed) + 1e-9
        evidence = Estimate(self.cover.log_area + math.log(mean), error)
        restarts = f"; restarts with a larger one: {self.restarts}" if self.restarts else ""
        advice = f". {self.advice}" if rate < 0.1 else ""
        checks = [
            Check(f"none of {self.proposed:,} proposals exceeded {bound}{restarts}"),
            Check(f"the acceptance rate is {100 * rate:.3g}%, which is {grade(rate)}{advice}"),
        ]
        if (lost := self.unknown / self.proposed) > 0.01:
            checks.append(Uncomputable(f"the density cannot be computed at {lost:.0%} of the proposals"))
        return Answer(
            f"{name}, {100 * rate:.3g}% of {self.proposed:,} proposals accepted",
            np.vstack(self.kept)[: self.goal.draws],
            checks,
            {
                "names": self.target.labels,
                "acceptance_rate": rate,
                "grade": grade(rate),
                "proposed": self.proposed,
                "restarts": self.restarts,
                **details,
            },
            evidence=lambda: evidence,
        )
