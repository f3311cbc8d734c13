"""A model whose differential equations are solved to the accuracy that its fit needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from tractable import expressions as ex
from tractable.data import Dataset
from tractable.expressions import Node
from tractable.expressions.ode import Accuracy, with_accuracy
from tractable.frontends.source import ModelSource
from tractable.graph import Model
from tractable.thresholds import ODE_STEPS


@dataclass(frozen=True)
class Tightened:
    """Predictions and saved fits build the model again, and must solve it as the fit did."""

    source: ModelSource
    accuracy: Accuracy

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        return tightened(self.source.build(data, simulating=simulating), self.accuracy)


def all_nodes(model: Model) -> list[Node]:
    """Every expression that the model holds."""
    parameters = [node for site in model.sites for node, _ in site.distribution.ranked_nodes]
    return [*parameters, *(x.value for x in model.sites), *(x.node for x in model.quantities.values())]


def tightened(model: Model, least: Accuracy) -> Model:
    """Every solve is at least so accurate."""
    model = _changed(
        model, lambda own: Accuracy(min(own.tolerance, least.tolerance), max(own.steps, least.steps))
    )
    source = model.source.source if isinstance(model.source, Tightened) else model.source
    return replace(model, source=source and Tightened(source, least))


def hurried(model: Model) -> Model:
    """As a fit starts: a search meets absurd parameters, at which a solve should soon give up."""
    return _changed(model, lambda own: own._replace(steps=ODE_STEPS[0]))


def _changed(model: Model, change: Callable[[Accuracy], Accuracy]) -> Model:
    if not (changes := with_accuracy(all_nodes(model), change)):
        return model
    return replace(
        model,
        sites=tuple(site.substituted(changes) for site in model.sites),
        quantities={
            k: replace(x, node=ex.substitute([x.node], changes)[0]) for k, x in model.quantities.items()
        },
    )
