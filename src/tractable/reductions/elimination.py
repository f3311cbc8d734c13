"""Sparse Cholesky factorisation as an expression, so that it runs on a batch and has a gradient.

Latents with many neighbours form a dense *border*. The others go in rounds, each of which removes a
set with no link among its members by whole-array operations. Groups take a round for each effect, a
nested design one for each level, and a chain about log2 of its length (cyclic reduction).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node
from tractable.reductions.gram import Gram, number

_ALWAYS_DENSE = 12
_MOST_PAIRS = 2e7
_RESOLVABLE = 1e12  # cancellation by this factor leaves an error of about 1e-4 in the log density


class FillsInError(Exception):
    pass


class _Round(NamedTuple):
    picked: Array
    rest: Array
    pivots: Node
    border: Node
    """Shape (border + 1, picked), divided by the pivots; so are the links."""
    links: Node
    owners: Array
    others: Array


class Elimination:
    """Of the quadratic form `[x, 1]' G [x, 1]`, whose leading block is Q."""

    def __init__(self, gram: Gram, sizes: Sequence[int], most_work: float) -> None:
        self.size = size = gram.size
        self.border, self.local = _partition(gram, sizes, most_work)
        width, count = len(self.border) + 1, len(self.local)
        place = np.empty(size + 1, dtype=np.intp)
        place[np.concatenate([self.local, self.border, [size]])] = np.arange(size + 1)
        high, low = (
            np.maximum(place[gram.rows], place[gram.columns]),
            np.minimum(place[gram.rows], place[gram.columns]),
        )

        def gather(chosen: Array, index: Array, length: int) -> Node:
            return ex.sparse_map(gram.features, index, gram.which[chosen], gram.values[chosen], length)

        inside = np.flatnonzero(low >= count)
        mirrored = inside[high[inside] != low[inside]]
        index = np.concatenate([high[inside] * width + low[inside], low[mirrored] * width + high[mirrored]])
        corner = gather(np.concatenate([inside, mirrored]), index - count * (width + 1), width**2)
        self.corner = ex.reshape(corner, (width, width))
        original = ex.diagonal(self.corner)
        self.rounds: list[_Round] = []
        cancelled = [original[-1]]
        if count:
            own, linked, mixed = (
                (high == low) & (high < count),
                (high != low) & (high < count),
                (low < count) & (high >= count),
            )
            keys, edge = number(high[linked] * count + low[linked])
            diagonal = gather(own, high[own], count)
            self._eliminate_locals(
                diagonal,
                gather(linked, edge, len(keys)) if len(keys) else ex.as_node(np.empty(0)),
                np.stack([keys // count, keys % count]),
                ex.reshape(
                    gather(mixed, (high[mixed] - count) * count + low[mixed], width * count), (width, count)
                ),
            )
            alive = np.arange(count)
            for step in self.rounds:
                cancelled += [ex.take(diagonal, alive[step.picked]) / step.pivots] * (len(alive) < count)
                alive = alive[step.rest]
        logs = [ex.log(step.pivots) for step in self.rounds]
        self.minimum = self.corner[-1, -1]
        if width > 1:
            self.factor = ex.cholesky(self.corner[:-1, :-1])
            self.whitened = ex.solve_triangular(self.factor, self.corner[-1, :-1])
            self.minimum -= ex.sum_over(ex.square(self.whitened))
            logs.append(2 * ex.log(ex.diagonal(self.factor)))
            cancelled.append(original[:-1] / ex.square(ex.diagonal(self.factor)))
        self.logdet = ex.plain_total(logs)
        self.resolved = ex.plain_total(cancelled) < _RESOLVABLE
        """Where this fails, rounding has eaten the answer."""

    def _eliminate_locals(self, diagonal: Node, links: Node, ends: Array, border: Node) -> None:
        while count := diagonal.size:
            chosen = _unlinked_set(ends, count)
            picked, rest = np.flatnonzero(chosen), np.flatnonzero(~chosen)
            renumbered = np.where(chosen, np.cumsum(chosen), np.cumsum(~chosen)) - 1
            cut = chosen[ends].any(0)
            owners = renumbered[np.where(chosen[ends[0]], *ends)[cut]]
            others = renumbered[np.where(chosen[ends[0]], *ends[::-1])[cut]]
            pivots, outer, lost = diagonal[picked], border[:, picked], links[np.flatnonzero(cut)]
            step = _Round(picked, rest, pivots, outer / pivots, lost / pivots[owners], owners, others)
            self.rounds.append(step)
            self.corner -= step.border @ ex.matrix_transpose(outer)
            diagonal, border, links, ends = (
                diagonal[rest],
                border[:, rest],
                links[np.flatnonzero(~cut)],
                renumbered[ends[:, ~cut]],
            )
            if not cut.any():
                continue
            left = len(rest)
            diagonal -= ex.scatter_add(step.links * lost, others, (left,))
            places = left * np.arange(border.shape[0])[:, None] + others
            border -= ex.scatter_add(step.links * outer[:, owners], places, border.shape)
            a, b = _pairs_within(owners)
            if a.size:  # the neighbours of an eliminated latent become neighbours of each other
                new = np.maximum(others[a], others[b]) * left + np.minimum(others[a], others[b])
                keys, edge = number(np.concatenate([ends[0] * left + ends[1], new]))
                links = ex.scatter_add(ex.join([links, -step.links[a] * lost[b]]), edge, keys.shape)
                ends = np.stack([keys // left, keys % left])

    def solve(self, noise: Node) -> Node:
        """A draw of x from standard normal noise: the minimiser plus `Q**-0.5 @ noise`."""
        used = len(self.border)
        border = ex.as_node(np.empty(0))
        if used:
            border = ex.solve_triangular(self.factor, noise[:used] - self.whitened, transposed=True)
        augmented, local = ex.join([border, 1.0]), ex.as_node(np.empty(0))
        for step in reversed(self.rounds):
            own = noise[used : used + len(step.picked)] * step.pivots**-0.5 - augmented @ step.border
            used += len(step.picked)
            if step.owners.size:
                own -= ex.scatter_add(step.links * local[step.others], step.owners, own.shape)
            local = ex.take(ex.join([own, local]), np.argsort(np.concatenate([step.picked, step.rest])))
        return ex.take(ex.join([local, border]), np.argsort(np.concatenate([self.local, self.border])))


def _partition(gram: Gram, sizes: Sequence[int], most_work: float) -> tuple[Array, Array]:
    """The border and the rest, at the split that makes the least counted work."""
    size = gram.size
    if size <= _ALWAYS_DENSE:
        return np.arange(size), np.arange(0)
    linked = (gram.rows != gram.columns) & (gram.rows < size)
    keys = number(gram.rows[linked] * size + gram.columns[linked])[0]
    ends = np.stack([keys // size, keys % size])
    degrees = np.bincount(ends.ravel(), minlength=size)
    variable = np.repeat(np.arange(len(sizes)), sizes)
    usual = (np.bincount(variable, degrees) / sizes)[variable]
    order = np.argsort(-np.where(degrees > 8 * usual, degrees, usual), kind="stable")
    first_end = np.argsort(order)[ends].min(0)

    def work(border: int) -> float:
        local_degrees = np.bincount(ends[:, first_end >= border].ravel(), minlength=size).astype(float)
        dense = 0.03 * border**3 + 4 * border**2 + (size - border) * (border + 1) * (3 + 0.06 * border)
        return float(dense + 4 * local_degrees @ (local_degrees + border + 2) + local_degrees.max() * 300)

    splits = {0, size, *(np.flatnonzero(np.diff(variable[order]))[:64] + 1).tolist()}
    best = min(sorted(splits), key=work)
    if work(best) > most_work + 1000 * size:
        raise FillsInError
    return np.sort(order[:best]), np.sort(order[best:])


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
