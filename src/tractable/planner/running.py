"""Runs one plan: the method, the drawing back of what was integrated out, and the checks."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tractable import runtime
from tractable.diagnostics.tails import DRAWS_FOR_A_TAIL
from tractable.errors import InputError, UnreliableError
from tractable.graph import Values
from tractable.graph.domains import refuse_undefined_parameters
from tractable.graph.subscripts import refuse_cut_subscripts
from tractable.methods import Answer, Estimate, Finding, MethodFailedError
from tractable.methods.chains.bridge import bridge
from tractable.methods.findings import SlowProgress
from tractable.planner.checks.listed_modes import refuse_unresolved
from tractable.planner.checks.power_tails import has_power_tails
from tractable.planner.checks.promise import judge
from tractable.planner.checks.rounding import rounding_error
from tractable.planner.checks.solver_error import require_steps
from tractable.planner.checks.verification import WrongRewrite, rounded_away, verified
from tractable.planner.diagnosis import refuse_if_improper
from tractable.planner.plan import Attempt, Plan, Run, findings_among
from tractable.planner.problem import Problem
from tractable.planner.propriety import refuse_overflow
from tractable.planner.remedies import checks_in_order
from tractable.reductions import WrongReductionError
from tractable.results import FittedModel, Record
from tractable.results.rounding import RoundedAwayError

_MOST_EXTENSIONS, _MOST_GROWTH = 8, 64  # a run that is still short of its promise is not merely unlucky


class LatestDraws:
    """The newest draws of a fit, which are completed only if asked for, and the place to go on from."""

    plan: Plan
    earlier: Sequence[Attempt]

    def __init__(self) -> None:
        self.finished: FittedModel | None = None
        self.unfinished: Callable[[], FittedModel] | None = None
        self.resume: Callable[[], Answer] | None = None
        """Finishes the run of `plan`. Without it, the method starts again."""
        self.resumptions = 0

    @property
    def problem(self) -> Problem:
        return self.plan.analysis.problem

    def get(self) -> FittedModel | None:
        """With the checks that they fail."""
        fitted = self.finished
        with contextlib.suppress(UnreliableError, InputError):
            fitted = self.unfinished() if self.unfinished else fitted
        if fitted is not None and not findings_among(fitted.record.checks):
            fitted.record.checks.append(Finding("the checks had not finished"))
        return fitted


def attempt(plan: Plan, earlier: Sequence[Attempt], latest: LatestDraws, start: float) -> Attempt:
    """`start` is the count of work before it was planned."""
    latest.plan, latest.earlier = plan, earlier
    refuse_if_improper(plan)
    refuse_unresolved(plan.target)
    fitted = None
    try:
        rng = plan.analysis.problem.rng_for("attempt" + " resumed" * latest.resumptions, len(earlier))
        fitted = _checked(plan, rng, latest)
        findings = findings_among(fitted.record.checks)
    except MethodFailedError as failure:
        findings = [failure.finding]
    except WrongReductionError as failure:
        findings = [WrongRewrite(str(failure), failure.step)]
    except UnreliableError as failure:
        findings = [Finding(str(failure))]
    except np.linalg.LinAlgError:
        findings = [Finding("its numbers overflowed")]
    work, latest.resume = runtime.counted_work() - start, None
    if fitted is not None:
        total = max(work + sum(other.work for other in earlier), 1)
        fitted.record.abandoned = [f"{x.summary} ({x.work / total:.0%} of the work)" for x in earlier]
    if findings and isinstance(findings[0], SlowProgress):
        findings = [finding for finding in findings if type(finding) is not Finding]  # its draws are too few
    return Attempt(plan, findings, fitted, work)


def _checked(plan: Plan, rng: np.random.Generator, latest: LatestDraws) -> FittedModel:
    fitted = _long_enough(plan, rng, latest)
    record = fitted.record
    for check in checks_in_order(plan.target.dimension > 0 and record.answer.approximation is None):
        is_sound = not findings_among(record.checks)
        record.checks += check(Run(plan, record.answer, fitted.values, is_sound, rng))
    return fitted


def _long_enough(plan: Plan, rng: np.random.Generator, latest: LatestDraws) -> FittedModel:
    """The method sees only its own coordinates, so it may have to go on for the sake of other quantities."""
    asked = plan.analysis.problem.goal

    def offer(so_far: Callable[[], Answer]) -> None:
        latest.unfinished = lambda: _unfinished(plan, so_far(), rng)

    def offer_to_resume(go_on: Callable[[], Answer]) -> None:
        latest.resume = go_on

    draws = max(asked.draws, plan.least_draws, DRAWS_FOR_A_TAIL * has_power_tails(plan.model))
    goal = replace(
        asked, draws=draws, work_budget=plan.work_budget, offer=offer, offer_to_resume=offer_to_resume
    )
    if latest.resume:
        answer = latest.resume()
    else:
        answer = plan.resume(plan.work_budget) if plan.resume else plan.method.run(plan.target, goal, rng)
    growth, most_growth = 1.0, _MOST_GROWTH * max(asked.ess / asked.slowest_ess, 1)
    for _ in range(_MOST_EXTENSIONS):
        offer_to_resume(functools.partial(replace, answer))
        fitted = _completed(plan, answer, rng)
        has_failed = bool(findings_among(fitted.record.checks))
        try:
            verdict = judge(fitted, plan.analysis.problem)
        except RoundedAwayError as error:
            raise rounded_away(plan.model, error) from None
        except InputError:
            require_steps(plan.analysis.problem, fitted.values)
            raise
        fitted.record.checks += verdict.checks
        latest.finished, latest.unfinished = fitted, None
        factor = min(1.15 * verdict.shortfall, 4.0)
        if has_failed or verdict.shortfall <= 1 or (growth := growth * factor) > most_growth:
            break
        answer = (
            answer.extend(factor) if answer.extend else plan.method.run(plan.target, goal.scaled(growth), rng)
        )
    return fitted


def _unfinished(plan: Plan, answer: Answer, rng: np.random.Generator) -> FittedModel:
    fitted = _completed(plan, answer, rng)
    verdict = judge(fitted, plan.analysis.problem)
    fitted.record.checks += [*verdict.checks, Finding("the method had not finished")]
    return fitted


def _completed(plan: Plan, answer: Answer, rng: np.random.Generator) -> FittedModel:
    """With draws of every variable, and the rewrites verified at some of them."""
    problem, target = plan.analysis.problem, plan.target
    answer = replace(answer, has_power_tails=has_power_tails(plan.model))
    values: Values = target.coordinates.constrain(answer.points)
    if not problem.model.proper:
        refuse_overflow(values)
    plan.model.draw_back(values, len(answer.points), rng)
    problem.model.audit(values)
    refuse_cut_subscripts(problem.model.sites, values)
    refuse_undefined_parameters(problem.model.sites, values)
    checks, gap = verified(plan.model, target, answer, values)

    @np.errstate(all="ignore")
    def evidence() -> Estimate:
        value, error = (
            answer.evidence() if answer.evidence else bridge(target, answer, problem.rng_for("bridge"))
        )
        return Estimate(value, error + gap + rounding_error(plan.model.observed_sites, values))

    record = Record(
        plan.model,
        target,
        answer,
        evidence,
        [*answer.checks, *checks],
        [],
        lambda: problem.crude,
        problem.seed,
    )
    return FittedModel(problem.model, values, record, problem.reported)
