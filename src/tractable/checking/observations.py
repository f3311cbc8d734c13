"""The likelihood of a model, observation by observation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tractable import expressions as ex
from tractable.distributions import BetaBinomial, Binomial
from tractable.distributions.base import Observation
from tractable.distributions.observed import PointMass
from tractable.distributions.wrapping import Modified
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node
from tractable.graph import IntervalMass, LogTerm, Model, Site, listing
from tractable.results.prediction.transfer import places_of, rows_of_site


@dataclass(frozen=True, eq=False)
class Observations:
    """The rows of one site that are observations."""

    site: Site
    censored: Site | None = None
    """If `site` holds the probabilities of intervals: the variable that is known to lie in them."""

    @property
    def variable(self) -> Site:
        """The site that names the rows."""
        return self.censored or self.site

    @property
    def is_term(self) -> bool:
        """Whether it is a bare term of the density, with no values that could be compared or replicated."""
        return isinstance(self.variable.distribution, LogTerm)

    @cached_property
    def _values(self) -> Array:
        """In the shape of the site, with NaN for those that are not known."""
        value = self.variable.value
        if self.is_term:
            return np.full(value.shape, np.nan)
        unknown = {symbol: np.full((1, *symbol.shape), np.nan) for symbol in value.symbols}
        return np.asarray(ex.evaluate([value], unknown, 1)[0][0])

    @cached_property
    def observation(self) -> Observation:
        return self.variable.distribution.observation(self._values)

    @cached_property
    def rows(self) -> Array:
        if self.censored:
            return np.flatnonzero(np.isfinite(self.observation.lower) | np.isfinite(self.observation.upper))
        return np.arange(math.prod(self.site.batch_shape))

    def _by_row(self, elements: ArrayLike) -> Array:
        """From the shape of the site's value to `(rows, elements of a row)`, as all arrays here have."""
        whole = np.broadcast_to(elements, self.site.value.shape)
        rows = whole.reshape(math.prod(self.site.batch_shape), -1)
        return rows[self.rows] if self.censored else rows

    @cached_property
    def places(self) -> Array:
        """Flat positions in the named array."""
        return self._by_row(places_of(self.variable))

    @cached_property
    def recorded(self) -> Array:
        """What the data say: a censored value gives its limit, and a missing one NaN."""
        if self.censored:
            return np.where(np.isfinite(self.lower), self.lower, self.upper)
        return self._by_row(self._values)

    @cached_property
    def lower(self) -> Array:
        return self._by_row(self.observation.lower)

    @cached_property
    def upper(self) -> Array:
        return self._by_row(self.observation.upper)

    @cached_property
    def weights(self) -> Array:
        return self._by_row(1.0 if self.observation.weight is None else self.observation.weight)

    @cached_property
    def trials(self) -> Array:
        """NaN unless the values are successes in a known number of trials."""
        family = self.variable.distribution
        while isinstance(family, Modified):
            family = family.base
        if isinstance(family, Binomial | BetaBinomial) and family.n.fixed:
            return self._by_row(family.n.value)
        return self._by_row(np.nan)

    def labels(self, which: Array | slice = slice(None)) -> list[str]:
        """A row of several elements goes by the name of its first."""
        return self.variable.naming.elements(self.places[which, 0])

    def log_likelihood(self, which: Array) -> Node:
        """Of these observations, with nothing computed for the others."""
        return ex.restrict(self.site.log_density, self.rows[which])

    def within(self, model: Model) -> Model:
        """The same model, such that these observations are one of its sites."""
        return model

    def dropped_from(self, model: Model, which: int) -> Model:
        """The model without one observation."""
        site = self.site
        kept = np.delete(np.arange(math.prod(site.batch_shape)), self.rows[which])
        smaller = rows_of_site(site, kept)
        sites = (smaller if its is site else its for its in model.sites if its is not site or kept.size)
        return replace(model, sites=tuple(sites))


def observations(model: Model, names: Sequence[str] = ()) -> list[Observations]:
    """Those of the named variables, or else all. A Factor counts if it is named, or nothing is observed."""
    owners = {site.variable: site for site in model.sites if site.is_latent}
    found = [
        Observations(site, owners[kind.censored] if isinstance(kind, IntervalMass) else None)
        for site in model.sites
        for kind in [site.distribution]
        if not site.is_latent and site.value.size and not _restates(site)
    ]
    known = list(dict.fromkeys(part.variable.name for part in found))
    for name in names:
        if name not in known:
            hint = suggestion(str(name), known) or f" The model observes {listing(known) or 'nothing'}."
            raise InputError(f"'{name}' is not an observed variable.{hint}")
    if names:
        return [part for part in found if part.variable.name in names]
    # A term that goes by the name of a variable stands for its rows, as in the zeros trick.
    tricks = {site for site in model.sites if site.name in model.quantities and site.value.ndim}
    return [part for part in found if not part.is_term or part.site in tricks] or found


def _restates(site: Site) -> bool:
    """Whether it only repeats other data, as `dinterval` does for a value that was not censored."""
    kind = site.distribution
    numbering = {symbol: np.zeros(symbol.size, dtype=int) for symbol in site.symbols}
    return isinstance(kind, PointMass) and bool((ex.spans(kind.result, numbering)[0] == ex.NO_ELEMENT).all())


def in_data_order(parts: Sequence[Observations]) -> Array:
    """Sorts the rows of all parts, laid end to end, by their variable's name and their place in it."""
    names = np.repeat([part.variable.name for part in parts], [len(part.rows) for part in parts])
    return np.lexsort((np.concatenate([part.places[:, 0] for part in parts]), names))
