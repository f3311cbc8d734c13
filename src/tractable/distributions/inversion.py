"""Quantiles and draws within an interval, for any scalar distribution, from its log tails."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import (
    Distribution,
)
from tractable.expressions import Array, Node, Shape
from tractable.expressions.intervals import HUGE

_NEWTON_STEPS = 12
_REJECTION_ROUNDS = 6


def restricted(distribution: Distribution, size: Shape, chosen: Array | tuple[Any, ...]) -> Distribution:
    """The vector of distributions that `chosen` picks from an array of them with shape `size`."""

    def pick(node: Node, rank: int) -> Node:
        own = node.shape[node.ndim - rank :]
        if node.size == math.prod(own):
            return ex.Constant(node.value.reshape(own))
        return ex.Constant(np.broadcast_to(node.value, size + own)[chosen])

    return distribution.map_parameters(pick)


def _halfway(low: Array, high: Array) -> Array:
    """With as many floating-point numbers on each side, so that 64 halvings find any number."""
    ranks = [np.abs(x).view(np.int64) * np.where(x < 0, -1, 1) for x in (low, high)]
    middle = (ranks[0] >> 1) + (ranks[1] >> 1) + (ranks[0] & ranks[1] & 1)
    return np.asarray(np.copysign(np.abs(middle).view(np.float64), middle))


def quantile(distribution: Distribution, log_tail: Array, upper: bool, low: Array, high: Array) -> Array:
    """The least x in `(low, high]` at which a log tail has reached `log_tail`. All three are vectors."""
    discrete, in_logs = distribution.support.discrete, distribution.support.bounds.low >= 0
    low, high = np.maximum(low, -HUGE), np.minimum(high, HUGE)
    result, active = np.empty(log_tail.shape), np.arange(log_tail.size)
    x, sign = low if upper else high, -1 if upper else 1
    for step in range(_NEWTON_STEPS + 70):
        tail = distribution.log_tail(ex.Constant(x), upper).value
        excess = sign * (tail - log_tail)
        if step:
            low, high = np.where(excess < 0, x, low), np.where(excess < 0, high, x)
        following = _halfway(low, high)
        if discrete:
            following = np.maximum(np.floor(following), low + 1)
        done = (following <= low) | (following >= high)
        result[active] = high
        if not discrete:
            found = np.abs(excess) < 1e-13 * (1 - log_tail)
            result[active[found]], done = x[found], done | found
            if step < _NEWTON_STEPS:
                move = -excess * np.exp(tail - distribution.log_density(ex.Constant(x)).value)
                # Near zero a tail is a power of x, and so is straight in logs.
                newton = x * np.exp(move / x) if in_logs else x + move
                following = np.where((newton > low) & (newton < high), newton, following)
        if done.all():
            break
        distribution = restricted(distribution, done.shape, ~done)
        active, log_tail, low, high, x = (v[~done] for v in (active, log_tail, low, high, following))
    return result


def invert_between(distribution: Distribution, low: Array, high: Array, rng: np.random.Generator) -> Array:
    """One draw from each interval `(low, high]`, by inverting whichever tail is the smaller there."""
    result = np.empty(low.shape)
    on_right = distribution.log_tail(ex.Constant(low), upper=True).value < -math.log(2)
    for upper, chosen in ((True, on_right), (False, ~on_right)):
        if chosen.any():
            part, edges = restricted(distribution, low.shape, chosen), (low[chosen], high[chosen])
            start, stop = (part.log_tail(ex.Constant(edge), upper).value for edge in edges)
            share = rng.random(start.shape)
            target = np.logaddexp(start + np.log1p(-share), stop + np.log(share))
            result[chosen] = quantile(part, target, upper, *edges)
    return result


def draw_between(
    distribution: Distribution, low: Array, high: Array, rng: np.random.Generator, size: Shape
) -> Array:
    """Draws from `(low, high]`: by rejection while that succeeds often, and the rest by inversion."""
    if (found := distribution.draw_between(low, high, rng, size)) is not None:
        return found
    distribution = restricted(distribution, size, np.ones(size, dtype=bool))
    low, high = (np.broadcast_to(edge, size).ravel() for edge in (low, high))
    result, active = np.empty(low.shape), np.arange(low.size)
    for _ in range(_REJECTION_ROUNDS):
        result[active] = x = distribution.draw(rng, active.shape)
        missed = (x <= low) | (x > high)
        if not missed.any():
            return result.reshape(size)
        distribution = restricted(distribution, missed.shape, missed)
        active, low, high = active[missed], low[missed], high[missed]
        if missed.mean() > 0.9:
            break
    result[active] = invert_between(distribution, low, high, rng)
    return result.reshape(size)
