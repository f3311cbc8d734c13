"""Counts of events, and of successes and failures in repeated trials."""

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
    may_equal,
    off_zero,
    one_of,
)
from tractable.distributions.beta import Beta
from tractable.distributions.supports import (
    COUNT,
    NONNEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    Integers,
    Reals,
)
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape

_ATTAINABLE = Reals(0, 1, closed=(False, True))


def log_choose(n: Node, k: Node) -> Node:
    return -ex.log1p(n) - ex.log_beta(n - k + 1, k + 1)


class Poisson(Distribution):
    """With mean `rate`."""

    domains = {"rate": NONNEGATIVE}
    support = COUNT
    rate: Node

    def __init__(self, rate: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, rate=rate)

    def log_density(self, x: Node) -> Node:
        return ex.weigh(x, ex.log(self.rate)) - self.rate - ex.gammaln(x + 1)

    def log_cdf(self, x: Node) -> Node:
        return ex.log_gammaincc(x + 1, ex.log(self.rate))

    def log_sf(self, x: Node) -> Node:
        return ex.log_gammainc(x + 1, ex.log(self.rate))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.poisson(rng, self.rate.value, size)

    def moments(self) -> tuple[Node, Node]:
        return self.rate, self.rate


class Trials(Distribution):
    """Each trial succeeds with probability `p`.

    Where the odds were given in its place they are kept, because a `p` near one has lost its digits.
    """

    p: Node = derived(lambda self: ex.expit(self.logit))
    logit: Node = derived(lambda self: ex.logit(self.p))

    @property
    def log_p(self) -> Node:
        return ex.log(self.p) if "p" in vars(self) else -ex.softplus(-self.logit)

    @property
    def log_q(self) -> Node:
        """`log(1 - p)`."""
        return ex.log1m(self.p) if "p" in vars(self) else -ex.softplus(self.logit)

    def _log_sequence(self, successes: Node, failures: Node) -> Node:
        """The log probability of these outcomes in one given order."""
        return ex.weigh(successes, self.log_p) + ex.weigh(failures, self.log_q)


