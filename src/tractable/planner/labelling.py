"""Which one of a mixture's copies is fitted, when its components can swap their labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tractable.distributions import Categorical
from tractable.graph import Site, Values
from tractable.methods import Target
from tractable.methods.modes import Mode, climb
from tractable.planner.split_merge import best_mode
from tractable.reductions.reparameterisations.symmetry import (
    PROBES,
    Labelling,
    at_one_mode,
    find_symmetry,
    in_order,
)
from tractable.thresholds import MANY_COMPONENTS, MOST_FOR_NEWTON

_DRAWS = 32


def component_count(sites: Sequence[Site]) -> int:
    """The most labels among which many indicators choose."""
    indicators = [
        site.value for site in sites if site.is_latent and isinstance(site.distribution, Categorical)
    ]
    counts = [(int(x.bounds.high - x.bounds.low) + 1, x.size) for x in indicators]
    return max((count for count, size in counts if size > count), default=0)


def order_components(target: Target, rng: np.random.Generator) -> Labelling | None:
    """If the components of a mixture can swap their labels."""
    points = rng.standard_normal((3, target.dimension))
    if not np.isfinite(target.log_density(points)).all():
        return None
    # Far in the tails, one term can hide the asymmetry of the others.
    scattered = target.scattered(PROBES, rng)
    if np.isfinite((log_densities := target.log_density(scattered[-8:])).max()):
        points[0] = scattered[-8:][log_densities.argmax()]
    symmetry = find_symmetry(target.sites, target.coordinates.constrain(np.vstack([points, scattered])))
    if symmetry is None:
        return None
    can_climb = target.dimension <= MOST_FOR_NEWTON and not target.coordinates.is_discrete.any()

    def around(mode: Mode) -> Values:
        noise = rng.standard_normal((_DRAWS, target.dimension))
        return target.coordinates.constrain(mode.point + noise @ mode.root.T)

    def near_a_mode() -> Values:
        return around(modes[0]) if can_climb and (modes := climb(target, points)) else {}

    is_searched = can_climb and symmetry.components >= MANY_COMPONENTS
    if not (is_searched and (best := best_mode(target, symmetry.axes, rng))):
        return in_order(target.sites, symmetry, near_a_mode)
    draws = around(best.mode)
    if best.is_alone:
        return at_one_mode(target.sites, symmetry, draws)
    return replace(in_order(target.sites, symmetry, lambda: draws), around_best=draws)


def knowing_best_mode(target: Target) -> Target:
    """With what the search for labels found, also through later changes of coordinates."""
    if target.origin is None:
        return target
    parent, step = target.origin
    if isinstance(step, Labelling) and step.around_best:
        draws, is_alone = step.around_best, step.is_alone
    elif parent.has_one_mode and parent.starts is not None:
        draws, is_alone = parent.coordinates.constrain(parent.starts), True
    else:
        return target
    points = target.points_of(step.carried_over(draws), len(draws[step.removed[0]]))
    points = points[np.isfinite(points).all(1)]
    return target.knowing(starts=points, has_one_mode=True) if is_alone else target.knowing(near=points)
