"""`dinterval`, which tells between which of some cutpoints a value lies."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Requirement
from tractable.distributions.supports import REAL, Each, Integers, Support
from tractable.expressions import Node
from tractable.frontends.bugs.arrays import continuous_source
from tractable.frontends.bugs.observables import Observable
from tractable.graph import Site


class IntervalIndicator(Observable):
    """The number of cutpoints that lie below `t`, up to the first that does not."""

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
        is_below = self.t[..., None] > self.cutpoints
        if is_below.shape[-1] > 1:
            is_below = ex.equal(ex.cumsum(ex.numeric(~is_below)), 0)
        return ex.sum_over(is_below, -1)

    def order_unless_implied(self, x: Node) -> Node:
        """For each pair of random cutpoints that no observation x lies between, whether it is in order."""
        low, high = self.cutpoints[..., :-1], self.cutpoints[..., 1:]
        if self.cutpoints.fixed or not low.size:
            return ex.TRUE
        rows = np.broadcast_to(ex.positions(low.shape[:-1]), x.shape)
        is_implied = np.zeros((math.prod(low.shape[:-1]), low.shape[-1] + 2), dtype=bool)
        is_implied[rows, x.value.astype(int)] = True
        pairs = np.flatnonzero(~is_implied[:, 1:-1])
        low, high = ex.take(low, pairs), ex.take(high, pairs)
        # JAGS rules out ties. Between continuous cutpoints they come only from rounding.
        return (
            low <= high
            if continuous_source(self.cutpoints)
            else (low < high) | (ex.absolute(low) >= math.inf)
        )

    def edges(self, x: Node) -> tuple[Node, Node]:
        end = np.full((*self.cutpoints.shape[:-1], 1), math.inf)
        padded = ex.concatenate([-end, self.cutpoints, end], -1)
        return ex.select(padded, x), ex.select(padded, x + 1)

    def log_density(self, x: Node) -> Node:
        lower, upper = self.edges(x)
        return ex.where((lower < self.t) & (self.t <= upper), 0, -math.inf)


def cutpoint_orders(sites: Sequence[Site]) -> Iterator[Site]:
    """As in JAGS, random cutpoints that are out of order have no density."""
    for site in sites:
        if isinstance(family := site.distribution, IntervalIndicator) and site.value.fixed:
            in_order = family.order_unless_implied(site.value)
            if in_order.size and not ex.provable(in_order):
                yield Site.term(f"ordered[{site.name}]", ex.guard(in_order, 0))