class Binomial(Trials):
    """The successes in `n` trials."""

    domains = {"n": COUNT, "p": PROBABILITY, "logit": REAL}
    keywords = ("logit",)
    n: Node

    def __init__(
        self,
        n: Operand,
        p: Operand | None = None,
        *,
        logit: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        name, chance = one_of(self.name, p=p, logit=logit)
        super().__init__(placement, n=n, **{name: chance})

    @property
    def support(self) -> Integers:
        return Integers(0, self.n)

    def log_density(self, x: Node) -> Node:
        return self._log_sequence(x, self.n - x) + log_choose(self.n, x)

    def log_cdf(self, x: Node) -> Node:
        return ex.where(x < self.n, ex.log_betainc(self.n - x, x + 1, -self.logit), 0)

    def log_sf(self, x: Node) -> Node:
        return ex.where(x < self.n, ex.log_betainc(x + 1, self.n - x, self.logit), -math.inf)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.binomial(rng, self.n.value, self.p.value, size)

    def moments(self) -> tuple[Node, Node]:
        return self.n * self.p, self.n * self.p * ex.exp(self.log_q)


class Bernoulli(Binomial):
    """One with probability `p`, and otherwise zero."""

    domains = {"p": PROBABILITY, "logit": REAL}
    n = ex.as_node(1)

    def __init__(
        self, p: Operand | None = None, *, logit: Operand | None = None, **placement: Unpack[Placement]
    ) -> None:
        name, chance = one_of(self.name, p=p, logit=logit)
        Distribution.__init__(self, placement, **{name: chance})

    def log_density(self, x: Node) -> Node:
        return self._log_sequence(x, 1 - x)


class NegativeBinomial(Trials):
    """The failures before `size` successes. The variance is `mean + mean**2 / size`."""

    domains = {"mean": NONNEGATIVE, "p": _ATTAINABLE, "size": POSITIVE}
    keywords = ("mean", "p", "size")
    support = COUNT
    size: Node
    mean: Node = derived(lambda self: self.size * ex.exp(self.log_q - self.log_p))
    logit = derived(
        lambda self: ex.logit(self.p) if "p" in vars(self) else ex.log(self._successes) - ex.log(self.mean)
    )

    def __init__(
        self,
        *,
        mean: Operand | None = None,
        p: Operand | None = None,
        size: Operand,
        **placement: Unpack[Placement],
    ) -> None:
        name, value = one_of(self.name, mean=mean, p=p)
        super().__init__(placement, size=size, **{name: value})

    def requirements(self) -> Iterator[Requirement]:
        for requirement in super().requirements():
            if requirement.parameter == "size" and "p" in vars(self):  # as in R, a size of 0 gives 0
                requirement = requirement._replace(
                    holds=NONNEGATIVE.contains(self.size), rule=NONNEGATIVE.rule
                )
            yield requirement

    @property
    def _successes(self) -> Node:
        """At a given mean, a growing size reaches the Poisson distribution."""
        return self.size if "p" in vars(self) else ex.capped(self.size)

    def log_density(self, x: Node) -> Node:
        size = off_zero(self._successes)
        density = self._log_sequence(size, x) + ex.log_rising(size, x) - ex.gammaln(x + 1)
        return (
            ex.where(ex.equal(self.size, 0) & (x > 0), -math.inf, density)
            if may_equal(self.size, 0)
            else density
        )

    def log_cdf(self, x: Node) -> Node:
        return ex.log_betainc(off_zero(self._successes), x + 1, self.logit)

    def log_sf(self, x: Node) -> Node:
        return ex.log_betainc(x + 1, off_zero(self._successes), -self.logit)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        log_rate = draws.log_gamma(rng, self._successes.value, size) - self.logit.value
        return draws.poisson(rng, draws.positive(log_rate), size)

    def moments(self) -> tuple[Node, Node]:
        return self.mean, self.mean / self.p


class Geometric(Trials):
    """The trials up to and including the first success, so it starts at one."""

    domains = {"p": _ATTAINABLE}
    support = Integers(1)

    def __init__(self, p: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, p=p)

    def log_density(self, x: Node) -> Node:
        return self.log_p + ex.weigh(x - 1, self.log_q)

    def log_cdf(self, x: Node) -> Node:
        return ex.log1mexp(self.log_sf(x))

    def log_sf(self, x: Node) -> Node:
        return x * self.log_q

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.asarray(np.floor(rng.standard_exponential(size) / -self.log_q.value) + 1)

    def moments(self) -> tuple[Node, Node]:
        return 1 / self.p, (1 - self.p) / ex.square(self.p)


class Enumerated(Distribution):
    """A finite distribution whose tails and moments are sums over its values."""

    def _table(self) -> tuple[Node, Node]:
        """Every value, and their log probabilities along a new last axis."""
        low, high = self.support.bounds
        if high >= ex.intervals.HUGE:
            raise InputError(f"{self.name} needs a known largest value to be truncated or censored.")
        values = ex.as_node(np.arange(low, high + 1))
        spread = self.map_parameters(lambda node, rank: node[(..., None, *[slice(None)] * rank)])
        return values, ex.where(spread.support.contains(values), spread.log_density(values), -math.inf)

    def log_cdf(self, x: Node) -> Node:
        values, logs = self._table()
        return ex.logsumexp(ex.where(values <= x[..., None], logs, -math.inf), -1)

    def log_sf(self, x: Node) -> Node:
        values, logs = self._table()
        return ex.logsumexp(ex.where(values > x[..., None], logs, -math.inf), -1)

    def moments(self) -> tuple[Node, Node]:
        values, logs = self._table()
        mean = ex.sum_over(ex.exp(logs) * values, -1)
        return mean, ex.sum_over(ex.exp(logs) * ex.square(values - mean[..., None]), -1)


class BetaBinomial(Enumerated):
    """`Binomial(n, p)` with `p` drawn from `Beta(a, b)`."""

    domains = {"n": COUNT, "a": POSITIVE, "b": POSITIVE}
    n: Node
    a: Node
    b: Node

    def __init__(self, n: Operand, a: Operand, b: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, n=n, a=a, b=b)

    @property
    def support(self) -> Integers:
        return Integers(0, self.n)

    def log_density(self, x: Node) -> Node:
        n, a, b = self.n, self.a, self.b
        return ex.log_rising(a, x) + ex.log_rising(b, n - x) - ex.log_rising(a + b, n) + log_choose(n, x)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return draws.binomial(
            rng, self.n.value, np.exp(draws.log_beta(rng, self.a.value, self.b.value, size)), size
        )

    def moments(self) -> tuple[Node, Node]:
        mean, variance = Beta(self.a, self.b).moments()
        return self.n * mean, self.n * (self.a + self.b + self.n) * variance
