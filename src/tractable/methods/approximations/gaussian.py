"""A normal approximation to a posterior, and how far off it is.

Its draws are weighted as in importance sampling. The Pareto k of the weights says whether it covers the
posterior (Yao, Vehtari, Simpson and Gelman 2018), and the weighted moments say which way it errs.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tractable.diagnostics import pareto_k, weights_ess
from tractable.expressions import Array
from tractable.methods.base import Answer, Estimate, Goal
from tractable.methods.findings import MethodFailedError
from tractable.methods.modes import relative_masses
from tractable.methods.own_scale import on_own_scale
from tractable.methods.target import Target
from tractable.thresholds import PARETO_K

_MOST_REDRAWS = 200
_WIDTHS = (1.3, 2.0, 4.0, 10.0)
SLIGHT_SPILL = 0.01
"""A share of the normal outside the support that is too small to change its moments much."""


class Gaussian(NamedTuple):
    centre: Array
    root: Array
    """A square root of the covariance; a vector of sds if the coordinates are independent."""
    own_scale: bool = False
    """Whether it is normal in the variables themselves, not in the target's coordinates."""

    @property
    def sd(self) -> Array:
        return self.root if self.root.ndim == 1 else np.linalg.norm(self.root, axis=1)

    @property
    def log_volume(self) -> float:
        """Minus the log density at the centre."""
        spread = np.log(self.root).sum() if self.root.ndim == 1 else np.linalg.slogdet(self.root)[1]
        return float(spread + len(self.centre) / 2 * math.log(2 * math.pi))

    def place(self, z: Array) -> Array:
        return self.centre + (z * self.root if self.root.ndim == 1 else z @ self.root.T)  # type: ignore[no-any-return]

    def log_density(self, x: Array) -> Array:
        offsets = x - self.centre
        z = offsets / self.root if self.root.ndim == 1 else np.linalg.solve(self.root, offsets.T).T
        return -0.5 * np.square(z).sum(1) - self.log_volume  # type: ignore[no-any-return]

    def against(self, target: Target, x: Array) -> tuple[Array, Array]:
        """The target's coordinates of values on this scale, and its log density there on this scale."""
        if not self.own_scale:
            return x, target.log_density(x)
        return target.unconstrain(x), on_own_scale(target, target.log_density, x)


def matched(z: Array) -> Array:
    """Standard normal draws, moved a little so that their sample mean and covariance are exact."""
    z = z - z.mean(0)
    if len(z) < 4 * z.shape[1]:
        return z / z.std(0, ddof=1)  # type: ignore[no-any-return]
    return np.linalg.solve(np.linalg.cholesky(z.T @ z / (len(z) - 1)), z.T).T


def _draw(
    normal: Gaussian, target: Target, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array, float]:
    """Draws where the posterior is not zero: on the normal's scale, as points, and their log density.

    Last comes the share that fell outside. If that is slight, the draws keep the normal's exact moments.
    """
    z = matched(rng.standard_normal((count, target.dimension)))
    points, logs = normal.against(target, normal.place(z))
    spill = float(np.mean(logs == -np.inf))
    for attempt in range(_MOST_REDRAWS):
        if not (stale := logs == -np.inf).any():
            return normal.place(z), points, logs, spill
        z[stale] = rng.standard_normal(z[stale].shape)
        if spill <= SLIGHT_SPILL and attempt < _MOST_REDRAWS // 4:
            z, stale = matched(z), np.ones(count, dtype=bool)
        points[stale], logs[stale] = normal.against(target, normal.place(z[stale]))
    raise MethodFailedError(
        f'the posterior is zero on {spill:.0%} of the normal approximation. Use method="auto" or "smc"'
    )


def _corrected(
    normal: Gaussian, target: Target, x: Array, logs: Array, spill: float, rng: np.random.Generator
) -> tuple[Array, Array, Estimate]:
    """The draws and some wider ones, their weights, and the evidence of the mode that they surround.

    A normal's own draws never reach the tails that it misses, so alone they would flatter it.
    """
    count, dimension = len(x) // 2, target.dimension
    widths = rng.choice(_WIDTHS, (count, 1))
    wide = normal.place(widths * rng.standard_normal((count, dimension)))
    sample, logs = np.vstack([x, wide]), np.append(logs, normal.against(target, wide)[1])
    plain = normal.log_density(sample)
    parts = [plain + math.log(len(x) / (1 - spill))]
    for width in _WIDTHS:
        widened = (plain + normal.log_volume) / width**2 - normal.log_volume - dimension * math.log(width)
        parts.append(widened + math.log(count / len(_WIDTHS)))
    log_weights = logs - np.logaddexp.reduce(parts)
    if len(target.modes) > 1:  # other modes are counted apart
        held = np.isfinite(logs)
        free = target.unconstrain(sample[held]) if normal.own_scale else sample[held]
        log_weights[held] += np.where(_visited(target, free[: len(x)])[_owners(target, free)], 0, -np.inf)
    log_total = float(np.logaddexp.reduce(log_weights))
    weights = np.exp(log_weights - log_total)
    variance = sum(len(part) * part.var() for part in (weights[: len(x)], weights[len(x) :]))
    return sample, weights, Estimate(log_total, math.sqrt(variance))


