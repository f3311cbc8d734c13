"""A transport that takes each group's effects by themselves, as if all other effects were known.

It needs no joint factorisation. Crossed factors fill one in because their levels are well connected, and for
the same reason the coupling that is left has only a few strong directions (Pandolfi, Papaspiliopoulos and
Zanella 2024), which the metric of the chains learns.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Array, Symbol
from tractable.expressions.affine import NotAffineError
from tractable.graph import Naming, Site, Values, evenly_spaced, variables
from tractable.methods import MethodFailedError, Target
from tractable.planner.approximations.pilot import started_from, typical_draws
from tractable.planner.approximations.proposal import NewTarget, Transported
from tractable.reductions import ReducedModel
from tractable.reductions.base import touching
from tractable.reductions.gaussian import GaussianSystem, gaussian_latents, has_gaussian_prior, in_spread
from tractable.reductions.reparameterisations.transport import LatentGaussian, PseudoData
from tractable.reductions.sparsity import FillsInError
from tractable.thresholds import MOST_FOR_A_FACTORISATION

_MOST_DRAWS = 64
_STEP = 0.1  # in posterior sds
_LEAST_PRECISION = 1e-3  # of the posterior's


def group_effects(sites: Sequence[Site]) -> frozenset[Symbol]:
    """The Gaussian variables whose spread is unknown; none if one of them is a series or a process."""
    priors = [site for site in sites if has_gaussian_prior(site)]
    effects = [site for site in priors if in_spread(site)]
    if not all(site.stages is None and site.batch_shape and site.value is site.variable for site in effects):
        return frozenset()
    return gaussian_latents(priors, frozenset(variables(effects)))


def factorisation_work(latent: LatentGaussian) -> float:
    """For one point of the joint transport. The values of the pseudo-data do not change it."""
    values = np.random.default_rng(0).uniform(1, 2, latent.predictors.size)
    try:
        _, system = latent.approximate(PseudoData(values, values, values))
    except (NotAffineError, FillsInError):
        return math.inf
    return ex.Program(ex.in_order(system.half_logdet.symbols), [system.half_logdet]).work


def transport_by_group(
    model: ReducedModel, target: Target, new_target: NewTarget, rng: np.random.Generator
) -> Transported | None:
    effects = group_effects(model.sites)
    priors = [site for site in model.sites if site.variable in effects]
    others = [site for site in touching(model.sites, effects) if site not in priors]
    try:
        pilot = typical_draws(target, rng)
        likelihood = _Likelihood(others, ex.in_order(effects), pilot)
        pseudo_data = [likelihood.as_site(site, rng) for site in priors]
        system = GaussianSystem([*priors, *pseudo_data], effects, MOST_FOR_A_FACTORISATION)
    except (MethodFailedError, NotAffineError, FillsInError):
        return None
    return started_from(pilot, model, system, new_target)


class _Likelihood:
    """Its slope and curvature in each group's effects, averaged over the pilot's draws."""

    def __init__(self, sites: Sequence[Site], effects: Sequence[Symbol], pilot: Values) -> None:
        self.draws = {symbol: evenly_spaced(x, _MOST_DRAWS) for symbol, x in pilot.items()}
        total = ex.Totaller().total(site.log_density for site in sites)
        self.slopes = dict(zip(effects, ex.gradient(total, effects)))

    def _slopes_at(self, effect: Symbol, x: Array) -> Array:
        values = {**self.draws, effect: x.reshape(len(x), *effect.shape)}
        return np.nan_to_num(ex.evaluate([self.slopes[effect]], values, len(x))[0]).reshape(x.shape)

    def as_site(self, prior: Site, rng: np.random.Generator) -> Site:
        """Gaussian pseudo-observations of the site's variable, with that slope and curvature."""
        (effect,), width = prior.value.symbols, math.prod(prior.distribution.event_shape)
        x = self.draws[effect].reshape(-1, effect.size // width, width)
        slopes, sds = self._slopes_at(effect, x), x.std(0) + 1e-12
        # All groups move at once, with random signs so that their links cancel (Hutchinson's estimator).
        steps = _STEP * rng.choice([-1, 1], (*x.shape[:2], 1))
        columns = [
            ((slopes - self._slopes_at(effect, x + steps * unit * sds)) / steps).mean(0) * sds
            for unit in np.eye(width)
        ]
        curvatures = np.stack(columns, -1)
        sizes, axes = np.linalg.eigh((curvatures + curvatures.mT) / 2)
        axes = axes / sds[..., None]
        precisions = (axes * np.maximum(sizes, _LEAST_PRECISION)[:, None]) @ axes.mT
        peaks = x.mean(0) + np.linalg.solve(precisions, slopes.mean(0)[..., None])[..., 0]
        family = dist.MultivariateNormal(ex.reshape(effect, peaks.shape), precision=precisions)
        return Site(Naming("pseudo-observations", peaks.shape), family, ex.as_node(peaks))
