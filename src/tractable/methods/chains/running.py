"""What all Markov chain methods share: where to start, when to stop, and how to cross between modes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tractable import native
from tractable.diagnostics import chain_summary, mean_ess
from tractable.errors import InputError
from tractable.expressions import Array, Program
from tractable.methods.base import Answer, Goal
from tractable.methods.findings import Check, Finding, MethodFailedError, PoorMixing, SlowProgress
from tractable.methods.modes import Mode, relative_masses
from tractable.methods.target import Target
from tractable.thresholds import MOST_SEARCHED, MOST_STEPS_A_DRAW, PILOT_SHARE

_HEAVY_ENOUGH = 1e-3  # the share of the mass that makes a mode worth a visit
_WATCHED = 256  # coordinates on which the stopping rule looks
_FOLLOWED = 32  # the slowest of them, on which alone it looks later
_ROUGHLY_KNOWN = 12  # effective draws in each chain, from which on the slowest can be told
_DRAWS_FOR_ONE = 6  # effective draw, beyond which they are thinned
_NEARLY_DONE = 2.5  # to grow by this factor costs less than to start again with another method
_APART, _SETTLED = 1.5, 1000  # sds within a chain, and effective draws within all
_CONVERGED, _MOST_DENSITIES = 100, 250  # effective draws; and draws of a chain that are judged
_DEVICE_CHAINS = 128
_SUPERCHAINS = 4
_MOST_NUMBERS = 4 * 10**7


def check_chains(chains: int) -> None:
    if not (isinstance(chains, int | np.integer) and 2 <= chains <= 4096):
        raise InputError(f"chains is {chains!r}, but must be a whole number from 2 to 4,096.")


def chain_count(program: Program, goal: Goal) -> int:
    """Two blocks of lanes, and more for a long run. NumPy needs enough to outweigh the cost of its calls."""
    if not program.is_on_host:
        return _DEVICE_CHAINS
    if native.machine_for([program]):
        return native.LANES * int(np.clip(goal.ess // 1000, 2, 16))
    return program.filling_batch(6, 16, 64)


def heavy_modes(target: Target) -> list[Mode]:
    modes = target.modes if target.dimension <= MOST_SEARCHED and target.approximation is None else []
    return [mode for mode in modes if mode.log_mass - modes[0].log_mass > math.log(_HEAVY_ENOUGH)]


def start_points(target: Target, chains: int, rng: np.random.Generator) -> Array:
    """Points of positive density: around the modes if there are any, and otherwise well apart."""
    modes = heavy_modes(target)
    for count in (4 * chains, 100 * chains):
        points = rng.standard_normal((count, target.dimension))
        points = points if modes else target.coordinates.placed(points)
        if modes:
            points = np.array([mode.point + mode.root @ z for mode, z in zip(modes * count, points)])
        elif target.starts is not None and count == 4 * chains:
            points = target.starts[rng.integers(len(target.starts), size=count)]
        elif count > 4 * chains:
            points[::2] = target.knowing(near=target.feasible_points).scattered(count // 2, rng)
        else:
            points[: chains // 2] = target.scattered(2, rng)[0]  # the crude guess
        log_densities = target.log_density(points)
        usable = np.isfinite(log_densities)
        if modes:
            usable &= log_densities > modes[0].log_density - 3 * target.dimension - 30
        if usable.sum() >= chains or (usable.any() and count > 4 * chains):
            is_typical = modes or target.starts is not None
            order = np.flatnonzero(usable) if is_typical else np.argsort(-log_densities)[: usable.sum()]
            return points[np.resize(order, chains)]
    if modes:
        return np.tile(modes[0].point, (chains, 1))
    raise MethodFailedError("no point was found at which the data are possible")


def unfinished(name: str, states: Array) -> Answer:
    """From states of shape (chains, steps, dimension), however few."""
    if states.shape[1] < 4:
        states = np.repeat(states, math.ceil(4 / states.shape[1]), axis=1)
    return Answer(f"{name}, unfinished", states.reshape(-1, states.shape[-1]), chains=len(states))


def thinned(advance: Callable[[Array, int], Array]) -> Callable[[Array, int, int], Array]:
    """For a kernel that gives the state after every step."""
    return lambda points, draws, thinning: advance(points, draws * thinning)[:, thinning - 1 :: thinning]


class Report(NamedTuple):
    checks: Sequence[Check] = ()
    details: dict[str, Any] = {}
    jumped: frozenset[str] = frozenset()


@dataclass
class Chains:
    """Runs warmed-up chains from `points` until they have about `goal.ess` effective draws."""

    name: str
    target: Target
    advance: Callable[[Array, int, int], Array]
    """From points, a number of draws and the steps for each, to an array (chains, draws, dimension)."""
    points: Array
    goal: Goal
    rng: np.random.Generator
    report: Callable[[], Report] = Report
    """The kernel's own checks and details so far. A failed check stops the run."""
    cost: float = 0.0
    """Counted nanoseconds for one step of one chain, which `goal.work_budget` bounds."""
    is_nested: bool = True
    """Whether the answer lays the chains end to end in four superchains, as nested R-hat compares them."""
    swaps_labels: bool = False
    """If so, chains that are stuck in different modes look alike in every coordinate."""

    def __post_init__(self) -> None:
        target = self.target
        self.chains, self.modes = len(self.points), heavy_modes(target)
        self.kept = np.empty((self.chains, 0, target.dimension))
        self.thinning, self.steps = 1, 0
        half = _WATCHED // 2
        spread = np.linspace(0, target.dimension - 1, half).astype(int)
        self.watched = np.unique(
            np.r_[np.arange(min(half, target.dimension)), spread, _of_small_variables(target)]
        )

    def run(self) -> Answer:
        return self._until(min(self.goal.ess, self.goal.slowest_ess), self.goal.draws, self.goal.work_budget)

    @property
    def _spent(self) -> float:
        return self.steps * self.chains * self.cost

    def _obstacle(self, reached: float, ess: float, draws: int, budget: float) -> Finding | None:
        """Why the chains should stop short of `ess`, having `reached` so many effective draws."""
        factor, steps = ess / max(reached, 1), self.steps * self.chains
        name, _ = self._slowest
        text = f"{name} mixes too slowly: {reached:.0f} effective draws in {steps:,} steps"
        # While chains are shorter than their memory, the effective size is only an upper bound.
        is_certain = reached > 5 * self.chains or self.steps > max(2e3, 4e4 / self.chains)
        if self._are_split() or (
            is_certain and factor > _NEARLY_DONE and steps * factor > MOST_STEPS_A_DRAW * ess
        ):
            return PoorMixing(text)
        has_seen_enough = is_certain or self._spent > PILOT_SHARE * budget / 2
        if has_seen_enough and factor > _NEARLY_DONE and self._spent * factor > budget:
            remaining = self._spent * (factor - 1)
            return SlowProgress(text, remaining, lambda more: self._until(ess, draws, self._spent + more))
        return None

    def _are_split(self) -> bool:
        """Whether the chains mix well where they are, far apart, and none has ever crossed."""
        _, x = self._slowest
        means = x.mean(1, keepdims=True)
        return bool(means.std() > _APART * x.std(1).max() and mean_ess(x - means)[0] > _SETTLED)

    def _until(self, ess: float, draws: int, budget: float) -> Answer:
        self.goal.offer_to_resume(lambda: self._until(ess, draws, budget))
        first = math.ceil(max(draws, 1.3 * ess, 8 * self.chains) / self.chains)
        self._expected_steps: float = max(first * self.thinning, self.steps)
        if not self.steps:  # a kernel that fails its checks mostly does so early
            self._grow(max(first // 4, 4))
        is_affordable = first * self.chains * self.cost < PILOT_SHARE * budget
        if is_affordable and all(check.passed for check in self.report().checks):
            self._grow(first - self.kept.shape[1])
        while all(check.passed for check in self.report().checks):
            reached = self._effective_size()
            if self.swaps_labels:
                reached = self._whatever_the_labels(reached, ess)
            if reached >= ess:
                self._grow(math.ceil(draws / self.chains) - self.kept.shape[1])
                break
            length, factor = self.kept.shape[1], ess / max(reached, 1)
            if obstacle := self._obstacle(reached, ess, draws, budget):
                return self._answer(reached, draws, [obstacle])
            self._expected_steps = self.steps * factor
            # Draws that are worth so little lose next to nothing by thinning, and each has a cost afterwards.
            expected = length * self.chains * min(factor, _NEARLY_DONE)
            if expected > 2 * draws and (expected > _DRAWS_FOR_ONE * ess or self.kept.size > _MOST_NUMBERS):
                self.kept, self.thinning, length = self.kept[:, 1::2], 2 * self.thinning, length // 2
            # The effective size of short chains grows faster than their length, so aim short at first.
            self._grow(math.ceil(length * np.clip(min(1.1 * factor - 1, 0.6 * factor - 0.3), 0.1, 1.5)))
            if factor > 3:  # chains that mix slowly had not forgotten their start either
                self.kept = self.kept[:, length // 3 :]
        return self._answer(ess, draws)

    def _grow(self, count: int) -> None:
        if count <= 0:
            return
        block = (
            1 if len(self.modes) > 1 else max(1, min(2 * 10**6 // (self.points.size * self.thinning), 200))
        )
        grown = np.empty((self.chains, self.kept.shape[1] + count, self.target.dimension))
        grown[:, :-count] = self.kept
        for start in range(-count, 0, block):
            size = min(block, -start)
            states = self.advance(self.points, size, self.thinning)
            self.points = states[:, -1] if len(self.modes) < 2 else self._jump(states[:, -1])
            grown[:, start : start + size or None] = states
            self.steps += size * self.thinning
            self.kept = grown[:, : start + size or None]
            self.goal.offer(functools.partial(unfinished, self.name, self.kept))
            self.goal.progress(f"Sampling by {self.name}", min(self.steps / self._expected_steps, 1))

    def _effective_size(self) -> float:
        """Of the slowest coordinate, in its bulk or a tail. Near the goal, as the answer will be judged."""
        watched = self.kept[:, :, self.watched]
        sizes = np.min([mean_ess(x) for x in _bulk_and_tails(watched)], axis=0)
        slowest = np.argsort(sizes)[:_FOLLOWED]
        self._slowest = self.target.labels[self.watched[slowest[0]]], watched[:, :, slowest[:1]]
        if sizes.min() > _ROUGHLY_KNOWN * self.chains:
            self.watched = self.watched[slowest]
        if (
            sizes.min() < min(self.goal.ess, self.goal.slowest_ess)
            or self.target.coordinates.is_discrete.any()
        ):
            return float(sizes.min())
        judged = chain_summary(watched[:, :, slowest].reshape(self._reported_chains, -1, len(slowest)))
        return float(min(sizes.min(), judged.ess.min()))

    def _whatever_the_labels(self, reached: float, ess: float) -> float:
        """The effective size is cut down in proportion, until the chains agree on the log density too."""
        some = self.kept[:, :: math.ceil(self.kept.shape[1] / _MOST_DENSITIES)]
        points = some.reshape(-1, self.target.dimension)
        x = (self.target.log_density(points) - self.target.log_jacobian(points)).reshape(self.chains, -1, 1)
        if (share := float(mean_ess(x)[0]) / max(_CONVERGED, 4 * self.chains)) < min(reached / ess, 1):
            self._slowest = "the log density", x
            return share * ess
        return reached

    @property
    def _reported_chains(self) -> int:
        return _SUPERCHAINS if self.is_nested and self.chains % _SUPERCHAINS == 0 else self.chains

    def _nearest(self, points: Array) -> tuple[Array, Array]:
        whitened = np.array([np.linalg.solve(mode.root, (points - mode.point).T).T for mode in self.modes])
        nearest = np.square(whitened).sum(-1).argmin(0)
        return nearest, whitened[nearest, np.arange(len(points))]

    def _jump(self, points: Array) -> Array:
        """A Metropolis move to the matching point of another mode, which no local move would reach."""
        origins, whitened = self._nearest(points)
        destinations = self.rng.integers(len(self.modes), size=self.chains)
        moved = np.array(
            [self.modes[k].point + self.modes[k].root @ z for k, z in zip(destinations, whitened)]
        )
        volumes = np.array([np.log(np.diag(mode.root)).sum() for mode in self.modes])
        before, after = self.target.log_density(np.vstack([points, moved])).reshape(2, -1)
        gain = after - before + volumes[destinations] - volumes[origins]
        accepted = (self._nearest(moved)[0] == destinations) & (np.log(self.rng.random(self.chains)) < gain)
        return np.where(accepted[:, None], moved, points)

    def _answer(self, ess: float, draws: int, faults: Sequence[Check] = ()) -> Answer:
        checks, details, jumped = self.report()
        points = self.kept.reshape(-1, self.target.dimension)
        if len(self.modes) > 1:
            visits = np.bincount(self._nearest(points)[0], minlength=len(self.modes))
            expected = relative_masses(self.modes) * visits.max()
            found = bool(((visits > 0) | (expected < 20)).all())
            faults = [
                *faults,
                Finding.unless(found, f"the chains visit {(visits > 0).sum()} of {len(self.modes)} modes"),
            ]
        return Answer(
            f"{self.name}, {self.chains} chains of {self.kept.shape[1]:,} draws",
            points,
            [*checks, *faults],
            {"names": self.target.labels, "chains": self.chains, "thinning": self.thinning, **details},
            chains=self._reported_chains,
            jumped=jumped,
            extend=lambda factor: self._until(ess, math.ceil(len(points) * factor), math.inf),
        )


def _bulk_and_tails(draws: Array) -> tuple[Array, Array, Array]:
    """The bulk is clipped, since the rare extremes of a logarithm are not those of the variable itself."""
    ordered = np.sort(draws.reshape(-1, draws.shape[-1]).T)
    low, high = ordered[:, [ordered.shape[1] // 20, -1 - ordered.shape[1] // 20]].T
    return np.clip(draws, low, high), draws <= low, draws >= high


def _of_small_variables(target: Target) -> Array:
    """Hyperparameters mix slowest, wherever they stand among thousands of effects."""
    sizes = np.repeat(target.coordinates.sizes, target.coordinates.sizes)
    return np.flatnonzero(sizes <= 16)[:_WATCHED]
