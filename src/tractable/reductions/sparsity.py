"""The order in which to eliminate the latents of a sparse Gaussian, from its pattern alone (Davis 2006).

Latents with many neighbours form a dense *border*. The others are ordered so that little fills in, and a
symbolic factorisation then finds what does.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tractable import runtime
from tractable.expressions import Array
from tractable.expressions.sparse import LEVEL_OVERHEAD, PAIR_WORK, UPDATE_WORK, Pattern
from tractable.reductions.gram import Gram, number

ALWAYS_DENSE = 12
SPARE_WORK = 1000  # counted nanoseconds that each latent may cost in any case
_SHORTEST_CHAIN = 12
_MOST_PAIRS = 2e7  # whose tables take a gigabyte; what is left then is dense
_SLIGHT_FILL = 1000  # entries; to load SuperLU would cost more than they do
_FILL_SHARE = 0.05  # of the links; no other order could save more
_USUAL_BATCH = 100  # points that share the cost of NumPy's calls


class FillsInError(Exception):
    pass


class Order(NamedTuple):
    border: Array
    local: Array
    pattern: Pattern | None = None
    """Of the local latents, unless they have no links or form chains."""
    is_chain: bool = False
    """Whether each is linked at most to the one before."""


def elimination_order(gram: Gram, sizes: Sequence[int], most_work: float) -> Order:
    """Raises FillsInError if a point would cost over `most_work` counted nanoseconds, and the spare."""
    size, linked = gram.size, (gram.rows != gram.columns) & (gram.rows < gram.size)
    if size > 1 and not linked.any():
        return Order(np.arange(0), np.arange(size))
    if size <= ALWAYS_DENSE:
        return Order(np.arange(size), np.arange(0))
    ends = np.stack(np.divmod(number(gram.rows[linked] * size + gram.columns[linked])[0], size))
    is_local = _likely_local(ends, sizes)
    border, local = np.flatnonzero(~is_local), np.flatnonzero(is_local)
    if (spare := most_work + SPARE_WORK * size - _dense_work(len(border), len(local))) < 0:
        raise FillsInError
    high, low = links = (np.cumsum(is_local) - 1)[ends[:, is_local[ends].all(0)]]
    if not links.size:
        return Order(border, local)
    if len(high) >= max(_SHORTEST_CHAIN, 0.8 * len(local)) and (high == low + 1).all():
        return Order(border, local, is_chain=True)
    order, pattern = _Graph(links, len(local), len(border), spare).best_order()
    return Order(border, local[order], pattern)


def _dense_work(border: int, local: int) -> float:
    return 0.03 * border**3 + 4 * border**2 + local * (border + 1) * (3 + 0.06 * border)


def _column_work(entries: Array | int, border: int) -> Array | float:
    return entries * (PAIR_WORK * (entries + 1) / 2 + UPDATE_WORK * (border + 3))


def _likely_local(ends: Array, sizes: Sequence[int]) -> Array:
    """Whole variables go to the border, the best connected first, for as long as that saves work."""
    size = sum(sizes)
    degrees = np.bincount(ends.ravel(), minlength=size)
    variable = np.repeat(np.arange(len(sizes)), sizes)
    usual = (np.bincount(variable, degrees) / sizes)[variable]
    order = np.argsort(-np.where(degrees > 8 * usual, degrees, usual), kind="stable")
    rank = np.argsort(order)
    first_end, last_end = np.sort(rank[ends], 0)

    def work(border: int) -> float:
        runtime.before_pass(ends.size)
        # Of a link's two ends, the one with fewer neighbours will be eliminated first.
        columns, rows = (
            np.bincount(end[first_end >= border], minlength=size) for end in (last_end, first_end)
        )
        sparse = np.sum(_column_work(columns.astype(float), border)) + 300 * (columns + rows).max()
        return _dense_work(border, size - border) + float(sparse)

    splits = {0, size, *(np.flatnonzero(np.diff(variable[order]))[:64] + 1).tolist()}
    return rank >= min(sorted(splits), key=work)


class _Analysis(NamedTuple):
    order: Array
    pattern: Pattern
    work: float

    @property
    def cost(self) -> float:
        """With a point's share of the calls that NumPy makes to factorise and to solve."""
        return self.work + 2 * LEVEL_OVERHEAD / _USUAL_BATCH * float(self.pattern.levels[-1])


