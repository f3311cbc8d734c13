"""Eliminates the effects of a large factor ahead of time, one class of equal pivots after another.

An intercept's pivot depends only on how many rows its group has. So what ten thousand groups leave behind is
a sum of a few fixed matrices, each over one pivot, and a point then costs nothing for each group.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tractable import expressions as ex
from tractable import runtime
from tractable.expressions import Array, Node
from tractable.reductions.gram import Gram, number

_FEWEST_LEAVES = 200
_FEWEST_IN_A_CLASS = 8  # on average


class Leaves(NamedTuple):
    """Latents with no links among themselves, whose links to the rest are `scale` times fixed numbers."""

    places: slice
    classes: Array
    pivots: Node
    """One for each class."""
    scale: Node
    links: scipy.sparse.coo_array
    """A row for each leaf, and a column for each of the rest and for the 1."""
    before: Gram
    after: Gram
    """Of the rest, before the leaves are eliminated and after."""

    @property
    def logdet(self) -> Node:
        return ex.log(self.pivots) @ np.bincount(self.classes).astype(float)

    def completed(self, rest: Node, noise: Node) -> Node:
        """A draw of all latents, from one of the rest and standard normal noise for the leaves."""
        links, start = self.links, self.places.start
        pulls = ex.sparse_map(ex.join([rest, 1.0]), links.row, links.col, links.data, noise.size)
        sds, slopes = (ex.take(x, self.classes) for x in (self.pivots**-0.5, self.scale / self.pivots))
        return ex.join([rest[:start], noise * sds - slopes * pulls, rest[start:]])


def leaves_of(gram: Gram, sizes: Sequence[int]) -> Leaves | None:
    """The elements of the largest variable, if they are leaves and to tabulate them saves work."""
    count, start = max(sizes), sum(sizes[: int(np.argmax(sizes))])
    if count < _FEWEST_LEAVES or gram.features.fixed:
        return None
    in_row, in_column = ((x >= start) & (x < start + count) for x in (gram.rows, gram.columns))
    own, linked, others = in_row & in_column, in_row ^ in_column, ~(in_row | in_column)
    if (gram.rows[own] != gram.columns[own]).any() or len(features := number(gram.which[linked])[0]) != 1:
        return None
    diagonal = gram.rows[own] - start, gram.which[own], gram.values[own]
    if (found := _classes(*diagonal, count)) is None:
        return None
    first, classes = found
    rows, columns = (np.where(x >= start + count, x - count, x) for x in (gram.rows, gram.columns))
    size, scale = gram.size - count, gram.features[features[0]]
    leaf = np.where(in_row, gram.rows, gram.columns)[linked] - start
    other, values = np.where(in_row, columns, rows)[linked], gram.values[linked]
    links = scipy.sparse.csr_array((values, (leaf, other)), (count, size + 1))
    keys, by_class = number(classes[leaf] * (size + 1) + other)
    runtime.checkpoint()
    sums = (scipy.sparse.csr_array((values, (by_class, leaf)), (len(keys), count)) @ links).tocoo()
    owners, high = np.divmod(keys[sums.row], size + 1)
    if (lower := high >= sums.col).sum() > links.nnz + count:
        return None
    is_first = first[classes[diagonal[0]]] == diagonal[0]
    places, which, entries = (x[is_first] for x in diagonal)
    pivots = ex.sparse_map(gram.features, classes[places], which, entries, len(first))
    kept = [x[others] for x in (rows, columns, gram.which, gram.values)]
    left = high[lower], sums.col[lower], gram.features.size + owners[lower], -sums.data[lower]
    a, b, c, d = map(np.append, kept, left)
    after = Gram(size, a, b, c, d, ex.join([gram.features, ex.square(scale) / pivots]))
    before = Gram(size, kept[0], kept[1], kept[2], kept[3], gram.features)
    return Leaves(slice(start, start + count), classes, pivots, scale, links.tocoo(), before, after)


def _classes(places: Array, which: Array, values: Array, count: int) -> tuple[Array, Array] | None:
    """Of equal sums of features: one member of each, and each leaf's class. None if there are many."""
    classes, features = np.zeros(count, np.intp), number(which)[0]
    if len(features) > _FEWEST_IN_A_CLASS:
        return None
    for feature in features:
        column = np.bincount(places, values * (which == feature), count)
        distinct, classes = number(classes * count + np.unique(column, return_inverse=True)[1])
        if len(distinct) * _FEWEST_IN_A_CLASS > count:
            return None
    return np.unique(classes, return_index=True)[1], classes
