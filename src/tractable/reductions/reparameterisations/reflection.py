"""A sign that the data cannot tell, as of a factor and its loadings, gives each mode a mirror image.

The density is folded onto the side where one element is positive. Each draw then goes back to either side by
the odds that the priors give, so the images need not have equal mass. This is the reflection invariance of
factor analysis (Erosheva and Curtis 2017).
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import Reals
from tractable.expressions import Array, Node, Symbol, algebra, intervals
from tractable.expressions.curvature import is_even
from tractable.expressions.linalg import MatMul
from tractable.graph import Measure, Site, Values, evenly_spaced, joint_log_density
from tractable.graph.coordinates import support_of
from tractable.reductions.base import (
    Reparameterisation,
    bounds_depend_on,
    symbols_in_bounds,
    touching,
    uniform_noise,
)

_MOST_VARIABLES, _PROBES = 6, 8
_NEGLIGIBLE = 12.0  # in the log density
_SPLIT = 0.1  # of the draws; so many on each side show that the chains have found two modes
_APART = 2.0  # sds from zero, beyond which draws may fail to cross it


def fold_reflection(sites: Sequence[Site], draws: Values, are_mixed: bool) -> Reparameterisation | None:
    """If the draws miss a mirror image. `are_mixed` says that they can be trusted wherever they did go."""
    signed = _signed_variables(sites)[:_MOST_VARIABLES]
    subsets = [chosen for size in range(len(signed)) for chosen in itertools.combinations(signed, size + 1)]
    if not subsets:
        return None
    involved, probes = touching(sites, signed), {}
    for symbol in frozenset().union(*(site.symbols for site in involved)):
        some = evenly_spaced(draws[symbol], _PROBES)
        probes[symbol] = np.concatenate([-some if symbol in chosen else some for chosen in [(), *subsets]])
    nodes = [ex.sum_over(site.guarded_log_density) for site in involved]
    log_densities = np.array(ex.evaluate(nodes, probes, (len(subsets) + 1) * _PROBES)).reshape(
        len(nodes), -1, _PROBES
    )
    gains = log_densities[:, 1:] - log_densities[:, :1]
    totals = np.nan_to_num(np.median(gains.sum(0), axis=1), nan=-np.inf)
    shares = {symbol: _share_in_bounds(-draws[symbol], symbol) for symbol in signed}
    totals += np.log([min(shares[symbol] for symbol in chosen) for chosen in subsets])
    best = int(totals.argmax())
    pivot = min(subsets[best], key=lambda symbol: symbol.size)
    elements = draws[pivot].reshape(len(draws[pivot]), -1)
    distances = np.nan_to_num(np.abs(elements).mean(0) / np.abs(elements).std(0))
    place = int(distances.argmax())
    rarer_side = 0.5 - abs((elements[:, place] > 0).mean() - 0.5)
    is_covered = are_mixed and rarer_side > 0.001
    if is_covered or distances[place] < _APART or -totals[best] > min(_NEGLIGIBLE, distances[place] ** 2 / 2):
        return None
    changed = [site for site, gain in zip(involved, gains[:, best]) if not (np.abs(gain) < 1e-7).all()]
    if not are_mixed and rarer_side < _SPLIT and not all(site.is_latent for site in changed):
        return None  # chains that are stuck where the data seem blind say nothing of the posterior
    return _folded(sites, subsets[best], pivot, place, changed)


def _share_in_bounds(values: Array, symbol: Symbol) -> float:
    is_inside = (values > symbol.bounds.low) & (values < symbol.bounds.high)
    return float(is_inside.reshape(len(values), -1).all(1).mean())


def _signed_variables(sites: Sequence[Site]) -> list[Symbol]:
    """Those whose sign a product or a square may hide, and then their parents and children."""
    nodes = [node for site in sites if site.parents for node, _ in site.distribution.ranked_nodes]
    if not (steps := list(filter(_hides_a_sign, ex.walk(nodes, lambda node: node.symbols)))):
        return []
    free = {
        site.variable: site
        for site in sites
        if site.variable is not None and site.is_latent and type(site.distribution.support) is Reals
        if site.value.bounds.low < 0 < site.value.bounds.high and not symbols_in_bounds(site)
    }
    hidden = ex.in_order({s for step in steps for s in step.symbols if s in free})
    parents = ex.in_order({parent for s in hidden for parent in free[s].parents if parent in free})
    children = ex.in_order(s for s, site in free.items() if not site.parents.isdisjoint(hidden))
    return list(dict.fromkeys([*hidden, *parents, *children]))


def _hides_a_sign(step: Node) -> bool:
    signed = sum(bool(arg.symbols) and arg.bounds.low < 0 for arg in step.args)
    if step.detail in (algebra.multiply, algebra.divide) or isinstance(step, MatMul):
        return signed == 2
    return signed == 1 and is_even(step)


def _folded_support(variable: Symbol, is_positive: Array) -> Reals:
    edge = max(-variable.bounds.low, variable.bounds.high)
    if edge >= intervals.HUGE:
        return Reals(ex.as_node(np.where(is_positive, 0, -np.inf)) if is_positive.any() else None)
    return Reals(ex.as_node(np.where(is_positive, 0, -edge)), edge)


def _folded(
    sites: Sequence[Site], flipped: Sequence[Symbol], pivot: Symbol, place: int, changed: Sequence[Site]
) -> Reparameterisation:
    asymmetric = [pivot, *(v for v in flipped if v.bounds.low != -v.bounds.high)]
    summed = [
        site
        for site in sites
        if site in changed or site.variable in asymmetric or bounds_depend_on(site, frozenset(flipped))
    ]
    supports = {v: _folded_support(v, (ex.positions(v.shape) == place) & (v is pivot)) for v in flipped}
    copies = {v: Symbol(v.name, v.shape, support.bounds) for v, support in supports.items()}
    smaller = []
    for site in sites:
        variable = copies.get(site.variable, site.variable)  # type: ignore[arg-type]
        if site not in summed:
            smaller.append(replace(site.substituted(dict(copies)), variable=variable))
        elif variable is not None:
            support = supports.get(site.variable, support_of(site))  # type: ignore[arg-type]
            if isinstance(support, Reals) and bounds_depend_on(site, frozenset(flipped)):
                support = replace(
                    support, lower=None, upper=None
                )  # the density itself has them, on each side
            smaller.append(Site(site.naming, Measure(support), variable, variable, site.places))
    # The sites are rewritten before their densities, whose guards know the bounds of the old variables.
    here, there = (
        joint_log_density(
            [site.substituted({v: side * copy for v, copy in copies.items()}) for site in summed]
        )
        for side in (1, -1)
    )
    both, noise = ex.logaddexp(here, there), uniform_noise(())
    sign = ex.where(ex.log(noise.value) < here - both, 1, -1)
    return Reparameterisation(
        kind="reflection",
        sites=[*smaller, Site.term("mirror image", both)],
        removed=list(flipped),
        reason="the data cannot tell its sign, so one was fitted, and each draw took either by its odds",
        conditionals=[noise],
        outputs={v: sign * copy for v, copy in copies.items()},
        log_jacobian=both - ex.where(ex.take(pivot, place) > 0, here, there),
        invert=lambda: {copy: ex.where(ex.take(pivot, place) > 0, v, -v) for v, copy in copies.items()},
    )
