"""`simulate`: the prior and the prior predictive distribution, by ancestral sampling.

Each variable is drawn given its parents, so the draws are exact and independent. They show what the priors
imply for data before any are fitted (Gabry, Simpson, Vehtari, Betancourt and Gelman 2019).
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tractable import expressions as ex
from tractable import graph, runtime
from tractable.by_value import ByValue
from tractable.data import Dataset, load
from tractable.errors import InputError
from tractable.expressions import Array, Node, Symbol
from tractable.fitting import Posterior
from tractable.fitting.building import build
from tractable.fitting.options import make_goal
from tractable.frontends.formula import FormulaModel, truncation
from tractable.frontends.formula.priors import UNSCALED
from tractable.frontends.source import ModelSource
from tractable.graph import LogTerm, Measure, Model, Site
from tractable.methods import Answer, Estimate, Target
from tractable.planner.checks.promise import judge
from tractable.planner.problem import Problem
from tractable.reductions import ReducedModel
from tractable.results import Record

_MOST_UNDEFINED = 0.2


class Setting(NamedTuple):
    model: ModelSource
    data: Dataset
    fixed: Mapping[str, ArrayLike]


class Simulation(Posterior):
    """Draws from the prior, which remember the observations that they were not conditioned on."""

    is_prior = True

    def __init__(
        self, setting: Setting, prior: Model, values: graph.Values, draws: int, reported: Sequence[str]
    ) -> None:
        answer = Answer(f"forward simulation, {draws:,} draws", np.empty((draws, 0)))
        target = Target([], np.random.SeedSequence(0))
        record = Record(ReducedModel(prior.sites), target, answer, lambda: Estimate(0.0, 0.0))
        super().__init__(prior, values, record, reported)
        self._setting = setting

    def as_observed(self) -> Model:
        """The model with its observations. Raises InputError if the data lack them."""
        return build(self._setting.model, self._setting.data)

    def __reduce__(self) -> tuple[Any, ...]:
        draws = [self.values[symbol] for symbol in graph.variables(self.model.sites)]
        drawn = (draws, self.draws, self.reported, self.model.notes, _probe(self))
        return _restored, (ByValue(self._setting), *drawn)


@np.errstate(all="ignore")
def _probe(simulation: Simulation) -> Array:
    from tractable.results.storage.sources import log_joint

    return np.array(log_joint(simulation.model, simulation.values, simulation.draws), dtype=float)


@np.errstate(all="ignore")
def _restored(
    setting: Setting, draws: list[Array], count: int, reported: list[str], notes: Any, probe: Array
) -> Simulation:
    prior = replace(_prior(*setting), notes=notes)
    symbols = graph.variables(prior.sites)
    simulation = Simulation(setting, prior, dict(zip(symbols, draws)), count, reported)
    is_alike = [symbol.shape for symbol in symbols] == [x.shape[1:] for x in draws]
    if not (is_alike and np.allclose(_probe(simulation), probe, equal_nan=True)):
        raise InputError("The model of this simulation has changed since it was drawn. Simulate it again.")
    return simulation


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
        prior = _prior(model, data, fixed or {})
        for site in prior.sites:
            _refuse_undrawable(site)
        problem = Problem.checked(prior, goal, seed, report)
        values, notes = _defined_draws(prior, goal.draws, np.random.default_rng(problem.seed))
        if notes:
            prior = replace(prior, notes={**prior.notes, "Data": [*prior.notes.get("Data", ()), *notes]})
        setting = Setting(model, data, copy.deepcopy(dict(fixed or {})))
        result = Simulation(setting, prior, values, goal.draws, problem.reported)
        if any(np.isnan(x).any() for x in values.values()):
            try:
                judge(result, problem)  # it names the element that is undefined
            except InputError as error:
                advice = "Very vague priors do that by overflow: narrow them, or give values with fixed=."
                raise InputError(f"{error} {advice}") from None
    return result


def _defined_draws(prior: Model, count: int, rng: np.random.Generator) -> tuple[graph.Values, list[str]]:
    """Vague priors overflow now and then. Such draws are replaced, unless they are too many to pass over."""
    values: graph.Values = {}
    graph.simulate(prior.sites, values, count, rng)
    if all(np.isfinite(x).all() for x in values.values()):
        return values, []
    spare: graph.Values = {}
    graph.simulate(prior.sites, spare, more := max(count, 1000), rng)
    joined = {symbol: np.concatenate([x, spare[symbol]]) for symbol, x in values.items()}
    faults = {symbol: ~np.isfinite(x).reshape(count + more, -1).all(1) for symbol, x in joined.items()}
    is_faulty = np.any(list(faults.values()), axis=0)
    if is_faulty.mean() > _MOST_UNDEFINED:
        return values, []
    first = next(symbol.name for symbol, fault in faults.items() if fault.any())
    note = (
        f"In {is_faulty.mean():.1%} of the draws {first} overflowed or had a parameter outside its domain. "
        "Those draws were replaced."
    )
    return {symbol: x[np.flatnonzero(~is_faulty)[:count]] for symbol, x in joined.items()}, [note]


def _prior(model: ModelSource, data: Dataset, fixed: Mapping[str, ArrayLike]) -> Model:
    if not isinstance(fixed, Mapping):
        raise InputError(f"fixed is {fixed!r}, but must give values by name, as in fixed={{'mu': 0}}.")
    if isinstance(model, FormulaModel):  # it derives the spreads of correlated effects, unless they are given
        kinds = ("sd(", "cor(", "rescor(")
        spreads: Any = {name: x for name, x in fixed.items() if str(name).startswith(kinds)}
        model, fixed = model.fixing(spreads), {name: x for name, x in fixed.items() if name not in spreads}
    prior = _with_fixed(built := build(model, data, simulating=True), fixed)
    verdicts = truncation.too_small_for(prior, built.truncations)
    return _prior(truncation.improved(built, verdicts), data, fixed) if verdicts else prior


def _with_fixed(model: Model, fixed: Mapping[str, ArrayLike]) -> Model:
    """The model without the sites of the fixed variables, and with their values in their place."""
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
        notes=_notes_after_fixing(model, fixed),
    )


def _notes_after_fixing(model: Model, fixed: Mapping[str, ArrayLike]) -> dict[str, Sequence[str]]:
    priors = [line for line in model.notes.get("Priors", ()) if line.partition(" ~ ")[0] not in fixed]
    is_guessed = any(not line.endswith("as given") for line in priors)
    data = [line for line in model.notes.get("Data", ()) if is_guessed or not line.endswith(UNSCALED)]
    return {**model.notes, "Data": data, "Priors": priors}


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
