"""The grid method (Gelman et al., Bayesian Data Analysis, section 10.3)."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from tractable.expressions import Array
from tractable.methods.base import Answer, Check, Estimate, Goal, Method, MethodFailedError, Weighted
from tractable.methods.lattice import MOST_POINTS, Lattice, Refiner, place
from tractable.methods.modes import Mode
from tractable.methods.target import Target

MOST_DIMENSIONS = 4
_LARGEST_STEP = {1: 1 / 32, 2: 1 / 4, 3: 1 / 2, 4: 1 / 2}


@dataclass(frozen=True)
class Grid(Method):
    """Evaluates the density on a grid, normalises it, and draws by the inverse of its CDF."""

    name = "grid"

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        tolerance = 0.2 / math.sqrt(goal.ess)
        lattices = adaptive_lattices(target, goal, tolerance)
        logs = np.array([lattice.log_integral for lattice in lattices])
        log_evidence = float(np.logaddexp.reduce(logs))
        shares = np.exp(logs - log_evidence)
        counts = rng.multinomial(goal.draws, shares / shares.sum())
        points = rng.permutation(
            np.vstack([lattice.draw(count, rng) for lattice, count in zip(lattices, counts)])
        )
        rule = _rule(lattices, shares)
        assert rule.coarse is not None
        error = abs(float(rule.coarse.sum()) - 1) + 1e-9
        gap = max(lattice.disagreement() for lattice in lattices)
        checks = [Check(True, f"the grid's edges hold no mass, and two resolutions agree to {gap:.1g} sd")]
        if (lost := float(shares @ [lattice.mass_beside_gaps() for lattice in lattices])) > 1e-4:
            checks.append(Check(False, f"the density cannot be computed next to {lost:.2%} of the mass"))
        sizes = " and ".join("×".join(map(str, lattice.logs.shape)) for lattice in lattices)
        return Answer(
            f"grid of {sizes} points",
            points,
            checks,
            _details(target, lattices, rule),
            evidence=lambda: Estimate(log_evidence, error),
            weighted=rule._replace(coarse=rule.coarse / rule.coarse.sum()),
        )


def adaptive_lattices(target: Target, goal: Goal, tolerance: float) -> list[Lattice]:
    """One for each mode. Between them they share out the density."""
    dimension = target.dimension
    if dimension > MOST_DIMENSIONS:
        raise MethodFailedError(
            f"a grid in {dimension} dimensions needs about 30^{dimension} = {30.0 ** min(dimension, 200):.0e} "
            'evaluations of the density. Use method="importance" or "nuts", or keep= fewer variables'
        )
    if not target.modes:
        raise MethodFailedError("no mode was found to lay the grid around")
    most_points = min(MOST_POINTS, max(goal.patience / (target.program.work + 50), 20_000))

    def share(index: int, points: Array) -> Array:
        log_density = target.raw_log_density(points)
        if len(target.modes) == 1:
            return log_density
        claims = np.stack([_log_claim(mode, points) for mode in target.modes])
        return log_density + claims[index] - logsumexp(claims, axis=0)  # type: ignore[no-any-return]

    return [
        Refiner(functools.partial(share, index), mode, target.labels, most_points).run(
            tolerance, _LARGEST_STEP[dimension]
        )
        for index, mode in enumerate(target.modes)
    ]


def _log_claim(mode: Mode, points: Array) -> Array:
    whitened = np.linalg.solve(mode.root, (points - mode.point).T)
    return mode.log_density - 0.5 * np.square(whitened).sum(0)  # type: ignore[no-any-return]


def _rule(lattices: list[Lattice], shares: Array) -> Weighted:
    parts = []
    for lattice, share in zip(lattices, shares):
        masses = lattice.masses.ravel()
        weights = share * masses / masses.sum()
        coarse = weights * lattice.is_coarse.ravel() * 2**lattice.logs.ndim
        parts.append((place(lattice.mode, lattice.nodes), weights, coarse, lattice.rims()))
    return Weighted(*map(np.concatenate, zip(*parts)))


def _details(target: Target, lattices: list[Lattice], rule: Weighted) -> dict[str, Any]:
    grid = target.constrain(rule.points)
    order = np.argsort(grid[:, 0], kind="stable") if target.dimension == 1 else np.arange(len(grid))
    return {
        "names": target.labels,
        "grid": grid[order, 0] if target.dimension == 1 else grid,
        "probabilities": rule.weights[order],
        "cdf": np.cumsum(rule.weights[order]),
        "shapes": [lattice.logs.shape for lattice in lattices],
    }
