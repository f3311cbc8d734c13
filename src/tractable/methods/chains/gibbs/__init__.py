"""The Gibbs sampler (Gelman et al., Bayesian Data Analysis, section 11.1).

Each variable in turn is drawn given all the others: exactly where the graph shows its conditional, and
otherwise by slice steps. It needs no gradient, so it serves discrete variables that cannot be summed out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tractable import native
from tractable.expressions import Array, Symbol
from tractable.expressions.procedures import Assign, For, Shared, Statement, Subroutine
from tractable.methods.base import Answer, Goal, Method
from tractable.methods.chains.gibbs.relabelling import Relabelling
from tractable.methods.chains.gibbs.ridges import Ridges, slow_directions
from tractable.methods.chains.gibbs.start import feasible_points
from tractable.methods.chains.gibbs.state import ADAPTATION, State, Unknowns
from tractable.methods.chains.gibbs.sweep import Sweep
from tractable.methods.chains.running import Chains, Report, chain_count, check_chains
from tractable.methods.chains.slicing import pooled
from tractable.methods.findings import Check, MethodFailedError
from tractable.methods.target import Target

_WINDOW = 100  # sweeps
_MOST_WINDOWS = 4
_USUAL_SWEEPS = 1000
MOST_BETWEEN_JUMPS = 16  # sweeps


@dataclass(frozen=True)
class Gibbs(Method):
    """Draws each variable from its conditional distribution, given the others.

    `chains` is the number of chains that run side by side, from 2 to 4,096. More of them start from more
    places, and so show poor mixing sooner, but each must warm up. Left out, it is 16, or more for a
    large `ess`.
    """

    name = "gibbs"
    chains: int | None = None

    def __post_init__(self) -> None:
        if self.chains is not None:
            check_chains(self.chains)

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        chains = self.chains or chain_count(target.program, goal)
        points = feasible_points(target, chains, rng)
        sampler = _Sampler(target, points, rng)
        if 2 * _WINDOW * chains * sampler.cost > goal.work_budget / 2:
            raise MethodFailedError("a sweep costs too much, since few elements are independent")
        points = sampler.warm_up(points, goal)
        return Chains(
            self.name,
            target,
            sampler.advance,
            points,
            goal,
            rng,
            sampler.report,
            sampler.cost,
            is_nested=self.chains is None,
            swaps_labels=any(isinstance(update, Relabelling) for update in sampler.sweep.updates),
        ).run()


class _Sampler:
    def __init__(self, target: Target, points: Array, rng: np.random.Generator) -> None:
        self.target, self.rng, self.chains, self.unknowns = target, rng, len(points), Unknowns(target)
        with np.errstate(all="ignore"):
            self.sweep = Sweep(self.unknowns, points, rng)
        self.ridges = Ridges(self.unknowns, self.sweep.slices_for(1))
        self._count, self._thinning, self._rates = Shared("draws"), Shared("thinning"), Shared("rates")
        self._points, to_coordinates = Symbol("points", points.shape[1:]), Subroutine(self.unknowns.exit)
        updates: list[Statement] = [x for update in self.sweep.updates for x in update.statements]
        sweep: list[Statement] = [
            *updates,
            For(self.ridges.has_any, [to_coordinates, *self.ridges.statements]),
        ]
        draw: list[Statement] = [
            Assign({ADAPTATION: self._rates}),
            For(self._thinning, sweep),
            to_coordinates,
            Assign({self._points: target.coordinates.free}),
        ]
        self._sweep_cost = np.sum([update.cost for update in self.sweep.updates], axis=0)
        self.runner = native.runner_for(
            [For(self._count, draw, [self._rates, self._points])],
            self.chains,
            rng,
            _USUAL_SWEEPS * self._sweep_cost,
        )
        for update in self.sweep.updates:
            update.hand_to(self.runner, self.chains)
        self.ridges.hand_to(self.runner, self.chains)
        jump_cost = sum(jump.cost(self.chains) for jump in self.sweep.jumps) / self.chains
        most = 1 if target.has_rare_modes else MOST_BETWEEN_JUMPS
        self._between_jumps = min(math.ceil(jump_cost / self._cost_without_jumps), most)
        self._jump_cost, self._since_jumps = jump_cost / max(self._between_jumps, 1), 0
        self._last = np.empty(0)

    @property
    def _cost_without_jumps(self) -> float:
        return self.runner.cost(*self._sweep_cost + len(self.ridges.directions) * self.ridges.cost_of_one)

    @property
    def cost(self) -> float:
        """Counted nanoseconds for one sweep of one chain."""
        return self._cost_without_jumps + self._jump_cost

    def advance(self, points: Array, steps: int, thinning: int = 1, rate: float = 0.0) -> Array:
        """Slices adapt at a rate that falls from `rate`."""
        if self.sweep.jumps and thinning > 1:  # they come between any two sweeps
            return self.advance(points, steps * thinning)[:, thinning - 1 :: thinning]
        self.runner[self._thinning] = thinning
        runner, rates, parts = self.runner, rate / (1 + np.arange(steps) / 20), []
        if not np.array_equal(points, self._last):
            self._hold(self.unknowns.state(points))
        self._last = np.empty(0)  # a deadline may leave the runner in mid-sweep
        while len(rates):
            if self.sweep.jumps and self._since_jumps == self._between_jumps:
                self._jump()
            count = (
                min(len(rates), self._between_jumps - self._since_jumps) if self.sweep.jumps else len(rates)
            )
            runner[self._count], runner[self._rates], rates = count, rates[:count], rates[count:]
            runner.reserve(count, self._points)
            runner.run(count * thinning * self._cost_without_jumps)
            parts.append(runner[self._points])
            self._since_jumps += count
        self._last = parts[-1][:, -1]
        return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]

    def _hold(self, state: State) -> None:
        for held, values in state.items():
            self.runner[held] = values

    @np.errstate(all="ignore")
    def _jump(self) -> None:
        state = {held: self.runner[held] for held in self.unknowns.held.values()}
        for jump in self.sweep.jumps:
            jump(state)
        self._hold(state)
        self._since_jumps = 0

    def warm_up(self, points: Array, goal: Goal) -> Array:
        """Until a window shows no new ridge. The first only leaves the start behind."""
        points, ridges = self.advance(points, _WINDOW, rate=2.0)[:, -1], self.ridges
        for window in range(1, _MOST_WINDOWS + 1):
            goal.progress("Warming up", window / (_MOST_WINDOWS + 1))
            states = self.advance(points, _WINDOW, rate=1.0 if len(ridges.directions) else 0.5)
            points = states[:, -1]
            is_last = (
                ridges.drop_useless(self.runner) or window == _MOST_WINDOWS or self.target.dimension == 1
            )
            ridges.add(directions := points[:0] if is_last else slow_directions(states))
            ridges.hand_to(self.runner, self.chains)
            if not len(directions):
                break
        for update in self.sweep.updates:
            update.widths = {symbol: pooled(self.runner[symbol]) for symbol in update.widths}
            update.hand_to(self.runner, self.chains)
        return points

    def report(self) -> Report:
        jumps = [jump.jumps for jump in self.sweep.jumps]
        return Report(
            [Check("each conditional agrees with the joint density")],
            {
                "updates": self.sweep.kinds,
                "jumps": bool(jumps),
                "ridges": self.ridges.directions,
            },
            frozenset(effect.name for factor in jumps for effect in factor.axes),
        )
