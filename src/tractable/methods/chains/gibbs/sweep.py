"""A sweep: the best update at hand for each of some variables, one after another."""

from __future__ import annotations

import functools

import numpy as np

from tractable.expressions import Array
from tractable.methods.chains.gibbs.colours import Neighbourhood, addends
from tractable.methods.chains.gibbs.exact import exact_draws
from tractable.methods.chains.gibbs.interweaving import interweavings
from tractable.methods.chains.gibbs.jumping import Jumping
from tractable.methods.chains.gibbs.relabelling import relabellings
from tractable.methods.chains.gibbs.state import ADAPTATION, Unknowns, Update
from tractable.methods.chains.gibbs.steps import ColourStep
from tractable.methods.chains.jumps import jumps_in
from tractable.methods.chains.slicing import Slices
from tractable.methods.findings import MethodFailedError

_JUMP = ", and jumps between modes"


class Sweep:
    def __init__(self, unknowns: Unknowns, points: Array, rng: np.random.Generator) -> None:
        """Every update is checked against the joint density at `points`, where that must be positive."""
        state, variables = unknowns.state(points), list(unknowns.held)
        self.slices_for = functools.cache(lambda size: Slices(size, ADAPTATION))
        draws = exact_draws(unknowns, variables, state, rng)
        kinds = {variable: draw.kind for draw in draws for variable in draw.reduction.removed}
        self.updates: list[Update] = [*draws]
        for variable in (x for x in variables if x not in kinds and unknowns.held[x].size):
            held = unknowns.held[variable]
            if not (terms := addends(unknowns.terms, held)):
                raise MethodFailedError(f"nothing constrains {variable.name}, so its posterior is improper")
            is_integer = variable in unknowns.integers
            steps = [ColourStep(x, is_integer, self.slices_for) for x in Neighbourhood(held, terms).colours()]
            if not all(step.is_right(unknowns.log_joint, state, rng) for step in steps):
                raise MethodFailedError(
                    f"the conditional of {variable.name} disagrees with the joint density"
                )
            self.updates += steps
            kinds[variable] = steps[0].kind + _grouping(sum(step.turns for step in steps), held.size)
        for move in interweavings(unknowns, state, self.slices_for, rng):
            self.updates.append(move)
            kinds[move.scale] += f", and a slice step that rescales {move.effects.name}"
        self.jumps: list[Jumping] = []
        """Moves between modes. They run under NumPy, and so only between runs of several sweeps."""
        for jumps in jumps_in(unknowns.target.sites):
            if all(unknowns.holding[effect].symbols == {effect} for effect in jumps.axes):
                self.jumps.append(Jumping(unknowns, jumps, rng))
                kinds |= {effect: kinds[effect].removesuffix(_JUMP) + _JUMP for effect in jumps.axes}
        for swap in relabellings(unknowns, state, rng):
            self.updates.append(swap)
            kinds[swap.indicators] += ", and a swap of two labels"
        self.kinds = {
            name: "; ".join(dict.fromkeys(kind for x, kind in kinds.items() if x.name == name))
            for name in dict.fromkeys(x.name for x in variables if x in kinds)
        }
        """For each variable's name, the update that it gets."""


def _grouping(groups: int, size: int) -> str:
    if groups == size:
        return ", one element at a time" * (size > 1)
    return ", all elements at once" if groups == 1 else f", in {groups} sets of independent elements"
