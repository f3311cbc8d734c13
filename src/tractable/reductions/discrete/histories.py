"""Chains whose steps read more of the past than its last element, such as whether an animal ever entered.

Two pasts are the same state if no later term can tell them apart, as in the minimisation of an automaton
(Nerode 1958). That is tried on a sample of futures; the fit's verification would show a wrong guess.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.node import walk
from tractable.reductions.discrete.tables import Chains, Rows, Tables

_MOST_STATES = 32
_MOST_ENTRIES = 1000  # of the tables of all times; each is a substitution, and a part of the program
_FUTURES = 64


def chains_of_histories(tables: Tables) -> Chains | None:
    elements = tables.side_by_side()
    if elements.shape[1] * tables.count**2 > _MOST_ENTRIES:
        return None
    chains, times = np.nonzero(elements < tables.length)
    rows = [
        tables.rows(lambda low, high: (low <= high) & (times[np.maximum(high, 0)] == time))  # noqa: B023
        for time in range(elements.shape[1])
    ]
    if (steps := _minimised(tables, rows, times, len(elements))) is None:
        return None
    count = max(max(following) for _, following in steps) + 1
    moves, values = [], np.zeros((len(steps), count))
    for time, (paths, following) in enumerate(steps):
        own = Rows(rows[time].parts, [chains[owners] for owners in rows[time].owners])
        padding = np.where(elements[:, time] < tables.length, 0, -math.log(tables.count))
        entries = [ex.as_node(np.full(len(elements), -math.inf))] * count**2
        for number, (path, state) in enumerate(zip(paths, following)):
            entry = tables.sums(own, ex.as_node(path[times]), len(elements)) + padding
            entries[number // tables.count * count + state], values[time, state] = entry, path[time]
        moves.append(ex.reshape(ex.stack(entries), (count, count, len(elements))))
    emissions = ex.as_node(np.zeros((count, len(elements), len(steps) - 1)))
    return Chains(elements, moves[0][0], ex.stack(moves[1:], -1), emissions, values)


def _minimised(
    tables: Tables, rows: Sequence[Rows], times: Array, chains: int
) -> list[tuple[Array, list[int]]] | None:
    """By time: a past for each earlier state, extended by each value, and the state that it leads to."""
    rng, symbols = np.random.default_rng(0), frozenset(tables.numbering)
    futures = rng.integers(tables.count, size=(2 + math.ceil(_FUTURES / chains), tables.length))
    futures *= rng.random(futures.shape) < rng.random((len(futures), 1))  # some are mostly of one value
    futures[0], futures[1] = 0, tables.count - 1
    pasts, steps = np.zeros((1, len(rows))), []
    for time in range(len(rows)):
        paths = np.repeat(pasts, tables.count, axis=0)
        paths[:, time] = np.tile(np.arange(tables.count), len(pasts))
        whole = np.where(times <= time, paths[:, None, times], futures).reshape(-1, tables.length)
        read = _functions_of(symbols, [part for later in rows[time + 1 :] for part in later.parts])
        given = {x: (whole + tables.lowest)[:, numbers] for x, numbers in tables.numbering.items()}
        seen = np.hstack(
            [paths[:, [time]], *(x.reshape(len(paths), -1) for x in ex.evaluate(read, given, len(whole)))]
        )
        states: dict[bytes, int] = {}
        following = [states.setdefault(row.tobytes(), len(states)) for row in seen + 0.0]
        pasts = paths[np.unique(following, return_index=True)[1]]
        steps.append((paths, following))
        if len(pasts) > _MOST_STATES or sum(len(paths) for paths, _ in steps) > _MOST_ENTRIES:
            return None
    # One set of elements that is only enumerated does better after its Gaussian neighbours are integrated.
    return steps if chains > 1 or len(steps[-1][0]) < tables.count ** len(steps) else None


def _functions_of(symbols: frozenset[Symbol], nodes: Sequence[Node]) -> list[Node]:
    """The largest parts of the nodes that read these symbols and no others."""
    mixed = walk(nodes, lambda node: not node.symbols <= symbols)
    parts = dict.fromkeys([*nodes, *(arg for node in mixed for arg in node.args)])
    return [ex.numeric(part) for part in parts if part.symbols and part.symbols <= symbols]
