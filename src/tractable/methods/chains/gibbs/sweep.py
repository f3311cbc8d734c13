"""A sweep: the best update at hand for each of some variables, one after another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable.expressions import Array, Symbol
from tractable.graph.coordinates import support_of
from tractable.methods.base import MethodFailedError
from tractable.methods.chains.gibbs.colours import Neighbourhood, addends
from tractable.methods.chains.gibbs.exact import ExactDraw, exact_draws
from tractable.methods.chains.gibbs.interweaving import Interweaving, interweavings
from tractable.methods.chains.gibbs.jumping import Jumping
from tractable.methods.chains.gibbs.relabelling import Relabelling, relabellings
from tractable.methods.chains.gibbs.state import State, Unknowns
from tractable.methods.chains.gibbs.steps import ColourStep
from tractable.methods.chains.jumps import jumps_in
from tractable.methods.target import Target

_JUMP = ", and jumps between modes"


class Sweep:
    def __init__(
        self, unknowns: Unknowns, variables: Sequence[Symbol], points: Array, rng: np.random.Generator
    ) -> None:
        """Every update is checked against the joint density at `points`, where that must be positive."""
        state, chains = unknowns.state(points), len(points)
        draws = exact_draws(unknowns, variables, state, rng)
        kinds = {variable: draw.kind for draw in draws for variable in draw.reduction.removed}
        self.updates: list[ExactDraw | ColourStep | Interweaving | Jumping | Relabelling] = [*draws]
        for variable in (x for x in variables if x not in kinds and unknowns.held[x].size):
            held = unknowns.held[variable]
            if not (terms := addends(unknowns.terms, held)):
                raise MethodFailedError(f"nothing constrains {variable.name}, so its posterior is improper")
            is_integer = variable in unknowns.integers
            steps = [ColourStep(x, is_integer, chains, rng) for x in Neighbourhood(held, terms).colours()]
            if not all(step.is_right(unknowns.log_joint, state) for step in steps):
                raise MethodFailedError(
                    f"the conditional of {variable.name} disagrees with the joint density"
                )
            self.updates += steps
            kinds[variable] = steps[0].kind + _grouping(len(steps), held.size)
        if len(variables) == len(unknowns.held):
            for move in interweavings(unknowns, state, rng):
                self.updates.append(move)
                kinds[move.scale] += f", and a slice step that rescales {move.effects.name}"
            for jumps in jumps_in(unknowns.target.sites):
                if all(unknowns.holding[effect].symbols == {effect} for effect in jumps.axes):
                    self.updates.append(Jumping(unknowns, jumps, rng))
                    kinds |= {effect: kinds[effect].removesuffix(_JUMP) + _JUMP for effect in jumps.axes}
            for swap in relabellings(unknowns, state, rng):
                self.updates.append(swap)
                kinds[swap.indicators] += ", and a swap of two labels"
        self.cost = sum(update.cost(chains) for update in self.updates) / chains
        """Counted nanoseconds for each chain."""
        self.kinds = {
            name: "; ".join(dict.fromkeys(kind for x, kind in kinds.items() if x.name == name))
            for name in dict.fromkeys(x.name for x in variables if x in kinds)
        }
        """For each variable's name, the update that it gets."""

    def update(self, state: State, rate: float = 0.0) -> None:
        for update in self.updates:
            update(state, rate)


def _grouping(groups: int, size: int) -> str:
    if groups == size:
        return ", one element at a time" * (size > 1)
    return ", all elements at once" if groups == 1 else f", in {groups} sets of independent elements"


class DiscreteUpdates(Sweep):
    """A sweep over the discrete variables alone, to alternate with a kernel for the continuous ones."""

    def __init__(self, target: Target, points: Array, rng: np.random.Generator) -> None:
        self.unknowns, self.rng = Unknowns(target), rng
        discrete = [variable for variable, site in self.unknowns.sites.items() if support_of(site).discrete]
        with np.errstate(all="ignore"):
            super().__init__(self.unknowns, discrete, points, rng)

    def __call__(self, points: Array, rate: float = 0.0) -> Array:
        """New points, at which each continuous variable has the value that it had.

        In warm-up, let `rate` fall from about 1 to 0.1 to tune the slices. Afterwards it must be zero.
        """
        with np.errstate(all="ignore"):
            state = self.unknowns.state(points)
            self.update(state, rate)
            return self.unknowns.points(state, self.rng)
