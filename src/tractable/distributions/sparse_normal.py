"""Normal vectors whose precision is sparse: Gaussian Markov random fields."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np
import scipy.sparse

from tractable import expressions as ex
from tractable.distributions.base import Distribution, Placement
from tractable.distributions.sparse_precision import SparsePrecision
from tractable.distributions.supports import POSITIVE, REAL, Each, Support
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape


class MarkovField(Distribution):
    """A normal vector with precision `structure / scale**2`. The reductions read its `squares`."""

    domains = {"loc": Each(REAL), "scale": POSITIVE}
    structure: SparsePrecision
    loc: Node
    scale: Node

    def __init__(self, structure: SparsePrecision, placement: Placement, **parameters: Operand) -> None:
        self.structure, loc = structure, ex.numeric(parameters.pop("loc", 0))
        if loc.ndim and loc.shape[-1] != structure.size:
            raise InputError(
                f"The loc of {self.name} has {loc.shape[-1]} elements, "
                f"but its matrix has {structure.size} rows."
            )
        super().__init__(
            placement, loc=loc if loc.ndim else ex.broadcast(loc, self.event_shape), **parameters
        )

    @property
    def support(self) -> Support:
        return self.structure.support

    @property
    def event_shape(self) -> Shape:
        return (self.structure.size,)

    def _multipliers(self) -> Node:
        """Of the structure's weights, for each link and then for each element that has one of its own."""
        return (self.scale**-2)[..., None]

    @property
    def _log_determinant(self) -> Node:
        return self.structure.log_determinant - 2 * self.structure.rank * ex.log(self.scale)

    def squares(self, deviation: Node) -> tuple[Node, Node]:
        """Contrasts with their weights. The weighted sum of their squares is the quadratic form."""
        its, alone = self.structure, np.flatnonzero(self.structure.own)
        is_link = np.arange(len(its.first) + len(alone)) < len(its.first)
        contrasts = deviation[..., np.append(its.first, alone)]
        contrasts -= deviation[..., np.append(its.second, alone)] * is_link.astype(float)
        return contrasts, np.append(its.weights, its.own[alone]) * self._multipliers()

    def log_density(self, x: Node) -> Node:
        contrasts, weights = self.squares(x - self.loc)
        form = ex.sum_over(weights * ex.square(contrasts), -1)
        return 0.5 * (self._log_determinant - form) + self.structure.rank * ex.log_normal_density(0)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        noise = rng.standard_normal((*size, *self.event_shape))
        unit = self._coloured(noise.reshape(-1, self.structure.size), size) if noise.size else noise
        return np.asarray(self.loc.value + self.scale.value[..., None] * unit.reshape(noise.shape))

    def _coloured(self, noise: Array, size: Shape) -> Array:
        return self.structure.coloured(noise)

    def moments(self) -> tuple[Node, Node] | None:
        return self.loc, ex.square(self.scale)[..., None] * self.structure.variances


class SparseNormal(MarkovField):
    """With mean `loc` and precision `precision / scale**2`, for a fixed matrix, dense or sparse."""

    def __init__(
        self, loc: Operand, scale: Operand = 1, *, precision: Any, **placement: Unpack[Placement]
    ) -> None:
        if not isinstance(precision, SparsePrecision):
            precision = SparsePrecision.of(symmetric_matrix(precision, "The precision of SparseNormal"))
        if not precision.is_proper:
            raise InputError(
                "The precision of SparseNormal is a symmetric matrix, but must be positive definite."
            )
        super().__init__(precision, placement, loc=loc, scale=scale)


def symmetric_matrix(given: Any, subject: str) -> scipy.sparse.csr_array:
    if not scipy.sparse.issparse(given):
        if not (node := ex.numeric(given)).fixed:
            raise InputError(f"{subject} depends on random variables, but must be known.")
        given = node.value
    if given.ndim != 2 or not 0 < given.shape[0] == given.shape[1]:
        raise InputError(f"{subject} must be a square matrix, but has shape {given.shape}.")
    matrix = scipy.sparse.csr_array(given, dtype=float)
    if not np.isfinite(matrix.data).all():
        raise InputError(f"{subject} has a missing or infinite entry.")
    gaps = abs(matrix - matrix.T).tocoo()
    if gaps.nnz and gaps.data.max() > 1e-6 * abs(matrix).max():
        row, column = (int(axis[gaps.data.argmax()]) for axis in gaps.coords)
        raise InputError(
            f"{subject} must be symmetric, but has {matrix[row, column]:g} in row {row + 1} and column "
            f"{column + 1}, and {matrix[column, row]:g} in row {column + 1} and column {row + 1}."
        )
    matrix = scipy.sparse.csr_array((matrix + matrix.T) / 2)
    matrix.eliminate_zeros()
    return matrix
