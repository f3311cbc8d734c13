"""A Metropolis move that swaps two labels throughout, which no update of single indicators could do."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tractable.expressions import Array, Symbol
from tractable.methods.chains.gibbs.state import Formula, State, Unknowns

_MOST_LABELS, _FEWEST_UNITS = 12, 4
_HOPELESS = 10.0  # in the log density


class Relabelling:
    """Every axis of a continuous variable that is as long as the labels is swapped with them."""

    def __init__(self, unknowns: Unknowns, indicators: Symbol, rng: np.random.Generator) -> None:
        self.unknowns, self.indicators, self.rng = unknowns, indicators, rng
        self.count = int(indicators.bounds.high - indicators.bounds.low) + 1
        self.carried = [x for x in unknowns.held if x not in unknowns.integers and self.count in x.shape]
        self._values = Formula([unknowns.values[x] for x in self.carried])
        self._holding = Formula([unknowns.holding[x] for x in self.carried])

    def cost(self, chains: int) -> float:
        program = self.unknowns.reference.program
        return 2 * (program.overhead + chains * program.work)

    def _proposed(self, state: State) -> tuple[State, Array]:
        """Also the gain in the log density, on the variables' own scale, where the move keeps volumes."""
        order, pair = np.arange(self.count), self.rng.choice(self.count, 2, replace=False)
        order[pair] = pair[::-1]
        values = dict(zip(self.carried, self._values(state)))
        for x in self.carried:
            for axis in np.flatnonzero(np.equal(x.shape, self.count)):
                values[x] = values[x].take(order, axis + 1)
        held, low = self.unknowns.held, self.indicators.bounds.low
        moved = state | {held[x]: new for x, new in zip(self.carried, self._holding(values))}
        moved[held[self.indicators]] = low + order[(state[held[self.indicators]] - low).astype(int)]
        return moved, self.unknowns.reference(moved)[0] - self.unknowns.reference(state)[0]

    def is_useful(self, state: State) -> bool:
        """Whether the labels mean nearly the same."""
        return bool(np.median(np.abs(self._proposed(state)[1])) < _HOPELESS)

    def __call__(self, state: State) -> None:
        moved, gains = self._proposed(state)
        taken = 2 * self.rng.random(len(gains)) < np.exp(np.minimum(gains, 0))  # lazy, or it would alternate
        state.update({held: np.where(taken[:, None], moved[held], x) for held, x in state.items()})


def relabellings(unknowns: Unknowns, state: State, rng: np.random.Generator) -> Iterator[Relabelling]:
    for x in (x for x in unknowns.held if x in unknowns.integers and x.size >= _FEWEST_UNITS):
        has_labels = 0 < x.bounds.high - x.bounds.low < _MOST_LABELS
        if has_labels and (move := Relabelling(unknowns, x, rng)).is_useful(state):
            yield move
