"""`simulate`: the prior and the prior predictive distribution, by plain Monte Carlo."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tractable import expressions as ex
from tractable import graph, runtime
from tractable.data import load
from tractable.errors import InputError
from tractable.expressions import Node, Symbol
from tractable.frontends.source import ModelSource
from tractable.graph import LogTerm, Measure, Model, Site
from tractable.methods import Answer, Estimate, Target
from tractable.planner.fitting import Fitter, build, make_goal
from tractable.planner.promise import judge
from tractable.reductions import Plan
from tractable.results import Posterior, Record


class Simulation(Posterior):
    """Draws from the prior, which remember the observations that they were not conditioned on."""

    as_observed: Callable[[], Model]
    """The model with its observations. Raises InputError if the data lack them."""


def simulate(
    model: ModelSource,
    data: Any = None,
    *,
    draws: int = 4000,
    fixed: Mapping[str, ArrayLike] | None = None,
    seed: int | None = None,
    report: Sequence[str] | str | None = None,
) -> Simulation:
    """Independent draws of every variable, observed ones included, each given its parents.

    The data supply predictors and sizes; observations in them give only their shape. `fixed` sets
    variables to known values, as in `fixed={"mu": 0}`, to make fake data.
    """
    goal, data = make_goal(1, draws), load(data)
    with runtime.one_blas_thread(), np.errstate(all="ignore"):
        prior = _with_fixed(build(model, data, simulating=True), fixed or {})
        for site in prior.sites:
            _refuse_undrawable(site)
        fitter = Fitter(prior, goal, seed, report)  # it checks the options as for a fit
        values: graph.Values = {}
        graph.simulate(prior.sites, values, goal.draws, np.random.default_rng(fitter.seeds))
        answer = Answer(f"forward simulation, {goal.draws:,} draws", np.empty((goal.draws, 0)))
        record = Record(Plan(prior.sites), Target([], fitter.seeds), answer, lambda: Estimate(0.0, 0.0))
        result = Simulation(prior, values, record, fitter.reported)
        result.as_observed = lambda: build(model, data)
        if any(np.isnan(x).any() for x in values.values()):
            judge(result, 1)  # it names the element that is undefined
    return result


def _with_fixed(model: Model, fixed: Mapping[str, ArrayLike]) -> Model:
    """The model without the sites of the fixed variables, and with their values in their place."""
    if not isinstance(fixed, Mapping):
        raise InputError(f"fixed is {fixed!r}, but must give values by name, as in fixed={{'mu': 0}}.")
    constants: dict[Symbol, Node] = {}
    for name, given in fixed.items():
        quantity = model.quantity(name)
        if not quantity.is_parameter:
            sources = graph.listing(graph.names(quantity.node.symbols)) or "the data"
            raise InputError(f"{name} cannot be fixed: it is computed from {sources}.")
        try:
            whole = np.broadcast_to(np.asarray(given, dtype=float), quantity.node.shape)
        except (TypeError, ValueError):
            raise InputError(
                f"{name} is fixed at {given!r}, but needs numbers of shape {quantity.node.shape}."
            ) from None
        for site in model.sites:
            if site.name == name and site.variable is not None:
                part = whole if site.places is None else whole.ravel()[site.places]
                constants[site.variable] = ex.as_node(np.reshape(part, site.variable.shape))
    if not constants:
        return model
    sites = [site.substituted(constants) for site in model.sites]
    for site in sites:
        graph.validate(site)
    nodes = ex.substitute([quantity.node for quantity in model.quantities.values()], constants)
    return Model(
        tuple(
            site for site, old in zip(sites, model.sites) if site.symbols and old.variable not in constants
        ),
        {
            name: replace(quantity, node=node)
            for (name, quantity), node in zip(model.quantities.items(), nodes)
        },
    )


def _refuse_undrawable(site: Site) -> None:
    if isinstance(site.distribution, Measure):
        raise InputError(f"{site.name} has a density, but no distribution to draw from. Use tr.fit.")
    if isinstance(site.distribution, LogTerm):
        raise InputError(
            f"{site.name} is a Factor, which forward simulation cannot allow for. Give fixed= for "
            f"{graph.listing(graph.names(site.symbols))}, or use tr.fit with the observations missing."
        )
    if not site.is_drawable:
        raise InputError(
            f"{site.name} has an improper prior, so it cannot be drawn. "
            f"Give it a proper one, or a value with fixed={{'{site.name}': ...}}."
        )
