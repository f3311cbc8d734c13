"""Likelihoods that only formulas need: weighted rows, intervals, and ordered probit."""

from __future__ import annotations

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.supports import LIMIT, NONNEGATIVE, Support
from tractable.distributions.wrapping import Modified, log_probability
from tractable.expressions import Array, Node, Shape


class OrderedProbit(dist.OrderedLogistic):
    """With standard normal noise."""

    def log_density(self, x: Node) -> Node:
        # The interval is mirrored into the lower tail, where nothing cancels, and a long one is cut short.
        low, high = ex.select(self._edges, x), ex.select(self._edges, x + 1)
        end = ex.minimum(high - self.predictor, self.predictor - low)
        start = ex.maximum(end - (high - low), ex.minimum(end, 0) - 40)
        return ex.log_ndtr(end) + ex.log1mexp(ex.log_ndtr(start) - ex.log_ndtr(end))

    def log_cdf(self, x: Node) -> Node:
        return ex.log_ndtr(ex.select(self._edges, x + 1) - self.predictor)

    def log_sf(self, x: Node) -> Node:
        return ex.log_ndtr(self.predictor - ex.select(self._edges, x + 1))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        latent = self.predictor.value + rng.standard_normal(size)
        return np.asarray((self.cutpoints.value < latent[..., None]).sum(axis=-1), dtype=float)


class _Observed(Modified):
    """Changes the likelihood of a value, and leaves the draws as they were."""

    @property
    def support(self) -> Support:
        return self.base.support

    def log_cdf(self, x: Node) -> Node:
        return self.base.log_cdf(x)

    def log_sf(self, x: Node) -> Node:
        return self.base.log_sf(x)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return self.base.draw(rng, size)


class Weighted(_Observed):
    """A value counts as `weight` observations."""

    domains = {"weight": NONNEGATIVE}
    weight: Node

    def __init__(self, base: Distribution, weight: Node) -> None:
        super().__init__(base, {}, weight=weight)

    def log_density(self, x: Node) -> Node:
        return ex.weigh(self.weight, self.base.log_density(x))


class Bracketed(_Observed):
    """A value is the start of an interval that ends at `upper`, except where that is minus infinity."""

    domains = {"upper": LIMIT}
    upper: Node

    def __init__(self, base: Distribution, upper: Node) -> None:
        super().__init__(base, {}, upper=upper)

    def log_density(self, x: Node) -> Node:
        is_interval = self.upper >= x
        start, end = x - 1 if self.support.discrete else x, ex.where(is_interval, self.upper, np.inf)
        return ex.where(is_interval, log_probability(self.base, start, end), self.base.log_density(x))
