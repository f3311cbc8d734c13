"""Survival curves, hazards and restricted means, in the place of a response's mean.

Each is that of the rows together, as if they were one population. So a survival curve is the average of the
rows' curves, a hazard is the average density over that curve, and a restricted mean is the area under it.
"""

from __future__ import annotations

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
_PANELS, _STEPS = 8, (4, 8, 16, 32, 64)  # of an area; in each panel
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
            return _curve(average, self.times)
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
        survival: dict[float, Array] = {}  # each grid holds the one before it
        for steps in _STEPS:
            grid = np.append(np.linspace(edges[:-1], edges[1:], steps, endpoint=False).T, end).tolist()
            new = [time for time in grid if time not in survival]
            survival.update(zip(new, np.moveaxis(_curve(average, np.array(new)), -1, 0)))
            curve = np.stack([survival[time] for time in grid], -1)
            rough, fine = (
                _simpson(its, edges)[..., np.searchsorted(edges, self.times) - 1]
                for its in (curve[..., ::2], curve)
            )
            if (np.sqrt(np.square(rough - fine).mean(0)) <= _TOLERANCE * fine.std(0) + 1e-6 * end).all():
                return fine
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


def _curve(average: Average, times: Array) -> Array:
    return average([partial(_survival, time) for time in times])


def _simpson(curve: Array, edges: Array) -> Array:
    """The area up to the end of each panel. The panels have the same even number of equal steps."""
    thirds = curve[..., :-1:2] + 4 * curve[..., 1::2] + curve[..., 2::2]
    heights = thirds.reshape(*curve.shape[:-1], len(edges) - 1, -1).mean(-1) / 6
    return np.cumsum(heights * np.diff(edges), -1)
