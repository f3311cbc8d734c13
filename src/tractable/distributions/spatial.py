"""Conditional autoregressions: effects of areas that resemble those of their neighbours (Besag 1974).

The intrinsic one is scaled in each connected part of the map, so that its `scale` is a typical standard
deviation on any map, and an island is an independent effect (Freni-Sterrantino, Ventrucci and Rue 2018).
"""

from __future__ import annotations

import functools
from typing import Any, Unpack

import numpy as np
import scipy.sparse

from tractable import expressions as ex
from tractable.distributions.base import Placement
from tractable.distributions.sparse_normal import MarkovField, symmetric_matrix
from tractable.distributions.sparse_precision import SparsePrecision
from tractable.distributions.supports import Reals
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape


class Map:
    """The weights between areas. Maps that are equal share what is worked out from them."""

    def __init__(self, weights: scipy.sparse.csr_array) -> None:
        self.weights, self.degrees = weights.sorted_indices(), weights.sum(1)
        parts = self.weights.indptr.astype(int), self.weights.indices.astype(int), self.weights.data
        self._key = tuple(part.tobytes() for part in parts)

    @classmethod
    def of(cls, given: Any, subject: str) -> Map:
        weights = symmetric_matrix(given, subject)
        if (weights.data < 0).any():
            raise InputError(f"{subject} has the weight {weights.data.min():g}, but none can be negative.")
        weights = scipy.sparse.csr_array(weights - scipy.sparse.diags_array(weights.diagonal()))
        weights.eliminate_zeros()
        if not weights.nnz:
            raise InputError(f"{subject} gives no area a neighbour.")
        return _first_like(cls(weights))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Map) and self._key == other._key

    @functools.cached_property
    def parts(self) -> list[Array]:
        """The areas of each connected part but the islands."""
        from scipy.sparse.csgraph import connected_components

        _, owners = connected_components(self.weights, directed=False)
        found = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
        return [members for members in found if len(members) > 1]

    @functools.cached_property
    def intrinsic(self) -> SparsePrecision:
        """In each part, the geometric mean of the variances is 1."""
        islands, factors = (self.degrees == 0).astype(float), np.ones(len(self.degrees))
        variances = SparsePrecision(self.weights, islands, self.parts).variances
        for members in self.parts:
            factors[members] = np.exp(np.log(variances[members]).mean())
        return SparsePrecision(scipy.sparse.diags_array(factors) @ self.weights, islands, self.parts)

    @functools.cached_property
    def eigenvalues(self) -> Array:
        """Of the weights over the degrees. As a band matrix, they cost far less than a dense one."""
        from scipy.linalg import eigvals_banded
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        turns = np.argsort(reverse_cuthill_mckee(self.weights, symmetric_mode=True))
        links = self.weights.tocoo()
        rows, columns = turns[links.row], turns[links.col]
        band = np.zeros(((rows - columns).max() + 1, len(turns)))
        entries = links.data / np.sqrt(self.degrees[links.row] * self.degrees[links.col])
        band[np.abs(rows - columns), np.minimum(rows, columns)] = entries
        return np.asarray(eigvals_banded(band, lower=True)).clip(-1, 1)


@functools.lru_cache(4)
def _first_like(areas: Map) -> Map:
    return areas


class ICAR(MarkovField):
    """Intrinsic and scaled, for a symmetric matrix of weights. Each connected part of the map sums to 0."""

    def __init__(self, neighbours: Any, scale: Operand = 1, **placement: Unpack[Placement]) -> None:
        super().__init__(Map.of(neighbours, "The matrix of ICAR").intrinsic, placement, scale=scale)

    def _arguments(self) -> list[str]:
        return super()._arguments()[1:]


class CAR(MarkovField):
    """Proper: given the others, an area is normal about `alpha` times the weighted mean of its neighbours.

    Its variance is then `scale**2` over the sum of its weights. An island is `Normal(0, scale)`.
    """

    domains = {**MarkovField.domains, "alpha": Reals(-1, 1)}
    alpha: Node

    def __init__(
        self, neighbours: Any, alpha: Operand, scale: Operand = 1, **placement: Unpack[Placement]
    ) -> None:
        self._map = areas = Map.of(neighbours, "The matrix of CAR")
        self._degrees = np.where(areas.degrees, areas.degrees, 1)
        super().__init__(SparsePrecision(areas.weights, self._degrees), placement, alpha=alpha, scale=scale)

    def _multipliers(self) -> Node:
        precision = ex.broadcast(self.scale**-2, ex.common_shape(self.scale.shape, self.alpha.shape))
        kinds = ex.stack([self.alpha * precision, (1 - self.alpha) * precision, precision], -1)
        return kinds[..., np.append(np.zeros(len(self.structure.first), int), 1 + (self._map.degrees == 0))]

    @property
    def _log_determinant(self) -> Node:
        shrunk = ex.sum_over(ex.log1p(self.alpha[..., None] * -self._map.eigenvalues), -1)
        return shrunk + float(np.log(self._degrees).sum()) - 2 * self.structure.size * ex.log(self.scale)

    def _coloured(self, noise: Array, size: Shape) -> Array:
        alphas, which = np.unique(np.broadcast_to(self.alpha.value, size).ravel(), return_inverse=True)
        for number, alpha in enumerate(alphas.tolist()):
            precision = SparsePrecision(alpha * self._map.weights, self._degrees - alpha * self._map.degrees)
            noise[which == number] = precision.coloured(noise[which == number])
        return noise

    def moments(self) -> None:
        return None

    def _arguments(self) -> list[str]:
        return super()._arguments()[:0:-1]
