"""The log predictive density of an observation given all the others: by weights, or by a refit.

Pareto-smoothed importance sampling needs no further fit, and its k says when it fails (Vehtari, Simpson,
Gelman, Yao and Gabry 2024). After a refit, the density is a ratio of normalising constants, which bridge
sampling estimates from the draws of both fits (Meng and Wong 1996).
"""

from __future__ import annotations

import contextlib
import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tractable import expressions as ex
from tractable.checking import refitting
from tractable.checking.observations import Observations
from tractable.checking.sample import Sample, chunks
from tractable.diagnostics import smooth_weights
from tractable.distributions.observed import PointMass
from tractable.distributions.supports import Reals
from tractable.errors import InputError, UnreliableError
from tractable.expressions import Array, Node
from tractable.graph import rows_of
from tractable.results import FittedModel

_LARGEST_PARETO_K = 0.7
_LARGEST_BRIDGE_ERROR = 0.25


class PsisEstimate(NamedTuple):
    """Each has an entry, or a row, for each observation."""

    elpd: Array
    pareto_k: Array
    is_reliable: Array
    influence: Array
    """The error of `elpd` is, to first order, the mean of this over the draws."""


class Refitted(NamedTuple):
    elpd: float
    influence: Array | float
    """Of the full fit's draws."""
    error: float
    """From all else."""


def by_weights(logs: Array, efficiency: float) -> PsisEstimate:
    """`logs` are log likelihoods, with a row for each observation."""
    log_weights, pareto_k = smooth_weights(-logs.T, efficiency)
    log_weight, weights = mean_and_shares(log_weights.T)
    log_product, products = mean_and_shares(log_weights.T + logs)
    limit = min(1 - 1 / math.log10(max(efficiency * logs.shape[1], 10)), _LARGEST_PARETO_K)
    products -= weights
    return PsisEstimate(log_product - log_weight, pareto_k, pareto_k <= limit, products)


def mean_and_shares(logs: Array) -> tuple[Array, Array]:
    """For each row, the log of the mean of `exp(logs)`, and those over their mean."""
    peak = logs.max(1, keepdims=True)
    shares = logs - peak
    mean = np.exp(shares, out=shares).mean(1, keepdims=True)
    shares /= mean
    return (peak + np.log(mean))[:, 0], shares


def bounding_support(part: Observations, sample: Sample) -> Array:
    """The observations that bound the posterior's support, as the largest does under Uniform(0, theta).

    Without one of them the posterior spreads to where there are no draws, which no weights can show.
    """
    family, support = part.site.distribution, part.site.distribution.support
    if isinstance(family, PointMass):
        return np.arange(len(part.rows))
    edges = (support.lower, support.upper) if isinstance(support, Reals) else ()
    found = [np.zeros(0, dtype=int)]
    for edge in (edge for edge in edges if isinstance(edge, Node) and edge.symbols):
        distance = ex.ravel(ex.absolute(edge - part.site.value))
        found += [
            sample.take(chunk).evaluate(distance).argmin(1) for chunk in chunks(len(sample), distance.size)
        ]
    return np.unique(np.concatenate(found))


def by_refit(post: FittedModel, part: Observations, which: int, seed: int) -> Refitted | None:
    """The density is the ratio of the two fits' normalising constants."""
    other = refitting.refit(part.dropped_from(post.model, which), seed)
    if other is None:
        return None
    term = rows_of(part.site.guarded_log_density, 0, part.site.batch_shape, part.rows[[which]])
    if found := _bridged(term, Sample.of(post), Sample.of(other)):
        return found
    with contextlib.suppress(InputError, UnreliableError):  # the posteriors are too far apart for a bridge
        if (whole := post.log_evidence) and (rest := other.log_evidence):
            return Refitted(whole.value - rest.value, 0.0, math.hypot(whole.error, rest.error))
    return None


def _bridged(term: Node, full: Sample, reduced: Sample) -> Refitted | None:
    """By the optimal bridge (Meng and Wong 1996), which holds up for outliers where a plain mean does not."""
    from scipy.optimize import brentq

    with_it, without = (np.fmax(its.evaluate(term).ravel(), -np.inf) for its in (full, reduced))

    def imbalance(density: float) -> float:
        return float(expit(density - with_it).mean() - expit(without - density).mean())

    low, high = with_it.min() - 50, max(with_it.max(), without.max()) + 50
    if not imbalance(low) < 0 < imbalance(high):
        return None
    density = brentq(imbalance, low, high)
    ours, theirs = (shares / shares.mean() for shares in (expit(density - with_it), expit(without - density)))
    our_error, their_error = float(full.estimates(ours).mcse[0]), float(reduced.estimates(theirs).mcse[0])
    is_sound = math.hypot(our_error, their_error) <= _LARGEST_BRIDGE_ERROR
    return Refitted(density, 1 - ours, their_error) if is_sound else None
