"""The likelihood of a model, observation by observation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tractable import expressions as ex
from tractable.distributions import BetaBinomial, Binomial, Censored, Truncated
from tractable.distributions.wrapping import Modified
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node
from tractable.frontends.bugs.censoring import IntervalMass
from tractable.frontends.bugs.observables import Observable
from tractable.frontends.formula.observations import Bracketed, Weighted
from tractable.graph import LogTerm, Model, Site, distribution_of_rows, listing, rows_of
from tractable.results.prediction.transfer import places_of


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
    def _limits(self) -> Array:
        """Of each censored value: the lower end of its interval, or else the upper; infinite for neither."""
        interval = self.variable.distribution
        assert isinstance(interval, Truncated)
        low, high = (np.inf if edge is None else edge.value for edge in (interval.lower, interval.upper))
        return np.broadcast_to(np.where(np.isfinite(low), low, high), self.site.batch_shape).ravel()

    @cached_property
    def rows(self) -> Array:
        if self.censored:
            return np.flatnonzero(np.isfinite(self._limits))
        return np.arange(math.prod(self.site.batch_shape))

    def by_row(self, elements: Array) -> Array:
        """From the shape of the site's value, after any leading axes, to `(..., rows, elements of a row)`."""
        leading = elements.shape[: elements.ndim - self.site.value.ndim]
        rows = elements.reshape(*leading, math.prod(self.site.batch_shape), -1)
        return rows[..., self.rows, :] if self.censored else rows

    @cached_property
    def places(self) -> Array:
        """Flat positions in the named array."""
        site = self.variable
        return self.by_row(places_of(site))

    @cached_property
    def recorded(self) -> Array:
        """What the data say: a censored value gives its limit, and a missing one NaN."""
        if self.censored:
            return self._limits[self.rows, None]
        if self.is_term:
            return np.full(self.places.shape, np.nan)
        unknown = {symbol: np.full((1, *symbol.shape), np.nan) for symbol in self.site.value.symbols}
        return self.by_row(ex.evaluate([self.site.value], unknown, 1)[0][0])

    @cached_property
    def terms(self) -> dict[str, Array]:
        """What else the data say of each element, in the layout of `recorded`; NaN where it is not known."""
        family, shape = self.variable.distribution, self.site.batch_shape
        ones = np.ones(self.recorded.shape)
        found = {"weight": ones, "number of trials": ones * np.nan}
        low = high = self.recorded

        def each(node: Node | None, absent: float = np.nan) -> Array:
            value = absent if node is None else node.value if node.fixed else np.nan
            return np.asarray(np.broadcast_to(value, shape).reshape(-1, 1)[self.rows] * ones)

        if self.censored and isinstance(family, Truncated):
            low, high = each(family.lower, -np.inf), each(family.upper, np.inf)
        while isinstance(family, Modified):
            if isinstance(family, Weighted):
                found["weight"] = each(family.weight)
            elif isinstance(family, Censored):
                low = np.where(self.recorded <= each(family.lower), -np.inf, low)
                high = np.where(self.recorded >= each(family.upper), np.inf, high)
            elif isinstance(family, Bracketed):
                high = np.maximum(high, each(family.upper))
            family = family.base
        if isinstance(family, Binomial | BetaBinomial):
            found["number of trials"] = each(family.n)
        return found | {"lower limit": low, "upper limit": high}

    def labels(self, which: Array | slice = slice(None)) -> list[str]:
        """A row of several elements goes by the name of its first."""
        return self.variable.naming.elements(self.places[which, 0])

    def log_likelihood(self, which: Array) -> Node:
        """Of these observations, with nothing computed for the others."""
        return ex.restrict(self.site.log_density, self.rows[which])

    def dropped_from(self, model: Model, which: int) -> Model:
        """The model without one observation."""
        site = self.site
        kept = np.delete(np.arange(math.prod(site.batch_shape)), self.rows[which])
        smaller = self.site_of(kept)
        sites = (smaller if its is site else its for its in model.sites if its is not site or kept.size)
        return replace(model, sites=tuple(sites))

    def site_of(self, rows: Array) -> Site:
        """These rows of the site, which may repeat."""
        site, event = self.site, self.site.distribution.event_shape
        value = rows_of(site.value, len(event), site.batch_shape, rows)
        places = places_of(site)
        return Site(
            site.naming,
            distribution_of_rows(site.distribution, site.batch_shape, rows),
            ex.broadcast(value, (rows.size, *event)),
            places=places.reshape(-1, *event)[rows],
        )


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
    return isinstance(kind, Observable) and bool((ex.spans(kind.result, numbering)[0] == ex.NO_ELEMENT).all())


def in_data_order(parts: Sequence[Observations]) -> Array:
    """Sorts the rows of all parts, laid end to end, by their variable's name and their place in it."""
    names = np.repeat([part.variable.name for part in parts], [len(part.rows) for part in parts])
    return np.lexsort((np.concatenate([part.places[:, 0] for part in parts]), names))
