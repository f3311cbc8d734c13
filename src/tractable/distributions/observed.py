"""Likelihoods of values that were not seen once and exactly: weighted, censored, or fixed by other values.

Every front end builds these, and later code asks a distribution for its `observation` and its `predictive`.
A censored value counts with the probability of its interval (Gelman et al. 2013, Bayesian Data Analysis,
section 8.7). `IntervalCensored` is that likelihood. `Imputed` is the same value where the model keeps it as
an unknown, because it is reported or because others depend on it.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution, Observation, show
from tractable.distributions.bounded import Bounded, Truncated
from tractable.distributions.supports import NONNEGATIVE, REAL, Support
from tractable.distributions.wrapping import Modified, log_probability
from tractable.expressions import Array, Node, Shape


class _Likelihood(Modified):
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

    @property
    def predictive(self) -> Distribution:
        return self.base.predictive

    def map_underlying(self, change: Callable[[Distribution], Distribution]) -> Distribution:
        return self.with_base(self.base.map_underlying(change))


class Weighted(_Likelihood):
    """A value counts as `weight` observations."""

    domains = {"weight": NONNEGATIVE}
    weight: Node

    def __init__(self, base: Distribution, weight: Node) -> None:
        super().__init__(base, {}, weight=weight)

    def log_density(self, x: Node) -> Node:
        return ex.weigh(self.weight, self.base.log_density(x))

    def observation(self, x: Array) -> Observation:
        return self.base.observation(x)._replace(weight=self.weight.value)


class IntervalCensored(_Likelihood, Bounded):
    """Of a value with a finite bound, it is known only that it lies between the bounds, which are included.

    A value with no finite bound was seen.
    """

    name = "Censored"

    def log_density(self, x: Node) -> Node:
        low, high = (ex.as_node(bound) for bound in self.fixed_bounds)
        is_above, is_below, start = low > -math.inf, high < math.inf, self._just_below(low)
        density = self.base.log_density(x)
        # Half-open intervals are taken apart from the others, since they need only one tail.
        for rows, ends in (
            (is_above & is_below, (start, high)),
            (is_above & ~is_below, (start, None)),
            (~is_above & is_below, (None, high)),
        ):
            if rows.value.any():
                density = ex.where(rows, log_probability(self.base, *ends), density)
        return density

    def observation(self, x: Array) -> Observation:
        low, high = self.fixed_bounds
        is_censored = np.isfinite(low) | np.isfinite(high)
        return Observation(self.base, np.where(is_censored, low, x), np.where(is_censored, high, x))

    def _arguments(self) -> list[str]:
        """The user's `Censored` has limits, beyond which values lie. Here they lie within the bounds."""
        sides = {"lower": "above", "upper": "below"}
        return [repr(self.base), *(f"{sides[side]}={show(x)}" for side, x in self.parameters.items())]


class Imputed(Truncated):
    """An unknown value, given the interval to which it is censored.

    `graph.interval_masses` adds the probability of that interval to the model.
    """

    name = "Truncated"

    @classmethod
    def within(cls, base: Distribution, lower: Node | None, upper: Node | None) -> Imputed:
        """If `base` is censored already, the value lies in both intervals."""
        if not isinstance(base, Imputed):
            return cls(base, lower, upper)
        tighter = [
            new if old is None else old if new is None else pick(old, new)
            for pick, old, new in ((ex.maximum, base.lower, lower), (ex.minimum, base.upper, upper))
        ]
        return cls(base.base, *tighter)

    @property
    def censored(self) -> IntervalCensored:
        return IntervalCensored(self.base, self.lower, self.upper)

    def observation(self, x: Array) -> Observation:
        if not all(bound.fixed for bound in self.parameters.values()):
            return Observation(self.base, x, x)
        return self.censored.observation(x)

    @property
    def predictive(self) -> Distribution:
        return self.base.predictive


class DelayedEntry(Truncated):
    """A lifetime that was recorded only because it lasted until `lower`, which a fresh one need not."""

    name = "Truncated"

    def draw_between(self, low: Array, high: Array, rng: np.random.Generator, size: Shape) -> Array | None:
        return self.base.draw_between(np.maximum(low, self.fixed_bounds[0]), high, rng, size)

    @property
    def predictive(self) -> Distribution:
        return self.base.predictive


class PointMass(Distribution):
    """Has probability one at `result`, so to observe it is to constrain the variables in that."""

    @property
    def support(self) -> Support:
        return REAL

    @property
    def result(self) -> Node:
        raise NotImplementedError

    def differs(self, x: Node) -> Node:
        """From the result, beyond what the rounding of decimal fractions explains."""
        return ex.absolute(self.result - x) > 1e-9 * (1 + ex.absolute(x))

    def log_density(self, x: Node) -> Node:
        return ex.where(self.differs(x), -math.inf, 0)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.broadcast_to(self.result.value, size)
