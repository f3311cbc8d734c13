"""Collapsed Gibbs sampling for large crossed effects, whose joint factorisation would fill in.

Each step integrates out one factor's effects together with all the small Gaussian variables, moves the
hyperparameters, and draws those effects back (Papaspiliopoulos, Roberts and Zanella 2020). A sweep
costs time linear in the number of observed pairs of levels.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.expressions import Array, Symbol
from tractable.graph import variables
from tractable.methods.base import EVIDENCE_ERROR, Answer, Estimate, Goal, Method
from tractable.methods.chains.bridge import bridge
from tractable.methods.chains.running import Chains, Report, thinned
from tractable.methods.findings import Check, MethodFailedError
from tractable.methods.modes import Mode, climb
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.target import Target, finite_or_zero_density
from tractable.methods.weighting.importance import Sample
from tractable.reductions import Marginalisation, ReducedModel

_CHAINS, _GROUPS = 16, 4
_SEARCHES, _TUNING_SWEEPS = 5, (4, 6, 8)
_TRIES = 2
_MOST_EVIDENCE_WORK = 1e9  # counted nanoseconds for one point of the fully integrated density


@dataclass(frozen=True)
class CollapsedGibbs(Method):
    name = "collapsed Gibbs"
    blocks: Sequence[Marginalisation]
    """Between them they remove every effect."""
    whole: Callable[[float], Marginalisation | None]
    """Removes all effects at once, if that takes at most the given work. Only the evidence needs it."""

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        is_hyper = ~_coordinates_of({symbol for block in self.blocks for symbol in block.removed}, target)
        steps = [_Step(target, block, is_hyper) for block in self.blocks]
        point, proposal = np.zeros((1, target.dimension)), None
        for step in steps:  # effects that are all zero would leave their scale without a mode
            step.draw_effects(point, rng)
        for _ in range(_SEARCHES if is_hyper.any() else 0):
            for step in steps:
                mode = step.best_hyperparameters(point[0])
                point[:, is_hyper] = mode.point
                step.draw_effects(point, rng)
            proposal = TMixture([Component(1, mode.point, 1.4 * mode.root)])
        points, cost = np.repeat(point, _CHAINS, axis=0), sum(step.cost for step in steps)

        def advance(points: Array, count: int) -> Array:
            states = np.empty((len(points), count, target.dimension))

            def run(group: tuple[int, np.random.Generator]) -> None:
                chains, own_rng = slice(group[0], None, _GROUPS), group[1]
                current = points[chains].copy()
                with np.errstate(all="ignore"):
                    for sweep in range(count):
                        for step in steps:
                            if proposal is not None:
                                step.move_hyperparameters(current, proposal, own_rng)
                            step.draw_effects(current, own_rng)
                        states[chains, sweep] = current

            runtime.count_work(count * len(points) * cost)
            runtime.in_parallel(run, list(enumerate(rng.spawn(_GROUPS))))
            return states

        for round_, count in enumerate(_TUNING_SWEEPS):
            goal.progress("Warming up", round_ / len(_TUNING_SWEEPS))
            states = advance(points, count)
            points = states[:, -1]
            if proposal is not None:
                proposal = _fitted(states[:, 1:, is_hyper], 1.25, proposal.components[0].root)
        gap = max(step.verify(points[:2]) for step in steps)
        check = Check(f"each collapsed density agrees with the model as written, to {gap:.0e} in logs")
        answer = Chains(
            self.name, target, thinned(advance), points, goal, rng, lambda: Report([check]), cost
        ).run()
        return self._with_evidence(answer, target, is_hyper, rng)

    def _with_evidence(
        self, answer: Answer, target: Target, is_hyper: Array, rng: np.random.Generator
    ) -> Answer:
        def evidence() -> Estimate:
            if (whole := self.whole(_MOST_EVIDENCE_WORK)) is None:
                return bridge(target, answer, rng)
            reduced = Target(whole.sites, np.random.SeedSequence(0))
            if not reduced.dimension:
                return Estimate(float(reduced.log_density(np.empty((1, 0)))[0]), 0.0)
            proposal = _fitted(answer.points[:, is_hyper], 1.0)
            sample = Sample.drawn(reduced, proposal, 100, rng)
            while sample.evidence.error > EVIDENCE_ERROR and len(sample.points) < 2000:
                sample = sample.joined(Sample.drawn(reduced, proposal, 30, rng))
            return sample.evidence

        def extend(factor: float) -> Answer:
            assert answer.extend is not None
            return self._with_evidence(answer.extend(factor), target, is_hyper, rng)

        return replace(answer, evidence=evidence, extend=extend)


def _coordinates_of(symbols: Container[Symbol], target: Target) -> Array:
    return np.repeat([v in symbols for v in target.coordinates.values], target.coordinates.sizes)


def _fitted(draws: Array, inflation: float, previous: Array | None = None) -> TMixture:
    draws = draws.reshape(-1, draws.shape[-1])
    covariance = np.atleast_2d(np.cov(draws.T)) * inflation**2
    if previous is not None:
        covariance = 0.8 * covariance + 0.2 * previous @ previous.T
    return TMixture([Component(1, draws.mean(0), np.linalg.cholesky(covariance))])


class _Step:
    """One block's collapsed density and conditional draw, as functions of the target's coordinates."""

    def __init__(self, target: Target, block: Marginalisation, is_hyper: Array) -> None:
        self.target, self.block, self.is_hyper = target, block, is_hyper
        self.reduced = Target(block.sites, np.random.SeedSequence(0))
        self.is_removed = _coordinates_of(block.removed, target)
        self.is_other = ~(is_hyper | self.is_removed)
        # Apart, so that what depends on the other effects alone is computed once for all tries.
        hyper, others = (
            Symbol(name, (int(mask.sum()),))
            for name, mask in (("hyper", is_hyper), ("others", self.is_other))
        )
        order = np.argsort(np.concatenate([np.flatnonzero(is_hyper), np.flatnonzero(self.is_other)]))
        free = {self.reduced.coordinates.free: ex.take(ex.join([hyper, others]), order)}
        effects = ex.join([block.outputs[v] for v in target.coordinates.values if v in block.removed])
        density, effects = ex.substitute(
            [self.reduced.node, *self.reduced.coordinates.express([effects])], free
        )
        (self.noise,) = variables(block.conditionals)
        self.density = ex.Program([hyper, others], [density])
        self.effects = ex.Program([hyper, others, self.noise], [effects])
        self.cost = (_TRIES + 1) * self.density.work + self.effects.work

    def log_densities(self, hyper: Array, points: Array) -> Array:
        return finite_or_zero_density(self.density(hyper, points[..., self.is_other])[0])

    def best_hyperparameters(self, point: Array) -> Mode:
        modes = climb(_Conditional(self, point), point[None, self.is_hyper])
        if not modes:
            raise MethodFailedError("the hyperparameters have no mode given the effects")
        return modes[0]

    def move_hyperparameters(self, points: Array, proposal: TMixture, rng: np.random.Generator) -> None:
        """Choose among the current value and some fresh ones by their importance weights, which is exact."""
        count = len(points)
        options = np.vstack([points[:, self.is_hyper], proposal.draw(_TRIES * count, rng)])
        log_weights = -proposal.log_density(options).reshape(-1, count)
        options = options.reshape(_TRIES + 1, count, -1)
        chosen = np.argmax(
            log_weights + self.log_densities(options, points) + rng.gumbel(size=log_weights.shape), axis=0
        )
        points[:, self.is_hyper] = options[chosen, np.arange(count)]

    def draw_effects(self, points: Array, rng: np.random.Generator) -> None:
        noise = rng.standard_normal((len(points), self.noise.size))
        (effects,) = self.effects(points[:, self.is_hyper], points[:, self.is_other], noise)
        points[:, self.is_removed] = effects

    def verify(self, points: Array) -> float:
        kept = points[:, ~self.is_removed]
        values = self.reduced.coordinates.constrain(kept)
        self.block.draw_back(values, len(points), np.random.default_rng(0))
        density = self.log_densities(points[:, self.is_hyper], points) - self.reduced.log_jacobian(kept)
        return ReducedModel(self.target.sites, (self.block,)).verify(values, density)


class _Conditional:
    """The `Objective` of the hyperparameters, with the other blocks' effects held as they are at `point`."""

    has_gradient = False

    def __init__(self, step: _Step, point: Array) -> None:
        self.step, self.point, self.dimension = step, point, int(step.is_hyper.sum())

    def log_density(self, points: Array) -> Array:
        parts = np.array_split(points, math.ceil(len(points) / 16))
        return np.concatenate([self.step.log_densities(part, self.point) for part in parts])

    raw_log_density = log_density

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        raise NotImplementedError
