"""Stochastic pieces to the sites of a model."""

from __future__ import annotations

import math

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution, Requirement
from tractable.distributions.observed import Imputed
from tractable.distributions.supports import Support
from tractable.errors import InputError
from tractable.expressions import Node, Shape
from tractable.frontends.bugs.arrays import Lookup, Piece, new_variable
from tractable.frontends.bugs.dirichlet import without_structural_zeros
from tractable.frontends.bugs.families import FAMILIES, Family
from tractable.frontends.bugs.observables import SUMS, Total, check_consistent
from tractable.frontends.bugs.scope import Scope
from tractable.frontends.bugs.syntax import Call, Relation, reported_at
from tractable.frontends.bugs.unsupported import unknown_distribution
from tractable.frontends.bugs.values import Rows, Value, conform, describe, squeezed, widest
from tractable.graph import Site, check_requirement, partly_observed, validate


class SiteMaker:
    def __init__(self, lookup: Lookup, simulating: bool) -> None:
        self.lookup, self.simulating = lookup, simulating

    def own_shape(self, relation: Relation, rows: Rows) -> Shape:
        """The shape that any relation gives in one iteration."""
        scope = Scope(self.lookup, rows)
        if not relation.stochastic or relation.family in SUMS:
            return scope.once(relation.right).own
        family, values = _arguments(relation, scope)
        return _law(relation, scope, ())[0].event_shape if family.takes_arrays else widest(values)

    def introduce(self, piece: Piece, support: Support) -> Node:
        """Give a stochastic piece its value: data, a new symbol, or some of each."""
        array = self.lookup(piece.relation.target)
        if array.data is not None and array.given[piece.places].any():
            with reported_at(piece.relation.target.at):
                piece.node = partly_observed(piece.name, array.data, piece.places, support)
        else:
            piece.node = new_variable(piece.name, piece.places.shape, support)
        return piece.node

    def sites(self, piece: Piece, introduce: bool = True) -> list[Site]:
        """One site, unless structural zeros split it."""
        relation, scope = piece.relation, Scope(self.lookup, piece.rows)
        at, naming = relation.target.at, self.lookup(relation.target).naming
        distribution, requirements = _law(relation, scope, piece.own)
        if any(rank for _, rank in distribution.ranked_nodes) or distribution.event_shape:
            event = distribution.event_shape
            if squeezed(event) != squeezed(piece.own):
                given = f"{relation.family} gives {describe(event)}"
                raise at.error(f"{piece.name} is {describe(piece.own)} here, but {given}.")
            piece.places = piece.places.reshape(piece.rows.shape + event)
        censors = self._censors(piece, distribution)
        if relation.bounds and not (censors and (piece.observed or self.simulating)):
            distribution = _bounded(Imputed if censors else dist.Truncated, distribution, piece, scope)
        node = self.introduce(piece, distribution.support) if introduce or piece.node is None else piece.node
        value = ex.reshape(node, piece.places.shape)
        sites = [Site(naming, distribution, value, next(iter(value.symbols), None), piece.places)]
        with reported_at(at):
            if isinstance(distribution, dist.Dirichlet) and introduce:
                sites, piece.node = without_structural_zeros(sites[0])
            for site in sites:
                for requirement in requirements:
                    check_requirement(site, requirement, relation.family)
                check_consistent(site)
                validate(site)
        return sites

    def _censors(self, piece: Piece, distribution: Distribution) -> bool:
        """Whether the bounds mean censoring. `I(,)` does in WinBUGS, but in JAGS it truncates."""
        bounds, target = piece.relation.bounds, piece.relation.target
        if bounds is None or bounds.letter != "I":
            return bounds is not None and bounds.letter == "C"
        if all(node.fixed for node, _ in distribution.ranked_nodes):
            scope = Scope(self.lookup, piece.rows)
            if all(limit is None or scope.value(limit).node.fixed for limit in piece.relation.limits):
                return False
        elif self.lookup(target).data is not None:
            return True
        raise target.at.error(
            f"I(,) on {piece.name} may mean truncation or censoring, which differ when a parameter or a "
            "bound is random. Write T(,) for truncation, or C(,) for censoring."
        )


def _bounded(
    kind: type[dist.Truncated], distribution: Distribution, piece: Piece, scope: Scope
) -> Distribution:
    with reported_at(piece.relation.target.at, f"the bounds of {piece.name}"):
        if distribution.event_shape:
            raise InputError(f"{piece.relation.family} gives more than one number, so it cannot be bounded")
        bounds = [
            np.asarray(absent) if limit is None else conform([scope.value(limit)], piece.own)[0][0]
            for limit, absent in zip(piece.relation.limits, (-math.inf, math.inf))
        ]
        truncated = kind(distribution, *bounds)
        truncated.log_mass()  # it raises here, where the line is known, if there are no tails
    return truncated


def _law(relation: Relation, scope: Scope, own: Shape) -> tuple[Distribution, list[Requirement]]:
    with reported_at(relation.target.at, f"the distribution of {relation.target.name}"):
        if relation.family in SUMS:
            return Total(conform([scope.value(relation.right)], own)[0][0]), []
        family, values = _arguments(relation, scope)
        return family.given(values, own)


def _arguments(relation: Relation, scope: Scope) -> tuple[Family, list[Value]]:
    call = relation.right
    assert isinstance(call, Call)
    if call.name not in FAMILIES:
        raise call.at.error(unknown_distribution(call.name, [*FAMILIES, *SUMS]))
    family = (call.definition and call.definition.family) or FAMILIES[call.name]
    if len(call.arguments) != len(family.parameters):
        signature = f"{call.name}({', '.join(family.parameters)})"
        raise call.at.error(
            f"{signature} takes {len(family.parameters)} argument(s), not {len(call.arguments)}."
        )
    return family, [scope.once(argument) for argument in call.arguments]
