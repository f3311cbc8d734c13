"""A vector that is only ever used sorted, as the cut points of an ordinal model are in JAGS.

Its posterior has a copy for each order, with a kink wherever two meet. One copy is fitted, then shuffled.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import Increasing, Reals
from tractable.expressions import Node, Symbol, algebra
from tractable.expressions.sums import Order
from tractable.graph import Coordinates, Measure, Site, joint_log_density
from tractable.reductions.base import Reparameterisation, touching, uniform_noise
from tractable.reductions.reparameterisations.symmetry import PROBES, densities_agree, has_shared_bounds

_PROBING_WORK = 2e6  # counted nanoseconds


def hold_in_order(sites: Sequence[Site], removable: frozenset[Symbol]) -> Reparameterisation | None:
    parameters = [node for site in sites for node, _ in site.distribution.ranked_nodes]
    sorts = {
        step
        for step in ex.walk(parameters, lambda step: step.symbols)
        if isinstance(step, Order) or step.detail is algebra.minimum
    }
    for site in sites if sorts else ():
        if (
            site.is_latent
            and site.variable in removable
            and site.value.shape[-1:] > (1,)
            and has_shared_bounds(site)
        ):
            unsorting = _without_sorting(site.value)
            if not sorts.isdisjoint(unsorting) and _is_exchangeable(sites, site):
                return _in_order([other.substituted(unsorting) for other in sites], sites.index(site))
    return None


def _without_sorting(x: Node) -> dict[Node, Node]:
    """What the steps of `ex.sort(x)` come to, if x is already in order."""
    if x.shape[-1] == 2:
        low, high = x[..., 0], x[..., 1]
        return {ex.minimum(low, high): low, ex.maximum(low, high): high}
    return {ex.argsort(x): ex.broadcast(np.arange(x.shape[-1]), x.shape)}


def _is_exchangeable(sites: Sequence[Site], key: Site) -> bool:
    """Whether each row can be put in any order by itself, as a swap and a rotation of random rows show."""
    rng, space, shape = np.random.default_rng(0), Coordinates(sites), key.value.shape
    (variable,), labels = key.value.symbols, np.arange(shape[-1])
    program = ex.Program(list(space.values), [joint_log_density(touching(sites, [variable]))])
    count = int(np.clip(_PROBING_WORK / max(program.work, 1), PROBES // 4, PROBES))
    values = space.constrain(
        rng.standard_normal((count, space.free.size)) * np.geomspace([0.3], [300], count)
    )
    x, is_chosen = values[variable], rng.random((count, *shape[:-1], 1)) < 0.5
    log_densities, *others = (
        program.batched(count, *(values | {variable: np.where(is_chosen, x.take(order, -1), x)}).values())[0]
        for order in dict.fromkeys(map(tuple, (labels, np.r_[1, 0, labels[2:]], np.roll(labels, 1))))
    )
    return all(densities_agree(log_densities, moved) for moved in others)


def _in_order(sites: list[Site], place: int) -> Reparameterisation:
    key = sites[place]
    (variable,), support = key.value.symbols, key.distribution.support
    assert isinstance(support, Reals)
    ordered, noise = Symbol(key.name, variable.shape, variable.bounds), uniform_noise(variable.shape)
    log_copies = math.lgamma(variable.shape[-1] + 1) * math.prod(variable.shape[:-1])
    smaller = [site.substituted({variable: ordered}) for site in sites]
    smaller.insert(
        place, replace(key, distribution=Measure(Increasing(support)), value=ordered, variable=ordered)
    )
    return Reparameterisation(
        kind="sorted",
        sites=[*smaller, Site.term("copies", ex.as_node(log_copies))],
        removed=[variable],
        reason="it is only used sorted, so it was fitted in order, then shuffled",
        conditionals=[noise],
        outputs={variable: ex.select(ordered[..., None, :], ex.argsort(noise.value))},
        log_jacobian=ex.as_node(log_copies),
        invert=lambda: {ordered: ex.sort(variable)},
    )
