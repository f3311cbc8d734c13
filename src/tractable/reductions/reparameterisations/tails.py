"""Turns tails that fall as a power into exponential ones, by `x = centre + scale * sinh(w)`.

Chains with steps of a fixed size are not geometrically ergodic on such tails (Jarner and Hansen 2000): they
pass their checks having seen tails far lighter than the truth. A change of variable cures that for every
method alike (Johnson and Geyer 2012).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import REAL
from tractable.expressions import Array, Node, Symbol, special
from tractable.graph import Coordinates, Measure, Site
from tractable.graph.coordinates import support_of
from tractable.reductions.base import Reparameterisation


def on_sinh_scale(
    sites: Sequence[Site], is_heavy: Array, centres: Array, scales: Array
) -> Reparameterisation:
    """The arrays have an entry for each unconstrained coordinate of the model."""
    space = Coordinates(sites)
    columns = np.split(np.stack([is_heavy, centres, scales]), np.cumsum(space.sizes)[:-1], axis=1)
    outputs: dict[Symbol, Node] = {}
    inverse: dict[Symbol, Node] = {}
    units: dict[Site, Site] = {}
    log_slopes: list[Node] = []
    for (variable, site), part in zip(space.sites.items(), columns):
        if not part[0].any():
            continue
        support = support_of(site)
        shape = support.free_shape(variable.shape)
        (heavy, centre, scale), unit = part.reshape(3, *shape), Symbol(variable.name, shape)
        free = ex.where(heavy > 0, centre + scale * special.sinh(unit * heavy), unit)
        outputs[variable], log_slope = support.constrain(free)
        log_slopes += [log_slope, heavy * ex.log(scale * special.cosh(unit * heavy))]
        given = support.unconstrain(variable)
        inverse[unit] = ex.where(heavy > 0, special.arcsinh((given - centre) / scale), given)
        units[site] = Site(site.naming, Measure(REAL), unit, unit, site.places if site.is_latent else None)
    changed = [part for site in sites for part in (units.get(site), site.substituted(outputs)) if part]
    return Reparameterisation(
        kind="sinh",
        sites=[*changed, Site.term("Jacobian", ex.plain_total(log_slopes))],
        removed=list(outputs),
        reason="its tails fall only as a power, so it is sampled on an inverse sinh scale",
        outputs=outputs,
        log_jacobian=ex.plain_total(log_slopes),
        invert=lambda: inverse,
    )
