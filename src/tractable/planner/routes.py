"""The routes, from the cheapest to the strongest. Each gives a plan if it suits the model, and else None.

A plan's budget is the work at which a later route would probably have been cheaper.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from tractable import thresholds
from tractable.expressions.curvature import turns_back
from tractable.graph import Site
from tractable.methods import HMC, NUTS, SMC, Direct, Gibbs, Grid, Importance, Method, Metropolis, Target
from tractable.methods.chains.gibbs.exact import has_exact_conditionals
from tractable.methods.chains.hamiltonian import gradient_cost
from tractable.methods.chains.jumps import jumps_in
from tractable.planner.analysis import Analysis
from tractable.planner.approximations.proposal import Transported
from tractable.planner.checks.funnel import CentredHMC
from tractable.planner.labelling import component_count
from tractable.planner.plan import Plan
from tractable.reductions import ReducedModel
from tractable.reductions.reparameterisations.funnels import has_unknown_scale
from tractable.thresholds import LAST_RESORT, SMALL, USUAL_GRADIENTS, WORTH_A_PILOT

Route = Callable[[Analysis], Plan | None]
GeneralRoute = Callable[[Analysis, ReducedModel, Target], Plan | None]


def first_plan(analysis: Analysis, start: int = 0) -> Plan | None:
    """By the first route that suits, from row `start` on."""
    routes = ROUTES if analysis.problem.method is None else [named_method]
    for row in range(start, len(routes)):
        if plan := routes[row](analysis):
            return replace(plan, route=row) if plan.analysis is analysis else plan
    return None


def plan_for(
    analysis: Analysis,
    model: ReducedModel,
    method: Method,
    budget: float = math.inf,
    target: Target | None = None,
) -> Plan:
    """`budget` is for a thousand effective draws."""
    scale = max(analysis.problem.goal.ess / 1000, 1)
    return Plan(analysis, model, target or analysis.target(model), method, scale * budget)


def hamiltonian_budget(target: Target, runs: float = thresholds.HMC_RUNS) -> float:
    """The work of so many runs of ordinary difficulty."""
    return max(runs * USUAL_GRADIENTS * gradient_cost(target), WORTH_A_PILOT)


def named_method(analysis: Analysis) -> Plan | None:
    method, model = analysis.problem.method, analysis.requested
    assert method is not None
    is_adaptive = isinstance(method, Importance) and method.proposal is None
    if not analysis.target(model).dimension:
        method = Direct()
    elif isinstance(method, Gibbs):
        model = analysis.for_gibbs(model)
    elif isinstance(method, HMC | NUTS | Metropolis | SMC) or is_adaptive:
        model = analysis.with_short_tails(model)
    if isinstance(method, SMC) and analysis.target(model).dimension > thresholds.MOST_FOR_A_GRID:
        model = analysis.with_open_funnel(model) or model  # tempering would miss the neck, and not know
    return plan_for(analysis, model, method)


def collapsed_gibbs(analysis: Analysis) -> Plan | None:
    summed, _, collapsed = analysis.marginalised
    return plan_for(analysis, summed, collapsed) if collapsed else None


def closed_form(analysis: Analysis) -> Plan | None:
    reduced = analysis.marginalised.reduced
    return None if any(x.size for x in reduced.variables) else plan_for(analysis, reduced, Direct())


def _with_discrete(method: Method, budget: float) -> Route:
    def route(analysis: Analysis) -> Plan | None:
        summed, reduced, _ = analysis.marginalised
        if not reduced.discrete_size:
            return None
        model = reduced if reduced.discrete_size <= thresholds.FEW_COUPLED else summed
        return plan_for(analysis, model, method, budget)

    return route


def _on_transport(analysis: Analysis, found: Transported | None, method: Method) -> Plan | None:
    if found is None or (isinstance(method, Importance) and not found.can_be_weighted):
        return None
    if isinstance(method, Importance):  # a chain takes as long as about so many points
        budget = USUAL_GRADIENTS / 2 * found.target.program.work + thresholds.STARTING_CHAINS
    else:
        budget = hamiltonian_budget(found.target)
    return plan_for(analysis, found.model, method, budget, found.target)


def linearised_hmc(analysis: Analysis) -> Plan | None:
    return _on_transport(analysis, analysis.linearised, HMC())


def hmc_by_group(analysis: Analysis) -> Plan | None:
    return _on_transport(analysis, analysis.transported_by_group, HMC())


def _whitened(method: Method) -> Route:
    return lambda analysis: _on_transport(analysis, analysis.whitened, method)


def gibbs_for_periodic_curves(analysis: Analysis) -> Plan | None:
    """Where a curve turns back, each group may have several modes, between which only Gibbs jumps."""
    if not analysis.has_curved_effects:
        return None
    _, curves = analysis.curves
    if not any(turns_back(node, curves.latents) for node in curves.nodes):
        return None
    return plan_for(analysis, analysis.for_gibbs(analysis.marginalised.summed), Gibbs(), LAST_RESORT)


def _transport_comes_first(analysis: Analysis) -> bool:
    """Before the general methods, since it is likely to fit well."""
    if (latent := analysis.latent) is None:
        return False
    left = analysis.marginalised.reduced.variables
    return (
        sum(x.size for x in latent.hierarchical.intersection(left)) >= thresholds.FEW_EFFECTS
        and (latent.has_effects or sum(x.size for x in left) > thresholds.FEW_COEFFICIENTS)
        and (latent.has_chain or latent.hyperparameters.free.size <= thresholds.MOST_HYPERPARAMETERS)
    )


def _transport_comes_later(analysis: Analysis) -> bool:
    return not _transport_comes_first(analysis)


def _with_transport(method: Method, when: Callable[[Analysis], bool] = lambda _: True) -> Route:
    return lambda analysis: _on_transport(analysis, analysis.transported, method) if when(analysis) else None


def _general(route: GeneralRoute, form: str = "light_tailed") -> Route:
    """For a model with only continuous variables left, in the form that `Analysis` has under this name."""

    def on_model(analysis: Analysis) -> Plan | None:
        model: ReducedModel | None = getattr(analysis, form)
        if model is None or not analysis.target(model).dimension:
            return None
        return route(analysis, model, analysis.target(model))

    return on_model


def _chain_work(target: Target) -> float:
    """About that of a Hamiltonian run, without the cost of building the gradient to count it."""
    return USUAL_GRADIENTS * 3 * (target.program.work + 1000)


def _suits_grid(target: Target) -> bool:
    if target.dimension > thresholds.MOST_FOR_A_GRID:
        return False
    return target.dimension == 1 or len(target.modes) <= thresholds.MOST_GRIDS


def _grid_is_cheap(target: Target) -> bool:
    return target.dimension == 1 or (target.dimension == 2 and target.program.work < thresholds.COSTLY_POINT)


def cheap_grid(analysis: Analysis, model: ReducedModel, target: Target) -> Plan | None:
    suits = _grid_is_cheap(target) and _suits_grid(target)
    return plan_for(analysis, model, Grid(), _chain_work(target)) if suits else None


def importance(analysis: Analysis, model: ReducedModel, target: Target) -> Plan | None:
    if target.dimension <= (thresholds.FEW_VARIANCES if target.has_only_variances else SMALL):
        suits = not target.has_countless_modes
    else:
        is_unimodal = target.has_one_mode or target.is_log_concave
        suits = target.dimension <= thresholds.MOST_FOR_NEWTON and is_unimodal
    return plan_for(analysis, model, Importance(), _chain_work(target)) if suits else None


def costly_grid(analysis: Analysis, model: ReducedModel, target: Target) -> Plan | None:
    suits = not _grid_is_cheap(target) and _suits_grid(target) and not target.has_countless_modes
    return plan_for(analysis, model, Grid(), thresholds.GRID_RUNS * _chain_work(target)) if suits else None


def _has_many_modes(target: Target) -> bool:
    if target.dimension > SMALL:
        return False
    is_counted = target.dimension <= thresholds.FEW_COEFFICIENTS
    return target.has_countless_modes or (is_counted and len(target.modes) > thresholds.MOST_GRIDS)


def gibbs_for_group_modes(analysis: Analysis, model: ReducedModel, target: Target) -> Plan | None:
    suits = _has_many_modes(target) and any(jumps_in(model.sites))
    return plan_for(analysis, analysis.for_gibbs(model), Gibbs(), LAST_RESORT) if suits else None


def tempering(analysis: Analysis, model: ReducedModel, target: Target) -> Plan | None:
    """Also for a ring or a thin ridge, but not in more dimensions, where it can miss a funnel's neck."""
    if _has_many_modes(target):
        return plan_for(analysis, model, SMC(), LAST_RESORT)
    suits = target.dimension <= thresholds.MOST_FOR_A_GRID and target.modes
    return plan_for(analysis, model, SMC(), WORTH_A_PILOT) if suits else None


