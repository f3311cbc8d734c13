"""Why a variable was not integrated out, in words. Only explanations read this; no plan depends on it."""

from __future__ import annotations

from tractable.expressions.intervals import HUGE
from tractable.graph import Site, listing, variables
from tractable.reductions.base import touching
from tractable.reductions.conjugate import conjugate_update, has_conjugate_family
from tractable.reductions.discrete import sum_discrete
from tractable.reductions.gaussian import GAUSSIAN, has_gaussian_prior, in_spread, obstacles
from tractable.reductions.reduced_model import ReducedModel


def why_kept(site: Site, model: ReducedModel) -> str:
    """For a site of the model as written that introduces a variable."""
    sites = model.observed_sites
    children = [child for child in touching(sites, variables([site])) if child is not site]
    if site.distribution.support.discrete:
        reason = _against_a_sum(site, model)
    elif has_gaussian_prior(site):
        reason = _against_gaussian(site, children)
    elif not has_conjugate_family(site.distribution):
        reason = f"a {site.distribution.name} prior has no conjugate form"
    elif site in sites and conjugate_update(site, sites) is None:
        families = listing(list(dict.fromkeys(child.distribution.name for child in children)))
        reason = f"a {site.distribution.name} prior is not conjugate to this use of the {families}"
    else:
        reason = None
    return reason or "there is a closed form, but not together with the others, or another route was better"


def _against_a_sum(site: Site, model: ReducedModel) -> str | None:
    pieces = variables([other for other in model.observed_sites if other.name == site.name])
    if sum_discrete(model.observed_sites, frozenset(pieces)):
        return None
    if site.value.bounds.high >= HUGE:
        return "a count with no upper bound, which is too costly to sum"
    return "discrete, with too many values or with elements that depend on more than a neighbour"


def _against_gaussian(site: Site, children: list[Site]) -> str | None:
    own = frozenset(variables([site]))
    for child in (child for child in [*children, site] if obstacles(child, own)):
        if not isinstance(child.distribution, GAUSSIAN):
            return f"Gaussian, but {child.name} is {child.distribution.name}"
        if own & in_spread(child):
            return f"Gaussian, but part of the spread of {child.name}"
        return f"Gaussian, but not linear in the mean of {child.name}"
    return None
