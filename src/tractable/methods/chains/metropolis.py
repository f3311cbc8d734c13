"""Random-walk Metropolis, with a proposal tuned in warm-up (Haario, Saksman and Tamminen 2001).

The steps of a random walk do not depend on where it is. So every point that the next few steps could
reach is evaluated in one batch, and the chains then pick their way through them (Brockwell 2006,
pre-fetching). That changes the cost, and not the chain.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tractable.diagnostics import mean_ess
from tractable.expressions import Array
from tractable.methods.base import Answer, Goal, Method
from tractable.methods.chains.running import Chains, Report, check_chains, heavy_modes, start_points, thinned
from tractable.methods.findings import MethodFailedError
from tractable.methods.target import Target

MOST_DIMENSIONS = 200
_DEEPEST = 8  # steps in one batch
_BATCH_OVERHEAD = 25_000.0  # counted nanoseconds of our own for each batch
_LEAPS = 0.1  # the share of steps whose length has a heavy tail, to come back from the target's own tails
_TUNING_STEPS = 32
_LONGEST_WINDOW = 30_000  # steps


@dataclass(frozen=True)
class Metropolis(Method):
    """Proposes a normal step from the current point, and accepts it by the ratio of the densities.

    `chains` is the number of chains that run side by side, from 2 to 4,096. More of them start from more
    places, and so show poor mixing sooner, but each must warm up.
    """

    name = "metropolis"
    chains: int = 4

    def __post_init__(self) -> None:
        check_chains(self.chains)

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        if target.dimension > MOST_DIMENSIONS:
            raise MethodFailedError(
                f"a random walk in {target.dimension:,} dimensions needs about {3 * target.dimension:,} "
                'steps for each effective draw. Use method="nuts" or "gibbs"'
            )
        walk = _Walk(target, self.chains, rng)
        points = walk.warm_up(start_points(target, self.chains, rng), goal)
        return Chains(
            self.name,
            target,
            thinned(walk.advance),
            points,
            goal,
            rng,
            walk.report,
            walk.cost,
            is_nested=False,
        ).run()


class _Walk:
    def __init__(self, target: Target, chains: int, rng: np.random.Generator) -> None:
        self.target, self.rng, self.modes = target, rng, heavy_modes(target)
        dimension = target.dimension
        root = self.modes[0].root if self.modes else np.eye(dimension)
        self.roots = np.tile(2.38 / math.sqrt(dimension) * root, (chains, 1, 1))
        """For each chain, the Cholesky factor of the covariance of a step that is not a leap."""
        self.is_tuned, self.accepted, self.proposed = False, 0, 0

        def cost(depth: int) -> float:
            batch = chains * 2**depth * (target.program.work + 3 * dimension + 10)
            return float(target.program.overhead + _BATCH_OVERHEAD + batch) / depth / chains

        self.depth = min(range(1, _DEEPEST + 1), key=cost)
        self.cost = cost(self.depth)
        self._paths = (np.arange(2**self.depth)[:, None] >> np.arange(self.depth) & 1).astype(float)
        """A row for each sequence of acceptances: the bits of the row's number."""

    def advance(self, points: Array, steps: int) -> Array:
        return self._walk(points, steps)[0]

    def _walk(self, points: Array, steps: int) -> tuple[Array, Array]:
        """The states, and which steps were accepted."""
        chains, dimension = points.shape
        moves = self._moves(steps)
        slack = self.rng.standard_exponential((chains, steps)).tolist()
        accepted: list[list[bool]] = [[] for _ in points]
        here, log_densities = points, self.target.log_density(points).tolist()
        for start in range(0, steps, self.depth):
            depth = min(self.depth, steps - start)
            reachable = here[:, None] + self._paths[: 2**depth, :depth] @ moves[:, start : start + depth]
            table = self.target.log_density(reachable[:, 1:].reshape(-1, dimension)).reshape(chains, -1)
            paths = [0] * chains
            for chain in range(chains):
                for step, allowance in enumerate(slack[chain][start : start + depth]):
                    log_density = table.item(chain, paths[chain] + (1 << step) - 1)
                    accepted[chain].append(moved := log_density > log_densities[chain] - allowance)
                    if moved:
                        paths[chain], log_densities[chain] = paths[chain] + (1 << step), log_density
            here = reachable[range(chains), paths]
        taken = np.array(accepted)
        self.accepted, self.proposed = self.accepted + int(taken.sum()), self.proposed + taken.size
        return points[:, None] + (moves * taken[..., None]).cumsum(1), taken

    def _moves(self, steps: int) -> Array:
        chains, dimension, _ = self.roots.shape
        moves = self.rng.standard_normal((chains, steps, dimension)) @ self.roots.swapaxes(1, 2)
        moves *= np.maximum(_LEAPS / (1 - self.rng.random((chains, steps, 1))), 1) ** 1.5
        if self.is_tuned and len(self.modes) > 1:  # chains jump between modes, so they share what each learnt
            return moves[self.rng.random((chains, steps)).argsort(0), np.arange(steps)]
        return moves

    def warm_up(self, points: Array, goal: Goal) -> Array:
        """Windows of doubling length, until one holds enough effective draws to give a covariance."""
        dimension = self.target.dimension
        length, size, enough = 4 * _TUNING_STEPS, 0.0, 15 * dimension + 40
        while (
            size < enough and length < _LONGEST_WINDOW and length * len(points) * self.cost < goal.work_budget
        ):
            goal.progress("Tuning the proposal", size / enough)
            states = self._tune_scale(points, length)
            points, size, length = states[:, -1], self._tune_shape(states[:, length // 4 :]), 2 * length
        points = self._tune_scale(points, 8 * _TUNING_STEPS)[:, -1]
        self.is_tuned, self.accepted, self.proposed = True, 0, 0
        return points

    def _pool(self, by_chain: Array) -> Array:
        return by_chain if len(self.modes) > 1 else by_chain.mean(0, keepdims=True)

    def _tune_scale(self, points: Array, length: int) -> Array:
        # From 44% in one dimension down to 23% (Gelman, Roberts and Gilks 1996), less the leaps that fail.
        best = 0.22 + 0.2 / self.target.dimension
        windows: list[Array] = []
        for block in range(length // _TUNING_STEPS):
            states, taken = self._walk(points, _TUNING_STEPS)
            ratios = np.clip(self._pool(taken.mean(1)) / best, 0.1, 3)
            self.roots *= ratios[:, None, None] ** (1 + block) ** -0.6
            points, windows = states[:, -1], [*windows, states]
        return np.concatenate(windows, axis=1)

    def _tune_shape(self, states: Array) -> float:
        """Move the covariance towards the states' own as far as their effective size, returned, warrants."""
        dimension = self.target.dimension
        states = states[:, :: states.shape[1] // 1000 + 1]
        whitened = (states - states.mean(1, keepdims=True)) @ np.linalg.inv(self.roots).swapaxes(1, 2)
        radii = np.linalg.norm(whitened, axis=2, keepdims=True) + 1e-300
        whitened *= np.minimum(np.quantile(radii, 0.9) / radii, 1)  # heavy tails have no covariance
        size = float(np.median(mean_ess(whitened if len(self.modes) > 1 else states)))
        spread = self._pool(whitened.swapaxes(1, 2) @ whitened) / states.shape[1] * 2.38**2 / dimension
        trust = size / (size + dimension)
        self.roots = self.roots @ np.linalg.cholesky(trust * spread + (1 - trust) * np.eye(dimension))
        return size

    def report(self) -> Report:
        return Report(
            details={
                "acceptance_rate": self.accepted / max(self.proposed, 1),
                "proposal_covariance": (self.roots @ self.roots.swapaxes(1, 2)).mean(0),
            }
        )
