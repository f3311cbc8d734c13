"""The forms of a model among which routes choose. Each is worked out when a route first asks for it."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from tractable import thresholds
from tractable.errors import InputError
from tractable.expressions import Symbol, plain_total, walk
from tractable.expressions.curvature import is_concave
from tractable.frontends.proxies import known_names
from tractable.graph import Site, Values, listing, names, variables
from tractable.graph.validation import has_atoms
from tractable.methods import Direct, Target
from tractable.methods.chains.jumps import jumps_in
from tractable.methods.target import Origin
from tractable.planner.approximations.by_group import factorisation_work, group_effects, transport_by_group
from tractable.planner.approximations.linearised import linearised_transport
from tractable.planner.approximations.proposal import Transported, transported
from tractable.planner.counts import sum_counts
from tractable.planner.labelling import knowing_best_mode, order_components
from tractable.planner.learnt_coordinates import open_funnel, shorten_tails
from tractable.planner.marginalising import Marginalised, marginalise
from tractable.planner.problem import Problem
from tractable.reductions import RULES, Marginalisation, ReducedModel, Reparameterisation, Rewrite, prune
from tractable.reductions.discrete.windows import Windows
from tractable.reductions.exclusions import Exclusions
from tractable.reductions.gaussian import variance_components
from tractable.reductions.reparameterisations.curves import Curves
from tractable.reductions.reparameterisations.log_scale import on_log_scale
from tractable.reductions.reparameterisations.symmetry import is_mixture
from tractable.reductions.reparameterisations.transport import LatentGaussian
from tractable.runtime import cached_property


@dataclass(frozen=True, eq=False)
class Analysis:
    """Its fields are what earlier attempts have shown. A remedy that changes one starts the routes anew."""

    problem: Problem
    exclusions: Exclusions = field(default_factory=Exclusions)
    windows: Windows = field(default_factory=Windows)
    folds: tuple[Reparameterisation, ...] = ()
    """One for each mirror image that was found."""
    folded_draws: Values = field(default_factory=dict)
    """On the side that the folds keep. From elsewhere, chains would stick on the way there."""
    suspects_power_tails: bool = False
    marginalises: bool = True

    @cached_property
    def observed(self) -> ReducedModel:
        """Without the variables on which no observation depends."""
        model = prune(self.problem.model.sites)
        return ReducedModel(model.written, (*model.steps, *self.folds))

    @cached_property
    def requested(self) -> ReducedModel:
        """As `keep` or a named method asks for it."""
        problem, sites, rules = self.problem, self.problem.model.sites, self.exclusions.applied(RULES)
        if problem.keep is not None:
            start = self.observed if self.folds else ReducedModel(sites)
            kept = frozenset(symbol for symbol in start.variables if symbol.name in problem.keep)
            model = (start if self.folds else prune(sites, kept)).reduced(rules, kept)
            left = known_names(names(frozenset(model.variables) - kept), sites)
            if left and not self.folds:
                raise InputError(
                    f"{listing(left)} cannot be integrated out in closed form. "
                    f"Add to keep: {', '.join(left)}."
                )
            return model
        if isinstance(problem.method, Direct):
            return self.observed.reduced(rules)
        # The model stays as written, but for discrete predictions, which would rule out most methods.
        movable = [s for s in sites if not (s.distribution.support.discrete or has_atoms(s.distribution))]
        return self.observed if self.folds else prune(sites, frozenset(variables(movable)))

    @cached_property
    def marginalised(self) -> Marginalised:
        if self.problem.keep is not None:
            return Marginalised(self.requested, self.requested)
        if not self.marginalises:
            return Marginalised(self.observed, self.observed)
        return marginalise(self.observed, self.exclusions, self._sum_counts)

    def _sum_counts(self, model: ReducedModel) -> ReducedModel | None:
        return sum_counts(model, self.exclusions, self.windows, self.target, self.problem.rng_for("windows"))

    @cached_property
    def continuous(self) -> ReducedModel | None:
        """What is left for a grid; None if some of it is discrete."""
        model = self.marginalised.reduced
        if model.discrete_size:
            return None
        if 0 < self.target(model).dimension <= thresholds.SMALL:
            self.target(model).expect_independent_draws()
        return self.in_order(model)

    @cached_property
    def light_tailed(self) -> ReducedModel | None:
        """The same for the other general methods, which cannot follow a power tail as a grid does."""
        return self.continuous and self.with_short_tails(self.continuous)

    @cached_property
    def opened(self) -> ReducedModel | None:
        """The same again, if a pilot run shows a funnel in it, in coordinates that have none."""
        return self.light_tailed and self.with_open_funnel(self.light_tailed)

    @cached_property
    def curves(self) -> tuple[ReducedModel, Curves]:
        """The model with log-normal effects on their log scale, and its nonlinear predictors."""
        summed, reduced, _ = self.marginalised
        logged = summed.then(on_log_scale, keep=frozenset(summed.variables) - frozenset(reduced.variables))
        return logged, Curves(logged.sites)

    @cached_property
    def has_curved_effects(self) -> bool:
        summed, reduced, _ = self.marginalised
        if not self._may_transport:
            return False
        gone, (_, curves) = frozenset(summed.variables) - frozenset(reduced.variables), self.curves
        is_large = sum(x.size for x in curves.effects - gone) >= thresholds.FEW_EFFECTS
        return is_large and curves.has_one_factor and self.in_order(summed) is summed

    @cached_property
    def linearised(self) -> Transported | None:
        """Curved effects, transported as if each curve were its tangent."""
        if not self.has_curved_effects:
            return None
        (model, curves), rng = self.curves, self.problem.rng_for("tangent")
        found = linearised_transport(model, curves, self.target(model), self.new_target, rng)
        return found if found and self.exclusions.allowed(found.model.steps[-1]) else None

    @cached_property
    def latent(self) -> LatentGaussian | None:
        """The Gaussian variables, if some that make a funnel or a ridge cannot be integrated out."""
        summed, reduced, _ = self.marginalised
        if not self._may_transport:
            return None
        latent = LatentGaussian(summed.sites, frozenset(summed.variables) - self.curves[1].coefficients)
        return None if latent.hierarchical.isdisjoint(reduced.variables) else latent

    @cached_property
    def transported(self) -> Transported | None:
        if (latent := self.latent) is None:
            return None
        if (model := self.in_order(self.marginalised.summed)) is not self.marginalised.summed:
            latent = LatentGaussian(model.sites, frozenset(model.variables))
            if not latent.has_effects:
                return None
        found = transported(model, latent, self.new_target, self.problem.rng_for("transport"))
        return found if found and self.exclusions.allowed(found.model.steps[-1]) else None

    @cached_property
    def transported_by_group(self) -> Transported | None:
        """Where several factors are costly to factorise together, each group transported by itself."""
        model, rng = self.marginalised.summed, self.problem.rng_for("groups")
        if not self._may_transport or len(group_effects(model.sites)) < 2 or not self._is_costly_to_factorise:
            return None
        found = transport_by_group(model, self.target(model), self.new_target, rng)
        return found if found and self.exclusions.allowed(found.model.steps[-1]) else None

    @property
    def _is_costly_to_factorise(self) -> bool:
        summed, reduced, _ = self.marginalised
        ratio = thresholds.WORTH_SEPARATING
        if self.latent is not None:
            work = factorisation_work(self.latent)
        elif group_effects(summed.sites).isdisjoint(reduced.variables):
            work = self.target(reduced).program.work
            if self.target(reduced).dimension <= thresholds.FEW_VARIANCES:
                ratio *= thresholds.WEIGHTING_GAIN
        else:
            work = math.inf if summed is reduced else 0
        is_costly = work > thresholds.MANY_EFFECTS and work > ratio * self.target(summed).program.work
        return is_costly and self.in_order(summed) is summed

    @cached_property
    def whitened(self) -> Transported | None:
        """Many coefficients under a log-concave likelihood, transported by one fixed map."""
        model = self.marginalised.summed
        if not self._may_transport or model is not self.marginalised.reduced:
            return None
        if sum(x.size for x in model.variables) <= thresholds.SMALL:
            return None
        latent = LatentGaussian(model.sites, frozenset(model.variables))
        if latent.latents != set(model.variables) or latent.hierarchical:
            return None
        total = plain_total(site.log_density for site in model.sites)
        if any(node.opaque for node in walk([total], lambda node: node.symbols)) or not is_concave(total):
            return None
        found = transported(model, latent, self.new_target, self.problem.rng_for("transport"))
        return found if found and self.exclusions.allowed(found.model.steps[-1]) else None

    @property
    def _may_transport(self) -> bool:
        return self.marginalises and self.problem.keep is None and not self.marginalised.summed.discrete_size

    def with_short_tails(self, model: ReducedModel, keep: Collection[Symbol] = ()) -> ReducedModel:
        if not 0 < (target := self.target(model)).dimension <= thresholds.MOST_SEARCHED:
            return model
        step = shorten_tails(target, self.suspects_power_tails, keep)
        return model.followed_by(self.exclusions.allowed(step))

    def for_gibbs(self, model: ReducedModel) -> ReducedModel:
        """Effects that jump keep their coordinates. Their candidates come from the prior, tails and all."""
        return self.with_short_tails(model, [x for jumps in jumps_in(model.sites) for x in jumps.axes])

    def with_open_funnel(self, model: ReducedModel) -> ReducedModel | None:
        if not 1 < (target := self.target(model)).dimension <= thresholds.MOST_FOR_NEWTON:
            return None
        step = self.exclusions.allowed(open_funnel(target, self.problem.rng_for("funnel")))
        return model.followed_by(step) if step else None

    def in_order(self, model: ReducedModel) -> ReducedModel:
        """With the components of a mixture in order, if they can swap their labels."""
        if model not in self._ordered:
            step = None
            if is_mixture(model.sites):
                step = order_components(self.target(model), self.problem.rng_for("labels"))
            self._ordered[model] = model.followed_by(self.exclusions.allowed(step))
        return self._ordered[model]

    def target(self, model: ReducedModel) -> Target:
        """The same object each time, so that a model is searched and compiled only once."""
        last = model.steps[-1] if model.steps else None
        if last not in self._targets:
            origin = None
            if isinstance(last, Reparameterisation):
                origin = Origin(self.target(ReducedModel(model.written, model.steps[:-1])), last)
            target = knowing_best_mode(self.new_target(model.sites, origin=origin))
            if isinstance(last, Marginalisation):
                are_variances = variance_components(model.observed_sites).issuperset(model.variables)
                target = target.knowing(has_only_variances=are_variances)
            if self.folded_draws and self.folded_draws.keys() >= set(model.variables):
                count = len(self.folded_draws[self.folds[-1].removed[0]])
                target = target.knowing(starts=target.points_of(self.folded_draws, count))
            self._targets[last] = target
        return self._targets[last]

    def new_target(self, sites: Sequence[Site], origin: Origin | None = None) -> Target:
        seed = self.problem.seed_for("search", len(sites))
        return Target(sites, seed, lambda: self.problem.guess, self.problem.device, origin)

    @cached_property
    def _targets(self) -> dict[Rewrite | None, Target]:
        return {}

    @cached_property
    def _ordered(self) -> dict[ReducedModel, ReducedModel]:
        return {}
