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
from tractable.expressions import Array, Node, Symbol, algebra
from tractable.expressions.affine import NotAffineError, Term, expand

_MOST_PRODUCTS = 5e6


class GaussianFactor(NamedTuple):
    """`-residual' precision residual / 2`. The precision is a number for each element, or a matrix for each row."""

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
    if keys.max(initial=0) > 4 * keys.size + 1000:
        return np.unique(keys, return_inverse=True)
    seen = np.bincount(keys.ravel()) > 0
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[keys]


class _Coefficients:
    """One vector of every random coefficient; its first element is the number one."""

    def __init__(self) -> None:
        self.starts: dict[Node, int] = {ex.as_node(1): 0}
        self.size = 1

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
    for term in expand(residual, frozenset(starts)):
        latent = next((starts[s] + index for s, index in term.factors if s in starts), np.full(1, size))  # type: ignore[index]
        coefficient = coefficients.place([factor for factor in term.factors if factor[0] not in starts])
        shape = (*residual.shape, term.width)
        weight, keys = (
            np.broadcast_to(a, shape).reshape(-1, term.width)
            for a in (term.weight, coefficient * (size + 1) + latent)
        )
        used = weight != 0
        triplets.append((np.nonzero(used)[0], keys[used], weight[used]))
    rows, keys, values = map(np.concatenate, zip(*triplets))
    keys, columns = number(keys)
    return _Design(rows, columns, values, keys % (size + 1), keys // (size + 1))


def _matrix(
    rows: Array, columns: Array, values: Array, shape: tuple[int, int]
) -> Array | scipy.sparse.csr_array:
    if math.prod(shape) <= 5 * len(values) + 20_000:
        return np.bincount(rows * shape[1] + columns, values, math.prod(shape)).reshape(shape)
    return scipy.sparse.csr_array((values, (rows, columns)), shape=shape)


def _triplets(matrix: Array | scipy.sparse.sparray) -> tuple[Array, Array, Array]:
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(matrix)
        return rows, columns, matrix[rows, columns]
    entries = matrix.tocoo()
    return entries.row.astype(np.intp), entries.col.astype(np.intp), entries.data


def _cross_products(
    factor: GaussianFactor, design: _Design, coefficients: _Coefficients
) -> tuple[Array, ...]:
    """For each product of two columns: the columns, the place of the precision, and the value."""
    residual, precision, is_matrix = factor
    width = len(design.latent)
    right = _matrix(*design[:3], (residual.size, width))
    rows, columns, values = design[:3]
    shape = residual.shape
    if is_matrix:  # one row for each pair of elements that the matrix links
        shape, elements = (*shape, shape[-1]), ex.positions(shape)
        rows, columns, values = _triplets(right[np.broadcast_to(elements[..., :, None], shape).ravel()])
        right = right[np.broadcast_to(elements[..., None, :], shape).ravel()]
    terms = expand(precision)
    if len(terms) != 1 or terms[0].width != 1:
        terms = [Term(np.ones(1), ((precision, ex.positions((*precision.shape, 1))),))]
    weight, place = (
        np.broadcast_to(a[..., 0], shape).ravel()
        for a in (terms[0].weight, coefficients.place(terms[0].factors))
    )
    keys, columns = number(place[rows] * width + columns)
    if min(len(keys) * width, float(np.square(np.bincount(rows)).sum())) > _MOST_PRODUCTS + 20 * len(rows):
        raise NotAffineError
    left = _matrix(rows, columns, values * weight[rows], (math.prod(shape), len(keys)))
    a, b, products = _triplets(left.T @ right)
    return keys[a] % width, b, keys[a] // width, products


def gram(factors: Sequence[GaussianFactor], latents: Sequence[Symbol]) -> Gram:
    """Raises NotAffineError if a residual is not affine in the latents, or its design is too large."""
    *edges, size = np.cumsum([0, *(latent.size for latent in latents)]).tolist()
    coefficients, parts = _Coefficients(), []
    for factor in factors:
        design = _design(factor.residual, dict(zip(latents, edges)), size, coefficients)
        a, b, precision, values = _cross_products(factor, design, coefficients)
        lower = design.latent[a] >= design.latent[b]
        a, b = a[lower], b[lower]
        parts.append(
            (
                design.latent[a],
                design.latent[b],
                values[lower],
                precision[lower],
                design.coefficient[a],
                design.coefficient[b],
            )
        )
    rows, columns, values, precision, left, right = map(np.concatenate, zip(*parts))
    count, vector = coefficients.size, ex.join(list(coefficients.starts))
    pairs, pair = number(np.minimum(left, right) * count + np.maximum(left, right))
    keys, which = number(pair * count + precision)
    places = [
        index
        for index in (keys % count, pairs[keys // count] // count, pairs[keys // count] % count)
        if index.any()
    ]
    features = reduce(algebra.multiply, [ex.take(vector, index) for index in places], ex.as_node(1))
    return Gram(size, rows, columns, which, values, ex.broadcast(features, keys.shape))
