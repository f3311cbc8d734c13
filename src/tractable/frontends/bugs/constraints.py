"""Builds what observable functions say into the variables that they constrain.

An interval becomes the bounds of a variable. A sum takes the place of one of its terms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from tractable import expressions as ex
from tractable.distributions.observed import Imputed
from tractable.errors import InputError
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.affine import expand
from tractable.frontends.bugs.observables import Observable, Total, check_consistent
from tractable.frontends.bugs.ordering import groups
from tractable.frontends.bugs.syntax import Position, reported_at
from tractable.graph import Model, Site, distribution_of_rows, validate

_ONE = ex.as_node(1)
_LOWER, _UPPER, _CONFINED = 1, 2, 4


def absorb_constraints(model: Model, position: Callable[[str], Position]) -> Model:
    if not any(isinstance(site.distribution, Observable) for site in model.sites):
        return model
    graph = _Graph(model, position)
    while graph.pending:
        site = graph.pending.pop(0)
        with reported_at(position(site.name)):
            graph.absorb(site)
    return graph.model()


class _Graph:
    def __init__(self, model: Model, position: Callable[[str], Position]) -> None:
        self.position = position
        self.pending = [site for site in model.sites if isinstance(site.distribution, Observable)]
        self.sites = [site for site in model.sites if site not in self.pending]
        self.quantities = dict(model.quantities)

    def model(self) -> Model:
        owners = {site.variable: site for site in self.sites}
        needs = {site: [owners[parent] for parent in ex.in_order(site.parents)] for site in self.sites}
        return Model(tuple(site for group, _ in groups(needs) for site in group), self.quantities)

    def absorb(self, site: Site) -> None:
        """Absorb some rows, and leave the others pending. What cannot be absorbed stays as it was written."""
        family = site.distribution
        assert isinstance(family, Observable)
        check_consistent(site)
        if not site.symbols:
            return
        weights = _linear_parts(ex.broadcast(family.t, site.value.shape))
        attempt = self._solve if isinstance(family, Total) else self._confine
        for prior in self.sites[::-1]:
            if prior.is_latent and prior.variable in weights and attempt(site, prior, weights):
                return
        if isinstance(family, Total) and not self._are_discrete(site.parents):
            raise InputError(
                f"the sum {site.element(0)} cannot be observed: one of its terms must be a continuous "
                "variable with a distribution of single numbers, which no other term depends on."
            )
        self.sites.append(site)

    def _confine(self, site: Site, prior: Site, weights: dict[Node, Any]) -> bool:
        """For the rows in which t is a plain copy of an element of the prior's variable."""
        family = site.distribution
        assert isinstance(family, Observable)
        find_edges = family.whole_edges if prior.distribution.support.discrete else family.edges
        edges = [ex.broadcast(edge, site.value.shape) for edge in find_edges(site.value)]
        entries, terms = weights[prior.value].tocoo(), sum(np.diff(part.indptr) for part in weights.values())
        copies = (entries.data == 1) & (np.asarray(terms)[entries.row] == 1)
        if (
            not (copies.any() and prior.distribution.proper)
            or prior.distribution.support.rank
            or prior.variable in self._ancestors(edges[0].symbols | edges[1].symbols)
        ):
            return False
        elements, first = np.unique(entries.col[copies], return_index=True)
        rows = entries.row[copies][first]
        # Which edges are infinite does not depend on the values of random cutpoints.
        fixed = family.map_parameters(lambda node, _: node if node.fixed else ex.broadcast(1, node.shape))
        finite = [
            np.isfinite(ex.broadcast(e, site.value.shape).value).flat[rows] for e in fixed.edges(site.value)
        ]
        kinds = np.zeros(prior.value.size, dtype=int)
        kinds[elements] = _CONFINED + _LOWER * finite[0] + _UPPER * finite[1]
        self._postpone(site, rows)
        for kind, part in self._split(prior, kinds):
            if kind > _CONFINED:
                mine = rows[kinds[elements] == kind].reshape(part.value.shape)
                lower, upper = (ex.restrict(edge, mine) for edge in edges)
                lower = ex.floor(lower) + 1 if prior.distribution.support.discrete else lower
                bounds = lower if kind & _LOWER else None, upper if kind & _UPPER else None
                bounded = replace(part, distribution=Imputed.within(part.distribution, *bounds))
                with reported_at(self.position(site.name), f"the interval that {site.name} sets"):
                    validate(bounded)
                self._exchange(part, [bounded])
        return True

    def _solve(self, site: Site, prior: Site, weights: dict[Node, Any]) -> bool:
        """For the rows that can be solved for an element of the prior's variable."""
        others = frozenset[Symbol]().union(*(node.symbols for node in weights if node is not prior.value))
        is_discrete = prior.distribution.support.discrete
        if prior.variable in self._ancestors(others) or (is_discrete and not self._are_discrete(others)):
            return False
        entries = weights[prior.value].tocoo()
        usable = np.abs(entries.data) == 1
        private = usable & (np.bincount(entries.col)[entries.col] == 1)
        # Sums that share their terms are solved one at a time.
        candidates = np.flatnonzero(private)[::-1] if private.any() else np.flatnonzero(usable)[-1:]
        pivots = candidates[np.unique(entries.row[candidates], return_index=True)[1]]
        chosen = np.zeros(prior.value.size, dtype=bool)
        chosen[entries.col[pivots]] = True
        by_event = chosen.reshape(*prior.batch_shape, -1).all(-1).ravel()
        pivots = pivots[by_event[entries.col[pivots] // (chosen.size // by_event.size)]]
        if not pivots.size:
            return False
        pivots = pivots[np.argsort(entries.col[pivots])]
        rows = entries.row[pivots]
        self._postpone(site, rows)
        self.pending.append(_some_rows(site, rows))  # there the split rewrites it too
        part = dict(self._split(prior, by_event.astype(int)))[1]
        solved, variable = self.pending.pop(), part.value
        (rest,) = ex.substitute(
            [solved.distribution.parameters["t"]], {variable: ex.broadcast(0, variable.shape)}
        )
        self._substitute({variable: ex.reshape(entries.data[pivots] * (solved.value - rest), variable.shape)})
        for changed in self.sites:
            if changed.name == prior.name:
                validate(changed)
        return True

    def _postpone(self, site: Site, absorbed: Array) -> None:
        left = np.ones(site.value.size, dtype=bool)
        left[absorbed] = False
        if left.any():
            self.pending.insert(0, _some_rows(site, np.flatnonzero(left)))

    def _split(self, prior: Site, kinds: Array) -> Iterator[tuple[int, Site]]:
        """Give the rows of each kind a site and a variable of their own."""
        rows = {int(kind): np.flatnonzero(kinds == kind) for kind in np.unique(kinds)}
        if len(rows) == 1:
            return zip(rows, [prior])
        event, parts = prior.distribution.event_shape, []
        for own in rows.values():
            variable = Symbol(prior.name, own.shape + event, prior.value.bounds)
            parts.append(replace(_some_rows(prior, own), value=variable, variable=variable))
        place = self._exchange(prior, parts)
        joined = ex.reshape(ex.join([part.value for part in parts]), (-1, *event))
        whole = joined[np.argsort(np.concatenate(list(rows.values())))]
        self._substitute({prior.value: ex.reshape(whole, prior.value.shape)})
        return zip(rows, self.sites[place : place + len(parts)])

    def _exchange(self, site: Site, others: list[Site]) -> int:
        place = self.sites.index(site)
        self.sites[place : place + 1] = others
        return place

    def _substitute(self, replacements: dict[Node, Node]) -> None:
        self.sites = [site.substituted(replacements) for site in self.sites]
        self.pending = [site.substituted(replacements) for site in self.pending]
        nodes = ex.substitute([quantity.node for quantity in self.quantities.values()], replacements)
        self.quantities = {
            name: replace(q, node=node) for (name, q), node in zip(self.quantities.items(), nodes)
        }

    def _ancestors(self, symbols: frozenset[Symbol]) -> frozenset[Symbol]:
        """These included."""
        parents = [site.parents for site in self.sites if site.variable in symbols]
        return symbols if (more := symbols.union(*parents)) == symbols else self._ancestors(more)

    def _are_discrete(self, symbols: frozenset[Symbol]) -> bool:
        return all(site.distribution.support.discrete for site in self.sites if site.variable in symbols)


def _some_rows(site: Site, rows: Array) -> Site:
    assert site.places is not None
    shape = (-1, *site.distribution.event_shape)
    return replace(
        site,
        distribution=distribution_of_rows(site.distribution, site.batch_shape, rows),
        value=ex.reshape(site.value, shape)[rows],
        places=site.places.reshape(shape)[rows],
        stages=None if site.stages is None else site.stages.flat[rows],
    )


def _linear_parts(node: Node) -> dict[Node, Any]:
    """Sparse matrices, such that the node is the sum of each one times the elements of its key."""
    parts: dict[Node, Any] = {}
    for term in expand(node):
        weight, factors = term.flattened(node.shape)
        source, columns = factors[0] if factors else (_ONE, np.zeros(weight.shape, dtype=int))
        rows = np.arange(node.size).repeat(term.width)
        matrix = scipy.sparse.csr_array((weight.ravel(), (rows, columns.ravel())), (node.size, source.size))
        parts[source] = parts.get(source, 0 * matrix) + matrix  # a sum drops its zeros
    return parts
