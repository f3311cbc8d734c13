"""Fits the Gaussian system that approximates a model with curved predictors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array
from tractable.graph import Site, Values, joint_log_density
from tractable.methods import MethodFailedError, Target
from tractable.methods.chains.hmc import pilot_run
from tractable.methods.proposals.guide import Guide
from tractable.methods.proposals.t_mixture import Component, TMixture
from tractable.planner.crossed import FILL_IN_WORK
from tractable.planner.stand_in import StandInFitter
from tractable.reductions import Reduction, prune
from tractable.reductions.curves import Curves
from tractable.reductions.gaussian import GaussianSystem
from tractable.reductions.transport import LatentGaussian, transport

_PILOT_GRADIENTS = 12_000
_PROBES = 32
_WORST_MISFIT = 12.0  # in the log density


class Straightener:
    def __init__(
        self, curves: Curves, target_of: Callable[[Sequence[Site]], Target], rng: np.random.Generator
    ) -> None:
        self.curves, self.target_of, self.rng = curves, target_of, rng

    def pooled_guess(self) -> Values:
        """A point near the one curve that fits all groups best. So few variables can be searched widely."""
        sites, effects = self.curves.pooled()
        target = self.target_of(prune(sites).sites)
        if not (effects and target.dimension and target.modes):
            return {}
        point, _, root = target.modes[0]
        around = point + self.rng.standard_normal((_PROBES, len(point))) @ root.T
        values = target.coordinates.constrain(np.vstack([point, around]))
        guess = {symbol: x[:1] for symbol, x in values.items()}
        known = {effect: node for effect, node in effects.items() if node.symbols <= values.keys()}
        for effect, x in zip(known, ex.evaluate(list(known.values()), values, _PROBES + 1)):
            # Equal effects would lie in the neck of a funnel. A group has only its share of the data.
            spread = x.std(0) * math.sqrt(max(effect.shape, default=1))
            guess[effect] = x[:1] + spread * self.rng.standard_normal(effect.shape) / 2
        return guess

    def fit(self, target: Target) -> tuple[Reduction, Callable[[Target], Guide]]:
        """The change of coordinates, and what gives start points in them.

        Raises MethodFailedError unless the tangent holds wherever a pilot's chains end, in whichever mode.
        """
        ends, heights = pilot_run(target, _PILOT_GRADIENTS, self.rng)
        ends = ends[heights > np.quantile(heights, 0.75) - 10 - 4 * math.sqrt(target.dimension)]
        pilot, sites = target.coordinates.constrain(ends), self.curves.sites
        straight = self.curves.straightened(pilot)
        (misfits,) = ex.evaluate([joint_log_density(sites) - joint_log_density(straight)], pilot, len(ends))
        if not np.ptp(misfits) < _WORST_MISFIT + math.sqrt(target.dimension):
            raise MethodFailedError("the curves are far from their tangents")
        latent = LatentGaussian(straight, self.curves.latents, 3 * FILL_IN_WORK)
        if latent.others:
            system = StandInFitter(latent, self.target_of, self.rng).fit()[0]
        else:
            system = GaussianSystem(straight, latent.latents, latent.most_work)

        def guide(transported: Target) -> Guide:
            size = system.noise.size
            points = transported.points_of({**pilot, system.noise: np.zeros((len(ends), size))}, len(ends))
            return Guide.plain(_around(points[:, :-size]), size)

        return transport(sites, system), guide


def _around(points: Array) -> TMixture | None:
    return TMixture([Component(1, points.mean(0), np.diag(points.std(0)))]) if points.size else None
