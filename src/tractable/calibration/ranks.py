"""Where the truth falls among the draws, and whether it falls everywhere equally often.

If the posterior is right, the parameters that made the data are one more draw from it (Cook, Gelman and
Rubin 2006; Talts et al. 2018). The parameters alone cannot tell the posterior from the prior, so the log
likelihood is ranked too (Modrák et al. 2023).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from tractable import expressions as ex
from tractable.checking.sample import Sample
from tractable.expressions import Array
from tractable.graph import Values, joint_log_density
from tractable.results import FittedModel

LEVELS = np.arange(1, 20) / 20
"""Where the distribution of the ranks is held against the uniform."""
TESTS = ("bias", "scale", "shape")


def ranks_of_truth(post: FittedModel, truth: Values, rng: np.random.Generator) -> dict[str, float]:
    """For each reported element, the log likelihood and the log prior."""
    sample, model = Sample.of(post), post.model
    quantities = [model.quantity(name) for name in post.reported]
    densities = [
        joint_log_density([site for site in model.sites if site.is_latent == is_prior])
        for is_prior in (False, True)
    ]
    # In one batch, so that equal arguments give equal values.
    values = {x: np.concatenate([truth[x], sample.values[x]]) for x in sample.values.keys() & truth.keys()}
    *arrays, likelihood, prior = ex.evaluate(
        [*(quantity.node for quantity in quantities), *densities], values, len(sample) + 1
    )
    listed = [x.reshape(len(x), -1)[:, quantity.places] for quantity, x in zip(quantities, arrays)]
    table = np.column_stack([*listed, likelihood, prior])
    names = [element for quantity in quantities for element in quantity.elements]
    ranks = fractional_ranks(table[0], table[1:][nearly_independent(sample, table[1:])], rng)
    return dict(zip([*names, "log likelihood", "log prior"], ranks.tolist()))


def nearly_independent(sample: Sample, series: Array) -> Array:
    """The rows to rank against. Neighbours in a chain and resampled copies would crowd the ranks outwards."""
    if not sample.answer.chains and sample.answer.ancestors is None:
        return np.arange(len(sample))
    found = sample.estimates(series)
    # An effective draw apart, a chain still has a correlation of about 0.14; two apart, of 0.02.
    return sample.spread_rows(max(int(found.ess[~found.constant].min(initial=len(sample)) / 2), 20))


def fractional_ranks(truth: Array, draws: Array, rng: np.random.Generator) -> Array:
    """Spread at random over the truth's own place and its ties: uniform, however many draws there are."""
    tied = np.isclose(draws, truth, rtol=1e-13, atol=0)  # a sum in another order differs by rounding
    below = ((draws < truth) & ~tied).sum(0)
    return np.asarray((below + (tied.sum(0) + 1) * rng.random(len(truth))) / (len(draws) + 1))


class Uniformity(NamedTuple):
    """An entry for each quantity."""

    bias: Array
    """How far the posterior lies above the truth on average, in its own sds."""
    scale: Array
    """Its spread, over the spread of its errors."""
    p: Array
    """A row for each of TESTS."""


def uniformity(ranks: Array) -> Uniformity:
    """Three exact tests of each column. Normal scores see a shift or a stretch sooner than counts do."""
    count, scores = len(ranks), special.ndtri(ranks)
    bias, squares = -scores.mean(0), count * scores.var(0)
    smaller_tails = [
        special.ndtr(-np.abs(bias) * np.sqrt(count)),
        np.minimum(special.chdtr(count - 1, squares), special.chdtrc(count - 1, squares)),
        len(LEVELS) * _binomial_tail(counts_below(ranks), count).min(0),
    ]
    return Uniformity(bias, np.sqrt((count - 1) / squares), np.minimum(2 * np.array(smaller_tails), 1))


def counts_below(ranks: Array) -> Array:
    """Shape (levels, quantities)."""
    return np.array([(ranks <= level).sum(0) for level in LEVELS])


def allowed_counts(count: int, limit: float) -> tuple[Array, Array]:
    """The fewest and the most ranks below each level for which the test of shape gives at least `limit`."""
    passes = 2 * len(LEVELS) * _binomial_tail(np.arange(count + 1), count) >= limit
    return passes.argmax(1), count - passes[:, ::-1].argmax(1)


def _binomial_tail(below: Array, count: int) -> Array:
    levels = LEVELS[:, None]
    return np.asarray(
        np.minimum(special.bdtr(below, count, levels), special.bdtr(count - below, count, 1 - levels))
    )
