"""Looks down the neck of a funnel, which chains can miss without a single divergence.

Shrinking a scale together with its effects carries draws from the mouth of the funnel into its neck. The
ratios of the densities then give the neck's mass, as importance weights would.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array
from tractable.graph import Values
from tractable.methods import Check, Target
from tractable.reductions import Plan
from tractable.reductions.non_centred import non_centre

_MOST_DRAWS, _MOST_CARRIED, _MOST_SCALES = 4000, 100, 12
_EDGE, _MOUTH = 0.001, 0.1  # quantiles
_DEPTHS = np.arange(1, 5)  # in widths of the mouth
_LOG_CAP = 2.0
_UNSEEN = 4  # effective draws; chance leaves out so many in one run of fifty


def missed_necks(
    written: Plan, followed: Plan, draws: Values, target_of: Callable[[Plan], Target], ess: float
) -> list[Check]:
    """For the effects that the `followed` plan left centred. There is a check only where it fails."""
    opening = non_centre(written.sites, frozenset(followed.variables))
    if opening is None:
        return []
    target, total = target_of(written.followed_by(opening)), len(draws[opening.removed[0]])
    some = {symbol: x[:: total // _MOST_DRAWS + 1] for symbol, x in draws.items()}
    count = len(some[opening.removed[0]])
    some |= zip(opening.inverse, ex.evaluate(list(opening.inverse.values()), some, count))
    points, space = target.points_of(some, count), target.coordinates
    scales = {
        symbol.name
        for site in written.sites
        if site.variable in opening.removed
        for symbol in site.distribution.parameters["scale"].symbols
        if symbol.size <= _MOST_SCALES
    }
    is_scale = np.repeat([variable.name in scales for variable in space.sites], space.sizes)
    for axis in np.flatnonzero(is_scale & ~space.is_discrete)[:_MOST_SCALES]:
        mass = max(_mass_beyond(target, points, axis, side) for side in (-1, 1))
        if mass > _EDGE + _UNSEEN / ess:
            text = (
                f"the chains miss the neck of a funnel in {target.labels[axis]}, with {mass:.1%} of the mass"
            )
            return [Check(False, text)]
    return []


def _mass_beyond(target: Target, points: Array, axis: int, side: int) -> float:
    """Past the edge of the draws, on one side of one coordinate."""
    places = side * points[:, axis]
    edge, mouth = np.quantile(places, [1 - _EDGE, 1 - _MOUTH])
    near = points[(places > mouth) & (places <= edge)]
    if not len(near):
        return 0.0
    moved = np.repeat(near[None, :: len(near) // _MOST_CARRIED + 1], len(_DEPTHS) + 1, axis=0)
    moved[1:, :, axis] += side * (edge - mouth) * _DEPTHS[:, None]
    heights = target.log_density(moved.reshape(-1, target.dimension)).reshape(len(moved), -1)
    ratios = np.exp(np.minimum(np.nan_to_num(heights[1:] - heights[0], nan=-np.inf), _LOG_CAP))
    totals = ratios.sum(0)  # where the data hold the effects, a lucky few are large, and they mean nothing
    return float((totals.mean() - 2 * totals.std() / np.sqrt(len(totals))) * len(near) / len(points))
