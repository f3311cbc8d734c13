"""Sums over a discrete variable: one value, independent indicators, or a hidden Markov chain.

What is left is continuous, and so open to grids, weights and gradients. A chain is summed by the forward
algorithm (Rabiner 1989), and drawn back by backward sampling (Chib 1996).
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol, filtering
from tractable.graph import Site, variables
from tractable.reductions.base import Marginalisation, bounds_depend_on, merged, touching, uniform_noise

_MOST_CELLS = 2 * 10**7
_WRITTEN_OUT_UP_TO = 4  # a few values are substituted one by one, which lets the terms simplify
_MOST_PADDING = 4  # times the elements; chains of more unequal lengths are joined into one


def sum_discrete(
    sites: Sequence[Site], removable: frozenset[Symbol], ceiling: float = math.inf
) -> Marginalisation | None:
    """A count that may pass `ceiling` is summed only that far; its draws must then stay well below."""
    arrays: dict[str, list[Site]] = {}
    for site in sites:
        support = site.distribution.support
        if site.is_latent and site.variable in removable and support.discrete and not support.rank:
            arrays.setdefault(site.name, []).append(site)
    for pieces in sorted(arrays.values(), key=lambda pieces: -sum(piece.value.size for piece in pieces)):
        if reduction := _sum_over_states(sites, pieces, ceiling):
            return reduction
    return None


def sum_discrete_array(sites: Sequence[Site], removable: frozenset[Symbol]) -> Marginalisation | None:
    """Indicators go before all else, since integrating out a shared parameter would couple them."""
    arrays = frozenset(variables([site for site in sites if math.prod(site.naming.shape) > 1]))
    return sum_discrete(sites, removable & arrays)


def _sum_over_states(sites: Sequence[Site], pieces: Sequence[Site], ceiling: float) -> Marginalisation | None:
    """Remove the pieces of one array, if each term reads one element of it or two neighbours."""
    symbols = variables(pieces)
    involved = touching(sites, symbols)
    lowest, highest = min(s.bounds.low for s in symbols), max(s.bounds.high for s in symbols)
    count = min(highest, ceiling) - lowest + 1
    rows = sum(site.log_density.size for site in involved)
    if not 0 < count * rows <= _MOST_CELLS or any(
        bounds_depend_on(s, frozenset(symbols)) for s in involved if s not in pieces
    ):
        return None
    states = lowest + np.arange(int(count))
    for order in "CF"[: 1 + (len(pieces[0].naming.shape) > 1)]:
        tables = _Tables([site.guarded_log_density for site in involved], _numbering(pieces, order), states)
        if tables.reach <= 0 or (tables.reach == 1 and count**2 * rows <= _MOST_CELLS):
            reduction = (_chain if tables.reach == 1 else _independent)(sites, tables)
            return replace(reduction, safe_up_to=0.6 * ceiling) if ceiling < highest else reduction
    return None


def _numbering(pieces: Sequence[Site], order: str) -> dict[Symbol, Array]:
    """Elements in the order of the array, with its last index running fastest ("C") or its first ("F")."""
    shape = pieces[0].naming.shape
    rank = np.arange(int(np.prod(shape))).reshape(shape, order=order)  # type: ignore[call-overload]
    places = [rank if piece.places is None else np.asarray(rank.flat[piece.places]) for piece in pieces]
    used = np.sort(np.concatenate([place.ravel() for place in places]))
    return {
        symbol: np.asarray(np.searchsorted(used, place)) for symbol, place in zip(variables(pieces), places)
    }


class _Tables:
    """The terms of the log density, sorted by the elements of the discrete array that they read."""

    def __init__(self, terms: list[Node], numbering: dict[Symbol, Array], states: Array) -> None:
        self.terms, self.numbering, self.states = terms, numbering, states
        self.length = sum(symbol.size for symbol in numbering)
        self.spans = [tuple(end.ravel() for end in ex.spans(term, numbering)) for term in terms]
        self.reach = max(int((high.astype(np.int64) - low).max()) for low, high in self.spans)

    @property
    def untouched(self) -> list[Node]:
        """The rows that read no element."""
        rows = [
            ex.restrict(term, np.flatnonzero(high < low)) for term, (low, high) in zip(self.terms, self.spans)
        ]
        return self._at(rows, ex.as_node(self.states[0]))

    def _at(self, nodes: list[Node], values: Node) -> list[Node]:
        return ex.substitute(nodes, self.pieces_of(ex.broadcast(values, (self.length,))))

    def pieces_of(self, whole: Node) -> dict[Symbol, Node]:
        return {symbol: ex.take(whole, numbers) for symbol, numbers in self.numbering.items()}

    def _by_element(self, reach: int) -> Callable[[Node], Node]:
        """From the array's values to each element's sum of the rows of this reach that end at it."""
        rows = [np.flatnonzero(high.astype(np.int64) - low == reach) for low, high in self.spans]
        parts = [ex.restrict(term, chosen) for term, chosen in zip(self.terms, rows) if chosen.size]
        owners = [high[chosen] for (_, high), chosen in zip(self.spans, rows) if chosen.size]
        return lambda values: sum(
            (_summed_by(part, owner, self.length) for part, owner in zip(self._at(parts, values), owners)),
            ex.as_node(np.zeros(self.length)),
        )

    @property
    def starts(self) -> Array:
        """The elements that are not linked to the one before."""
        linked = [high[high.astype(np.int64) - low == 1] for low, high in self.spans]
        return np.setdiff1d(np.arange(self.length), np.concatenate(linked))

    def singles(self) -> Node:
        """Shape (state, element)."""
        return _tabulate(self._by_element(0), self.states)

    def pairs(self) -> Node:
        """Shape (state before, state, element). Even elements take one state and odd ones the other."""
        count, odd = len(self.states), np.arange(self.length) % 2 == 1
        even_states, odd_states = np.repeat(self.states, count), np.tile(self.states, count)
        table = _tabulate(self._by_element(1), np.where(odd, odd_states[:, None], even_states[:, None]))
        places = ex.positions((count, count, self.length))
        return ex.once_each(ex.take(table, np.where(odd, places, places.swapaxes(0, 1))))


def _summed_by(rows: Node, owners: Array, size: int) -> Node:
    """Rows that are alike, as the repeated visits to one site are, are computed once."""
    if rows.symbols and rows.size > size:
        first, group = ex.distinct(ex.signatures(rows))
        if 2 * len(first) < rows.size:
            cells, counts = np.unique(owners * np.int64(len(first)) + group, return_counts=True)
            return ex.sparse_map(ex.restrict(rows, first), *np.divmod(cells, len(first)), counts, size)
    return ex.scatter_add(rows, owners, (size,))


def _tabulate(function: Callable[[Node], Node], arguments: Array) -> Node:
    if len(arguments) <= _WRITTEN_OUT_UP_TO:
        return ex.stack([function(ex.as_node(argument)) for argument in arguments])
    return ex.map_over(function, [arguments])


def _independent(sites: Sequence[Site], tables: _Tables) -> Marginalisation:
    table, removed, count = tables.singles(), list(tables.numbering), len(tables.states)
    totals = ex.logsumexp(table, 0)
    noise = uniform_noise((tables.length,))
    choices = _chosen(table, noise.value)
    return Marginalisation(
        kind="discrete",
        sites=merged(sites, removed, [totals, *tables.untouched]),
        removed=removed,
        reason=f"it is discrete, and was summed over its {count} values",
        conditionals=[noise],
        outputs=tables.pieces_of(choices + tables.states[0]),
        log_conditional=ex.sum_over(ex.select(ex.matrix_transpose(table), choices) - totals),
    )


def _chosen(log_odds: Node, noise: Node) -> Node:
    """The number of the state, which is on the first axis, by the inverse of its distribution function."""
    count, *shape = log_odds.shape
    if count == 2:
        first, second = (ex.restrict(log_odds, places) for places in ex.positions(log_odds.shape))
        return ex.broadcast(ex.numeric(first - second <= ex.log(noise / (1 - noise))), tuple(shape))
    chances = ex.exp(log_odds - ex.logsumexp(log_odds, 0))
    if count > _WRITTEN_OUT_UP_TO:
        below = ex.cumsum(ex.move_axis(chances, 0, -1))
        return ex.minimum(ex.sum_over(below < noise[..., None] * below[..., -1:], -1), count - 1)
    shares = itertools.accumulate(ex.restrict(chances, places) for places in ex.positions(chances.shape)[:-1])
    return ex.broadcast(sum(ex.numeric(share <= noise) for share in shares), tuple(shape))


def _side_by_side(starts: Array, length: int) -> Array:
    """Shape (chain, time): the elements of each separate chain, padded with `length`."""
    sizes = np.diff(starts, append=length)
    if len(starts) * sizes.max() > _MOST_PADDING * length:
        return np.arange(length)[None]
    times = np.arange(sizes.max())
    return np.where(times < sizes[:, None], starts[:, None] + times, length)


def _chain(sites: Sequence[Site], tables: _Tables) -> Marginalisation:
    """Forward filtering, backward sampling."""
    removed, count = list(tables.numbering), len(tables.states)
    elements = _side_by_side(tables.starts, tables.length)
    real, singles = np.flatnonzero(elements < tables.length), tables.singles()
    padding = np.full((count, count, 1), -math.log(count))
    first = singles[:, elements[:, 0]]
    moves = ex.concatenate([tables.pairs() + singles, padding], -1)[..., elements[:, 1:]]
    filtered = ex.concatenate([first[..., None], ex.move_axis(_filtered(first, moves), 0, -1)], -1)
    # By state, following state, chain and time: the log probability of the state. Nothing follows the last.
    odds = filtered[:, None] + ex.concatenate([moves, np.zeros((*moves.shape[:-1], 1))], -1)
    chances = odds - ex.logsumexp(odds, 0)
    noise = uniform_noise((tables.length,))
    uniforms = ex.join([noise.value, 0.5])[elements]
    choices = ex.transpose(_chosen(odds, uniforms), (2, 1, 0))
    ends = np.zeros((len(elements), 1))
    path = ex.scan(lambda following, options: ex.select(options, following), ends[:, 0], [choices[::-1]])
    path = ex.matrix_transpose(path[::-1])
    following = ex.concatenate([path[:, 1:], ends], -1)
    taken = ex.select(ex.select(ex.transpose(chances, (2, 3, 0, 1)), following[..., None]), path)
    return Marginalisation(
        kind="markov chain",
        sites=merged(sites, removed, [_marginals(first, moves), *tables.untouched]),
        removed=removed,
        reason=f"it is a Markov chain on {count} states, and was summed by the forward algorithm",
        conditionals=[noise],
        outputs=tables.pieces_of(ex.take(path, real) + tables.states[0]),
        log_conditional=ex.sum_over(ex.take(taken, real)),
    )


def _filtered(first: Node, moves: Node) -> Node:
    """Shape (time after the first, state, chain)."""
    return filtering.filtered(first, ex.move_axis(moves, -1, 0))


def _marginals(first: Node, moves: Node) -> Node:
    """The log probability of each distinct chain, times its number of copies."""
    copies = np.ones(1, np.intp)
    if first.shape[1] > 1:
        by_chain = [np.moveaxis(ex.signatures(x), axis, 0) for x, axis in ((first, 1), (moves, 2))]
        histories = np.hstack([hashes.reshape(len(hashes), -1) for hashes in by_chain])
        _, kept, copies = np.unique(histories, axis=0, return_index=True, return_counts=True)
        first = ex.restrict(first, ex.positions(first.shape)[:, kept])
        moves = ex.restrict(moves, ex.positions(moves.shape)[:, :, kept])
    return copies * ex.logsumexp(_filtered(first, moves)[-1], 0)
