"""Cyclic reduction on dense blocks, for a precision that is a wide band, as of a seasonal series or a map."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node
from tractable.expressions.linalg import triangular_inverse
from tractable.reductions.sparsity import Band


class _Level(NamedTuple):
    """For every other block: the inverse of its root, and that times each of its links."""

    inverse: Node
    before: Node
    after: Node
    border: Node


class BandFactor:
    """Eliminates the latents of a band. `border` holds their links to the border, a column each."""

    def __init__(self, band: Band, diagonal: Node, links: Node, border: Node) -> None:
        self.cells, count = band.cells, diagonal.size
        blocks, previous = _in_blocks(band, diagonal, links)
        outer = ex.concatenate([ex.matrix_transpose(border), np.zeros((1, border.shape[0]))], 0)[self.cells]
        self.levels: list[_Level] = []
        pivots, places, alive = [], [], self.cells
        while len(alive):
            inverse = triangular_inverse(root := ex.cholesky(blocks[::2]))
            following = ex.matrix_transpose(_padded(previous[1::2], 0, len(alive) % 2))
            level = _Level(inverse, inverse @ previous[::2], inverse @ following, inverse @ outer[::2])
            self.levels.append(level)
            pivots.append(ex.square(ex.diagonal(root)))
            places.append(alive[::2].ravel())
            if len(alive := alive[1::2]):
                blocks, previous, outer = _remainder(level, blocks[1::2], outer[1::2])
        self.pivots = ex.take(ex.join(pivots), np.argsort(np.concatenate(places))[:count])
        whitened = ex.reshape(ex.join([level.border for level in self.levels]), (-1, border.shape[0]))
        self.outer_sum = ex.matrix_transpose(whitened) @ whitened
        """What the elimination takes from the border."""

    def drawn(self, noise: Node, border: Node) -> Node:
        """The latents, given those of the border."""
        units, rest = ex.join([noise, 0.0])[self.cells], ex.as_node(np.empty((0, self.cells.shape[1])))
        for depth, level in reversed(list(enumerate(self.levels))):
            own, count = units[2**depth - 1 :: 2 ** (depth + 1)], level.inverse.shape[0]
            sides = _padded(rest, 1, count - rest.shape[0])
            own -= ex.matvec(level.before, sides[:-1]) + ex.matvec(level.after, sides[1:])
            own = ex.matvec(ex.matrix_transpose(level.inverse), own - level.border @ border)
            turns = np.argsort(np.append(2 * np.arange(count), 2 * np.arange(rest.shape[0]) + 1))
            rest = ex.concatenate([own, rest], 0)[turns]
        return ex.take(rest, self.cells.argsort(None)[: noise.size])


def _in_blocks(band: Band, diagonal: Node, links: Node) -> tuple[Node, Node]:
    """Each block, and its links to the one before. The last is filled up with latents of unit precision."""
    (length, width), count = band.cells.shape, diagonal.size
    zero, one = count + links.size, count + links.size + 1
    places: Array = np.full((2, length, width, width), zero)
    places[0, :, np.arange(width), np.arange(width)] = np.where(band.cells < count, band.cells, one).T
    block, within = np.divmod(band.cells.argsort(None)[band.ends], width)
    for own, other in ((0, 1), (1, 0)):
        chosen = np.flatnonzero(block[own] >= block[other])
        cell = (block[own] - block[other], block[own], within[own], within[other])
        places[tuple(axis[chosen] for axis in cell)] = count + chosen
    entries = ex.join([diagonal, links, 0.0, 1.0])
    return entries[places[0]], entries[places[1]]


def _remainder(level: _Level, blocks: Node, border: Node) -> tuple[Node, Node, Node]:
    """The blocks between those of a level, with their new links and border."""
    count, missing = blocks.shape[0], blocks.shape[0] + 1 - level.inverse.shape[0]
    first, second = level.after[:count], _padded(level.before[1:], 0, missing)
    to_first, to_second = ex.matrix_transpose(first), ex.matrix_transpose(second)
    return (
        blocks - to_first @ first - to_second @ second,
        -(to_first @ level.before[:count]),
        border - to_first @ level.border[:count] - to_second @ _padded(level.border[1:], 0, missing),
    )


def _padded(stack: Node, before: int, after: int) -> Node:
    return ex.concatenate(
        [np.zeros((before, *stack.shape[1:])), stack, np.zeros((after, *stack.shape[1:]))], 0
    )
