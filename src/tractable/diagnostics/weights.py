"""Importance weights: how many draws they are worth, whether to trust them, and equal weights from them.

An importance estimate is reliable while the Pareto shape k of the largest weights is below about 0.7,
and steadier once those weights are replaced by quantiles of the fitted tail (Vehtari, Simpson, Gelman,
Yao and Gabry 2024). Log weights need not be normalised, and may be -inf.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tractable.diagnostics import pareto
from tractable.diagnostics.blocks import Floats, blocks

# Weights worth fewer draws than this are degenerate, whatever a fit to their tail says.
_HANDFUL = 10
# A tail this close to level is harmless, though its shape may be anything.
_LEVEL = 0.95


def weights_ess(log_weights: ArrayLike) -> float:
    """Kish's effective sample size, (sum w)^2 / sum w^2; 0 if the weights cannot be normalised."""
    return float(_kish(_relative(np.asarray(log_weights, np.float64))))


def pareto_k(log_weights: ArrayLike) -> float:
    """Pareto shape of the largest weights: 0 if they are all but equal, inf if a handful dominate."""
    weights = _relative(np.asarray(log_weights, np.float64))[None]
    largest = np.sort(weights)[:, -pareto.tail_length(weights.size) - 1 :]
    shape, _ = _fit_tail(largest)
    return np.inf if _is_degenerate(weights)[0] else float(shape[0])


def smooth_weights(log_weights: ArrayLike, efficiency: float = 1.0) -> tuple[Floats, Floats]:
    """Pareto-smooth log weights of shape (n,) or (n, k); return them and each column's `pareto_k`.

    The weights are not normalised: they keep their scale, so their mean still estimates the evidence.
    ``efficiency`` is the effective draws for each draw, if they come from chains or from resampling.
    """
    smoothed = np.array(log_weights, np.float64)
    n = len(smoothed)
    columns = smoothed[:, None] if smoothed.ndim == 1 else smoothed
    length = pareto.tail_length(n, efficiency)
    shapes = np.full(columns.shape[1], np.inf)
    for block in blocks(len(shapes) if n > 1 else 0, n):
        rows = np.ascontiguousarray(columns[:, block].T)
        weights = _relative(rows)
        top = weights.argpartition(-length - 1)[:, -length - 1 :]
        top = np.take_along_axis(top, np.take_along_axis(weights, top, 1).argsort(), 1)
        largest = np.take_along_axis(weights, top, 1)
        shape, scale = _fit_tail(largest)
        shapes[block] = np.where(_is_degenerate(weights), np.inf, shape)

        # Weights tied with the cutoff, zeros among them, are not in the tail and stay as they are.
        tail = (pareto.excesses(largest) > 0) & (scale > 0)[:, None]
        row, place = np.nonzero(tail)
        probability = 1 - (length - place - 0.5) / tail.sum(axis=1)[row]
        fitted = largest[row, 0] + pareto.quantile(probability, shape[row], scale[row])
        capped = np.log(np.minimum(fitted, 1)) + rows.max(axis=1)[row]
        columns[top[row, place + 1], block.start + row] = capped
    return smoothed, shapes[0] if smoothed.ndim == 1 else shapes


def resample(log_weights: ArrayLike, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Positions of ``size`` equally weighted draws, by systematic resampling (Kitagawa 1996).

    They are shuffled, so that any slice of them is a sample too.
    """
    cumulative = np.cumsum(_relative(np.asarray(log_weights, np.float64)))
    if not cumulative.any():
        raise ValueError("cannot resample: the log weights are all -inf, or one is NaN or +inf")
    # Points in (0, total] can neither fall on a zero weight nor run past the end.
    points = (np.arange(1, size + 1) - rng.random()) / size * cumulative[-1]
    return rng.permutation(np.searchsorted(cumulative, points))


def _relative(log_weights: Floats) -> Floats:
    """Weights over the largest in their row; zeros if that is zero, infinite or NaN."""
    peak = log_weights.max(axis=-1, keepdims=True, initial=-np.inf)
    shifted = np.full_like(log_weights, -np.inf)
    np.subtract(log_weights, peak, out=shifted, where=np.isfinite(peak))
    return np.exp(shifted, out=shifted)


def _kish(weights: Floats) -> Floats:
    # The largest weight is 1 unless all are 0.
    return np.asarray(weights.sum(axis=-1) ** 2 / np.maximum(np.vecdot(weights, weights), 1))


def _is_degenerate(weights: Floats) -> NDArray[np.bool_]:
    return np.asarray(_kish(weights) <= np.clip(weights.shape[-1] / 2, 1, _HANDFUL))


def _fit_tail(largest: Floats) -> tuple[Floats, Floats]:
    """Shape and scale from sorted rows of a cutoff and the weights above it; zeros for a level tail."""
    shape, scale = np.zeros(len(largest)), np.zeros(len(largest))
    if largest.shape[1] > 1:
        uneven = largest[:, 0] < _LEVEL * largest[:, -1]
        shape[uneven], scale[uneven] = pareto.fit(pareto.excesses(largest[uneven]))
    return shape, scale
