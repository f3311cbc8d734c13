"""A smooth map that gives a normal variable some skewness, and leaves both its tails normal.

It is `u + skew * hypot(u, knee)`, whose slope goes from `1 - skew` to `1 + skew`, and whose inverse has a
closed form. Hamiltonian chains run on u, and the proposal for a transported target draws it.
"""

from __future__ import annotations

import numpy as np

from tractable.expressions import Array

KNEE = 2.0
"""Standard deviations, beyond which the map is nearly linear."""
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
_RADII = np.hypot(_NODES, KNEE) * _WEIGHTS / _WEIGHTS.sum()
MEAN_A_SKEW, _THIRD_CUMULANT_A_SKEW = _RADII.sum(), 3 * _RADII @ (_NODES**2 - 1)  # to first order


def skewed(u: Array, skews: Array) -> tuple[Array, Array]:
    """The value and its slope. Expressions may stand for the arrays."""
    radii = (u * u + KNEE**2) ** 0.5
    return u + skews * radii, 1 + skews * u / radii


def unskewed(x: Array, skews: Array) -> Array:
    slack = 1 - skews**2
    return np.asarray((x - skews * np.sqrt(x * x + KNEE**2 * slack)) / slack)


def quadratic_fit(y: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """The coefficients of each column of y on the same columns of a and b."""
    aa, ab, bb, ay, by = (np.einsum("ij,ij->j", *pair) for pair in ((a, a), (a, b), (b, b), (a, y), (b, y)))
    return (bb * ay - ab * by) / (aa * bb - ab**2), (aa * by - ab * ay) / (aa * bb - ab**2)


def matching_shapes(precisions: Array, quadratic: Array) -> tuple[Array, Array]:
    """The variances and skews of densities whose log has the slope `quadratic * x**2 - precisions * x`."""
    variances = 1 / np.clip(precisions, 0.25, 4)
    return variances, np.clip(2 * quadratic * variances**1.5 / _THIRD_CUMULANT_A_SKEW, -0.5, 0.5)
