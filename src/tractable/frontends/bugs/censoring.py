"""Values of which the data tell only the interval.

`p(t) [t in an interval]` is written as `p(t | the interval) P(the interval)`. The two are equal, but the
second has no wall for a sampler to hit, and t then integrates out.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution, Requirement
from tractable.distributions.supports import REAL, Each, Integers, Support
from tractable.expressions import Node
from tractable.frontends.bugs.observables import Observable
from tractable.graph import LogTerm, Site


class IntervalIndicator(Observable):
    """The number of cutpoints that lie below `t`."""

    name = "dinterval"
    domains = {"t": REAL, "cutpoints": Each(REAL)}
    cutpoints: Node

    def __init__(self, t: Node, cutpoints: Node) -> None:
        super().__init__({}, t=t, cutpoints=cutpoints)

    @property
    def support(self) -> Support:
        return Integers(0, self.cutpoints.shape[-1])

    def requirements(self) -> Iterator[Requirement]:
        if self.cutpoints.fixed:  # they may be infinite
            rising = ex.all_over(self.cutpoints[..., :-1] <= self.cutpoints[..., 1:], -1)
            yield Requirement("vector of cutpoints", self.cutpoints, rising, "in increasing order")

    @property
    def result(self) -> Node:
        return ex.sum_over(self.t[..., None] > self.cutpoints, -1)

    def edges(self, x: Node) -> tuple[Node, Node]:
        end = np.full((*self.cutpoints.shape[:-1], 1), math.inf)
        padded = ex.concatenate([-end, self.cutpoints, end], -1)
        return ex.select(padded, x), ex.select(padded, x + 1)

    def log_density(self, x: Node) -> Node:
        lower, upper = self.edges(x)
        return ex.where((lower < self.t) & (self.t <= upper), 0, -math.inf)


class Confined(dist.Truncated):
    """Known to lie between the bounds, which is evidence about the parameters of `base`."""

    name = "Truncated"


def confined(base: Distribution, lower: Node | None, upper: Node | None) -> Confined:
    if not isinstance(base, Confined):
        return Confined(base, lower, upper)
    tighter = [
        new if old is None else old if new is None else pick(old, new)
        for pick, old, new in ((ex.maximum, base.lower, lower), (ex.minimum, base.upper, upper))
    ]
    return Confined(base.base, *tighter)


class IntervalMass(LogTerm):
    """The likelihood of censored values: a row for each element of the variable `censored`."""

    def __init__(self, censored: ex.Symbol | None) -> None:
        super().__init__()
        self.censored = censored


def interval_masses(sites: Sequence[Site]) -> Iterator[Site]:
    """The second factor, for each site that is confined."""
    for site in sites:
        if not isinstance(family := site.distribution, Confined):
            continue
        mass = family.log_mass()
        for requirement in family.requirements():
            mass = mass if ex.provable(requirement.holds) else ex.guard(requirement.holds, mass)
        term = Site.term(site.name, ex.broadcast(mass, site.batch_shape))
        is_recorded = site.is_latent and all(bound.fixed for bound in family.parameters.values())
        yield replace(term, distribution=IntervalMass(site.variable)) if is_recorded else term
