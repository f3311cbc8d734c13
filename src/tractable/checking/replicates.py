"""An observed variable beside its replicates, a few draws at a time.

A censored value is not known, so each draw fills it in from beyond its limit, and the data completed in
that way are held against replicates that are not censored (Gelman, Van Mechelen, Verbeke, Heitjan and
Meulders 2005). Missing values are left out on both sides.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tractable import graph
from tractable.checking.observations import Observations, observations
from tractable.checking.sample import Sample
from tractable.distributions import Censored, Truncated
from tractable.distributions.base import Distribution
from tractable.errors import InputError
from tractable.expressions import Array, Shape, broadcast
from tractable.frontends.bugs.observables import Observable
from tractable.frontends.formula import coding_of
from tractable.frontends.formula.coding import Coding, decoded
from tractable.frontends.formula.observations import Bracketed, Weighted
from tractable.results import FittedModel

MOST_REPEATED = 10**5
_OFFSET = 0.382  # far from simple fractions, at which the slightest weight would tip the rounding


@dataclass(frozen=True)
class Outcome:
    quantity: graph.Quantity
    is_discrete: bool
    parts: Sequence[Observations]
    """Empty for a simulation without data."""
    is_simulated: bool
    weighting: str = ""
    """What became of the rows' weights."""
    coding: Coding | None = None
    repeated: graph.Site | None = None
    """For a simulation with weights: the prior's rows, each as often as it counts."""

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """Which elements of the parts, laid end to end, are known; their places; and their values."""
        places = np.concatenate([part.places.ravel() for part in self.parts])
        values = np.concatenate([part.recorded.ravel() for part in self.parts])
        order = np.argsort(places)
        order = order[~np.isnan(values[order])]
        return order, places[order], values[order]

    @property
    def shape(self) -> Shape:
        """The variable's own, unless some of it is missing."""
        size = len(self._layout[0]) if self.parts else self.quantity.node.size
        return self.quantity.node.shape if size == self.quantity.node.size else (size,)

    @property
    def recorded(self) -> Array | None:
        return self._layout[2] if self.parts else None

    @cached_property
    def _censorings(self) -> list[_Censoring]:
        return [_censoring(part) for part in self.parts]

    @property
    def is_censored(self) -> bool:
        return any(part.censored or its.rows.size for part, its in zip(self.parts, self._censorings))

    @property
    def notes(self) -> Iterator[str]:
        name = self.quantity.naming.name
        if self.is_censored:
            how = "stand at their limits" if self.is_simulated else "are filled in afresh in each draw"
            yield f"Censored values of {name} {how}."
        if self.coding and self.coding.values is None:
            yield self.coding.note
        if self.weighting:
            yield self.weighting
        if not self.is_simulated and any(part.site.stages is not None for part in self.parts):
            yield f"Each replicate value of {name} is drawn given the observed past, one step ahead."

    def _joined(self, pieces: list[Array]) -> Array:
        """From an array for each part to a column for each known value."""
        rows = [part.by_row(piece).reshape(len(piece), -1) for part, piece in zip(self.parts, pieces)]
        return np.take(rows[0] if len(rows) == 1 else np.hstack(rows), self._layout[0], axis=1)

    def expected(self, sample: Sample) -> Array | None:
        """The mean of each value in each draw, where it has a closed form."""
        means = []
        for part, censoring in zip(self.parts, self._censorings):
            if self.is_simulated or (moments := censoring.plain.moments()) is None:
                return None
            means.append(sample.evaluate(broadcast(moments[0], part.variable.value.shape)))
        return self._joined(means) if means else None

    def draw(self, sample: Sample, rng: np.random.Generator) -> tuple[Array | None, Array]:
        """The data, with one row unless they had to be completed, and a replicate for each draw."""
        levels = self.coding.values if self.coding else None
        data = None if self.recorded is None else decoded(self.recorded[None], levels)
        if self.is_simulated and not self.repeated:
            whole = sample.evaluate(self.quantity.node).reshape(len(sample), -1)
            return data, whole[:, self._layout[1]] if self.parts else whole

        def drawn(family: Distribution, shape: Shape) -> Array:
            return decoded(graph.draw(family, shape, sample.values, len(sample), rng), levels)

        if self.repeated:
            return data, drawn(self.repeated.distribution, self.repeated.batch_shape)

        def completed(part: Observations, censoring: _Censoring) -> Array:
            values = sample.evaluate(part.variable.value)
            if censoring.rows.size:
                beyond = graph.distribution_of_rows(censoring.confined, part.site.batch_shape, censoring.rows)
                values.reshape(len(sample), -1)[:, censoring.rows] = drawn(beyond, censoring.rows.shape)
            return values

        pairs = list(zip(self.parts, self._censorings))
        if self.is_censored:
            data = self._joined([completed(*pair) for pair in pairs])
        return data, self._joined([drawn(its.plain, part.site.batch_shape) for part, its in pairs])


