"""A model's statement as JSON, and back. Python is kept for people to read, and is never run."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.errors import InputError
from tractable.expressions.ode import Accuracy
from tractable.frontends.accuracy import Tightened
from tractable.frontends.bugs import BugsModel, bugs
from tractable.frontends.bugs.tricks import trick_names
from tractable.frontends.formula import FormulaModel
from tractable.frontends.formula.parser import parse
from tractable.frontends.formula.priors import Given, read_prior
from tractable.frontends.source import ModelSource
from tractable.graph import Model, Quantity, Values, joint_log_density
from tractable.results.storage import specifications

_PROBES = 3
WITHOUT_DATA = "without_data"
"""A key of the statement of a fit that was saved so."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Outline(Model):
    """A saved model that could not be built again: its saved variables, and no sites."""

    statement: dict[str, Any]
    reason: str
    observations: dict[str, Any]
    """The file's observed data, to be saved again."""
    omitted: list[str]
    """Derived quantities that were too large to save, or were left out with the data."""

    def require_sites(self) -> None:
        raise InputError(f"This needs the model itself, but {self.reason}")

    def quantity(self, name: str) -> Quantity:
        if name in self.omitted:
            raise InputError(f"{name} is computed from the model, but {self.reason}")
        return super().quantity(name)


def log_joint(model: Model, values: Values, count: int) -> list[float | None]:
    """At the first few draws. It tells whether a model that is built again is the same."""
    count = min(count, _PROBES)
    (logs,) = ex.evaluate([joint_log_density(model.sites)], {s: x[:count] for s, x in values.items()}, count)
    return [x if np.isfinite(x) else None for x in logs.tolist()]


def describe(model: Model, values: Values, count: int) -> dict[str, Any]:
    source = model.source
    if isinstance(model, Outline):
        return model.statement
    if source is None:
        return {"language": None}
    if isinstance(source, BugsModel):
        statement: dict[str, Any] = {"language": "bugs", "text": source.text, "tricks": trick_names(model)}
    elif isinstance(source, FormulaModel):
        statement = {"language": "formula", "priors": {k: _spell(p) for k, p in source.priors.items()}}
        statement |= {name: getattr(source, name) for name in ("text", "family", "link", "drop_missing")}
    else:
        function: Any = source
        while hasattr(function, "source"):
            function = function.source
        function = getattr(function, "function", function)
        try:
            text = inspect.getsource(function)
        except (OSError, TypeError):
            text = ""
        statement = {"language": "python", "name": getattr(function, "__name__", "model"), "text": text}
    if isinstance(source, Tightened):
        statement["accuracy"] = list(source.accuracy)
    if release := getattr(source, "release", None):  # of a fit that was migrated
        statement["release"] = release
    return statement | {"log_joint": log_joint(model, values, count)}


def _spell(prior: Given) -> str | float:
    """As a formula's priors are written, with every digit."""
    if not isinstance(prior, Distribution):
        return prior if isinstance(prior, float) else repr(prior)
    # A symbol is shown by its name, whereas a number would be rounded.
    exact = prior.map_parameters(
        lambda node, _: ex.Symbol(repr(node.value.astype(float).tolist()), node.shape)
    )
    return repr(exact).replace("[", "c(").replace("]", ")")


def restate(statement: dict[str, Any]) -> ModelSource | None:
    if statement["language"] == "bugs":
        return bugs(
            statement["text"] + "\n" * ("\n" not in statement["text"])
        )  # one line could pass for a path
    if statement["language"] == "formula":
        if "specification" not in statement:
            raise InputError("Its formula cannot be resolved.")
        priors = {name: read_prior(name, prior) for name, prior in statement["priors"].items()}
        return specifications.restored(
            statement["specification"], statement["text"], priors, statement["drop_missing"]
        )
    return None


def as_saved(given: ModelSource, statement: dict[str, Any]) -> ModelSource:
    """Given again, a model has the columns, default priors and accuracy that it was fitted with."""
    if "accuracy" in statement:
        return Tightened(given, Accuracy(*map(float, statement["accuracy"])))
    if not (isinstance(given, FormulaModel) and "specification" in statement):
        return given
    is_same = (given.family, given.link) == (statement["family"], statement["link"])
    if not (is_same and parse(given.text, "The formula") == parse(statement["text"], "The formula")):
        return given
    return specifications.restored(statement["specification"], given.text, given.priors, given.drop_missing)
