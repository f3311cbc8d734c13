"""What the transports that are fitted to a short pilot run share."""

from __future__ import annotations

import math

import numpy as np

from tractable.graph import Values
from tractable.methods import Target
from tractable.methods.chains.hmc import pilot_run
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.proposals.transported import TransportProposal
from tractable.planner.approximations.proposal import NewTarget, Transported
from tractable.reductions import ReducedModel
from tractable.reductions.gaussian import GaussianSystem
from tractable.reductions.reparameterisations.transport import transport

_PILOT_GRADIENTS = 12_000


def started_from(
    pilot: Values, model: ReducedModel, system: GaussianSystem, new_target: NewTarget
) -> Transported:
    """The model transported by the system, with chains that start where the pilot ended."""
    model, count, size = (
        model.followed_by(transport(model.sites, system)),
        len(next(iter(pilot.values()))),
        system.noise.size,
    )
    target = new_target(model.sites)
    others = target.points_of({**pilot, system.noise: np.zeros((count, size))}, count)[:, :-size]
    mixture = TMixture([Component(1, others.mean(0), np.diag(others.std(0)))]) if others.size else None
    return Transported(model, target.knowing(approximation=TransportProposal.plain(mixture, size)))


def typical_draws(target: Target, rng: np.random.Generator) -> Values:
    ends, log_densities = pilot_run(target, _PILOT_GRADIENTS, rng)
    least = np.quantile(log_densities, 0.75) - 10 - 4 * math.sqrt(target.dimension)
    return target.coordinates.constrain(ends[log_densities > least])
