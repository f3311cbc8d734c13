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

from tractable.expressions import Symbol
from tractable.expressions.affine import NotAffineError
from tractable.graph import Site, variables
from tractable.methods import HMC, SMC, Gibbs, NUTS, Direct, Goal, Grid, Importance, Method, MethodFailedError, Target
from tractable.methods.collapsed import CollapsedGibbs
from tractable.methods.guide import Guide
from tractable.methods.hmc import gradient_cost
from tractable.methods.importance import adapt
from tractable.methods.modes import MOST_DIMENSIONS
from tractable.methods.nuts import COMPILE_COST
from tractable.methods.proposals import TMixture
from tractable.planner.stand_in import MOST_SEARCHED, StandInFitter
from tractable.reductions import RULES, Plan, Reduction
from tractable.reductions.base import touching
from tractable.reductions.conjugate import integrate_conjugate
from tractable.reductions.discrete import sum_discrete, sum_discrete_array
from tractable.reductions.sparsity import FillsInError
from tractable.reductions.gaussian import gaussian_latents, integrate_gaussian
from tractable.reductions.non_centred import non_centre
from tractable.reductions.transport import LatentGaussian

_GRADIENTS = 30_000  # what a Hamiltonian run of ordinary difficulty takes
_IMPORTANCE_UP_TO = 30  # dimensions, unless the target is log-concave
_LARGE_FACTOR = 150  # levels
_FILL_IN_WORK = 1e6  # for one point; beyond it, sweeping over the factors is cheaper
_MOST_SUM_WORK = 1e6
_FEW_DISCRETE = 64  # elements; each costs an evaluation a sweep once a reduction has coupled them
_WORTH_BENDING = 0.2
_NOISIEST_WEIGHTS = 1.5  # the variance of log weights beyond which a chain is cheaper than importance sampling


class Route(NamedTuple):
    plan: Plan
    method: Method
    patience: float = math.inf


class Router:
    """Yields routes from the cheapest to the strongest. The next is worked out only when one has failed."""

    def __init__(self, new_target: Callable[[Sequence[Site]], Target], rng: np.random.Generator) -> None:
        self.new_target, self.rng = new_target, rng
        self.distrusted: set[Reduction | None] = set()
        self._has_rewritten = False
        self.target: Callable[[Plan], Target] = functools.cache(lambda plan: new_target(plan.sites))

    def trusts(self, plan: Plan) -> bool:
        return self.distrusted.isdisjoint(plan.steps)

    def automatic(self, base: Plan) -> Iterator[Route]:
        yield from self._reduced(base.reduced([sum_discrete_array]))
        if self.distrusted or self._has_rewritten:  # a reduction may have lost precision, or failed its check
            yield from self.as_it_stands(base)

    def _reduced(self, summed: Plan) -> Iterator[Route]:
        if (collapsed := _collapsed(summed)) is not None:
            yield Route(summed, collapsed)
        reduced = summed if collapsed else summed.reduced(RULES)
        self._has_rewritten = reduced.is_rewritten
        if _discrete_size(reduced):
            yield from self._with_short_sums(summed)
            yield from self._with_discrete(reduced if _discrete_size(reduced) <= _FEW_DISCRETE else summed)
            return
        latent = LatentGaussian(summed.sites, frozenset(summed.variables), _FILL_IN_WORK * 3)
        left = sum(symbol.size for symbol in latent.hierarchical & frozenset(reduced.variables))
        transported = self._transported(summed, latent) if left and not _discrete_size(summed) else iter(())
        is_guided = sum(s.size for s in summed.variables if s not in latent.latents) <= MOST_SEARCHED
        if left >= 4 and (is_guided or latent.has_chain):
            yield from transported
        if self.target(reduced).dimension > _IMPORTANCE_UP_TO:
            # Integrating out a group's precision leaves a funnel that can no longer be opened.
            reduced = _without_small_conjugates(summed, reduced)
        yield from self._independent(reduced)
        if is_guided:
            yield from transported
        yield from self._chained(reduced, transported)

    def _with_short_sums(self, plan: Plan) -> Iterator[Route]:
        """Counts without a bound are summed up to a ceiling, which rises for as long as draws come near it."""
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

    def as_it_stands(self, plan: Plan) -> Iterator[Route]:
        if _discrete_size(plan):
            yield from self._with_discrete(plan)
        else:
            yield from self._independent(plan)
            yield from self._chained(plan)

    def named(self, plan: Plan, method: Method) -> Iterator[Route]:
        yield Route(plan, method)
        if isinstance(method, NUTS) and (opened := plan.then(non_centre)) is not plan:
            yield Route(opened, method)

    def _with_discrete(self, plan: Plan) -> Iterator[Route]:
        yield Route(plan, Gibbs())
        yield Route(plan, SMC(), 3e10)

    def _independent(self, plan: Plan) -> Iterator[Route]:
        target = self.target(plan)
        dimension = target.dimension
        if not dimension:
            yield Route(plan, Direct())
            return
        chain_cost = _GRADIENTS * (3 * target.program.work + 3000)
        # A two-dimensional grid takes about twice the evaluations of importance sampling.
        if dimension == 1 or (dimension == 2 and target.program.work < 8000):
            yield Route(plan, Grid(), chain_cost)
        if dimension <= _IMPORTANCE_UP_TO or (dimension <= MOST_DIMENSIONS and target.is_log_concave):
            yield Route(plan, Importance(), chain_cost)
        if dimension == 3 or (dimension == 2 and target.program.work >= 8000):
            yield Route(plan, Grid(), 5 * chain_cost)

    def _chained(self, plan: Plan, before_compiling: Iterable[Route] = ()) -> Iterator[Route]:
        if not self.target(plan).dimension:
            return
        plans = list(dict.fromkeys([plan, plan.then(non_centre)]))
        for option in plans:
            yield from self._batched(option)
        yield from before_compiling
        if self.target(plan).dimension <= _IMPORTANCE_UP_TO:
            yield Route(plan, SMC(), 3e10)
        for option in plans:
            yield Route(option, NUTS(), 100 * self._compiled_cost(option))

    def _compiled_cost(self, plan: Plan) -> float:
        return COMPILE_COST + 2 * _GRADIENTS * self.target(plan).gradient_program.work

    def _batched(self, plan: Plan) -> Iterator[Route]:
        """Chains in NumPy, if they should finish before compiled ones would."""
        if _GRADIENTS * gradient_cost(self.target(plan)) < self._compiled_cost(plan):
            yield Route(plan, HMC(), 4 * self._compiled_cost(plan))

    def _transported(self, plan: Plan, latent: LatentGaussian) -> Iterator[Route]:
        try:
            step, approximate = StandInFitter(latent, self.new_target, self.rng).fit()
            modes = vars(approximate).get("modes")
            mixture = TMixture.around(modes) if modes else None
        except (MethodFailedError, NotAffineError, FillsInError):
            return
        plan = Plan(plan.written, (*plan.steps, step))
        target = self.target(plan)
        if mixture is not None or not approximate.dimension:
            guide = Guide.plain(mixture, target.dimension - approximate.dimension)
            variance = _log_weight_variance(target, approximate, guide, self.rng)
            if variance < _WORTH_BENDING and mixture is not None:
                guide = guide._replace(mixture=adapt(approximate, mixture, Goal(), self.rng)[0])
            if _WORTH_BENDING <= variance < 20 * _NOISIEST_WEIGHTS:
                points = guide.draw(60 + 6 * approximate.dimension, self.rng)
                gradients = target.value_and_gradient(points)[1]
                usable = np.isfinite(gradients).all(1)
                guide = guide.bent_to(points[usable], gradients[usable]) if usable.mean() > 0.8 else guide
                variance = _log_weight_variance(target, approximate, guide, self.rng)
            target.guide = guide
            if variance < _NOISIEST_WEIGHTS:
                yield Route(plan, Importance(), 15_000 * target.program.work + 5e7)
        yield from self._batched(plan)
        yield Route(plan, NUTS(), 30 * self._compiled_cost(plan))


