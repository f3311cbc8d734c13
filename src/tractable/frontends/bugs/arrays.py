"""A named BUGS array, put together from data and from the relations that define its pieces."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import Support
from tractable.expressions import Array, Node, Shape, Symbol, algebra
from tractable.expressions.layout import Select
from tractable.expressions.sums import Order
from tractable.frontends.bugs.syntax import Name, Relation
from tractable.frontends.bugs.values import Rows
from tractable.graph import Naming, Quantity

NOBODY = -1
_ROUNDINGS = (algebra.floor, algebra.ceil, algebra.trunc, algebra.rint)


class Continuous(Symbol):
    """A variable that is known not to be a whole number."""


def continuous_source(node: Node) -> str | None:
    """The name of a continuous variable that reaches the node without being rounded."""

    def keeps_fractions(step: Node) -> bool:
        rounds = step.is_condition or step.detail in _ROUNDINGS or isinstance(step, Order | Select)
        return bool(step.symbols) and not rounds

    return next(
        (step.name for step in ex.walk([node], keeps_fractions) if isinstance(step, Continuous)), None
    )


def new_variable(name: str, shape: Shape, support: Support) -> Symbol:
    return (Symbol if support.discrete or support.rank else Continuous)(name, shape, support.bounds)


@dataclass(eq=False)
class Piece:
    """Some iterations of one relation, either all observed or all not."""

    relation: Relation
    rows: Rows
    places: Array
    """The flat position of each element that it defines: an axis for each of the rows', then its own."""
    observed: bool = False
    node: Node | None = None

    @property
    def name(self) -> str:
        return self.relation.target.name

    @property
    def own(self) -> Shape:
        return self.places.shape[len(self.rows.shape) :]

    def pick(self, rows: Array) -> Piece:
        if rows.size == self.rows.size:
            return self
        return Piece(
            self.relation, self.rows.pick(rows), self.places.reshape(-1, *self.own)[rows], self.observed
        )


class NamedArray:
    def __init__(self, name: str, shape: Shape, data: Array | None = None) -> None:
        self.naming = Naming(name, shape, first=1)
        self.shape, self.size = shape, math.prod(shape)
        self.data = None if data is None else ex.Data(name, data)
        self.pieces: list[Piece] = []

    @cached_property
    def given(self) -> Array:
        return np.zeros(self.size, dtype=bool) if self.data is None else ~np.isnan(self.data.value.ravel())

    @cached_property
    def is_complete(self) -> bool:
        """Whether every element is given or defined."""
        return bool((self.given | (self.owner != NOBODY) if self.pieces else self.given).all())

    def define(self, pieces: list[Piece]) -> None:
        """`owner` then tells which piece defines each element, and `offset` where in that piece it is."""
        self.pieces = pieces
        self.owner, self.offset = np.full(self.size, NOBODY), np.zeros(self.size, dtype=np.intp)
        for number, piece in enumerate(pieces):
            places, order = piece.places.ravel(), np.arange(piece.places.size)
            clash = self.owner[places] != NOBODY
            self.owner[places], self.offset[places] = number, order
            clash |= self.offset[places] != order
            if clash.any():
                element = self.naming.element(places[np.argmax(clash)])
                raise piece.relation.target.at.error(f"{element} is defined more than once.")

    def read(self, flat: Array, reference: Name) -> Node:
        if not self.is_complete and not (known := self.given[flat]).all():
            undefined = ~known & (self.owner[flat] == NOBODY) if self.pieces else ~known
            if undefined.any():
                raise reference.at.error(self._absence(np.unique(np.asarray(flat)[undefined])))
        return self._gather(flat)

    def _absence(self, places: Array) -> str:
        subject = self.naming.element(places[0]) + (
            f" (and {len(places) - 1} more)" if len(places) > 1 else ""
        )
        if self.data is None:
            return f"{subject} is used, but nothing defines it."
        return (
            f"{subject} is missing in the data, but the model depends on it. "
            f"Give {self.naming.name} a distribution of its own, or drop those rows."
        )

    def _gather(self, flat: Array) -> Node:
        """Undefined elements are NaN."""
        if self.data is not None and (not self.pieces or self.given[flat].all()):
            return ex.take(self.data, flat)
        if len(self.pieces) == 1 and self.pieces[0].places.size == self.size and self.data is None:
            assert self.pieces[0].node is not None
            return ex.take(self.pieces[0].node, self.offset[flat])
        owners = np.where(self.given[flat], NOBODY, self.owner[flat])
        parts: list[Node] = []
        index = np.zeros(np.shape(flat), dtype=np.intp)
        for number in np.flatnonzero(np.bincount(owners.ravel() + 1)) - 1:
            mine, start = owners == number, sum(part.size for part in parts)
            if number == NOBODY:
                values = np.asarray(flat)[mine]
                parts.append(ex.as_node(values * np.nan) if self.data is None else ex.take(self.data, values))
                index[mine] = start + np.arange(values.size)
            else:
                node = self.pieces[number].node
                assert node is not None
                parts.append(node)
                index[mine] = start + self.offset[flat][mine]
        return ex.take(parts[0] if len(parts) == 1 else ex.join(parts), index)

    def quantity(self) -> Quantity:
        unknown = (self.owner != NOBODY) & ~self.given
        listed = np.flatnonzero(unknown if unknown.any() else self.given)
        return Quantity(
            self.naming,
            ex.numeric(self._gather(ex.positions(self.shape))),
            is_parameter=any(piece.relation.stochastic and not piece.observed for piece in self.pieces),
            listed=None if listed.size == self.size else listed,
        )


class Outline(NamedArray):
    """An array of which only the shape is known yet."""

    def read(self, flat: Array, reference: Name) -> Node:
        return Symbol(reference.name, np.shape(flat))


Lookup = Callable[[Name], NamedArray]
