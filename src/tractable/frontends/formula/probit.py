"""The ordered probit, which only formulas and BUGS offer."""

from __future__ import annotations

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Array, Node, Shape


class OrderedProbit(dist.OrderedLogistic):
    """With standard normal noise."""

    def _noise_cdf(self, x: Node) -> Node:
        return ex.ndtr(x)

    def log_density(self, x: Node) -> Node:
        # The interval is mirrored into the lower tail, where nothing cancels, and a long one is cut short.
        low, high = self._end(x - 1), self._end(x)
        end = ex.minimum(high - self.predictor, self.predictor - low)
        start = ex.maximum(end - (high - low), ex.minimum(end, 0) - 40)
        return ex.log_ndtr(end) + ex.log1mexp(ex.log_ndtr(start) - ex.log_ndtr(end))

    def log_cdf(self, x: Node) -> Node:
        return ex.log_ndtr(self._end(x) - self.predictor)

    def log_sf(self, x: Node) -> Node:
        return ex.log_ndtr(self.predictor - self._end(x))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        latent = self.predictor.value + rng.standard_normal(size)
        return np.asarray((self.cutpoints.value < latent[..., None]).sum(axis=-1) + self.first, dtype=float)
