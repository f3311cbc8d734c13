"""The map from one unconstrained vector to the values of a model's variables.

A discrete variable is the floor of a continuous one, whose density is flat within each unit. That is
exact, so any method that needs no gradient serves discrete variables too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import REAL, Counts, Integers, Reals, Support
from tractable.expressions import Array, Node, Symbol
from tractable.graph.model import Measure, Site, Spread


def support_of(site: Site) -> Support:
    """The support of the site's variable. The missing part of a vector is unconstrained."""
    return site.distribution.support if site.is_latent else REAL


def _constrain(support: Support, free: Node) -> tuple[Node, Node]:
    if isinstance(support, Counts):  # each count takes a share of what those before it left
        counts: list[Node] = []
        jacobians: list[Node] = []
        left = ex.broadcast(support.total, free.shape[:-1])
        for place in range(free.shape[-1]):
            count, jacobian = _constrain(Integers(0, left), free[..., place])
            counts, jacobians, left = [*counts, count], [*jacobians, jacobian], left - count
        return ex.stack([*counts, left], -1), ex.join(jacobians)
    if isinstance(support, Integers):
        value, jacobian = _spread_out(support).constrain(free)
        return (
            ex.floor(value) if support.upper is None else ex.minimum(ex.floor(value), support.upper)
        ), jacobian
    return support.constrain(free)


def _unconstrain(support: Support, x: Node) -> Node:
    if isinstance(support, Counts):
        left = support.total[..., None] - ex.cumsum(x) + x
        return _unconstrain(Integers(0, left), x)[..., :-1]
    return (
        _spread_out(support).unconstrain(x + 0.5) if isinstance(support, Integers) else support.unconstrain(x)
    )


def _spread_out(support: Integers) -> Reals:
    return Reals(support.lower, None if support.upper is None else support.upper + 1)


def _free_shape(support: Support, shape: ex.Shape) -> ex.Shape:
    return (*shape[:-1], shape[-1] - 1) if isinstance(support, Counts) else support.free_shape(shape)


class Coordinates:
    """`values` and the terms of the log `jacobian` are functions of the vector `free`."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self.sites = {site.variable: site for site in sites if site.variable is not None}
        shapes = [_free_shape(support_of(site), variable.shape) for variable, site in self.sites.items()]
        self.sizes = [math.prod(shape) for shape in shapes]
        self.free = Symbol("coordinates", (sum(self.sizes),))
        self.values: dict[Symbol, Node] = {}
        self.jacobian: list[Node] = []
        for (variable, site), part in zip(self.sites.items(), ex.split(self.free, shapes)):
            self.values[variable], jacobian = self.express(_constrain(support_of(site), part))
            self.jacobian.append(jacobian)

    def express(self, nodes: Sequence[Node]) -> list[Node]:
        """Functions of the variables, as functions of the free vector."""
        return ex.substitute(nodes, self.values)

    @cached_property
    def is_discrete(self) -> Array:
        """For each coordinate."""
        return np.repeat([support_of(site).discrete for site in self.sites.values()], self.sizes).astype(bool)

    @cached_property
    def spread(self) -> Spread:
        """Zero and one, except where the user has said otherwise."""
        centre, scales = np.zeros(self.free.size), np.ones(self.free.size)
        for site, size, end in zip(self.sites.values(), self.sizes, np.cumsum(self.sizes)):
            if isinstance(site.distribution, Measure) and (given := site.distribution.spread):
                centre[end - size : end], scales[end - size : end] = (x.ravel() for x in given)
        return Spread(centre, scales)

    def placed(self, standard: Array) -> Array:
        """Points around the origin, moved to where a search should begin."""
        return np.asarray(self.spread.centre + self.spread.scales * standard)

    @cached_property
    def inverse(self) -> Node:
        """The free vector as a function of the variables."""
        return ex.join([_unconstrain(support_of(site), variable) for variable, site in self.sites.items()])

    @cached_property
    def program(self) -> ex.Program:
        return ex.program_for([self.free], list(self.values.values()))

    def constrain(self, points: Array) -> dict[Symbol, Array]:
        return dict(zip(self.values, self.program.batched(len(points), points)))

    @cached_property
    def labels(self) -> list[str]:
        """For each coordinate, the element that it stands for, or the variable if the map mixes elements."""
        return [
            site.element(flat) if site.is_latent and size == variable.size else site.name
            for (variable, site), size in zip(self.sites.items(), self.sizes)
            for flat in np.arange(size).tolist()
        ]
