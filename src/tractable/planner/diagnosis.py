"""When to ask whether there is a posterior at all. `propriety.py` has the tests."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable.errors import InputError
from tractable.graph import Coordinates, evenly_spaced
from tractable.methods import Target
from tractable.methods.findings import EndlessDensity, Uncomputable
from tractable.planner.analysis import Analysis
from tractable.planner.checks import solver_error
from tractable.planner.plan import Attempt, Plan
from tractable.planner.problem import Problem
from tractable.planner.propriety import (
    may_be_improper,
    refuse_exact_fit,
    refuse_impossible,
    refuse_improper,
    refuse_unidentified,
)
from tractable.reductions.discrete import sum_discrete

_MOST_DIAGNOSES = 4  # failures, after which new draws are unlikely to show more
_MOST_PROFILED = 60  # dimensions
_POINTS = 64
_LEARNT = {"sinh", "learnt scales", "labels"}  # they stand on a mode, and hide the variables' own axes


def refuse_before_planning(problem: Problem) -> None:
    if not problem.model.proper:
        space, rng = Coordinates(problem.model.sites), problem.rng_for("identification")
        refuse_unidentified(
            problem.model.sites, lambda: space.constrain(rng.standard_normal((1, space.free.size)))
        )


def refuse_if_improper(plan: Plan) -> None:
    problem, target = plan.analysis.problem, plan.target
    if plan.original is None and plan.resume is None and target.dimension and may_be_improper(problem.model):
        while target.origin is not None and target.origin.step.kind in _LEARNT:
            target = target.origin.target
        refuse_improper(target, problem.rng_for("propriety"))


def diagnosed(failed: Attempt, earlier: Sequence[Attempt]) -> Attempt:
    """Raises InputError if there is no posterior. A density that is NaN everywhere becomes a finding."""
    analysis, rng = failed.plan.analysis, np.random.default_rng(0)
    if failed.fitted is None and (unsolved := solver_error.without_draws(analysis.problem)):
        return failed._replace(findings=[*unsolved, *failed.findings])
    for finding in failed.findings:
        if isinstance(finding, EndlessDensity) and may_be_improper(analysis.problem.model):
            raise InputError(f"The posterior is improper: {finding.text}. Give it a proper prior.")
    if not earlier and _is_never_computable(failed.plan, rng):
        failed = failed._replace(findings=[*failed.findings, Uncomputable("its density cannot be computed")])
    if len(earlier) < (_MOST_DIAGNOSES if failed.fitted else 1) and (target := _profiled(analysis)):
        starts = target.scattered(_POINTS, rng)
        if failed.fitted is not None:
            draws = {symbol: evenly_spaced(x, _POINTS) for symbol, x in failed.fitted.values.items()}
            starts = target.points_of(draws, _POINTS)
        refuse_exact_fit(target, starts)
    return failed


def _is_never_computable(plan: Plan, rng: np.random.Generator) -> bool:
    """Raises InputError if that is because the data are impossible."""
    target = plan.target
    points = target.scattered(_POINTS, rng) if target.dimension else np.empty((1, 0))
    if np.isfinite(log_densities := target.raw_log_density(points)).any():
        return False
    plan.analysis.problem.model.audit(None)
    refuse_impossible(plan.analysis.target(plan.analysis.observed), rng)
    return plan.model.is_rewritten and bool(np.isnan(log_densities).all())


def _profiled(analysis: Analysis) -> Target | None:
    """The model with only its discrete variables summed out, if it is small enough to be searched."""
    sites = [site for site in analysis.observed.sites if not site.distribution.support.discrete]
    if analysis.folds or all(site.is_latent for site in sites):  # a count's probability cannot pass 1
        return None
    if not 1 < sum(site.variable.size for site in sites if site.variable is not None) <= _MOST_PROFILED:
        return None
    target = analysis.target(analysis.observed.reduced([sum_discrete]))
    return None if target.coordinates.is_discrete.any() else target
