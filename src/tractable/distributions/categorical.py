"""Choices among a few categories."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions import draws
from tractable.distributions.base import (
    Distribution,
    Placement,
    Requirement,
    derived,
    one_of,
)
from tractable.distributions.counts import Enumerated
from tractable.distributions.supports import (
    COUNT,
    NONNEGATIVE,
    REAL,
    SIMPLEX,
    Counts,
    Each,
    Increasing,
    Integers,
)
from tractable.expressions import Array, Node, Operand, Shape

_WEIGHTS = Each(NONNEGATIVE)


class Choice(Distribution):
    """Categories are chosen in proportion to `p`, which must sum to one only if it was typed in as such."""

    p: Node
    _normalised = False

    def _choose(self, placement: Placement, name: str, value: Node, **others: Operand) -> None:
        self._normalised = name == "p" and value.fixed
        Distribution.__init__(self, placement, **others, **{"p" if name == "weights" else name: value})

    @property
    def log_probabilities(self) -> Node:
        return ex.log(self.p) - ex.log(ex.sum_over(self.p, -1))[..., None]

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        if self._normalised:
            yield Requirement("p", self.p, SIMPLEX.contains(self.p), SIMPLEX.rule)
        elif "p" in vars(self):
            yield Requirement("p", self.p, ex.sum_over(self.p, -1) > 0, "a vector with a positive element")


class Categorical(Choice, Enumerated):
    """One of the categories `first`, `first + 1` and so on."""

    domains = {"p": _WEIGHTS, "logits": Each(REAL)}
    keywords = ("logits",)
    p = derived(lambda self: ex.exp(self.log_probabilities))
    logits: Node

    def __init__(
        self,
        p: Operand | None = None,
        *,
        logits: Operand | None = None,
        weights: Operand | None = None,
        first: int = 0,
        **placement: Unpack[Placement],
    ) -> None:
        self.first = first
        self._choose(placement, *one_of(self.name, p=p, logits=logits, weights=weights))

    @property
    def support(self) -> Integers:
        return Integers(self.first, self.first + self.p.shape[-1] - 1)

    @property
    def log_probabilities(self) -> Node:
        return super().log_probabilities if "p" in vars(self) else ex.log_softmax(self.logits)

    def log_density(self, x: Node) -> Node:
        if "p" in vars(self):
            return ex.select(ex.log(self.p), x - self.first) - ex.log(ex.sum_over(self.p, -1))
        return ex.select(self.logits, x - self.first) - ex.logsumexp(self.logits, -1)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.category(rng, self.p.value, size) + float(self.first)

    def _arguments(self) -> list[str]:
        return super()._arguments() + [f"first={self.first}"] * bool(self.first)


class Multinomial(Choice):
    """How often each category comes up in `n` choices."""

    domains = {"n": COUNT, "p": _WEIGHTS}
    n: Node

    def __init__(
        self,
        n: Operand,
        p: Operand | None = None,
        *,
        weights: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        self._choose(placement, *one_of(self.name, p=p, weights=weights), n=n)

    @property
    def support(self) -> Counts:
        return Counts(COUNT, self.n)

    @property
    def event_shape(self) -> Shape:
        return self.p.shape[-1:]

    def log_density(self, x: Node) -> Node:
        kernel = ex.sum_over(ex.weigh(x, ex.log(self.p)), -1) - self.n * ex.log(ex.sum_over(self.p, -1))
        return kernel + (ex.gammaln(self.n + 1) - ex.sum_over(ex.gammaln(x + 1), -1))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        p = self.p.value / self.p.value.sum(axis=-1, keepdims=True)
        return rng.multinomial(np.broadcast_to(self.n.value.astype(np.int64), size), p, size).astype(float)

    def moments(self) -> tuple[Node, Node]:
        p = ex.exp(self.log_probabilities)
        return self.n[..., None] * p, self.n[..., None] * p * (1 - p)


class OrderedLogistic(Enumerated):
    """How many of the `cutpoints` lie below `predictor` plus standard logistic noise, plus `first`."""

    domains = {"predictor": REAL, "cutpoints": Increasing(REAL)}
    predictor: Node
    cutpoints: Node

    def __init__(
        self, predictor: Operand, cutpoints: Operand, *, first: int = 0, **placement: Unpack[Placement]
    ) -> None:
        self.first = first
        super().__init__(placement, predictor=predictor, cutpoints=cutpoints)

    @property
    def support(self) -> Integers:
        return Integers(self.first, self.first + self.cutpoints.shape[-1])

    @property
    def _edges(self) -> Node:
        end = np.full((*self.cutpoints.shape[:-1], 1), math.inf)
        return ex.concatenate([-end, self.cutpoints, end], -1)

    def _end(self, x: Node) -> Node:
        """The upper edge of a category."""
        return ex.select(self._edges, x + (1 - self.first))

    def probability(self, category: int) -> Node:
        """Far cheaper than the density, but with only absolute precision."""
        edges, last, category = self.cutpoints, self.cutpoints.shape[-1], category - self.first
        if category == last:
            return self._noise_cdf(self.predictor - edges[..., -1])
        below = self._noise_cdf(edges[..., category] - self.predictor)
        return below - self._noise_cdf(edges[..., category - 1] - self.predictor) if category else below

    def _noise_cdf(self, x: Node) -> Node:
        return ex.expit(x)

    def log_density(self, x: Node) -> Node:
        # The difference of two logistic functions factors into three terms, none of which cancels.
        width = ex.log1mexp(self._edges[..., :-1] - self._edges[..., 1:])
        return self.log_cdf(x) + self.log_sf(x - 1) + ex.select(width, x - self.first)

    def log_cdf(self, x: Node) -> Node:
        return -ex.softplus(self.predictor - self._end(x))

    def log_sf(self, x: Node) -> Node:
        return -ex.softplus(self._end(x) - self.predictor)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        latent = self.predictor.value + rng.logistic(size=size)
        return np.asarray((self.cutpoints.value < latent[..., None]).sum(axis=-1) + self.first, dtype=float)

    def _arguments(self) -> list[str]:
        return super()._arguments() + [f"first={self.first}"] * bool(self.first)
