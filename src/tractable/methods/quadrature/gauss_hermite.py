"""Adaptive Gauss-Hermite quadrature (Naylor and Smith 1982; Liu and Pierce 1994).

Nodes are centred on each mode and scaled by its curvature. A rule of order n is exact for a normal
density times a polynomial of degree below 2n, so it converges fast near normality and slowly, or to the
wrong value, under heavy tails. Its nodes are too far apart to draw from: the draws come from an adaptive
grid, which also tells whether the rule has missed a tail.
"""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.methods.base import Answer, Estimate, Goal, Method, Weighted
from tractable.methods.findings import Check, MethodFailedError
from tractable.methods.quadrature import grid
from tractable.methods.quadrature.lattice import mesh, moment_gap, shares_of, trapezoid
from tractable.methods.quadrature.refinement import Refiner, log_share
from tractable.methods.target import Target

_ORDERS = (3, 5, 9, 15, 25, 41, 65, 101, 161)
_MOST_NODES = 400_000
_CONVERGED = 1e-7  # in sds


class _Nodes(NamedTuple):
    points: Array
    values: Array
    """The points on the variables' own scale."""
    log_density: Array
    weights: Array
    log_integral: float

    @classmethod
    def of(cls, target: Target, order: int) -> _Nodes:
        roots, weights = roots_hermitenorm(order)
        z = mesh([roots] * target.dimension)
        log_widths = mesh([np.log(weights) + roots**2 / 2] * target.dimension).sum(1)
        parts = [mode.point + z @ mode.root.T for mode in target.modes]
        log_volumes = [
            log_widths + np.log(np.diag(mode.root)).sum() + log_share(target.modes, index, part)
            for index, (mode, part) in enumerate(zip(target.modes, parts))
        ]
        points = np.vstack(parts)
        log_density = target.log_density(points)
        logs = log_density + np.concatenate(log_volumes)
        log_integral = float(np.logaddexp.reduce(logs))
        held = logs > log_integral - 700
        points, weights = points[held], np.exp(logs[held] - log_integral)
        return cls(points, target.constrain(points), log_density[held], weights, log_integral)

    def gap(self, values: Array, weights: Array, log_integral: float) -> float:
        return moment_gap(
            self.values, self.weights, values, weights * np.exp(log_integral - self.log_integral)
        )


@dataclass(frozen=True)
class GaussHermite(Method):
    """Quadrature for a nearly normal posterior. `points` along each axis; left out, they grow as needed."""

    points: int | None = None

    name = "gauss-hermite"

    def __post_init__(self) -> None:
        if self.points is not None and not (
            isinstance(self.points, numbers.Integral) and 3 <= self.points <= _ORDERS[-1]
        ):
            raise InputError(
                f"points is {self.points!r}, but must be a whole number from 3 to {_ORDERS[-1]}."
            )

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        grid.refuse_unsuitable(target, grid.Grid.most_dimensions, self.points)
        tolerance = grid.tolerance_of(goal)
        lattices = Refiner(target, trapezoid).run(tolerance)
        order, rule, lower, gap = self._converged(target)
        reference = grid.quadrature(lattices)
        missed = rule.gap(target.constrain(reference.points), reference.weights, shares_of(lattices)[0])
        error = max(gap, missed)
        size = "×".join([str(order)] * target.dimension) + " points" + " at each mode" * (len(lattices) > 1)
        if error > tolerance:
            amount = f"{error:.2g}" if error < 1 else "more than 1"
            raise MethodFailedError(
                f"with {size} the answer is still uncertain by {amount} sd (limit {tolerance:.2g}): the "
                "density is too far from normal, as with a heavy tail, a kink or a curved ridge. Use "
                f'{"more points or " * bool(self.points)}method="grid"'
            )
        own = rule.log_density - target.log_jacobian(rule.points) - rule.log_integral
        return Answer(
            f"Gauss-Hermite quadrature with {size}",
            grid.draw(lattices, goal.draws, rng),
            [
                Check(
                    f"a rule of lower order agrees to {gap:.1g} sd, and an adaptive grid to {missed:.1g}",
                )
            ],
            grid.node_details(target, rule.values, own, rule.weights) | {"order": order, "error": error},
            evidence=lambda: Estimate(rule.log_integral, error + grid.TRUNCATION),
            weighted=Weighted(
                np.vstack([rule.points, lower.points]),
                np.append(rule.weights, 0 * lower.weights),
                np.append(0 * rule.weights, lower.weights),
                slack=error,
            ),
        )

    def _converged(self, target: Target) -> tuple[int, _Nodes, _Nodes, float]:
        """The last order tried, its rule, the rule before it, and how far the two differ."""
        orders = [order for order in _ORDERS if order**target.dimension <= _MOST_NODES]
        first, *others = [math.ceil(0.6 * self.points), self.points] if self.points else orders
        rule = _Nodes.of(target, first)
        for order in others:
            lower, rule = rule, _Nodes.of(target, order)
            if (gap := rule.gap(lower.values, lower.weights, lower.log_integral)) < _CONVERGED:
                break
        return order, rule, lower, gap
