"""A smooth map that gives a normal variable some skewness, and leaves both its tails normal.

It is `u + skew * hypot(u, knee)`, whose slope goes from `1 - skew` to `1 + skew`, and whose inverse has a
closed form. Hamiltonian chains run on u, and the proposal for a transported target draws it.
"""

from __future__ import annotations

import numpy as np

from tractable.expressions import Array

KNEE = 2.0
"""Standard deviations, beyond which the map is nearly linear."""


def skewed(u: Array, skews: Array) -> tuple[Array, Array]:
    """The value and its slope. Expressions may stand for the arrays."""
    radii = (u * u + KNEE**2) ** 0.5
    return u + skews * radii, 1 + skews * u / radii


def unskewed(x: Array, skews: Array) -> Array:
    slack = 1 - skews**2
    return np.asarray((x - skews * np.sqrt(x * x + KNEE**2 * slack)) / slack)
