"""The log predictive density of an observation given all the others: by weights, or by a refit."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tractable import expressions as ex
from tractable.diagnostics import smooth_weights
from tractable.distributions.supports import Reals
from tractable.expressions import Array, Node
from tractable.frontends.bugs.censoring import IntervalIndicator
from tractable.graph import Model, rows_of
from tractable.workflow import refitting
from tractable.workflow.observations import Observations
from tractable.workflow.sample import Sample, chunks

_LARGEST_SHAPE = 0.7
_LARGEST_REFIT_ERROR = 0.25


class Weighted(NamedTuple):
    """Each has an entry, or a row, for each observation."""

    elpd: Array
    fitted: Array
    """The log predictive density with the observation left in."""
    shape: Array
    is_reliable: Array
    influence: Array
    """The error of `elpd` is, to first order, the mean of this over the draws."""


def by_weights(log_likelihood: Array, efficiency: float) -> Weighted:
    """`log_likelihood` has a row for each draw."""
    count = len(log_likelihood)
    logs = np.ascontiguousarray(log_likelihood.T)
    log_weights, shape = smooth_weights(-logs.T, efficiency)
    log_weight, weights = _mean_and_shares(log_weights.T)
    log_product, products = _mean_and_shares(log_weights.T + logs)
    limit = min(1 - 1 / math.log10(max(efficiency * count, 10)), _LARGEST_SHAPE)
    products -= weights
    return Weighted(log_product - log_weight, _mean_and_shares(logs)[0], shape, shape <= limit, products)


def _mean_and_shares(logs: Array) -> tuple[Array, Array]:
    """For each row, the log of the mean of `exp(logs)`, and those over their mean."""
    peak = logs.max(1, keepdims=True)
    shares = logs - peak
    mean = np.exp(shares, out=shares).mean(1, keepdims=True)
    shares /= mean
    return (peak + np.log(mean))[:, 0], shares


def binding(part: Observations, sample: Sample) -> Array:
    """The observations that wall the posterior in, as the largest does under Uniform(0, theta).

    Without one of them the posterior spreads to where there are no draws, which no weights can show.
    """
    family, support = part.site.distribution, part.site.distribution.support
    if isinstance(family, IntervalIndicator):
        return np.arange(len(part.rows))
    edges = (support.lower, support.upper) if isinstance(support, Reals) else ()
    found = [np.zeros(0, dtype=int)]
    for edge in (edge for edge in edges if isinstance(edge, Node) and edge.symbols):
        room = ex.ravel(ex.absolute(edge - part.site.value))
        found += [sample.take(chunk).evaluate(room).argmin(1) for chunk in chunks(len(sample), room.size)]
    return np.unique(np.concatenate(found))


def by_refit(
    model: Model, part: Observations, which: int, sample: Sample, seed: int
) -> tuple[float, Array, float] | None:
    """The density, the influence of each of the full fit's draws, and the error from the refit's.

    The density is the ratio of the two fits' normalising constants, so it is found from both sets of draws
    by the optimal bridge (Meng and Wong 1996). That holds up for outliers, where a plain mean does not.
    """
    from scipy.optimize import brentq

    post = refitting.refit(part.dropped_from(model, which), seed)
    if post is None:
        return None
    other = Sample.of(post)
    term = rows_of(part.site.guarded_log_density, 0, part.site.batch_shape, part.rows[[which]])
    with_it, without = (np.fmax(its.evaluate(term).ravel(), -np.inf) for its in (sample, other))

    def imbalance(density: float) -> float:
        return float(expit(density - with_it).mean() - expit(without - density).mean())

    low, high = with_it.min() - 50, max(with_it.max(), without.max()) + 50
    if not imbalance(low) < 0 < imbalance(high):
        return None
    density = brentq(imbalance, low, high)
    ours, theirs = expit(density - with_it), expit(without - density)
    influence, error = 1 - ours / ours.mean(), float(other.estimates(theirs / theirs.mean()).mcse[0])
    whole_error = math.hypot(error, sample.estimates(influence).mcse[0])
    return (density, influence, error) if whole_error <= _LARGEST_REFIT_ERROR else None
