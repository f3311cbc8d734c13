"""Distributions of angles."""

from __future__ import annotations

import math
from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Centre, Distribution, Placement
from tractable.distributions.supports import POSITIVE, REAL, Reals
from tractable.expressions import Array, Node, Operand, Shape, special


class VonMises(Distribution):
    """An angle in radians, whose density is proportional to `exp(concentration * cos(x - loc))`."""

    domains = {"loc": REAL, "concentration": POSITIVE}
    support = Reals(-math.pi, math.pi, closed=(True, True))
    loc: Node
    concentration: Node

    def __init__(self, loc: Operand, concentration: Operand, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, loc=loc, concentration=concentration)

    def log_density(self, x: Node) -> Node:
        # 1 - cos(d) as 2 sin(d / 2)^2, which keeps its digits under a large concentration.
        distance = 2 * ex.square(special.sin(0.5 * (x - self.loc)))
        return -(self.concentration * distance) - special.log_i0e(self.concentration) - math.log(2 * math.pi)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        angles = self.loc.value + rng.vonmises(0, self.concentration.value, size)
        return np.asarray((angles + math.pi) % (2 * math.pi) - math.pi)

    @property
    def centre(self) -> Centre:
        return Centre("mean direction", self.loc)
