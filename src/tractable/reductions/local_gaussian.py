"""A Gaussian effect for each unit, beside an indicator for each unit, as in a mixture of growth curves.

Summing the indicators first would leave effects that are no longer Gaussian. Integrating each effect by
itself keeps the units apart, so that their indicators can still be summed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Node, Symbol
from tractable.graph import Site
from tractable.reductions.base import Marginalisation, bounds_depend_on, touching
from tractable.reductions.discrete import sum_discrete_array
from tractable.reductions.gaussian import obstacles

_FEWEST_UNITS = 4


def integrate_beside_indicators(
    sites: Sequence[Site], removable: frozenset[Symbol]
) -> Marginalisation | None:
    latent = [site for site in sites if site.is_latent and site.variable in removable]
    indicators = [s for s in latent if s.distribution.support.discrete and s.value.size >= _FEWEST_UNITS]
    if not indicators:
        return None
    for site in latent:
        if not isinstance(site.distribution, dist.Normal) or site.variable is None:
            continue
        involved, own = touching(sites, [site.variable]), frozenset([site.variable])
        beside = frozenset(
            symbol
            for other in indicators
            for symbol in other.value.symbols
            if symbol.size == site.value.size and touching(involved, [symbol])
        )
        if beside and not any(obstacles(s, own) or bounds_depend_on(s, own) for s in involved):
            reduction = _each_by_itself(sites, site, [other.log_density for other in involved])
            if reduction and sum_discrete_array(reduction.sites, beside):
                return reduction
    return None


def _each_by_itself(sites: Sequence[Site], site: Site, terms: Sequence[Node]) -> Marginalisation | None:
    (effect,) = site.value.symbols
    if any(np.less(*ex.spans(term, {effect: ex.positions(effect.shape)})).any() for term in terms):
        return None
    (slopes,) = ex.gradient(ex.plain_total(terms), [effect])
    slopes, precisions = ex.substitute(
        [slopes, -ex.gradient(ex.sum_over(slopes), [effect])[0]], {effect: ex.as_node(np.zeros(effect.shape))}
    )
    posterior = dist.Normal(slopes / precisions, precisions**-0.5)
    widths = ex.broadcast(ex.log(posterior.scale) - ex.log_normal_density(0), effect.shape)
    return Marginalisation(
        kind="local gaussian",
        sites=[
            *(other.substituted({effect: posterior.loc}) for other in sites),
            Site.term(site.name, widths),
        ],
        removed=[effect],
        reason="it is Gaussian given the indicators, and each element stands alone",
        conditionals=[replace(site, distribution=posterior)],
    )
