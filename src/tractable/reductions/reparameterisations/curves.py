"""Gaussian effects that enter through a nonlinear function, such as a growth curve for each subject.

Its tangent gives a model with linear predictors (Lindstrom and Bates 1990), whose transport also serves
the true one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Node, Symbol
from tractable.expressions.affine import affine_frontier, descent, not_affine_in
from tractable.expressions.curvature import turns_back
from tractable.expressions.tangent import tangent
from tractable.graph import LogTerm, Site, Values, variables
from tractable.reductions.base import symbols_in_bounds
from tractable.reductions.gaussian import has_gaussian_prior, in_spread

_FEW = 4  # coefficients, which may as well count among the hyperparameters


class Curves:
    """The parameters that are too far from affine in the Gaussian variables to be transported."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self.sites = sites
        priors = [site for site in sites if has_gaussian_prior(site)]
        self.latents = frozenset(variables(priors)).difference(
            *map(symbols_in_bounds, sites), *map(in_spread, priors)
        )
        dependent = variables([site for site in priors if site.parents or site.stages is not None])
        self.effects = self.latents.intersection(dependent)
        curved = list(dict.fromkeys(self._curved(self.latents)))
        self.coefficients = self._sources_of_curvature(curved)
        """A few variables, such as the slope on a latent predictor, without which nothing is curved."""
        self.nodes = [] if self.coefficients else curved

    def _sources_of_curvature(self, curved: list[Node]) -> frozenset[Symbol]:
        culprits = frozenset[Symbol]()
        while curved:
            left = self.latents - culprits
            culprits |= not_affine_in(descent(curved[0], left)[-1], left) or not_affine_in(curved[0], left)
            if culprits & self.effects or sum(symbol.size for symbol in culprits) > _FEW:
                return frozenset()
            curved = list(self._curved(self.latents - culprits))
        return culprits

    def _curved(self, latents: frozenset[Symbol]) -> Iterator[Node]:
        for site in self.sites:
            for node, rank in site.distribution.ranked_nodes:
                if site.variable in latents:
                    yield from [node] * bool(not_affine_in(node, latents))
                elif not rank:
                    yield from _curve_in(site, node, latents)

    @property
    def has_one_factor(self) -> bool:
        """No tangent follows the ridge in a product of two factors' effects, as in item response."""
        shapes = [set(x.shape) for x in self.effects if any(x in node.symbols for node in self.nodes)]
        return bool(shapes and set.intersection(*shapes))

    def linearised(self, draws: Values) -> list[Site]:
        lines = {node: tangent(node, self.latents, draws) for node in self.nodes}
        return [site.substituted(lines) for site in self.sites]


def _curve_in(site: Site, node: Node, latents: frozenset[Symbol]) -> Iterator[Node]:
    steps = descent(node, latents)
    if not _mixes_predictors(steps[-1], latents):
        steps = [x for x in steps if not isinstance(site.distribution, LogTerm) and turns_back(x, latents)]
    if steps:  # a tangent is unbounded, so it is taken under the link function
        yield next((step for step in steps if step.bounds.low == -math.inf), steps[-1])


def _mixes_predictors(node: Node, latents: frozenset[Symbol]) -> bool:
    """Whether some element is a nonlinear function of more than one linear predictor."""
    if not not_affine_in(node, latents):
        return False
    parts = affine_frontier([node], latents)
    places = np.split(ex.distinct(ex.signatures(ex.join(parts)))[1], np.cumsum([x.size for x in parts])[:-1])
    low, high = ex.spans(node, {part: place.reshape(part.shape) for part, place in zip(parts, places)})
    return bool((low < high).any())
