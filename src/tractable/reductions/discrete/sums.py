"""Sums over tables, and the draws that undo them. A chain is filtered forwards and sampled backwards."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Node, filtering
from tractable.graph import Site, variables
from tractable.reductions.base import Marginalisation, merged, uniform_noise
from tractable.reductions.discrete.tables import WRITTEN_OUT_UP_TO, Chains, Tables


def sum_independent(sites: Sequence[Site], tables: Tables) -> Marginalisation:
    discrete = frozenset(variables([site for site in sites if site.distribution.support.discrete]))
    removed, count = list(tables.numbering), tables.count
    table = tables.singles(unsummed=discrete.difference(removed))
    totals = ex.logsumexp(table, 0)
    noise = uniform_noise((tables.length,))
    choices = _chosen(table, noise.value)
    return Marginalisation(
        kind="discrete",
        sites=merged(sites, removed, [totals, *tables.untouched]),
        removed=removed,
        reason=f"it is discrete, and was summed over its {count} values",
        conditionals=[noise],
        outputs=tables.in_states(choices),
        log_conditional=ex.sum_over(ex.select(ex.matrix_transpose(table), choices) - totals),
    )


def _chosen(log_odds: Node, noise: Node) -> Node:
    """The number of the state, which is on the first axis, by the inverse of its distribution function."""
    count, *shape = log_odds.shape
    if count == 2:
        first, second = (ex.restrict(log_odds, places) for places in ex.positions(log_odds.shape))
        return ex.broadcast(ex.numeric(first - second <= ex.log(noise / (1 - noise))), tuple(shape))
    chances = ex.exp(log_odds - ex.logsumexp(log_odds, 0))
    if count > WRITTEN_OUT_UP_TO:
        below = ex.cumsum(ex.move_axis(chances, 0, -1))
        return ex.minimum(ex.sum_over(below < noise[..., None] * below[..., -1:], -1), count - 1)
    shares = itertools.accumulate(ex.restrict(chances, places) for places in ex.positions(chances.shape)[:-1])
    return ex.broadcast(sum(ex.numeric(share <= noise) for share in shares), tuple(shape))


def sum_chains(sites: Sequence[Site], tables: Tables, chains: Chains) -> Marginalisation:
    (elements, first, moves, _, values), removed = chains, list(tables.numbering)
    real, count = np.flatnonzero(elements < tables.length), first.shape[0]
    filtered = ex.concatenate([first[None], _filtered(chains)])
    # By time, state, chain and following state. Nothing follows the last.
    onward = ex.transpose(ex.concatenate([moves, np.zeros((*moves.shape[:-1], 1))], -1), (3, 0, 2, 1))
    noise, ends = uniform_noise((tables.length,)), np.zeros((1, len(elements)))
    uniforms = ex.join([noise.value, 0.5])[elements.T]

    def step_back(following: Node, own: Node, moves: Node, uniform: Node) -> Node:
        return _chosen(own + ex.select(moves, following), uniform)

    path = ex.scan(step_back, ends[0], [x[::-1] for x in (filtered, onward, uniforms)])[::-1]
    odds = filtered + ex.select(onward, ex.concatenate([path[1:], ends])[:, None])
    taken = ex.select(ex.matrix_transpose(odds), path) - ex.logsumexp(odds, 1)
    path = ex.matrix_transpose(path)
    return Marginalisation(
        kind="markov chain",
        sites=merged(sites, removed, [_marginals(chains), *tables.untouched]),
        removed=removed,
        reason=f"it is a Markov chain on {count} states, and was summed by the forward algorithm",
        conditionals=[noise],
        outputs=tables.in_states(ex.take(path if values is None else ex.select(values, path), real)),
        log_conditional=ex.sum_over(ex.take(ex.matrix_transpose(taken), real)),
    )


def _filtered(chains: Chains) -> Node:
    """Shape (time after the first, state, chain)."""
    _, first, moves, emissions, _ = chains
    if moves.shape[2] == 1 < first.shape[1] and first.shape[0] > WRITTEN_OUT_UP_TO:
        return filtering.filtered_alike(first, *(ex.move_axis(x, -1, 0) for x in (moves[:, :, 0], emissions)))
    return filtering.filtered(first, ex.move_axis(moves + emissions, -1, 0))


def _marginals(chains: Chains) -> Node:
    """The log probability of each distinct chain, times its number of copies."""
    copies, axes = np.ones(1, np.intp), {"first": 1, "moves": 2, "emissions": 1}
    axes = {name: axis for name, axis in axes.items() if getattr(chains, name).shape[axis] > 1}
    if axes:
        tables = {name: getattr(chains, name) for name in axes}
        by_chain = [np.moveaxis(ex.signatures(tables[name]), axis, 0) for name, axis in axes.items()]
        histories = np.hstack([hashes.reshape(len(hashes), -1) for hashes in by_chain])
        _, kept, copies = np.unique(histories, axis=0, return_index=True, return_counts=True)
        distinct: dict[str, Any] = {
            name: ex.restrict(x, ex.positions(x.shape).take(kept, axes[name])) for name, x in tables.items()
        }
        chains = chains._replace(**distinct)
    return copies * ex.logsumexp(_filtered(chains)[-1], 0)