class _Censoring(NamedTuple):
    plain: Distribution
    """What replicates are drawn from."""
    confined: Distribution
    """The same, given what is known of each value."""
    rows: Array
    """Where the data hold a limit in place of a value."""


def _censoring(part: Observations) -> _Censoring:
    """Limits that are known for every row censor the replicates too, and so need no filling in."""
    family, none = part.variable.distribution, np.zeros(0, dtype=int)
    if part.censored and isinstance(family, Truncated):  # the fit has drawn these values already
        return _Censoring(family.base, family, none)
    family = family.base if isinstance(family, Weighted) else family
    if not isinstance(family, Censored) or not all(limit.fixed for limit in family.parameters.values()):
        return _Censoring(family, family, none)
    values, plain = part.site.value.value, family.base
    lower = -np.inf if family.lower is None else family.lower.value
    upper = np.inf if family.upper is None else family.upper.value
    low, high = np.where(values >= upper, upper, -np.inf), np.where(values <= lower, lower, np.inf)
    if isinstance(plain, Bracketed):
        ends, plain = plain.upper.value, plain.base
        low, high = np.where(ends >= values, values, low), np.where(ends >= values, ends, high)
    elif all(np.isfinite(limit.value).all() for limit in family.parameters.values()):
        return _Censoring(family, family, none)
    return _Censoring(
        plain, Truncated(plain, low, high), np.flatnonzero(np.isfinite(low) | np.isfinite(high))
    )


def outcomes(post: FittedModel, names: Sequence[str]) -> list[Outcome]:
    model, is_simulated = post.model, post.is_prior
    try:
        observed = post.as_observed()
    except InputError:
        observed = model
    by_name: dict[str, list[Observations]] = {}
    for part in observations(observed, () if is_simulated else names):
        if not (part.is_term or isinstance(part.site.distribution, Observable)):
            by_name.setdefault(part.variable.name, []).append(part)
    if is_simulated:  # with no data to tell, the outcomes are the variables that no other depends on
        parents = {parent for site in model.sites for parent in site.parents - {site.variable}}
        leaves = [site.name for site in model.sites if site.variable not in parents]
        by_name = {name: by_name.get(name, []) for name in names or by_name or leaves}
    if not by_name:
        raise InputError("The model has no observed variable with a distribution, so none to replicate.")
    discrete = {site.name for site in model.sites if site.distribution.support.discrete}
    return [
        _by_weight(
            Outcome(
                model.quantity(name), name in discrete, its, is_simulated, coding=coding_of(observed, name)
            ),
            model,
        )
        for name, its in by_name.items()
    ]


def _by_weight(outcome: Outcome, model: graph.Model) -> Outcome:
    """A row that counts as several is there as many times, in the data and in the replicates."""
    if not any(isinstance(part.site.distribution, Weighted) for part in outcome.parts):
        return outcome
    name = outcome.quantity.naming.name
    weights = [part.terms["weight"][:, 0] * ~np.isnan(part.recorded[:, 0]) for part in outcome.parts]
    counts = _repeats(together := np.concatenate(weights))
    parts = [
        Observations(part.site_of(np.repeat(part.rows, its)))
        for part, its in zip(outcome.parts, np.split(counts, np.cumsum([len(its) for its in weights])))
        if its.any()
    ]
    how = "as often as" if np.array_equal(counts, together) else f"to make {counts.sum():,}, in proportion to"
    outcome = replace(outcome, parts=parts, weighting=f"Each row of {name} is repeated {how} its weight.")
    for site in (site for site in model.sites if outcome.is_simulated and site.name == name):
        return replace(outcome, repeated=Observations(site).site_of(outcome._layout[1]))
    return outcome


def _repeats(weights: Array) -> Array:
    """Whole numbers in proportion to the weights, each within one of its share: systematic resampling."""
    if not (total := weights.sum()):
        raise InputError("Every observation has a weight of 0, so there are no data to check against.")
    count = np.clip(np.rint(total), 1, max(MOST_REPEATED, weights.size))
    order = np.random.default_rng(0).permutation(weights.size)  # rows may come in a cycle
    ends = np.floor(np.cumsum(weights[order]) * (count / total) + _OFFSET).astype(int)
    return np.take(np.diff(ends, prepend=0), np.argsort(order))
