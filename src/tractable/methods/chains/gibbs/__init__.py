"""The Gibbs sampler (Gelman et al., Bayesian Data Analysis, section 11.1).

Each variable in turn is drawn given all the others: exactly where the graph shows its conditional, and
otherwise by slice steps. It needs no gradient, so it serves discrete variables that cannot be summed out.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tractable.expressions import Array
from tractable.methods.base import Answer, Check, Goal, Method, MethodFailedError
from tractable.methods.chains.gibbs.jumping import Jumping
from tractable.methods.chains.gibbs.ridges import Ridge, slow_directions
from tractable.methods.chains.gibbs.start import feasible_points
from tractable.methods.chains.gibbs.state import Unknowns
from tractable.methods.chains.gibbs.sweep import DiscreteUpdates, Sweep
from tractable.methods.chains.running import Chains, Report, check_chains
from tractable.methods.chains.stretching import with_stretches
from tractable.methods.target import Target

__all__ = ["DiscreteUpdates", "Gibbs", "feasible_points"]

_WINDOW = 100  # sweeps
_MOST_WINDOWS = 4


@dataclass(frozen=True)
class Gibbs(Method):
    """Draws each variable from its conditional distribution, given the others.

    `chains` is the number of chains that run side by side, from 2 to 4,096. More of them start from more
    places, and so show poor mixing sooner, but each must warm up. Left out, it is as many as cost little
    more than four, up to 32.
    """

    name = "gibbs"
    chains: int | None = None

    def __post_init__(self) -> None:
        if self.chains is not None:
            check_chains(self.chains)

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        chains = self.chains or target.program.filling_batch(0.25, 4, 32)
        points = feasible_points(target, chains, rng)
        sampler = _Sampler(target, points, rng)
        if 2 * _WINDOW * chains * sampler.sweep.cost > goal.patience:
            raise MethodFailedError("a sweep costs too much, since few elements are independent")
        points = sampler.warm_up(points, goal)
        cost = sampler.sweep.cost + sum(ridge.cost for ridge in sampler.ridges)
        advance, goal = with_stretches(target, sampler.advance, goal, rng)
        return Chains(self.name, target, advance, points, goal, rng, sampler.report, cost).run()


class _Sampler:
    def __init__(self, target: Target, points: Array, rng: np.random.Generator) -> None:
        self.target, self.rng, self.unknowns = target, rng, Unknowns(target)
        with np.errstate(all="ignore"):
            self.sweep = Sweep(self.unknowns, list(self.unknowns.held), points, rng)
        self.ridges: list[Ridge] = []

    def advance(self, points: Array, steps: int, rate: float = 0.0) -> Array:
        """Slices adapt at a rate that falls from `rate`."""
        unknowns, states = self.unknowns, []
        with np.errstate(all="ignore"):
            state = unknowns.state(points)
            for now in (rate / (1 + np.arange(steps) / 20)).tolist():
                self.sweep.update(state, now)
                if self.ridges:
                    points = unknowns.points(state, self.rng)
                    for ridge in self.ridges:
                        points = ridge(points, now)
                    state = unknowns.state(points)
                states.append(dict(state))
            stacked = {held: np.concatenate([state[held] for state in states]) for held in state}
            return unknowns.points(stacked, self.rng).reshape(steps, len(points), -1).swapaxes(0, 1)

    def warm_up(self, points: Array, goal: Goal) -> Array:
        """Until a window shows no new ridge. The first only leaves the start behind."""
        points = self.advance(points, _WINDOW, rate=2.0)[:, -1]
        for window in range(1, _MOST_WINDOWS + 1):
            goal.progress("Warming up", window / (_MOST_WINDOWS + 1))
            states = self.advance(points, _WINDOW, rate=1.0 if self.ridges else 0.5)
            points, useful = states[:, -1], [ridge for ridge in self.ridges if ridge.is_useful]
            self.ridges, is_last = useful, window == _MOST_WINDOWS or len(useful) < len(self.ridges)
            if is_last or self.target.dimension == 1 or not len(directions := slow_directions(states)):
                break
            self.ridges += [Ridge(self.target, direction, len(points), self.rng) for direction in directions]
        return points

    def report(self) -> Report:
        return Report(
            [Check(True, "each conditional agrees with the joint density")],
            {
                "updates": self.sweep.kinds,
                "jumps": any(isinstance(update, Jumping) for update in self.sweep.updates),
                "ridges": np.array([ridge.direction for ridge in self.ridges]),
            },
        )
