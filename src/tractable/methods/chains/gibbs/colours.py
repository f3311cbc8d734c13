"""Elements of a variable that share no term are independent given the rest, and so can move at once.

Such a set is a colour of the graph that joins elements with a term in common (Gonzalez et al. 2011):
all group effects, every other state of a chain, or the black squares of a lattice.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol, algebra, layout
from tractable.expressions.linalg import MatMul
from tractable.expressions.procedures import Shared
from tractable.expressions.sums import Sum
from tractable.methods.chains.gibbs.state import Formula

_GENTLE_ROUNDS = 6


def addends(terms: Sequence[Node], held: Symbol) -> list[Node]:
    """The parts of a sum that read the variable. Taken apart, each reads fewer of its elements."""
    return [part for term in terms for part in _addends(term, held)]


def _addends(term: Node, held: Symbol) -> Iterator[Node]:
    function, args = term.detail, term.args
    if held not in term.symbols:
        return
    if isinstance(term, Sum | layout.Reshape | layout.Join):
        for arg in args:
            yield from _addends(arg, held)
    elif function in (algebra.add, algebra.subtract, algebra.negative):
        for arg in args:
            parts = _addends(ex.broadcast(arg, term.shape), held)
            yield from (-part for part in parts) if function is not algebra.add and arg is args[-1] else parts
    elif function is algebra.multiply and (
        scalars := [x for x in args if x.size == 1 and held not in x.symbols]
    ):
        rest = args[1] if scalars[0] is args[0] else args[0]
        yield from (ex.reshape(scalars[0], ()) * part for part in _addends(rest, held))
    elif isinstance(term, layout.Select) and held not in args[1].symbols and args[0].size < term.size:
        counts = term.pullback(ex.as_node(np.ones(term.shape)), 0)  # they stay fixed while the variable moves
        assert counts is not None
        yield ex.weigh(counts, args[0])
    elif isinstance(term, MatMul) and term.size == 1:
        yield ex.ravel(args[0]) * ex.ravel(args[1])
    else:
        yield term


class Neighbourhood:
    """The terms that read one variable."""

    def __init__(self, held: Symbol, terms: Sequence[Node]) -> None:
        self.held, self.terms = held, terms

    def ends(self, chosen: Array) -> tuple[Array, Array]:
        """For each row of each term, the first and last chosen element that it reads; last is < 0 if none."""
        whole, numbers = ex.join(self.terms), np.arange(self.held.size)
        first = ex.spans(whole, {self.held: np.where(chosen, numbers, self.held.size)})[0]
        return first, ex.spans(whole, {self.held: np.where(chosen, numbers, -1)})[1]

    def colours(self) -> list[Colour]:
        left = np.ones(self.held.size, dtype=bool)
        groups: list[Array] = []
        # Two lone elements in a row show a term that reads them all, and searching on would be quadratic.
        while left.sum() > 1 and [len(group) for group in groups[-2:]] != [1, 1]:
            groups.append(np.flatnonzero(self._independent(left.copy())))
            left[groups[-1]] = False
        lone = np.concatenate([np.flatnonzero(left), *(group for group in groups if len(group) == 1)])
        together = [Colour(self, group, are_independent=True) for group in groups if len(group) > 1]
        return [*together, Colour(self, np.sort(lone), are_independent=False)] if len(lone) else together

    def _independent(self, chosen: Array) -> Array:
        """Only a term's ends are known, so clashes come to light round by round."""
        for round_ in range(len(chosen)):
            first, last = self.ends(chosen)
            clashes = np.unique((last * len(chosen) + first)[first < last])
            if not clashes.size:
                break
            for late, early in zip(*(x.tolist() for x in np.divmod(clashes, len(chosen)))):
                if chosen[early]:
                    chosen[late if round_ < _GENTLE_ROUNDS else early + 1 : late + 1] = False
        return chosen


class Colour:
    """Some elements, and the conditional `log_density` of each of those that move at once.

    Elements that are not independent move one at a time, the one numbered `turn`, and share one density.
    """

    def __init__(self, neighbourhood: Neighbourhood, elements: Array, are_independent: bool) -> None:
        self.held, self.elements, self.turn = neighbourhood.held, elements, Shared("element")
        self._is_in_turns = not are_independent and len(elements) > 1
        self.values = ex.select(self.held, self.turn)[None] if self._is_in_turns else self.held[elements]
        if are_independent:
            total = self._by_element(neighbourhood)
        else:
            total = ex.fuse_linear([ex.Totaller().total(neighbourhood.terms)])[0][None]
        self.log_density = total
        self.formula = Formula([total])

    def _by_element(self, neighbourhood: Neighbourhood) -> Node:
        _, last = neighbourhood.ends(np.isin(np.arange(self.held.size), self.elements))
        edges = np.cumsum([term.size for term in neighbourhood.terms])
        rows_of: dict[bytes, Node] = {}
        for term, reads in zip(neighbourhood.terms, np.split(last, edges)):
            if (rows := np.flatnonzero(reads >= 0)).size:
                key = np.searchsorted(self.elements, reads[rows]).tobytes()
                rows_of[key] = rows_of.get(key, 0) + ex.restrict(term, rows)
        shape = self.elements.shape
        # A dense product would let one element's infinite term spoil the others' sums.
        sums = (
            ex.scatter_add(rows, np.frombuffer(key, np.intp), shape, may_be_dense=False)
            for key, rows in rows_of.items()
        )
        return sum(sums, ex.as_node(np.zeros(shape)))

    def is_allowed(self, values: Node) -> Node:
        """The terms take the variable's bounds for granted."""
        low, high = self.held.bounds
        return (values >= low) & (values <= high)

    def placed(self, values: Node) -> Node:
        """The whole variable, with these values for the elements that move."""
        if self._is_in_turns:
            return ex.where(ex.equal(np.arange(self.held.size), self.turn), values, self.held)
        places = np.arange(self.held.size)
        places[self.elements] = self.held.size + np.arange(len(self.elements))
        return ex.take(ex.join([self.held, values]), places)
