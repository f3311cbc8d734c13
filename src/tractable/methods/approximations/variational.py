"""Variational inference: the normal, in unconstrained coordinates, with the highest bound on the evidence.

The bound is averaged over one fixed set of draws, so a quasi-Newton method can maximise it and knows when
it has (Giordano, Ingram and Broderick 2024). Each round starts from the scale that the last one found.
"""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.methods.approximations.gaussian import Gaussian, approximate, matched
from tractable.methods.base import Answer, Goal, Method, refuse_discrete
from tractable.methods.findings import MethodFailedError
from tractable.methods.modes import inverse_root
from tractable.methods.target import Target

_MOST_FULL_RANK = 500
_FEWEST_PAIRS, _MOST_PAIRS = 16, 256
_STEP_WORK = 2e6  # nanoseconds for one average over the draws
_MOST_ROUNDS, _ROUND_STEPS = 20, 100
_CONVERGED = 0.01  # the steepest slope of the bound, for a change of one sd
_ROUGHLY = 0.1  # what a kink, or rounding, may leave of it


@dataclass(frozen=True)
class Variational(Method):
    """The closest normal: with independent coordinates ("mean-field"), or with correlations ("full")."""

    rank: Literal["mean-field", "full"] = "mean-field"

    name = "variational"

    def __post_init__(self) -> None:
        if self.rank not in ("mean-field", "full"):
            raise InputError(f"rank is {self.rank!r}, but must be 'mean-field' or 'full'.")

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        refuse_discrete(target)
        dimension, is_full = target.dimension, self.rank == "full"
        if is_full and dimension > _MOST_FULL_RANK:
            raise MethodFailedError(
                f"a full covariance in {dimension:,} dimensions has {math.comb(dimension + 1, 2):,} entries "
                f'to fit (limit: {_MOST_FULL_RANK} dimensions). Use rank="mean-field" or method="nuts"'
            )
        pairs = int(np.clip(_STEP_WORK / (target.program.work + 1), _FEWEST_PAIRS, _MOST_PAIRS))
        z = rng.standard_normal((max(pairs, 4 * dimension * is_full), dimension))
        z = matched(np.vstack([z, -z])) / math.sqrt(1 - 0.5 / len(z))
        normal, bound, steps = _maximised(target, _start(target, is_full, z, rng), z, goal)
        answer = approximate(f"variational ({self.rank})", normal, bound, target, goal, rng)
        details = {"mean": normal.centre, "elbo": bound, "steps": steps}
        return dataclasses.replace(answer, details=details | dict(answer.details))


def _start(target: Target, is_full: bool, z: Array, rng: np.random.Generator) -> Gaussian:
    """Laplace's approximation or a small ball, at whichever width has the highest bound."""
    points = target.scattered(32, rng)
    ball = np.eye(target.dimension) if is_full else np.ones(target.dimension)
    starts = [Gaussian(points[target.log_density(points).argmax()], ball)]
    for mode in target.modes[:1]:
        root = mode.root if is_full else 1 / np.linalg.norm(inverse_root(mode.root), axis=0)
        starts.insert(0, Gaussian(mode.point, root))
    starts = [start._replace(root=width * start.root) for start in starts for width in (1, 0.1, 1e-3)]
    bounds = [target.log_density(start.place(z)).mean() + start.log_volume for start in starts]
    # The heaviest mode is kept unless the ball is far better, as beside the neck of a funnel.
    return starts[int(np.argmax(bounds - np.repeat([0, 3], 3)[: len(bounds)]))]


class _Bound:
    """The bound as a function of a change to a normal: of its centre in sds, its log sds, and its shears."""

    def __init__(self, target: Target, start: Gaussian, z: Array) -> None:
        self.target, self.start, self.z = target, start, z
        self.is_full = start.root.ndim == 2
        self.below = np.tril_indices(target.dimension * self.is_full, -1)
        self.size = 2 * target.dimension + len(self.below[0])

    def normal(self, change: Array) -> Gaussian:
        shift, logs, shears = np.split(change, [self.target.dimension, 2 * self.target.dimension])
        if not self.is_full:
            return Gaussian(self.start.place(shift), self.start.root * np.exp(logs))
        factor = np.diag(np.exp(logs))
        factor[self.below] = shears
        return Gaussian(self.start.place(shift), self.start.root @ factor)

    def __call__(self, change: Array) -> tuple[float, Array]:
        """The bound and its gradient."""
        normal, dimension = self.normal(change), self.target.dimension
        values, slopes = self.target.value_and_gradient(normal.place(self.z))
        slopes = slopes @ self.start.root if self.is_full else slopes * self.start.root
        by_logs = (slopes * self.z).mean(0) * np.exp(change[dimension : 2 * dimension]) + 1
        by_shears = (slopes.T @ self.z)[self.below] / len(self.z) if self.is_full else []
        gradient = np.concatenate([slopes.mean(0), by_logs, by_shears])
        bound = float(values.mean()) + normal.log_volume + dimension / 2
        return (bound, gradient) if math.isfinite(bound + gradient.sum()) else (-math.inf, 0 * change)


def _maximised(target: Target, normal: Gaussian, z: Array, goal: Goal) -> tuple[Gaussian, float, int]:
    """The best normal, its bound, and the number of steps taken."""
    from scipy.optimize import minimize

    def loss(change: Array, bound: _Bound, base: float) -> tuple[float, Array]:
        value, gradient = bound(change)
        # The line search backs away from a finite loss, but stops at an infinite one.
        return (base - value, -gradient) if value > base - 1e6 else (1e3, 0 * change)

    steps, previous = 0, -math.inf
    for round_ in range(_MOST_ROUNDS):
        goal.progress("Maximising the variational bound", round_ / _MOST_ROUNDS)
        bound = _Bound(target, normal, z)
        base, gradient = bound(unchanged := np.zeros(bound.size))
        slope, stalled = np.abs(gradient).max(), not base > previous + 1e-3
        if base > -math.inf and slope < (_ROUGHLY if stalled else _CONVERGED):
            return normal, base, steps
        if stalled:
            break
        options = {"maxiter": _ROUND_STEPS, "gtol": _CONVERGED / 10, "maxcor": 20}
        found = minimize(loss, unchanged, (bound, base), "L-BFGS-B", jac=True, options=options)
        normal, steps, previous = bound.normal(found.x), steps + found.nit, base
    raise MethodFailedError(
        "the variational bound has no maximum that could be found: the density may be zero beyond an edge "
        'that is not a declared bound, or improper. Use method="auto"'
    )
