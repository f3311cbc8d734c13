"""From a target's coordinates to the scale on which users know its variables."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tractable.expressions import Array
from tractable.methods.target import Target


def on_own_scale(target: Target, log_density: Callable[[Array], Array], elements: Array) -> Array:
    """A log density in the target's coordinates, as one of the variables themselves."""
    with np.errstate(all="ignore"):
        points = target.unconstrain(np.asarray(elements, dtype=float))
        inside, log_densities = np.isfinite(points).all(1), np.full(len(points), -np.inf)
        log_densities[inside] = log_density(points[inside]) - target.log_jacobian(points[inside])
    return log_densities


def describe_point(target: Target, point: Array) -> str:
    """`a = 1.5, b = 2`, on the variables' own scale."""
    sites = target.coordinates.sites
    values = target.coordinates.constrain(point[None])
    named = [
        f"{site.element(flat) if site.is_latent else site.name} = {x:.6g}"
        for variable, site in sites.items()
        for flat, x in enumerate(values[variable].ravel()[:6])
    ]
    return ", ".join(named[:5]) + ", ..." * (len(named) > 5)
