"""The factorisation `L D L'` of a sparse matrix with a fixed pattern, and solves with its factor.

Each is a list of updates `x[target] -= product`. Native code runs the list as it stands. NumPy and JAX run it
a level of the elimination tree at a time, since no update reads what another of its level changes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from tractable import runtime
from tractable.expressions import layout, sums
from tractable.expressions.backends import Backend, Kernel
from tractable.expressions.evaluate import STEP_OVERHEAD
from tractable.expressions.node import Array, Node

PAIR_WORK, UPDATE_WORK = 3.0, 2.0
"""Counted nanoseconds for an update of the factorisation, and for one of a solve."""
LEVEL_OVERHEAD = 5 * STEP_OVERHEAD
_PAIRS_AT_ONCE = 2**16


class Updates:
    """For each update, the element that it changes and those that it reads. `edges` bound the levels."""

    def __init__(self, targets: Array, operands: Sequence[Array], edges: Array) -> None:
        self.targets, *self.operands = (np.ascontiguousarray(x, np.int32) for x in (targets, *operands))
        self.edges = np.unique(edges)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def overhead(self) -> float:
        return LEVEL_OVERHEAD * len(self.edges)

    @property
    def widest(self) -> int:
        return int(np.diff(self.edges).max(initial=0))

    @cached_property
    def transposed(self) -> Updates:
        """Of a solve, whose operands are a source and a coefficient."""
        sources, coefficients = self.operands
        return Updates(sources[::-1], [self.targets[::-1], coefficients[::-1]], len(self) - self.edges)

    def run(self, backend: Backend, x: Any, product: Callable[..., Any]) -> Any:
        """Along the last axis. `product` takes x, transposed so that points adjoin, and the operands."""
        x = _transposed(backend, x)
        if not backend.is_numpy:
            from jax import lax

            def advance(x: Any, at: Any) -> tuple[Any, None]:
                return x.at[at[0]].add(-product(x, *at[1:]), mode="drop"), None

            return lax.scan(advance, x, self._in_equal_parts(len(x)))[0].T
        rows = x.reshape(len(x), -1)
        for targets, operands, summing in self._levels:
            runtime.checkpoint()
            terms = product(x, *operands).reshape(len(operands[0]), -1)
            rows[targets] = rows.take(targets, 0) - (terms if summing is None else summing @ terms)
        return _transposed(backend, x)

    @cached_property
    def _levels(self) -> list[tuple[Array, list[Array], Any]]:
        """The distinct targets of each, its operands, and the matrix that sums updates with one target."""
        levels, last = [], np.empty(self.targets.max(initial=0) + 1, np.intp)
        for level in map(slice, self.edges, self.edges[1:]):
            runtime.checkpoint()
            count = level.stop - level.start
            targets, turns = self.targets[level].astype(np.intp), np.arange(count + 1)
            last[targets] = turns[:-1]
            is_last, summing = last[targets] == turns[:-1], None
            if not is_last.all():
                places = (np.cumsum(is_last) - 1)[last[targets]]
                summing = scipy.sparse.csc_array((np.ones(count), places, turns), (is_last.sum(), count))
            levels.append((targets[is_last], [x[level] for x in self.operands], summing))
        return levels

    def _in_equal_parts(self, outside: int) -> list[Array]:
        """Levels cut and padded to one width, so that a compiled loop can run them."""
        width = max(len(self) // len(self.edges), 1)
        bounds = zip(self.edges.tolist(), self.edges[1:].tolist())
        parts = np.array([(at, stop) for start, stop in bounds for at in range(start, stop, width)])
        places = np.minimum(parts[:, :1] + np.arange(width), len(self) - 1)
        is_real = parts[:, :1] + np.arange(width) < parts[:, 1:]
        return [np.where(is_real, self.targets[places], outside), *(x[places] for x in self.operands)]


class Pattern:
    """Where L has entries, fill included. Its first columns are eliminated, and a dense *tail* is left.

    A matrix is held as one vector: the diagonal of those columns, their entries below it, and then the tail
    as a square of which only the lower triangle is used.
    """

    def __init__(self, size: int, rows: Array, columns: Array, levels: Array) -> None:
        """Entries are sorted by column and then row, and the eliminated columns by their `levels`."""
        self.size, self.rows, self.columns, self.levels = size, rows, columns, levels
        self.count, self.tail = len(levels), size - len(levels)
        self.below = slice(self.count, self.count + len(rows))
        self.length, self._keys = self.below.stop + self.tail**2, columns * size + rows

    def places(self, rows: Array, columns: Array) -> Array:
        """In that vector, of cells on or below the diagonal."""
        runtime.checkpoint()
        below = self.count + np.searchsorted(self._keys, columns * self.size + rows)
        in_tail = self.below.stop + (rows - self.count) * self.tail + columns - self.count
        return np.where(columns >= self.count, in_tail, np.where(rows == columns, columns, below))

    @cached_property
    def level_edges(self) -> Array:
        """Among the entries below the diagonal."""
        return np.unique(np.searchsorted(self.levels[self.columns], np.arange(self.levels[-1] + 2)))

    @cached_property
    def pairs(self) -> Updates:
        """Two entries of a column, over its pivot, are taken from the cell where their rows meet."""
        entries = np.arange(len(self.rows))
        counts = np.searchsorted(self.columns, self.columns, "right") - entries
        starts = np.append(0, np.cumsum(counts))
        targets, *operands = tables = np.empty((4, starts[-1]), np.int32)
        for some in np.array_split(entries, min(starts[-1] // _PAIRS_AT_ONCE + 1, len(entries))):
            first, stop, upper = starts[some[0]], starts[some[-1] + 1], np.repeat(some, counts[some])
            lower = upper + np.arange(first, stop) - starts[upper]
            cells = self.places(self.rows[lower], self.rows[upper])
            tables[:, first:stop] = cells, self.count + lower, self.count + upper, self.columns[upper]
        return Updates(targets, operands, starts[self.level_edges])

    @cached_property
    def forwards(self) -> Updates:
        """Solves `L x = b`."""
        return Updates(self.rows, [self.columns, np.arange(len(self.rows))], self.level_edges)

    @cached_property
    def leaves(self) -> int:
        """How many columns are on the first level, which no update changes."""
        return int(np.searchsorted(self.levels, 1))

    @cached_property
    def forwards_after_leaves(self) -> Updates:
        """The later levels of that solve, on a vector without the leaves."""
        later = np.arange(self.level_edges[1], len(self.rows))
        rows, columns = self.rows[later] - self.leaves, self.columns[later] - self.leaves
        return Updates(rows, [columns, later], self.level_edges[1:] - self.level_edges[1])

    @cached_property
    def selected_inverse(self) -> Updates:
        """`Z[i, j] -= Z[i, k] L[k, j]`, from the last column to the first (Takahashi, Fagan and Chen 1973).

        If Z starts as the inverse of D, it ends as the inverse of the matrix, at the cells of the pattern.
        """
        pairs, count, edges = self.pairs, self.count, [0]
        targets, *operands = tables = np.empty((3, 2 * len(pairs)), np.int32)
        for level in reversed(range(len(pairs.edges) - 1)):
            own = slice(*pairs.edges[level : level + 2])
            runtime.checkpoint()
            cells, (lower, upper, column) = pairs.targets[own], (x[own] for x in pairs.operands)
            is_one = lower == upper
            mirrored = np.stack([upper, cells, lower - count])[:, ~is_one]
            below = np.hstack([[lower, cells, upper - count], mirrored])
            for step in below, np.stack([column, lower, lower - count])[:, is_one]:
                edges.append(edges[-1] + step.shape[1])
                tables[:, edges[-2] : edges[-1]] = step
        return Updates(targets, operands, np.array(edges))


class _Sparse(Node):
    @classmethod
    def may_be_kept(cls) -> bool:
        return False


class SparseFactor(_Sparse):
    """In the layout of its `Pattern`: D, then `L D` below the diagonal, then the tail's Schur complement."""

    detail: Pattern

    def kernel(self, backend: Backend) -> Kernel:
        def product(x: Any, lower: Any, upper: Any, pivots: Any) -> Any:
            terms = x.take(lower, 0)
            terms *= x.take(upper, 0)
            terms /= x.take(pivots, 0)
            return terms

        return lambda x: self.detail.pairs.run(backend, x, product)

    def pullback(self, cotangent: Node, position: int) -> Node:
        pattern, multipliers = self.detail, ratios(self, self.detail)
        # A cell off the diagonal stands for two.
        cells = np.full(pattern.length, 2.0)
        cells[: pattern.count] = cells[pattern.below.stop :: pattern.tail + 1] = 1
        halved = cotangent * (1 / cells)
        passed = sums.scatter_add(halved[pattern.below] * multipliers, pattern.columns, (pattern.count,))
        start = layout.join([halved[: pattern.count] + passed, halved[pattern.count :]])
        return substituted(start, multipliers, pattern.selected_inverse) * cells

    @property
    def footprint(self) -> int:
        return max(self.size, self.detail.pairs.widest)

    @property
    def work(self) -> float:
        return PAIR_WORK * len(self.detail.pairs) + self.size

    @property
    def overhead(self) -> float:
        return self.detail.pairs.overhead


