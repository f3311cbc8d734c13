"""Sparse Cholesky factorisation as an expression, so that it runs on a batch of points and has a gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node
from tractable.reductions.gram import Gram, number
from tractable.reductions.sparsity import Round, elimination_order

_RESOLVABLE = 1e12  # cancellation by this factor leaves an error of about 1e-4 in the log density
_NOTHING = ex.as_node(np.empty(0))


class _Blocks(NamedTuple):
    """G among the local latents, from the border to them, and within the border, which ends in the 1."""

    diagonal: Node
    links: Node
    border: Node
    corner: Node


class _Columns(NamedTuple):
    """The part of the factor that one round gives. Its border and links are divided by its pivots."""

    pivots: Node
    border: Node
    links: Node


class Elimination:
    """Gives the `minimum` of `[x, 1]' G [x, 1]`, and the `logdet` of Q, the leading block of G."""

    def __init__(self, gram: Gram, sizes: Sequence[int], most_work: float) -> None:
        self.order = order = elimination_order(gram, sizes, most_work)
        blocks = original = _blocks(gram, order.local, order.border)
        self.columns: list[_Columns] = []
        alive, cancelled = np.arange(len(order.local)), [original.corner[-1, -1]]
        for round_ in order.rounds:
            columns, blocks = _eliminate(blocks, round_)
            if self.columns:
                cancelled.append(original.diagonal[alive[round_.picked]] / columns.pivots)
            self.columns.append(columns)
            alive = alive[round_.rest]
        logs = [ex.log(columns.pivots) for columns in self.columns]
        self.minimum = blocks.corner[-1, -1]
        if order.border.size:
            self.factor = ex.cholesky(blocks.corner[:-1, :-1])
            self.whitened = ex.solve_triangular(self.factor, blocks.corner[-1, :-1])
            self.minimum -= ex.sum_over(ex.square(self.whitened))
            logs.append(2 * ex.log(ex.diagonal(self.factor)))
            cancelled.append(ex.diagonal(original.corner)[:-1] / ex.square(ex.diagonal(self.factor)))
        self.logdet = ex.plain_total(logs)
        self.resolved = ex.plain_total(cancelled) < _RESOLVABLE
        """Where this fails, rounding has eaten the answer."""

    def solve(self, noise: Node) -> Node:
        """A draw of x from standard normal noise: the minimiser plus `Q**-0.5 @ noise`."""
        order, border, local = self.order, _NOTHING, _NOTHING
        if used := len(order.border):
            border = ex.solve_triangular(self.factor, noise[:used] - self.whitened, transposed=True)
        augmented = ex.join([border, 1.0])
        for round_, columns in zip(order.rounds[::-1], self.columns[::-1]):
            own = noise[used : used + len(round_.picked)] * columns.pivots**-0.5 - augmented @ columns.border
            used += len(round_.picked)
            if round_.owners.size:
                own -= ex.scatter_add(columns.links * local[round_.others], round_.owners, own.shape)
            local = ex.take(ex.join([own, local]), np.argsort(np.concatenate([round_.picked, round_.rest])))
        return ex.take(ex.join([local, border]), np.argsort(np.concatenate([order.local, order.border])))


def _blocks(gram: Gram, local: Array, border: Array) -> _Blocks:
    count, width = len(local), len(border) + 1
    place = np.argsort(np.concatenate([local, border, [gram.size]]))
    high, low = (
        np.maximum(place[gram.rows], place[gram.columns]),
        np.minimum(place[gram.rows], place[gram.columns]),
    )

    def gather(chosen: Array, index: Array, *shape: int) -> Node:
        if not (size := int(np.prod(shape))):
            return ex.reshape(_NOTHING, shape)
        return ex.reshape(
            ex.sparse_map(gram.features, index, gram.which[chosen], gram.values[chosen], size), shape
        )

    own, linked, mixed = (
        (high == low) & (high < count),
        (high != low) & (high < count),
        (low < count) & (high >= count),
    )
    keys, link = number(high[linked] * count + low[linked])
    inside = np.flatnonzero(low >= count)
    mirrored = inside[high[inside] != low[inside]]
    cells = np.concatenate([high[inside] * width + low[inside], low[mirrored] * width + high[mirrored]])
    return _Blocks(
        gather(own, high[own], count),
        gather(linked, link, len(keys)),
        gather(mixed, (high[mixed] - count) * count + low[mixed], width, count),
        gather(np.concatenate([inside, mirrored]), cells - count * (width + 1), width, width),
    )


def _eliminate(blocks: _Blocks, round_: Round) -> tuple[_Columns, _Blocks]:
    picked, rest, is_cut, owners, others, (a, b), merged = round_
    pivots, outer, cut = blocks.diagonal[picked], blocks.border[:, picked], blocks.links[is_cut]
    columns = _Columns(pivots, outer / pivots, cut / pivots[owners])
    diagonal, border, links = blocks.diagonal[rest], blocks.border[:, rest], blocks.links[~is_cut]
    if is_cut.any():
        diagonal -= ex.scatter_add(columns.links * cut, others, diagonal.shape)
        border -= ex.scatter_add(
            columns.links * outer[:, owners], ex.positions(border.shape)[:, others], border.shape
        )
    if a.size:
        links = ex.scatter_add(ex.join([links, -columns.links[a] * cut[b]]), merged, (int(merged.max()) + 1,))
    return columns, _Blocks(
        diagonal, links, border, blocks.corner - columns.border @ ex.matrix_transpose(outer)
    )
