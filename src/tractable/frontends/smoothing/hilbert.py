"""A Gaussian process as a sum of the sines that vanish on the walls of a box (Solin and Särkkä 2020).

It errs in two ways: the sum stops at some frequency, and the process is pinned to 0 at the walls. The sum is
a quadrature of the spectrum, and only long waves need the fine steps that distant walls give. So here the
walls close in as the waves shorten. A wide range of length scales then takes several times fewer functions.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node
from tractable.frontends.smoothing.kernels import Kernel, scaled_squares

FEWEST = 4  # along one variable
_RADIANS = 4  # of a short wave, between the reach and its wall; covariances are then right to 0.3%
_NEWTON_STEPS = 20


class Basis(NamedTuple):
    """Each field has a number for each variable."""

    centre: Array
    reach: Array
    """How far from the centre it serves."""
    gap: Array
    """From there to the wall of the longest waves."""
    cutoff: Array
    """The highest frequency. Those of all variables together lie in an ellipsoid."""

    @classmethod
    def of(cls, saved: dict[str, Any]) -> Basis:
        return cls(**{name: np.asarray(values, float) for name, values in saved.items()})

    def _walls(self, frequencies: Array) -> Array:
        """Their distance from the centre."""
        return np.asarray(self.reach + self.gap / np.hypot(1, frequencies * self.gap / _RADIANS))

    def _orders(self, frequencies: Array) -> Array:
        """The number of sines up to each frequency. They are `pi / 2` over `_walls` apart."""
        angles = self.reach * frequencies + _RADIANS * np.arcsinh(frequencies * self.gap / _RADIANS)
        return np.asarray(angles * 2 / math.pi)

    def frequencies_of(self, orders: Array | float) -> Array:
        """The inverse of `_orders`, by Newton's method, which cannot overshoot on a concave function."""
        found = np.zeros(np.broadcast_shapes(np.shape(orders), self.centre.shape))
        for _ in range(_NEWTON_STEPS):
            found += (orders - self._orders(found)) * math.pi / 2 / self._walls(found)
        return found

    def _functions(self) -> tuple[Array, Array]:
        """The frequencies of each variable's sines, in columns, and each function's places among them."""
        counts = self._orders(self.cutoff).astype(int)
        table = self.frequencies_of(np.arange(1, counts.max() + 1)[:, None])
        places = np.indices(counts.tolist()).reshape(len(counts), -1).T
        return table, places[self.heights(np.take_along_axis(table, places, 0)) <= 1]

    @property
    def frequencies(self) -> Array:
        """A row for each function."""
        return np.take_along_axis(*self._functions(), 0)

    @property
    def size(self) -> int:
        return len(self._functions()[1])

    def heights(self, frequencies: Array) -> Array:
        """As shares of the cutoff."""
        return np.asarray(np.linalg.norm(frequencies / self.cutoff, axis=1))

    def cut_to(self, size: int) -> Basis:
        basis = self
        while basis.size > size:
            basis = basis._replace(cutoff=0.98 * basis.cutoff)
        return basis

    def columns(self, x: Array) -> Array:
        """A row for each point, and a column for each function."""
        (table, places), product = self._functions(), np.ones(1)
        phases = math.pi / 2 * np.arange(1, len(table) + 1)
        for column, frequencies, which in zip((x - self.centre).T, table.T, places.T):
            product = product * np.sin(np.outer(column, frequencies) + phases)[:, which]
        return product

    def scales(self, kernel: Kernel, lengths: Node) -> Node:
        """The sd of each function's coefficient, for a process of variance 1."""
        frequencies, dimension = self.frequencies, len(self.centre)
        spectrum = kernel.log_spectrum(scaled_squares(ex.as_node(frequencies), 1 / lengths), dimension)
        cells = np.log(2 * math.pi / self._walls(frequencies)).sum(1)
        return ex.exp(0.5 * (spectrum + cells + dimension * ex.mean_over(ex.log(lengths))))
