"""Coordinates between centred and non-centred, for effects of which the data say something, but not much.

Some draws show how strongly the data pull on each effect. The effect is then measured from the mean, and in
units of the sd, that this pull and its prior would give it together. That opens the neck of the funnel,
and unlike full non-centring it does not close the mouth.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.supports import REAL
from tractable.expressions import Array, Node, Symbol
from tractable.graph import Measure, Site, Values
from tractable.reductions.base import Reduction
from tractable.reductions.non_centred import has_unknown_scale

_LEAST_PULL = 0.1  # of the prior's precision
_SHALLOW = 10.0  # in the log density


class Pull(NamedTuple):
    """The log likelihood of each effect, or of its logarithm, as `slope * x - precision * x**2 / 2`."""

    site: Site
    loc: Node
    scale: Node
    precision: Array
    slope: Array
    depth: float
    """About how far the density falls on the way down the neck of the funnel."""

    @property
    def is_weak(self) -> bool:
        return self.depth < _SHALLOW


def pulls_on_effects(sites: Sequence[Site], draws: Values) -> list[Pull]:
    return [
        _pull(site, draws)
        for site in sites
        if has_unknown_scale(site) and "loc" in site.distribution.parameters and site.value.size > 1
    ]


def _pull(site: Site, draws: Values) -> Pull:
    family = site.distribution
    loc, scale = (ex.broadcast(family.parameters[name], site.value.shape) for name in ("loc", "scale"))
    value = ex.log(site.value) if isinstance(family, dist.LogNormal) else site.value
    x, locs, scales = ex.evaluate([value, loc, scale], draws, len(next(iter(draws.values()))))
    prior = np.median(scales, axis=0) ** -2
    variance = np.minimum(x.var(0), 1 / (prior * (1 + _LEAST_PULL)))
    left = np.minimum(((x - locs) / scales).var(0) / ((x - locs) / scales).var(), 1)
    slope = x.mean(0) / variance - locs.mean(0) * prior
    return Pull(site, loc, scale, 1 / variance - prior, slope, float(np.sum(1 / left - 1 + np.log(left)) / 2))


def partly_centre(sites: Sequence[Site], pulls: Sequence[Pull]) -> Reduction:
    values: dict[Symbol, Node] = {}
    stretches: list[Node] = []
    units: dict[Site, Site] = {}
    for site, loc, scale, precision, slope, _ in pulls:
        (effect,), unit = site.value.symbols, Symbol(site.name, site.value.shape)
        sd = scale * (1 + precision * ex.square(scale)) ** -0.5
        value = loc + sd * (sd * (slope - precision * loc) + unit)
        is_log = isinstance(site.distribution, dist.LogNormal)
        values[effect], stretch = ex.substitute(
            [ex.exp(value) if is_log else value, ex.log(sd) + is_log * value], values
        )
        stretches.append(stretch)
        units[site] = Site(site.naming, Measure(REAL), unit, unit, site.places)
    changed = [part for site in sites for part in [units.get(site), site.substituted(values)] if part]
    return Reduction(
        sites=[*changed, Site.term("Jacobian", ex.plain_total(stretches))],
        removed=list(values),
        reason="it is measured by the spread that its prior and data leave it, which removes a funnel",
        conditionals=[],
        outputs=values,
        log_conditional=-ex.plain_total(stretches),
        is_exact=False,
    )
