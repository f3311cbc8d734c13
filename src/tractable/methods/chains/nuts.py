"""The No-U-Turn sampler of Hoffman and Gelman (2014), with Betancourt's (2017) multinomial choice of a state.

A trajectory doubles until its ends, or those of any half, quarter and so on, approach each other. The tree is
built without recursion: the first state of every subtree is kept until its last is reached (Phan, Pradhan and
Jankowiak 2019). All chains are at the same leaf, and one that has finished stands still.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Node, Symbol
from tractable.expressions.procedures import Assign, Draw, For, Shared, Statement, While
from tractable.methods.base import Answer, Goal, Method
from tractable.methods.chains.dynamics import DIVERGENT_ENERGY, replaced
from tractable.methods.chains.hamiltonian import Sampler
from tractable.methods.target import Target

_DEEPEST = 10  # doublings


@dataclass(frozen=True)
class NUTS(Method):
    """The No-U-Turn sampler, with a low-rank metric and a short warm-up."""

    name = "nuts"

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        sampler = NoUTurn(target, goal, rng)
        return sampler.run(sampler.warmed_up())


def _move_apart(first: Sequence[Node], last: Sequence[Node]) -> Node:
    (start, start_momentum), (end, end_momentum) = first, last
    return (ex.sum_over((end - start) * start_momentum) > 0) & (ex.sum_over((end - start) * end_momentum) > 0)


class NoUTurn(Sampler):
    name = "NUTS"

    def __init__(
        self, target: Target, goal: Goal, rng: np.random.Generator, chains: int | None = None
    ) -> None:
        self._begun, self._ended = Shared("subtrees that begin"), Shared("subtrees that end")
        self._firsts = [Symbol(name, (target.dimension,)) for name in ("first position", "first momentum")]
        super().__init__(target, goal, rng, chains)
        # Leaf n begins a subtree for each factor 2 in n, and ends one for each in n + 1.
        leaves = np.arange(1, 2 ** (_DEEPEST - 1) + 1)
        twos = np.log2(leaves & -leaves)
        self.runner[self._begun], self.runner[self._ended] = np.append(_DEEPEST, twos[:-1]), twos
        self.runner.reserve(_DEEPEST, *self._firsts)

    def transition(self) -> tuple[list[Statement], list[Symbol]]:
        """Time always runs forwards from `here`. To go backwards, the two ends change places."""
        dynamics, record, here = self.dynamics, self.record, self.dynamics.here
        chosen, candidate = here.another(), here.another()
        near = here.position, dynamics.momentum, here.force
        far = [Symbol("far end", symbol.shape) for symbol in near]  # its momentum points outwards too
        before, weight, new_weight, growing, leaves = (
            Symbol(name) for name in ("before", "log weight", "new log weight", "growing", "leaves")
        )
        chance, gain, is_growing = Symbol("chance"), dynamics.gain_over(before), growing > 0
        draw, grown_weight = Draw(chance, "uniform"), ex.logaddexp(new_weight, gain)
        leaf: list[Statement] = [
            *dynamics.leap,
            draw,
            Assign(
                replaced(candidate, here, ex.log(chance) < gain - grown_weight)
                | {
                    new_weight: grown_weight,
                    growing: is_growing & (gain >= -DIVERGENT_ENERGY),
                    record.diverged: record.diverged + (is_growing & (gain < -DIVERGENT_ENERGY)),
                    record.acceptance: record.acceptance + growing * ex.exp(ex.minimum(gain, 0)),
                    record.evaluations: record.evaluations + growing,
                }
            ),
            For(self._begun, [Assign(replaced(self._firsts, near[:2]))], self._firsts),
            For(
                self._ended,
                [Assign({growing: is_growing & _move_apart(self._firsts, near[:2])})],
                self._firsts,
            ),
        ]
        goes_on = _move_apart((far[0], -far[1]), near[:2]) & (leaves < 2 ** (_DEEPEST - 1))
        doubling: list[Statement] = [
            draw,
            Assign(
                replaced([*near, *far], [*far, *near], chance < 0.5)
                | dynamics.with_step(growing * self.sizes)
                | {new_weight: -math.inf}
            ),
            For(leaves, leaf, [self._begun, self._ended]),
            draw,
            Assign(
                replaced(chosen, candidate, is_growing & (ex.log(chance) < new_weight - weight))
                | {
                    weight: ex.logaddexp(weight, new_weight),
                    growing: is_growing & goes_on,
                    leaves: 2 * leaves,
                }
            ),
        ]
        return [
            Draw(dynamics.momentum, "normal"),
            Assign(
                replaced([*chosen, *candidate, *far], [*here, *here, near[0], -near[1], near[2]])
                | replaced([record.acceptance, record.diverged, record.evaluations], [0, 0, 0])
                | {before: dynamics.log_joint, weight: 0, growing: 1, leaves: 1}
            ),
            While(growing, doubling),
            Assign(replaced(here, chosen) | {record.acceptance: record.acceptance / record.evaluations}),
        ], []

    def plan(self, count: int) -> None:
        """With one step size, a trajectory can go round and round and never be seen to turn."""
        self.runner[self.sizes] = self.step * self.rng.uniform(0.8, 1.2, (self.chains, count))
