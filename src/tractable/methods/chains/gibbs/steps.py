"""Steps that need only a conditional log density: a slice step, or a draw from a short list of states."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tractable.expressions import Array
from tractable.methods.chains.gibbs.colours import Colour
from tractable.methods.chains.gibbs.state import State, agrees
from tractable.methods.chains.slicing import STEP_OVERHEAD, Slicer

_MOST_LISTED = 12


class ColourStep:
    """Moves the elements of one colour."""

    def __init__(self, colour: Colour, is_integer: bool, chains: int, rng: np.random.Generator) -> None:
        self.colour, self.is_integer, self.rng = colour, is_integer, rng
        low, high = colour.held.bounds
        self.listed = np.arange(low, high + 1) if is_integer and high - low < _MOST_LISTED else None
        self.slicer = Slicer(len(colour.elements), colour.formula.program, chains, rng)
        self.kind = "slice step" if self.listed is None else "exact draw from its states"

    def cost(self, chains: int) -> float:
        candidates = self.slicer.tries + 1 if self.listed is None else len(self.listed)
        return self.colour.formula.cost(chains * candidates) + STEP_OVERHEAD

    def __call__(self, state: State, rate: float = 0.0) -> None:
        colour, here = self.colour, self.colour.values(state)
        if self.listed is not None:
            heights = colour.log_density(state, self.listed[:, None, None] + np.zeros(here.shape))
            new = self.listed[(heights + self.rng.gumbel(size=heights.shape)).argmax(0)]
        elif self.is_integer:
            spread = here + self.rng.random(here.shape)
            new = np.floor(self.slicer.step(spread, lambda x: colour.log_density(state, np.floor(x)), rate))
        else:
            new = self.slicer.step(here, lambda x: colour.log_density(state, x), rate)
        state[colour.held] = colour.placed(state, new)

    def is_right(self, log_joint: Callable[[State], Array], state: State) -> bool:
        """Each element's own change, when all move, must add up to the joint change when only some do."""
        colour, moved = self.colour, dict(state)
        self(moved)
        ends = np.stack([colour.values(state), colour.values(moved)])
        some = (self.rng.random(ends[0].shape) < 0.5) | (len(colour.elements) == 1)
        trial = state | {colour.held: colour.placed(state, np.where(some, ends[1], ends[0]))}
        joint = np.stack([log_joint(state), log_joint(trial)])
        return agrees(joint, (colour.log_density(state, ends) * some).sum(-1))
