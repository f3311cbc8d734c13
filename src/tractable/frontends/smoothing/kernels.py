"""The Matérn kernels and their limit, with their spectra (Rasmussen and Williams 2006, chapter 4).

Each has variance 1. At a length scale of 1, its frequencies are Student t with twice its order for degrees
of freedom.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from tractable import expressions as ex
from tractable.expressions import Array, Node

NUGGET = 1e-8
"""Added to a kernel's diagonal, without which a smooth one is singular to the computer."""


class Kernel(NamedTuple):
    title: str
    df: float
    polynomial: Sequence[float] = ()

    def correlation(self, squares: Node) -> Node:
        """At these squared distances, in length scales."""
        if self.df == math.inf:
            return ex.exp(-0.5 * squares)
        r = ex.sqrt(self.df * squares + 1e-200)  # the root must have a slope at 0
        factor = ex.as_node(0)
        for coefficient in reversed(self.polynomial):
            factor = factor * r + coefficient
        return factor * ex.exp(-r)

    def log_spectrum(self, squares: Node, dimension: int) -> Node:
        """The density of frequencies that have these squared sizes."""
        if (df := self.df) == math.inf:
            return -0.5 * squares - dimension / 2 * math.log(2 * math.pi)
        power = (df + dimension) / 2
        constant = math.lgamma(power) - math.lgamma(df / 2) - dimension / 2 * math.log(df * math.pi)
        return constant - power * ex.log1p(squares / df)

    def share_above(self, frequency: Array, dimension: int) -> Array:
        """Of the variance."""
        if self.df == math.inf:
            return np.asarray(special.chdtrc(dimension, np.square(frequency)))
        return np.asarray(special.fdtrc(dimension, self.df, np.square(frequency) / dimension))


KERNELS = {
    "exp_quad": Kernel("squared exponential", math.inf),
    "matern52": Kernel("Matérn 5/2", 5, (1, 1, 1 / 3)),
    "matern32": Kernel("Matérn 3/2", 3, (1, 1)),
    "exponential": Kernel("exponential", 1, (1,)),
}


def scaled_squares(gaps: Node, lengths: Node) -> Node:
    """The last axis of `gaps` has the variables. There is one length for all of them, or one for each."""
    if lengths.size == 1:
        return ex.sum_over(ex.square(gaps), -1) * ex.reshape(lengths, ()) ** -2
    return ex.square(gaps) @ lengths**-2


def correlations(kernel: Kernel, a: Array, b: Array, lengths: Node) -> Node:
    """Of each row of `a` with each row of `b`."""
    return kernel.correlation(scaled_squares(ex.as_node(a[:, None] - b), lengths))


def with_nugget(matrix: Node) -> Node:
    return matrix + NUGGET * np.eye(matrix.shape[0])
