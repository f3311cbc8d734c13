"""Sums over discrete variables: one value, independent indicators, or Markov chains.

What is left is continuous, and so open to grids, weights and gradients. A chain is summed by the forward
algorithm (Rabiner 1989), and drawn back by backward sampling (Chib 1996).
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tractable.expressions import Array, Symbol
from tractable.graph import Site, variables
from tractable.reductions.base import Marginalisation, bounds_depend_on, touching
from tractable.reductions.discrete.histories import chains_of_histories
from tractable.reductions.discrete.numbering import along_paths, in_array_order
from tractable.reductions.discrete.sums import sum_chains, sum_independent
from tractable.reductions.discrete.tables import Tables, TooLargeError
from tractable.reductions.discrete.windows import Windows, states_for

_MOST_CELLS = 2e7
_MOST_IN_WINDOWS = 3e6  # a larger table could not be within `thresholds.MOST_FOR_A_SUM`


def discrete_arrays(sites: Sequence[Site], removable: frozenset[Symbol]) -> list[list[Site]]:
    """The pieces of each array, the largest array first."""
    arrays: dict[str, list[Site]] = {}
    for site in sites:
        support = site.distribution.support
        if site.is_latent and site.variable in removable and support.discrete and not support.rank:
            arrays.setdefault(site.name, []).append(site)
    return sorted(arrays.values(), key=lambda pieces: -sum(piece.value.size for piece in pieces))


def sum_discrete(sites: Sequence[Site], removable: frozenset[Symbol]) -> Marginalisation | None:
    """Over all the values of one array, if each term reads one element of it or two neighbours."""
    for pieces in discrete_arrays(sites, removable):
        for tables in _tables(sites, pieces, in_array_order(pieces), Windows()):
            if step := _summed(sites, tables):
                return step
    return None


def sum_discrete_array(sites: Sequence[Site], removable: frozenset[Symbol]) -> Marginalisation | None:
    """Indicators go before all else, since integrating out a shared parameter would couple them."""
    arrays = frozenset(variables([site for site in sites if math.prod(site.naming.shape) > 1]))
    return sum_discrete(sites, removable & arrays)


def sum_in_windows(
    sites: Sequence[Site], removable: frozenset[Symbol], windows: Windows
) -> Marginalisation | None:
    """For what `sum_discrete` leaves: large counts, chains through several arrays, and longer memories."""
    arrays = discrete_arrays(sites, removable)
    groups = [(pieces, in_array_order(pieces)) for pieces in arrays]
    if len(arrays) > 1:
        pieces = [piece for array in arrays for piece in array]
        groups.insert(0, (pieces, along_paths(sites, variables(pieces))))
    for tables in (x for pieces, orders in groups for x in _tables(sites, pieces, orders, windows)):
        if tables.reach > 1:
            chains = chains_of_histories(tables)
            step = sum_chains(sites, tables, chains) if chains else None
        else:
            step = _summed(sites, tables)
        if step is not None:
            return replace(step, safe_ranges=tables.safe_ranges)
    return None


def _tables(
    sites: Sequence[Site], pieces: Sequence[Site], orders: Iterator[dict[Symbol, Array]], windows: Windows
) -> Iterator[Tables]:
    symbols = variables(pieces)
    involved = touching(sites, symbols)
    ranges = {symbol: windows.of(symbol) for symbol in symbols}
    is_coarse = windows.is_coarse and any(x.bounds.high > windows.ceiling for x in symbols)
    count = states_for(max(np.max(high - low, initial=0) for low, high in ranges.values()), is_coarse)
    if 0 < count * sum(site.log_density.size for site in involved) <= _MOST_CELLS and not any(
        bounds_depend_on(site, frozenset(symbols)) for site in involved if site not in pieces
    ):
        terms = [site.guarded_log_density for site in involved]
        most_cells = _MOST_CELLS if math.isinf(windows.ceiling) and not windows.draws else _MOST_IN_WINDOWS
        for numbering in orders:
            yield Tables(terms, numbering, ranges, is_coarse, most_cells)


def _summed(sites: Sequence[Site], tables: Tables) -> Marginalisation | None:
    with contextlib.suppress(TooLargeError):
        if tables.reach <= 0:
            return sum_independent(sites, tables)
        if tables.reach == 1 and tables.length * tables.count**2 <= _MOST_CELLS:
            return sum_chains(sites, tables, tables.chains())
    return None
