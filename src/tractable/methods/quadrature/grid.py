"""The grid method (Gelman et al., Bayesian Data Analysis, section 10.3).

Choose a range, evaluate the density on a grid, normalise it, and draw by the inverse of its CDF. It goes
wrong when the range cuts off mass or the step is too long, so both are checked.
"""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.limits import GRID
from tractable.methods.base import Answer, Deferred, Estimate, Goal, Method, Weighted, refuse_discrete
from tractable.methods.findings import Check, MethodFailedError, Uncomputable
from tractable.methods.quadrature import ranges
from tractable.methods.quadrature.lattice import Lattice, shares_of, trapezoid
from tractable.methods.quadrature.refinement import BETTER, Refiner, is_one_line, weighted_gaps
from tractable.methods.target import Target
from tractable.thresholds import MOST_GRIDS

_FIRST_POINTS = {1: 257, 2: 65}  # and 17 beyond
_LONGEST_SIDE = 70_000
_ROUGH = 0.03  # the tolerance of an adaptive grid that only vouches for the user's
_MOST_UNKNOWN = 1e-4
_FINER_THAN_SCAN = 32
TRUNCATION = 1e-8
"""About the most mass that lies beyond the edges of an adaptive grid."""


@dataclass(frozen=True)
class Grid(Method):
    """Evaluates the density on a grid, normalises it, and draws by the inverse of its CDF.

    `range` is a pair `(low, high)` on the variables' own scale, or a mapping from variables or elements to
    such pairs; `points` is the number along each axis. What is left out adapts to the density.
    """

    range: ranges.Range | None = None
    points: int | None = None

    name = "grid"
    title: ClassVar[str] = "grid of"
    most_dimensions: ClassVar[int] = 4

    def __post_init__(self) -> None:
        if self.range is not None:
            ranges.validate(self.range)
        if self.points is not None and not (isinstance(self.points, numbers.Integral) and self.points >= 5):
            raise InputError(f"points is {self.points!r}, but must be a whole number, at least 5.")
        GRID.check(self.points or 0, "The grid")

    @staticmethod
    def rule(axis: Array) -> Array:
        return trapezoid(axis)

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        refuse_unsuitable(target, self.most_dimensions, self.points)
        tolerance = tolerance_of(goal)
        if self.range is not None:
            return self._over_range(ranges.limits_of(self.range, target), target, goal, rng)
        if self.points is not None:
            rough = Refiner(target, trapezoid).run(_ROUGH)
            lattices = [
                self._even(part.chart, [x[[0, -1]] for x in part.axes], self.points) for part in rough
            ]
            self._refuse_coarse(lattices, rough, tolerance)
            return self._answer(lattices, goal, rng)
        sharing = 150 * np.clip(len(target.modes), 1, MOST_GRIDS)
        affordable = max(goal.work_budget / (target.program.work + sharing), 20_000)
        if is_one_line(target):  # no other method would do better
            affordable += _FINER_THAN_SCAN * len(target.search.scans[0].nodes)
        refiner = Refiner(target, self.rule, min(GRID.most, affordable))

        def answer(lattices: list[Lattice]) -> Answer:
            # A mean on the own scale, or of a derived quantity, may need a finer grid than those of t do.
            return dataclasses.replace(
                self._answer(lattices, goal, rng),
                extend=lambda factor: answer(
                    refiner.refined(lattices, weighted_gaps(lattices).sum() / factor)
                ),
            )

        return answer(refiner.run(tolerance))

    def _over_range(self, limits: Array, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        rough, tolerance = Refiner(target, trapezoid).run(_ROUGH), tolerance_of(goal)
        chart, cut = ranges.covering(limits, target, quadrature(rough), tolerance)
        points = self.points or _FIRST_POINTS.get(target.dimension, 17)
        lattice = self._even(chart, chart.limits, points)
        while self.points is None and _error([lattice], rough) > tolerance:
            if (points := 2 * points - 1) > min(_LONGEST_SIDE, GRID.most ** (1 / target.dimension)):
                break
            lattice = self._even(chart, chart.limits, points)
        self._refuse_coarse([lattice], rough, tolerance)
        return self._answer([lattice], goal, rng, cut)

    def _even(self, chart: Any, limits: Sequence[Array] | Array, points: int) -> Lattice:
        return Lattice.laid(chart, self.rule, [np.linspace(low, high, points) for low, high in limits])

    def _refuse_coarse(self, lattices: list[Lattice], rough: list[Lattice], tolerance: float) -> None:
        if (error := _error(lattices, rough)) > tolerance:
            advice = "give more points" if self.points else "narrow the range"
            raise MethodFailedError(
                f"a grid of {_sizes(lattices)} points is too coarse for this density: at another resolution "
                f"the answer changes by {error:.2g} sd (limit {tolerance:.2g}). Let the grid adapt, with "
                f'method="{self.name}", or {advice}'
            )

    def _answer(
        self, lattices: list[Lattice], goal: Goal, rng: np.random.Generator, cut: float = 0
    ) -> Answer:
        log_evidence, shares = shares_of(lattices)
        gap = float(weighted_gaps(lattices).sum())
        checks = [Check(f"no mass lies beyond the grid, and two resolutions agree to {gap:.1g} sd")]
        lost = float(shares @ [lattice.mass_beside(np.isnan(lattice.logs)) for lattice in lattices])
        if lost > _MOST_UNKNOWN:
            checks.append(
                Uncomputable(
                    f"the density cannot be computed next to {min(lost, 1):.2%} of the mass",
                )
            )
        return Answer(
            f"{self.title} {_sizes(lattices)} points",
            draw(lattices, goal.draws, rng),
            checks,
            Deferred(lambda: _details(lattices) | {"error": gap + cut}),
            evidence=lambda: Estimate(log_evidence, gap + cut + TRUNCATION),
            weighted=quadrature(lattices)._replace(slack=gap + cut),
        )


def tolerance_of(goal: Goal) -> float:
    """In sds: a fifth of the error that the promised draws would leave."""
    return 0.2 / math.sqrt(goal.ess)


def refuse_unsuitable(target: Target, most_dimensions: int, points: int | None = None) -> None:
    """Before any work is done."""
    refuse_discrete(target)
    dimension, side = target.dimension, points or 30
    if dimension > most_dimensions or side**dimension > GRID.most:
        raise MethodFailedError(
            f"a grid with {side:,} points a side in {dimension} dimension{'s' * (dimension > 1)} needs about "
            f"10^{dimension * math.log10(side):.0f} evaluations of the density (limits: {most_dimensions} "
            f"dimensions, {GRID.most:,} points). {BETTER}, or keep= fewer variables"
        )


def draw(lattices: Sequence[Lattice], count: int, rng: np.random.Generator) -> Array:
    if len(lattices) == 1:
        return lattices[0].draw(count, rng)
    counts = rng.multinomial(count, shares_of(lattices)[1])
    return rng.permutation(np.vstack([part.draw(int(n), rng) for part, n in zip(lattices, counts) if n]))


def _probabilities(lattices: Sequence[Lattice], coarse: bool = False) -> Array:
    parts = [
        (lattice.coarse if coarse else lattice.fine).ravel() * (share / lattice.fine.sum())
        for lattice, share in zip(lattices, shares_of(lattices)[1])
    ]
    return np.concatenate(parts) / sum(part.sum() for part in parts)  # type: ignore[no-any-return]


def quadrature(lattices: Sequence[Lattice]) -> Weighted:
    weights = _probabilities(lattices)
    held, points = weights > 0, np.hstack([lattice.points.T for lattice in lattices])
    is_even = isinstance(lattices[0].chart, ranges.Even)  # its ends are not those of the tails
    shells = np.zeros(len(held)) if is_even else np.concatenate([lattice.shells() for lattice in lattices])
    return Weighted(
        points.compress(held, axis=1).T,
        weights[held],
        _probabilities(lattices, coarse=True)[held],
        shells[held],
    )


def _error(lattices: Sequence[Lattice], rough: Sequence[Lattice]) -> float:
    """Two resolutions can both step over a narrow peak, which only the integral then betrays."""
    missed = abs(shares_of(lattices)[0] - shares_of(rough)[0]) - 2 * weighted_gaps(rough).sum()
    return float(max(weighted_gaps(lattices).sum(), missed))


def _sizes(lattices: Sequence[Lattice]) -> str:
    return " and ".join("×".join(map(str, lattice.logs.shape)) for lattice in lattices)


def _details(lattices: Sequence[Lattice]) -> dict[str, Any]:
    first, target = lattices[0], lattices[0].chart.target
    if isinstance(first.chart, ranges.Even):
        grid, logs = first.nodes, first.logs.ravel()
    else:
        points = np.vstack([lattice.points for lattice in lattices])
        logs = np.concatenate([p.logs.ravel() - p.chart.log_volume(p.nodes, p.points) for p in lattices])
        grid, logs = target.constrain(points), logs - target.log_jacobian(points)
    details = node_details(target, grid, logs - shares_of(lattices)[0], _probabilities(lattices))
    return details | {"shapes": [lattice.logs.shape for lattice in lattices]}


def node_details(target: Target, grid: Array, log_density: Array, probabilities: Array) -> dict[str, Any]:
    """The workings of any quadrature, on the variables' own scale; sorted if there is one dimension."""
    order: Array | slice = np.argsort(grid[:, 0], kind="stable") if target.dimension == 1 else slice(None)
    return {
        "names": target.labels,
        "grid": grid[order, 0] if grid.shape[1] == 1 else grid[order],
        "density": np.exp(np.fmax(log_density[order], -np.inf)),
        "probabilities": probabilities[order],
        "cdf": np.cumsum(probabilities[order]),
    }
