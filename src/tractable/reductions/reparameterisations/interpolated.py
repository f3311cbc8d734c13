"""A transport that factorises nothing as it runs: its sparse factor is a quadratic in the variances.

On a large map the factorisation is nearly all the cost of a gradient, but the data then leave the variances
little room. Any triangular factor gives an exact change of coordinates, so a poor one costs only time.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol, sparse
from tractable.graph import Coordinates, Site
from tractable.reductions.base import Reparameterisation
from tractable.reductions.elimination import Elimination
from tractable.reductions.gaussian import GaussianSystem
from tractable.reductions.reparameterisations.transport import transported_sites
from tractable.reductions.sparsity import Order

_FAR = 3.0  # sds of the variances


class _Root(NamedTuple):
    """The unknowns are `mean` plus a solve of the noise with the rest, as in `Elimination.solve`."""

    mean: Node
    log_diagonal: Node
    """Of the dense factor, and then of the sparse one."""
    dense: Node
    """Below its diagonal."""
    couplings: Node
    """Of the local latents to the border."""
    ratios: Node

    @classmethod
    def of(cls, elimination: Elimination) -> _Root:
        local, size = elimination.local, elimination.dense + elimination.local.pivots.size
        border = ex.concatenate([part.scale * part.matrix[:-1] for part in elimination.border], 1)
        return cls(
            elimination.solve(ex.as_node(np.zeros(size))),
            ex.join([ex.log(ex.diagonal(elimination.factor)), 0.5 * ex.log(local.pivots)]),
            elimination.factor * np.tri(elimination.dense, k=-1),
            border / local.pivots,
            local.ratios,
        )

    @property
    def _factor(self) -> Node:
        count = self.dense.shape[0]
        return self.dense + ex.exp(self.log_diagonal[:count]) * np.eye(count)

    def solve(self, noise: Node, order: Order) -> Node:
        assert order.pattern is not None
        count, split = self.dense.shape[0], order.pattern.tail
        dense = ex.solve_triangular(self._factor, noise[:count], transposed=True)
        own = noise[count:] * ex.exp(-self.log_diagonal[count:]) - self._from_border(dense[split:])
        local = sparse.substituted(
            ex.join([own, dense[:split]]), self.ratios, order.pattern.forwards.transposed
        )
        places = np.argsort(np.concatenate([order.local, order.border]))
        return self.mean + ex.take(ex.join([local, dense[split:]]), places)

    def noise(self, unknowns: Node, order: Order) -> Node:
        """The inverse of `solve`."""
        pattern, count = order.pattern, self.dense.shape[0]
        assert pattern is not None
        local, border = (ex.take(unknowns - self.mean, places) for places in (order.local, order.border))
        later = ex.scatter_add(self.ratios * local[pattern.rows], pattern.columns, (pattern.count,))
        own = (local[: pattern.count] + later + self._from_border(border)) * ex.exp(self.log_diagonal[count:])
        return ex.join([ex.join([local[pattern.count :], border]) @ self._factor, own])

    def _from_border(self, border: Node) -> Node:
        return border @ self.couplings if border.size else ex.as_node(0)


def is_worth_interpolating(system: GaussianSystem, variances: int) -> bool:
    """Each term of the quadratic takes a pass over the factor, for about half the work of as many updates."""
    elimination, pattern = system.elimination, system.elimination.order.pattern
    if pattern is None or not elimination.dense or elimination.local.pivots.fixed:
        return False
    return len(pattern.pairs) > math.comb(variances + 2, 2) / 2 * pattern.length


def _terms(offsets: Any) -> list[Any]:
    """Of a quadratic in the elements of the last axis, but for the constant."""
    own = [offsets[..., axis] for axis in range(offsets.shape[-1])]
    return [*own, *(a * b for a, b in itertools.combinations_with_replacement(own, 2))]


def interpolated_transport(
    exact: Reparameterisation,
    sites: Sequence[Site],
    system: GaussianSystem,
    variances: Coordinates,
    centre: Array,
    root: Array,
    rng: np.random.Generator,
) -> tuple[Reparameterisation, float]:
    """For `variances` whose coordinates are about normal, with this centre and root of their covariance.

    Also gives how far its noise is from that of the `exact` transport, as a sum of squares, far out in them.
    """
    elimination, noise, axes = system.elimination, system.noise, np.eye(len(centre))
    sides = np.array([np.maximum(*pair) for pair in itertools.combinations_with_replacement(axes, 2)])
    sides = np.vstack([sides, -sides])
    knots = np.vstack([sides, 0 * centre])
    found = ex.evaluate(list(_Root.of(elimination)), variances.constrain(centre + knots @ root.T), len(knots))
    fitting = np.linalg.pinv(np.column_stack(_terms(sides)))
    terms = _terms((variances.inverse - centre) @ np.linalg.inv(root).T)

    def quadratic(at: Array) -> Node:
        coefficients = np.tensordot(fitting, at[:-1] - at[-1], 1)
        return sum((term * its for term, its in zip(terms, coefficients)), ex.as_node(at[-1]))

    smooth = _Root(*map(quadratic, found))
    matched = smooth.noise(elimination.solve(noise), elimination.order)
    far = variances.constrain(centre + _FAR * sides / np.linalg.norm(sides, axis=1, keepdims=True) @ root.T)
    far[noise] = rng.standard_normal((len(sides), noise.size))
    (misfits,) = ex.evaluate([ex.sum_over(ex.square(matched - noise))], far, len(sides))
    outputs = system.values_at(smooth.solve(noise, elimination.order))
    log_jacobian = system.log_volume - ex.sum_over(smooth.log_diagonal)

    def invert() -> dict[Symbol, Node]:
        return {noise: ex.substitute([matched], {noise: exact.inverse[noise]})[0]}

    rewritten = transported_sites(sites, system, outputs, log_jacobian)
    step = replace(exact, sites=rewritten, outputs=outputs, log_jacobian=log_jacobian, invert=invert)
    return step, float(np.nan_to_num(misfits, nan=np.inf).max())
