"""A series written as a sum or a linear recursion of Gaussian innovations, put in terms of its levels.

Every level depends on all earlier innovations, but each innovation on two levels only. In levels the
precision is sparse, and the series costs time linear in its length, however it was spelt. Precision-based
samplers of state space models rest on the same fact (Chan and Jeliazkov 2009).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.affine import expand, not_affine_in
from tractable.expressions.loops import Scan
from tractable.expressions.sums import CumulativeSum
from tractable.graph import Naming, Site
from tractable.reductions.base import Reparameterisation

_SHORTEST = 12


class _Recursion(NamedTuple):
    """`levels[t] = persistence[t] * levels[t - 1] + gain[t] * shocks[t] + drift[t]`, from `start`."""

    shocks: Node
    start: ex.Operand = 0.0
    persistence: ex.Operand = 1.0
    gain: ex.Operand = 1.0
    drift: ex.Operand = 0.0


def use_levels(sites: Sequence[Site], removable: frozenset[Symbol]) -> Reparameterisation | None:
    innovations = {
        site.variable
        for site in sites
        if site.is_latent and site.variable in removable and site.stages is None
        if isinstance(site.distribution, dist.Normal) and site.value.size >= _SHORTEST
    }
    nodes = [node for site in sites for node, _ in site.distribution.ranked_nodes] if innovations else []
    for series in ex.walk(nodes, lambda node: not innovations.isdisjoint(node.symbols)):
        for variable in ex.in_order(series.symbols & innovations) if series.size >= _SHORTEST else ():
            for recursion in _recursions(series, variable):
                if (elements := _one_each(recursion.shocks, variable)) is not None:
                    return _in_levels(sites, series, recursion, variable, elements)
    return None


def _recursions(series: Node, variable: Symbol) -> Iterator[_Recursion]:
    if isinstance(series, CumulativeSum):
        yield _Recursion(series.args[0])
    if not isinstance(series, Scan) or series.size != series.shape[0]:
        return
    body, parameters, count = series.detail
    for place in range(1, count):
        state, shock = parameters[0], parameters[place]
        if (
            variable not in series.args[place].symbols
            or shock.size != 1
            or not_affine_in(body, frozenset([state, shock]))
        ):
            continue
        others = [k for k in range(1, count) if k != place]
        given = {state: ex.as_node(np.zeros(state.shape)), shock: ex.as_node(np.zeros(shock.shape))}
        given |= zip(parameters[count:], series.args[count:])
        parts = ex.substitute([*ex.gradient(body, [state, shock]), body], given)
        varying = {parameters[k]: series.args[k] for k in others}
        yield _Recursion(
            ex.ravel(series.args[place]),
            ex.ravel(series.args[0]),
            *(_over_time(part, varying) for part in parts),
        )


def _over_time(part: Node, varying: dict[Symbol, Node]) -> Node:
    items = ex.in_order(part.symbols & varying.keys())
    if items:
        body = part
        part = ex.map_over(
            lambda *values: ex.substitute([body], dict(zip(items, values)))[0],
            [varying[item] for item in items],
        )
    return ex.ravel(part)


def _one_each(shocks: Node, variable: Symbol) -> Array | None:
    """The element of the variable behind each shock, if every shock is affine in one of its own."""
    if not_affine_in(shocks, frozenset([variable])):
        return None
    terms = [term.flattened(shocks.shape) for term in expand(shocks, frozenset([variable]))]
    found = [(term.weight, index) for term in terms for source, index in term.factors if source is variable]
    if len(found) != 1 or found[0][0].shape[1] != 1 or not found[0][0].all():
        return None
    elements = found[0][1][:, 0]
    return elements if np.bincount(elements).max() == 1 else None


def _in_levels(
    sites: Sequence[Site], series: Node, recursion: _Recursion, variable: Symbol, elements: Array
) -> Reparameterisation | None:
    shocks = recursion.shocks
    unused = np.setdiff1d(np.arange(variable.size), elements)
    levels, rest = Symbol(variable.name, shocks.shape), Symbol(variable.name, unused.shape)

    def assembled(used: ex.Operand) -> Node:
        return ex.take(ex.join([used, rest]), np.argsort(np.append(elements, unused)).reshape(variable.shape))

    fixed_parts = [ex.as_node(part) for part in recursion[1:]]
    if any(
        np.isin(ex.spans(part, {variable: np.isin(ex.positions(variable.shape), elements) * 1})[1], 1).any()
        for part in fixed_parts
    ):
        return None
    slopes = ex.reshape(ex.take(ex.gradient(shocks, [variable])[0], elements), shocks.shape)
    offsets, slopes, start, persistence, gain, drift = ex.substitute(
        [shocks, slopes, *fixed_parts], {variable: assembled(np.zeros(shocks.size))}
    )
    before = ex.concatenate([ex.broadcast(start, (*shocks.shape[:-1], 1)), levels[..., :-1]], -1)
    innovations = assembled(((levels - persistence * before - drift) / gain - offsets) / slopes)
    replacements = {series: ex.reshape(levels, series.shape), variable: innovations}
    log_slopes = ex.broadcast(ex.log(ex.absolute(gain * slopes)), shocks.shape)
    stages = np.broadcast_to(np.arange(shocks.shape[-1]), shocks.shape)
    new = [
        Site(Naming(s.name, s.shape), dist.Flat(), s, s, stages=stages if s is levels else None)
        for s in (levels, rest)
        if s.size
    ]
    return Reparameterisation(
        kind="levels",
        sites=[
            *new,
            *(site.substituted(replacements) for site in sites),
            Site.term("Jacobian", -log_slopes),
        ],
        removed=[variable],
        reason="it drives a linear recursion, which is sparse in terms of the series itself",
        outputs={variable: innovations},
        log_jacobian=-ex.sum_over(log_slopes),
        invert=lambda: {levels: ex.reshape(series, levels.shape), rest: ex.take(variable, unused)},
    )
