"""A transport map for effects in a curve, taken from its tangent (Lindstrom and Bates 1990).

The tangent is averaged over the ends of a short pilot run, and is dropped if it fits poorly at some of them.
"""

from __future__ import annotations

import math

import numpy as np

from tractable import expressions as ex
from tractable.expressions.affine import NotAffineError
from tractable.graph import Values, joint_log_density
from tractable.methods import MethodFailedError, Target
from tractable.methods.chains.hmc import pilot_run
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.methods.proposals.transported import TransportProposal
from tractable.planner.approximations.gaussian import GaussianApproximator
from tractable.planner.approximations.proposal import NewTarget, Transported
from tractable.reductions import ReducedModel
from tractable.reductions.gaussian import GaussianSystem
from tractable.reductions.reparameterisations.curves import Curves
from tractable.reductions.reparameterisations.transport import LatentGaussian, transport
from tractable.reductions.sparsity import FillsInError
from tractable.thresholds import MOST_FOR_A_FACTORISATION, TANGENT_MISFIT

_PILOT_GRADIENTS = 12_000


def linearised_transport(
    model: ReducedModel, curves: Curves, target: Target, new_target: NewTarget, rng: np.random.Generator
) -> Transported | None:
    try:
        pilot = _typical_draws(target, rng)
        system = _tangent_system(curves, pilot, new_target, rng)
    except (MethodFailedError, NotAffineError, FillsInError):
        return None
    model, count, size = (
        model.followed_by(transport(model.sites, system)),
        len(next(iter(pilot.values()))),
        system.noise.size,
    )
    target = new_target(model.sites)
    others = target.points_of({**pilot, system.noise: np.zeros((count, size))}, count)[:, :-size]
    mixture = TMixture([Component(1, others.mean(0), np.diag(others.std(0)))]) if others.size else None
    return Transported(model, target.knowing(approximation=TransportProposal.plain(mixture, size)))


def _typical_draws(target: Target, rng: np.random.Generator) -> Values:
    ends, log_densities = pilot_run(target, _PILOT_GRADIENTS, rng)
    least = np.quantile(log_densities, 0.75) - 10 - 4 * math.sqrt(target.dimension)
    return target.coordinates.constrain(ends[log_densities > least])


def _tangent_system(
    curves: Curves, pilot: Values, new_target: NewTarget, rng: np.random.Generator
) -> GaussianSystem:
    linear, count = curves.linearised(pilot), len(next(iter(pilot.values())))
    (misfits,) = ex.evaluate([joint_log_density(curves.sites) - joint_log_density(linear)], pilot, count)
    if not np.ptp(misfits) < TANGENT_MISFIT + math.sqrt(sum(symbol.size for symbol in pilot)):
        raise MethodFailedError("the curves are far from their tangents")
    latent = LatentGaussian(linear, curves.latents)
    if latent.others:
        return GaussianApproximator(latent, new_target, rng).fit().system
    return GaussianSystem(linear, latent.latents, MOST_FOR_A_FACTORISATION)
