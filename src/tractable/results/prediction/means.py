"""The mean of a distribution of single numbers that has no formula for it, such as a truncated one."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from tractable import expressions as ex
from tractable.distributions import Censored, Normal, Truncated
from tractable.distributions.base import Distribution
from tractable.distributions.inversion import quantile, restricted
from tractable.distributions.supports import Reals
from tractable.expressions import Array, Shape

_SCORES = 32
_LOG_NEGLIGIBLE = math.log(1e-12)
_MOST_TERMS = 400


def is_scalar(distribution: Distribution) -> bool:
    return distribution.proper and isinstance(distribution.support, Reals)


def numerical_mean(distribution: Distribution, size: Shape) -> Array:
    """The parameters are fixed, and broadcast to `size`. NaN where they are invalid, or there is no mean."""
    is_valid = np.ones(size, dtype=bool)
    for requirement in distribution.requirements():
        is_valid &= requirement.holds.value
    means = np.full(size, np.nan)
    if count := int(is_valid.sum()):
        with np.errstate(all="ignore"):
            means[is_valid] = _mean(restricted(distribution, size, is_valid), count)
    return means


def _mean(distribution: Distribution, count: int) -> Array:
    if isinstance(distribution, Censored):
        return _censored(distribution, count)
    low, high = edges(distribution, count)
    if isinstance(distribution, Truncated) and (mean := _by_formula(distribution, low, high)) is not None:
        return mean
    mean = _summed(distribution, low, high) if distribution.support.discrete else None
    mean = _integrated(distribution, low, high) if mean is None else mean
    if isinstance(distribution, Truncated) and (moments := distribution.base.moments()):
        return np.where(np.isfinite(moments[0].value) | np.isfinite(high - low), mean, np.nan)
    return mean


def edges(distribution: Distribution, count: int) -> tuple[Array, Array]:
    """All values lie in `(low, high]`."""
    support = distribution.support
    assert isinstance(support, Reals)
    low, high = (np.broadcast_to(ex.as_node(edge).value, count).astype(float) for edge in support.edges)
    return low - support.discrete, high


def _by_formula(distribution: Truncated, low: Array, high: Array) -> Array | None:
    """For a normal, and for counts that lack only their first few values."""
    base, log_mass = distribution.base, distribution.log_mass().value
    if type(base) is Normal:
        loc, scale = base.loc.value, base.scale.value
        start, end = (np.exp(-0.5 * ((edge - loc) / scale) ** 2 - log_mass) for edge in (low, high))
        return np.asarray(loc + scale * (start - end) / math.sqrt(2 * math.pi))
    is_cut_below = base.support.discrete and distribution.upper is None and base.support.bounds.low >= 0
    if is_cut_below and low.max() < _MOST_TERMS and np.min(log_mass) > -14 and (moments := base.moments()):
        lost = sum(
            np.where(k <= low, k * np.exp(base.guarded_log_density(ex.as_node(k)).value), 0)
            for k in range(int(low.max()) + 1)
        )
        return np.asarray((moments[0].value - lost) / np.exp(log_mass))
    return None


def _integrated(distribution: Distribution, low: Array, high: Array) -> Array:
    """As a function of its normal score a quantile is smooth, so Gauss-Hermite quadrature serves."""
    scores, weights = special.roots_hermitenorm(_SCORES)
    log_tails, weights = special.log_ndtr(-abs(scores)), weights / weights.sum()

    def total(nodes: Array, low: Array, high: Array) -> Array | float:
        """Each quantile bounds the search for its neighbours."""
        if not nodes.size:
            return 0
        node = nodes[middle := nodes.size // 2]
        x = quantile(distribution, np.full(low.shape, log_tails[node]), scores[node] > 0, low, high)
        below = total(nodes[:middle], low, x)
        above = total(nodes[middle + 1 :], x - distribution.support.discrete, high)
        return np.asarray(weights[node] * x + below + above)

    return np.asarray(total(np.flatnonzero(log_tails > _LOG_NEGLIGIBLE), low, high))


def _summed(distribution: Distribution, low: Array, high: Array) -> Array | None:
    """None if the counts spread so widely that they may as well be continuous."""
    log_tail = np.full(low.shape, _LOG_NEGLIGIBLE)
    first, last = (quantile(distribution, log_tail, upper, low, high) for upper in (False, True))
    if not (terms := (last - first).max() + 1) <= _MOST_TERMS:
        return None
    total = np.zeros(low.shape)
    for step in range(int(terms)):
        total += (first + step) * np.exp(distribution.guarded_log_density(ex.Constant(first + step)).value)
    return total


def _censored(distribution: Censored, count: int) -> Array:
    """The mean between the limits, and the mass that is piled up at each."""
    base, total = distribution.base, np.zeros(count)
    lower, upper = distribution.lower, distribution.upper
    if base.support.discrete:
        lower, upper = None if lower is None else ex.floor(lower), None if upper is None else ex.ceil(upper)
    for limit, is_upper in ((lower, False), (upper, True)):
        if limit is not None:
            below = limit - 1 if base.support.discrete and not is_upper else limit
            mass = np.exp(base.log_tail(below, is_upper).value)
            total += np.where(mass > 0, mass * limit.value, 0)
    inner = Truncated(base, lower, upper)
    mass = np.broadcast_to(np.exp(inner.log_mass().value), count)
    return total + np.where(mass > 0, mass * numerical_mean(inner, (count,)), 0)
