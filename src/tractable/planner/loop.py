"""The planner's loop: plan, run, check, remedy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tractable import runtime
from tractable.errors import UnreliableError
from tractable.graph import listing, names, variables
from tractable.methods.findings import SlowProgress
from tractable.planner.analysis import Analysis
from tractable.planner.diagnosis import diagnosed, refuse_before_planning
from tractable.planner.plan import Attempt, Plan
from tractable.planner.problem import Problem
from tractable.planner.remedies import remedied
from tractable.planner.routes import first_plan
from tractable.planner.running import LatestDraws, attempt
from tractable.results import FittedModel
from tractable.thresholds import PILOT_SHARE, WORTH_A_PILOT


def solve(problem: Problem, latest: LatestDraws | None = None) -> FittedModel:
    """Raises UnreliableError if no plan passes its checks. `latest` is given the draws so far."""
    return solve_from(opening_plan(problem), latest or LatestDraws())


def resume(latest: LatestDraws) -> FittedModel:
    """Goes on with a `solve` that ran out of time."""
    latest.resumptions += 1
    return solve_from(latest.plan, latest, latest.earlier)


def solve_from(opening: Plan, latest: LatestDraws, earlier: Sequence[Attempt] = ()) -> FittedModel:
    problem, attempts, start = opening.analysis.problem, list(earlier), runtime.counted_work()
    plan: Plan | None = opening
    while plan is not None:
        outcome = attempt(plan, tuple(attempts), latest, start)
        if outcome.fitted is not None and not outcome.findings:
            return outcome.fitted
        outcome, start = diagnosed(outcome, attempts), runtime.counted_work()
        plan = next_plan([*attempts, outcome])
        attempts.append(outcome._replace(fitted=None))
    problem.model.audit(None)
    raise UnreliableError(_complaint(problem, attempts), latest.finished)


def opening_plan(problem: Problem) -> Plan:
    refuse_before_planning(problem)
    plan = first_plan(Analysis(problem))
    assert plan is not None  # Hamiltonian Monte Carlo or Gibbs suits any model
    return plan


def next_plan(attempts: Sequence[Attempt]) -> Plan | None:
    """A remedy, or else the next route. Once a run has paused, those are only pilots that may beat it."""
    paused = _most_promising(attempts)
    if paused is None:
        return _successor(attempts)
    place, slow = paused
    spent_since = sum(later.work for later in attempts[place + 1 :])
    has_room = slow.remaining > WORTH_A_PILOT / 2 and spent_since < PILOT_SHARE * slow.remaining
    if has_room and (rival := _successor(attempts)):
        return replace(rival, work_budget=min(rival.work_budget, slow.remaining))
    plan, last = attempts[place].plan, attempts[-1].plan
    route = last.route if last.analysis is plan.analysis else plan.route
    return replace(plan, resume=slow.resume, work_budget=4 * slow.remaining, route=route)


def _successor(attempts: Sequence[Attempt]) -> Plan | None:
    outcome, failed = remedied(attempts), attempts[-1].plan
    if isinstance(outcome, Analysis):
        return first_plan(outcome)
    return outcome or first_plan(failed.analysis, failed.route + 1)


def _most_promising(attempts: Sequence[Attempt]) -> tuple[int, SlowProgress] | None:
    """Of the runs whose only fault is that they paused, the one with the least work ahead, and its place."""
    resumed = [earlier.plan.resume for earlier in attempts]
    paused = [
        (place, finding)
        for place, earlier in enumerate(attempts)
        for finding in earlier.findings
        if isinstance(finding, SlowProgress) and len(earlier.findings) == 1 and finding.resume not in resumed
    ]
    return min(paused, key=lambda pair: pair[1].remaining, default=None)


def _complaint(problem: Problem, attempts: Sequence[Attempt]) -> str:
    lines = ["No method gave a reliable answer.", *(failed.summary for failed in attempts)]
    if len(attempts) == 1:
        lines = [f"No reliable answer from {attempts[0].summary}."]
    if flat := names(variables([site for site in problem.model.sites if not site.distribution.proper])):
        lines.append(f"The prior of {listing(flat)} is improper, and the posterior may be too.")
    return "\n  ".join(lines)
