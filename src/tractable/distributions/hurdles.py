"""Distributions whose values on an edge of their range have a probability of their own (Cragg 1971).

Each density is a plain sum of the part that says whether a value is on the edge and the part for the rest,
so a beta prior for that probability is seen to be conjugate.
"""

from __future__ import annotations

from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution, Placement, log_density_anywhere
from tractable.distributions.bounded import Truncated
from tractable.distributions.mixtures import ZeroInflated
from tractable.distributions.supports import PROBABILITY, Reals
from tractable.distributions.wrapping import Modified, require_proper, scalar_support
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape


def _log_chance(happens: Node, probability: Node) -> Node:
    count = ex.numeric(happens)
    return ex.weigh(count, ex.log(probability)) + ex.weigh(1 - count, ex.log1m(probability))


class Hurdle(ZeroInflated):
    """Zero with probability `zero_probability`, and otherwise `base`, given that it is positive."""

    @property
    def _log_positive(self) -> Node:
        """The log probability that `base` is above zero."""
        return self.base.log_tail(ex.as_node(0), upper=True) if self.support.discrete else ex.as_node(0)

    def log_density(self, x: Node) -> Node:
        is_zero = ex.equal(x, 0)
        positive = log_density_anywhere(self.base, x) - self._log_positive
        return _log_chance(is_zero, self.zero_probability) + ex.where(is_zero, 0, positive)

    def log_cdf(self, x: Node) -> Node:
        return ex.log1mexp(self.log_sf(x)) if self.support.discrete else super().log_cdf(x)

    def log_sf(self, x: Node) -> Node:
        return super().log_sf(x) - self._log_positive

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        positive = Truncated(self.base, lower=1) if self.support.discrete else self.base
        return np.where(rng.random(size) < self.zero_probability.value, 0.0, positive.draw(rng, size))

    def moments(self) -> tuple[Node, Node] | None:
        if (moments := self.base.moments()) is None:
            return None
        (mean, variance), share = moments, (1 - self.zero_probability) * ex.exp(-self._log_positive)
        return share * mean, share * (variance + (1 - share) * ex.square(mean))


class ZeroOneInflated(Modified):
    """0 or 1 with `edge_probability`, and then 1 with `one_probability`; otherwise `base`, between them."""

    domains = {"edge_probability": PROBABILITY, "one_probability": PROBABILITY}
    keywords = tuple(domains)
    support = Reals(0, 1, closed=(True, True))
    edge_probability: Node
    one_probability: Node

    def __init__(
        self,
        base: Distribution,
        *,
        edge_probability: Operand,
        one_probability: Operand,
        **placement: Unpack[Placement],
    ) -> None:
        require_proper(self.name, base)
        support = scalar_support(self.name, base)
        if support.discrete or support.bounds.low < 0 or support.bounds.high > 1:
            raise InputError(
                f"{self.name} needs a continuous distribution between 0 and 1, which {base.name} is not."
            )
        super().__init__(base, placement, edge_probability=edge_probability, one_probability=one_probability)

    def log_density(self, x: Node) -> Node:
        is_edge = ex.equal(x, 0) | ex.equal(x, 1)
        ones, zeros = (ex.numeric(ex.equal(x, edge)) for edge in (1, 0))
        which = ex.weigh(ones, ex.log(self.one_probability)) + ex.weigh(zeros, ex.log1m(self.one_probability))
        inner = ex.where(is_edge, 0, log_density_anywhere(self.base, x))
        return _log_chance(is_edge, self.edge_probability) + which + inner

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        is_edge, is_one = (rng.random(size) < p.value for p in (self.edge_probability, self.one_probability))
        return np.where(is_edge, is_one, self.base.draw(rng, size))

    def moments(self) -> tuple[Node, Node] | None:
        if (moments := self.base.moments()) is None:
            return None
        (mean, variance), edge, one = moments, self.edge_probability, self.one_probability
        within = edge * one * (1 - one) + (1 - edge) * variance
        return edge * one + (1 - edge) * mean, within + edge * (1 - edge) * ex.square(one - mean)
