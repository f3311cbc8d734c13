"""The order in which to eliminate the latents of a sparse Gaussian, worked out from its pattern alone.

Latents with many neighbours form a dense *border*. The others go in rounds, each of which removes a
set with no link among its members. Groups take a round for each effect, a nested design one for each
level, and a band about log2 of its length (cyclic reduction). A simple chain goes in one sweep, and a
wide band in dense blocks.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tractable.expressions import Array
from tractable.reductions.gram import Gram, number

ALWAYS_DENSE = 12
_SHORTEST_CHAIN = 12
_WIDEST_BLOCK = 64
_MOST_PAIRS = 2e7
_MOST_ROUNDS = 60


class FillsInError(Exception):
    pass


class Round(NamedTuple):
    """Latents are numbered among those still there, and links likewise."""

    picked: Array
    rest: Array
    is_cut: Array
    """For each link, whether it ends at a picked latent."""
    owners: Array
    """For each cut link, its picked end, numbered among the picked; `others` is its end among the rest."""
    others: Array
    pairs: tuple[Array, Array]
    """Cut links with one owner, whose other ends now become neighbours."""
    merged: Array
    """The new number of each uncut link, and then of each pair."""


class Band(NamedTuple):
    """Blocks of local latents, each linked only to its two neighbours."""

    cells: Array
    """A row of latents for each block. The last is padded with their number."""
    ends: Array
    """The two latents of each link."""


class Order(NamedTuple):
    border: Array
    local: Array
    rounds: list[Round]
    successors: Array | None = None
    """If the local latents form chains, which need no rounds: those that are linked to the one before."""
    band: Band | None = None


def elimination_order(gram: Gram, sizes: Sequence[int], most_work: float) -> Order:
    """Raises FillsInError if a point would cost more counted nanoseconds than `most_work`."""
    size = gram.size
    linked, everything, nothing = (
        (gram.rows != gram.columns) & (gram.rows < size),
        np.arange(size),
        np.arange(0),
    )
    if size > 1 and not linked.any():
        return Order(
            nothing,
            everything,
            [Round(everything, nothing, nothing > 0, nothing, nothing, (nothing,) * 2, nothing)],
        )
    if size <= ALWAYS_DENSE:
        return Order(everything, nothing, [])
    ends = np.stack(np.divmod(number(gram.rows[linked] * size + gram.columns[linked])[0], size))
    try:
        order = _in_rounds(ends, sizes, most_work)
    except FillsInError:
        if banded := _in_band(ends, size, most_work + 1000 * size):
            return banded
        raise
    is_wide = len(order.border) > _WIDEST_BLOCK
    return (is_wide and _in_band(ends, size, _dense_work(len(order.border), len(order.local)))) or order


def _in_band(ends: Array, size: int, most_work: float) -> Order | None:
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    is_local = np.bincount(ends.ravel(), minlength=size) <= 2 * _WIDEST_BLOCK
    links, count = (np.cumsum(is_local) - 1)[ends[:, is_local[ends].all(0)]], int(is_local.sum())
    if not links.size:
        return None
    line = reverse_cuthill_mckee(scipy.sparse.csr_array((np.ones(links.shape[1]), links), (count, count)))
    width = int(np.ptp(np.argsort(line)[links], axis=0).max())
    if count * width * (40 + width / 2) + _dense_work(size - count, count) > most_work:
        return None
    cells = np.append(line, np.full(-count % width, count)).reshape(-1, width)
    return Order(np.flatnonzero(~is_local), np.flatnonzero(is_local), [], band=Band(cells, links))


def _in_rounds(ends: Array, sizes: Sequence[int], most_work: float) -> Order:
    size, (is_local, is_unlinked) = sum(sizes), _likely_local(ends, sizes)
    while True:
        local = np.flatnonzero(is_local)
        if _dense_work(size - len(local), len(local)) > most_work + 1000 * size:
            raise FillsInError
        high, low = links = (np.cumsum(is_local) - 1)[ends[:, is_local[ends].all(0)]]
        if len(high) >= max(_SHORTEST_CHAIN, 0.8 * len(local)) and (high == low + 1).all():
            return Order(np.flatnonzero(~is_local), local, [], high)
        rounds, stuck = _rounds(links, len(local))
        if not stuck.size:
            return Order(np.flatnonzero(~is_local), local, rounds)
        is_local[local[stuck]] = False
        is_local = max(is_local, is_unlinked, key=np.count_nonzero)


def _dense_work(border: int, local: int) -> float:
    return 0.03 * border**3 + 4 * border**2 + local * (border + 1) * (3 + 0.06 * border)


def _likely_local(ends: Array, sizes: Sequence[int]) -> tuple[Array, Array]:
    """Whole variables go to the border, the best connected first, for as long as that saves work.

    Also gives those that are left when no two are linked, which serve if the first choice fills in.
    """
    size = sum(sizes)
    degrees = np.bincount(ends.ravel(), minlength=size)
    variable = np.repeat(np.arange(len(sizes)), sizes)
    usual = (np.bincount(variable, degrees) / sizes)[variable]
    order = np.argsort(-np.where(degrees > 8 * usual, degrees, usual), kind="stable")
    rank = np.argsort(order)
    first_end = rank[ends].min(0)

    def work(border: int) -> float:
        left = np.bincount(ends[:, first_end >= border].ravel(), minlength=size).astype(float)
        return _dense_work(border, size - border) + float(4 * left @ (left + border + 2) + 300 * left.max())

    splits = {0, size, *(np.flatnonzero(np.diff(variable[order]))[:64] + 1).tolist()}
    return rank >= min(sorted(splits), key=work), rank > first_end.max(initial=-1)


def _rounds(ends: Array, count: int) -> tuple[list[Round], Array]:
    """Also gives the latents that are left once the graph has grown too dense for rounds to pay."""
    rounds: list[Round] = []
    alive = np.arange(count)
    while count := len(alive):
        chosen = _unlinked_set(ends, count)
        if len(rounds) >= _MOST_ROUNDS or (chosen.mean() < 0.1 and ends.size > 12 * count):
            break
        renumbered = np.where(chosen, np.cumsum(chosen), np.cumsum(~chosen)) - 1
        is_cut = chosen[ends[0]] | chosen[ends[1]]
        owners, others = renumbered[np.where(chosen[ends[0]], ends, ends[::-1])[:, is_cut]]
        a, b = _pairs_within(owners)
        high, low = np.hstack([renumbered[ends[:, ~is_cut]], np.sort([others[a], others[b]], axis=0)[::-1]])
        keys, merged = number(high * count + low)
        rounds.append(
            Round(np.flatnonzero(chosen), np.flatnonzero(~chosen), is_cut, owners, others, (a, b), merged)
        )
        ends, alive = np.stack(np.divmod(keys, count)), alive[~chosen]
    return rounds, alive


def _unlinked_set(ends: Array, count: int) -> Array:
    """A large set with no link inside it, of low degrees so that little fills in (after Luby 1986)."""
    degrees, index = np.bincount(ends.ravel(), minlength=count), np.arange(1, count + 1)
    # Among equals, odd positions go first: on a chain that takes every other element.
    rank = np.argsort(np.lexsort((index * 0.618034 % 1, index & -index, np.maximum(degrees, 2))))
    chosen, open_ = np.zeros(count, dtype=bool), degrees <= 2 * degrees.min() + 4
    for _ in range(4):
        live = ends[:, open_[ends].all(0)]
        winners = open_.copy()
        winners[np.where(rank[live[0]] > rank[live[1]], *live)] = False
        chosen |= winners
        open_ &= ~winners
        open_[ends[::-1][winners[ends]]] = False
    return chosen


def _pairs_within(groups: Array) -> tuple[Array, Array]:
    """Every pair of positions that hold the same group."""
    order = np.argsort(groups, kind="stable")
    before = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    if before.sum() > _MOST_PAIRS:
        raise FillsInError
    later = np.repeat(np.arange(len(order)), before)
    return order[later], order[
        later - 1 - (np.arange(len(later)) - np.repeat(np.cumsum(before) - before, before))
    ]
