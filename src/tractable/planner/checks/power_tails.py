"""Tails that fall only as a power, which probes along the axes miss if they lie in a narrow cone.

That happens under separation with a Student t prior, and shows as uneven importance weights.
"""

from __future__ import annotations

from dataclasses import replace

from tractable.methods import Importance
from tractable.methods.findings import UnevenWeights
from tractable.planner.analysis import Analysis
from tractable.planner.learnt_coordinates import shorten_tails
from tractable.planner.plan import Attempt
from tractable.reductions import ReducedModel
from tractable.thresholds import SMALL


def has_power_tails(model: ReducedModel) -> bool:
    return any(step.kind == "sinh" for step in model.steps)


def suspect_the_prior(attempt: Attempt, finding: UnevenWeights) -> Analysis | None:
    """Takes every coordinate with such a prior to have such a tail."""
    analysis, target = attempt.plan.analysis, attempt.plan.target
    if isinstance(method := attempt.plan.method, Importance) and method.proposal is not None:
        return None  # the user's proposal is for the variables as written
    if analysis.suspects_power_tails or target.approximation is not None or not 2 < target.dimension <= SMALL:
        return None
    return replace(analysis, suspects_power_tails=True) if shorten_tails(target, True) else None
