"""How the user's values were recorded, censored or weighted, so that fake ones can be recorded alike."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tractable import expressions as ex
from tractable.checking.observations import Observations, observations
from tractable.checking.replicates import MOST_REPEATED
from tractable.distributions.observed import IntervalCensored, PointMass
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.graph import Model, Site
from tractable.results.prediction.transfer import places_of


@dataclass(frozen=True)
class Recording:
    """Each array has an entry for each element of a variable."""

    low: Array
    high: Array
    """Of a value between these, only that is known. Both are NaN where there is no such interval."""
    copies: Array

    @property
    def has_limits(self) -> Array:
        return self.low < self.high

    def applied(self, site: Site) -> Site:
        """The site of some simulated values, censored where they fall within their limits."""
        x, low, high = site.value.value, self.low[places_of(site)], self.high[places_of(site)]
        if not (is_hidden := (low <= x) & (x <= high)).any():
            return site
        lower, upper = np.where(is_hidden, low, -np.inf), np.where(is_hidden, high, np.inf)
        shown = np.where(is_hidden, np.where(np.isinf(low), high, low), x)
        family = IntervalCensored(site.distribution, lower, upper)
        return replace(site, distribution=family, value=ex.Data(site.name, shown))


def recordings(prior: Model, given: Model, names: list[str]) -> dict[str, Recording]:
    """For the observed variables whose likelihood in `given` is not the distribution that `prior` draws."""
    drawn = {(site.name, type(site.distribution)) for site in prior.sites}
    totals = {site.name for site in prior.sites if isinstance(site.distribution, PointMass)}
    altered = {
        site.name
        for site in given.sites
        if not site.is_latent and (site.name, type(site.distribution)) not in drawn
    }
    return {
        name: _recording(prior, name, observations(given, [name]))
        for name in names
        if name in altered - totals
    }


def _recording(prior: Model, name: str, parts: list[Observations]) -> Recording:
    def refusal(reason: str) -> InputError:
        return InputError(
            f"Data like {name} cannot be simulated, so the model cannot be calibrated: {reason}."
        )

    if any(part.is_term for part in parts):
        raise refusal("its likelihood is a bare term of the density, as under a trick or with random limits")
    low, high, copies = np.full((3, prior.quantity(name).node.size), [[np.nan], [np.nan], [1.0]])
    for part in parts:
        is_censored = part.lower < part.upper
        low[part.places[is_censored]] = part.lower[is_censored]
        high[part.places[is_censored]] = part.upper[is_censored]
        copies[part.places] = part.weights
    if (copies % 1).any() or copies.sum() > max(MOST_REPEATED, copies.size):
        raise refusal(f"weights must be whole numbers of rows, at most {MOST_REPEATED:,} in all")
    own = {site.variable for site in prior.sites if site.name == name}
    readers = (site for site in prior.sites if not isinstance(site.distribution, PointMass))
    if (low < high).any() and any(site.parents & own for site in readers):
        raise refusal("it is censored, and other values depend on it")
    return Recording(low, high, copies.astype(int))
