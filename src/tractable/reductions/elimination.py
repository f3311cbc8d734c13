"""Sparse Cholesky factorisation as an expression, so that it runs on a batch of points and has a gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, recurrences
from tractable.reductions.bands import BandFactor
from tractable.reductions.gram import Gram, number
from tractable.reductions.sparsity import Round, elimination_order

_RESOLVABLE = 1e12  # cancellation by this factor leaves an error of about 1e-4 in the log density
_MOST_TABULATED = 400_000  # numbers; more would not stay in the cache
_NOTHING = ex.as_node(np.empty(0))


class _Scaled(NamedTuple):
    """A number times a matrix. If the matrix is fixed, one large product serves a whole batch of points."""

    scale: Node
    matrix: Node

    def columns(self, chosen: Array) -> _Scaled:
        return self._replace(matrix=self.matrix[:, chosen])

    def outer_sum(self, pivots: Node) -> Node:
        """Of each column times its own transpose, over its pivot."""
        (width, count), matrix = self.matrix.shape, self.matrix
        if not matrix.fixed or width * width * count > _MOST_TABULATED:
            return (matrix * (ex.square(self.scale) / pivots)) @ ex.matrix_transpose(matrix)
        products = np.einsum("ik,jk->kij", matrix.value, matrix.value).reshape(count, -1)
        return ex.reshape((ex.square(self.scale) / pivots) @ products, (width, width))


class _Blocks(NamedTuple):
    """G among the local latents, from the border to them, and within the border, which ends in the 1."""

    diagonal: Node
    links: Node
    border: _Scaled
    corner: Node


class _Columns(NamedTuple):
    """The part of the factor that one round gives. Its links are divided by its pivots."""

    pivots: Node
    border: _Scaled
    links: Node

    def drawn(self, noise: Node, border: Node) -> Node:
        """Its latents given those of the border, but for what their links add."""
        return noise * self.pivots**-0.5 - (self.border.scale * border) @ self.border.matrix / self.pivots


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
        if order.successors is not None:
            columns, blocks = _eliminate_chain(blocks, order.successors)
            cancelled.append(original.diagonal / columns.pivots)
            self.columns.append(columns)
        logs = [ex.log(columns.pivots) for columns in self.columns]
        if order.band is not None:
            border = blocks.border.scale * blocks.border.matrix
            self.band = BandFactor(order.band, blocks.diagonal, blocks.links, border)
            blocks = blocks._replace(corner=blocks.corner - self.band.outer_sum)
            cancelled.append(original.diagonal / self.band.pivots)
            logs.append(ex.log(self.band.pivots))
        self.minimum = blocks.corner[-1, -1]
        if order.border.size:
            precision, pulls = blocks.corner[:-1, :-1], blocks.corner[-1, :-1]
            self.factor = ex.cholesky(precision)
            self.whitened = ex.solve_triangular(self.factor, pulls)
            self.minimum -= ex.inverse_form(precision, pulls)
            logs.append(ex.logdet(precision))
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
        if order.successors is not None:
            local = recurrences.backwards(
                self.columns[0].drawn(noise[used:], augmented), -self.columns[0].links
            )
        if order.band is not None:
            local = self.band.drawn(noise[used:], augmented)
        for round_, columns in zip(order.rounds[::-1], self.columns[::-1]):
            own = columns.drawn(noise[used : used + len(round_.picked)], augmented)
            used += len(round_.picked)
            if round_.owners.size:
                own -= ex.scatter_add(columns.links * local[round_.others], round_.owners, own.shape)
            local = ex.take(ex.join([own, local]), np.argsort(np.concatenate([round_.picked, round_.rest])))
        return ex.take(ex.join([local, border]), np.argsort(np.concatenate([order.local, order.border])))


def _blocks(gram: Gram, local: Array, dense: Array) -> _Blocks:
    count, width = len(local), len(dense) + 1
    place = np.argsort(np.concatenate([local, dense, [gram.size]]))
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
    in_border, features = (high[mixed] - count) * count + low[mixed], gram.which[mixed]
    if features.size and np.ptp(features) == 0:
        entries = np.bincount(in_border, gram.values[mixed], width * count).reshape(width, count)
        border = _Scaled(gram.features[features[0]], ex.as_node(entries))
    else:
        border = _Scaled(ex.as_node(1), gather(mixed, in_border, width, count))
    return _Blocks(
        gather(own, high[own], count),
        gather(linked, link, len(keys)),
        border,
        gather(np.concatenate([inside, mirrored]), cells - count * (width + 1), width, width),
    )


def _eliminate(blocks: _Blocks, round_: Round) -> tuple[_Columns, _Blocks]:
    picked, rest, is_cut, owners, others, (a, b), merged = round_
    pivots, outer, cut = blocks.diagonal[picked], blocks.border.columns(picked), blocks.links[is_cut]
    columns = _Columns(pivots, outer, cut / pivots[owners])
    diagonal, border, links = blocks.diagonal[rest], blocks.border.columns(rest), blocks.links[~is_cut]
    if is_cut.any():
        diagonal -= ex.scatter_add(columns.links * cut, others, diagonal.shape)
        shape = border.matrix.shape
        passed = ex.scatter_add(
            columns.links * outer.matrix[:, owners], ex.positions(shape)[:, others], shape
        )
        border = border._replace(matrix=border.matrix - passed)
    if a.size:
        links = ex.scatter_add(ex.join([links, -columns.links[a] * cut[b]]), merged, (int(merged.max()) + 1,))
    return columns, _Blocks(diagonal, links, border, blocks.corner - outer.outer_sum(pivots))


def _eliminate_chain(blocks: _Blocks, successors: Array) -> tuple[_Columns, _Blocks]:
    links = ex.scatter_add(blocks.links, successors, blocks.diagonal.shape)
    pivots = recurrences.pivots(blocks.diagonal, links)
    ratios = links / recurrences.delayed(pivots, 1.0)
    border = blocks.border._replace(matrix=recurrences.forwards(blocks.border.matrix, -ratios))
    return _Columns(pivots, border, ratios), blocks._replace(corner=blocks.corner - border.outer_sum(pivots))
