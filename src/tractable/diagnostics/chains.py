"""Have Markov chains converged, and how many independent draws are they worth?

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-normalization,
folding, and localization: an improved R-hat for assessing convergence of MCMC". They serve as a
stopping rule, so they are computed for a block of quantities at once and, after ranking, in float32.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri

from tractable.diagnostics.autocorrelation import effective_size, split_means
from tractable.diagnostics.blocks import Floats, blocks
from tractable.diagnostics.ranks import normal_scores

_TAIL = 0.05
_FALSE_ALARMS = 0.01
# Antithetic chains, as from Hamiltonian methods, mix more slowly once folded than their ESS suggests.
_FOLDING_MARGIN = 0.5


@dataclass(frozen=True)
class ChainSummary:
    """Diagnostics of Markov chains, one value for each quantity."""

    ess: Floats
    """The smaller of the bulk and tail ESS; for a discrete quantity, the ESS of the mean."""
    mean_ess: Floats
    """What divides the variance to give the squared Monte Carlo error of the mean."""
    rhat: Floats
    """The larger of the rank-normalised and the folded split R-hat."""


def chain_summary(draws: ArrayLike) -> ChainSummary:
    """Diagnose draws of shape (chains, n, k), where n is at least 4.

    A constant has an ESS of chains * n and an R-hat of 1. Any other quantity with a draw that is not
    finite has an ESS of 0 and an infinite R-hat.
    """
    draws = _as_chains(draws)
    chains = len(draws)
    ess, varying = _screen(draws)
    of_mean, rhat = ess.copy(), np.where(ess > 0, 1.0, np.inf)
    # Ranks and folding only shift and stretch an indicator, so the many of a latent state need no sorting.
    is_binary = np.asarray(np.isin(draws[0, :8, varying], (0, 1)).all(1))
    suspects = draws[..., varying[is_binary]]
    is_binary[is_binary] = ((suspects == 0) | (suspects == 1)).all((0, 1))
    for columns, rows in _interleaved(draws, varying[is_binary]):
        scores = _standardised(rows)
        rhat[columns] = _split_rhat(scores, chains)
        ess[columns] = of_mean[columns] = effective_size(scores, chains)
    for columns, rows in _interleaved(draws, varying[~is_binary]):
        size = rows.shape[1]
        scores, ordered = normal_scores(rows)
        # Halving first keeps differences of the largest floats finite.
        median = ordered[:, size // 2 - 1] / 4 + ordered[:, size // 2] / 4
        folded, _ = normal_scores(np.abs(rows / 2 - median[:, None]))
        rhat[columns] = np.maximum(_split_rhat(scores, chains), _split_rhat(folded, chains))

        series = np.empty((4, *rows.shape), np.float32)
        series[0], series[1] = _standardised(rows), scores
        for indicator, probability in zip(series[2:], (_TAIL, 1 - _TAIL)):
            indicator[:] = rows <= ordered[:, int(probability * (size - 1)), None]
        sizes = effective_size(series.reshape(-1, size), chains).reshape(4, -1)
        of_mean[columns] = sizes[0]
        ess[columns] = np.where(_is_discrete(ordered), sizes[0], sizes[1:].min(axis=0))
    return ChainSummary(ess, of_mean, rhat)


def mean_ess(draws: ArrayLike) -> Floats:
    """The ``mean_ess`` of `chain_summary` alone, which needs no sorting."""
    draws = _as_chains(draws)
    ess, varying = _screen(draws)
    for columns, rows in _interleaved(draws, varying):
        ess[columns] = effective_size(_standardised(rows), len(draws))
    return ess


def rhat_limit(quantities: int, chains: int, ess: float) -> float:
    """The R-hat that converged chains exceed, in any of the quantities, in under about 1% of fits.

    ``ess`` is the least that any quantity has. Chains that disagree have a low ESS, which raises this
    limit, so it is a test only together with a demand on the ESS.
    """
    split = 2 * chains
    # R-hat squared is near 1 + split / ess, and more once a chain holds few effective draws.
    expected = split / max(ess - chains, chains)
    # The spread of the split means is chi-squared; each quantity is tested plain and folded.
    noise = chdtri(split - 1, _FALSE_ALARMS / (2 * max(quantities, 1))) / (split - 1)
    return max(1.01, float(np.sqrt(1 + expected * (noise + _FOLDING_MARGIN))))


def _as_chains(draws: ArrayLike) -> Floats:
    array = np.asarray(draws, np.float64)
    if array.ndim != 3 or array.shape[0] < 1 or array.shape[1] < 4:
        raise ValueError(f"draws must have shape (chains, n, k) with n of 4 or more, not {array.shape}")
    return array


def _screen(draws: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Return the ESS of the constant and the non-finite columns, and the positions of the others."""
    low, high = draws.min(axis=(0, 1)), draws.max(axis=(0, 1))
    ess = np.where(low == high, float(draws.shape[0] * draws.shape[1]), 0.0)
    return ess, np.flatnonzero(np.isfinite(low) & np.isfinite(high) & (low < high))


def _interleaved(draws: Floats, columns: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], Floats]]:
    """Yield blocks of columns as rows, step after step, less the first step if the number is odd."""
    chains, n, _ = draws.shape
    by_column = draws[:, n % 2 :].T
    for block in blocks(len(columns), chains * n):
        chosen = columns[block]
        yield chosen, np.ascontiguousarray(by_column[chosen].reshape(len(chosen), -1))


def _standardised(rows: Floats) -> Floats:
    """Scale and centre while still in float64, so that any magnitude or offset survives float32."""
    scaled = rows / np.abs(rows).max(axis=1, keepdims=True, initial=np.finfo(float).smallest_subnormal)
    scaled -= scaled.mean(axis=1, keepdims=True)
    return np.asarray(scaled, np.float32)


def _is_discrete(ordered: Floats) -> NDArray[np.bool_]:
    # Every float from 2**52 up is a whole number, which says nothing about the quantity.
    ends = ordered[:, [0, -1]]
    whole: NDArray[np.bool_] = ((ends == np.rint(ends)) & (np.abs(ends) < 2.0**52)).all(axis=1)
    whole[whole] = (ordered[whole] == np.rint(ordered[whole])).all(axis=1)
    return whole


def _split_rhat(scores: Floats, chains: int) -> Floats:
    rows, size = scores.shape
    half = size // (2 * chains)
    means = split_means(scores, chains).reshape(rows, -1).astype(np.float64)
    between = means.var(axis=1, ddof=1)
    square = np.vecdot(scores, scores) / size
    within = (square - (means**2).mean(axis=1)) * half / (half - 1)
    # With no variance left but rounding, chains are stuck: apart, or together at one folded value.
    ratio = np.where(between > 1e-6 * square, np.inf, 1 / half)
    np.divide(between, within, out=ratio, where=within > 1e-5 * square)
    return np.asarray(np.sqrt(1 - 1 / half + ratio))
