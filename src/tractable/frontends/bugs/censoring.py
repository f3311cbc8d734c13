"""`dinterval`: an observation that says only in which interval another variable lies."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.supports import REAL, Each, Integers, Support
from tractable.expressions import Array, Node, Shape
from tractable.expressions.affine import expand
from tractable.graph import LogTerm, Site, distribution_of_rows


class IntervalIndicator(Distribution):
    """The number of cutpoints that lie below `t`."""

    domains = {"t": REAL, "cutpoints": Each(REAL)}
    t: Node
    cutpoints: Node

    def __init__(self, t: Node, cutpoints: Node) -> None:
        super().__init__({}, t=t, cutpoints=cutpoints)

    @property
    def name(self) -> str:
        return "dinterval"

    @property
    def support(self) -> Support:
        return Integers(0, self.cutpoints.shape[-1])

    def requirements(self) -> list[dist.base.Requirement]:
        return []  # a cutpoint may be infinite

    def edges(self, x: Node) -> tuple[Node, Node]:
        end = np.full((*self.cutpoints.shape[:-1], 1), math.inf)
        padded = ex.concatenate([-end, self.cutpoints, end], -1)
        return ex.select(padded, x), ex.select(padded, x + 1)

    def log_density(self, x: Node) -> Node:
        lower, upper = self.edges(x)
        return ex.where((lower < self.t) & (self.t <= upper), 0, -math.inf)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.broadcast_to((self.t.value[..., None] > self.cutpoints.value).sum(-1), size)


class IntervalMass(LogTerm):
    """The likelihood of censored values: a row for each element of the variable `censored`."""

    def __init__(self, censored: ex.Symbol | None) -> None:
        super().__init__()
        self.censored = censored


def absorb_intervals(sites: list[Site]) -> list[Site]:
    """Turn `p(t) [t in an interval]` into `P(the interval) p(t | the interval)`.

    The two are equal, but the second has no wall for a sampler to hit, and t then integrates out.
    """
    sites = list(sites)
    for position, site in enumerate(sites):
        indicator = site.distribution
        if not (isinstance(indicator, IntervalIndicator) and site.value.fixed and indicator.cutpoints.fixed):
            continue
        shape = site.batch_shape
        edges = [np.broadcast_to(edge.value, shape).ravel() for edge in indicator.edges(site.value)]
        terms = [term.flattened(shape) for term in expand(indicator.t)]
        contributions = sum((term.weight != 0).sum(-1) for term in terms)
        left = np.ones(math.prod(shape), dtype=bool)
        for weight, factors in terms:
            rows = np.flatnonzero((contributions == 1) & (weight[:, 0] == 1))
            for place, prior in enumerate(sites):
                if not (factors and rows.size and prior.is_latent and prior.variable is factors[0][0]):
                    continue
                elements = factors[0][1][rows, 0]
                if prior.distribution.support.rank == 0 and prior.distribution.proper:
                    truncated = _confined(prior, elements, edges[0][rows], edges[1][rows])
                    sites[place] = replace(prior, distribution=truncated)
                    term = Site.term(site.name, ex.broadcast(truncated.log_mass(), prior.batch_shape))
                    sites.append(replace(term, distribution=IntervalMass(prior.variable)))
                    left[rows] = False
        rest = np.flatnonzero(left)
        sites[position] = replace(
            site,
            distribution=distribution_of_rows(indicator, shape, rest),
            value=ex.take(site.value, rest),
            places=rest if site.places is None else site.places.flat[rest],
        )
    return [site for site in sites if site.value.size]


def _confined(prior: Site, elements: Array, lows: Array, highs: Array) -> dist.Truncated:
    lower, upper = np.full(prior.value.shape, -math.inf), np.full(prior.value.shape, math.inf)
    np.maximum.at(
        lower.reshape(-1), elements, np.floor(lows) + 1 if prior.distribution.support.discrete else lows
    )
    np.minimum.at(upper.reshape(-1), elements, highs)
    bounds = [None if np.isinf(edge).all() else edge for edge in (lower, upper)]
    return dist.Truncated(prior.distribution, *bounds)
