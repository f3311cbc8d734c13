"""Relations and data to a model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.data import Dataset
from tractable.distributions.base import Distribution, Requirement
from tractable.distributions.supports import REAL, Each, Support
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Shape, Symbol
from tractable.frontends.bugs.arrays import NamedArray, Piece
from tractable.frontends.bugs.censoring import absorb_intervals
from tractable.frontends.bugs.families import FAMILIES, Family
from tractable.frontends.bugs.layout import lay_out
from tractable.frontends.bugs.ordering import Link, groups, links, schedule
from tractable.frontends.bugs.recursion import Recursion
from tractable.frontends.bugs.scope import Scope, reported_at
from tractable.frontends.bugs.syntax import Call, Name, Relation, Script, mentions
from tractable.frontends.bugs.values import Rows, Value, conform, describe, squeezed
from tractable.graph import Model, Site, check_requirement, partly_observed, validate


def build(script: Script, data: Dataset, simulating: bool = False) -> Model:
    for relation in script.data:
        if relation.stochastic:
            raise relation.target.at.error(
                "a data block can only compute; it cannot draw from a distribution."
            )
    prepared = _Block(script.data, script.declarations, data, {}).arrays
    computed = {name: array.quantity().node.value for name, array in prepared.items() if array.pieces}
    block = _Block(script.model, script.declarations, data, computed, simulating)
    quantities = {
        name: block.arrays[name].quantity() for name in block.relations if block.arrays[name].pieces
    }
    return Model(tuple(absorb_intervals(block.sites)), quantities)


class _Block:
    """Works out every array of a block, each after those that it needs."""

    def __init__(
        self,
        relations: list[Relation],
        declarations: list[Name],
        data: Dataset,
        computed: Mapping[str, Array],
        simulating: bool = False,
    ) -> None:
        self.data, self.computed = data, computed
        self.declarations = {declaration.name: declaration for declaration in declarations}
        self.relations: dict[str, list[Relation]] = {}
        for relation in relations:
            self.relations.setdefault(relation.target.name, []).append(relation)
        self.arrays: dict[str, NamedArray] = {}
        self.sites: list[Site] = []
        self.unfinished: list[str] = []
        needs = {name: [need for r in own for need in _needs(r)] for name, own in self.relations.items()}
        for names, cyclic in groups(needs):
            self.unfinished = names * cyclic
            for name in names:
                self.arrays[name] = lay_out(
                    self.relations[name],
                    self._given(name),
                    self._declared(name),
                    self._finished,
                    self._own_shape,
                    simulating,
                )
            self._work_out([piece for name in names for piece in self.arrays[name].pieces])

    def lookup(self, reference: Name) -> NamedArray:
        name = reference.name
        if name not in self.arrays:
            values = self._given(name)
            if values is None:
                hint = suggestion(name, [*self.relations, *self.data, *self.computed])
                raise reference.at.error(f"'{name}' is neither in the data nor defined in the model.{hint}")
            self.arrays[name] = NamedArray(name, values.shape, values)
        return self.arrays[name]

    def _finished(self, reference: Name) -> NamedArray:
        """A lookup for loop bounds and left-hand subscripts, which the arrays being laid out cannot supply."""
        if reference.name not in self.unfinished:
            return self.lookup(reference)
        values = self._given(reference.name)
        if values is None:
            raise reference.at.error(
                f"the model has a cycle: the layout of {reference.name} depends on its own values."
            )
        return NamedArray(reference.name, values.shape, values)

    def _given(self, name: str) -> Array | None:
        if name in self.computed:
            return self.computed[name]
        return self.data[name].numbers() if name in self.data else None

    def _declared(self, name: str) -> Shape | None:
        if name not in self.declarations:
            return None
        declaration, scope = self.declarations[name], Scope(self._finished, Rows((), {}))
        sizes = [0.0 if size is None else size for size in declaration.indices or ()]
        return tuple(scope.whole(scope.value(size), size, declaration.at, "a size").item() for size in sizes)

    def _own_shape(self, relation: Relation, scope: Scope) -> Shape:
        if self.unfinished:
            return ()
        if not relation.stochastic:
            return scope.value(relation.right).own
        family, values = _arguments(relation, scope)
        if any(domain.rank for domain in family.parameters.values()):
            return self._distribution(relation, scope, ())[0].event_shape
        return max((value.own for value in values), key=math.prod, default=())

    def _work_out(self, pieces: list[Piece]) -> None:
        reads = {
            piece: links(piece, self.unfinished, self.lookup) if self.unfinished else [] for piece in pieces
        }
        for group, cyclic in groups({piece: [link.source for link in reads[piece]] for piece in pieces}):
            if cyclic:
                self._work_out_cycle(group, reads)
            elif group[0].relation.stochastic:
                self.sites.append(self._site(group[0]))
            else:
                group[0].node = self._compute(group[0], Scope(self.lookup, group[0].rows))

    def _work_out_cycle(self, group: list[Piece], reads: dict[Piece, list[Link]]) -> None:
        steps = schedule(group, reads, self.lookup)
        drawn = [piece for piece in group if piece.relation.stochastic]
        if any(self._bounds_recur(piece) for piece in drawn):
            # Each element's coordinate then depends on the one before, so the steps become pieces.
            parts = {
                p: [p.pick(np.flatnonzero(steps[p] == step)) for step in np.unique(steps[p])] for p in group
            }
            for array in (self.arrays[name] for name in dict.fromkeys(piece.name for piece in group)):
                array.define([part for piece in array.pieces for part in parts.get(piece, [piece])])
            self._work_out([part for piece in group for part in parts[piece]])
            return
        computed = {p: [link.source for link in reads[p]] for p in group if not p.relation.stochastic}
        sites: list[Site] = []
        # The range of a variable comes from its distribution, which here reads the variable: go round twice.
        for second in (False, True)[: 1 + any(not piece.observed for piece in drawn)]:
            for number, piece in enumerate(drawn):
                self._introduce(piece, sites[number].distribution.support if second else Each(REAL))
            for part, recursive in groups(computed):
                if recursive:
                    Recursion(schedule(part, reads, self.lookup), reads, self.lookup).solve(self._compute)
                else:
                    part[0].node = self._compute(part[0], Scope(self.lookup, part[0].rows))
            sites = [self._site(piece, introduce=False) for piece in drawn]
        for site, piece in zip(sites, drawn):
            stages = (steps[piece] * len(group) + group.index(piece)).reshape(piece.rows.shape)
            stages = stages.reshape(stages.shape + (1,) * (len(site.batch_shape) - stages.ndim))
            self.sites.append(replace(site, stages=np.broadcast_to(stages, site.batch_shape)))

    def _bounds_recur(self, piece: Piece) -> bool:
        relation = piece.relation
        limits = [
            *relation.limits,
            relation.right if getattr(relation.right, "name", "") == "dunif" else None,
        ]
        return not piece.observed and any(name.name in self.unfinished for name in mentions(*limits))

    def _compute(self, piece: Piece, scope: Scope) -> Node:
        value = scope.value(piece.relation.right)
        with reported_at(piece.relation.target.at, f"the definition of {piece.name}"):
            (node,), _ = conform([value], piece.own)
        return ex.broadcast(node, scope.rows.shape + piece.own)

    def _introduce(self, piece: Piece, support: Support) -> None:
        """Give a stochastic piece its value: data, a new symbol, or some of each."""
        array = self.arrays[piece.name]
        if array.data is not None and array.given[piece.places].any():
            piece.node = partly_observed(piece.name, array.data, piece.places, support)
        else:
            piece.node = Symbol(piece.name, piece.places.shape, support.bounds)

    def _site(self, piece: Piece, introduce: bool = True) -> Site:
        relation, at = piece.relation, piece.relation.target.at
        distribution, requirements = self._distribution(relation, Scope(self.lookup, piece.rows), piece.own)
        event = distribution.event_shape
        if any(rank for _, rank in distribution.ranked_nodes) and squeezed(event) != squeezed(piece.own):
            raise at.error(
                f"{piece.name} is {describe(piece.own)} here, but its distribution gives {describe(event)}."
            )
        if any(rank for _, rank in distribution.ranked_nodes):
            piece.places = piece.places.reshape(piece.rows.shape + event)
        if introduce:
            self._introduce(piece, distribution.support)
        assert piece.node is not None
        value = ex.reshape(piece.node, piece.places.shape)
        site = Site(
            self.arrays[piece.name].naming, distribution, value, next(iter(value.symbols), None), piece.places
        )
        try:
            if relation.bounds and relation.bounds.letter != "T" and (piece.observed or site.parents):
                raise InputError(
                    f"{relation.bounds.letter}(,) may mean censoring here. "
                    "Write T(,) for truncation, or use dinterval for censoring."
                )
            for requirement in requirements:
                check_requirement(site, requirement, getattr(relation.right, "name", ""))
            validate(site)
        except InputError as error:
            raise at.error(str(error)) from None
        return site

    def _distribution(
        self, relation: Relation, scope: Scope, own: Shape
    ) -> tuple[Distribution, list[Requirement]]:
        family, values = _arguments(relation, scope)
        limits = [None if limit is None else scope.value(limit) for limit in relation.limits]
        with reported_at(relation.target.at, f"the distribution of {relation.target.name}"):
            if any(domain.rank for domain in family.parameters.values()):
                own = ()
            nodes = [
                value.with_rank(domain.rank) if domain.rank else conform([value], own)[0][0]
                for value, domain in zip(values, family.parameters.values())
            ]
            distribution = family.build(*nodes)
            if any(limits):
                edges = [limit and conform([limit], own)[0][0] for limit in limits]
                distribution = dist.Truncated(distribution, *edges)
        return distribution, [
            Requirement(name, node, domain.contains(node), domain.rule)
            for (name, domain), node in zip(family.parameters.items(), nodes)
            if getattr(domain, "element", domain) is not REAL
        ]


def _arguments(relation: Relation, scope: Scope) -> tuple[Family, list[Value]]:
    call = relation.right
    assert isinstance(call, Call)
    if call.name not in FAMILIES:
        raise call.at.error(f"there is no distribution '{call.name}'.{suggestion(call.name, FAMILIES)}")
    family = FAMILIES[call.name]
    if len(call.arguments) != len(family.parameters):
        signature = f"{call.name}({', '.join(family.parameters)})"
        raise call.at.error(
            f"{signature} takes {len(family.parameters)} argument(s), not {len(call.arguments)}."
        )
    return family, [scope.value(argument) for argument in call.arguments]


def _needs(relation: Relation) -> Iterator[str]:
    counters = {counter.name for counter in relation.loops}
    layout = [*(relation.target.indices or ()), *(counter.values for counter in relation.loops)]
    for reference in mentions(relation.right, *relation.limits, *layout):
        if reference.indices is not None or reference.name not in counters:
            yield reference.name
