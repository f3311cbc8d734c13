"""Gaussian latents with other data: new coordinates in which they are nearly standard normal.

A Gaussian approximation of the likelihood makes the latents conjugate, which gives a map from standard
normal noise to their approximate conditional distribution. The true density is then written in terms
of that noise (Osmundsen, Kleppe and Liesenfeld 2021). A poor approximation costs time, never accuracy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.supports import REAL
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.affine import affine_frontier, is_linear_step
from tractable.expressions.algebra import add, subtract
from tractable.graph import Coordinates, Measure, Naming, Site, joint_log_density, variables
from tractable.reductions.base import Reparameterisation, merged, symbols_in_bounds, touching
from tractable.reductions.gaussian import GaussianSystem, gaussian_latents, has_gaussian_prior, obstacles
from tractable.thresholds import MOST_FOR_A_FACTORISATION, MOST_FOR_A_FIXED_FACTORISATION


class PseudoData(NamedTuple):
    """For each predictor: a Gaussian pseudo-observation with its precision, and the posterior mean."""

    observations: Array
    precisions: Array
    means: Array


class LatentGaussian:
    """Splits a model into Gaussian sites, and others that see the latents only through linear predictors."""

    def __init__(self, sites: Sequence[Site], removable: frozenset[Symbol]) -> None:
        self.sites = sites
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

    def approximate(self, pseudo: PseudoData) -> tuple[list[Site], GaussianSystem]:
        """The model of the other variables given the pseudo-data, and the system that was integrated out."""
        gaussian = [*(site for site in self.sites if site not in self.others), self._pseudo_site(pseudo)]
        most_work = MOST_FOR_A_FACTORISATION if self.hyperparameters.sites else MOST_FOR_A_FIXED_FACTORISATION
        system = GaussianSystem(gaussian, self.latents, most_work)
        # The other sites still inform their own parameters, such as a dispersion.
        frozen = dict(zip(self.others, self.at_predictors(ex.as_node(pseudo.means))))
        sites = [frozen.get(site, site) for site in self.sites]
        return merged(
            [site for site in sites if site.symbols], system.latents, system.marginal, system.valid
        ), system

    def _pseudo_site(self, pseudo: PseudoData) -> Site:
        family = dist.Normal(self.predictors, pseudo.precisions**-0.5)
        return Site(
            Naming("pseudo-observations", self.predictors.shape), family, ex.as_node(pseudo.observations)
        )


def transported_sites(
    sites: Sequence[Site], system: GaussianSystem, values: dict[Symbol, Node], log_jacobian: Node
) -> list[Site]:
    """With `values`, which are functions of the system's noise, in place of its latents."""
    noise = replace(system.noise_site, distribution=Measure(REAL))
    return [*(site.substituted(values) for site in sites), noise, Site.term("Jacobian", log_jacobian)]


def transport(sites: Sequence[Site], system: GaussianSystem) -> Reparameterisation:
    """The model in terms of the system's noise. The system may come from any model with the same latents."""
    noise, log_joint = system.noise_site, joint_log_density(system.sites)

    def invert() -> dict[Symbol, Node]:
        """The map is affine, and the slope of a standard normal's log density is minus the noise."""
        slopes = ex.gradient(log_joint, system.latents)
        along = ex.plain_total(slope * system.values[x] for slope, x in zip(slopes, system.latents))
        (pulled_back,) = ex.gradient(along, [system.noise])
        zero = {system.noise: ex.as_node(np.zeros(system.noise.shape))}
        return {system.noise: -ex.substitute([pulled_back], zero)[0]}

    return Reparameterisation(
        kind="transport",
        sites=transported_sites(sites, system, system.values, -system.half_logdet),
        removed=system.latents,
        reason="a Gaussian approximation of the likelihood makes it nearly standard normal, at no loss",
        outputs=system.values,
        # Found by another road than the term above, so that checking the rewrite also proves the map.
        log_jacobian=ex.plain_total([*system.marginal, noise.log_density]) - log_joint,
        invert=invert,
    )
