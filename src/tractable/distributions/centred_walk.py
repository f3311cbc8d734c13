"""The intrinsic random walk, made proper by holding its sum at zero."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution, Placement
from tractable.distributions.normal import Normal
from tractable.distributions.supports import POSITIVE, Support
from tractable.expressions import Array, Node, Operand, Shape


class ZeroSum(Support):
    """The free coordinates are the steps, and densities are taken with respect to them."""

    rank = 1
    rule = "a vector that sums to zero"

    def contains(self, x: Node) -> Node:
        return ex.absolute(ex.sum_over(x, -1)) <= 1e-6 * ex.sum_over(ex.absolute(x), -1)

    def free_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] - 1)

    def constrain(self, free: Node) -> tuple[Node, Node]:
        walk = ex.cumsum(ex.concatenate([np.zeros((*free.shape[:-1], 1)), free], -1))
        return walk - ex.mean_over(walk, -1)[..., None], ex.as_node(0)

    def unconstrain(self, x: Node) -> Node:
        return x[..., 1:] - x[..., :-1]


class CentredWalk(Distribution):
    """`length` values that sum to zero, with steps from `Normal(0, scale)`."""

    domains = {"scale": POSITIVE}
    support = ZeroSum()
    scale: Node

    def __init__(self, scale: Operand, length: int, **placement: Unpack[Placement]) -> None:
        self.length = length
        super().__init__(placement, scale=scale)

    @property
    def event_shape(self) -> Shape:
        return (self.length,)

    @property
    def _steps(self) -> Normal:
        return Normal(0, self.scale[..., None])

    def log_density(self, x: Node) -> Node:
        return ex.sum_over(self._steps.log_density(self.support.unconstrain(x)), -1)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return self.support.constrain(ex.Constant(self._steps.draw(rng, (*size, self.length - 1))))[0].value
