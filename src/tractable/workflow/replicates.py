"""An observed variable beside its replicates, a few draws at a time.

A censored value is not known, so each draw fills it in from beyond its limit, and the data completed in
that way are held against replicates that are not censored (Gelman, Van Mechelen, Verbeke, Heitjan and
Meulders 2005). Missing values are left out on both sides.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tractable import expressions as ex
from tractable import graph
from tractable.distributions import Censored, Truncated
from tractable.distributions.wrapping import Modified
from tractable.errors import InputError
from tractable.expressions import Array, Shape
from tractable.results import Posterior
from tractable.workflow.observations import Observations, observations
from tractable.workflow.sample import Sample
from tractable.workflow.simulation import Simulation


@dataclass(frozen=True)
class Outcome:
    quantity: graph.Quantity
    is_discrete: bool
    parts: Sequence[Observations]
    """Empty for a simulation without data."""
    is_simulated: bool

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

    @property
    def is_censored(self) -> bool:
        return any(part.censored or _has_own_limits(part) for part in self.parts)

    def draw(self, sample: Sample, rng: np.random.Generator) -> tuple[Array | None, Array]:
        """The data, with one row unless they had to be completed, and a replicate for each draw."""
        data = None if self.recorded is None else self.recorded[None]
        if self.is_simulated:
            whole = sample.evaluate(self.quantity.node).reshape(len(sample), -1)
            return data, whole[:, self._layout[1]] if self.parts else whole

        def joined(pieces: list[Array]) -> Array:
            rows = [part.by_row(piece).reshape(len(sample), -1) for part, piece in zip(self.parts, pieces)]
            return np.take(rows[0] if len(rows) == 1 else np.hstack(rows), self._layout[0], axis=1)

        if self.is_censored:
            data = joined([_completed(part, sample, rng) for part in self.parts])
        return data, joined([_replicate(part, sample, rng) for part in self.parts])


def _has_own_limits(part: Observations) -> bool:
    """Whether the limits are known for censored rows only, so that replicates cannot be censored alike."""
    family = part.site.distribution
    return isinstance(family, Censored) and any(
        limit.fixed and np.isinf(limit.value).any() for limit in family.parameters.values()
    )


def _replicate(part: Observations, sample: Sample, rng: np.random.Generator) -> Array:
    family = part.variable.distribution
    if isinstance(family, Modified) and (part.censored or _has_own_limits(part)):
        family = family.base
    return graph.draw(family, part.site.batch_shape, sample.values, len(sample), rng)


def _completed(part: Observations, sample: Sample, rng: np.random.Generator) -> Array:
    site, family = part.variable, part.variable.distribution
    data = sample.evaluate(site.value)
    if isinstance(family, Censored) and _has_own_limits(part):
        low, high = family.lower, family.upper
        for limit, is_upper in ((low, False), (high, True)):
            if limit is not None:
                reached = site.value >= limit if is_upper else site.value <= limit
                rows = np.flatnonzero(ex.broadcast(reached, site.batch_shape).value)
                beyond = Truncated(family.base, *((limit, None) if is_upper else (None, limit)))
                chosen = graph.distribution_of_rows(beyond, site.batch_shape, rows)
                data.reshape(len(sample), -1)[:, rows] = graph.draw(
                    chosen, rows.shape, sample.values, len(sample), rng
                )
    return data


def outcomes(post: Posterior, names: Sequence[str]) -> list[Outcome]:
    model, is_simulated = post.model, isinstance(post, Simulation)
    try:
        observed = post.as_observed() if isinstance(post, Simulation) else model
    except InputError:
        observed = model
    by_name: dict[str, list[Observations]] = {}
    for part in observations(observed, () if is_simulated else names):
        if not part.is_term and part.variable.name in model.quantities:
            by_name.setdefault(part.variable.name, []).append(part)
    if is_simulated:  # with no data to tell, the outcomes are the variables that no other depends on
        parents = {parent for site in model.sites for parent in site.parents - {site.variable}}
        leaves = [site.name for site in model.sites if site.variable not in parents]
        by_name = {name: by_name.get(name, []) for name in names or by_name or leaves}
    if not by_name:
        raise InputError("The model has no observed variable with a distribution, so none to replicate.")
    discrete = {site.name for site in model.sites if site.distribution.support.discrete}
    return [
        Outcome(model.quantity(name), name in discrete, its, is_simulated) for name, its in by_name.items()
    ]
