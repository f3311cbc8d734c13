"""Particles on the path from a reference to the target, and Metropolis moves that need no gradient.

At temperature t the density is reference^(1 - t) * target^t. Jumps are independence proposals from a
mixture fitted to the particles, and cross between modes; walks serve where no mixture fits (Chopin 2002).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.methods.base import Goal
from tractable.methods.findings import MethodFailedError
from tractable.methods.proposals.mixtures import Mixture
from tractable.methods.proposals.t_mixture import TMixture
from tractable.methods.target import Target
from tractable.methods.weighting.importance import Proposal
from tractable.methods.weighting.references import reference_for

_FEWEST_SURVIVORS = 50
_MOST_SEARCH = 5e9  # nanoseconds to spend on finding points of positive density


class Particles(NamedTuple):
    points: Array
    log_references: Array
    log_ratios: Array
    """Of the target to the reference: the log likelihood, if that is the prior."""
    founders: Array
    """Which draw of the reference each descends from."""

    def taken(self, rows: Array) -> Particles:
        return Particles(*(column[rows] for column in self))

    def log_density(self, temperature: float) -> Array:
        return self.log_references + temperature * self.log_ratios


Move = Callable[[Particles], tuple[Particles, float]]
"""Returns the share of its proposals that were accepted, too."""


class Path:
    def __init__(self, target: Target, goal: Goal, rng: np.random.Generator) -> None:
        self.target, self.rng, self.work_budget = target, rng, goal.work_budget
        self.reference, self.origin = reference_for(target, rng)
        self.cost = target.program.work + 60 * target.dimension + 300
        self.evaluations = self.unknown = 0

    def at(self, points: Array) -> Particles:
        self.evaluations += len(points)
        if self.evaluations * self.cost > self.work_budget:
            raise MethodFailedError(
                f'tempering had not finished after {self.evaluations:,} evaluations. Try method="nuts"'
            )
        finite = np.isfinite(points).all(1, keepdims=True)
        points = np.where(finite, points, 0)
        log_references, raw = self.reference.log_density(points), self.target.raw_log_density(points)
        self.unknown += int((~(raw < np.inf)).sum())
        usable = finite.ravel() & np.isfinite(raw - log_references)
        return Particles(
            points,
            np.where(usable, log_references, -np.inf),
            np.where(usable, raw - log_references, -np.inf),
            np.arange(len(points)),
        )

    def start(self, count: int, fewest: int = _FEWEST_SURVIVORS) -> tuple[Particles, float]:
        """Up to `count` draws of the reference where the target is positive, and how common those are."""
        batches: list[Particles] = []
        drawn = found = 0
        most = max(min(_MOST_SEARCH, self.work_budget / 3) / self.cost, count)
        while found < count and drawn < most:
            size = min(math.ceil(1.1 * (count - found) * drawn / max(found, 1)), 200_000) if drawn else count
            batch = self.at(self.reference.draw(size, self.rng))
            batches.append(batch.taken(np.flatnonzero(batch.log_ratios > -np.inf)))
            drawn, found = drawn + size, found + len(batches[-1].points)
        if found < fewest:
            raise MethodFailedError(
                f"the density is positive at only {found} of {drawn:,} draws from {self.origin}. "
                "Bound the variables to where it is positive"
            )
        particles = Particles(*(np.concatenate(column)[:count] for column in zip(*batches)))
        return particles._replace(founders=np.arange(len(particles.points))), found / drawn

    def defensive_mixture(self, mixture: TMixture) -> Proposal:
        """The mixture with Cauchy tails, and with modes too light to hold a cluster of particles."""
        parts: list[tuple[float, Proposal]] = [
            (0.8, mixture),
            (0.2, TMixture(mixture.components, 1, 1.5)),
        ]
        if len(self.target.modes) > 1:
            parts.append((0.1, TMixture.around(self.target.modes)))
        return Mixture(*parts)

    def jump(self, temperature: float, proposal: Proposal, particles: Particles) -> tuple[Particles, float]:
        points = proposal.draw(len(particles.points), self.rng)
        hastings = proposal.log_density(particles.points) - proposal.log_density(points)
        return self._metropolis(temperature, particles, points, hastings)

    def walk(
        self, temperature: float, mixture: TMixture, scale: float, particles: Particles
    ) -> tuple[Particles, float]:
        """A step shaped like a component that is chosen blindly, so that the proposal is symmetric."""
        (count, dimension), rng = particles.points.shape, self.rng
        steps = rng.standard_normal((count, dimension))
        owners = rng.choice(len(mixture.components), count, p=[c.share for c in mixture.components])
        # Half change one coordinate alone, which is how a discrete variable moves best.
        alone = rng.random(count) < (0.5 if self.target.coordinates.is_discrete.any() else 0.1)
        axes = rng.integers(0, dimension, (count,))
        for index, root in enumerate(component.root for component in mixture.components):
            whole, single = (np.flatnonzero((owners == index) & which) for which in (~alone, alone))
            steps[whole] = scale * steps[whole] @ root.T
            lengths = 2.4 * np.linalg.norm(root, axis=1)[axes[single]] * steps[single, 0]
            steps[single] = 0
            steps[single, axes[single]] = lengths
        steps *= np.exp(0.6 * rng.standard_normal((count, 1)))
        return self._metropolis(temperature, particles, particles.points + steps, 0.0)

    def _metropolis(
        self, temperature: float, particles: Particles, points: Array, hastings: Array | float
    ) -> tuple[Particles, float]:
        proposed, count = self.at(points)._replace(founders=particles.founders), len(points)
        gains = proposed.log_density(temperature) - particles.log_density(temperature) + hastings
        accepted = gains > -self.rng.standard_exponential(count)
        both = Particles(*map(np.concatenate, zip(particles, proposed)))
        return both.taken(np.arange(count) + count * accepted), float(accepted.mean())


class Memory:
    """How much particles still have in common with where they began: in place, spread and density."""

    def __init__(self, particles: Particles, temperature: float) -> None:
        self.temperature = temperature
        self.quantiles = np.quantile(
            self._values(particles), [0.003, 0.01, 0.16, 0.5, 0.84, 0.99, 0.997], axis=0
        )
        self.first = self._features(particles)

    def _values(self, particles: Particles) -> Array:
        return np.column_stack([particles.points, particles.log_density(self.temperature)])

    def _features(self, particles: Particles) -> Array:
        """Clipped values show a light, distant mode, squashed ones the bulk, and flags the sticky tails."""
        values, (least, low, below, median, above, high, most) = self._values(particles), self.quantiles
        standard = (np.clip(values, least, most) - median) / np.maximum(above - below, 1e-9)
        return np.hstack(
            [standard, np.abs(standard) / (1 + np.abs(standard)), (values < low) | (values > high)]
        )

    def correlation(self, particles: Particles) -> float:
        """The largest, less what chance gives the largest of so many."""
        first, now = (x - x.mean(0) for x in (self.first, self._features(particles)))
        products = [np.einsum("ij,ij->j", x, y) for x, y in ((first, now), (first, first), (now, now))]
        largest = (products[0] / np.sqrt(products[1] * products[2] + 1e-6)).max()
        return float(largest) - math.sqrt(2 * math.log(first.shape[1]) / len(first))

    def drift(self, particles: Particles) -> float:
        """The largest shift of a mean, in standard deviations."""
        now = self._features(particles)
        return float((np.abs(now.mean(0) - self.first.mean(0)) / (now.std(0) + 1e-3)).max())
