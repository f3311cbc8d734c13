"""Recognises crossed designs that are too large to factorise, and splits them into blocks that are not.

Crossed factors fill a Cholesky factor in, so its cost grows as the cube of their levels, while a collapsed
Gibbs sweep stays linear (Papaspiliopoulos, Roberts and Zanella 2020).
"""

from __future__ import annotations

import functools

from tractable.distributions import MultivariateNormal
from tractable.distributions.sparse_normal import MarkovField
from tractable.graph import variables
from tractable.methods.chains.collapsed import CollapsedGibbs
from tractable.reductions import Marginalisation, ReducedModel
from tractable.reductions.gaussian import gaussian_latents, integrate_gaussian
from tractable.thresholds import LARGE_FACTOR, MOST_FOR_A_BLOCK, MOST_HYPERPARAMETERS, WORTH_COLLAPSED_GIBBS


def for_large_factors(model: ReducedModel) -> CollapsedGibbs | Marginalisation | None:
    """For a linear model with several large factors: a method if they cross, and else their reduction."""
    if sum(symbol.size >= LARGE_FACTOR for symbol in model.variables) < 2:
        return None
    latents = gaussian_latents(model.sites, frozenset(model.variables))
    # Series and maps mix badly in turn.
    effects = variables(
        [s for s in model.sites if s.stages is None and not isinstance(s.distribution, MarkovField)]
    )
    large = [symbol for symbol in effects if symbol in latents and symbol.size >= LARGE_FACTOR]
    others = sum(symbol.size for symbol in model.variables if symbol not in latents)
    whole = functools.partial(integrate_gaussian, model.sites, latents)
    if len(large) < 2 or others > MOST_HYPERPARAMETERS:
        return None
    if reduction := whole(WORTH_COLLAPSED_GIBBS):
        return reduction
    # Sweeps crawl where a covariance matrix is nearly singular, or its effects are weakly known.
    if any(isinstance(s.distribution, MultivariateNormal) and s.variable in large for s in model.sites):
        return None
    # Effects with as many levels as each other are most likely those of one factor, and so go together.
    factors = [
        [s for s in large if s.shape[0] == levels] for levels in dict.fromkeys(s.shape[0] for s in large)
    ]
    for groups in (factors, [[symbol] for symbol in large]):
        blocks = [
            integrate_gaussian(model.sites, latents.difference(large).union(g), MOST_FOR_A_BLOCK)
            for g in groups
        ]
        if len(blocks) > 1 and all(blocks):
            return CollapsedGibbs([block for block in blocks if block], whole)
    return None
