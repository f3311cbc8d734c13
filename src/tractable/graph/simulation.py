"""Forward simulation: draws of variables given their parents, for many points at once."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.distributions.base import Distribution
from tractable.expressions import Array, Node, Shape, Symbol
from tractable.graph.model import Site, distribution_of_rows

Values = dict[Symbol, Array]
"""Each symbol's values, with the points along the first axis."""
_MOST_AT_ONCE = 2**23  # numbers; a longer call of the generator would keep a deadline or a Ctrl-C waiting


def at_points(distribution: Distribution, batch_shape: Shape, values: Values, count: int) -> Distribution:
    """The distribution with fixed parameters, which broadcast to `(count, *batch_shape)`."""
    random = list({node: None for node, _ in distribution.ranked_nodes if node.symbols})
    arrays = dict(zip(random, ex.evaluate(random, values, count))) if random else {}

    def fix(node: Node, rank: int) -> Node:
        if node.fixed:
            return node
        padding = (1,) * (len(batch_shape) + rank - node.ndim)
        return ex.Constant(arrays[node].reshape(count, *padding, *node.shape))

    return distribution.map_parameters(fix)


def draw(
    distribution: Distribution, batch_shape: Shape, values: Values, count: int, rng: np.random.Generator
) -> Array:
    """Draws of shape `(count, *batch_shape, *event shape)`; NaN where the parameters are not valid."""
    shape = (*batch_shape, *distribution.event_shape)
    if count > (step := max(_MOST_AT_ONCE // max(math.prod(shape), 1), 1)):
        result = np.empty((count, *shape))
        read = frozenset().union(*(node.symbols for node, _ in distribution.ranked_nodes))
        for start in range(0, count, step):
            runtime.checkpoint()
            part, some = result[start : start + step], {s: values[s][start : start + step] for s in read}
            part[...] = draw(distribution, batch_shape, some, len(part), rng)
        return result
    fixed, size = at_points(distribution, batch_shape, values, count), (count, *batch_shape)
    valid = np.ones(size, dtype=bool)
    for requirement in fixed.requirements():
        if not (holds := requirement.holds.value).all():
            valid &= holds
    with np.errstate(all="ignore"):
        if valid.all():
            return np.asarray(fixed.draw(rng, size), dtype=float)
        rows = np.flatnonzero(valid)
        result = np.full((*size, *distribution.event_shape), np.nan)
        if rows.size:
            result[valid] = distribution_of_rows(fixed, size, rows).draw(rng, rows.shape)
    return result


def evenly_spaced(draws: Array, count: int) -> Array:
    """So many of the draws, from all along them and so from every chain."""
    return draws[np.arange(count) * len(draws) // count]


def simulate(sites: Sequence[Site], values: Values, count: int, rng: np.random.Generator) -> None:
    """Add to `values` a draw of each site's variable. The sites are latent, and in the model's order."""
    place = {site.variable: position for position, site in enumerate(sites)}
    start = furthest = 0
    for position, site in enumerate(sites):
        furthest = max([furthest, *(place[parent] for parent in site.parents if parent in place)])
        if furthest > position:  # it reads a later site, so they are drawn together
            continue
        if site.stages is None:
            assert site.variable is not None
            values[site.variable] = draw(site.distribution, site.batch_shape, values, count, rng)
        else:
            _simulate_by_stage(list(sites[start : position + 1]), values, count, rng)
        start = position + 1


def _simulate_by_stage(sites: list[Site], values: Values, count: int, rng: np.random.Generator) -> None:
    steps = []
    for site in sites:
        assert site.variable is not None and site.stages is not None
        values[site.variable] = np.zeros((count, *site.variable.shape))
        order = np.argsort(site.stages, axis=None, kind="stable")
        stages, starts = np.unique(site.stages.flat[order], return_index=True)
        steps += [
            (stage, site, site.variable, rows) for stage, rows in zip(stages, np.split(order, starts[1:]))
        ]
    for _, site, variable, rows in sorted(steps, key=lambda step: step[0]):
        distribution = distribution_of_rows(site.distribution, site.batch_shape, rows)
        by_row = values[variable].reshape(count, -1, *distribution.event_shape)
        by_row[:, rows] = draw(distribution, rows.shape, values, count, rng)
