"""Checks that an answer owes nothing to a wrong rewrite, by holding it to the model as written."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace

import numpy as np

from tractable.expressions import Array
from tractable.graph import Values
from tractable.methods import Answer, Check, Finding, Target
from tractable.planner.analysis import Analysis
from tractable.planner.checks.rounding import rounding_error, rounding_faults
from tractable.planner.plan import Attempt
from tractable.reductions import Marginalisation, ReducedModel, Rewrite, WrongReductionError
from tractable.reductions.reduced_model import VERIFIED_POINTS
from tractable.results.rounding import RoundedAwayError

_MORE_POINTS = 64  # draws, among which some should be clear of rounding


@dataclass(frozen=True)
class WrongRewrite(Finding):
    step: Rewrite | None


def without_that_step(attempt: Attempt, finding: WrongRewrite) -> Analysis | None:
    return _without(attempt, finding.step)


def without_last_step(attempt: Attempt, finding: Finding) -> Analysis | None:
    """The model as written may keep digits that the rewritten one loses."""
    rewrites = attempt.plan.model.rewrites
    return _without(attempt, rewrites[-1] if rewrites else None)


def _without(attempt: Attempt, step: Rewrite | None) -> Analysis | None:
    analysis, problem = attempt.plan.analysis, attempt.plan.analysis.problem
    is_required = isinstance(step, Marginalisation) and (
        problem.keep is not None or problem.method is not None
    )
    if step is None or is_required or step in analysis.folds or not analysis.exclusions.allowed(step):
        return None
    return replace(analysis, exclusions=analysis.exclusions.with_step(step))


def rounded_away(model: ReducedModel, error: RoundedAwayError) -> Exception:
    """Left in the model, a variable that was drawn back would keep its logarithm."""
    for step in model.rewrites:
        if error.variable in step.removed:
            return WrongReductionError(f"{error.variable.name} is too near its bound to store", step)
    return error


def verified(
    model: ReducedModel, target: Target, answer: Answer, values: Values
) -> tuple[list[Check], float]:
    """The checks, and how far the log density is from that of the model as written.

    Raises an UnreliableError if the reduced model is not the one that was written.
    """
    checks, gap = [], 0.0
    if model.is_rewritten or target.collapsed:
        gap = max(_largest_gap(model, target, answer.points, values), 1e-15)
        checks.append(Check(f"the reduced model agrees with the model as written, to {gap:.0e} in logs"))
    return [*checks, *rounding_faults(target, answer, model.is_rewritten)], gap


def _largest_gap(model: ReducedModel, target: Target, points: Array, values: Values) -> float:
    def gap_at(count: int, slack: float = 0.0) -> float:
        rows = np.arange(count) * (len(points) - 1) // (count - 1)
        return model.verify(
            values, target.log_density(points[rows]) - target.log_jacobian(points[rows]), rows, slack
        )

    with contextlib.suppress(WrongReductionError):
        return gap_at(VERIFIED_POINTS)
    return gap_at(_MORE_POINTS, 4 * rounding_error(model.written, values))
