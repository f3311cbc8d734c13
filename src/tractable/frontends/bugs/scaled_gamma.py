"""The scaled gamma distribution of JAGS's glm module."""

from __future__ import annotations

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.supports import POSITIVE
from tractable.expressions import Array, Node, Shape


class ScaledGamma(Distribution):
    """A precision whose standard deviation is a half t of this scale (Huang and Wand 2013)."""

    domains = {"scale": POSITIVE, "df": POSITIVE}
    support = POSITIVE
    scale: Node
    df: Node

    def __init__(self, scale: Node, df: Node) -> None:
        super().__init__({}, scale=scale, df=df)

    @property
    def _standard(self) -> Distribution:
        """Of `scale**2` times the precision."""
        return dist.VarianceRatio(self.df, 1)

    def edge_powers(self) -> dict[float, Node]:
        return {0: self.df / 2 - 1}

    def log_density(self, x: Node) -> Node:
        return self._standard.log_density(x * ex.square(self.scale)) + 2 * ex.log(self.scale)

    def log_cdf(self, x: Node) -> Node:
        return self._standard.log_cdf(x * ex.square(self.scale))

    def log_sf(self, x: Node) -> Node:
        return self._standard.log_sf(x * ex.square(self.scale))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.asarray(self._standard.draw(rng, size) / self.scale.value**2)
