"""Steps that need only a conditional log density: a slice step, or a draw from a short list of states."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.procedures import Assign, Draw, For, Shared, Statement, counted_cost, hoisted
from tractable.methods.chains.gibbs.colours import Colour
from tractable.methods.chains.gibbs.state import State, Update, agrees
from tractable.methods.chains.slicing import FIRST_WIDTH, USUAL_TRIES, Slices

_MOST_LISTED = 12
_VERIFIED_TURNS = 3


class ColourStep(Update):
    """Moves the elements of one colour: all at once if they are independent, and else one after another."""

    def __init__(self, colour: Colour, is_integer: bool, slices_for: Callable[[int], Slices]) -> None:
        self.colour, held, size = colour, colour.held, colour.log_density.size
        low, high = held.bounds
        self.turns, self._count = len(colour.elements) // size, Shared("elements")
        self.given = {self._count: np.array(self.turns), colour.turn: colour.elements}
        here, candidate = Symbol("here", (size,)), Symbol("candidate", (size,))
        preparation, (log_density,) = hoisted([colour.log_density], held)
        place = Assign({held: colour.placed(candidate)})
        if is_integer and high - low < _MOST_LISTED:
            self.kind, tables = "exact draw from its states", []
            body = self._from_list(np.arange(low, high + 1), here, candidate, place, log_density)
        else:
            self.kind, tables = "slice step", [Symbol("widths", (size,))]
            self.widths = {tables[0]: np.full((self.turns, size), FIRST_WIDTH)}
            slices, jitter = slices_for(size), Symbol("jitter", (size,))
            # An integer is the floor of a point that is spread evenly over its unit.
            reached = Assign(
                {candidate: ex.floor(here + slices.offset) if is_integer else here + slices.offset}
            )
            body = [
                *[Draw(jitter, "uniform")] * is_integer,
                Assign({here: colour.values + jitter if is_integer else colour.values}),
                *slices.step(
                    tables[0],
                    [
                        reached,
                        place,
                        Assign({slices.log_density: ex.guard(colour.is_allowed(candidate), log_density)}),
                    ],
                ),
                reached,
                place,
            ]
        self.statements = [*preparation, For(self._count, body, [colour.turn, *tables])]
        self.cost = counted_cost(preparation) + self.turns * counted_cost(body, USUAL_TRIES)

    def _from_list(
        self, states: Array, best: Symbol, candidate: Symbol, place: Assign, log_density: Node
    ) -> list[Statement]:
        """The state whose log density is highest once each has Gumbel noise added."""
        state, top, chance = Shared("state"), Symbol("top", best.shape), Symbol("chance", best.shape)
        self.given[state] = states
        score = log_density - ex.log(-ex.log(chance))
        is_better = (score > top) & (score < math.inf)
        one: list[Statement] = [
            Assign({candidate: state}),
            place,
            Draw(chance, "uniform"),
            Assign({best: ex.where(is_better, candidate, best), top: ex.where(is_better, score, top)}),
        ]
        start = Assign({best: self.colour.values, top: -math.inf})
        return [start, For(len(states), one, [state]), Assign({candidate: best}), place]

    def is_right(self, log_joint: Callable[[State], Array], state: State, rng: np.random.Generator) -> bool:
        """Each element's own change, when all move, must add up to the joint change when only some do."""
        colour, held = self.colour, self.colour.held
        moved = state | {
            held: self.tried(state | {self._count: np.array(min(self.turns, _VERIFIED_TURNS))}, rng)[held]
        }
        some = (rng.random((len(state[held]), colour.log_density.size)) < 0.5) | (
            colour.log_density.size == 1
        )
        mixed = np.array(state[held])
        mixed[:, colour.elements] = np.where(some, moved[held][:, colour.elements], mixed[:, colour.elements])
        joint = np.stack([log_joint(state), log_joint(state | {held: mixed})])
        return agrees(joint, np.stack([(colour.formula(x)[0] * some).sum(-1) for x in (state, moved)]))
