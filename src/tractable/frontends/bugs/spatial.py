"""GeoBUGS's `car.normal`, whose map is a list of each area's neighbours."""

from __future__ import annotations

import numpy as np
import scipy.sparse

from tractable.distributions.sparse_normal import MarkovField
from tractable.distributions.sparse_precision import SparsePrecision
from tractable.distributions.spatial import Map
from tractable.expressions import Node


class CarNormal(MarkovField):
    """Intrinsic, and not scaled. Each connected part of the map sums to 0, and so an island is 0."""

    name = "car.normal"

    def __init__(self, adjacent: Node, weights: Node, counts: Node, precision: Node) -> None:
        areas = _map(adjacent, weights, counts)
        sets = [*areas.parts, *np.flatnonzero(areas.degrees == 0)[:, None]]
        structure = SparsePrecision(areas.weights, np.zeros(len(areas.degrees)), sets)
        super().__init__(structure, {}, scale=precision**-0.5)


def _map(adjacent: Node, weights: Node, counts: Node) -> Map:
    if not all(node.fixed and node.size == node.shape[-1] for node in (adjacent, weights, counts)):
        raise ValueError("adj, weights and num must be data, and the same in every turn of a loop")
    neighbours, values, sizes = (node.value.ravel() for node in (adjacent, weights, counts))
    if not ((sizes >= 0) & (sizes % 1 == 0)).all():
        raise ValueError("num must give each area's number of neighbours")
    if not sizes.sum() == len(neighbours) == len(values):
        raise ValueError(
            f"num adds up to {sizes.sum():g}, but adj has {len(neighbours)} values and weights {len(values)}"
        )
    rows = np.repeat(np.arange(len(sizes)), sizes.astype(int))
    if (is_bad := ~np.isin(neighbours, 1 + np.arange(len(sizes))) | (neighbours == rows + 1)).any():
        place = is_bad.argmax()
        raise ValueError(
            f"adj gives area {rows[place] + 1} the neighbour {neighbours[place]:g}, which is not another of "
            f"the areas 1 to {len(sizes)}"
        )
    matrix = scipy.sparse.csr_array((values, (rows, neighbours.astype(int) - 1)), (len(sizes),) * 2, float)
    return Map.of(matrix, "the map in adj and weights")
