"""Each term less what the simpler terms in its own variables can explain, by weighted least squares.

So `x` loses its mean, and `x:z` its regression on 1, `x` and `z`. Shifting a predictor leaves such columns as
they were, and so also any prior that is stated for their coefficients.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from tractable import runtime
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula.design import Columns, Indicators, as_written, centred, has_many_levels
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.specification import Block
from tractable.frontends.formula.terms import Term, name_of
from tractable.frontends.formula.tree import columns
from tractable.frontends.formula.weighting import Weighting
from tractable.graph import listing

_ROUNDING = 1e-13  # the share of a column's size that centring can leave behind when nothing is left
_ALIASED = 1e-10  # the same for a sum of squares, after the term's earlier columns are taken out
_MARGIN = 100  # a single row may be that much further from 0 than the root mean square


def centre(
    frame: Frame, blocks: list[Block], weighting: Weighting, *, is_wanted: bool, may_be_sparse: bool
) -> Iterator[tuple[Block, Array]]:
    """Each block without its aliased columns, and the root mean square of those that it keeps."""
    done: dict[Term, Columns] = {}
    constant = next((block.term for block in blocks if block.is_constant), None)
    reads = {block.term: set(columns(*block.term)) for block in blocks}
    counts = _counts_of_sparse(frame, blocks, weighting, reads) if may_be_sparse else {}
    parts, total = _weighted_columns(
        frame, [block for block in blocks if block.term not in counts], weighting
    )
    for block in blocks:
        runtime.checkpoint()
        if block.term in counts:
            block, spread = _with_rows(block, counts[block.term])
            if block.is_constant:
                done[block.term] = Indicators.of(frame, block)._replace(values=np.sqrt(weighting.of(frame)))
            yield block, spread
            continue
        own, values = reads[block.term], parts.pop(0)
        simpler = {t: x for t, x in done.items() if is_wanted and (t == constant or own >= reads[t])}
        loadings = _regression(values, simpler)
        left = centred(values, loadings, simpler)
        gram = runtime.product(left, left.T)
        floors = np.maximum(_ROUNDING**2 * np.einsum("ij,ij->i", values, values), _ALIASED * np.diag(gram))
        is_kept = _independent(gram, floors)
        if not is_kept.any():
            names = listing([name_of(term) for term in simpler if term])
            fault = f"adds nothing to {names}" if names else "does not vary"
            raise InputError(
                f"{name_of(block.term)} {fault}, so it has no effect to estimate. Take it out of the formula."
            )
        shown = np.lexsort(block.cells.T[::-1]) if block.term else np.zeros(1, int)
        kept, lost, block = shown[is_kept[shown]], shown[~is_kept[shown]], block._replace(loadings=loadings)
        done[block.term] = left if np.array_equal(kept, np.arange(len(left))) else left[kept]
        aliased = None
        if lost.size:
            aliased = _some(block, lost)._replace(tolerances=_MARGIN * np.sqrt(floors[lost] / total))
            aliased.loadings.update(_regression(left[lost], {block.term: done[block.term]}))
        yield _some(block, kept)._replace(aliased=aliased), np.sqrt(np.diag(gram)[kept] / total)


def _counts_of_sparse(
    frame: Frame, blocks: list[Block], weighting: Weighting, reads: dict[Term, set[str]]
) -> dict[Term, Array]:
    """The weight of each level, for the factors that have many and are in no other term."""
    found = {}
    for block in filter(has_many_levels, blocks):
        (variable,), others = block.variables, [its for term, its in reads.items() if term != block.term]
        if any(its & reads[block.term] for its in others) or (block.is_constant and frame.table is not None):
            continue
        size, names = len(frame.labels(variable)), columns(*block.term, *weighting.trees)
        counts = np.zeros(size)
        for rows in frame.chunks(names):
            counts += np.bincount(rows.codes(variable), weighting.of(rows), size)
        if variable.reference is None or counts[variable.reference]:  # or the others add up to the intercept
            found[block.term] = counts
    return found


def _with_rows(block: Block, counts: Array) -> tuple[Block, Array]:
    """Without its empty levels, and the root mean square of the other columns."""
    shares = counts[block.cells[:, 0]] / counts.sum()
    kept, lost = np.flatnonzero(shares), np.flatnonzero(shares == 0)
    aliased = _some(block, lost)._replace(tolerances=np.zeros(len(lost))) if lost.size else None
    return _some(block, kept)._replace(aliased=aliased), np.sqrt(shares[kept])


def _some(block: Block, places: Array) -> Block:
    loadings = {term: loading[:, places] for term, loading in block.loadings.items()}
    return block._replace(cells=block.cells[places], loadings=loadings)


def _weighted_columns(frame: Frame, blocks: list[Block], weighting: Weighting) -> tuple[list[Array], float]:
    """Columns with the weighted cross-products of all rows, and the total weight.

    A table that is read in chunks is condensed to a triangle.
    """

    def weighted(rows: Frame) -> tuple[list[Array], float]:
        parts = [as_written(rows, block) for block in blocks]
        if not weighting.trees:
            return parts, rows.size
        counts = weighting.of(rows)
        return [part * np.sqrt(counts) for part in parts], float(counts.sum())

    trees = [tree for block in blocks for tree in block.term]
    own = weighted(frame)  # it also settles levels and knots, which no chunk must do
    if frame.table is None or not trees:
        return own
    edges = np.cumsum([len(block.cells) for block in blocks])
    triangle, total = np.empty((0, edges[-1])), 0.0
    for parts, count in map(weighted, frame.chunks(columns(*trees, *weighting.trees))):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, np.vstack(parts).T]), mode="r"))
        total += count
    return np.split(triangle.T, edges[:-1]), total


def _regression(values: Array, simpler: Mapping[Term, Columns]) -> dict[Term, Array]:
    """Indicators come only as the constant block, on which all others have been centred."""
    means = {term: _means(values, x) for term, x in simpler.items() if isinstance(x, Indicators)}
    if not (dense := {term: x for term, x in simpler.items() if not isinstance(x, Indicators)}):
        return means
    others = np.vstack(list(dense.values()))
    gram, products = runtime.product(others, others.T), runtime.product(others, values.T)
    sizes = np.sqrt(np.diag(gram))[:, None]
    # The solution of lstsq, which with thousands of columns is one call of many seconds.
    spectrum, axes = np.linalg.eigh(gram / sizes / sizes.T)
    kept = spectrum > np.finfo(float).eps * len(gram) * spectrum[-1]
    along = runtime.product(axes.T[kept], products / sizes) / spectrum[kept, None]
    slopes = runtime.product(axes[:, kept], along) / sizes
    return means | dict(zip(dense, np.split(slopes, np.cumsum(list(map(len, dense.values()))))))


def _means(values: Array, levels: Indicators) -> Array:
    """A row for each level. Rows of a level that was left out have no weight, and come last."""
    places, roots = levels
    totals = np.bincount(places, np.square(roots))
    sums = np.array([np.bincount(places, roots * x) for x in values]).T
    return np.asarray(sums[totals > 0] / totals[totals > 0, None])


def _independent(gram: Array, floors: Array) -> Array:
    """The columns that are not combinations of earlier ones, by a Cholesky factor that skips the rest."""
    root = np.zeros_like(gram)
    for j in range(len(gram)):
        runtime.before_pass(gram.size)
        left = gram[j, j:] - root[:j, j] @ root[:j, j:]
        if left[0] > floors[j]:
            root[j, j:] = left / math.sqrt(left[0])
    return np.asarray(np.diag(root) > 0)
