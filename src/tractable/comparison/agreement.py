"""Whether two answers agree within their errors.

Means are compared where they exist. So is the mass below three quantiles, which shows a wrong spread or
skew, and serves where the tails allow no mean.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.special

from tractable.expressions import Array
from tractable.results import FittedModel
from tractable.results.estimates import quantiles

_LEVELS = np.array([0.1, 0.5, 0.9])
_FALSE_ALARMS = 0.001  # for a whole crosscheck
_RESOLUTION = 1e-3  # in standard deviations; rules of quadrature that are closer than this agree


class Gap(NamedTuple):
    errors: float
    """The largest difference, in standard errors."""
    limit: float
    """What chance allows, given the number of comparisons."""
    where: str

    @property
    def agrees(self) -> bool:
        return self.errors <= self.limit


def largest_gap(post: FittedModel, reference: FittedModel, comparisons: int) -> Gap:
    """`comparisons` is the number of answers that are held against this reference."""
    table = reference.table()
    ours, theirs = post.table().columns, table.columns
    cuts = quantiles(_elements(reference), _LEVELS)
    with np.errstate(all="ignore"):
        error = np.hypot(np.hypot(ours["mcse"], theirs["mcse"]), _RESOLUTION * theirs["sd"])
        (share, spread), (other, other_spread) = (_mass_below(answer, cuts) for answer in (post, reference))
        gaps = np.vstack(
            [(ours["mean"] - theirs["mean"]) / error, (share - other) / np.hypot(spread, other_spread)]
        )
    gaps = np.where(np.isfinite(gaps), np.abs(gaps), 0)  # no mean, or a constant
    statistic, element = np.unravel_index(gaps.argmax(), gaps.shape)
    names = ["mean", *(f"{level:.0%} quantile" for level in _LEVELS)]
    limit = -scipy.special.ndtri(_FALSE_ALARMS / (2 * gaps.size * comparisons))
    return Gap(float(gaps.max()), float(limit), f"the {names[statistic]} of {table.elements[element]}")


def _elements(post: FittedModel) -> Array:
    return np.hstack(
        [post[name].reshape(post.draws, -1)[:, post.model.quantity(name).places] for name in post.reported]
    )


def _mass_below(post: FittedModel, cuts: Array) -> tuple[Array, Array]:
    below = _elements(post)[:, None] <= cuts
    share, error = post.expect(lambda _: below)
    return np.asarray(share), np.asarray(error)
