"""Distributions that drop, or pile up, what lies beyond two bounds."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import (
    Distribution,
    Observation,
    Placement,
    Requirement,
    given_bounds,
    require,
)
from tractable.distributions.inversion import draw_between
from tractable.distributions.supports import (
    LIMIT,
    Reals,
    Support,
)
from tractable.distributions.uniform import Flat
from tractable.distributions.wrapping import Modified, log_probability, require_proper, scalar_support
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape


class Bounded(Modified):
    """Each bound may be absent, random, or an array in which infinity stands for none."""

    domains = {"lower": LIMIT, "upper": LIMIT}
    keywords = ("lower", "upper")
    lower: Node | None = None
    upper: Node | None = None

    def __init__(
        self,
        base: Distribution,
        lower: Operand | None = None,
        upper: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        scalar_support(self.name, base)
        super().__init__(base, placement, **given_bounds(lower, upper))

    @property
    def fixed_bounds(self) -> tuple[Array, Array]:
        lower = np.array(-math.inf) if self.lower is None else self.lower.value
        return lower, np.array(math.inf) if self.upper is None else self.upper.value

    def _just_below(self, bound: Node) -> Node:
        """The x for which `X > x` means that X is at least `bound`."""
        return ex.ceil(bound) - 1 if self.base.support.discrete else bound


def _tighter(
    own: Node | None, inherited: Node | float | None, upper: bool
) -> tuple[Node | float | None, bool]:
    """The bound that binds, and whether it is certain to lie strictly inside the inherited one."""
    if own is None or inherited is None:
        return inherited if own is None else own, own is not None
    inside = own < inherited if upper else own > inherited
    if ex.provable(inside):
        return own, True
    return (ex.minimum if upper else ex.maximum)(own, inherited), False


class Truncated(Bounded):
    """`base`, given that it lies between the bounds, which are included."""

    def __init__(
        self,
        base: Distribution,
        lower: Operand | None = None,
        upper: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(base, lower, upper, **placement)
        if not base.proper and isinstance(base, Flat | Truncated):  # it has no mass to share out
            self.base = Flat(self.support.lower, self.support.upper)
            self.proper = self.base.proper

    @property
    def support(self) -> Reals:
        whole = scalar_support(self.name, self.base)
        lower, upper = self.lower, self.upper
        if whole.discrete:
            lower, upper = (
                None if lower is None else ex.ceil(lower),
                None if upper is None else ex.floor(upper),
            )
        (low, above), (high, below) = _tighter(lower, whole.lower, False), _tighter(upper, whole.upper, True)
        return type(whole)(low, high, (above or whole.closed[0], below or whole.closed[1]))

    @property
    def _start(self) -> Node | None:
        return None if self.lower is None else self._just_below(self.lower)

    def log_mass(self) -> Node:
        """The log probability that `base` gives to the interval that is kept."""
        return log_probability(self.base, self._start, self.upper) if self.proper else ex.as_node(0)

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        low, high = (ex.as_node(edge) for edge in self.support.edges)
        roomy = low <= high if self.support.discrete else low < high
        for name, bound in self.parameters.items():
            yield require(
                name, bound, roomy, f"such that some values of {self.base.name} lie between the bounds"
            )

    def on_finite_edge(self, x: Node) -> list[Node]:
        kept = Reals(self.lower, self.upper, closed=(True, True))
        return [test & kept.contains(x) for test in self.base.on_finite_edge(x)]

    def log_density(self, x: Node) -> Node:
        return self.base.log_density(x) - self.log_mass()

    def log_cdf(self, x: Node) -> Node:
        return log_probability(self.base, self._start, x) - self.log_mass()

    def log_sf(self, x: Node) -> Node:
        return log_probability(self.base, x, self.upper) - self.log_mass()

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        low, high = (ex.as_node(edge) for edge in self.support.edges)
        if self.support.discrete or self.support.closed[0]:  # an atom at the bound is kept
            low = low - 1 if self.support.discrete else ex.as_node(np.nextafter(low.value, -math.inf))
        return draw_between(self.base, low.value, high.value, rng, size)


class Censored(Bounded):
    """`base`, of which a value at or past a bound tells only that it is at or past that bound."""

    def __init__(
        self,
        base: Distribution,
        lower: Operand | None = None,
        upper: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        require_proper(self.name, base)
        super().__init__(base, lower, upper, **placement)

    @property
    def support(self) -> Support:
        return self.base.support

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        if self.lower is not None and self.upper is not None:
            yield require("upper", self.upper, self.upper > self.lower, "above the lower bound")

    def log_density(self, x: Node) -> Node:
        density = self.base.log_density(x)
        if self.upper is not None:
            beyond = self.base.log_tail(self._just_below(self.upper), upper=True)
            density = ex.where(x >= self.upper, beyond, density)
        if self.lower is not None:
            density = ex.where(x <= self.lower, self.base.log_tail(self.lower, upper=False), density)
        return density

    def observation(self, x: Array) -> Observation:
        """Only limits that are known for every row can censor the replicates too."""
        limits = self.parameters.values()
        if not all(limit.fixed for limit in limits):
            return Observation(self, x, x, has_censored_source=True)
        low, high = self.fixed_bounds
        lower = np.where(x <= low, -math.inf, np.minimum(x, high))
        upper = np.where(x >= high, math.inf, np.maximum(x, low))
        are_known = all(np.isfinite(limit.value).all() for limit in limits)
        return Observation(self if are_known else self.base, lower, upper, has_censored_source=are_known)

    def map_underlying(self, change: Callable[[Distribution], Distribution]) -> Distribution:
        return self.with_base(self.base.map_underlying(change))

    def log_cdf(self, x: Node) -> Node:
        raise InputError("A Censored distribution has atoms at its bounds: truncate or mix before censoring.")

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        low, high = self.fixed_bounds
        if self.support.discrete:
            low, high = np.floor(low), np.ceil(high)
        return np.asarray(np.clip(self.base.draw(rng, size), low, high))
