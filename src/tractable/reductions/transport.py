"""Gaussian latents with other data: new coordinates in which they are nearly standard normal.

A Gaussian *stand-in* for the likelihood makes the latents conjugate, which gives a map from standard
normal noise to their approximate conditional distribution. The true density is then written in terms
of that noise (Osmundsen, Kleppe and Liesenfeld 2021). A poor stand-in costs time, never accuracy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.supports import REAL
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.affine import affine_frontier, is_linear_step
from tractable.expressions.algebra import add, subtract
from tractable.graph import Coordinates, Measure, Naming, Site, joint_log_density, variables
from tractable.reductions.base import Reduction, merged, symbols_in_bounds, touching
from tractable.reductions.gaussian import GaussianSystem, gaussian_latents, has_gaussian_prior, obstacles


class StandIn(NamedTuple):
    """For each predictor: a pretended observation with its precision, and where the posterior puts it."""

    observations: Array
    precisions: Array
    means: Array


class LatentGaussian:
    """Splits a model into Gaussian sites, and others that see the latents only through linear predictors."""

    def __init__(self, sites: Sequence[Site], removable: frozenset[Symbol], most_work: float) -> None:
        self.sites, self.most_work = sites, most_work
        priors = [site for site in sites if has_gaussian_prior(site)]
        bounded = frozenset().union(*map(symbols_in_bounds, sites))
        self.latents = latents = gaussian_latents(priors, removable - bounded)
        self.others = [site for site in touching(sites, latents) if obstacles(site, latents)]

    @cached_property
    def _frontier(self) -> list[Node]:
        nodes = [node for site in self.others for node, _ in site.distribution.ranked_nodes]
        return affine_frontier([*nodes, *(site.value for site in self.others)], self.latents, self._shapes)

    @property
    def _shapes(self) -> frozenset[Symbol]:
        """Variables such as a dispersion or cut points. They may shift a predictor, but are no part of it."""
        found: set[Symbol] = set()
        for node, rank in (pair for site in self.others for pair in site.distribution.ranked_nodes):
            if self.latents.isdisjoint(node.symbols):
                found |= node.symbols
            for step in ex.walk([node] * rank, lambda step: step.symbols & self.latents):
                if step.detail in (add, subtract) and any(arg.shape[-1:] == (1,) for arg in step.args):
                    found.update(*(arg.symbols for arg in step.args if self.latents.isdisjoint(arg.symbols)))
        return frozenset(found)

    @cached_property
    def _distinct(self) -> list[tuple[Array, Array]]:
        return [ex.distinct(ex.signatures(node)) for node in self._frontier]

    @cached_property
    def predictors(self) -> Node:
        """The distinct linear predictors, as one vector."""
        return ex.join([ex.restrict(node, first) for node, (first, _) in zip(self._frontier, self._distinct)])

    @property
    def _effects(self) -> list[Symbol]:
        """The latents whose prior is itself unknown."""
        dependent = variables([site for site in self.sites if site.parents or site.stages is not None])
        return [variable for variable in dependent if variable in self.latents]

    @property
    def has_effects(self) -> bool:
        return bool(self._effects)

    @property
    def hierarchical(self) -> frozenset[Symbol]:
        """The latents that make a funnel or a ridge: their prior, or their coefficient, is itself unknown."""
        if not self.others:
            return frozenset()
        found = set(self._effects)
        for step in ex.walk(self._frontier, lambda step: not self.latents.isdisjoint(step.symbols)):
            if not is_linear_step(step) and step.args:
                found |= step.symbols
        return self.latents & found

    @cached_property
    def hyperparameters(self) -> Coordinates:
        """Of every variable that is not a latent."""
        return Coordinates([site for site in self.sites if site.variable not in self.latents])

    @property
    def has_chain(self) -> bool:
        return any(site.stages is not None for site in self.sites if site.variable in self.latents)

    def at_predictors(self, values: Node) -> list[Site]:
        """The other sites, with these values in place of the predictors."""
        parts = ex.split(values, [first.shape for first, _ in self._distinct])
        replacements = {
            node: ex.take(part, group.reshape(node.shape))
            for node, part, (_, group) in zip(self._frontier, parts, self._distinct)
        }
        return [site.substituted(replacements) for site in self.others]

    def approximate(self, stand_in: StandIn) -> tuple[list[Site], GaussianSystem]:
        """The model of the remaining variables under the stand-in, and the system that was integrated out."""
        gaussian = [*(site for site in self.sites if site not in self.others), self._pretended(stand_in)]
        system = GaussianSystem(gaussian, self.latents, self.most_work)
        # The other sites still inform their own parameters, such as a dispersion.
        frozen = dict(zip(self.others, self.at_predictors(ex.as_node(stand_in.means))))
        sites = [frozen.get(site, site) for site in self.sites]
        return merged(
            [site for site in sites if site.symbols], system.latents, system.marginal, system.valid
        ), system

    def _pretended(self, stand_in: StandIn) -> Site:
        family = dist.Normal(self.predictors, stand_in.precisions**-0.5)
        return Site(Naming("stand-in", self.predictors.shape), family, ex.as_node(stand_in.observations))


def transport(sites: Sequence[Site], system: GaussianSystem) -> Reduction:
    """The model in terms of the system's noise. The system may come from any model with the same latents."""
    noise = system.noise_site
    # The Jacobian again, by another road, so that the check of the reduction also proves the map.
    whitening = joint_log_density(system.sites) - ex.plain_total([*system.marginal, noise.log_density])
    return Reduction(
        sites=[
            *(site.substituted(system.values) for site in sites),
            replace(noise, distribution=Measure(REAL)),
            Site.term("Jacobian", -system.half_logdet),
        ],
        removed=system.latents,
        reason="a Gaussian stand-in for the likelihood makes it nearly standard normal, at no loss",
        conditionals=[],
        outputs=system.values,
        log_conditional=whitening,
        is_exact=False,
    )
