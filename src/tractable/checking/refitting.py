"""A fit of a changed graph, for where importance weights cannot reach it."""

from __future__ import annotations

from tractable.errors import InputError, UnreliableError
from tractable.graph import Model
from tractable.methods import Goal
from tractable.planner.fitter import Fitter
from tractable.results import FittedModel


def refit(model: Model, seed: int) -> FittedModel | None:
    """None if there is no reliable answer, as when the change leaves the posterior improper."""
    try:
        fitter = Fitter(model, Goal(ess=1000, draws=2000), seed, model.parameters)
        return fitter.first_to_pass(fitter.routes(None, None))
    except (InputError, UnreliableError):
        return None
