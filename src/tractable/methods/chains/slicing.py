"""Slice sampling (Neal 2003), on many lines at once.

A slice's bracket shrinks towards the current point after each failure, so the points to try are known
before any is evaluated. They go in one batch, and the first inside the slice is taken. If none is, the
chain stays, which keeps it reversible.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from tractable.expressions import Array, Program

_FIRST_TRY = 0.35  # how often the first point should lie in the slice: the bracket then spans about 9 sd
_WIDE = 0.1  # the share of brackets whose width has a heavy tail, as the target's own scale may have
STEP_OVERHEAD = 30_000.0  # counted nanoseconds


class Slicer:
    """Moves each element of an array of shape (chains, size) on its own line."""

    def __init__(self, size: int, program: Program, chains: int, rng: np.random.Generator) -> None:
        self.rng, self.widths = rng, np.full(size, 6.0)
        self.tries = int(
            np.clip((program.overhead + STEP_OVERHEAD) / (chains * (program.work + 20 * size)), 4, 8)
        )
        self._plans: dict[int, Iterator[tuple[Array, Array]]] = {}

    def _plan(self, chains: int) -> Iterator[tuple[Array, Array]]:
        """The offsets to try, in widths and ending with zero, and the depth of the slice. Made in bulk."""
        shape = (4096 // (chains * len(self.widths)) + 1, chains, len(self.widths))
        while True:
            offsets, left = np.zeros((self.tries + 1, *shape)), -self.rng.random(shape)
            right = left + 1
            for offset in offsets[:-1]:
                offset[:] = left + (right - left) * self.rng.random(shape)
                left, right = np.where(offset < 0, offset, left), np.where(offset < 0, right, offset)
            offsets *= np.maximum(_WIDE / (1 - self.rng.random(shape)), 1) ** 1.5
            yield from zip(offsets.swapaxes(0, 1), self.rng.standard_exponential(shape))

    def step(self, here: Array, log_density: Callable[[Array], Array], rate: float) -> Array:
        """The widths adapt at `rate`, which must be zero after warm-up."""
        if len(here) not in self._plans:
            self._plans[len(here)] = self._plan(len(here))
        offsets, depth = next(self._plans[len(here)])
        candidates = here + self.widths * offsets
        heights = log_density(candidates)
        inside = heights >= heights[-1] - depth
        inside[:-1] &= heights[:-1] > -np.inf
        if rate:
            self.widths *= np.exp(rate * (inside[0].mean(0) - _FIRST_TRY))
        return picked(candidates, inside.argmax(0))


def picked(candidates: Array, choices: Array) -> Array:
    flat = candidates.reshape(len(candidates), -1)
    return flat[choices.ravel(), np.arange(choices.size)].reshape(choices.shape)
