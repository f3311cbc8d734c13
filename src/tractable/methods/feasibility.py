"""Finds points of positive density where the likelihood is zero on nearly all of the prior.

The density has no slope there, but the amounts by which its conditions are broken do. Polyak's (1969) step
aims at the place where they would add up to zero, and goes a little further.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, algebra
from tractable.expressions.layout import Rearrangement
from tractable.expressions.sums import All

if TYPE_CHECKING:
    from tractable.methods.target import Target

_MOST_STEPS = 300


def _breaches(test: Node) -> Iterator[Node]:
    if test.detail in (algebra.less, algebra.less_equal) and test.symbols:
        yield ex.maximum(test.args[0] - test.args[1], 0)
    elif test.detail is algebra.logical_and or isinstance(test, All | Rearrangement):
        for part in test.args:
            yield from _breaches(part) if part.is_condition else ()


def _walls(target: Target) -> Iterator[Node]:
    """The conditions of the sites, and those of indicators written as `where(condition, ..., -inf)`."""
    for site in target.sites:
        yield from () if site.is_latent else site.conditions
    for node in ex.walk([site.log_density for site in target.sites], lambda node: node.symbols):
        if node.detail is algebra.guard or (
            node.detail is algebra.where and node.args[2].bounds.high == -np.inf
        ):
            yield node.args[0]


def moved_into_support(target: Target, starts: Array, rng: np.random.Generator) -> Array:
    """Those of the starts that could be moved to positive density; perhaps none."""
    free = target.coordinates.free
    (breach,) = target.coordinates.express(
        [ex.plain_total(part for wall in _walls(target) for part in _breaches(wall))]
    )
    program, points = ex.Program([free], [breach, *ex.gradient(breach, [free])]), starts.copy()
    longest = np.where(target.is_transformed, 2.0, np.inf)
    for _ in range(_MOST_STEPS if breach.symbols else 0):
        amounts, slopes = program.batched(len(points), points)
        if (amounts == 0).mean() > 0.25:
            break
        lengths = rng.uniform(1, 1.9, len(points)) * amounts / np.vecdot(slopes, slopes)
        points -= np.clip(np.nan_to_num(lengths[:, None] * slopes, posinf=0, neginf=0), -longest, longest)
    return points[np.isfinite(target.log_density(points))]
