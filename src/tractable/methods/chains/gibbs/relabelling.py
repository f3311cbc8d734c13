"""Metropolis moves that swap two labels throughout, which no update of single indicators could do.

Every axis of a continuous variable that is as long as the labels is swapped with them. A vector of fractions
that is one shorter is read as the breaks of a stick, and it is the pieces that are swapped (Hastie, Liverani
and Richardson 2015). Either guess may be wrong for a model: the move is then rejected, but never invalid.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Node, Symbol
from tractable.expressions.procedures import Assign, Draw, For, Statement, Subroutine, counted_cost
from tractable.methods.chains.gibbs.state import State, Unknowns, Update

_MOST_LABELS, _FEWEST_UNITS = 50, 4
_HOPELESS = 10.0  # in the log density


class Relabelling(Update):
    def __init__(self, unknowns: Unknowns, indicators: Symbol, sticks: Sequence[Symbol]) -> None:
        self.indicators, low = indicators, indicators.bounds.low
        count, chances = _label_count(indicators), Symbol("chances", (4,))
        order = _transposition(count, chances)
        held = unknowns.held[indicators]
        proposed, log_jacobian = {held: low + ex.select(order, held - low)}, ex.as_node(0)
        for x in (x for x in unknowns.held if x not in unknowns.integers):
            if x in sticks:
                value, log_slope = _with_pieces_swapped(unknowns.values[x], order)
                log_jacobian += log_slope
            elif count in x.shape:
                value = unknowns.values[x]
                for axis in np.flatnonzero(np.equal(x.shape, count)).tolist():
                    value = ex.permuted(value, axis, order)
            else:
                continue
            (proposed[unknowns.held[x]],) = ex.substitute([unknowns.holding[x]], {x: value})

        saved = {symbol: Symbol("saved", symbol.shape) for symbol in proposed}
        before, after, correction, self.gain = map(Symbol, ("before", "after", "log Jacobian", "gain"))
        density = Subroutine([Assign({after: unknowns.log_density_of_values})])
        # Half of the moves are refused, or labels that mean the same would only alternate.
        is_taken = (2 * chances[3] < ex.exp(ex.minimum(self.gain, 0))) & (self.gain < math.inf)
        move: list[Statement] = [
            Draw(chances, "uniform"),
            Assign(proposed | {old: symbol for symbol, old in saved.items()} | {correction: log_jacobian}),
            density,
            Assign({self.gain: after - before + correction}),
            Assign(
                {x: ex.where(is_taken, x, saved[x]) for x in saved}
                | {before: ex.where(is_taken, after, before)}
            ),
        ]
        self.statements = [density, Assign({before: after}), For(count // 2, move)]
        self.cost = counted_cost(self.statements)

    def is_useful(self, state: State, rng: np.random.Generator) -> bool:
        """Whether some labels mean nearly the same."""
        return bool((np.abs(self.tried(state, rng)[self.gain]) < _HOPELESS).mean() > 0.25)


def _label_count(indicators: Symbol) -> int:
    return int(indicators.bounds.high - indicators.bounds.low) + 1


def _transposition(count: int, chances: Node) -> Node:
    """The labels with two of them swapped. Half the time they are neighbours, which are most alike."""
    labels, first = np.arange(count), ex.floor(chances[0] * (count - 1))
    second = first + 1 + (chances[1] < 0.5) * ex.floor(chances[2] * (count - 1 - first))
    return ex.where(ex.equal(labels, first), second, ex.where(ex.equal(labels, second), first, labels))


def _with_pieces_swapped(fractions: Node, order: Node) -> tuple[Node, Node]:
    """New fractions, and the log Jacobian of the map. Each breaks a piece off what is left of the stick."""
    log_left = ex.join([0.0, ex.cumsum(ex.log1m(fractions))])
    pieces = ex.select(ex.exp(log_left) * ex.join([fractions, 1.0]), order)
    left = ex.cumsum(pieces[::-1])[::-1]
    return (pieces / left)[:-1], ex.sum_over((log_left - ex.log(left))[:-1])


def relabellings(unknowns: Unknowns, state: State, rng: np.random.Generator) -> Iterator[Relabelling]:
    for x in (x for x in unknowns.held if x in unknowns.integers and x.size >= _FEWEST_UNITS):
        if not 0 < x.bounds.high - x.bounds.low < _MOST_LABELS:
            continue
        fractions = [y for y in unknowns.held if y.bounds.low >= 0 and y.bounds.high <= 1]
        sticks = [y for y in fractions if y.shape == (_label_count(x) - 1,) and y not in unknowns.integers]
        moves = (Relabelling(unknowns, x, carried) for carried in ([sticks, []] if sticks else [[]]))
        if useful := next((move for move in moves if move.is_useful(state, rng)), None):
            yield useful
