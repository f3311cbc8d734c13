"""Which factors of a model are priors in the user's sense, and not the structure of a hierarchy."""

from __future__ import annotations

from collections.abc import Sequence

from tractable import expressions as ex
from tractable.checking.observations import observations
from tractable.distributions import Normal, StudentT
from tractable.errors import InputError
from tractable.expressions import Node, algebra
from tractable.expressions.linalg import MatMul
from tractable.frontends.proxies import known_names
from tractable.graph import LogTerm, Measure, Model, Site


def top_level_priors(model: Model, names: Sequence[str] = ()) -> list[Site]:
    """Those of the named variables, or else those that depend on no other. Flat ones are left out."""
    if any(isinstance(site.distribution, Measure) for site in model.sites):
        raise InputError("A tr.density does not tell its prior from its likelihood. State it with @tr.model.")
    likelihood = {site for part in observations(model) for site in (part.site, part.variable)}
    priors = [
        site
        for site in model.sites
        if site not in likelihood and (site.is_latent or isinstance(site.distribution, LogTerm))
    ]
    proxies = {known: site.name for site in priors for known in known_names([site.name], [site])}
    names = [proxies.get(name, name) for name in names]
    for name in names:
        if name not in (site.name for site in priors):
            model.quantity(name)
            raise InputError(f"priors names {name}, which has no prior: it is observed or computed.")
    products = _products(model)
    return [
        site
        for site in priors
        if site.log_density.symbols
        and (site.name in names if names else _is_top_level(site) and not _is_non_centred(site, products))
    ]


def _is_top_level(site: Site) -> bool:
    """A Factor on single numbers is taken for a prior; one on arrays may be anything, and is left alone."""
    return not site.parents if site.is_latent else all(symbol.size == 1 for symbol in site.symbols)


def _products(model: Model) -> list[tuple[Node, ...]]:
    """The operands of every product or quotient of two unknowns."""
    roots = [node for site in model.sites for node, _ in site.distribution.ranked_nodes]
    return [
        node.args
        for node in ex.walk(roots, lambda node: node.symbols)
        if isinstance(node, MatMul) or node.detail is algebra.multiply or node.detail is algebra.divide
        if all(arg.symbols for arg in node.args)
    ]


def _is_non_centred(site: Site, products: list[tuple[Node, ...]]) -> bool:
    """An array of standard variates that an unknown scale multiplies is a lower level in disguise."""
    family = site.distribution
    if not (isinstance(family, Normal | StudentT) and site.value.size > 1):
        return False
    is_standard = family.loc.bounds == (0, 0) and family.scale.bounds == (1, 1)
    return is_standard and any(
        (site.variable in a.symbols) != (site.variable in b.symbols) for a, b in products
    )
