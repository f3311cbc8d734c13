"""Weighted sampling without replacement: a subset's probability is in proportion to its weights' product."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import Distribution, Placement, Requirement, require
from tractable.distributions.counts import Enumerated, log_choose
from tractable.distributions.supports import COUNT, POSITIVE, Counts, Each, Integers
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape


class Hypergeometric(Enumerated):
    """How many of `n` marked items are among `drawn`, beside `others` unmarked: Fisher's noncentral form."""

    domains = {"n": COUNT, "others": COUNT, "drawn": COUNT, "odds": POSITIVE}
    n: Node
    others: Node
    drawn: Node
    odds: Node

    def __init__(
        self, n: Operand, others: Operand, drawn: Operand, odds: Operand = 1, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(placement, n=n, others=others, drawn=drawn, odds=odds)

    @property
    def support(self) -> Integers:
        return Integers(ex.maximum(self.drawn - self.others, 0), ex.minimum(self.n, self.drawn))

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        yield require("drawn", self.drawn, self.drawn <= self.n + self.others, "at most the number of items")

    def _log_weight(self, x: Node) -> Node:
        return log_choose(self.n, x) + log_choose(self.others, self.drawn - x) + x * ex.log(self.odds)

    def _log_weights(self) -> Node:
        """Of the values from zero up, along a new last axis."""
        if (largest := self.support.bounds.high) >= ex.intervals.HUGE:
            raise InputError(f"{self.name} needs a known limit on its marked items or on those drawn.")
        values = ex.as_node(np.arange(largest + 1))
        spread = self.map_parameters(lambda node, _: node[..., None])
        return ex.where(spread.support.contains(values), spread._log_weight(values), -math.inf)

    def log_density(self, x: Node) -> Node:
        return self._log_weight(x) - ex.logsumexp(self._log_weights(), -1)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        weights = ex.exp(ex.log_softmax(self._log_weights()))
        return draws.category(rng, weights.value, size).astype(float)


class Subset(Distribution):
    """Indicators of the `n` items that are chosen."""

    domains = {"n": COUNT, "weights": Each(POSITIVE)}
    n: Node
    weights: Node

    def __init__(self, n: Operand, weights: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, n=n, weights=weights)

    @property
    def support(self) -> Counts:
        return Counts(Integers(0, 1), self.n)

    @property
    def event_shape(self) -> Shape:
        return self.weights.shape[-1:]

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        yield require("n", self.n, self.n <= self.event_shape[0], "at most the number of items")

    def _log_totals(self) -> list[Node]:
        """For each number of leading items, the log of the total weight of their subsets, by size."""
        logs = ex.log(self.weights)
        totals = [ex.as_node(np.zeros((*logs.shape[:-1], 1)))]
        for item in range(logs.shape[-1]):
            without, along = totals[-1], totals[-1] + logs[..., item, None]
            either = ex.logaddexp(without[..., 1:], along[..., :-1])
            totals.append(ex.concatenate([without[..., :1], either, along[..., -1:]], -1))
        return totals

    def log_density(self, x: Node) -> Node:
        # The coordinates of counts keep their total, but not this limit.
        terms = ex.where(x <= 1, x * ex.log(self.weights), -math.inf)
        return ex.sum_over(terms, -1) - ex.select(self._log_totals()[-1], self.n)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        totals, left = self._log_totals(), np.broadcast_to(self.n.value, size)
        chosen = np.empty(size + self.event_shape)
        for item in reversed(range(self.event_shape[0])):
            log_skip = ex.select(totals[item], np.minimum(left, item)) - ex.select(totals[item + 1], left)
            chosen[..., item] = (left > item) | (rng.random(size) >= np.exp(log_skip.value))
            left = left - chosen[..., item]
        return chosen
