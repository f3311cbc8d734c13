"""First-order recurrences along the last axis, which need no step in Python for each element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from tractable.expressions import layout, sums
from tractable.expressions.backends import Backend, Kernel
from tractable.expressions.evaluate import STEP_OVERHEAD
from tractable.expressions.intervals import HUGE
from tractable.expressions.node import Array, Node


def accumulate(states: Array, slopes: Array) -> None:
    """`states[t] += slopes[t] * states[t - 1]` for each t in turn, by halving the number of steps."""
    if len(states) < 2:
        return
    pairs, odd_slopes = len(states) // 2, slopes[1::2]
    odd = odd_slopes * states[: 2 * pairs : 2]
    odd += states[1::2]
    # Held finite, since a run of steep slopes must leave a state of zero as it is.
    accumulate(odd, np.minimum(np.maximum(odd_slopes * slopes[: 2 * pairs : 2], -HUGE), HUGE))
    states[1::2] = odd
    states[2::2] += slopes[2::2] * odd[: (len(states) - 1) // 2]


def _scanned(step: Callable[[Any, Any, Any], Any], start: float) -> Kernel:
    """For JAX, which compiles a plain loop."""

    def run(*arrays: Any) -> Any:
        import jax

        a, b = (jax.numpy.moveaxis(x, -1, 0) for x in jax.numpy.broadcast_arrays(*arrays))
        first = jax.numpy.full(a.shape[1:], start)
        return jax.numpy.moveaxis(jax.lax.scan(lambda x, at: (step(x, *at),) * 2, first, (a, b))[1], 0, -1)

    return run


class Recurrence(Node):
    """`x[t] = offsets[t] + slopes[t] * x[t - 1]`, from zero. Both arguments have the same rank."""

    def kernel(self, backend: Backend) -> Kernel:
        if not backend.is_numpy:
            return _scanned(lambda before, offset, slope: offset + slope * before, 0.0)

        def run(offsets: Array, slopes: Array) -> Array:
            # Transposed, so that each step works on contiguous points.
            shape = layout.common_shape(offsets.shape, slopes.shape)
            states = np.array(np.broadcast_to(offsets, shape).T, order="C")
            accumulate(
                states,
                np.ascontiguousarray(slopes.reshape((1,) * (len(shape) - slopes.ndim) + slopes.shape).T),
            )
            return states.T

        return run

    def pullback(self, cotangent: Node, position: int) -> Node:
        adjoints = backwards(cotangent, self.args[1])
        return sums.sum_to(adjoints * delayed(self, 0.0) if position else adjoints, self.args[position].shape)

    @property
    def work(self) -> float:
        return 3.0 * self.size

    @property
    def overhead(self) -> float:
        return 5 * STEP_OVERHEAD * self.shape[-1].bit_length()


class Pivots(Node):
    """Of a positive definite tridiagonal matrix: `d[t] = diagonal[t] - links[t]**2 / d[t - 1]`."""

    def kernel(self, backend: Backend) -> Kernel:
        if backend.is_numpy:
            return _numpy_pivots
        return _scanned(lambda before, own, link: own - link * link / before, 1.0)

    def pullback(self, cotangent: Node, position: int) -> Node:
        ratios = self.args[1] / delayed(self, 1.0)
        adjoints = backwards(cotangent, ratios * ratios)
        return -2 * ratios * adjoints if position else adjoints

    @property
    def work(self) -> float:
        return 6.0 * self.size


def _numpy_pivots(diagonal: Array, links: Array) -> Array:
    """A batch is one long matrix for LAPACK, since the first link of each member is zero."""
    shape = layout.common_shape(diagonal.shape, links.shape)
    diagonal, links = (
        np.array(np.broadcast_to(x, shape), order="C").reshape(-1, shape[-1]) for x in (diagonal, links)
    )
    is_lost = ~np.isfinite(diagonal.sum(1) + links.sum(1))
    diagonal[is_lost], links[is_lost], links[:, 0], start = 1, 0, 0, 0
    while start < len(diagonal):
        rest, below = diagonal[start:].ravel(), links[start:].ravel()[1:]
        failed = scipy.linalg.lapack.dpttrf(rest, below, overwrite_d=True, overwrite_e=True)[2]
        if not failed:
            break
        start += (failed - 1) // shape[-1] + 1  # one bad matrix must not lose the batch
        is_lost[start - 1] = True
    diagonal[is_lost] = np.nan
    return diagonal.reshape(shape)


def delayed(x: Node, first: float) -> Node:
    """Each element's predecessor."""
    return layout.concatenate([np.full((*x.shape[:-1], 1), first), x[..., :-1]], -1)


def forwards(offsets: Node, slopes: Node) -> Node:
    """`x[t] = offsets[t] + slopes[t] * x[t - 1]`."""
    slopes = layout.reshape(slopes, (1,) * (offsets.ndim - slopes.ndim) + slopes.shape)
    return Recurrence.make((offsets, slopes), offsets.shape)


def backwards(offsets: Node, slopes: Node) -> Node:
    """`x[t] = offsets[t] + slopes[t + 1] * x[t + 1]`: the transpose of `forwards`."""
    return forwards(offsets[..., ::-1], slopes[..., np.roll(np.arange(slopes.shape[-1])[::-1], 1)])[..., ::-1]


def pivots(diagonal: Node, links: Node) -> Node:
    """`links[t]` joins element t to the one before, so the first must be zero."""
    return Pivots.make((diagonal, links), diagonal.shape)