class _Graph(NamedTuple):
    """The local latents, with the two ends of each link."""

    links: Array
    size: int
    border: int
    most_work: float

    def best_order(self) -> tuple[Array, Pattern]:
        by_degree = np.argsort(np.bincount(self.links.ravel(), minlength=self.size), kind="stable")
        found = []
        # Groups and nested designs do not fill in by degree, nor a band as it stands.
        for order in (by_degree, np.arange(self.size)):
            with contextlib.suppress(FillsInError):
                found.append(self.analysed(order, _SLIGHT_FILL + _FILL_SHARE * self.links.shape[1]))
                if found[-1].cost < 2 * found[-1].work:
                    break
        best = min(found, key=lambda x: x.cost) if found else self.analysed(self.by_minimum_degree())
        if best.cost > 2 * best.work:
            with contextlib.suppress(FillsInError):
                best = min(best, self.analysed(_dissected(best)), key=lambda x: x.cost)
        return best.order, best.pattern

    def by_minimum_degree(self) -> Array:
        """COLAMD orders `A'A`, so A gets a row for each link. SciPy has it only within a factorisation.

        SuperLU's exact minimum degree is no better, and takes thirty times as long on large crossed factors.
        """
        from scipy.sparse.linalg import spilu

        diagonal = np.arange(self.size + self.links.shape[1])
        rows = np.concatenate([diagonal, np.tile(diagonal[self.size :], 2)])
        columns = np.append(diagonal, self.links)
        matrix = scipy.sparse.csc_array((np.where(rows == columns, 1, 1e-9), (rows, columns)))
        options = {"SymmetricMode": True}
        runtime.checkpoint()
        factors = spilu(matrix, 1, 1, permc_spec="COLAMD", diag_pivot_thresh=0, options=options)
        return np.argsort(factors.perm_c[: self.size])

    def analysed(self, order: Array, most_fill: float = math.inf) -> _Analysis:
        """A column's rows pass to its parent, the first of them. A half full column begins the tail."""
        size, (low, high) = self.size, np.sort(np.argsort(order)[self.links], 0)
        by_column = np.argsort(low, kind="stable")
        given, edges = high[by_column].tolist(), np.searchsorted(low[by_column], np.arange(size + 1)).tolist()
        passed: dict[int, set[int]] = {}
        columns: list[tuple[int, ...]] = []
        levels, entries, pairs = [0] * size, 0, 0
        for column in range(size):
            rows = passed.pop(column, None) or set()
            rows.update(given[edges[column] : edges[column + 1]])
            rows.discard(column)
            count = len(rows)
            if entries and (count > max(ALWAYS_DENSE, (size - column) / 2) or pairs > _MOST_PAIRS):
                break
            entries, pairs = entries + count, pairs + count * (count + 1) // 2
            if entries > edges[column + 1] + most_fill or PAIR_WORK * pairs > self.most_work:
                raise FillsInError
            if column % 1024 == 0:
                runtime.checkpoint()
            columns.append(tuple(rows))
            if rows:
                parent = min(rows)
                passed.setdefault(parent, set()).update(rows)
                levels[parent] = max(levels[parent], levels[column] + 1)
        counts, tail = np.fromiter(map(len, columns), np.intp), size - len(columns)
        tail_work = _dense_work(self.border + tail, 0) - _dense_work(self.border, 0)
        fill = entries + tail * (tail - 1) / 2 - len(given)
        # Solves for a wide border do not count here: they are no reason to refuse a nested design.
        if np.sum(_column_work(counts, 0)) + tail_work > self.most_work or fill > most_fill:
            raise FillsInError
        work = float(np.sum(_column_work(counts, self.border))) + tail_work
        by_level = np.argsort(levels[: len(columns)] + [size] * tail, kind="stable")
        place = np.argsort(by_level)
        below = place[np.fromiter(itertools.chain.from_iterable(columns), np.intp)]
        owners, below = np.divmod(np.sort(np.repeat(place[: len(columns)], counts) * size + below), size)
        return _Analysis(order[by_level], Pattern(size, below, owners, np.sort(levels[: len(columns)])), work)


def _dissected(analysis: _Analysis) -> Array:
    """Nested dissection of a tall tree, as a band gives: more fills in, but there are far fewer levels.

    The rows of a column separate its descendants from the rest. Those of every few levels are put off, every
    other such set for longer, and so on, which on a chain is cyclic reduction.
    """
    pattern = analysis.pattern
    stride = 2 * int(np.quantile(np.bincount(pattern.columns)[pattern.columns], 0.5))
    turns, offsets = np.divmod(pattern.levels[pattern.columns] + 1, stride)
    delays = np.zeros(pattern.size, np.intp)
    np.maximum.at(delays, pattern.rows, (turns & -turns) * (offsets == 0))
    return analysis.order[np.argsort(delays, kind="stable")]