def gibbs_pilot(analysis: Analysis) -> Plan | None:
    """Marginalising makes chains mix better, but each step dearer. Where Gibbs may win, a pilot shows it.

    That is where every conditional is exact, or where a sum over indicators makes the gradient costly.
    """
    written, reduced = analysis.observed, analysis.marginalised.reduced
    if (
        reduced.discrete_size
        or not reduced.is_rewritten
        or (target := analysis.target(reduced)).dimension <= SMALL
        or _has_lone_mode(analysis)
    ):
        return None
    is_costly = written.discrete_size and USUAL_GRADIENTS * gradient_cost(target) > WORTH_A_PILOT
    suits = analysis.problem.keep is None and (is_costly or has_exact_conditionals(written.sites))
    return plan_for(analysis, written, Gibbs(), hamiltonian_budget(target)) if suits else None


def _has_many_components(analysis: Analysis, sites: Sequence[Site]) -> bool:
    count, reduced = component_count(sites), analysis.marginalised.reduced
    if count < thresholds.MANY_COMPONENTS or reduced.discrete_size or analysis.problem.keep is not None:
        return False
    return analysis.target(reduced).dimension > count


def _has_lone_mode(analysis: Analysis) -> bool:
    """Among many components. Indicators that start at random would seldom find it."""
    reduced = analysis.marginalised.reduced
    return (
        _has_many_components(analysis, analysis.observed.sites)
        and analysis.target(reduced).dimension <= thresholds.MOST_FOR_NEWTON
        and analysis.target(analysis.in_order(reduced)).has_one_mode
    )


