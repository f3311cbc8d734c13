"""Checks that an answer owes nothing to the solver of its differential equations.

The model is solved again at some draws, more accurately. The changes in its log density are the log weights
that would carry the draws to the better posterior, so their spread bounds the shift of any mean, in sds
(Timonen, Siccha, Bales, Lähdesmäki and Vehtari 2023).

A solve that runs out of steps counts as impossible, which would cut the posterior off. So the draws must stay
well short of the limit, and unless that has been raised, so must nearly all of the prior.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tractable import expressions as ex
from tractable import native
from tractable.errors import InputError
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.ode import TIGHTEST, Accuracy, solutions_in, with_accuracy
from tractable.frontends.accuracy import all_nodes, tightened
from tractable.graph import Model, Values, evenly_spaced, joint_log_density, simulate
from tractable.methods import Check, Finding, MethodFailedError
from tractable.planner.analysis import Analysis
from tractable.planner.plan import Attempt, Run
from tractable.planner.problem import Problem
from tractable.thresholds import ODE_STEPS, SOLVER_ERROR, UNSEARCHED_PRIOR

_COMPARED, _COUNTED, _FROM_PRIOR = 128, 1024, 256  # draws
_TIGHTER = 100  # which takes about three times the steps
_NEAR_THE_LIMIT = 0.5


@dataclass(frozen=True)
class SolverError(Finding):
    needed: Accuracy


def tighter(attempt: Attempt, finding: SolverError) -> Analysis | None:
    analysis, problem = attempt.plan.analysis, attempt.plan.analysis.problem
    if finding.needed == accuracy_of(problem.model):
        return None
    return Analysis(
        replace(problem, model=tightened(problem.model, finding.needed)),
        windows=analysis.windows,
    )


def accuracy_of(model: Model) -> Accuracy | None:
    """That of its least accurate solves, if it has any."""
    found = [solution.accuracy for solution in solutions_in(all_nodes(model))]
    return Accuracy(max(x.tolerance for x in found), min(x.steps for x in found)) if found else None


def check(run: Run) -> Iterator[Check]:
    problem = run.plan.analysis.problem
    if (now := accuracy_of(problem.model)) is None:
        return
    solves = _Solves(problem)
    draws = {x: evenly_spaced(values, _COUNTED) for x, values in run.values.items()}
    some = {x: evenly_spaced(values, _COMPARED) for x, values in draws.items()}
    used, *plain = solves.at(draws)
    if not used.max() < _NEAR_THE_LIMIT:
        yield SolverError(f"at some draws ode comes near its limit of {now.steps:,.0f} steps", _longer(now))
    elif findings := list(solves.unfinished_in_prior(now, draws, run.rng)):
        yield from findings
    plain, better = [evenly_spaced(x, _COMPARED) for x in plain], solves.at(some, _TIGHTER)[1:]
    shifts = [_shift(a, b, now.tolerance) for a, b in zip(plain[1:], better[1:])]
    error = float(np.max([np.sqrt(np.mean(_changes(plain[0], better[0]) ** 2)), *shifts]))
    text = (
        f"solving to 1/{_TIGHTER} of ode's tolerance of {now.tolerance:.0e} would move the answer by at most "
        f"{error:.0e} sds (limit {SOLVER_ERROR})"
    )
    if error <= SOLVER_ERROR:
        yield Check(text)
    else:
        factor = _TIGHTER if 4 * error < _TIGHTER * SOLVER_ERROR else _TIGHTER**2
        yield SolverError(text, Accuracy(max(now.tolerance / factor, TIGHTEST), max(now.steps, ODE_STEPS[1])))


def require_steps(problem: Problem, draws: Values) -> None:
    """For a quantity that is not defined in some draws, perhaps because a solve was cut short."""
    if (now := accuracy_of(problem.model)) is not None and (_Solves(problem).at(draws)[0] >= 1).any():
        text = f"at some draws ode needs more than {now.steps:,.0f} steps"
        if _longer(now) == now:
            raise InputError(f"{text.capitalize()}. Solve over a shorter time.") from None
        raise MethodFailedError(SolverError(text, _longer(now)))


def without_draws(problem: Problem) -> list[SolverError]:
    """For a method that found nothing, perhaps because no solve could finish."""
    if (now := accuracy_of(problem.model)) is None:
        return []
    ones = {
        x.variable: np.ones((1, *x.variable.shape)) for x in problem.model.sites if x.variable is not None
    }
    return list(_Solves(problem).unfinished_in_prior(now, ones, problem.rng_for("solver"), last=True))


def _longer(now: Accuracy) -> Accuracy:
    return now._replace(steps=next((steps for steps in ODE_STEPS if steps > now.steps), now.steps))


@np.errstate(all="ignore")
def _changes(plain: Array, better: Array) -> Array:
    """Infinite where only one of them is defined."""
    is_same = (plain == better) | (np.isnan(plain) & np.isnan(better))
    return np.where(is_same, 0, np.nan_to_num(np.abs(plain - better), nan=np.inf, posinf=np.inf))


@np.errstate(all="ignore")
def _shift(plain: Array, better: Array, tolerance: float) -> float:
    """Of a derived quantity, in its sds. Some hardly vary, as a total that is conserved."""
    known = np.where(np.isfinite(better), better, 0)
    spread = known.std(0) + tolerance / SOLVER_ERROR * np.abs(known).max(initial=0) + np.finfo(float).tiny
    return float(np.max(_changes(plain, better).mean(0) / spread, initial=0))


class _Solves:
    """One program for any accuracy: the share of its steps used, the log density, and quantities."""

    def __init__(self, problem: Problem) -> None:
        self._model, self._factor = problem.model, Symbol("factor")
        reported = [problem.model.quantity(name).node for name in problem.reported]
        shares = ex.join([x.share_of_steps() for x in solutions_in(all_nodes(problem.model))])
        nodes: list[Node] = [ex.max_over(shares), joint_log_density(problem.model.sites)]
        nodes += [ex.numeric(node) for node in reported if solutions_in([node])]
        changes = with_accuracy(nodes, lambda own: [own.tolerance / self._factor, own.steps * self._factor])
        outputs = ex.substitute(nodes, changes)
        inputs = ex.in_order(frozenset().union(*(node.symbols for node in outputs)))
        self._program = ex.Program(inputs, outputs)

    def at(self, draws: Values, factor: float = 1) -> list[Array]:
        count = len(next(iter(draws.values())))
        values = {**draws, self._factor: np.full(count, float(factor))}
        return self._program.batched(count, *(values[x] for x in self._program.inputs))

    @np.errstate(all="ignore")
    def unfinished_in_prior(
        self, now: Accuracy, draws: Values, rng: np.random.Generator, last: bool = False
    ) -> Iterator[SolverError]:
        """`draws` stand in for variables with no proper prior. A `last` resort may raise the limit again."""
        if now.steps >= ODE_STEPS[1 + last]:
            return
        count = _FROM_PRIOR if now.steps < ODE_STEPS[1] else native.LANES
        values = {x: evenly_spaced(each, count) for x, each in draws.items()}
        simulate([site for site in self._model.sites if site.is_drawable], values, count, rng)
        if (share := float(np.mean(self.at(values)[0] >= 1))) > UNSEARCHED_PRIOR:
            text = f"ode needs more than {now.steps:,.0f} steps for {share:.0%} of the prior"
            yield SolverError(text, _longer(now))
