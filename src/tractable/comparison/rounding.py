"""Models of rounded values, so that a density can be compared with the probabilities of counts.

A density is not on the scale of a probability. Under rounding, each whole number has the mass within a half
of it, and the two models then predict the same events.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tractable import expressions as ex
from tractable.checking import refitting
from tractable.checking.observations import Observations, observations
from tractable.checking.sample import Sample
from tractable.comparison.same_data import in_order
from tractable.distributions import Distribution
from tractable.distributions.supports import Integers, Support
from tractable.distributions.wrapping import Modified, log_probability
from tractable.errors import InputError
from tractable.expressions import Node
from tractable.graph import Site, listing
from tractable.results import FittedModel

_NEGLIGIBLE = 0.1  # in the total log likelihood
_PROBED_DRAWS = 20


class Rounded(Modified):
    """`base`, to the nearest whole number."""

    def __init__(self, base: Distribution) -> None:
        super().__init__(base, {})

    @property
    def support(self) -> Support:
        return Integers()

    def log_density(self, x: Node) -> Node:
        return log_probability(self.base, x - 0.5, x + 0.5)

    def log_cdf(self, x: Node) -> Node:
        return self.base.log_tail(x + 0.5, upper=False)

    def log_sf(self, x: Node) -> Node:
        return self.base.log_tail(x + 0.5, upper=True)


def on_one_scale(
    fits: Mapping[str, FittedModel], names: Sequence[str], seeds: Iterator[int]
) -> tuple[dict[str, FittedModel], list[str]]:
    """The fits, of which those that need it are made again as models of rounded values; and notes on that."""
    parts = {name: observations(post.model, names) for name, post in fits.items()}
    parts = {name: its for name, its in parts.items() if not any(part.is_term for part in its)}
    owners = {
        name: in_order(its, [np.full(p.places.shape, i) for i, p in enumerate(its)])
        for name, its in parts.items()
    }
    is_count = np.any(
        [np.array(list(map(_is_discrete, its)))[owners[name]] for name, its in parts.items()], 0
    )
    result, notes = dict(fits), []
    for name, its in parts.items():
        against_counts = {
            i: is_count[owners[name] == i] for i, part in enumerate(its) if not _is_discrete(part)
        }
        against_counts = {i: counts for i, counts in against_counts.items() if counts.any()}
        variables = listing(list(dict.fromkeys(its[i].variable.name for i in against_counts)))
        if not against_counts:
            continue
        try:
            if not all(counts.all() for counts in against_counts.values()):
                raise InputError("Only some of its values are counts.")
            result[name] = _as_rounded(fits[name], [its[i] for i in against_counts], next(seeds))
        except InputError as obstacle:
            raise InputError(
                f"{name} gives {variables} a density, which cannot be set against the probabilities that "
                f"another model gives. {obstacle}"
            ) from None
        if result[name] is not fits[name]:
            notes.append(
                f"To set it against counts, {name} was fitted again with {variables} as rounded values."
            )
    return result, notes


def _is_discrete(part: Observations) -> bool:
    return part.variable.distribution.support.discrete


def _as_rounded(post: FittedModel, parts: Sequence[Observations], seed: int) -> FittedModel:
    """The fit itself, if its density is so wide that it is the mass."""
    if any(part.censored or part.site.variable or part.site.distribution.event_shape for part in parts):
        raise InputError("Only single values that are recorded can be taken as rounded.")
    changed: dict[Site, Site] = {
        part.site: replace(part.site, distribution=part.site.distribution.map_underlying(Rounded))
        for part in parts
    }
    sample = Sample.of(post)
    few = sample.take(sample.spread_rows(_PROBED_DRAWS))
    gaps = sum(few.evaluate(ex.sum_over(new.log_density - old.log_density)) for old, new in changed.items())
    if np.abs(gaps).max() < _NEGLIGIBLE:
        return post
    model = replace(post.model, sites=tuple(changed.get(site, site) for site in post.model.sites))
    if (again := refitting.refit(model, seed)) is None:
        raise InputError("As a model of rounded values it has no reliable fit.")
    return again
