"""What a predictive check finds, as plain arrays."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods import Estimate


class Test(NamedTuple):
    """One statistic of one variable."""

    variable: str
    statistic: str
    observed: Array
    """For each draw, since a discrepancy or a censored value varies with it. NaN without data."""
    replicated: Array
    p: Estimate
    """The probability that a replicate exceeds the data, with ties counted as half."""
    is_extreme: bool

    @property
    def quantiles(self) -> Array:
        return np.quantile(self.replicated, [0.025, 0.5, 0.975], method="inverted_cdf")


class Replicates(NamedTuple):
    """What the pictures need of one variable. Each array has a column for each observation."""

    kind: str
    """Which of "continuous", "count" and "binary" the data are."""
    observed: Array | None
    """One row, or one for each kept draw if censored values were filled in."""
    kept: Array
    """Some of the replicates."""
    chances: Array | None
    """For binary data: the probability of a one, in the draws that made those replicates."""
