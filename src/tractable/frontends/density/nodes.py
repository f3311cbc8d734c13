"""The user's function as nodes of a graph. Each holds the BlackBox as its `detail`."""

from __future__ import annotations

from typing import Any

import numpy as np

from tractable.expressions import Array, Backend, Node
from tractable.expressions.backends import Kernel
from tractable.frontends.density.calls import BlackBox
from tractable.frontends.density.differences import central_differences

_CALL_OVERHEAD = 20_000.0  # nanoseconds


def _rows(points: Array) -> Array:
    return points.reshape(-1, points.shape[-1])


class Watched(Node):
    """A traced log density, given with its point, so that a NaN in it can be looked into."""

    detail: BlackBox

    @classmethod
    def may_be_kept(cls) -> bool:
        return False

    def kernel(self, backend: Backend) -> Kernel:
        def run(values: Any, points: Any) -> Any:
            batch = points.shape[:-1]
            if values.shape != batch:
                values = backend.xp.broadcast_to(values, batch)
            if not backend.is_numpy:
                return values
            return self.detail.checked(values.ravel(), _rows(points)).reshape(batch)

        return run

    def pullback(self, cotangent: Node, position: int) -> Node | None:
        return None if position else cotangent


class _Opaque(Node):
    """Calls Python, so only NumPy can run it."""

    detail: BlackBox
    opaque, has_slopes = True, False
    overhead = _CALL_OVERHEAD
    is_serial = True  # how far out it is called depends on the calls before


class Called(_Opaque):
    """The log density at a point."""

    def kernel(self, backend: Backend) -> Kernel:
        return lambda points: self.detail(_rows(points)).reshape(points.shape[:-1])

    def pullback(self, cotangent: Node, position: int) -> Node:
        (point,) = self.args
        return cotangent * Slopes.make((point, self), point.shape, self.detail)

    @property
    def work(self) -> float:
        return self.detail.work


class Slopes(_Opaque):
    """The gradient, given the point and the log density there."""

    def kernel(self, backend: Backend) -> Kernel:
        def run(points: Array, log_densities: Array) -> Array:
            return central_differences(self.detail, _rows(points), np.ravel(log_densities)).reshape(
                points.shape
            )

        return run

    @property
    def work(self) -> float:
        return 2 * self.size * self.detail.work
