"""Orders of discrete elements, in one of which each may depend only on the one before."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Symbol
from tractable.graph import Site, variables
from tractable.reductions.base import touching


def in_array_order(pieces: Sequence[Site]) -> Iterator[dict[Symbol, Array]]:
    """With the array's last index running fastest, and then its first."""
    shape = pieces[0].naming.shape
    for order in "CF"[: 1 + (len(shape) > 1)]:
        rank = np.arange(int(np.prod(shape))).reshape(shape, order=order)  # type: ignore[call-overload]
        places = [rank if piece.places is None else np.asarray(rank.flat[piece.places]) for piece in pieces]
        used = np.sort(np.concatenate([place.ravel() for place in places]))
        yield {x: np.asarray(np.searchsorted(used, place)) for x, place in zip(variables(pieces), places)}


def along_paths(sites: Sequence[Site], symbols: Sequence[Symbol]) -> Iterator[dict[Symbol, Array]]:
    """If the elements that share terms form paths, the Cuthill-McKee order follows each from end to end."""
    from scipy.sparse import csgraph, csr_array

    edges = np.cumsum([0, *(symbol.size for symbol in symbols)])
    numbering = {symbol: start + ex.positions(symbol.shape) for symbol, start in zip(symbols, edges)}
    low, high = ex.spans(ex.join([site.guarded_log_density for site in touching(sites, symbols)]), numbering)
    ends = np.array([low, high], np.int32)[:, low < high]
    links = csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(edges[-1], edges[-1]))
    order, paths = csgraph.reverse_cuthill_mckee(links), csgraph.connected_components(links)[1]
    # Each starts at its lower end, so that paths of the same form run the same way.
    first, last = (x[np.unique(paths[x], return_index=True)[1]] for x in (order, order[::-1]))
    rank = np.argsort(np.lexsort((np.argsort(order) * np.sign(last - first)[paths], paths)))
    yield {symbol: np.asarray(rank[numbers]) for symbol, numbers in numbering.items()}