def approximate(
    title: str, normal: Gaussian, log_evidence: float, target: Target, goal: Goal, rng: np.random.Generator
) -> Answer:
    """The answer that a normal gives, labelled with its faults. Those of `log_evidence` become its error."""
    x, points, logs, spill = _draw(normal, target, goal.draws, rng)
    log_weights = logs - normal.log_density(x)
    k, efficiency = pareto_k(log_weights), weights_ess(log_weights) / len(x)
    sample, weights, total = _corrected(normal, target, x, logs, spill, rng)
    standard = (sample - normal.centre) / normal.sd
    shift = weights @ standard - standard[: len(x)].mean(0)
    ratio = np.sqrt(weights @ np.square(standard - weights @ standard)) / standard[: len(x)].std(0)
    elsewhere = float(_mode_shares(target) @ ~_visited(target, points)) if len(target.modes) > 1 else 0.0
    corrected = total.value - math.log1p(-min(elsewhere, 1 - 1e-12))
    error = math.hypot(corrected - log_evidence, total.error)

    moved, rescaled = int(np.abs(shift).argmax()), int(np.abs(np.log(ratio)).argmax())
    sentences = [
        f"This is an approximation, whose weights have Pareto k {k:.2f} and {efficiency:.0%} efficiency. "
        f"Correcting it by importance sampling "
        f"moves the mean of {target.labels[moved]} by {shift[moved]:+.2f} sd, multiplies the sd of "
        f"{target.labels[rescaled]} by {ratio[rescaled]:.2f} and changes the log evidence by "
        f"{corrected - log_evidence:+.2g}."
    ]
    if k > PARETO_K:
        fault = "its far tails are too light" if efficiency > 0.9 else "it may be much further off than that"
        sentences.append(f"With k above {PARETO_K}, {fault}.")
    if elsewhere > 1e-3:
        sentences.append(f"It leaves out other modes, which hold about {100 * elsewhere:.3g}% of the mass.")
    if spill:
        sentences.append(
            f"{100 * spill:.2g}% of its draws fell where the posterior is zero, and were redrawn."
        )

    def log_approximation(values: Array) -> Array:
        return (
            normal.log_density(values)
            if normal.own_scale
            else on_own_scale(target, normal.log_density, values)
        )

    held = weights > 0
    details: dict[str, Any] = {
        "names": target.labels,
        "scale": "own" if normal.own_scale else "unconstrained",
        "sd": normal.sd,
        "pareto_k": k,
        "points": sample[held] if normal.own_scale else target.constrain(sample[held]),
        "weights": weights[held],
        "mean_shift": shift,
        "sd_ratio": ratio,
        "corrected_log_evidence": corrected,
        "mass_in_other_modes": elsewhere,
        "outside_support": spill,
        "log_approximation": log_approximation,
    }
    if normal.root.ndim == 2:
        details["covariance"] = normal.root @ normal.root.T
    return Answer(
        f"{title} with Pareto k {k:.2f}" + f", missing {elsewhere:.0%} of the mass," * (elsewhere > 0.01),
        points,
        details=details,
        evidence=lambda: Estimate(log_evidence, error),
        approximation=" ".join(sentences),
        bias=float(np.abs(shift).max()),
    )


def _mode_shares(target: Target) -> Array:
    masses = relative_masses(target.modes)
    return masses / masses.sum()  # type: ignore[no-any-return]


def _owners(target: Target, points: Array) -> Array:
    log_kernels = [
        mode.log_mass + Gaussian(mode.point, mode.root).log_density(points) for mode in target.modes
    ]
    return np.argmax(log_kernels, axis=0)  # type: ignore[no-any-return]


def _visited(target: Target, points: Array) -> Array:
    """For each mode, whether it has a fair part of the draws that its mass by Laplace's method is due."""
    counts = np.bincount(_owners(target, points), minlength=len(target.modes))
    return counts > 0.1 * len(points) * _mode_shares(target)