class Substitution(_Sparse):
    """Solves a unit triangular system along the last axis: `x[target] -= x[source] * coefficients[place]`."""

    detail: Updates

    def kernel(self, backend: Backend) -> Kernel:
        xp = backend.xp

        def run(b: Any, coefficients: Any) -> Any:
            shape = layout.common_shape(b.shape, (*coefficients.shape[:-1], 1))
            padded = coefficients.reshape((1,) * (len(shape) - coefficients.ndim) + coefficients.shape)
            factors = _transposed(backend, padded)

            def product(x: Any, sources: Any, places: Any) -> Any:
                terms = x.take(sources, 0)
                terms *= factors.take(places, 0)
                return terms

            return self.detail.run(backend, xp.broadcast_to(b, shape), product)

        return run

    def pullback(self, cotangent: Node, position: int) -> Node:
        updates, coefficients = self.detail, self.args[1]
        adjoints = substituted(cotangent, coefficients, updates.transposed)
        if not position:
            return adjoints
        sources, places = updates.operands
        products = sums.sum_to(adjoints[..., updates.targets] * self[..., sources], places.shape)
        return -sums.scatter_add(products, places, coefficients.shape)

    @property
    def _systems(self) -> int:
        return self.size // self.shape[-1]

    @property
    def footprint(self) -> int:
        return max(self.size, self._systems * self.detail.widest)

    @property
    def work(self) -> float:
        return UPDATE_WORK * self._systems * len(self.detail) + self.size

    @property
    def overhead(self) -> float:
        return self.detail.overhead


