"""Works out every array of a block, each after those that it needs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from tractable.data import Column, Dataset
from tractable.distributions.supports import REAL, Each
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Shape
from tractable.frontends.bugs.arrays import NamedArray, Outline, Piece
from tractable.frontends.bugs.growth import refuse_oversized
from tractable.frontends.bugs.layout import lay_out
from tractable.frontends.bugs.ordering import Reads, groups, links
from tractable.frontends.bugs.recursion import Recursion
from tractable.frontends.bugs.scheduling import schedule
from tractable.frontends.bugs.scope import Scope, values_read
from tractable.frontends.bugs.sites import SiteMaker
from tractable.frontends.bugs.syntax import Name, Position, Relation, mentions
from tractable.frontends.bugs.values import Rows, describe, squeezed
from tractable.graph import Quantity, Site, variables

_SMALL = 2**16  # elements; only a larger array is a reason to look ahead


class Block:
    def __init__(
        self,
        relations: list[Relation],
        declarations: list[Name],
        data: Dataset,
        computed: Mapping[str, Array],
        simulating: bool = False,
    ) -> None:
        self.data, self.computed, self.simulating = data, computed, simulating
        self.declarations = {declaration.name: declaration for declaration in declarations}
        self.relations: dict[str, list[Relation]] = {}
        for relation in relations:
            self.relations.setdefault(relation.target.name, []).append(relation)
        self.arrays: dict[str, NamedArray] = {}
        self.columns: dict[str, Column] = {}
        """Those of the data that have been read."""
        self.sites: list[Site] = []
        self.unfinished: list[str] = []
        """The arrays in hand, if they read each other or themselves."""
        self._inputs: dict[str, NamedArray] = {}
        self._begun: set[str] = set()
        order, small = list(groups({name: list(self._needs(name)) for name in self.relations})), _SMALL
        for number, (names, cyclic) in enumerate(order):
            self.unfinished = names * cyclic
            for name in names:
                self._lay_out(name)
            self._work_out([piece for name in names for piece in self.arrays[name].pieces])
            if (size := max(self.arrays[name].size for name in names)) > small:
                small, later = 2 * size, (name for names, _ in order[number + 1 :] for name in names)
                refuse_oversized(
                    (relation for name in later for relation in self.relations[name]),
                    {name: array.size for name, array in (self._inputs | self.arrays).items()},
                )

    def quantities(self) -> dict[str, Quantity]:
        return {name: self.arrays[name].quantity() for name in self.relations if self.arrays[name].pieces}

    def position(self, name: str) -> Position:
        return max(self.relations[name], key=lambda relation: relation.stochastic).target.at

    def _needs(self, name: str) -> Iterator[str]:
        if name in self.declarations:
            yield from (size.name for size in mentions(*self.declarations[name].indices or ()))
        for relation in self.relations[name]:
            counters = {counter.name for counter in relation.loops}
            layout = [*(relation.target.indices or ()), *(counter.values for counter in relation.loops)]
            expressions = relation.right, *relation.limits, *layout
            read = {reference.name for reference in values_read(*expressions)}
            for reference in mentions(*expressions):
                is_counter = reference.indices is None and reference.name in counters
                if not is_counter and (reference.name in read or reference.name not in self.data):
                    yield reference.name

    def lookup(self, reference: Name) -> NamedArray:
        return self.arrays.get(reference.name) or self._input(reference)

    def _input(self, reference: Name) -> NamedArray:
        """The array as the data give it."""
        name = reference.name
        if name not in self._inputs:
            values = self._given(name)
            if values is None and name in self.relations:
                raise reference.at.error(
                    f"the model has a cycle: {name} is needed to tell a size or a subscript that it depends "
                    "on. Compute it in a data block, or give its size with var."
                )
            if values is None:
                hint = suggestion(name, [*self.relations, *self.data, *self.computed])
                raise reference.at.error(f"'{name}' is neither in the data nor defined in the model.{hint}")
            self._inputs[name] = NamedArray(name, values.shape, values)
        return self._inputs[name]

    def _finished(self, reference: Name) -> NamedArray:
        """A lookup for loop bounds and left-hand subscripts, which the arrays in hand cannot supply."""
        return self._input(reference) if reference.name in self.unfinished else self.lookup(reference)

    def _outlined(self, reference: Name) -> NamedArray:
        """A lookup for the shapes of right-hand sides."""
        name = reference.name
        if name not in self.unfinished:
            return self.lookup(reference)
        self._lay_out(name)
        if name in self.arrays:
            return Outline(name, self.arrays[name].shape)
        return self._input(reference) if reference.indices else Outline(name, ())

    def _given(self, name: str) -> Array | None:
        if name not in self.computed and name not in self.data:
            return None
        if name in self.computed:
            values = self.computed[name]
        else:
            values = _numbers(self.columns.setdefault(name, self.data[name]))
        declared = self._declared(name)
        if declared is not None and squeezed(declared) != squeezed(values.shape):
            raise self.declarations[name].at.error(
                f"{name} is declared as {describe(declared)}, but in the data is {describe(values.shape)}."
            )
        return values if declared is None else values.reshape(declared)

    def _declared(self, name: str) -> Shape | None:
        declaration = self.declarations.get(name)
        return None if declaration is None else Scope(self._finished, Rows((), {})).sizes(declaration)

    def _lay_out(self, name: str) -> None:
        if name in self._begun:
            return
        self._begun.add(name)
        given = self._given(name)
        shape = self._declared(name) if given is None else given.shape
        own_shape = SiteMaker(self._outlined, self.simulating).own_shape
        self.arrays[name] = lay_out(
            self.relations[name],
            given,
            shape,
            self._finished,
            own_shape,
            self.simulating,
            bool(self.unfinished),
        )

    def _work_out(self, pieces: list[Piece]) -> None:
        if not self.unfinished:
            for piece in pieces:
                self._work_out_alone(piece)
            return
        reads = {piece: links(piece, self.unfinished, self.lookup) for piece in pieces}
        for group, cyclic in groups(_sources(reads)):
            if cyclic and any(piece.observed for piece in group):
                schedule(group, reads, self.lookup)  # only to refuse a true cycle: data need no order
        reads = {piece: [link for link in reads[piece] if not link.source.observed] for piece in pieces}
        for group, cyclic in groups(_sources(reads)):
            if cyclic:
                self._work_out_cycle(group, reads)
            else:
                self._work_out_alone(group[0])

    def _work_out_alone(self, piece: Piece) -> None:
        if piece.relation.stochastic:
            self.sites += SiteMaker(self.lookup, self.simulating).sites(piece)
        else:
            piece.node = Scope(self.lookup, piece.rows).definition(piece)

    def _compute(self, group: list[Piece], recursive: bool, reads: Reads) -> None:
        if recursive:
            Recursion(schedule(group, reads, self.lookup), reads, self.lookup).solve()
        else:
            self._work_out_alone(group[0])

    def _work_out_cycle(self, group: list[Piece], reads: Reads) -> None:
        drawn = [piece for piece in group if piece.relation.stochastic]
        if not drawn:
            self._compute(group, True, reads)
            return
        steps, maker = schedule(group, reads, self.lookup), SiteMaker(self.lookup, self.simulating)
        computed = _sources({piece: reads[piece] for piece in group if piece not in drawn})
        made: list[Site] = []
        # The range of a variable comes from its distribution, which here reads the variable: go round twice.
        for _ in range(2):
            for number, piece in enumerate(drawn):
                maker.introduce(piece, made[number].distribution.support if made else Each(REAL))
            for part, recursive in groups(computed):
                self._compute(part, recursive, reads)
            made = [maker.sites(piece, introduce=False)[0] for piece in drawn]
            if _bounds_recur(made):
                self._work_out(self._split_by_step(steps))
                return
        order = {piece: number for number, piece in enumerate(steps)}
        for site, piece in zip(made, drawn):
            stages = (steps[piece] * len(group) + order[piece]).reshape(piece.rows.shape)
            stages = stages.reshape(stages.shape + (1,) * (len(site.batch_shape) - stages.ndim))
            self.sites.append(replace(site, stages=np.broadcast_to(stages, site.batch_shape)))

    def _split_by_step(self, steps: dict[Piece, Array]) -> list[Piece]:
        parts = {
            piece: [piece.pick(np.flatnonzero(own == step)) for step in np.unique(own)]
            for piece, own in steps.items()
        }
        for array in (self.arrays[name] for name in dict.fromkeys(piece.name for piece in steps)):
            array.define([part for piece in array.pieces for part in parts.get(piece, [piece])])
        return [part for own in parts.values() for part in own]


def _numbers(column: Column) -> Array:
    """As in JAGS, an R factor is read by its codes."""
    if column.is_text and not (column.declared and column.declared.numbered):
        raise InputError(
            f"'{column.name}' holds text, but BUGS reads only numbers. Number its categories from 1, "
            "or use a formula or a Python model, which take labels."
        )
    return column.codes()


def _sources(reads: Reads) -> dict[Piece, list[Piece]]:
    return {piece: [link.source for link in own] for piece, own in reads.items()}


def _bounds_recur(sites: list[Site]) -> bool:
    """Whether an element's range depends on earlier ones, so that each step needs coordinates of its own."""
    bounds = [bound for site in sites for bound in vars(site.distribution.support).values()]
    return any(isinstance(bound, Node) and not bound.symbols.isdisjoint(variables(sites)) for bound in bounds)
