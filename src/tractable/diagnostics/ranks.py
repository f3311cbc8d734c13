"""Rank normalisation: each value becomes the normal quantile of its rank (Blom 1958).

The scores have finite moments whatever the tails of the draws, and no monotone map changes them.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from tractable.diagnostics.blocks import Floats


def normal_scores(rows: Floats) -> tuple[Floats, Floats]:
    """Return the scores of finite float64 rows, with tied ranks averaged, and the rows sorted."""
    size = rows.shape[1]
    order, ordered = _sort(rows)
    table = _score_table(size)
    scores = np.empty(rows.size, np.float32)
    rises = np.ones(rows.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=rises[:, 1:])
    by_rank = np.tile(table[::2], len(rows))
    # Touch only the repeated values: a run of them shares one score with the value before it.
    repeats = np.flatnonzero(~rises)
    if repeats.size:
        begins = np.flatnonzero(np.diff(repeats, prepend=-2) > 1)
        lengths = np.diff(begins, append=repeats.size)
        first = repeats[begins] - 1
        by_rank[first] = table[2 * (first % size) + lengths]
        by_rank[repeats] = np.repeat(by_rank[first], lengths)
    scores[order.ravel()] = by_rank
    return scores.reshape(rows.shape), ordered


def _sort(rows: Floats) -> tuple[NDArray[np.int64], Floats]:
    """Return the flat positions that sort each row, and the sorted rows.

    Sorting values that carry their position in their lowest bits is several times faster than argsort.
    """
    size = rows.shape[1]
    mask = (1 << size.bit_length()) - 1
    offsets = np.arange(0, rows.size, size)[:, None]
    order = rows.view(np.int64) & ~mask
    order |= np.arange(size)
    order.view(np.float64).sort()
    order &= mask
    order += offsets
    ordered = rows.take(order)
    # Values that differ only in the borrowed bits may have come out in the wrong order.
    wrong = (ordered[:, 1:] < ordered[:, :-1]).any(axis=1)
    if wrong.any():
        order[wrong] = rows[wrong].argsort() + offsets[wrong]
        ordered[wrong] = rows.take(order[wrong])
    return order, ordered


@lru_cache(maxsize=2)
def _score_table(size: int) -> Floats:
    """Scores of the ranks 1, 1.5, 2, ..., size."""
    ranks = np.arange(2, 2 * size + 1) / 2
    return np.asarray(ndtri((ranks - 0.375) / (size + 0.25)), np.float32)
