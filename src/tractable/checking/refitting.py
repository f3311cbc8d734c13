"""A fit of a changed graph, for where importance weights cannot reach it."""

from __future__ import annotations

from dataclasses import replace

from tractable.errors import InputError, UnreliableError
from tractable.graph import Model
from tractable.methods import Goal
from tractable.planner.loop import solve
from tractable.planner.problem import Problem
from tractable.results import FittedModel


def refit(model: Model, seed: int) -> FittedModel | None:
    """None if there is no reliable answer, as when the change leaves the posterior improper."""
    model = replace(model, truncations=())  # it must keep its variables
    try:
        return solve(Problem.checked(model, Goal(ess=1000, draws=2000), seed, model.parameters))
    except (InputError, UnreliableError):
        return None
