"""A sum of counts as a variable, in place of one of its addends (as in Dail and Madsen 2011).

Where a population is `survivors + recruits`, later terms read both through their total. With the total as a
variable they read only that, and the counts form a Markov chain. The map is a shift, so it has no Jacobian.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import COUNT
from tractable.expressions import Array, Node, Symbol, algebra
from tractable.expressions.intervals import HUGE, Interval
from tractable.expressions.node import walk
from tractable.graph import Measure, Site, names, variables
from tractable.reductions.base import Reparameterisation
from tractable.reductions.discrete import discrete_arrays


def use_totals(sites: Sequence[Site], removable: frozenset[Symbol]) -> Reparameterisation | None:
    pieces = [piece for array in discrete_arrays(sites, removable) for piece in array]
    counts = [x for x in variables(pieces) if x.bounds.low >= 0 and x.bounds.high > 1]
    parameters = [node for site in sites for node, _ in site.distribution.ranked_nodes]
    sums = [
        node
        for node in reversed(walk(parameters, lambda node: node.symbols))
        if node.detail is algebra.add and all(arg.symbols and arg.symbols <= set(counts) for arg in node.args)
    ]
    # An addend with no upper bound, as recruits have none, loses no bound of its own.
    is_bounded = {x: piece.distribution.support != COUNT for x, piece in zip(variables(pieces), pieces)}
    if not sums or not (others := _other_addends(sums, counts, is_bounded)):
        return None
    label = " + ".join(names({*others, *(x for rest in others.values() for x in rest.symbols)}))
    totals = {x: Symbol(x.name, x.shape, Interval(0.0, HUGE)) for x in others}
    outputs = {x: totals[x] - rest for x, rest in others.items()}
    left = [totals.get(x, x) for x in counts]
    replacements: dict[Node, Node] = {**outputs}  # type: ignore[dict-item]
    for node, shifted in zip(sums, ex.substitute(sums, replacements)):
        if (places := _places(shifted, left)) is not None:
            replacements[node] = ex.take(ex.join(left), places)
    rewritten = []
    for site in sites:
        if site.variable in totals:
            total = totals[site.variable]
            rewritten.append(Site(site.naming, Measure(COUNT), total, total, site.places))
        rewritten.append(site.substituted(replacements))
    return Reparameterisation(
        kind="totals",
        sites=rewritten,
        removed=list(others),
        reason=f"the total {label} took its place",
        outputs=outputs,
        log_jacobian=ex.as_node(0),
        invert=lambda: {totals[x]: x + rest for x, rest in others.items()},
    )


def _other_addends(
    sums: Sequence[Node], counts: Sequence[Symbol], is_bounded: Mapping[Symbol, bool]
) -> dict[Symbol, Node]:
    """For each count that a total can replace, what is added to its elements."""
    edges = np.cumsum([0, *(x.size for x in counts)])
    sources, rests = np.full(edges[-1], -1), list[Node]()
    replaced, kept = set[Symbol](), set[Symbol]()
    for node in sums:
        orders = sorted([node.args[::-1], node.args], key=lambda x: any(map(is_bounded.get, x[0].symbols)))
        for addend, rest in orders:
            places = _places(ex.broadcast(addend, node.shape), counts)
            if places is None or addend.symbols & (kept | rest.symbols) or rest.symbols & replaced:
                continue
            if (sources[places] < 0).all():
                sources[places] = sum(x.size for x in rests) + ex.positions(node.shape)
                rests.append(ex.broadcast(rest, node.shape))
                replaced, kept = replaced | addend.symbols, kept | rest.symbols
    if not rests:
        return {}
    whole = ex.join([*rests, 0.0])  # an element that is in no sum is its own total
    own = dict(zip(counts, np.split(sources % whole.size, edges[1:-1])))
    return {x: ex.take(whole, own[x].reshape(x.shape)) for x in counts if x in replaced}


def _places(node: Node, symbols: Sequence[Symbol]) -> Array | None:
    """Which element of the joined symbols each element of the node equals, if each always equals one."""
    sizes = [x.size for x in symbols]
    marks = np.cumsum(np.random.default_rng(0).integers(2**20, 2**21, sum(sizes))).astype(float)
    given = {x: part.reshape(1, *x.shape) for x, part in zip(symbols, np.split(marks, np.cumsum(sizes)[:-1]))}
    seen = ex.evaluate([node], given, 1)[0][0]
    places = np.minimum(marks.searchsorted(seen), len(marks) - 1)
    return np.asarray(places) if (marks[places] == seen).all() else None
