"""Runs routes until one keeps the promise."""

from __future__ import annotations

import contextlib
import functools
import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tractable import limits
from tractable.diagnostics.tails import DRAWS_FOR_A_TAIL
from tractable.errors import InputError, UnreliableError
from tractable.expressions import evaluate
from tractable.frontends.proxies import declared_names, known_names
from tractable.graph import Coordinates, Model, Site, Values, evenly_spaced, listing, names, variables
from tractable.graph.domains import refuse_undefined_parameters
from tractable.graph.probing import refuse_unfit_parameters
from tractable.graph.subscripts import refuse_cut_subscripts
from tractable.graph.validation import has_atoms
from tractable.methods import (
    Answer,
    Check,
    Direct,
    Estimate,
    Goal,
    Method,
    MethodFailedError,
    Target,
)
from tractable.methods.base import EndlessDensityError
from tractable.methods.chains.bridge import bridge
from tractable.methods.chains.gibbs import MOST_BETWEEN_JUMPS
from tractable.methods.chains.jumps import jumps_in
from tractable.planner.crude import as_values, crude_estimates
from tractable.planner.diagnosis import Diagnosis
from tractable.planner.necks import missed_necks
from tractable.planner.peaks import TooManyPeaksError, missed_peaks, refuse_unresolved
from tractable.planner.precision import rounding_error
from tractable.planner.promise import Verdict, judge
from tractable.planner.refusals import (
    may_be_improper,
    refuse_improper,
    refuse_overflow,
    refuse_unidentified,
)
from tractable.planner.routes import Route, Router
from tractable.planner.second_opinion import missed_by_name
from tractable.planner.shared_modes import mode_elsewhere
from tractable.planner.strays import draws_needed, missed_modes
from tractable.planner.verification import verified
from tractable.reductions import RULES, Plan, WrongReductionError, prune
from tractable.reductions.reflection import fold_reflection
from tractable.results import FittedModel, Record
from tractable.results.rounding import RoundedAwayError

_MOST_EXTENSIONS, _MOST_RESTARTS = 8, 3
_MOST_GROWTH = 64
_STARTS = 256
_MOST_FOR_RARE_MODES, _MOST_NUMBERS = 64, 2e7  # draws for each that was promised, and numbers in them all


def _as_list(words: Sequence[str] | str) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


