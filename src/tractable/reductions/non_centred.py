"""Non-centring: a change of coordinates for effects that the data say little about."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Node, Symbol
from tractable.graph import Site
from tractable.reductions.base import Reduction

_SCALE_FAMILIES = (
    *(dist.Normal, dist.StudentT, dist.Laplace, dist.Logistic, dist.Gumbel, dist.SkewNormal),
    *(dist.LogNormal, dist.HalfNormal, dist.HalfStudentT),
)


def has_unknown_scale(site: Site) -> bool:
    family = site.distribution
    scale = family.parameters.get("scale") if isinstance(family, _SCALE_FAMILIES) else None
    return scale is not None and not scale.fixed and site.is_latent and site.stages is None


def non_centre(sites: Sequence[Site], removable: frozenset[Symbol]) -> Reduction | None:
    """Write each effect with an unknown spread in units of that spread, which opens its funnel."""
    values: dict[Symbol, Node] = {}
    units: dict[Symbol, Node] = {}
    jacobians: list[Node] = []
    new_sites = []
    for site in sites:
        family, variable = site.distribution, site.variable
        if variable not in removable or not has_unknown_scale(site):
            new_sites.append(site)
            continue
        scale = family.parameters["scale"]
        unit, standard = Symbol(variable.name, variable.shape, variable.bounds), copy.copy(family)
        vars(standard).update(
            {name: ex.as_node(x) for name, x in (("loc", 0), ("scale", 1)) if name in vars(family)}
        )
        loc = vars(family).get("loc", 0)
        is_log = isinstance(family, dist.LogNormal)
        value = ex.exp(loc + scale * ex.log(unit)) if is_log else loc + scale * unit
        values[variable] = ex.substitute([value], values)[0]
        units[unit] = ex.exp((ex.log(variable) - loc) / scale) if is_log else (variable - loc) / scale
        jacobians.append(
            ex.broadcast(ex.log(scale) + (ex.log(variable) - ex.log(unit) if is_log else 0), variable.shape)
        )
        new_sites.append(replace(site, distribution=standard, value=unit, variable=unit))
        if not ex.provable(scale > 0):
            new_sites.append(Site.term(site.name, ex.guard(scale > 0, 0)))
    if not values:
        return None
    return Reduction(
        sites=[site.substituted(values) for site in new_sites],
        removed=list(values),
        reason="it is measured in units of its own spread (non-centred), which removes a funnel",
        conditionals=[],
        outputs=values,
        log_conditional=-ex.plain_total(jacobians),
        inverse=units,
        is_exact=False,
    )
