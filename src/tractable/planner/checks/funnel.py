"""Looks for mass in the neck of a funnel (Neal 2003), which chains can miss without a single divergence.

The warm-up shows whether the data hold the effects so weakly that there is a neck to miss. After the run,
shrinking a scale together with its effects carries draws from the mouth of the funnel into its neck. The
ratios of the densities then give the neck's mass, as importance weights would.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tractable.expressions import Array
from tractable.graph import Site, listing
from tractable.methods import HMC, NUTS, Answer, Finding, Goal, MethodFailedError, Target
from tractable.methods.chains.hmc import FixedLength
from tractable.planner.plan import Attempt, Plan, Run
from tractable.reductions import Rewrite
from tractable.reductions.reparameterisations.funnels import (
    EffectLikelihood,
    estimate_likelihoods,
    has_unknown_scale,
    non_centre,
    partly_centre,
)
from tractable.thresholds import WEAK_LIKELIHOOD

_MOST_DRAWS, _MOST_CARRIED, _MOST_SCALES = 4000, 100, 12
_EDGE, _INNER = 0.001, 0.1  # quantiles, between which lie the draws that are moved
_DEPTHS = np.arange(1, 5)  # in distances between those quantiles
_LOG_CAP = 2.0
_UNSEEN = 4  # effective draws; chance leaves out so many in one run of fifty


@dataclass(frozen=True)
class WeakEffects(Finding):
    likelihoods: Mapping[Site, EffectLikelihood]


class MissedFunnelMass(Finding):
    """The draws stop short of a part of the funnel that holds mass."""


class CentredHMC(HMC):
    """It stops after warm-up if some effects are weak. Other coordinates cure more than shorter steps do."""

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        sampler = FixedLength(target, goal, rng)
        points = sampler.warmed_up()
        draws = target.coordinates.constrain(points.reshape(-1, target.dimension))
        likelihoods = estimate_likelihoods(target.sites, draws)
        if weak := [site.name for site, found in likelihoods.items() if found.drop < WEAK_LIKELIHOOD]:
            text = f"the data say little of {listing(weak)}, which makes a funnel"
            raise MethodFailedError(WeakEffects(text, likelihoods))
        return sampler.run(points, sampler.acceptance_goals[:1])


def partly_centred(attempt: Attempt, finding: Finding) -> Plan | None:
    sites = attempt.plan.first.model.sites
    if not isinstance(attempt.plan.method, CentredHMC):
        return None
    if isinstance(finding, WeakEffects):
        return _reparameterised(attempt.plan, partly_centre(sites, finding.likelihoods))
    likelihoods = estimate_likelihoods(sites, attempt.fitted.values) if attempt.fitted else {}
    return _reparameterised(attempt.plan, partly_centre(sites, likelihoods))


def non_centred(attempt: Attempt, finding: Finding) -> Plan | None:
    plan = attempt.plan
    if not isinstance(plan.method, HMC | NUTS) or plan.target.approximation is not None:
        return None
    return _reparameterised(plan, non_centre(plan.first.model.sites, frozenset(plan.first.model.variables)))


def non_centred_before_marginalising(attempt: Attempt, finding: Finding) -> Plan | None:
    """Once the mean or the spread of some effects is integrated out, their funnel no longer shows."""
    plan, analysis = attempt.plan, attempt.plan.analysis
    if analysis.problem.method is not None or not isinstance(plan.method, HMC | NUTS):
        return None
    summed, reduced, _ = analysis.marginalised
    effects = {site.variable for site in summed.sites if has_unknown_scale(site)}
    hidden = [site for site in reduced.sites if site.variable in effects and not has_unknown_scale(site)]
    if not hidden or plan.target.approximation is not None:
        return None
    step = analysis.exclusions.allowed(non_centre(summed.sites, frozenset(reduced.variables)))
    opened = analysis.with_short_tails(analysis.in_order(summed.followed_by(step)))
    return replace(plan.on(opened), method=HMC())


def _reparameterised(plan: Plan, step: Rewrite | None) -> Plan | None:
    if not plan.analysis.exclusions.allowed(step):
        return None
    method = HMC() if isinstance(plan.method, CentredHMC) else plan.method
    return replace(plan.first.on(plan.first.model.followed_by(step)), method=method)


def check(run: Run) -> Iterator[MissedFunnelMass]:
    """For the effects that the plan left centred."""
    analysis = run.plan.analysis
    if not (run.answer.chains and run.is_sound):
        return
    if (opening := non_centre(analysis.observed.sites, frozenset(run.plan.model.variables))) is None:
        return
    target, stride = (
        analysis.target(analysis.observed.followed_by(opening)),
        len(run.answer.points) // _MOST_DRAWS + 1,
    )
    some = opening.carried_over({symbol: x[::stride] for symbol, x in run.values.items()})
    points, space = target.points_of(some, len(some[opening.removed[0]])), target.coordinates
    scales = {
        symbol.name
        for site in analysis.observed.sites
        if site.variable in opening.removed
        for symbol in site.distribution.parameters["scale"].symbols
        if symbol.size <= _MOST_SCALES
    }
    is_scale = np.repeat([variable.name in scales for variable in space.sites], space.sizes)
    for axis in np.flatnonzero(is_scale & ~space.is_discrete)[:_MOST_SCALES]:
        mass = max(_mass_beyond(target, points, axis, side) for side in (-1, 1))
        if mass > _EDGE + _UNSEEN / analysis.problem.goal.ess:
            name = target.labels[axis]
            text = f"the chains miss the neck of a funnel in {name}, with {mass:.1%} of the mass"
            yield MissedFunnelMass(text)
            return


def _mass_beyond(target: Target, points: Array, axis: int, side: int) -> float:
    """Past the edge of the draws, on one side of one coordinate."""
    places = side * points[:, axis]
    edge, inner = np.quantile(places, [1 - _EDGE, 1 - _INNER])
    near = points[(places > inner) & (places <= edge)]
    if not len(near):
        return 0.0
    moved = np.repeat(near[None, :: len(near) // _MOST_CARRIED + 1], len(_DEPTHS) + 1, axis=0)
    moved[1:, :, axis] += side * (edge - inner) * _DEPTHS[:, None]
    log_densities = target.log_density(moved.reshape(-1, target.dimension)).reshape(len(moved), -1)
    ratios = np.exp(np.minimum(np.nan_to_num(log_densities[1:] - log_densities[0], nan=-np.inf), _LOG_CAP))
    totals = ratios.sum(0)  # where the data hold the effects, a lucky few are large, and they mean nothing
    return float((totals.mean() - 2 * totals.std() / np.sqrt(len(totals))) * len(near) / len(points))