def _transposed(backend: Backend, x: Any) -> Any:
    """Under NumPy a copy, in which the last axis is contiguous."""
    return np.array(x.T, float, order="C") if backend.is_numpy else backend.xp.asarray(x).T


def factor(entries: Node, pattern: Pattern) -> Node:
    """A pivot that is not positive shows that the matrix is not positive definite."""
    return SparseFactor.make((entries,), entries.shape, pattern)


def ratios(factored: Node, pattern: Pattern) -> Node:
    """The entries of L below its diagonal."""
    return factored[pattern.below] / factored[pattern.columns]


def solved_in_parts(b: Node, ratios: Node, pattern: Pattern) -> list[Node]:
    """`L x = b` for each row of b: x at the leaves, and at the rest. The first part is fixed if b is."""
    first, rest = b[:, : pattern.leaves], b[:, pattern.leaves :]
    own = slice(pattern.level_edges[1])
    targets = layout.positions(rest.shape)[:, pattern.rows[own] - pattern.leaves]
    rest -= sums.scatter_add(ratios[own] * first[:, pattern.columns[own]], targets, rest.shape)
    return [first, substituted(rest, ratios, pattern.forwards_after_leaves)]


def substituted(b: Node, coefficients: Node, updates: Updates) -> Node:
    """Each vector along the last axis of b is solved with the same coefficients."""
    if not len(updates):
        return b
    shared = layout.reshape(coefficients, (1,) * (b.ndim - 1) + (coefficients.size,))
    return Substitution.make((b, shared), b.shape, updates)
