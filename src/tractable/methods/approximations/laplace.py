"""Laplace's approximation: the normal with the posterior's mode and curvature (Tierney and Kadane 1986).

It depends on the scale. On the variables' own, the mode is the familiar maximum a posteriori, but the
normal may spill over a bound; on the unconstrained one it cannot (Gelman et al., Bayesian Data Analysis,
section 13.3).
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Node
from tractable.methods.approximations.gaussian import SLIGHT_SPILL, Gaussian, approximate
from tractable.methods.base import Answer, Goal, Method, refuse_discrete
from tractable.methods.findings import MethodFailedError
from tractable.methods.modes import Mode, derivatives
from tractable.methods.target import Target

_SCALES = ("auto", "own", "unconstrained")
_SPANS = np.array([1, -1, 2, -2])  # multiples of the usual step of a difference
_LENGTHS = np.array([1, 0.5, 0.2, 0.05])
_MOST_ITERATIONS = 40
_SETTLED = 1e-4  # in sds; the step that follows leaves about its square
_FURTHEST = 12  # sds that the mode may move when the scale changes
_PROBES, _FEW_PROBES = 1000, 100


class _WithoutJacobian(Target):
    """The density on the own scale, read in unconstrained coordinates, where no bound is in the way."""

    @property
    def node(self) -> Node:
        return self.total(self.sites)


@dataclass(frozen=True)
class LaplaceApproximation(Method):
    """A normal at the mode, on the variables' "own" scale or the "unconstrained" one (logs and logits).

    "auto" takes the own scale unless the normal there spills over a bound or fits much worse.
    """

    scale: Literal["auto", "own", "unconstrained"] = "auto"

    name = "laplace"

    def __post_init__(self) -> None:
        if self.scale not in _SCALES:
            raise InputError(f"scale is {self.scale!r}, but must be 'own', 'unconstrained' or 'auto'.")

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        refuse_discrete(target)
        if not target.modes:
            raise MethodFailedError('no mode was found. Use method="variational" or "nuts"')
        normal, log_density = self._normal(target, rng)
        title = f"Laplace ({'own' if normal.own_scale else 'unconstrained'} scale)"
        answer = approximate(title, normal, log_density + normal.log_volume, target, goal, rng)
        inverse = np.linalg.inv(normal.root)
        details = {"mode": normal.centre, "hessian": -inverse.T @ inverse}
        return dataclasses.replace(answer, details=details | dict(answer.details))

    def _normal(self, target: Target, rng: np.random.Generator) -> tuple[Gaussian, float]:
        """The normal, and the log density at its centre."""
        if self.scale != "auto":
            return _on_own_scale(target) if self.scale == "own" else _unconstrained(target)
        try:
            own = _on_own_scale(target)
        except MethodFailedError:
            return _unconstrained(target)
        z, rough = rng.standard_normal((_PROBES, target.dimension)), target.modes[0]
        spill = 1 - np.isfinite(target.unconstrain(own[0].place(z))).all(1).mean()
        closeness = [
            np.median(normal.against(target, normal.place(z[:_FEW_PROBES]))[1]) + normal.log_volume
            for normal in (own[0], Gaussian(rough.point, rough.root))
        ]
        # The typical log weight falls short of the log evidence by about the divergence of the normal.
        return own if spill <= SLIGHT_SPILL and closeness[0] > closeness[1] - 1 else _unconstrained(target)


def _unconstrained(target: Target) -> tuple[Gaussian, float]:
    if (mode := _polished(target, target.modes[0])) is None:
        raise MethodFailedError(
            "the density has no curvature to match at its mode, which is a kink, an edge, a flat top or the "
            'neck of a funnel. Use method="auto" or "variational", or keep= only the top of a hierarchy'
        )
    return Gaussian(mode.point, mode.root), mode.log_density


def _on_own_scale(target: Target) -> tuple[Gaussian, float]:
    if sum(variable.size for variable in target.coordinates.values) != target.dimension:
        raise MethodFailedError(
            'a simplex or a symmetric matrix has no normal on its own scale. Use scale="unconstrained"'
        )
    if (
        mode := _polished(_WithoutJacobian(target.sites, target.seed, device=target.device), target.modes[0])
    ) is None:
        raise MethodFailedError(
            "on the variables' own scale the mode is on a boundary, or is not smooth, so it has no curvature "
            'to match. Use scale="unconstrained" or method="auto"'
        )
    # Where the gradient is zero, the curvature changes scale by the Jacobian alone.
    ahead, behind = mode.point + 1e-4 * mode.root.T, mode.point - 1e-4 * mode.root.T
    root = np.linalg.solve(ahead - behind, target.constrain(ahead) - target.constrain(behind)).T @ mode.root
    return Gaussian(target.constrain(mode.point[None])[0], root, own_scale=True), mode.log_density


def _polished(target: Target, start: Mode) -> Mode | None:
    """The mode to many digits, by Newton's method with extrapolated differences; None if it is not smooth."""
    point, basis, sd = start.point, start.root, np.linalg.norm(start.root, axis=1)
    spans, settled = _SPANS[:, None, None], False
    for _ in range(_MOST_ITERATIONS):
        log_densities, gradients, hessians = derivatives(target, np.tile(point, (4, 1)), spans * basis)
        if not (np.isfinite(gradients).all() and np.isfinite(hessians).all()):
            return None
        # Opposite spans cancel the odd powers of the step, and Richardson's extrapolation its square.
        gradient = np.array([4, 4, -1, -1]) / 6 @ (gradients / spans[:, 0])
        near, far = (hessians / spans**2).reshape(2, 2, *basis.shape).mean(1)
        curvatures, axes = np.linalg.eigh((far - 4 * near) / 3)
        scaling = axes / np.sqrt(np.clip(np.abs(curvatures), 0.1, None))
        basis, step = basis @ scaling, gradient @ scaling
        if settled and np.abs(curvatures - 1).max() < 0.01:
            is_smooth = np.abs(np.linalg.eigvalsh(far - near)).max() < 0.1
            return Mode(point + basis @ step, float(log_densities[0]), basis) if is_smooth else None
        length = float(np.linalg.norm(step))
        trials = point + _LENGTHS[:, None] * (basis @ step) / max(1, length / 3)
        # Close to the mode, rounding hides any gain in density.
        point = trials[0 if length < 0.01 else target.log_density(trials).argmax()]
        settled = length < _SETTLED
        if (np.abs(point - start.point) + np.linalg.norm(basis, axis=1) > _FURTHEST * sd).any():
            return None
    return None
