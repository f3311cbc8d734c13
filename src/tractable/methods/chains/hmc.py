"""Hamiltonian Monte Carlo on many chains in step, in NumPy, so that nothing is compiled.

The integrator turns the standard normal part of the whitened target exactly, and kicks only for the
remainder (Shahbaba et al. 2014; Casas, Sanz-Serna and Shaw 2022). The nearer the target is to a
Gaussian, the fewer gradients a draw takes, whatever the dimension.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tractable.expressions import Array
from tractable.methods.base import Answer, Goal, Method
from tractable.methods.chains.bends import Bends
from tractable.methods.chains.hamiltonian import DIVERGENT_ENERGY, Sampler, Steps
from tractable.methods.chains.metric import Metric
from tractable.methods.target import Target, finite_or_zero_density

_MOST_LEAPS = 128
_DEVICE_CHAINS = 128
_DEVICE_GAIN = 16  # a plan counts on a GPU to be at least this much faster than a core


@dataclass(frozen=True)
class HMC(Method):
    """Fixed-length Hamiltonian Monte Carlo, with as many chains as fill an array operation."""

    shortens_steps: bool = True
    """Whether to try again after divergences. Other coordinates, if there are any, are a better remedy."""
    vet: Callable[[Array], None] | None = None
    """Sees where the chains are after warm-up, and raises MethodFailedError if it is no use going on."""

    name = "hmc"

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        sampler = _Batched(target, goal, rng)
        if not self.shortens_steps:
            sampler.acceptance_goals = sampler.acceptance_goals[:1]
        points = sampler.warmed_up(*_guided_start(target, sampler.chains, rng))
        if self.vet:
            self.vet(points.reshape(-1, target.dimension))
        return sampler.run(points)


def _guided_start(
    target: Target, chains: int, rng: np.random.Generator
) -> tuple[Array | None, Metric | None]:
    if target.guide is not None:
        points = target.guide.draw(4 * chains, rng)
        log_weights = target.log_density(points) - target.guide.log_density(points)
        if len(typical := points[log_weights > np.median(log_weights) - 1]) >= chains:
            return typical[:chains], Metric.diagonal(*target.guide.moments)
    return None, None


def pilot_run(target: Target, gradients: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Where chains are after a warm-up of about so many gradients, and the log density there."""
    ends = _Batched(target, Goal(patience=2 * gradients * gradient_cost(target)), rng).warmed_up()[:, -1]
    return ends, target.log_density(ends)


def chain_count(target: Target) -> int:
    """Enough to outweigh the cost of a NumPy call; few enough that warming them all up is cheap."""
    if target.device is not None:
        return _DEVICE_CHAINS
    return target.gradient_program.filling_batch(6, 16, 64)


def gradient_cost(target: Target) -> float:
    """Counted nanoseconds for each chain."""
    program = target.gradient_program
    work = program.work if target.device is None else program.work / _DEVICE_GAIN
    return work + 15 * target.dimension + (program.overhead + 30_000) / chain_count(target)


class _Batched(Sampler):
    name, batch = "HMC", 1

    def __init__(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        super().__init__(target, goal, rng)
        self.chains, self.evaluation_cost = chain_count(target), gradient_cost(target)
        self._last: tuple[Array, Array, Array] | None = None
        self.bends = Bends()

    def whitened(self, points: Array) -> Array:
        return super().whitened(self.bends.straightened(points))

    def refit(self, points: Array, gradients: Array) -> None:
        self.bends = Bends.fitted(points, gradients, np.flatnonzero(self.target.is_transformed))
        straight = self.bends.straightened(points)
        super().refit(straight, self.bends.bent(straight).pulled_back(gradients))

    def transitions(self, points: Array, count: int) -> Steps:
        if self._last is None or not np.array_equal(self._last[0], points):
            self._last = points, *self.target.value_and_gradient(points)
        shape = (self.chains, count)
        steps = Steps(
            *(np.empty((*shape, *own)) for own in (points.shape[1:], (), points.shape[1:], (), (), ()))
        )
        plans = [self._plan(points.shape) for _ in range(count)]
        state = self._last

        def run(chains: slice) -> None:
            points, heights, gradients = (part[chains] for part in state)
            with np.errstate(all="ignore"):
                for index, (leaps, sizes, momenta, thresholds) in enumerate(plans):
                    results = self._transition(
                        points, heights, gradients, leaps, sizes[chains], momenta[chains], thresholds[chains]
                    )
                    for field, result in zip(steps, (*results, leaps)):
                        field[chains, index] = result
                    points, heights, gradients = results[:3]

        self.target.gradient_program.in_chunks(run, self.chains, sum(plan[0] for plan in plans))
        self._last = steps.points[:, -1], steps.heights[:, -1], steps.gradients[:, -1]
        return steps

    def _plan(self, shape: tuple[int, ...]) -> tuple[int, Array, Array, Array]:
        """Random lengths keep a chain from circling, and the odd short step frees one that is stuck."""
        rng, duration = self.rng, self.duration * self.rng.uniform(0.75, 1.3)
        leaps = int(np.clip(duration / self.step + rng.random(), 1, _MOST_LEAPS))
        sizes = min(self.step, duration) * np.where(
            rng.random(shape[0]) < 0.05, 0.3, rng.uniform(0.8, 1.2, shape[0])
        )
        return leaps, sizes[:, None], rng.standard_normal(shape), np.log(rng.random(shape[0]))

    def _transition(
        self,
        points: Array,
        heights: Array,
        gradients: Array,
        leaps: int,
        sizes: Array,
        momenta: Array,
        thresholds: Array,
    ) -> tuple[Array, ...]:
        metric, program = self.metric, self.target.gradient_program
        cosines, sines = np.cos(sizes), np.sin(sizes)
        straight = self.bends.straightened(points)
        z, placed = metric.whitened(straight), self.bends.bent(straight)
        energy = 0.5 * np.vecdot(momenta, momenta) - heights - placed.log_jacobian
        momenta = momenta + sizes / 2 * (metric.whitened_gradient(placed.pulled_back(gradients)) + z)
        for leap in range(leaps):
            z, momenta = cosines * z + sines * momenta, cosines * momenta - sines * z
            placed = self.bends.bent(metric.point(z))
            new_heights, new_gradients = program(placed.points)
            momenta += (sizes if leap < leaps - 1 else sizes / 2) * (
                metric.whitened_gradient(placed.pulled_back(new_gradients)) + z
            )
        energy += new_heights + placed.log_jacobian
        gain = finite_or_zero_density(energy - 0.5 * np.vecdot(momenta, momenta))
        accepted = thresholds < gain
        return (
            np.where(accepted[:, None], placed.points, points),
            np.where(accepted, new_heights, heights),
            np.where(accepted[:, None], new_gradients, gradients),
            np.exp(np.minimum(gain, 0)),
            gain < -DIVERGENT_ENERGY,
        )