def _log_weight_variance(target: Target, approximate: Target, guide: Guide, rng: np.random.Generator) -> float:
    """What importance weights would have even if the proposal for the other variables were perfect."""
    points = guide.draw(48, rng)
    first = points[:, : approximate.dimension]
    gaps = target.log_density(points) - approximate.log_density(first) - guide.log_density(points)
    gaps += 0 if guide.mixture is None else guide.mixture.log_density(first)
    if (usable := np.isfinite(gaps)).mean() < 0.8:
        return math.inf
    design = np.column_stack([first, np.ones(len(first))])[usable]
    residuals = gaps[usable] - design @ np.linalg.lstsq(design, gaps[usable])[0]
    return float(np.median(np.abs(residuals - np.median(residuals))) / 0.6745) ** 2


def _discrete_size(plan: Plan) -> int:
    return sum(site.value.size for site in plan.sites if site.is_latent and site.distribution.support.discrete)


def _without_small_conjugates(start: Plan, reduced: Plan) -> Plan:
    def large_only(sites: Sequence[Site], removable: frozenset[Symbol]) -> Reduction | None:
        return integrate_conjugate(sites, frozenset(symbol for symbol in removable if symbol.size > 9))

    if all(step.outputs for step in reduced.steps[len(start.steps) :]):
        return reduced
    return start.reduced([large_only if rule is integrate_conjugate else rule for rule in RULES])


def _collapsed(plan: Plan) -> CollapsedGibbs | None:
    """For a linear model with several large factors that cross."""
    if sum(symbol.size >= _LARGE_FACTOR for symbol in plan.variables) < 2:
        return None
    latents = gaussian_latents(plan.sites, frozenset(plan.variables))
    large = [symbol for symbol in plan.variables if symbol in latents and symbol.size >= _LARGE_FACTOR]
    others = sum(symbol.size for symbol in plan.variables if symbol not in latents)
    whole = functools.partial(integrate_gaussian, plan.sites, latents)
    if len(large) < 2 or others > 20 or whole(_FILL_IN_WORK) is not None:
        return None
    # Effects with as many levels as each other are most likely those of one factor, and so go together.
    factors = [[s for s in large if s.shape[0] == levels] for levels in dict.fromkeys(s.shape[0] for s in large)]
    for groups in (factors, [[symbol] for symbol in large]):
        blocks = [integrate_gaussian(plan.sites, latents.difference(large).union(g), _FILL_IN_WORK * 10) for g in groups]
        if len(blocks) > 1 and all(blocks):
            return CollapsedGibbs([block for block in blocks if block], whole)
    return None
