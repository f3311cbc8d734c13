"""Hamiltonian Monte Carlo (Duane et al. 1987; Neal 2011), with trajectories of random length.

Each is about a quarter turn of the whitened target, after which a normal has forgotten its start. All chains
take the same number of steps, so that no lane waits for another.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Symbol
from tractable.expressions.procedures import Assign, Draw, For, Shared, Statement
from tractable.methods.base import Answer, Goal, Method
from tractable.methods.chains.dynamics import DIVERGENT_ENERGY, replaced
from tractable.methods.chains.hamiltonian import Sampler, gradient_cost
from tractable.methods.target import Target
from tractable.thresholds import PILOT_SHARE

_MOST_LEAPS = 128


@dataclass(frozen=True)
class HMC(Method):
    """Hamiltonian Monte Carlo with trajectories of random length, a low-rank metric and a short warm-up."""

    name = "hmc"

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        sampler = FixedLength(target, goal, rng)
        return sampler.run(sampler.warmed_up())


def pilot_run(target: Target, gradients: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Where chains are after a warm-up of about so many gradients, and the log density there."""
    sampler = FixedLength(target, Goal(work_budget=gradients * gradient_cost(target) / PILOT_SHARE), rng)
    ends = sampler.warmed_up().reshape(-1, target.dimension)
    return ends, target.log_density(ends)


class FixedLength(Sampler):
    name = "HMC"

    def transition(self) -> tuple[list[Statement], list[Symbol]]:
        dynamics, record, self._leaps = self.dynamics, self.record, Shared("leaps")
        here, start, before, chance = (
            dynamics.here,
            dynamics.here.another(),
            Symbol("before"),
            Symbol("chance"),
        )
        gain = dynamics.gain_over(before)
        outcome = {
            record.acceptance: ex.exp(ex.minimum(gain, 0)),
            record.diverged: gain < -DIVERGENT_ENERGY,
            record.evaluations: self._leaps,
        }
        return [
            Draw(dynamics.momentum, "normal"),
            Draw(chance, "uniform"),
            Assign(replaced(start, here) | dynamics.with_step(self.sizes) | {before: dynamics.log_joint}),
            For(self._leaps, dynamics.leap),
            Assign(replaced(here, start, ~(ex.log(chance) < gain)) | outcome),
        ], [self._leaps]

    def plan(self, count: int) -> None:
        """Random lengths keep a chain from circling, and the odd short step frees one that is stuck."""
        rng, shape = self.rng, (self.chains, count)
        durations = self.duration * rng.uniform(0.75, 1.3, count)
        self.runner[self._leaps] = np.clip(
            np.floor(durations / self.step + rng.random(count)), 1, _MOST_LEAPS
        )
        shares = np.where(rng.random(shape) < 0.05, 0.3, rng.uniform(0.8, 1.2, shape))
        self.runner[self.sizes] = np.minimum(self.step, durations) * shares