def gibbs_for_many_components(analysis: Analysis) -> Plan | None:
    """Unless they lie well apart, the sum over their independent indicators has countless modes."""
    independent = [site for site in analysis.observed.sites if site.stages is None]
    suits = _has_many_components(analysis, independent) and not _has_lone_mode(analysis)
    return plan_for(analysis, analysis.observed, Gibbs(), LAST_RESORT) if suits else None


def hmc(analysis: Analysis, model: ReducedModel, target: Target) -> Plan | None:
    method = CentredHMC() if any(map(has_unknown_scale, model.sites)) else HMC()
    return plan_for(analysis, model, method, hamiltonian_budget(target))


def slice_sampling(analysis: Analysis, model: ReducedModel, target: Target) -> Plan | None:
    """It needs no gradient, and passes walls and funnels."""
    budget = LAST_RESORT if target.dimension <= SMALL else WORTH_A_PILOT
    return plan_for(analysis, model, Gibbs(), budget) if target.dimension <= thresholds.MOST_SLICED else None


def nuts(analysis: Analysis, model: ReducedModel, target: Target) -> Plan | None:
    if not target.has_gradient:
        return None
    return plan_for(analysis, model, NUTS(), hamiltonian_budget(target, thresholds.NUTS_RUNS))


def long_tempering(analysis: Analysis, model: ReducedModel, target: Target) -> Plan | None:
    suits = target.dimension <= thresholds.MOST_FOR_A_GRID and not _has_many_modes(target)
    return plan_for(analysis, model, SMC(), LAST_RESORT) if suits else None


def as_written(analysis: Analysis) -> Plan | None:
    """All routes again with nothing integrated out, since a marginal density may have lost its digits."""
    is_reduced = analysis.problem.keep is None and analysis.marginalised.reduced is not analysis.observed
    return first_plan(replace(analysis, marginalises=False)) if is_reduced else None


ROUTES: Sequence[Route] = (
    closed_form,
    collapsed_gibbs,
    _with_discrete(Gibbs(), math.inf),
    _with_discrete(SMC(), LAST_RESORT),
    linearised_hmc,
    gibbs_for_periodic_curves,
    hmc_by_group,
    _with_transport(Importance(), when=_transport_comes_first),
    _with_transport(HMC(), when=_transport_comes_first),
    _whitened(Importance()),
    _whitened(HMC()),
    gibbs_for_many_components,
    gibbs_pilot,
    _general(cheap_grid, "continuous"),
    _general(importance),
    _general(costly_grid),
    _general(gibbs_for_group_modes, "continuous"),
    _general(tempering),
    _general(hmc),
    _with_transport(Importance(), when=_transport_comes_later),
    _with_transport(HMC(), when=_transport_comes_later),
    _general(cheap_grid, "opened"),
    _general(importance, "opened"),
    _general(hmc, "opened"),
    _general(slice_sampling),
    _with_transport(NUTS()),
    _general(nuts),
    _general(long_tempering),
    as_written,
)
