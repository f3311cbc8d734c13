"""Sparse Cholesky factorisation as an expression, so that it runs on a batch of points and has a gradient.

One factor gives a Gaussian's determinant, its minimum and a draw from it (Rue and Held 2005, chapter 2).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, recurrences, sparse
from tractable.reductions.gram import Gram
from tractable.reductions.leaves import leaves_of
from tractable.reductions.sparsity import SPARE_WORK, Order, elimination_order

_RESOLVABLE = 1e12  # cancellation by this factor leaves an error of about 1e-4 in the log density
_MOST_TABULATED = 400_000  # numbers; more would not stay in the cache
_NOTHING = ex.as_node(np.empty(0))


class _Scaled(NamedTuple):
    """A number times a matrix. If the matrix is fixed, one large product serves a whole batch of points."""

    scale: Node
    matrix: Node

    def outer_sum(self, pivots: Node) -> Node:
        """Of each column times its own transpose, over its pivot."""
        (width, count), matrix = self.matrix.shape, self.matrix
        if not matrix.fixed or width * width * count > _MOST_TABULATED:
            return (matrix * (ex.square(self.scale) / pivots)) @ ex.matrix_transpose(matrix)
        products = np.einsum("ik,jk->kij", matrix.value, matrix.value).reshape(count, -1)
        return ex.reshape((ex.square(self.scale) / pivots) @ products, (width, width))


class _Blocks:
    """G in the order of elimination: the local latents, then the border, which ends in the 1."""

    def __init__(self, gram: Gram, order: Order) -> None:
        self.gram, self.count, self.width = gram, len(order.local), len(order.border) + 1
        place = np.argsort(np.concatenate([order.local, order.border, [gram.size]]))
        ends = place[gram.rows], place[gram.columns]
        self.high, self.low = np.maximum(*ends), np.minimum(*ends)

    def _gather(self, chosen: Array, index: Array, *shape: int) -> Node:
        if not (size := int(np.prod(shape))):
            return ex.reshape(_NOTHING, shape)
        gram = self.gram
        return ex.reshape(
            ex.sparse_map(gram.features, index, gram.which[chosen], gram.values[chosen], size), shape
        )

    @cached_property
    def diagonal(self) -> Node:
        return self.band(0)

    def band(self, offset: int) -> Node:
        """Among the local latents, by row."""
        chosen = (self.high == self.low + offset) & (self.high < self.count)
        return self._gather(chosen, self.high[chosen], self.count)

    def entries(self, pattern: sparse.Pattern) -> Node:
        chosen = self.high < self.count
        return self._gather(chosen, pattern.places(self.high[chosen], self.low[chosen]), pattern.length)

    def border(self) -> _Scaled:
        """A column for each local latent."""
        count, mixed = self.count, (self.low < self.count) & (self.high >= self.count)
        cells, features = (self.high[mixed] - count) * count + self.low[mixed], self.gram.which[mixed]
        if features.size and np.ptp(features) == 0:
            entries = np.bincount(cells, self.gram.values[mixed], self.width * count)
            return _Scaled(self.gram.features[features[0]], ex.as_node(entries.reshape(self.width, count)))
        return _Scaled(ex.as_node(1), self._gather(mixed, cells, self.width, count))

    @cached_property
    def corner(self) -> Node:
        high, low = self.high - self.count, self.low - self.count
        inside = np.flatnonzero(low >= 0)
        mirrored, width = inside[high[inside] != low[inside]], self.width
        cells = np.concatenate([high[inside] * width + low[inside], low[mirrored] * width + high[mirrored]])
        return self._gather(np.concatenate([inside, mirrored]), cells, width, width)


class _Factor(NamedTuple):
    """`L D L'` of the local latents. The last may be left in a dense tail, where L is the identity."""

    pivots: Node
    forwards: Callable[[Node], list[Node]] = lambda b: [b]
    """Solves with L for each row of a matrix. The columns come in parts, so that some may stay fixed."""
    backwards: Callable[[Node], Node] = lambda b: b
    tail: Node = _NOTHING
    ratios: Node = _NOTHING
    """The entries of a sparse L."""


def _factor(blocks: _Blocks, order: Order) -> _Factor:
    if (pattern := order.pattern) is not None:
        return _sparse_factor(blocks.entries(pattern), pattern)
    diagonal = blocks.diagonal
    if not order.is_chain:
        return _Factor(diagonal)
    # LAPACK does this without a step in Python for each level, and native code without tables.
    pivots = recurrences.pivots(diagonal, links := blocks.band(1))
    slopes = -(links / recurrences.delayed(pivots, 1.0))
    return _Factor(
        pivots,
        lambda b: [recurrences.forwards(b, slopes)],
        lambda b: recurrences.backwards(b, slopes),
    )


def _sparse_factor(entries: Node, pattern: sparse.Pattern) -> _Factor:
    factored = sparse.factor(entries, pattern)
    ratios, tail = sparse.ratios(factored, pattern), np.arange(pattern.count, pattern.size)
    return _Factor(
        factored[: pattern.count],
        lambda b: sparse.solved_in_parts(b, ratios, pattern),
        lambda b: sparse.substituted(b, ratios, pattern.forwards.transposed),
        factored[pattern.places(np.maximum.outer(tail, tail), np.minimum.outer(tail, tail))],
        ratios,
    )


class Elimination:
    """Gives the `minimum` of `[x, 1]' G [x, 1]`, and the `logdet` of Q, the leading block of G."""

    def __init__(self, gram: Gram, sizes: Sequence[int], most_work: float) -> None:
        self.leaves = leaves = leaves_of(gram, sizes)
        logs = []
        if leaves:
            gram, sizes, logs = leaves.after, list(sizes), [leaves.logdet]
            most_work += SPARE_WORK * sizes.pop(int(np.argmax(sizes)))
        self.order = order = elimination_order(gram, sizes, most_work)
        blocks = _Blocks(gram, order)
        whole = _Blocks(leaves.before, order) if leaves else blocks  # before anything has cancelled
        corner, diagonal = blocks.corner, ex.diagonal(whole.corner)
        cancelled, diagonal = [diagonal[-1]], diagonal[:-1]
        if order.local.size:
            self.local = local = _factor(blocks, order)
            count, (scale, matrix) = local.pivots.size, blocks.border()
            *parts, last = local.forwards(matrix)
            split = last.shape[1] - (len(order.local) - count)
            self.border = [_Scaled(scale, part) for part in (*parts, last[:, :split]) if part.size]
            edges = np.cumsum([0, *(part.matrix.shape[1] for part in self.border)])
            for part, start, stop in zip(self.border, edges, edges[1:]):
                corner -= part.outer_sum(local.pivots[start:stop])
            logs.append(ex.log(local.pivots))
            if whole.diagonal is not local.pivots:
                cancelled.append(whole.diagonal[:count] / local.pivots)
            if local.tail.size:
                links = scale * last[:, split:]
                halves = [local.tail, ex.matrix_transpose(links)], [links, corner]
                corner = ex.concatenate([ex.concatenate(half, 1) for half in halves], 0)
                diagonal = ex.join([whole.diagonal[count:], diagonal])
        self.minimum, self.dense = corner[-1, -1], diagonal.size
        if self.dense:
            precision, linear = corner[:-1, :-1], corner[-1, :-1]
            self.factor = ex.cholesky(precision)
            self.whitened = ex.solve_triangular(self.factor, linear)
            self.minimum -= ex.inverse_form(precision, linear)
            logs.append(ex.logdet(precision))
            cancelled.append(diagonal / ex.square(ex.diagonal(self.factor)))
        self.logdet = ex.plain_total(logs)
        self.resolved = ex.plain_total(cancelled) < _RESOLVABLE
        """Where this fails, rounding has eaten the answer."""

    def solve(self, noise: Node) -> Node:
        """A draw of x from standard normal noise: the minimiser plus `Q**-0.5 @ noise`."""
        if self.leaves is None:
            return self._solved(noise)
        size = self.leaves.after.size
        return self.leaves.completed(self._solved(noise[:size]) if size else _NOTHING, noise[size:])

    def _solved(self, noise: Node) -> Node:
        order, dense, local = self.order, _NOTHING, _NOTHING
        if self.dense:
            dense = ex.solve_triangular(self.factor, noise[: self.dense] - self.whitened, transposed=True)
        split = self.dense - len(order.border)
        tail, border = dense[:split], dense[split:]
        if order.local.size:
            pivots, augmented = self.local.pivots, ex.join([border, 1.0])
            linear = ex.join([(part.scale * augmented) @ part.matrix for part in self.border])
            local = self.local.backwards(
                ex.join([noise[self.dense :] * pivots**-0.5 - linear / pivots, tail])
            )
        return ex.take(ex.join([local, border]), np.argsort(np.concatenate([order.local, order.border])))
