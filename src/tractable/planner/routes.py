"""Which reductions and which method to try, and in what order.

Costs are counted nanoseconds, from the sizes of the expressions. They never come from a clock, so a
seed always gives the same plan.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array, Symbol
from tractable.expressions.affine import NotAffineError
from tractable.expressions.curvature import turns_back
from tractable.graph import Site, Values, listing, variables
from tractable.methods import (
    HMC,
    NUTS,
    SMC,
    Direct,
    Gibbs,
    Grid,
    Importance,
    Method,
    MethodFailedError,
    Target,
)
from tractable.methods.chains.hamiltonian import USUAL_GRADIENTS, gradient_cost
from tractable.methods.chains.hmc import TrialHMC
from tractable.methods.chains.jumps import jumps_in
from tractable.methods.modes import MOST_DIMENSIONS
from tractable.methods.quadrature.refinement import MOST_LATTICES
from tractable.planner.crossed import FILL_IN_WORK, for_large_factors
from tractable.planner.guiding import attach_guide
from tractable.planner.recoordinate import open_funnel, order_components, shorten_tails
from tractable.planner.stand_in import MOST_SEARCHED, StandInFitter
from tractable.planner.straightening import Straightener
from tractable.reductions import RULES, Plan, Reduction, Rule
from tractable.reductions.base import touching
from tractable.reductions.conjugate import integrate_conjugate
from tractable.reductions.curves import Curves
from tractable.reductions.discrete import sum_discrete, sum_discrete_array
from tractable.reductions.gaussian import integrate_gaussian
from tractable.reductions.innovations import use_levels
from tractable.reductions.local_gaussian import integrate_beside_indicators
from tractable.reductions.log_scale import on_log_scale
from tractable.reductions.non_centred import non_centre
from tractable.reductions.partly_centred import Pull, partly_centre, pulls_on_effects
from tractable.reductions.sorting import hold_in_order
from tractable.reductions.sparsity import FillsInError
from tractable.reductions.symmetry import is_mixture
from tractable.reductions.transport import LatentGaussian, transport

_SMALL = 30  # dimensions in which modes can be found, and methods without a gradient work
_MOST_SWEPT = 2000
_FEW_COEFFICIENTS, _FEW_EFFECTS = 12, 4
_MOST_FOLDS = 6
_LARGE_GROUP = 10
_COSTLY_POINT = 8000  # beyond this work, the extra points of a two-dimensional grid matter
_MOST_SUM_WORK = 3e6
_FEW_DISCRETE = 64  # elements; each costs an evaluation a sweep once a reduction has coupled them
_LAST_RESORT = 5e10
_FIRST_RULES: list[Rule] = [hold_in_order, integrate_beside_indicators, sum_discrete_array, use_levels]
_SHORT_WAIT = 1e9  # any chain may take so long


class Route(NamedTuple):
    plan: Plan
    method: Method
    patience: float = math.inf


class Router:
    """Yields routes from the cheapest to the strongest. The next is worked out only when one has failed."""

    def __init__(self, new_target: Callable[[Sequence[Site]], Target], rng: np.random.Generator) -> None:
        self.new_target, self.rng = new_target, rng
        self.target: Callable[[Plan], Target] = functools.cache(lambda plan: new_target(plan.sites))
        self._without_copies = functools.cache(self._break_symmetry)
        self.distrusted: set[Reduction | None] = set()
        self.guess: Values = {}
        """A start for every later search, where it is better than the crude estimates."""
        self.needs_jumps = False
        """Set once some draws have missed a second mode of a group's effects."""
        self.folds: list[Reduction] = []
        """Each is added once some draws have shown that the posterior has a mirror image."""

    def trusts(self, plan: Plan) -> bool:
        return self.distrusted.isdisjoint(plan.steps)

    def named(self, plan: Plan, method: Method) -> Iterator[Route]:
        is_continuous = not _discrete_size(plan)
        is_adaptive = isinstance(method, Importance) and method.proposal is None
        if is_adaptive and is_continuous and 0 < self.target(plan).dimension <= _SMALL:
            plan = self._with_short_tails(plan)
        if isinstance(method, SMC) and is_continuous and 3 < self.target(plan).dimension <= MOST_DIMENSIONS:
            # Tempering would miss the neck of a funnel, and not know.
            plan = self._in_coordinates(plan, open_funnel(self.target(plan), self.rng))
        yield Route(plan, method)
        if isinstance(method, HMC | NUTS) and (opened := plan.then(non_centre)) is not plan:
            yield Route(opened, method)

    def with_folds(
        self, routes: Iterable[Route], base: Plan, routes_for: Callable[[Plan], Iterable[Route]]
    ) -> Iterator[Route]:
        """The routes until one shows a mirror image, and then those for the base plan with that folded."""
        known = len(self.folds)
        for route in routes:
            yield route
            if len(self.folds) > known:
                folded = base.followed_by(self.folds[-1])
                yield from (
                    self.with_folds(routes_for(folded), folded, routes_for) if known < _MOST_FOLDS else ()
                )
                return

    def automatic(self, base: Plan) -> Iterator[Route]:
        has_jumped = False
        for route in self._rewritten_or_not(base):
            yield route
            if self.needs_jumps and not has_jumped:
                has_jumped = True
                yield Route(base, Gibbs(), 10 * _LAST_RESORT)

    def _rewritten_or_not(self, base: Plan) -> Iterator[Route]:
        first, is_rewritten = base.reduced(_FIRST_RULES), False
        for route in self._reduced(first):
            is_rewritten |= any(step.is_exact for step in route.plan.steps[len(base.steps) :])
            yield route
        if is_rewritten or first is not base:  # a reduction may have lost precision, or failed its check
            yield from self.as_it_stands(base)

    def as_it_stands(self, plan: Plan, transported: Iterable[Route] = ()) -> Iterator[Route]:
        """With no more reductions, though perhaps in better coordinates."""
        if _discrete_size(plan):
            yield from (Route(plan, Gibbs(), 10 * _LAST_RESORT), Route(plan, SMC(), _LAST_RESORT))
        elif not self.target(plan).dimension:
            yield Route(plan, Direct())
        else:
            if self.target(plan).dimension <= _SMALL:
                self.target(plan).expect_independent_draws()
            plan = self._without_copies(plan)
            target = self.target(plan)
            is_small = 2 < target.dimension <= _SMALL  # in fewer, a grid reaches a heavy tail by itself
            shortened = self._with_short_tails(plan) if is_small else plan
            yield from self._independent(shortened)
            if is_small and shortened is plan and (step := shorten_tails(target, on_suspicion=True)):
                yield from self._independent(suspected := self._in_coordinates(plan, step))
                yield self._hamiltonian(suspected)
            yield from self._chained(shortened, transported)

    def _reduced(self, summed: Plan) -> Iterator[Route]:
        if isinstance(found := for_large_factors(summed), Method):
            yield Route(summed, found)
            reduced = summed
        else:
            reduced = summed.followed_by(found).reduced(RULES)
        if _discrete_size(reduced):
            yield from self._with_short_sums(summed)
            yield from self.as_it_stands(reduced if _discrete_size(reduced) <= _FEW_DISCRETE else summed)
            return
        gone = frozenset(summed.variables) - frozenset(reduced.variables)
        logged = summed.then(on_log_scale, keep=gone)
        curves = Curves(logged.sites)
        is_curved = curves.has_one_factor and sum(x.size for x in curves.effects - gone) >= _FEW_EFFECTS
        if is_curved and not _discrete_size(summed) and self._without_copies(summed) is summed:
            yield from self._straightened(logged, curves)
            if any(turns_back(node, curves.latents) for node in curves.nodes):
                yield Route(summed, Gibbs(), _LAST_RESORT / 3)
        removable = frozenset(summed.variables) - curves.coefficients
        latent = LatentGaussian(summed.sites, removable, 3 * FILL_IN_WORK)
        left = sum(symbol.size for symbol in latent.hierarchical & frozenset(reduced.variables))
        transported = self._transported(summed, latent) if left and not _discrete_size(summed) else iter(())
        size = sum(symbol.size for symbol in reduced.variables)
        is_plain = size <= _FEW_COEFFICIENTS and not latent.has_effects
        if (
            left >= _FEW_EFFECTS
            and not is_plain
            and (latent.hyperparameters.free.size <= MOST_SEARCHED or latent.has_chain)
        ):
            has_chained = False
            for route in transported:
                if has_chained and isinstance(route.method, NUTS):  # other coordinates are a cheaper remedy
                    transported = iter([route])
                    break
                has_chained |= isinstance(route.method, HMC)
                yield route
        if size > _SMALL:
            reduced = _without_small_reductions(summed, reduced)
        yield from self.as_it_stands(reduced, transported)

    def _with_short_sums(self, plan: Plan) -> Iterator[Route]:
        """Counts without a bound are summed up to a ceiling, which rises while draws come near it."""
        counts = variables([site for site in plan.sites if site.distribution.support.discrete])
        seen = [site.value.bounds.high for site in touching(plan.sites, counts) if site.value.fixed]
        ceiling = 30 + 4 * max([0, *seen])
        while True:
            cut = plan.reduced([functools.partial(sum_discrete, ceiling=math.ceil(ceiling))])
            if _discrete_size(cut) or self.target(cut).program.work > _MOST_SUM_WORK:
                return
            yield from itertools.islice(self._reduced(cut), 2)
            if self.trusts(cut):
                return
            ceiling *= 3

    def _in_coordinates(self, plan: Plan, step: Reduction | None) -> Plan:
        if step is None:
            return plan
        changed = plan.followed_by(step)
        self.target(changed).inherit(self.target(plan), step.inverse)
        return changed

    def _with_short_tails(self, plan: Plan) -> Plan:
        shortened = self._in_coordinates(plan, shorten_tails(self.target(plan)))
        self.target(shortened).has_power_tails = shortened is not plan
        return shortened

    def _break_symmetry(self, plan: Plan) -> Plan:
        if not is_mixture(plan.sites):
            return plan
        return self._in_coordinates(plan, order_components(self.target(plan), self.rng))

    def _independent(self, plan: Plan) -> Iterator[Route]:
        target = self.target(plan)
        dimension, work = target.dimension, target.program.work
        chain_cost = USUAL_GRADIENTS * (3 * work + 3000)
        suits_grid = dimension == 1 or (dimension <= 3 and len(target.modes) <= MOST_LATTICES)
        is_grid_first = suits_grid and (dimension == 1 or (dimension == 2 and work < _COSTLY_POINT))
        if is_grid_first:
            yield Route(plan, Grid(), chain_cost)
        if dimension <= _SMALL and target.has_countless_modes:
            return
        if dimension <= _SMALL or (dimension <= MOST_DIMENSIONS and target.is_log_concave):
            yield Route(plan, Importance(), chain_cost)
        if suits_grid and not is_grid_first:
            yield Route(plan, Grid(), 5 * chain_cost)

    def _chained(self, plan: Plan, transported: Iterable[Route]) -> Iterator[Route]:
        target = self.target(plan)
        plans = list(dict.fromkeys([plan, plan.then(non_centre)]))
        has_many_modes = target.dimension <= _FEW_COEFFICIENTS and len(target.modes) > MOST_LATTICES
        if has_many_modes or (target.dimension <= _SMALL and target.has_countless_modes):
            if any(jumps_in(plan.sites)):  # the modes of single groups multiply
                yield Route(plan, Gibbs(), _LAST_RESORT)
            yield Route(plan, SMC(), _LAST_RESORT)
        elif target.dimension <= 3 and target.modes:  # a thin ridge or a ring, along which chains crawl
            yield Route(plan, SMC(), _LAST_RESORT / 20)
        yield from self._centred_or_not(plan, plans[-1])
        yield from transported
        if target.dimension <= MOST_DIMENSIONS and (opening := open_funnel(target, self.rng)):
            plans = [self._in_coordinates(plan, opening), *plans]
            yield from self._independent(plans[0])
            yield self._hamiltonian(plans[0])
        if target.dimension <= _MOST_SWEPT:  # slice steps need no gradient, and pass walls and funnels
            yield Route(plan, Gibbs(), _LAST_RESORT if target.dimension <= _SMALL else _SHORT_WAIT)
        for option in plans if target.has_gradient else ():
            yield Route(option, NUTS(), self._patience(option, 60))
        if target.dimension <= 3:  # in more, tempering can miss the neck of a funnel and not know
            yield Route(plan, SMC(), _LAST_RESORT)

    def _centred_or_not(self, plan: Plan, opened: Plan) -> Iterator[Route]:
        """Effects stay centred unless the warm-up shows that some are weak, or the run fails."""
        pulls: list[Pull] = []

        def vet(points: Array) -> None:
            pulls.extend(pulls_on_effects(plan.sites, self.target(plan).coordinates.constrain(points)))
            if weak := [pull.site.name for pull in pulls if pull.is_weak]:
                raise MethodFailedError(f"the data say little of {listing(weak)}, which makes a funnel")

        if opened is not plan:
            yield Route(plan, TrialHMC(vet=vet), 10 * USUAL_GRADIENTS * gradient_cost(self.target(plan)))
        if pulls:
            yield self._hamiltonian(plan.followed_by(partly_centre(plan.sites, pulls)))
        yield self._hamiltonian(opened)

    def _patience(self, plan: Plan, runs: float) -> float:
        """The cost of so many Hamiltonian runs of ordinary difficulty."""
        return runs * max(USUAL_GRADIENTS * gradient_cost(self.target(plan)), _SHORT_WAIT / 4)

    def _hamiltonian(self, plan: Plan) -> Route:
        return Route(plan, HMC(), self._patience(plan, 10))

    def _straightened(self, plan: Plan, curves: Curves) -> Iterator[Route]:
        straightener = Straightener(curves, self.new_target, self.rng)
        self.guess |= straightener.pooled_guess()
        try:
            step, guide = straightener.fit(self.target(plan))
        except (MethodFailedError, NotAffineError, FillsInError):
            return
        plan = plan.followed_by(step)
        self.target(plan).guide = guide(self.target(plan))
        yield self._hamiltonian(plan)

    def _transported(self, plan: Plan, latent: LatentGaussian) -> Iterator[Route]:
        if (ordered := self._without_copies(plan)) is not plan:
            plan, latent = (
                ordered,
                LatentGaussian(ordered.sites, frozenset(ordered.variables), latent.most_work),
            )
            if not latent.has_effects:
                return
        try:
            fitter = StandInFitter(latent, self.new_target, self.rng)
            system, approximate = fitter.fit()
            plan = plan.followed_by(transport(plan.sites, system))
            self.target(plan).expect_independent_draws()
            can_be_weighted = attach_guide(self.target(plan), approximate, fitter.has_nuisance, self.rng)
        except (MethodFailedError, NotAffineError, FillsInError):
            return
        if can_be_weighted:
            yield Route(plan, Importance(), 15_000 * self.target(plan).program.work + 5e7)
        yield self._hamiltonian(plan)
        yield Route(plan, NUTS(), self._patience(plan, 20))


def _discrete_size(plan: Plan) -> int:
    return sum(
        site.value.size for site in plan.sites if site.is_latent and site.distribution.support.discrete
    )


def _without_small_reductions(start: Plan, reduced: Plan) -> Plan:
    """Integrating out a large group's precision or mean leaves a funnel that can no longer be opened."""

    def if_large(rule: Rule) -> Rule:
        def large_only(sites: Sequence[Site], removable: frozenset[Symbol]) -> Reduction | None:
            if rule is integrate_conjugate:
                return rule(sites, frozenset(symbol for symbol in removable if symbol.size >= _LARGE_GROUP))
            step = rule(sites, removable)
            return step if step and sum(symbol.size for symbol in step.removed) >= _LARGE_GROUP else None

        return large_only if rule in (integrate_conjugate, integrate_gaussian) else rule

    steps = reduced.steps[len(start.steps) :]
    if all(step.outputs and sum(symbol.size for symbol in step.removed) >= _LARGE_GROUP for step in steps):
        return reduced
    return start.reduced(list(map(if_large, RULES)))
