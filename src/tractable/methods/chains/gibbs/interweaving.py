"""A second step for the scale of normal effects, which carries the effects along (Yu and Meng 2011).

Small effects pin their scale down, and a small scale pins them: alone, each update sticks in that funnel.
With the standardised effects held still instead, the scale moves freely just there.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Array, Symbol
from tractable.methods.chains.gibbs.colours import Neighbourhood, addends
from tractable.methods.chains.gibbs.state import Formula, State, Unknowns
from tractable.methods.chains.gibbs.steps import ColourStep

_MOST_SCALES = 8  # elements of one variable


class Interweaving:
    def __init__(
        self, unknowns: Unknowns, effects: Symbol, scale: Symbol, chains: int, rng: np.random.Generator
    ) -> None:
        family = unknowns.sites[effects].distribution
        assert isinstance(family, dist.Normal)
        self.unknowns, self.effects, self.scale = unknowns, effects, scale
        self.held, self.noise = unknowns.held[effects], Symbol("noise", (effects.size,))
        loc, sd = (
            ex.ravel(ex.broadcast(x, effects.shape)) for x in unknowns.express([family.loc, family.scale])
        )
        self._standardised, self._restored = (
            Formula([(self.held - loc) / sd]),
            Formula([loc + sd * self.noise]),
        )
        self._log_jacobian = Formula([ex.sum_over(ex.log(sd))])
        terms = ex.substitute([*unknowns.terms, ex.log(sd)], {self.held: loc + sd * self.noise})
        around = Neighbourhood(unknowns.held[scale], addends(terms, unknowns.held[scale]))
        self.steps = [ColourStep(colour, False, chains, rng) for colour in around.colours()]

    def cost(self, chains: int) -> float:
        return sum(step.cost(chains) for step in self.steps)

    def __call__(self, state: State, rate: float = 0.0) -> None:
        (state[self.noise],) = self._standardised(state)
        for step in self.steps:
            step(state, rate)
        (state[self.held],) = self._restored(state)
        del state[self.noise]

    def is_right(self, state: State) -> bool:
        def log_joint(state: State) -> Array:
            state = state | {self.held: self._restored(state)[0]}
            return self.unknowns.log_joint(state) + self._log_jacobian(state)[0]  # type: ignore[no-any-return]

        return all(
            step.is_right(log_joint, state | {self.noise: self._standardised(state)[0]})
            for step in self.steps
        )


def interweavings(unknowns: Unknowns, state: State, rng: np.random.Generator) -> Iterator[Interweaving]:
    for effects, site in unknowns.sites.items():
        if site.is_latent and isinstance(site.distribution, dist.Normal) and effects not in site.parents:
            for scale in ex.in_order(site.distribution.scale.symbols - unknowns.integers):
                if scale.size <= min(_MOST_SCALES, effects.size / 2):
                    move = Interweaving(unknowns, effects, scale, len(state[unknowns.held[scale]]), rng)
                    if move.is_right(state):
                        yield move
