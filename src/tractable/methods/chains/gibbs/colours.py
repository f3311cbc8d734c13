"""Elements of a variable that share no term are independent given the rest, and so can move at once.

Such a set is a colour of the graph that joins elements with a term in common (Gonzalez et al. 2011):
all group effects, every other state of a chain, or the black squares of a lattice.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol, algebra, layout
from tractable.expressions.linalg import MatMul
from tractable.expressions.sums import Sum
from tractable.methods.chains.gibbs.state import Formula, State

_PATIENT_ROUNDS = 6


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
    elif isinstance(term, MatMul) and term.size == 1:
        yield ex.ravel(args[0]) * ex.ravel(args[1])
    else:
        yield term


class Neighbourhood:
    """The terms that read one variable."""

    def __init__(self, held: Symbol, terms: Sequence[Node]) -> None:
        self.held, self.terms = held, terms

    @cached_property
    def total(self) -> Formula:
        return Formula(ex.fuse_linear([ex.Totaller().total(self.terms)]))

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
        return [Colour(self, group) for group in (*groups, *np.flatnonzero(left)[:, None])]

    def _independent(self, chosen: Array) -> Array:
        """Only a term's ends are known, so clashes come to light round by round."""
        for round_ in range(len(chosen)):
            first, last = self.ends(chosen)
            clashes = np.unique((last * len(chosen) + first)[first < last])
            if not clashes.size:
                break
            for late, early in zip(*(x.tolist() for x in np.divmod(clashes, len(chosen)))):
                if chosen[early]:
                    chosen[late if round_ < _PATIENT_ROUNDS else early + 1 : late + 1] = False
        return chosen


class Colour:
    """The conditional log density of each of some independent elements."""

    def __init__(self, neighbourhood: Neighbourhood, elements: Array) -> None:
        self.held, self.elements = neighbourhood.held, elements
        self._sums: list[tuple[Array, Array]] = []
        """For each output, the elements that own its rows, and where each one's rows start."""
        self.formula = neighbourhood.total if len(elements) == 1 else self._by_element(neighbourhood)

    def _by_element(self, neighbourhood: Neighbourhood) -> Formula:
        _, last = neighbourhood.ends(np.isin(np.arange(self.held.size), self.elements))
        edges = np.cumsum([term.size for term in neighbourhood.terms])
        rows_of: dict[bytes, Node] = {}
        for term, reads in zip(neighbourhood.terms, np.split(last, edges)):
            rows = np.argsort(reads, kind="stable")[np.count_nonzero(reads < 0) :]
            if rows.size:
                owners = np.searchsorted(self.elements, reads[rows])
                if (key := owners.tobytes()) not in rows_of:
                    self._sums.append(np.unique(owners, return_index=True))
                rows_of[key] = rows_of.get(key, 0) + ex.restrict(term, rows)
        return Formula(list(rows_of.values()))

    def values(self, state: State) -> Array:
        return state[self.held][:, self.elements]

    def placed(self, state: State, values: Array) -> Array:
        """The whole variable, with these values for the elements."""
        if len(self.elements) == self.held.size:
            return values
        whole = np.empty((*values.shape[:-1], self.held.size))
        whole[:], whole[..., self.elements] = state[self.held], values
        return whole

    def log_density(self, state: State, candidates: Array) -> Array:
        """Both arrays have shape (candidates, chains, elements). What they share is computed once."""
        inputs = {symbol: state[symbol][None] for symbol in self.formula.program.inputs}
        outputs = self.formula(inputs | {self.held: self.placed(state, candidates)})
        heights = np.zeros(candidates.shape)
        if len(self.elements) == 1:
            heights[..., 0] = outputs[0]
        for rows, (owners, starts) in zip(outputs, self._sums):
            sums = rows if len(starts) == rows.shape[-1] else np.add.reduceat(rows, starts, axis=-1)
            heights[..., owners if len(owners) < len(self.elements) else slice(None)] += sums
        low, high = self.held.bounds  # terms take these for granted
        return np.where((heights < np.inf) & (candidates >= low) & (candidates <= high), heights, -np.inf)
