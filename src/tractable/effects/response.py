"""The response whose means are wanted: its recorded values, and what counts as its expected value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.distributions import BetaBinomial, Binomial, Categorical, Normal, OrderedLogistic, StudentT
from tractable.distributions.base import Distribution
from tractable.distributions.observed import DelayedEntry
from tractable.distributions.wrapping import Modified
from tractable.effects.estimands import Dimension
from tractable.effects.transformation import back_transformation
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node
from tractable.frontends.formula import FormulaModel
from tractable.graph import Model, Site, listing
from tractable.results.prediction import category_code
from tractable.results.prediction.population import Population
from tractable.results.prediction.replication import (
    Replicator,
    has_mean,
    outcomes,
    predictive_sites,
    sites_of,
)
from tractable.results.prediction.transfer import places_of

OfSite = Callable[[Population, Site], Node]
Average = Callable[[Sequence[OfSite]], Array]
"""Averages each function over the rows. The result has shape (draws, settings, functions)."""


class Recorded(NamedTuple):
    """Arrays in the shape of the response."""

    lower: Array
    upper: Array
    """A value lies between these, which differ if it is censored, and are NaN if it is missing."""
    weights: Array
    """How many observations each stands for."""
    entry: Array
    """The time from which a lifetime was followed."""


class Response:
    def __init__(
        self, model: Model, name: str | None, category: Any = None, back_transform: bool = True
    ) -> None:
        self.model, self.name = model, _chosen(model, name)
        self.shape = model.quantity(self.name).node.shape
        distribution = predictive_sites(model, self.name)[0].distribution
        levels = model.source.of(self.name).levels if isinstance(model.source, FormulaModel) else []
        self.categories: dict[str, list[float]] = {}
        """For each probability that is wanted, the codes of the categories that it sums."""
        if category is not None:
            listed = category if isinstance(category, list | tuple | range) and len(category) else [category]
            codes = {str(its): category_code(model, [self.name], its) for its in listed}
            self.categories = {" or ".join(codes): sorted(set(codes.values()))}
        elif isinstance(distribution, Categorical | OrderedLogistic):
            low, high = map(int, distribution.support.bounds)
            labels = levels or map(str, range(low, high + 1))
            self.categories = {label: [float(code)] for code, label in enumerate(labels, low)}
        self.is_per_trial = not self.categories and trials(distribution) is not None
        self.transformation = (
            back_transformation(model, self.name) if back_transform and not self.categories else None
        )
        if self.transformation and not (self.transformation.is_linear or isinstance(distribution, Normal)):
            self.transformation = None  # under heavier tails, exp(y) has no mean
        self.title = self._title(levels, distribution)
        """What is expected, as in "mean of y"."""

    @property
    def axis_label(self) -> str:
        return "probability" if self.categories or self.is_per_trial else self.title.removeprefix("mean of ")

    def _title(self, levels: list[str], distribution: Distribution) -> str:
        if len(self.categories) > 1:
            return f"probability of each category of {self.name}"
        if self.categories or levels:
            return f"probability that {self.name} is {[*levels, *self.categories][-1]}"
        if (count := trials(distribution)) is not None:
            is_single = count.fixed and bool((count.value == 1).all())
            return f"probability of {self.name}" + " in one trial" * (not is_single)
        kind = distribution.centre.name if distribution.centre else "mean"
        return f"{kind} of {self.transformation.column if self.transformation else self.name}"

    @property
    def dimensions(self) -> list[Dimension]:
        """One, if there is a probability for each category."""
        return [Dimension(self.name, list(self.categories), is_response=True)] * (len(self.categories) > 1)

    @property
    def notes(self) -> list[str]:
        is_cox = isinstance(source := self.model.source, FormulaModel) and source.family == "cox"
        return [
            f"A mean {self.name} extrapolates the hazard beyond the data, which kind='rmst' does not."
        ] * is_cox

    @property
    def functions(self) -> list[OfSite]:
        """The mean, or each probability."""
        return [partial(self._of_site, codes) for codes in self.categories.values() or [None]]

    def estimate(self, average: Average) -> Array:
        return average(self.functions)

    def nodes(
        self, functions: Sequence[OfSite], model: Model, places: Array, population: Population
    ) -> list[Node]:
        """At these places of the response, in a model with new rows."""
        rows = Replicator(model.quantity(self.name), predictive_sites(model, self.name), places.ravel())
        return [rows.expression(partial(function, population)) for function in functions]

    def _of_site(self, codes: list[float] | None, population: Population, site: Site) -> Node:
        distribution = site.distribution
        if codes is not None:
            return sum((_probability(population, site, code) for code in codes), ex.as_node(0))
        if (count := trials(distribution)) is not None:
            one = distribution.map_parameters(lambda node, _: ex.as_node(1.0) if node is count else node)
            site = replace(site, distribution=one)
        # The centre of a Student's t is its mean, and serves too in the draws where it has none.
        mean = distribution.loc if isinstance(distribution, StudentT) else population.mean(site)
        if self.transformation is None:
            return mean
        if isinstance(distribution, Normal) and not self.transformation.is_linear:
            mean += distribution.scale * population.scores()
        return self.transformation.undo(mean)

    def recorded(self) -> Recorded:
        """On the scale of the means. Successes in trials are given as a share, and weighted by the trials."""
        found = Recorded(*(np.full(self.shape, blank) for blank in (np.nan, np.nan, 0.0, 0.0)))
        for site in sites_of(self.model, self.name):
            unknown = {symbol: np.full((1, *symbol.shape), np.nan) for symbol in site.value.symbols}
            seen = site.distribution.observation(ex.evaluate([site.value], unknown, 1)[0][0])
            count = trials(seen.source) if self.is_per_trial else None
            size = 1.0 if count is None or not count.fixed else count.value
            ends = [seen.lower / size, seen.upper / size]
            if self.transformation:
                ends = self.transformation.interval(*ends)
            entry = seen.source.fixed_bounds[0].clip(0) if isinstance(seen.source, DelayedEntry) else 0.0
            parts = [*ends, (1.0 if seen.weight is None else seen.weight) * size, entry]
            for whole, part in zip(found, parts):
                whole.flat[places_of(site).ravel()] = np.broadcast_to(part, site.value.shape).ravel()
        return found


def _probability(population: Population, site: Site, code: float) -> Node:
    distribution = site.distribution
    if (
        isinstance(distribution, OrderedLogistic)
        and distribution.first <= code <= distribution.support.bounds.high
    ):
        return distribution.probability(int(code))
    return population.mean(site, code)


def trials(distribution: Distribution) -> Node | None:
    while isinstance(distribution, Modified):
        distribution = distribution.base
    return distribution.n if isinstance(distribution, Binomial | BetaBinomial) else None


def _chosen(model: Model, name: str | None) -> str:
    observed = [its for its in outcomes(model) if sites_of(model, its)]
    if not observed:
        raise InputError("The model has no observed variable, so it has no expected response.")
    if name is not None and name not in observed:
        hint = suggestion(str(name), observed) or f" The model observes {listing(observed)}."
        raise InputError(f"response is {name!r}, which is not an observed variable.{hint}")
    if name is None and len(observed := [its for its in observed if has_mean(model, its)] or observed) > 1:
        raise InputError(f"The model observes {listing(observed)}. Choose one with response= (--response).")
    return name or observed[0]
