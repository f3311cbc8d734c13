"""Structural zeros: where a Dirichlet weight is zero, so is that element of the outcome."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.errors import InputError
from tractable.expressions import Node
from tractable.expressions.affine import expand
from tractable.frontends.bugs.arrays import new_variable
from tractable.graph import Site


def without_structural_zeros(site: Site) -> tuple[list[Site], Node]:
    """Sites for the elements that may be positive, by their number in a row; and the whole value."""
    shape = site.value.shape
    alpha = ex.broadcast(site.distribution.parameters["alpha"], shape)
    if alpha.bounds.low > 0:
        return [site], site.value
    live = np.zeros(alpha.size, dtype=bool)
    for term in expand(alpha):
        live |= (term.flattened(shape).weight != 0).any(-1)
    counts = live.reshape(-1, shape[-1]).sum(-1)
    if live.all() or not counts.all():
        return [site], site.value
    if site.value.fixed and (wrong := ~live & (site.value.value.ravel() != 0)).any():
        place = int(np.argmax(wrong))
        raise InputError(
            f"{site.element(place)} is {site.value.value.flat[place]:g}, but must be 0, as its weight is."
        )
    sites, whole = [], ex.as_node(np.zeros(shape))
    for count in np.unique(counts):
        index = np.flatnonzero(live & np.repeat(counts == count, shape[-1])).reshape(-1, count)
        value = ex.take(site.value, index) if site.value.fixed else ex.as_node(np.ones(index.shape))
        if count > 1:
            family = dist.Dirichlet(ex.take(alpha, index))
            variable = new_variable(site.name, index.shape, family.support) if site.is_latent else None
            value = value if variable is None else variable
            places = None if site.places is None else site.places.flat[index]
            sites.append(replace(site, distribution=family, value=value, variable=variable, places=places))
        whole = whole + ex.scatter_add(value, index, shape)
    return sites, whole
