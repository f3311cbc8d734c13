"""The generalised Pareto distribution, which describes excesses over a high threshold.

Its shape k says which moments exist: those of order below 1 / k. The fit is the posterior mean of
Zhang and Stephens (2009), with the tail length and the weak prior of Vehtari, Simpson, Gelman, Yao
and Gabry (2024), "Pareto smoothed importance sampling".
"""

import math

import numpy as np
from scipy.special import exprel

from tractable.diagnostics.blocks import Floats, blocks

_PRIOR_SHAPE, _PRIOR_DRAWS = 0.5, 10


def tail_length(draws: int, efficiency: float = 1.0) -> int:
    """How many of the largest draws make up the tail: more, if each is worth only part of a draw."""
    return math.ceil(min(draws / 5, 3 * math.sqrt(draws / efficiency)))


def excesses(largest: Floats) -> Floats:
    """Excesses of sorted, non-negative rows over their first value. Ties, up to rounding, give 0."""
    cutoff = largest[:, :1]
    excess = largest[:, 1:] - cutoff
    return np.where(excess > 1e-9 * cutoff, excess, 0.0)


def fit(excess: Floats) -> tuple[Floats, Floats]:
    """Shape and scale for each sorted row of excesses, from its positive values (it must have one)."""
    rows, length = excess.shape
    points = 30 + math.isqrt(length)
    grid = (np.sqrt(points / (np.arange(points) + 0.5)) - 1) / 3
    shape, scale = np.empty(rows), np.empty(rows)
    for block in blocks(rows, points * length):
        largest = excess[block, -1]
        x = excess[block] / largest[:, None]
        count = np.maximum(np.count_nonzero(x, axis=1), 1)
        quartile = x[np.arange(len(x)), length - count + np.maximum((count + 2) // 4 - 1, 0)]
        # Given the ratio of shape to scale, the best shape has a closed form, in which zeros add nothing.
        ratios = grid / np.maximum(quartile, 1e-200)[:, None] - 1
        ratios[ratios == 0] = 1e-12
        shapes = np.log1p(ratios[:, :, None] * x[:, None, :]).sum(axis=2) / count[:, None]
        profile = count[:, None] * (np.log(ratios / shapes) - shapes)
        weights = np.exp(profile - profile.max(axis=1, keepdims=True))
        ratio = np.vecdot(weights, ratios) / weights.sum(axis=1)
        fitted = np.log1p(ratio[:, None] * x).sum(axis=1) / count
        scale[block] = fitted / ratio * largest
        shape[block] = (count * fitted + _PRIOR_DRAWS * _PRIOR_SHAPE) / (count + _PRIOR_DRAWS)
    return shape, scale


def quantile(probability: Floats, shape: Floats, scale: Floats) -> Floats:
    """The quantile function, in a form that holds at a shape of zero too."""
    exponential = -np.log1p(-probability)
    return np.asarray(scale * exponential * exprel(shape * exponential))
