"""A second step for the scale of normal effects, which carries the effects along (Yu and Meng 2011).

Small effects pin their scale down, and a small scale pins them: alone, each update sticks in that funnel.
With the standardised effects held still instead, the scale moves freely just there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Array, Symbol
from tractable.expressions.procedures import Assign
from tractable.methods.chains.gibbs.colours import Neighbourhood, addends
from tractable.methods.chains.gibbs.state import Formula, State, Unknowns, Update
from tractable.methods.chains.gibbs.steps import ColourStep
from tractable.methods.chains.slicing import Slices

_MOST_SCALES = 8  # elements of one variable


class Interweaving(Update):
    def __init__(
        self, unknowns: Unknowns, effects: Symbol, scale: Symbol, slices_for: Callable[[int], Slices]
    ) -> None:
        family = unknowns.sites[effects].distribution
        assert isinstance(family, dist.Normal)
        self.unknowns, self.effects, self.scale = unknowns, effects, scale
        self.held, self.noise = unknowns.held[effects], Symbol("noise", (effects.size,))
        loc, sd = (
            ex.ravel(ex.broadcast(x, effects.shape)) for x in unknowns.express([family.loc, family.scale])
        )
        standardised, restored = (self.held - loc) / sd, loc + sd * self.noise
        self._standardised, self._restored = (
            Formula([standardised]),
            Formula([restored, ex.sum_over(ex.log(sd))]),
        )
        terms = ex.substitute([*unknowns.terms, ex.log(sd)], {self.held: restored})
        around = Neighbourhood(unknowns.held[scale], addends(terms, unknowns.held[scale]))
        self.steps = [ColourStep(colour, False, slices_for) for colour in around.colours()]
        moves = (statement for step in self.steps for statement in step.statements)
        self.statements = [Assign({self.noise: standardised}), *moves, Assign({self.held: restored})]
        self.cost = np.sum([step.cost for step in self.steps], axis=0)
        self.given = {symbol: x for step in self.steps for symbol, x in step.given.items()}
        self.widths = {symbol: x for step in self.steps for symbol, x in step.widths.items()}

    def is_right(self, state: State, rng: np.random.Generator) -> bool:
        def log_joint(state: State) -> Array:
            effects, log_jacobian = self._restored(state)
            return np.asarray(self.unknowns.log_joint(state | {self.held: effects}) + log_jacobian)

        standardised = state | {self.noise: self._standardised(state)[0]}
        return all(step.is_right(log_joint, standardised, rng) for step in self.steps)


def interweavings(
    unknowns: Unknowns, state: State, slices_for: Callable[[int], Slices], rng: np.random.Generator
) -> Iterator[Interweaving]:
    for effects, site in unknowns.sites.items():
        if site.is_latent and isinstance(site.distribution, dist.Normal) and effects not in site.parents:
            for scale in ex.in_order(site.distribution.scale.symbols - unknowns.integers):
                if scale.size <= min(_MOST_SCALES, effects.size / 2):
                    move = Interweaving(unknowns, effects, scale, slices_for)
                    if move.is_right(state, rng):
                        yield move
