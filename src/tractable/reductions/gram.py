"""The sufficient statistics of Gaussian factors, from one pass over their rows.

The factors sum to `-[x, 1]' G [x, 1] / 2`, for the vector x of all latents. Each entry of G is a fixed
linear combination of a few *features* of the other variables, such as `1 / sigma**2`. Once the
combinations are known, the cost of G no longer depends on the number of rows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tractable import expressions as ex
from tractable import runtime
from tractable.expressions import Array, Node, Symbol, algebra
from tractable.expressions.affine import NotAffineError, Term, expand
from tractable.thresholds import MANY_COEFFICIENTS

_MOST_PRODUCTS = 5e6
_MOST_DENSE = 20_000  # entries; so few are solved sooner than the sparse solver is imported
_ORTHOGONAL = 1e-14  # a cosine


class GaussianFactor(NamedTuple):
    """`-residual' precision residual / 2`. The precision is by element, or a matrix for each row."""

    residual: Node
    precision: Node
    is_matrix: bool = False


class Gram(NamedTuple):
    """`G[rows[k], columns[k]]` gains `values[k] * features[which[k]]`, in the lower triangle."""

    size: int
    rows: Array
    columns: Array
    which: Array
    values: Array
    features: Node


def number(keys: Array) -> tuple[Array, Array]:
    """The distinct keys, which are natural numbers, and the place of each key among them."""
    runtime.checkpoint()
    if keys.max(initial=0) > 4 * keys.size + 1000:
        return np.unique(keys, return_inverse=True)
    seen = np.bincount(keys.ravel()) > 0
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[keys]


class _Coefficients:
    """One vector of every random coefficient; its first element is the number one."""

    def __init__(self) -> None:
        self.starts: dict[Node, int] = {ex.as_node(1): 0}
        self.size = 1

    @property
    def vector(self) -> Node:
        return ex.join(list(self.starts))

    def place(self, factors: Sequence[tuple[Node, Array]]) -> Array:
        if not factors:
            return np.zeros(1, dtype=np.intp)
        source, index = reduce(_product, factors)
        if source not in self.starts:
            self.starts[source], self.size = self.size, self.size + source.size
        return self.starts[source] + index


def _product(a: tuple[Node, Array], b: tuple[Node, Array]) -> tuple[Node, Array]:
    keys, index = number(a[1] * b[0].size + b[1])
    return ex.take(a[0], keys // b[0].size) * ex.take(b[0], keys % b[0].size), index


class _Design(NamedTuple):
    """A sparse matrix with a column for each pair of a latent element and a coefficient."""

    rows: Array
    columns: Array
    values: Array
    latent: Array
    coefficient: Array


def _design(residual: Node, starts: dict[Symbol, int], size: int, coefficients: _Coefficients) -> _Design:
    triplets = []
    for term in expand(residual, frozenset(starts)) or [Term(np.zeros(1))]:
        latent = next((starts[s] + index for s, index in term.factors if s in starts), np.full(1, size))
        coefficient = coefficients.place([factor for factor in term.factors if factor[0] not in starts])
        shape = (*residual.shape, term.width)
        weight, keys = (
            np.broadcast_to(a, shape).reshape(-1, term.width)
            for a in (term.weight, coefficient * (size + 1) + latent)
        )
        runtime.checkpoint()
        if (used := weight != 0).all():
            triplets.append((np.repeat(np.arange(len(used)), term.width), keys.ravel(), weight.ravel()))
        else:
            triplets.append((np.nonzero(used)[0], keys[used], weight[used]))
    rows, keys, values = map(_joined, zip(*triplets))
    keys, columns = number(keys)
    return _Design(rows, columns, values, keys % (size + 1), keys // (size + 1))


def _joined(parts: Sequence[Array]) -> Array:
    runtime.checkpoint()
    return np.concatenate(parts)


def _matrix(
    rows: Array, columns: Array, values: Array, shape: tuple[int, int]
) -> Array | scipy.sparse.csr_array:
    runtime.checkpoint()
    if math.prod(shape) <= 5 * len(values) + 20_000:
        return np.bincount(rows * shape[1] + columns, values, math.prod(shape)).reshape(shape)
    return scipy.sparse.csr_array((values, (rows, columns)), shape=shape)


def _triplets(matrix: Array | scipy.sparse.sparray) -> tuple[Array, Array, Array]:
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(matrix)
        return rows, columns, matrix[rows, columns]
    entries = matrix.tocoo()
    return entries.row.astype(np.intp), entries.col.astype(np.intp), entries.data


class _Products(NamedTuple):
    """Entries of G: each is `values` times the three coefficients at these places."""

    rows: Array
    columns: Array
    values: Array
    precision: Array
    left: Array
    right: Array


def _products(factor: GaussianFactor, design: _Design, size: int, coefficients: _Coefficients) -> _Products:
    residual, precision, is_matrix = factor
    rows, columns, values = design[:3]
    shape, width = residual.shape, len(design.latent)
    if is_matrix:  # one row for each pair of elements that the matrix links
        shape, elements = (*shape, shape[-1]), ex.positions(shape)
        whole = _matrix(rows, columns, values, (residual.size, width))
        rows, columns, values = _triplets(whole[np.broadcast_to(elements[..., :, None], shape).ravel()])
    terms = expand(precision)
    if len(terms) != 1 or terms[0].width != 1:
        terms = [Term(np.ones(1), ((precision, ex.positions((*precision.shape, 1))),))]
    weight, place = (
        np.broadcast_to(a[..., 0], shape).ravel()
        for a in (terms[0].weight, coefficients.place(terms[0].factors))
    )
    keys, weighted = (
        (place[0] * width + np.arange(width), columns)
        if np.ptp(place) == 0
        else number(place[rows] * width + columns)
    )
    count = min(len(keys) * width, float(np.square(np.bincount(rows)).sum()))
    if not is_matrix and count > 8 * (size + 1) ** 2 and residual.size * (size + 1) < 4 * len(rows):
        return _dense_products(factor, design, size, coefficients)
    if count > _MOST_PRODUCTS + 20 * len(rows):
        raise NotAffineError
    if is_matrix:
        right = whole[np.broadcast_to(elements[..., None, :], shape).ravel()]
    else:
        right = _matrix(rows, columns, values, (residual.size, width))
    left = _matrix(rows, weighted, values * weight[rows], (math.prod(shape), len(keys)))
    is_dense = isinstance(left, np.ndarray) and isinstance(right, np.ndarray)
    a, b, products = _triplets(_inner_products(left, right) if is_dense else left.T @ right)
    runtime.checkpoint()
    lower = design.latent[keys[a] % width] >= design.latent[b]
    (places, a), b = np.divmod(keys[a[lower]], width), b[lower]
    return _Products(
        design.latent[a],
        design.latent[b],
        products[lower],
        places,
        design.coefficient[a],
        design.coefficient[b],
    )


def _inner_products(left: Array, right: Array) -> Array:
    """Of many columns, those that are orthogonal but for rounding give zero, which keeps G sparse."""
    products = runtime.product(left.T, right)
    if len(products) > MANY_COEFFICIENTS:
        lengths = np.outer(np.linalg.norm(left, axis=0), np.linalg.norm(right, axis=0))
        products[np.abs(products) < _ORTHOGONAL * lengths] = 0
    return products


def _dense_products(
    factor: GaussianFactor, design: _Design, size: int, coefficients: _Coefficients
) -> _Products:
    """For a full design that differs row by row, as in a Gaussian process: nothing can be summed ahead."""
    shape = (factor.residual.size, size + 1)
    places = design.rows * shape[1] + design.latent[design.columns]
    entries = ex.sparse_map(
        coefficients.vector, places, design.coefficient[design.columns], design.values, math.prod(shape)
    )
    matrix, weights = (
        ex.reshape(entries, shape),
        ex.ravel(ex.broadcast(factor.precision, factor.residual.shape)),
    )
    rows, columns = np.tril_indices(size + 1)
    place = coefficients.place(
        [(ex.matrix_transpose(matrix) @ (weights[:, None] * matrix), rows * shape[1] + columns)]
    )
    return _Products(rows, columns, np.ones(len(rows)), place, 0 * rows, 0 * rows)


def least_squares(residuals: Sequence[Node], latents: Sequence[Symbol], held: Sequence[Symbol]) -> Array:
    """Roughly the latents with the smallest residuals, when those `held` and all coefficients are zero."""
    *edges, size = np.cumsum([0, *(latent.size for latent in latents)]).tolist()
    is_used = np.repeat(
        [latent not in held for latent in latents] + [True], np.diff([*edges, size, size + 1])
    )
    blocks = []
    for residual in residuals:
        design = _design(residual, dict(zip(latents, edges)), size, _Coefficients())
        kept = (is_used[design.latent] & (design.coefficient == 0))[design.columns]
        entries = design.values * kept, (design.rows, design.latent[design.columns])
        blocks.append(scipy.sparse.csc_array(entries, shape=(residual.size, size + 1)))
    matrix = scipy.sparse.vstack(blocks).tocsc()
    if math.prod(matrix.shape) <= _MOST_DENSE:
        dense = matrix.toarray()
        return np.asarray(np.linalg.lstsq(dense[:, :-1], -dense[:, -1], rcond=None)[0])
    offsets = matrix[:, [-1]].toarray()
    return np.asarray(scipy.sparse.linalg.lsqr(matrix[:, :-1], -offsets, atol=0, btol=0, iter_lim=50)[0])


def gram(factors: Sequence[GaussianFactor], latents: Sequence[Symbol]) -> Gram:
    """Raises NotAffineError if a residual is not affine in the latents, or its design is too large."""
    *edges, size = np.cumsum([0, *(latent.size for latent in latents)]).tolist()
    coefficients, starts = _Coefficients(), dict(zip(latents, edges))
    parts = [
        _products(f, _design(f.residual, starts, size, coefficients), size, coefficients) for f in factors
    ]
    rows, columns, values, precision, left, right = map(_joined, zip(*parts))
    count = coefficients.size
    pairs, pair = number(np.minimum(left, right) * count + np.maximum(left, right))
    keys, which = number(pair * count + precision)
    places = [index for index in (keys % count, *np.divmod(pairs[keys // count], count)) if index.any()]
    features = reduce(
        algebra.multiply, [ex.take(coefficients.vector, index) for index in places], ex.as_node(1)
    )
    return Gram(size, rows, columns, which, values, ex.broadcast(features, keys.shape))
