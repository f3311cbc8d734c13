"""All that checking and comparing need of a posterior: its draws, and how they depend on each other."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tractable import expressions as ex
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.graph import Values
from tractable.methods import Answer
from tractable.results import FittedModel
from tractable.results.estimates import Estimates, from_draws

_CHUNK_ELEMENTS = 2**19


@dataclass(frozen=True)
class Sample:
    values: Values
    answer: Answer

    @classmethod
    def of(cls, post: FittedModel) -> Sample:
        if not isinstance(post, FittedModel):
            raise InputError(f"This needs the result of tr.fit, not a {type(post).__name__}.")
        post.model.require_sites()
        return cls(post.values, post.record.answer)

    def __len__(self) -> int:
        return len(self.answer.points)

    def evaluate(self, node: Node) -> Array:
        return ex.evaluate([node], self.values, len(self))[0]

    def estimates(self, series: Array) -> Estimates:
        """Means with errors that allow for chains and resampling. `series` has a row for each draw."""
        return from_draws(np.asarray(series, float).reshape(len(self), -1), self.answer)

    def efficiency(self, series: Array) -> float:
        """Effective draws for each draw, of the mean of a typical column."""
        found = self.estimates(series)
        usable = (found.mcse > 0) & np.isfinite(found.sd)
        if not usable.any() or not (self.answer.chains or self.answer.ancestors is not None):
            return 1.0
        return min(float(np.median(np.square(found.sd / found.mcse)[usable])) / len(self), 1.0)

    def take(self, rows: Array | slice) -> Sample:
        ancestors = None if self.answer.ancestors is None else self.answer.ancestors[rows]
        answer = replace(self.answer, points=self.answer.points[rows], ancestors=ancestors)
        return Sample({symbol: x[rows] for symbol, x in self.values.items()}, answer)

    def spread_rows(self, count: int) -> Array:
        """About `count` evenly spaced draws, as many from one chain as from another."""
        by_chain = np.arange(len(self)).reshape(self.answer.chains or 1, -1)
        return by_chain[:, :: max(len(self) // count, 1)].ravel()


def chunks(count: int, width: int) -> Iterator[slice]:
    """Runs of `count` items, each of `width` numbers, that are small enough to hold at once."""
    step = max(_CHUNK_ELEMENTS // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, count, step))
