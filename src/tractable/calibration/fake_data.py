"""Data sets that a model makes itself, each with the parameters that made it.

The simulated values go into the graph, not back through the front end. So a prior that was scaled to the
user's data stays as it is, and an observed variable need not be a column of the data.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable import graph
from tractable.calibration.recording import Recording, recordings
from tractable.checking.replicates import outcomes
from tractable.data import Dataset
from tractable.errors import InputError
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.ode import Accuracy
from tractable.frontends.accuracy import tightened
from tractable.graph import Model, Site, Values
from tractable.results.prediction.transfer import places_of
from tractable.simulation import Simulation
from tractable.thresholds import ODE_STEPS

_BATCH = 50
_EXACT = Accuracy(1e-10, ODE_STEPS[1])  # a fit tightens a loose solver, so its data must not come from one


@dataclass(frozen=True)
class FakeData:
    """`fit` takes it as a model that brings its own data."""

    prior: Model
    observed: Sequence[Symbol]
    truth: Values
    """One draw of every variable."""
    recordings: Mapping[str, Recording]

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        model = _substituted(self.prior, {x: ex.Data(x.name, self.truth[x][0]) for x in self.observed})
        sites = tuple(
            its.applied(site) if (its := self.recordings.get(site.name)) and site.value.fixed else site
            for site in model.sites
        )
        for site in sites:
            graph.validate(site)
        return replace(model, sites=sites)

    @property
    def data(self) -> dict[str, Array]:
        """The observed variables, with NaN for what is missing."""
        names = graph.names(self.observed)
        shown = {x: value if x in self.observed else value * np.nan for x, value in self.truth.items()}
        arrays = ex.evaluate([self.prior.quantity(name).node for name in names], shown, 1)
        return {name: array[0] for name, array in zip(names, arrays)}


def fake_data(prior: Simulation, observed: Sequence[str], rng: np.random.Generator) -> Iterator[FakeData]:
    """Without end. `observed` names the variables to condition on, if not those that the data hold."""
    given = prior.model
    with contextlib.suppress(InputError):  # the data may lack the observations
        given = prior.as_observed()
    masks = _observed_elements(prior, given, observed)
    recorded = recordings(prior.model, given, list(masks))
    for name, its in recorded.items():
        masks[name] = (masks[name] | its.has_limits) & (its.copies > 0)
    model, symbols = _split(prior.model, masks)
    copies = list(_further_copies(prior.model, recorded))
    model, symbols = replace(model, sites=(*model.sites, *copies)), symbols + graph.variables(copies)
    exact = tightened(model, _EXACT)
    while True:
        values: Values = {}
        graph.simulate(exact.sites, values, _BATCH, rng)
        for row in range(_BATCH):
            yield FakeData(model, symbols, {x: value[row : row + 1] for x, value in values.items()}, recorded)


def _further_copies(model: Model, recorded: Mapping[str, Recording]) -> Iterator[Site]:
    """A row of weight 3 stands for three rows, each of which is drawn by itself."""
    for site in (site for site in model.sites if site.name in recorded):
        places = places_of(site)
        counts = np.maximum(recorded[site.name].copies[places.ravel()] - 1, 0)
        if counts.any():
            yield _rows(site, places, np.repeat(np.arange(counts.size), counts))


def _observed_elements(prior: Simulation, given: Model, names: Sequence[str]) -> dict[str, Array]:
    """A flat mask for each observed variable."""
    model = prior.model
    held = [site.name for site in given.sites if not site.is_latent and site.name in model.parameters]
    masks = {}
    for name in names or held or [outcome.quantity.naming.name for outcome in outcomes(prior, ())]:
        if not model.quantity(name).is_parameter:
            raise InputError(f"observed names {name}, which has no distribution to draw it from.")
        masks[name] = np.ones(model.quantity(name).node.size, dtype=bool)
        if name in held and name in given.parameters:
            masks[name][given.quantity(name).places] = False
    return masks


def _split(model: Model, masks: Mapping[str, Array]) -> tuple[Model, list[Symbol]]:
    """The model with each site wholly observed or wholly unknown, and the variables of the observed ones."""
    sites, observed, joined = [], [], {}
    for site in model.sites:
        if site.name not in masks:
            sites.append(site)
            continue
        places = places_of(site)
        seen = masks[site.name][places].reshape(math.prod(site.batch_shape), -1).all(1)
        parts = [site]
        if seen.any() and not seen.all():
            parts = [_rows(site, places, np.flatnonzero(seen == kind)) for kind in (False, True)]
            order = np.argsort(np.argsort(np.repeat(seen, site.value.size // seen.size), kind="stable"))
            joined[site.variable] = ex.take(
                ex.join([part.value for part in parts]), order.reshape(places.shape)
            )
        sites += parts
        observed += graph.variables(parts[-1:]) if seen.any() else []
    quantities = dict(model.quantities)
    for name, mask in masks.items():
        unknown = np.setdiff1d(quantities[name].places, np.flatnonzero(mask))
        quantities[name] = replace(
            quantities[name], is_parameter=bool(unknown.size), listed=unknown if unknown.size else None
        )
    return _substituted(Model(tuple(sites), quantities), joined), observed


def _rows(site: Site, places: Array, rows: Array) -> Site:
    own = places.reshape(-1, *site.distribution.event_shape)[rows]
    variable = Symbol(site.name, own.shape, site.value.bounds)
    distribution = graph.distribution_of_rows(site.distribution, site.batch_shape, rows)
    stages = None if site.stages is None else site.stages.flat[rows]
    return Site(site.naming, distribution, variable, variable, own, stages)


def _substituted(model: Model, replacements: dict[Any, Node]) -> Model:
    nodes = ex.substitute([quantity.node for quantity in model.quantities.values()], replacements)
    return Model(
        tuple(site.substituted(replacements) for site in model.sites),
        {name: replace(its, node=node) for (name, its), node in zip(model.quantities.items(), nodes)},
    )
