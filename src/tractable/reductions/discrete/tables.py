"""The log density as tables over the states of discrete elements, and over those of neighbours."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.intervals import Interval
from tractable.expressions.stacking import stacked_over
from tractable.reductions.discrete.windows import coarse_log_weights, coarse_values, safe_range, states_for

WRITTEN_OUT_UP_TO = 4  # a few values are substituted one by one, which lets the terms simplify
_MOST_PADDING = 4  # times the elements; chains of more unequal lengths are joined into one


class TooLargeError(Exception):
    """A table would have more cells than are allowed."""


class Chains(NamedTuple):
    """Markov chains side by side, as log probabilities that need not be normalised."""

    elements: Array
    """By chain and time. A short chain is padded with a number beyond the last."""
    first: Node
    """By state and chain."""
    moves: Node
    """By state before, state, chain and time after the first. One chain may stand for all."""
    emissions: Node
    """By state, chain and time after the first."""
    values: Array | None = None
    """By time and state: which of its values the element takes, if the state holds more than that."""


class Rows(NamedTuple):
    """Some rows of the terms, with the last element that each of them reads."""

    parts: list[Node]
    owners: list[Array]


class Tables:
    """The terms of the log density, sorted by the discrete elements that they read.

    Every element has the same number of states, which count up from its own lowest value.
    """

    def __init__(
        self,
        terms: list[Node],
        numbering: dict[Symbol, Array],
        ranges: Mapping[Symbol, tuple[Array, Array]],
        is_coarse: bool,
        most_cells: float,
    ) -> None:
        self.terms, self.numbering = terms, numbering
        self._is_coarse, self._most_cells = is_coarse, most_cells
        self.length = sum(symbol.size for symbol in numbering)
        self.spans = [tuple(end.ravel().astype(np.int64) for end in ex.spans(x, numbering)) for x in terms]
        self.reach = max(int((high - low).max()) for low, high in self.spans)
        low, high, least = np.empty((3, self.length))
        for symbol, numbers in numbering.items():
            (low[numbers], high[numbers]), least[numbers] = ranges[symbol], symbol.bounds.low
        widest, whole = (high - low).max(), high.max() - low.min()
        # Chains with one window for all can share their transitions, which outweighs more states.
        is_shared = whole <= widest * (2 if self.reach > 0 else 1)
        self.count = int(states_for(whole if is_shared else widest, is_coarse))
        spare_below = (widest - (high - low)) // 4
        self.lowest: Array = low.min() if is_shared else np.maximum(low - spare_below, least)

    @property
    def safe_ranges(self) -> dict[Symbol, tuple[Array, Array]]:
        lowest = np.broadcast_to(self.lowest, self.length)
        ranges = {x: safe_range(x, lowest[numbers], self.count) for x, numbers in self.numbering.items()}
        return {x: ends for x, ends in ranges.items() if np.isfinite(ends).any()}

    def in_states(self, states: Node) -> dict[Symbol, Node]:
        """The variables, from the state of each element."""
        whole = ex.broadcast(
            (coarse_values(states) if self._is_coarse else states) + self.lowest, (self.length,)
        )
        return {symbol: ex.take(whole, numbers) for symbol, numbers in self.numbering.items()}

    def rows(self, is_wanted: Callable[[Array, Array], Array]) -> Rows:
        """Chosen by the first and the last element that they read."""
        chosen = [np.flatnonzero(is_wanted(low, high)) for low, high in self.spans]
        return Rows(
            [ex.restrict(term, rows) for term, rows in zip(self.terms, chosen) if rows.size],
            [high[rows] for (_, high), rows in zip(self.spans, chosen) if rows.size],
        )

    def sums(self, rows: Rows, states: Node, size: int) -> Node:
        """For each of so many owners, the sum of its rows."""
        parts = ex.substitute(rows.parts, self.in_states(states))
        return sum((_summed_by(*pair, size) for pair in zip(parts, rows.owners)), ex.as_node(np.zeros(size)))

    @property
    def untouched(self) -> list[Node]:
        """The rows that read no element."""
        return ex.substitute(self.rows(lambda low, high: high < low).parts, self.in_states(ex.as_node(0)))

    def singles(self, unsummed: frozenset[Symbol] = frozenset()) -> Node:
        """Shape (state, element). A loop would hide from later sums which `unsummed` elements each reads."""
        rows, states = self.rows(np.equal), np.arange(self.count)
        table, column = None, np.arange(self.length)
        if self.count > WRITTEN_OUT_UP_TO and any(part.symbols & unsummed for part in rows.parts):
            state = Symbol("state", (), Interval(0.0, self.count - 1.0))
            self._allow(self.count, body := self.sums(rows, state, self.length), [state])
            table = stacked_over(body, state, states)
        if table is None:
            table, column = self._tabulate(lambda state: self.sums(rows, state, self.length), states)
        return (table + coarse_log_weights(self.count)[:, None] if self._is_coarse else table)[:, column]

    def _pairs(self, is_odd: Array) -> tuple[Node, Array]:
        """Shape (state before, state, column), and each element's column.

        Even elements take one state and odd ones the other, so that every pair of neighbours has both.
        """
        count, rows = self.count, self.rows(lambda low, high: high - low == 1)
        table, group = self._tabulate(
            lambda even, odd: self.sums(rows, ex.where(is_odd, odd, even), self.length),
            *np.indices((count, count)).reshape(2, -1),
        )
        first, column = ex.distinct(2 * group + is_odd)
        places = ex.positions((count, count, table.shape[1]))[..., group[first]]
        return ex.take(table, np.where(is_odd[first], places, places.swapaxes(0, 1))), column

    def side_by_side(self) -> Array:
        """Shape (chain, time): each run of elements that share no row with others, padded with `length`."""
        furthest = np.arange(self.length)
        for low, high in self.spans:
            np.maximum.at(furthest, low[low < high], high[low < high])
        starts = np.r_[0, 1 + np.flatnonzero(np.maximum.accumulate(furthest) == np.arange(self.length))[:-1]]
        sizes = np.diff(starts, append=self.length)
        if len(starts) * sizes.max() > _MOST_PADDING * self.length:
            return np.arange(self.length)[None]
        times = np.arange(sizes.max())
        return np.where(times < sizes[:, None], starts[:, None] + times, self.length)

    def chains(self) -> Chains:
        """For elements that depend on no more than the one before."""
        elements, singles = self.side_by_side(), self.singles()
        is_odd = np.nonzero(elements < self.length)[1] % 2 == 1
        (table, column), later = self._pairs(is_odd), elements[:, 1:]
        columns = np.append(column, table.shape[-1])[later]
        padding = np.full((self.count, self.count, 1), -math.log(self.count))
        moves = ex.concatenate([table, padding], -1)[
            ..., columns[:1] if (columns == columns[0]).all() else columns
        ]
        emissions = ex.concatenate([singles, np.zeros((self.count, 1))], -1)[:, later]
        return Chains(elements, singles[:, elements[:, 0]], ex.once_each(moves), emissions)

    def _tabulate(self, function: Callable[..., Node], *arguments: Array) -> tuple[Node, Array]:
        """Shape (argument, column), and each element's column. Elements that are always alike share one."""
        if len(arguments[0]) <= WRITTEN_OUT_UP_TO:
            table = ex.stack([function(*map(ex.as_node, states)) for states in zip(*arguments)])
            return table, np.arange(table.shape[1])
        states = [Symbol("state", (), Interval(0.0, float(x.max()))) for x in arguments]
        first, column = ex.distinct(ex.signatures(body := function(*states)))
        self._allow(len(arguments[0]), body := ex.restrict(body, first), states)
        table = ex.map_over(lambda *items: ex.substitute([body], dict(zip(states, items)))[0], arguments)
        return table, column

    def _allow(self, copies: int, body: Node, states: Sequence[Symbol]) -> None:
        """An earlier sum inside the body makes it larger than its result."""
        steps = ex.walk([body], lambda node: not node.symbols.isdisjoint(states))
        if copies * max((step.size for step in steps), default=0) > self._most_cells:
            raise TooLargeError


def _summed_by(rows: Node, owners: Array, size: int) -> Node:
    """Rows that are alike, as the repeated visits to one site are, are computed once."""
    if rows.symbols and rows.size > size:
        first, group = ex.distinct(ex.signatures(rows))
        if 2 * len(first) < rows.size:
            cells, counts = np.unique(owners * np.int64(len(first)) + group, return_counts=True)
            return ex.sparse_map(ex.restrict(rows, first), *np.divmod(cells, len(first)), counts, size)
    return ex.scatter_add(rows, owners, (size,))
