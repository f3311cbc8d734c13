"""The normal distribution and its close relatives."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution, Placement
from tractable.distributions.supports import POSITIVE, REAL
from tractable.expressions import Array, Node, Operand, Shape


class Normal(Distribution):
    """With mean `loc` and standard deviation `scale`."""

    domains = {"loc": REAL, "scale": POSITIVE}
    support = REAL
    loc: Node
    scale: Node

    def __init__(self, loc: Operand = 0, scale: Operand = 1, **placement: Unpack[Placement]) -> None:
        super().__init__(placement, loc=loc, scale=scale)

    def log_density(self, x: Node) -> Node:
        # In terms of the precision, so that a precision from BUGS is used as it stands.
        return (
            -0.5 * (self.scale**-2 * ex.square(x - self.loc)) - ex.log(self.scale) + ex.log_normal_density(0)
        )

    def log_cdf(self, x: Node) -> Node:
        return ex.log_ndtr((x - self.loc) / self.scale)

    def log_sf(self, x: Node) -> Node:
        return ex.log_ndtr((self.loc - x) / self.scale)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return rng.normal(self.loc.value, self.scale.value, size)

    def moments(self) -> tuple[Node, Node]:
        return self.loc, ex.square(self.scale)
