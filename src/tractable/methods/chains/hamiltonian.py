"""What both gradient samplers share: their chains, the warm-up and the treatment of divergences."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tractable import native
from tractable.expressions import Array, Symbol
from tractable.expressions.procedures import Assign, For, Shared, Statement, counted_cost
from tractable.methods.base import Answer, Goal, refuse_discrete
from tractable.methods.chains.dynamics import Dynamics, replaced
from tractable.methods.chains.metric import Metric
from tractable.methods.chains.noise_trend import NoiseTrend
from tractable.methods.chains.running import (
    Chains,
    Report,
    chain_count,
    heavy_modes,
    start_points,
    thinned,
    unfinished,
)
from tractable.methods.chains.skew import SkewMap
from tractable.methods.findings import Divergences, MethodFailedError
from tractable.methods.target import Target
from tractable.thresholds import DIVERGENCES, PILOT_SHARE, USUAL_GRADIENTS

Field = TypeVar("Field", Array, Symbol)

_MOST_ROUNDS = 14
_DEVICE_GAIN = 16  # a plan counts on a GPU to be at least this much faster than a core
_LEAP_WORK, _LEAP_OVERHEAD = 15, 60_000  # counted nanoseconds for each dimension, and for NumPy's calls


class Steps(NamedTuple, Generic[Field]):
    """Arrays by chain and transition, or the tables that hold them."""

    points: Field
    log_densities: Field
    gradients: Field
    acceptance: Field
    diverged: Field
    evaluations: Field


def _few(divergences: float, transitions: float) -> bool:
    return divergences <= DIVERGENCES * max(transitions, 2000)


def gradient_cost(target: Target) -> float:
    """Counted nanoseconds for one leap of one chain."""
    program, own = target.gradient_program, _LEAP_WORK * target.dimension
    if native.machine_for([program]):
        return native.cost(program.work + own, program.overhead + _LEAP_OVERHEAD)
    work = program.work if program.is_on_host else program.work / _DEVICE_GAIN
    return work + own + (program.overhead + _LEAP_OVERHEAD) / chain_count(program, Goal())


class Sampler:
    """A subclass supplies the transition."""

    name: str
    acceptance_goals: tuple[float, ...] = (0.9, 0.96, 0.99)
    """Each divergent run is tried again at the next."""

    def __init__(
        self, target: Target, goal: Goal, rng: np.random.Generator, chains: int | None = None
    ) -> None:
        refuse_discrete(target)
        self.target, self.goal, self.rng = target, goal, rng
        self.step, self.duration = 0.5, math.pi / 2
        self.spent, self.tunings = 0.0, 0
        self.chains = chains or chain_count(target.gradient_program, goal)
        self.evaluation_cost = gradient_cost(target)
        self.metric = Metric.diagonal(np.zeros(target.dimension), np.ones(target.dimension))
        self.skew = SkewMap()
        self.trend = NoiseTrend.flat_for(target)
        self.dynamics = Dynamics(target, self.trend)
        self.sizes = Symbol("step size")
        """A table, with one for each chain and transition."""
        kept = self.dynamics.here[3:]
        self.record = Steps(*(Symbol("record", x.shape) for x in kept), *map(Symbol, Steps._fields[3:]))
        self._count, self._is_new = Shared("transitions"), Shared("is new")
        self._last: tuple[Array, Metric] | None = None
        transition, tables = self.transition()
        transition.append(Assign(replaced(self.record[:3], kept)))
        body = [
            For(self._is_new, [self.dynamics.evaluate]),
            For(self._count, transition, [self.sizes, *self.record, *tables]),
        ]
        expected = USUAL_GRADIENTS / self.chains * counted_cost(self.dynamics.leap)
        self.runner = native.runner_for(body, self.chains, rng, expected)

    def transition(self) -> tuple[list[Statement], list[Symbol]]:
        """Statements that move `dynamics.here` and set the last three fields of `record`; their tables."""
        raise NotImplementedError

    def plan(self, count: int) -> None:
        """Fill in `sizes` and the transition's own tables."""
        raise NotImplementedError

    def transitions(self, points: Array, count: int, with_gradients: bool = True) -> Steps[Array]:
        runner, last, self._last = self.runner, self._last, None  # a deadline may leave it in mid-flight
        if is_refitted := last is None or last[1] is not self.metric:
            self.dynamics.set_metric(runner, self.metric, self.skew, self.trend)
        if is_new := last is None or is_refitted or not np.array_equal(last[0], points):
            runner[self.dynamics.here.position] = self.whitened(points)
        runner[self._is_new], runner[self._count] = is_new, count
        runner.reserve(count, *self.record)
        self.plan(count)
        runner.run(count * math.ceil(self.duration / self.step) * self.evaluation_cost)
        is_wanted = [with_gradients or table is not self.record.gradients for table in self.record]
        steps = Steps(
            *(runner[table] if wanted else np.empty(0) for table, wanted in zip(self.record, is_wanted))
        )
        self._last = steps.points[:, -1], self.metric
        self.spent += float(steps.evaluations.max(0).sum()) * self.chains * self.evaluation_cost
        return steps

    def whitened(self, points: Array) -> Array:
        points = self.trend.inverse(points) if self.trend else points
        return np.asarray(self.metric.whitened(self.skew.inverse(points)))

    def refit(self, points: Array, gradients: Array) -> None:
        if self.trend:
            self.trend = trend = NoiseTrend.fitted(points, gradients, self.trend.centre.size)
            points, gradients = trend.inverse(points), trend.pulled_back(points, gradients)
        self.skew = SkewMap.fitted(points, gradients, np.flatnonzero(self.target.is_transformed))
        if self.trend:
            self.skew = self.skew.with_slight_skews(points, gradients, self.trend.centre.size)
        self.metric = self.metric.refitted(
            self.skew.inverse(points), self.skew.pulled_back(points, gradients), self.rng
        )

    def warmed_up(self) -> Array:
        """The last few states of the warm-up, of shape (chains, steps, dimension)."""
        if (proposal := self.target.approximation) is not None:
            points = proposal.draw(4 * self.chains, self.rng)
            log_weights = self.target.log_density(points) - proposal.log_density(points)
            if len(typical := points[log_weights > np.median(log_weights) - 1]) >= self.chains:
                self.metric = Metric.diagonal(*proposal.moments)
                return self._warm_up(typical[: self.chains], self.acceptance_goals[0], is_cold=False)
        points = start_points(self.target, self.chains, self.rng)
        self.metric = self._first_metric(points)
        return self._warm_up(points, self.acceptance_goals[0], is_cold=True)

    def run(self, warm: Array, acceptance_goals: Sequence[float] = acceptance_goals) -> Answer:
        points = warm[:, -1]
        for acceptance in acceptance_goals:
            if acceptance != self.acceptance_goals[0]:
                self.step /= 1.5
                points = self._tune(points, 16, acceptance).points[:, -1]
            answer = self._sample(points)
            has_diverged = any(isinstance(check, Divergences) for check in answer.checks)
            if not has_diverged or self.spent > self.goal.work_budget / 2:
                break
            points = answer.points.reshape(self.chains, -1, self.target.dimension)[:, -1]
        return answer

    def _first_metric(self, points: Array) -> Metric:
        if modes := heavy_modes(self.target):
            return Metric.dense(modes[0].point, modes[0].root)
        gradients = np.nan_to_num(self.target.value_and_gradient(points)[1])
        return Metric.diagonal(points.mean(0), 1 / np.sqrt(1 + np.median(np.abs(gradients), axis=0)))

    def _tune(self, points: Array, count: int, acceptance: float) -> Steps[Array]:
        """Transitions that move the step size towards the given acceptance rate."""
        parts, logs = [], []
        for _ in range(count):
            parts.append(self.transitions(points, 1))
            points = parts[-1].points[:, -1]
            self.goal.offer(functools.partial(unfinished, self.name, parts[-1].points))
            # The rejection rate goes as about the square of the step.
            rejected = 1 - float(parts[-1].acceptance.mean())
            change = np.clip(math.log((1 - acceptance) / max(rejected, 1e-4)) / 2, -1.5, 0.5) - 1.5 * (
                rejected > 0.95
            )
            self.tunings += 1
            self.step = min(self.step * math.exp(change / math.sqrt(self.tunings)), 1.7)
            logs.append(math.log(self.step))
        self.step = math.exp(float(np.mean(logs[len(logs) // 2 :])))
        return Steps(*(np.concatenate(field, axis=1) for field in zip(*parts)))

    def _warm_up(self, points: Array, acceptance: float, is_cold: bool) -> Array:
        """Rounds of growing length, until the log density and the metric have both settled."""
        length, log_density = max(3.0, 48 / self.chains), -math.inf
        enough = min(40 + 2 * self.target.dimension, 300) if is_cold else 60
        for round_ in range(_MOST_ROUNDS):
            self.goal.progress("Warming up", round_ / _MOST_ROUNDS)
            steps = self._tune(points, math.ceil(length), acceptance)
            if round_ and steps.diverged.mean() > 0.9:
                raise MethodFailedError("nearly every transition diverges, however short the step")
            points, healthy = self._restart_stuck_chains(steps)
            late = slice(steps.points.shape[1] // 4, None)
            x, g = (
                field[healthy, late].reshape(-1, self.target.dimension)
                for field in (steps.points, steps.gradients)
            )
            previous, log_density = log_density, float(np.median(steps.log_densities[healthy, late]))
            spreads = [self.whitened(x).std(0)]
            if len(heavy_modes(self.target)) < 2 and steps.acceptance.mean() > 0.1:
                self.refit(x, g)
            spreads.append(self.whitened(x).std(0))
            # While chains are still arriving, their spread overstates how far a transition should go.
            widest = np.sort(np.nan_to_num(spreads[1]))[-3:].mean()
            self.duration = math.pi / 2 * float(np.clip(widest, 1, min(1.5 + round_**2 / 2, 25)))
            moved = np.abs(np.log(spreads[0] / spreads[1])).max() > 0.5
            drifted = abs(log_density - previous) > 1 + float(np.std(steps.log_densities[healthy, late]))
            if (
                len(x) >= enough and not (moved or drifted) and healthy.all()
            ) or self.spent > PILOT_SHARE * self.goal.work_budget:
                break
            length *= 1.35
            self.tunings = 0 if moved or drifted else self.tunings
        return self._tune(points, max(4, 128 // self.chains), acceptance).points

    def _restart_stuck_chains(self, steps: Steps[Array]) -> tuple[Array, Array]:
        """A chain that is stuck, or far below the others, starts again from one of them."""
        points, log_densities = steps.points[:, -1].copy(), steps.log_densities[:, -1]
        healthy = log_densities > np.median(log_densities) - 20 - 8 * math.sqrt(self.target.dimension)
        moving = steps.acceptance.mean(1) > 0.05 * steps.acceptance.mean()
        healthy &= moving | ~(healthy & moving).any()
        points[~healthy] = points[self.rng.choice(np.flatnonzero(healthy), int((~healthy).sum()))]
        return points, healthy

    def _sample(self, points: Array) -> Answer:
        totals = np.zeros(4)

        def advance(points: Array, count: int) -> Array:
            steps = self.transitions(points, count, with_gradients=False)
            totals[:] += (
                steps.diverged.size,
                steps.diverged.sum(),
                steps.acceptance.sum(),
                steps.evaluations.sum(),
            )
            return steps.points

        def report() -> Report:
            transitions, divergences, accepted, evaluations = totals.tolist()
            text = f"{divergences:.0f} of {transitions:,.0f} transitions diverged (limit {DIVERGENCES:.1%})"
            details = {
                "transitions": int(transitions),
                "divergences": int(divergences),
                "acceptance_rate": accepted / max(transitions, 1),
                "step_size": self.step,
                "gradients": int(evaluations),
            }
            return Report([Divergences.unless(_few(divergences, transitions), text)], details)

        cost = self.evaluation_cost * math.ceil(self.duration / self.step)
        return Chains(
            self.name, self.target, thinned(advance), points, self.goal, self.rng, report, cost
        ).run()
