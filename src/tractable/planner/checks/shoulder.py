"""A shoulder of the density that a proposal from the mode could not be mended to cover."""

from __future__ import annotations

from dataclasses import replace

from tractable.methods.findings import MissedShoulder
from tractable.methods.weighting.tempered import MOST_DIMENSIONS, TemperedImportance
from tractable.planner.plan import Attempt, Plan
from tractable.thresholds import MOST_FOR_A_GRID


def come_in_from_the_prior(attempt: Attempt, finding: MissedShoulder) -> Plan | None:
    """Only under fixed priors, since tempering can miss the neck of a funnel. A grid is better in few."""
    plan, target = attempt.plan, attempt.plan.target
    if plan.analysis.problem.method is not None or target.approximation is not None:
        return None
    unknowns = [site for site in plan.analysis.observed.sites if site.variable is not None]
    suits = (
        MOST_FOR_A_GRID < target.dimension <= MOST_DIMENSIONS
        and not any(site.parents for site in unknowns if not site.distribution.support.discrete)
        and all(site.is_drawable for site in target.coordinates.sites.values())
    )
    return replace(plan, method=TemperedImportance(), work_budget=2 * plan.work_budget) if suits else None
