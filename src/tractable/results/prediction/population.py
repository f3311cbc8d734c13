"""The expected response over the population of groups, or in a typical group.

Each group effect is written as a function of standard normal scores, which all groups share, since a row
reads only one. Under a nonlinear link the average over the scores is the marginal mean of Zeger, Liang and
Albert (1988), and the value at scores of zero is that of a typical group.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from tractable import expressions as ex
from tractable.distributions import LogNormal, MultivariateNormal, Normal, SparseNormal
from tractable.distributions.base import Distribution
from tractable.distributions.inversion import quantile, restricted
from tractable.expressions import Array, Node, Shape, Symbol
from tractable.expressions.affine import not_affine_in
from tractable.graph import Model, Site, Values
from tractable.graph.simulation import at_points, evenly_spaced
from tractable.results.fitted import FittedModel
from tractable.results.prediction.groups import GroupEffect, effect_sites
from tractable.results.prediction.integrals import Computed, Integral, centre
from tractable.results.prediction.means import edges, numerical_mean
from tractable.results.prediction.replication import mean_of
from tractable.results.prediction.transfer import Transfer

_TRIAL_DRAWS = 200


class Population:
    """Collects the scores of one integral."""

    def __init__(self, model: Model, effects: Sequence[GroupEffect], groups: str) -> None:
        self._is_typical = groups == "typical"
        self._scores: list[Symbol] = []
        self._computed: list[Computed] = []
        self._replacements: dict[Node, Node] = {}
        for site, effect in effect_sites(model, effects):
            own = [1 if effect.axis in (None, axis) else n for axis, n in enumerate(site.batch_shape)]
            is_field = isinstance(site.distribution, SparseNormal)  # a row reads one of its elements
            shape = (*own, *((1,) if is_field else site.distribution.event_shape))
            scores = ex.broadcast(0.0, shape) if self._is_typical else self.scores(shape)
            value = self._at_scores(site.distribution.map_parameters(self._replaced), scores)
            self._replacements[site.value] = ex.broadcast(value, site.value.shape)

    def scores(self, shape: Shape = ()) -> Node:
        """New standard normal variables to average over."""
        new = [Symbol("score", ()) for _ in range(math.prod(shape))]
        self._scores += new
        return ex.reshape(ex.stack(new), shape)

    def _replaced(self, node: Node, rank: int = 0) -> Node:
        return ex.substitute([node], self._replacements)[0]

    def _at_scores(self, distribution: Distribution, scores: Node) -> Node:
        if (value := _by_formula(distribution, scores)) is not None:
            return value
        shape = ex.common_shape(scores.shape, *(node.shape for node, _ in distribution.ranked_nodes))

        def compute(fixed: Distribution, values: Values, count: int) -> Array:
            return _quantiles(fixed, ex.evaluate([ex.broadcast(scores, shape)], values, count)[0])

        self._computed.append(Computed(Symbol("effect", shape), distribution, compute))
        return self._computed[-1].symbol

    def mean(self, site: Site, category: float | None = None, levels: Array | None = None) -> Node:
        """Of the site's value, given the effects."""
        if (mean := mean_of(site, category, levels)) is not None:
            return mean

        def compute(fixed: Distribution, values: Values, count: int) -> Array:
            return numerical_mean(fixed, (count, *site.batch_shape))

        distribution = site.distribution.map_parameters(self._replaced)
        self._computed.append(Computed(Symbol("mean", site.batch_shape), distribution, compute))
        return self._computed[-1].symbol

    def integral(self, nodes: Sequence[Node], post: FittedModel, transfer: Transfer) -> Integral:
        """`nodes` are vectors in the variables of the model with new rows."""
        nodes, scores = ex.substitute(nodes, self._replacements), self._scores
        if not self._computed:
            nodes, scores = _with_fewer_scores(nodes, scores)
        integral = Integral(nodes, scores, self._computed, centre(len(scores)))
        count = min(post.draws, _TRIAL_DRAWS)
        some = {symbol: evenly_spaced(draws, count) for symbol, draws in post.values.items()}
        values = transfer.values_of(integral.unknowns, some, count, np.random.default_rng(0))
        return integral.with_best_rule(values, count)


def set_typical(sites: Sequence[Site], values: Values, count: int) -> None:
    """Put each site's variable at its median, given those before it."""
    for site in sites:
        assert site.variable is not None
        if (value := _by_formula(site.distribution, ex.broadcast(0.0, site.value.shape))) is not None:
            values[site.variable] = ex.evaluate([ex.broadcast(value, site.value.shape)], values, count)[0]
        else:
            fixed = at_points(site.distribution, site.batch_shape, values, count)
            values[site.variable] = _quantiles(fixed, np.zeros((count, *site.value.shape)))


def _by_formula(distribution: Distribution, scores: Node) -> Node | None:
    if isinstance(distribution, MultivariateNormal):
        is_precision = "precision" in distribution.parameters
        covariance = ex.inverse(distribution.precision) if is_precision else distribution.cov
        return distribution.loc + ex.matvec(ex.cholesky(covariance), scores)
    if isinstance(distribution, SparseNormal):
        return (
            distribution.loc
            + distribution.scale[..., None] * np.sqrt(distribution.structure.variances) * scores
        )
    if isinstance(distribution, Normal):
        return distribution.loc + distribution.scale * scores
    if isinstance(distribution, LogNormal):
        return ex.exp(distribution.loc + distribution.scale * scores)
    return None


def _quantiles(distribution: Distribution, scores: Array) -> Array:
    """The values that lie as far out in the distribution as the scores do in a standard normal."""
    found = np.empty(scores.shape)
    for is_upper in (False, True):
        if count := int((chosen := (scores > 0) == is_upper).sum()):
            part = restricted(distribution, scores.shape, chosen)
            found[chosen] = quantile(
                part, special.log_ndtr(-abs(scores[chosen])), is_upper, *edges(part, count)
            )
    return found


def _with_fewer_scores(nodes: list[Node], scores: list[Symbol]) -> tuple[list[Node], list[Symbol]]:
    """A sum of normal effects is normal, so one score serves a predictor with any number of group terms."""

    def used(roots: Sequence[Node]) -> list[Symbol]:
        return [score for score in scores if any(score in root.symbols for root in roots)]

    for step in reversed(ex.walk(nodes, lambda node: len(used([node])) > 1)):
        own = used([step])
        if step.shape != nodes[0].shape or not_affine_in(step, frozenset(own)):
            continue
        zeros = dict.fromkeys(own, ex.as_node(0.0))
        (middle,) = ex.substitute([step], zeros)
        moves = [ex.substitute([step], zeros | {score: ex.as_node(1.0)})[0] - middle for score in own]
        variance = sum(map(ex.square, moves), ex.as_node(1e-300))  # its root must have a slope
        merged = Symbol("score", ())
        fewer = ex.substitute(nodes, {step: ex.broadcast(middle + ex.sqrt(variance) * merged, step.shape)})
        if set(own).isdisjoint(used(fewer)):
            return _with_fewer_scores(fewer, [*scores, merged])
    return nodes, used(nodes)
