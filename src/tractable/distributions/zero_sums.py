"""Vectors in which each of some sets of elements sums to zero."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import Support
from tractable.expressions import Array, Node, Shape


class ZeroSums(Support):
    """Mapped by a Householder reflection of each set, which keeps lengths and so has no Jacobian."""

    rank = 1
    rule = "a vector that sums to zero over each connected set of areas"

    def __init__(self, size: int, sets: Sequence[Array]) -> None:
        """A set of one element holds it at zero. The order within a set is that of `from_partial_sums`."""
        self.size, self.sets = size, sets
        self._lasts = np.array([members[-1] for members in sets])
        self._kept = np.setdiff1d(np.arange(size), self._lasts)
        self._owners = np.full(size, len(sets))
        for number, members in enumerate(sets):
            self._owners[members] = number
        self._roots = np.sqrt([*map(len, sets), np.inf])  # the last is for elements in no set

    def _sums(self, x: Node) -> Node:
        rows, count = ex.positions(x.shape[:-1]), len(self._roots)
        return ex.scatter_add(x, np.add.outer(rows * count, self._owners), (*rows.shape, count))

    def contains(self, x: Node) -> Node:
        return ex.all_over((ex.absolute(self._sums(x)) <= 1e-6 * self._sums(ex.absolute(x)))[..., :-1], -1)

    def free_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], len(self._kept))

    def _spread(self, free: Node, sources: Array) -> Node:
        """For each element, the coordinate of its source. The last element of a set has none, and gives 0."""
        places = np.searchsorted(self._kept, sources) % len(self._kept)
        is_kept: Array = self._kept[places] == sources
        return free[..., places] * ex.as_node(is_kept.astype(float))

    def constrain(self, free: Node) -> tuple[Node, Node]:
        padded, roots = self._spread(free, np.arange(self.size)), self._roots[self._owners]
        shares = 1 / (roots * (roots + 1))
        shares[self._lasts] = 1 / roots[self._lasts]
        return padded - shares * self._sums(padded)[..., self._owners], ex.as_node(0)

    def unconstrain(self, x: Node) -> Node:
        owners = self._owners[self._kept]
        shares = ex.as_node(1 / (self._roots[owners] + 1))
        return x[..., self._kept] - x[..., np.append(self._lasts, 0)[owners]] * shares

    def from_partial_sums(self, sums: Node) -> Node:
        """Other coordinates, of which an element reads only two, so that a sparse precision stays sparse."""
        previous = np.full(self.size, self._lasts[0])
        for members in self.sets:
            previous[members[1:]] = members[:-1]
        return self._spread(sums, np.arange(self.size)) - self._spread(sums, previous)

    @property
    def log_volume(self) -> float:
        """The log Jacobian of `from_partial_sums`."""
        return float(np.log(self._roots[:-1]).sum())

    def centred(self, x: Array) -> Array:
        """The nearest members."""
        x = x.copy()
        for members in self.sets:
            x[..., members] -= x[..., members].mean(-1, keepdims=True)
        return x
