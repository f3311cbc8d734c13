"""Survival curves, hazards and restricted means, in the place of a response's mean.

Each is that of the rows together, as if they were one population. So a survival curve is the average of the
rows' curves, a hazard is the average density over that curve, and a restricted mean is the area under it.
"""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.distributions import Censored
from tractable.distributions.base import Distribution, log_density_anywhere
from tractable.effects.estimands import Dimension, label_of
from tractable.effects.response import Average, Response
from tractable.errors import InputError, UnreliableError, suggestion
from tractable.expressions import Array, Node
from tractable.graph import Model, Site
from tractable.results.prediction.population import Population
from tractable.results.prediction.replication import predictive_sites

KINDS = {"mean": "mean", "survival": "survival probability", "hazard": "hazard", "rmst": "restricted mean"}
_MOST_TIMES, _MOST_BY_DEFAULT = 500, 50
_PANELS, _MOST_DOUBLINGS = 8, 6  # of an area; of the steps in each panel
_TOLERANCE = 0.08  # posterior sds, for half the steps, whose error is 4 to 16 times as large


def response_for(
    model: Model, name: str | None, category: Any, back_transform: bool, kind: str, times: Any
) -> Response:
    if kind not in list(KINDS):
        hint = suggestion(str(kind), KINDS) or f" The kinds are {', '.join(KINDS)}."
        raise InputError(f"There is no kind '{kind}'.{hint}")
    if kind == "mean":
        if times is not None:
            raise InputError("A mean has no times. Give kind='survival', 'hazard' or 'rmst' with them.")
        return Response(model, name, category, back_transform)
    if category is not None:
        raise InputError(f"category= is for means, and not for kind={kind!r}.")
    return Lifetime(model, name, kind, times)


def require_lifetime(response: Response, wanted: str) -> None:
    for site in predictive_sites(response.model, response.name):
        if site.distribution.support.discrete or not site.distribution.support.bounds.low >= 0:
            raise InputError(
                f"{wanted} needs a continuous time that cannot be negative, but {response.name} is "
                f"{site.distribution.name}. In a formula, use family 'cox', 'weibull' or 'lognormal'."
            )


def uncensored(site: Site) -> Distribution:
    return site.distribution.base if isinstance(site.distribution, Censored) else site.distribution


def recorded_times(response: Response) -> Array:
    """For each observation, the last time at which something is known of it."""
    lower, upper, weights, _ = response.recorded()
    times = np.where(np.isfinite(upper), upper, lower)
    return np.asarray(times[np.isfinite(times) & (weights > 0)])


class Lifetime(Response):
    def __init__(self, model: Model, name: str | None, kind: str, times: Any) -> None:
        super().__init__(model, name, back_transform=False)
        require_lifetime(self, f"kind={kind!r}")
        self.kind, self.title, self._recorded = kind, KINDS[kind], recorded_times(self)
        self.times = self._round_times() if times is None else self._checked(times)

    @property
    def dimensions(self) -> list[Dimension]:
        return [Dimension(self.name, list(map(label_of, self.times)), self.times)]

    @property
    def notes(self) -> list[str]:
        last = self._recorded.max(initial=0)
        beyond = f"The last recorded {self.name} is {last:g}. What lies beyond it is extrapolated."
        return [beyond] * bool(0 < last < self.times.max())

    def estimate(self, average: Average) -> Array:
        if self.kind == "rmst":
            return self._areas(average)
        if self.kind == "survival":
            return average([partial(_survival, time) for time in self.times])
        both = average([partial(its, time) for its in (_density, _survival) for time in self.times])
        density, survival = np.split(both, 2, -1)
        if (is_over := (survival == 0).any((0, 1))).any():
            raise InputError(
                f"Nothing survives until {self.times[is_over][0]:g}, so there is no hazard then."
            )
        return np.asarray(density / survival)

    def _areas(self, average: Average) -> Array:
        """By Simpson's rule, in panels that hold equally many recorded times, and double beyond the last."""
        known, end = self._recorded if self._recorded.size else self.times, self.times.max()
        quantiles = np.quantile(known[known <= end].tolist() or [end], np.arange(1, _PANELS) / _PANELS)
        last = known.max() or end
        later = last * 2.0 ** np.arange(math.ceil(math.log2(end / last)))
        edges = np.unique([0, *quantiles, *later, *self.times])
        cuts = np.searchsorted(edges, [0, *self.times])

        def areas(*rules: Array) -> list[Array]:
            """For each, the areas with each panel's height taken as the mean at these fractions of it."""
            spans = [edges[first : last + 1] for first, last in itertools.pairwise(cuts)]
            found = average([partial(_area, span, fractions) for fractions in rules for span in spans])
            return [np.cumsum(part, -1) for part in np.split(found, len(rules), -1)]

        # Simpson's rule weighs the trapezoid rule with the midpoint rule, and together they halve the steps.
        trapezoid, *midpoints = areas(np.array([0.0, 1.0]), _midpoints(1), _midpoints(2))
        rough = None
        for doubling in range(_MOST_DOUBLINGS):
            (midpoint,) = midpoints[doubling : doubling + 1] or areas(_midpoints(2**doubling))
            fine, trapezoid = (trapezoid + 2 * midpoint) / 3, (trapezoid + midpoint) / 2
            allowed = _TOLERANCE * fine.std(0) + 1e-6 * end
            if rough is not None and (np.sqrt(np.square(rough - fine).mean(0)) <= allowed).all():
                return np.asarray(fine)
            rough = fine
        raise UnreliableError(
            "The survival curve falls too abruptly for the area under it to be found. Add times around the "
            "fall, which kind='survival' shows."
        )

    def _round_times(self) -> Array:
        """Evenly spaced, up to the last that was recorded."""
        if self.kind == "rmst" or not self._recorded.any():
            raise InputError(f"kind={self.kind!r} needs times, as in times=365 (--times 365).")
        last = self._recorded.max()
        power = 10.0 ** math.floor(math.log10(last / _MOST_BY_DEFAULT))
        step = next(its * power for its in (1, 2, 5, 10) if last <= _MOST_BY_DEFAULT * its * power)
        multiples = range(self.kind == "hazard", int(last / step + 1e-9) + 1)
        return np.array([float(f"{step * its:.10g}") for its in multiples])

    def _checked(self, given: Any) -> Array:
        rule = "at least 0" if self.kind == "survival" else "above 0"
        try:
            times = np.atleast_1d(np.asarray(given, dtype=float))
        except (TypeError, ValueError):
            times = np.array([math.nan])
        is_allowed = np.isfinite(times) & (times >= 0 if self.kind == "survival" else times > 0)
        if times.ndim != 1 or not times.size or not is_allowed.all():
            raise InputError(f"times is {given!r:.60}, but must be a number {rule}, or a list of them.")
        if times.size > _MOST_TIMES:
            raise InputError(f"There are {times.size:,} times, but there may be at most {_MOST_TIMES}.")
        return np.unique(times)


def _survival(time: float, population: Population, site: Site) -> Node:
    return ex.exp(uncensored(site).log_tail(ex.as_node(time), upper=True))


def _density(time: float, population: Population, site: Site) -> Node:
    return ex.exp(log_density_anywhere(uncensored(site), ex.as_node(time)))


def _midpoints(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


def _area(edges: Array, fractions: Array, population: Population, site: Site) -> Node:
    """As one expression, so that its many times share the work on the rows."""
    terms: list[Node] = [
        (high - low) / len(fractions) * _survival(low + (high - low) * fraction, population, site)
        for low, high in itertools.pairwise(edges)
        for fraction in fractions
    ]
    return sum(terms, ex.as_node(0))
