"""Random variates that NumPy lacks, or that it lets underflow or refuses to make."""

from __future__ import annotations

import numpy as np

from tractable.expressions import Array, Shape
from tractable.expressions.intervals import BELOW_ONE, HUGE, TINY

_LARGEST_POISSON_RATE = 1e12  # beyond it NumPy's test loses its digits, and the skewness is under 1e-6


def positive(logs: Array) -> Array:
    """`exp(logs)`, kept off zero and infinity."""
    return np.asarray(np.clip(np.exp(logs), TINY, HUGE))


def open_unit(logs: Array) -> Array:
    """`exp(logs)`, kept off zero and one."""
    return np.asarray(np.clip(np.exp(logs), TINY, BELOW_ONE))


def log_gamma(rng: np.random.Generator, alpha: Array | float, size: Shape) -> Array:
    """Logs of standard gamma variates, which a small shape spreads over thousands of units."""
    if np.all(alpha >= 1):
        return np.asarray(np.log(rng.standard_gamma(alpha, size)))
    boost = np.minimum(rng.standard_exponential(size) / alpha, HUGE)
    return np.asarray(np.log(rng.standard_gamma(alpha + 1, size)) - boost)


def log_beta(rng: np.random.Generator, a: Array, b: Array, size: Shape) -> Array:
    return np.asarray(-np.logaddexp(0, log_gamma(rng, b, size) - log_gamma(rng, a, size)))


def t_multiplier(rng: np.random.Generator, df: Array, size: Shape) -> Array:
    """What turns a normal variate into Student's."""
    return positive(0.5 * (np.log(df / 2) - log_gamma(rng, df / 2, size)))


def poisson(rng: np.random.Generator, rate: Array, size: Shape) -> Array:
    large = rate > _LARGEST_POISSON_RATE
    counts = rng.poisson(np.where(large, 0, rate), size).astype(float)
    return np.where(large, np.rint(rng.normal(rate, np.sqrt(rate), size)), counts) if large.any() else counts


def binomial(rng: np.random.Generator, n: Array, p: Array, size: Shape) -> Array:
    return np.asarray(rng.binomial(n.astype(np.int64), p, size), dtype=float)


def category(rng: np.random.Generator, weights: Array, size: Shape) -> Array:
    """Positions along the last axis, in proportion to the weights."""
    totals = weights.cumsum(axis=-1)
    levels = rng.random(size) * totals[..., -1]
    if totals.ndim == 1:
        return np.asarray(np.searchsorted(totals[:-1], levels, side="right"))
    return np.asarray((totals[..., :-1] <= levels[..., None]).sum(axis=-1))
