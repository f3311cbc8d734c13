"""Opens the funnel of effects with an unknown spread (Papaspiliopoulos, Roberts and Sköld 2007).

As the spread shrinks so do the effects, and no one step size suits both ends. Each effect is therefore
measured from its conditional mean, in units of its conditional sd. Taking those from the prior alone is
*non-centring*. Where the data say something of each effect, an estimate of its likelihood is included: that
is *partial centring*, which opens the neck of the funnel without closing its mouth.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.supports import REAL
from tractable.expressions import Array, Node, Symbol
from tractable.graph import Measure, Site, Values
from tractable.reductions.base import Reparameterisation

_SCALE_FAMILIES = (
    *(dist.Normal, dist.StudentT, dist.Laplace, dist.Logistic, dist.Gumbel, dist.SkewNormal),
    *(dist.LogNormal, dist.HalfNormal, dist.HalfStudentT),
)
_LEAST_PRECISION = 0.1  # of the prior's; a smaller estimate is mostly noise


class EffectLikelihood(NamedTuple):
    """The log likelihood of each effect, or of its logarithm, as `slope * x - precision * x**2 / 2`."""

    precision: Array
    slope: Array
    drop: float
    """About how far the log density falls as the spread goes to zero."""


def has_unknown_scale(site: Site) -> bool:
    family = site.distribution
    scale = family.parameters.get("scale") if isinstance(family, _SCALE_FAMILIES) else None
    return scale is not None and not scale.fixed and site.is_latent and site.stages is None


def estimate_likelihoods(sites: Sequence[Site], draws: Values) -> dict[Site, EffectLikelihood]:
    """For each array of effects, from how much tighter its draws are than its prior."""
    return {
        site: _likelihood(site, draws)
        for site in sites
        if has_unknown_scale(site) and "loc" in site.distribution.parameters and site.value.size > 1
    }


def _likelihood(site: Site, draws: Values) -> EffectLikelihood:
    family = site.distribution
    loc, scale = (ex.broadcast(family.parameters[name], site.value.shape) for name in ("loc", "scale"))
    value = ex.log(site.value) if isinstance(family, dist.LogNormal) else site.value
    x, locs, scales = ex.evaluate([value, loc, scale], draws, len(next(iter(draws.values()))))
    prior_precision, standardised = np.median(scales, axis=0) ** -2, (x - locs) / scales
    variance = np.minimum(x.var(0), 1 / (prior_precision * (1 + _LEAST_PRECISION)))
    shrinkage = np.minimum(standardised.var(0) / standardised.var(), 1)
    return EffectLikelihood(
        precision=1 / variance - prior_precision,
        slope=x.mean(0) / variance - locs.mean(0) * prior_precision,
        drop=float(np.sum(1 / shrinkage - 1 + np.log(shrinkage)) / 2),
    )


def non_centre(sites: Sequence[Site], removable: frozenset[Symbol]) -> Reparameterisation | None:
    effects = {site: None for site in sites if site.variable in removable and has_unknown_scale(site)}
    reason = "it is measured in units of its own spread (non-centred), which removes a funnel"
    return _standardise(sites, effects, "non-centred", reason)


def partly_centre(
    sites: Sequence[Site], likelihoods: Mapping[Site, EffectLikelihood]
) -> Reparameterisation | None:
    reason = "it is measured by the spread that its prior and data leave it, which removes a funnel"
    return _standardise(sites, likelihoods, "partly centred", reason)


def _standardise(
    sites: Sequence[Site], effects: Mapping[Site, EffectLikelihood | None], kind: str, reason: str
) -> Reparameterisation | None:
    """The prior is written for the standardised effect, so that no digits cancel deep in the funnel."""
    outputs: dict[Symbol, Node] = {}
    inverse: dict[Symbol, Node] = {}
    log_slopes: list[Node] = []
    new_sites = []
    for site in sites:
        if site not in effects:
            new_sites.append(site)
            continue
        (effect,), family = site.value.symbols, site.distribution
        loc, scale = vars(family).get("loc", 0), family.parameters["scale"]
        is_log, standard = isinstance(family, dist.LogNormal), copy.copy(family)
        vars(standard).update({k: ex.as_node(x) for k, x in (("loc", 0), ("scale", 1)) if k in vars(family)})
        given_z = ((ex.log(effect) if is_log else effect) - loc) / scale
        if (likelihood := effects[site]) is None:
            unit = Symbol(effect.name, effect.shape, effect.bounds)
            z, inverse[unit] = (ex.log(unit), ex.exp(given_z)) if is_log else (unit, given_z)
            new_sites.append(replace(site, distribution=standard, value=unit, variable=unit))
        else:
            unit, sd = (
                Symbol(effect.name, effect.shape),
                (1 + likelihood.precision * ex.square(scale)) ** -0.5,
            )
            mean = scale * ex.square(sd) * (likelihood.slope - likelihood.precision * loc)
            z, inverse[unit] = mean + sd * unit, (given_z - mean) / sd
            log_slopes.append(ex.log(sd) + is_log * z)
            new_sites += [
                Site(site.naming, Measure(REAL), unit, unit, site.places),
                replace(site, distribution=standard, value=ex.exp(z) if is_log else z, variable=None),
                Site.term("Jacobian", log_slopes[-1]),
            ]
        value = loc + scale * z
        outputs[effect] = ex.substitute([ex.exp(value) if is_log else value], outputs)[0]
        log_slopes.append(ex.broadcast(ex.log(scale) + (value - z if is_log else 0), effect.shape))
        if not ex.provable(scale > 0):
            new_sites.append(Site.term(site.name, ex.guard(scale > 0, 0)))
    if not outputs:
        return None
    return Reparameterisation(
        kind=kind,
        sites=[site.substituted(outputs) for site in new_sites],
        removed=list(outputs),
        reason=reason,
        outputs=outputs,
        log_jacobian=ex.plain_total(log_slopes),
        invert=lambda: inverse,
    )