class Fitter:
    """One model, and the routes that have been tried on it."""

    def __init__(
        self,
        model: Model,
        goal: Goal,
        seed: int | None,
        report: Sequence[str] | str | None = None,
        device: Any = None,
    ) -> None:
        if seed is not None and not (isinstance(seed, numbers.Integral) and seed >= 0):
            raise InputError(f"seed is {seed!r}, but must be a whole number, at least 0.")
        if not model.parameters:
            raise InputError(
                "The model has no unknown variable: everything in it is data or computed from data."
            )
        refuse_unfit_parameters(model.sites)
        self.model, self.goal, self.seeds = model, goal, np.random.SeedSequence(seed)
        self.device, self.pruned = device, prune(model.sites)
        self.reported = _as_list(report) if report else model.shown
        elements = sum(
            model.quantity(name).node.size for name in dict.fromkeys([*model.parameters, *self.reported])
        )
        limits.STORED.check(goal.draws * elements, f"{goal.draws:,} draws of this model")
        self.abandoned: list[str] = []
        self.partial: FittedModel | None = None
        self._unfinished: Callable[[], FittedModel] | None = None
        self._examined: set[Target] = set()
        self._folded: Values = {}
        """Draws on one side of the latest mirror. From elsewhere, chains would stick on the way there."""
        self._is_named = False
        self.crude = functools.cache(lambda: crude_estimates(model))
        self.router = Router(self._target, np.random.default_rng(self.seeds.spawn(1)[0]))

    def _target(self, sites: Sequence[Site]) -> Target:
        target = Target(sites, self.seeds.spawn(1)[0], self._guess, self.device)
        if self._folded and self._folded.keys() >= set(variables(sites)):
            target.starts = target.points_of(self._folded, _STARTS)
        return target

    def _guess(self) -> Values:
        return as_values(self.model, self.crude()) | self.router.guess

    def routes(self, method: Method | None, keep: Sequence[str] | str | None) -> Iterable[Route]:
        sites, self._is_named = self.model.sites, method is not None or keep is not None
        if not self.model.proper:
            space = Coordinates(sites)
            refuse_unidentified(
                sites, lambda: space.constrain(self.router.rng.standard_normal((1, space.free.size)))
            )
        if keep is None:
            if method is None:
                return self.router.with_folds(
                    self.router.automatic(self.pruned), self.pruned, self.router.automatic
                )
            if isinstance(method, Direct):
                return [Route(self.pruned.reduced(RULES), method)]
            # The model stays as written, but for discrete predictions, which would rule out most methods.
            movable = [s for s in sites if not (s.distribution.support.discrete or has_atoms(s.distribution))]
            routes_for = functools.partial(self.router.named, method=method)
            written = prune(sites, frozenset(variables(movable)))
            return self.router.with_folds(routes_for(written), self.pruned, routes_for)
        keep = declared_names(_as_list(keep), sites)
        for name in keep:
            if not self.model.quantity(name).is_parameter:
                raise InputError(f"keep names {name}, which is not a parameter of the model.")
        kept = frozenset(symbol for symbol in variables(sites) if symbol.name in keep)
        plan = prune(sites, kept).reduced(RULES, kept)
        if left := known_names(names(frozenset(plan.variables) - kept), sites):
            raise InputError(
                f"{listing(left)} cannot be integrated out in closed form. Add to keep: {', '.join(left)}."
            )
        return self.router.as_it_stands(plan) if method is None else self.router.named(plan, method)

    def first_to_pass(self, routes: Iterable[Route]) -> FittedModel:
        diagnosis = Diagnosis(self.model, self.pruned, self.router)
        for route in routes:
            if not self.router.trusts(route.plan):
                continue
            try:
                return self.follow(route)
            except TooManyPeaksError as failure:  # no other route would search them
                raise UnreliableError(str(failure), self.partial) from None
            except np.linalg.LinAlgError:
                self.abandoned.append(f"{route.method.name}: its numbers overflowed")
            except UnreliableError as failure:
                if isinstance(failure, EndlessDensityError) and may_be_improper(self.model):
                    raise InputError(
                        f"The posterior is improper: {failure}. Give it a proper prior."
                    ) from None
                self.abandoned.append(f"{route.method.name}: {failure}")
                if isinstance(failure, WrongReductionError):
                    self.router.distrusted.add(failure.step)
                diagnosis.after_failure(route.plan, None if self.partial is None else self.partial.values)
        self.model.audit(None)
        lines = [f"No reliable answer from {self.abandoned[0]}."]
        if len(self.abandoned) > 1:
            lines = ["No method gave a reliable answer.", *self.abandoned]
        if flat := names(variables([site for site in self.model.sites if not site.distribution.proper])):
            lines.append(f"The prior of {listing(flat)} is improper, and the posterior may be too.")
        raise UnreliableError("\n  ".join(lines), self.partial)

    def so_far(self) -> FittedModel | None:
        """The latest draws, with the checks that they fail."""
        if self._unfinished is None:
            return self.partial
        with contextlib.suppress(UnreliableError, InputError):
            latest = self._unfinished()
            latest.record.checks += [
                *judge(latest, self.goal.ess).checks,
                Check(False, "the method had not finished"),
            ]
            return latest
        return self.partial

    def follow(self, route: Route) -> FittedModel:
        """Run one route, for longer if it has too few draws. Raises UnreliableError if a check fails."""
        target, rng = self.router.target(route.plan), np.random.default_rng(self.seeds.spawn(1)[0])
        method = route.method if target.dimension else Direct()
        if (
            target.dimension
            and target not in self._examined
            and may_be_improper(self.model)
            and not any(step.inverse for step in route.plan.steps)
        ):
            self._examined.add(target)
            refuse_improper(target, rng)
        refuse_unresolved(target)

        def offer(so_far: Callable[[], Answer]) -> None:
            self._unfinished = lambda: self._posterior(route.plan, target, so_far(), rng)

        goal = replace(self.goal, patience=route.patience * max(self.goal.ess / 1000, 1), offer=offer)
        if target.has_power_tails:
            goal = replace(goal, draws=max(goal.draws, DRAWS_FOR_A_TAIL))
        answer, growth = self._in_heaviest_mode(method, target, goal, rng), 1.0
        if needed := self._for_rare_modes(target, answer, rng):
            target.has_rare_modes, goal = True, replace(goal, draws=max(goal.draws, needed))
            answer = method.run(target, goal, rng)
        for _ in range(_MOST_EXTENSIONS):
            post = self._posterior(route.plan, target, answer, rng)
            failed = [check for check in post.record.checks if not check.passed]
            verdict = self._judged(post)
            post.record.checks += verdict.checks
            self.partial, self._unfinished = post, None
            factor = min(1.15 * verdict.shortfall, 4.0)
            if failed or verdict.shortfall <= 1 or (growth := growth * factor) > _MOST_GROWTH:
                break
            answer = answer.extend(factor) if answer.extend else method.run(target, goal.scaled(growth), rng)
        if target.dimension and answer.approximation is None:
            post.record.checks += self._missed(route, post, rng)
        faults = [check.text for check in post.record.checks if not check.passed]
        sites = self.router.folds[-1].sites if self.router.folds else self.pruned.sites
        if answer.approximation is None and (fold := fold_reflection(sites, post.values, not faults)):
            self.router.folds.append(fold)
            some = {x: evenly_spaced(draws, _STARTS) for x, draws in post.values.items()}
            self._folded = some | dict(
                zip(fold.inverse, evaluate(list(fold.inverse.values()), some, _STARTS))
            )
            flipped = listing(names(fold.removed))
            raise MethodFailedError(f"the draws miss a second mode, with the signs of {flipped} reversed")
        if faults:
            if any(check.blames_density for check in failed) and route.plan.is_rewritten:
                raise WrongReductionError(faults[0], route.plan.steps[-1])
            raise MethodFailedError("; ".join(faults))
        return post

    def _in_heaviest_mode(
        self, method: Method, target: Target, goal: Goal, rng: np.random.Generator
    ) -> Answer:
        """Chains that all settled in a negligible mode start again from a heavier one."""
        for _ in range(_MOST_RESTARTS):
            answer = method.run(target, goal, rng)
            found = mode_elsewhere(self.pruned.sites, target, answer.points, rng) if answer.chains else None
            if found is None:
                return answer
            fault = Check(False, f"the chains miss another mode of {found.name}")
            if not found.is_dominant:
                break
            target.starts = found.points
        return replace(answer, checks=[*answer.checks, fault])

    def _for_rare_modes(self, target: Target, answer: Answer, rng: np.random.Generator) -> int:
        """The draws that it takes, with a jump in every sweep; zero if those at hand have jumps enough."""
        if not (answer.details.get("jumps") and all(check.passed for check in answer.checks)):
            return 0
        needed = draws_needed([*jumps_in(target.sites)], target.coordinates.constrain(answer.points), rng)
        most = min(_MOST_FOR_RARE_MODES * self.goal.ess, _MOST_NUMBERS / target.dimension)
        return int(min(needed, most)) if needed * MOST_BETWEEN_JUMPS > len(answer.points) else 0

    def _missed(self, route: Route, post: FittedModel, rng: np.random.Generator) -> list[Check]:
        """Mass that the draws leave out, though the method's own checks cannot tell."""
        plan, faults = route.plan, missed_peaks(post.record.target, route.method, post.record.answer)
        if not post.record.answer.details.get("jumps"):
            factors = jumps_in(self.pruned.sites)
            sampled = [jumps for jumps in factors if set(names(jumps.axes)).difference(plan.integrated_out)]
            faults += missed_modes(sampled, post.values, rng)
            self.router.needs_jumps |= bool(faults)
        if post.record.answer.chains and all(check.passed for check in [*post.record.checks, *faults]):
            faults += missed_necks(self.pruned, plan, post.values, self.router.target, self.goal.ess)
        if self._is_named and all(check.passed for check in [*post.record.checks, *faults]):
            faults += missed_by_name(self.pruned, plan, post.values, self.router, rng)
        return faults

    def _judged(self, post: FittedModel) -> Verdict:
        try:
            return judge(post, self.goal.ess)
        except RoundedAwayError as error:  # left in the model, the variable would keep its logarithm
            for step in post.record.plan.rewrites:
                if error.variable in step.removed:
                    raise WrongReductionError(
                        f"{error.variable.name} is too near its bound to store", step
                    ) from None
            raise

    def _posterior(self, plan: Plan, target: Target, answer: Answer, rng: np.random.Generator) -> FittedModel:
        count, answer = len(answer.points), replace(answer, has_power_tails=target.has_power_tails)
        values: Values = target.coordinates.constrain(answer.points)
        if not self.model.proper:
            refuse_overflow(values)
        plan.draw_back(values, count, rng)
        self.model.audit(values)
        refuse_cut_subscripts(self.model.sites, values)
        refuse_undefined_parameters(self.model.sites, values)
        findings, gap = verified(plan, target, answer, values)
        checks, seed = [*answer.checks, *findings], self.seeds.spawn(1)[0]

        @np.errstate(all="ignore")
        def evidence() -> Estimate:
            value, error = (
                answer.evidence() if answer.evidence else bridge(target, answer, np.random.default_rng(seed))
            )
            return Estimate(value, error + gap + rounding_error(self.pruned.sites, values))

        return FittedModel(
            self.model,
            values,
            Record(
                plan, target, answer, evidence, checks, list(self.abandoned), self.crude, self.seeds.entropy
            ),
            self.reported,
        )
