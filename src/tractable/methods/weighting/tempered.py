"""Importance sampling from a proposal that a few tempered particles have shaped.

Where a likelihood levels off, as when a model can do without one of its parts, much of the mass lies on a
shoulder as wide as the prior. A proposal that grows from the mode never finds its edges, and chains cross it
slowly. Particles that come in from the prior cover it from the start.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tractable.diagnostics import resample
from tractable.methods.base import Answer, Goal, Method
from tractable.methods.findings import MethodFailedError, UnevenWeights
from tractable.methods.proposals.mixtures import Mixture
from tractable.methods.proposals.t_mixture import TMixture
from tractable.methods.target import Target
from tractable.methods.weighting.importance import Sample, weigh
from tractable.methods.weighting.smc import Tempering

MOST_DIMENSIONS = 15
_FIRST_PARTICLES, _LATER_PARTICLES = 256, 1600
_RETAINED = 0.4
_REFITS, _MOVES = 5, 4
_DF = 8.0
_MOST_MEAN_WEIGHT = 15.0
_LARGEST_SHARE = 0.03  # of the total weight, beyond which a draw stands for a place that is hardly reached
_UNREACHED = 0.002  # of the mass


@dataclass(frozen=True)
class TemperedImportance(Method):
    name = "importance"

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        run = Tempering(target, goal, _FIRST_PARTICLES, _RETAINED, rng)
        copies = rng.permutation(resample(np.zeros(len(run.particles.points)), _LATER_PARTICLES, rng))
        run.particles = run.particles.taken(copies)
        for _ in range(_REFITS):
            run.mix(1, 0, _MOVES, _MOVES)
        components = run.mixture.components
        proposal = Mixture(
            (0.8, TMixture(components, _DF)),
            (0.1, TMixture(components, 2, 1.3)),
            (0.1, TMixture.around(target.modes)),
        )
        sample = Sample.drawn(target, proposal, 4 * _LATER_PARTICLES, rng)
        # The particles have moved since the fit, and their weights show what the proposal's own draws cannot.
        log_weights = run.particles.log_density(1) - proposal.log_density(run.particles.points)
        weights = np.exp(log_weights - sample.evidence.value)
        heavy = float(np.quantile(weights, 1 - _UNREACHED))
        mean = float(np.minimum(weights, heavy).mean())
        if not mean < _MOST_MEAN_WEIGHT:
            raise MethodFailedError(UnevenWeights("no mixture fits the tempered particles"))
        if (more := round(max(2 * goal.ess * mean, heavy / _LARGEST_SHARE)) - len(sample.points)) > 0:
            sample = sample.joined(Sample.drawn(target, proposal, more, rng))
        return weigh(target, proposal, sample, goal, rng)
