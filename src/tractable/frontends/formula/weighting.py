"""How much each row counts in the means and sds that default priors go by."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.tree import Tree, columns

_REACH = 8  # median absolute deviations, which are 5.4 sds of a normal variable
_MOST_ROWS = 20_000  # for a median
_LEAST_SHARE = 1e-6  # any less, and a level that only far rows have would pass for empty
_ROUNDING = 1e-12


class Bulk(NamedTuple):
    """Where a predictor lies, but for its outliers or its long tail."""

    tree: Tree
    median: float
    reach: float


class Weighting(NamedTuple):
    counts: Sequence[Tree] = ()
    """Their product is the number of observations that a row stands for."""
    bulks: Sequence[Bulk] = ()
    """A row beyond one adds to a sum of squares what it would at the edge, as under Mallows's weights."""

    @property
    def trees(self) -> list[Tree]:
        return [*self.counts, *(bulk.tree for bulk in self.bulks)]

    def of(self, rows: Frame) -> Array:
        beyond = np.ones(rows.size)
        for tree, median, reach in self.bulks:
            beyond = np.maximum(beyond, abs(rows.numbers(tree) - median) / reach)
        return rows.product(self.counts) * np.maximum(beyond**-2, _LEAST_SHARE)


def resistant(frame: Frame, size: int, counts: Sequence[Tree], predictors: Sequence[Tree]) -> Weighting:
    """One that far values of these predictors do not sway. The whole table has `size` rows."""
    step, start, samples, ends = -(-size // _MOST_ROWS), 0, [], []
    for rows in frame.chunks(columns(*counts, *predictors)):
        values = [rows.product(counts), *map(rows.numbers, predictors)]
        samples.append(np.array([x[-start % step :: step] for x in values]))
        ends += [[x.min() for x in values], [x.max() for x in values]]
        start += rows.size
    (weights, *sampled), bulks = np.hstack(samples), []
    for tree, x, extremes in zip(predictors, sampled, np.transpose(ends)[1:]):
        distances = abs(x - (median := _median(x, weights)))
        # Ties at the median are left out, or a column that is mostly 0 would have no width.
        reach = _REACH * _median(distances, weights * (distances > _ROUNDING * abs(extremes).max()))
        if 0 < reach < abs(extremes - median).max():
            bulks.append(Bulk(tree, median, reach))
    return Weighting(counts, bulks)


def _median(values: Array, weights: Array) -> float:
    """Halfway between the two middle values if there are two, so that a change of sign changes no more."""
    if not weights.any():
        return 0.0
    order = np.argsort(values)
    below = weights[order].cumsum()
    middle = [below.searchsorted(below[-1] / 2), below.searchsorted(below[-1] / 2, "right")]
    return float(values[order[middle]].mean())
