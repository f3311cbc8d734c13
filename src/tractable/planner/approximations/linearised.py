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
from tractable.planner.approximations.gaussian import GaussianApproximator
from tractable.planner.approximations.pilot import started_from, typical_draws
from tractable.planner.approximations.proposal import NewTarget, Transported
from tractable.reductions import ReducedModel
from tractable.reductions.gaussian import GaussianSystem
from tractable.reductions.reparameterisations.curves import Curves
from tractable.reductions.reparameterisations.transport import LatentGaussian
from tractable.reductions.sparsity import FillsInError
from tractable.thresholds import MOST_FOR_A_FACTORISATION, TANGENT_MISFIT


def linearised_transport(
    model: ReducedModel, curves: Curves, target: Target, new_target: NewTarget, rng: np.random.Generator
) -> Transported | None:
    try:
        pilot = typical_draws(target, rng)
        system = _tangent_system(curves, pilot, new_target, rng)
    except (MethodFailedError, NotAffineError, FillsInError):
        return None
    return started_from(pilot, model, system, new_target)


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
