"""An observed variable beside its replicates, a few draws at a time.

A censored value is not known, so each draw fills it in from beyond its limit, and the data completed in
that way are held against replicates that are not censored (Gelman, Van Mechelen, Verbeke, Heitjan and
Meulders 2005). Missing values are left out on both sides.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tractable.checking.observations import Observations, observations
from tractable.checking.sample import Sample
from tractable.distributions import Truncated
from tractable.distributions.observed import PointMass
from tractable.errors import InputError
from tractable.expressions import Array, Shape
from tractable.frontends.formula import coding_of
from tractable.frontends.formula.coding import Coding, decoded
from tractable.graph import Site
from tractable.results import FittedModel
from tractable.results.prediction.replication import Replicator, sites_of

MOST_REPEATED = 10**5
_OFFSET = 0.382  # far from simple fractions, at which a tiny weight would change the rounding


class Outcome:
    """A column for each known value. A row that counts as several has as many, in data and replicates."""

    def __init__(
        self, post: FittedModel, name: str, parts: Sequence[Observations], coding: Coding | None
    ) -> None:
        """`parts` is empty for a simulation without data."""
        self.quantity, own = post.model.quantity(name), sites_of(post.model, name)
        self.is_discrete = any(site.distribution.support.discrete for site in own)
        self._parts, self._is_prior, self._coding = parts, post.is_prior, coding
        self._levels = coding.values if coding else None
        self._sites = own if post.is_prior else list(map(_replicated, parts))
        self._places, self._weighting = np.arange(self.quantity.node.size), ""
        self._censored = np.zeros(0, dtype=int)
        self.recorded: Array | None = None
        if parts:
            self._lay_out()
        self._replicate = Replicator(self.quantity, self._sites, self._places, levels=self._levels)

    def _lay_out(self) -> None:
        columns = [(p.places, p.recorded, p.weights, _is_imputed(p)) for p in self._parts]
        places, values, weights, is_imputed = (np.concatenate(its, axis=None) for its in zip(*columns))
        counts = 1 * ~np.isnan(values)
        if any(part.observation.weight is not None for part in self._parts):
            counts = _repeats(weights := weights * counts)
            is_exact = np.array_equal(counts, weights)
            how = "as often as" if is_exact else f"to make {counts.sum():,}, in proportion to"
            self._weighting = f"Each row of {self.quantity.naming.name} is repeated {how} its weight."
        order = np.argsort(places)
        order = np.repeat(order, counts[order])
        self._places, self.recorded = places[order], decoded(values[order], self._levels)
        self._censored = np.flatnonzero(is_imputed[order])

    @property
    def shape(self) -> Shape:
        """The variable's own, unless some of it is missing."""
        return (
            self.quantity.node.shape if self._places.size == self.quantity.node.size else self._places.shape
        )

    @property
    def is_censored(self) -> bool:
        return bool(self._censored.size)

    @property
    def notes(self) -> Iterator[str]:
        name = self.quantity.naming.name
        if self.is_censored:
            how = "stand at their limits" if self._is_prior else "are filled in afresh in each draw"
            yield f"Censored values of {name} {how}."
        if self._coding and self._levels is None:
            yield self._coding.note
        if self._weighting:
            yield self._weighting
        if not self._is_prior and any(part.site.stages is not None for part in self._parts):
            yield f"Each replicate value of {name} is drawn given the observed past, one step ahead."

    @cached_property
    def _impute(self) -> Replicator:
        sites = [_imputed(part) for part in self._parts if _is_imputed(part).any()]
        return Replicator(self.quantity, sites, self._places[self._censored], levels=self._levels)

    def expected(self, sample: Sample, rng: np.random.Generator) -> Array | None:
        """The mean of each value in each draw, where it has a closed form."""
        if self._is_prior or not all(site.distribution.moments() for site in self._sites):
            return None
        means = Replicator(self.quantity, self._sites, self._places, "mean", levels=self._levels)
        return means(sample.values, len(sample), rng)

    def draw(self, sample: Sample, rng: np.random.Generator) -> tuple[Array | None, Array]:
        """The data, with one row unless they had to be completed, and a replicate for each draw."""
        data = None if self.recorded is None else self.recorded[None]
        if data is not None and self.is_censored and not self._is_prior:
            data = np.repeat(data, len(sample), axis=0)
            data[:, self._censored] = self._impute(sample.values, len(sample), rng)
        return data, self._replicate(sample.values, len(sample), rng)


def _is_imputed(part: Observations) -> Array:
    return (part.lower < part.upper) & (not part.observation.has_censored_source)


def _replicated(part: Observations) -> Site:
    return replace(part.variable, distribution=part.observation.source, variable=None)


def _imputed(part: Observations) -> Site:
    """The site of the censored values, given their intervals."""
    if part.censored:  # the fit has drawn them
        return part.censored
    source, lower, upper, *_ = part.observation
    is_censored = lower < upper
    interval = np.where(is_censored, lower, -np.inf), np.where(is_censored, upper, np.inf)
    return replace(part.site, distribution=Truncated(source, *interval), variable=None)


def outcomes(post: FittedModel, names: Sequence[str]) -> list[Outcome]:
    model = post.model
    try:
        observed = post.as_observed()
    except InputError:
        observed = model
    by_name: dict[str, list[Observations]] = {}
    for part in observations(observed, () if post.is_prior else names):
        if not (part.is_term or isinstance(part.site.distribution, PointMass)):
            by_name.setdefault(part.variable.name, []).append(part)
    if post.is_prior:  # with no data to tell, the outcomes are the variables that no other depends on
        parents = {parent for site in model.sites for parent in site.parents - {site.variable}}
        leaves = [site.name for site in model.sites if site.variable not in parents]
        by_name = {name: by_name.get(name, []) for name in names or by_name or leaves}
    if not by_name:
        raise InputError("The model has no observed variable with a distribution, so none to replicate.")
    return [Outcome(post, name, parts, coding_of(observed, name)) for name, parts in by_name.items()]


def _repeats(weights: Array) -> Array:
    """Whole numbers in proportion to the weights, each within one of its share: systematic resampling."""
    if not (total := weights.sum()):
        raise InputError("Every observation has a weight of 0, so there are no data to check against.")
    count = np.clip(np.rint(total), 1, max(MOST_REPEATED, weights.size))
    order = np.random.default_rng(0).permutation(weights.size)  # rows may come in a cycle
    ends = np.floor(np.cumsum(weights[order]) * (count / total) + _OFFSET).astype(int)
    return np.take(np.diff(ends, prepend=0), np.argsort(order))
