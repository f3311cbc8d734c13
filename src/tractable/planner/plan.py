"""A plan, and what came of running it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tractable.graph import Values
from tractable.methods import Answer, Check, Finding, Method, Target
from tractable.planner.analysis import Analysis
from tractable.reductions import ReducedModel
from tractable.results import FittedModel


@dataclass(frozen=True, eq=False)
class Plan:
    analysis: Analysis
    model: ReducedModel
    """Its steps are the marginalisations and reparameterisations."""
    target: Target
    method: Method
    work_budget: float = math.inf
    least_draws: int = 0
    route: int = 0
    """The row of the table of routes that it came from. If no remedy helps, the next row is tried."""
    remedies: tuple[object, ...] = ()
    """Those that have been applied since."""
    original: Plan | None = None
    """The route's own plan, if this one is the outcome of a remedy."""
    resume: Callable[[float], Answer] | None = None
    """Continues a run of the method that has paused."""

    @property
    def first(self) -> Plan:
        return self.original or self

    def on(self, model: ReducedModel) -> Plan:
        return replace(self, model=model, target=self.analysis.target(model))

    def repeats(self, earlier: Plan) -> bool:
        """Whether it differs in nothing that could give a better answer."""
        return (
            (self.analysis, self.method) == (earlier.analysis, earlier.method)
            and [step.kind for step in self.model.steps] == [step.kind for step in earlier.model.steps]
            and self.target.starts is earlier.target.starts
            and self.target.has_rare_modes == earlier.target.has_rare_modes
            and self.least_draws <= earlier.least_draws
            and self.work_budget <= earlier.work_budget
        )


class Run(NamedTuple):
    """What a check sees."""

    plan: Plan
    answer: Answer
    values: Values
    """Draws of every variable, those that were integrated out included."""
    is_sound: bool
    """Whether it has passed every check so far. Most probes mean nothing otherwise."""
    rng: np.random.Generator


class Attempt(NamedTuple):
    plan: Plan
    findings: Sequence[Finding]
    fitted: FittedModel | None = None
    """None if the method made no draws."""
    work: float = 0.0

    @property
    def summary(self) -> str:
        return f"{self.plan.method.name}: {'; '.join(finding.text for finding in self.findings)}"


def findings_among(checks: Sequence[Check]) -> list[Finding]:
    return [check for check in checks if isinstance(check, Finding)]
