"""The jumps of groups between their modes, as an update of a sweep."""

from __future__ import annotations

import numpy as np

from tractable.methods.chains.gibbs.state import Formula, State, Unknowns
from tractable.methods.chains.jumps import Jumps

_TRIES = 16


class Jumping:
    def __init__(self, unknowns: Unknowns, jumps: Jumps, rng: np.random.Generator) -> None:
        self.jumps, self.rng, self.held = jumps, rng, [unknowns.held[effect] for effect in jumps.axes]
        self._values = Formula([unknowns.values[symbol] for symbol in jumps.symbols])
        self._holding = Formula([unknowns.holding[effect] for effect in jumps.axes])

    def cost(self, chains: int) -> float:
        return 3 * self.jumps.program.overhead + chains * _TRIES * self.jumps.work

    def __call__(self, state: State) -> None:
        moved = self.jumps.moved(dict(zip(self.jumps.symbols, self._values(state))), _TRIES, self.rng)
        for held, new in zip(self.held, self._holding(moved)):
            state[held] = np.where(np.isfinite(new), new, state[held])  # one that rounded onto its bound
