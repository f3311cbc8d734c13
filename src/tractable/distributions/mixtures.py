"""Distributions that choose at random where each value comes from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Self, Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import (
    Distribution,
    Placement,
    Requirement,
    log_density_anywhere,
)
from tractable.distributions.inversion import restricted
from tractable.distributions.supports import (
    PROBABILITY,
    SIMPLEX,
    Reals,
    Support,
)
from tractable.distributions.wrapping import Modified, require_proper, scalar_support
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape


def _hull(supports: Sequence[Reals]) -> Reals:
    """The smallest interval that holds them all."""
    lowers = [support.lower for support in supports if support.lower is not None]
    uppers = [support.upper for support in supports if support.upper is not None]
    low = reduce(ex.minimum, map(ex.as_node, lowers)) if len(lowers) == len(supports) else None
    high = reduce(ex.maximum, map(ex.as_node, uppers)) if len(uppers) == len(supports) else None
    closed = any(support.closed[0] for support in supports), any(support.closed[1] for support in supports)
    return type(supports[0])(low, high, closed)


def _split(batched: Distribution, count: int) -> list[Distribution]:
    """One distribution for each position along the last batch axis."""
    if batched.batch_shape[-1:] not in ((), (1,), (count,)):
        raise InputError(f"Mixture has {count} weights, but {batched.batch_shape[-1]} components.")

    def component(k: int) -> Distribution:
        return batched.map_parameters(
            lambda node, rank: (
                node[(..., k % node.shape[-rank - 1], *[slice(None)] * rank)] if node.ndim > rank else node
            )
        )

    return [component(k) for k in range(count)]


class Mixture(Distribution):
    """`components` is a list of distributions, or one whose last batch axis runs over them."""

    domains = {"weights": SIMPLEX}
    weights: Node

    def __init__(
        self,
        weights: Operand,
        components: Distribution | Sequence[Distribution],
        **placement: Unpack[Placement],
    ) -> None:
        count = math.prod(ex.as_node(weights).shape[-1:])
        if isinstance(components, Distribution):
            components = _split(components, count)
        if not isinstance(components, Sequence):
            raise InputError(f"The components of Mixture must be distributions, not {components!r}.")
        for component in components:
            require_proper(self.name, component)
        self.components = tuple(components)
        super().__init__(placement, weights=weights)
        if len(components) != count:
            raise InputError(f"Mixture has {count} weights, but {len(components)} components.")
        first = components[0]
        for other in components[1:]:
            if type(other.support) is not type(first.support) or other.event_shape != first.event_shape:
                raise InputError(
                    f"Mixture cannot mix {first!r} with {other!r}: their values are of different kinds."
                )

    @property
    def support(self) -> Support:
        supports = [component.support for component in self.components]
        scalars = [support for support in supports if isinstance(support, Reals)]
        return _hull(scalars) if scalars and len(set(scalars)) > 1 else supports[0]

    @property
    def event_shape(self) -> Shape:
        return self.components[0].event_shape

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        for component in self.components:
            yield from component.requirements()

    def map_parameters(self, change: Callable[[Node, int], Node]) -> Self:
        changed = super().map_parameters(change)
        changed.components = tuple(component.map_parameters(change) for component in self.components)
        return changed

    def _mixed(self, logs: Sequence[Node]) -> Node:
        terms = [ex.log(self.weights)[..., k] + log for k, log in enumerate(logs)]
        return reduce(ex.logaddexp, terms) if len(terms) < 3 else ex.logsumexp(ex.stack(terms, -1), -1)

    def on_finite_edge(self, x: Node) -> list[Node]:
        return [test for component in self.components for test in component.on_finite_edge(x)]

    def log_density(self, x: Node) -> Node:
        whole = None if self.on_finite_edge(x) else self.support
        return self._mixed(
            [
                part.log_density(x) if part.support == whole else log_density_anywhere(part, x)
                for part in self.components
            ]
        )

    def log_cdf(self, x: Node) -> Node:
        return self._mixed([component.log_tail(x, upper=False) for component in self.components])

    def log_sf(self, x: Node) -> Node:
        return self._mixed([component.log_tail(x, upper=True) for component in self.components])

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        chosen = draws.category(rng, self.weights.value, size)
        result = np.empty(size + self.event_shape)
        for k, component in enumerate(self.components):
            if count := int((chosen == k).sum()):
                result[chosen == k] = restricted(component, size, chosen == k).draw(rng, (count,))
        return result

    def moments(self) -> tuple[Node, Node] | None:
        known = [moments for component in self.components if (moments := component.moments())]
        if len(known) < len(self.components):
            return None
        weights = [self.weights[(..., k, *[None] * len(self.event_shape))] for k in range(len(known))]
        mean = ex.as_node(sum(ex.weigh(w, centre) for w, (centre, _) in zip(weights, known)))
        spreads = (
            ex.weigh(w, variance + ex.square(centre - mean)) for w, (centre, variance) in zip(weights, known)
        )
        return mean, ex.as_node(sum(spreads))

    def _arguments(self) -> list[str]:
        return [*super()._arguments(), repr(list(self.components))]


class ZeroInflated(Modified):
    """Zero with probability `zero_probability`, and otherwise `base`, which may give zeros too."""

    domains = {"zero_probability": PROBABILITY}
    keywords = ("zero_probability",)
    zero_probability: Node

    def __init__(
        self, base: Distribution, *, zero_probability: Operand, **placement: Unpack[Placement]
    ) -> None:
        require_proper(self.name, base)
        if scalar_support(self.name, base).bounds.low < 0:
            raise InputError(
                f"{self.name} needs a distribution with no negative values, which {base.name} is not."
            )
        super().__init__(base, placement, zero_probability=zero_probability)

    @property
    def support(self) -> Reals:
        whole = scalar_support(self.name, self.base)
        return type(whole)(0, whole.upper, (True, whole.closed[1]))

    def log_density(self, x: Node) -> Node:
        extra, rest = ex.log(self.zero_probability), ex.log1m(self.zero_probability)
        ordinary = rest + log_density_anywhere(self.base, x)
        return ex.where(
            ex.equal(x, 0), ex.logaddexp(extra, ordinary) if self.support.discrete else extra, ordinary
        )

    def log_cdf(self, x: Node) -> Node:
        if not self.support.discrete:
            raise InputError(f"{self!r} has an atom at zero: truncate or censor before adding the zeros.")
        ordinary = ex.log1m(self.zero_probability) + self.base.log_tail(x, upper=False)
        return ex.logaddexp(ex.log(self.zero_probability), ordinary)

    def log_sf(self, x: Node) -> Node:
        if not self.support.discrete:
            return super().log_sf(x)
        return ex.log1m(self.zero_probability) + self.base.log_tail(x, upper=True)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.where(rng.random(size) < self.zero_probability.value, 0.0, self.base.draw(rng, size))

    def moments(self) -> tuple[Node, Node] | None:
        if (moments := self.base.moments()) is None:
            return None
        (mean, variance), rest = moments, 1 - self.zero_probability
        return rest * mean, rest * (variance + self.zero_probability * ex.square(mean))
