"""Simpson's rule: a parabola through each three points of a grid (Davis and Rabinowitz 1984, section 2.2).

It beats the plain grid where the density stays high at the end of a range. Where both tails fade
smoothly, equal weights are better still. The error is the whole change from the grid of twice the step,
not the textbook's fifteenth of it, which holds only for a smooth density and small steps.
"""

from __future__ import annotations

from dataclasses import dataclass

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.methods.quadrature.grid import Grid
from tractable.methods.quadrature.lattice import thinned, trapezoid


@dataclass(frozen=True)
class Simpson(Grid):
    """A grid with Simpson's weights. `range` and `points` are as for `Grid`, but `points` must be odd."""

    name = "simpson"
    title = "Simpson's rule with"
    most_dimensions = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.points is not None and self.points % 2 == 0:
            raise InputError(f"points is {self.points}, but Simpson's rule needs an odd number.")

    @staticmethod
    def rule(axis: Array) -> Array:
        """Richardson's extrapolation of the trapezoid rule gives the weights 1, 4, 2, ..., 4, 1."""
        return (4 * trapezoid(axis) - thinned(trapezoid, axis)) / 3  # type: ignore[no-any-return]
