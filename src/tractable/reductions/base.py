"""The two kinds of rewrite. Both state `p(old model) = p(new model) p(removed variables | new model)`.

A marginalisation integrates variables out, and draws them back from their conditional distribution. A
reparameterisation replaces them with others, so that the last factor is only a Jacobian.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import native
from tractable.distributions.supports import REAL, Reals
from tractable.expressions import Array, Node, Symbol
from tractable.graph import Measure, Naming, Site, Values, joint_log_density, listing, names, simulate
from tractable.reductions.deferred import Blocks, is_worth_deferring


@dataclass(frozen=True, eq=False, kw_only=True)
class Rewrite:
    kind: str
    """A short name for programs, such as "gaussian". `reason` is for people."""
    sites: Sequence[Site]
    """The new model."""
    removed: Sequence[Symbol]
    reason: str
    """Completes "was integrated out: ..." or "was given new coordinates: ..."."""
    conditionals: Sequence[Site] = ()
    """What to simulate, given the new variables: the removed ones themselves, or noise for `outputs`."""
    outputs: Mapping[Symbol, Node] = field(default_factory=dict)
    """Removed variables, as functions of the new variables and of that noise."""

    @property
    def conditional_density(self) -> Node:
        """The log of the last factor."""
        raise NotImplementedError

    def draw_back(self, values: Values, count: int, rng: np.random.Generator) -> None:
        if is_worth_deferring(self.outputs, values, count):
            values.update(Blocks(self.conditionals, self.outputs, values, count, rng).draws())
            return
        simulate(self.conditionals, values, count, rng)
        if self.outputs:
            values.update(zip(self.outputs, native.evaluate(list(self.outputs.values()), values, count)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Marginalisation(Rewrite):
    log_conditional: Node | None = None
    """The log density of the removed variables given the kept ones, if not that of `conditionals`."""
    marginals: Sequence[Site] = ()
    """Posterior distributions of removed variables, where they have a closed form."""
    safe_ranges: Mapping[Symbol, tuple[Array, Array]] = field(default_factory=dict)
    """For a sum over windows: it holds only if the draws of each element lie within these ends."""

    @property
    def conditional_density(self) -> Node:
        return joint_log_density(self.conditionals) if self.log_conditional is None else self.log_conditional


@dataclass(frozen=True, eq=False, kw_only=True)
class Reparameterisation(Rewrite):
    """One that folds a symmetry maps several old points to each new one. Its noise chooses among them."""

    log_jacobian: Node
    """Of `outputs` with respect to the new variables. For a fold, less the log probability of the choice."""
    invert: Callable[[], Mapping[Symbol, Node]]
    """Builds `inverse`, which most fits never need."""

    @cached_property
    def inverse(self) -> Mapping[Symbol, Node]:
        """The new variables, as functions of the old."""
        return self.invert()

    @property
    def conditional_density(self) -> Node:
        return -self.log_jacobian

    def carried_over(self, values: Values) -> Values:
        """Values of the old variables, with those of the new ones added."""
        count = len(values[self.removed[0]])
        return values | dict(zip(self.inverse, ex.evaluate(list(self.inverse.values()), values, count)))


Rule = Callable[[Sequence[Site], frozenset[Symbol]], Rewrite | None]
"""Given a model and the variables that may go, the best rewrite of one kind; None if there is none."""


def uniform_noise(shape: ex.Shape) -> Site:
    noise = Symbol("noise", shape)
    return Site(Naming("noise", shape), dist.Uniform(0, 1), noise, noise)


def touching(sites: Iterable[Site], symbols: Iterable[Symbol]) -> list[Site]:
    wanted = frozenset(symbols)
    return [site for site in sites if not wanted.isdisjoint(site.symbols)]


def symbols_in_bounds(site: Site) -> frozenset[Symbol]:
    """Those without which the coordinates of the site's own variable would be lost."""
    if site.variable is None or not isinstance(support := site.distribution.support, Reals):
        return frozenset()
    return frozenset().union(
        *[edge.symbols for edge in (support.lower, support.upper) if isinstance(edge, Node)]
    )


def bounds_depend_on(site: Site, symbols: frozenset[Symbol]) -> bool:
    return not symbols.isdisjoint(symbols_in_bounds(site))


def merged(
    sites: Sequence[Site], removed: Sequence[Symbol], terms: Sequence[Node], valid: Sequence[Node] = ()
) -> list[Site]:
    """The model with `terms`, right where `valid` holds, in place of the sites of removed variables."""
    gone, smaller = frozenset(removed), []
    for site in sites:
        if gone.isdisjoint(site.symbols):
            smaller.append(site)
        elif site.variable is not None and site.variable not in gone:
            support = site.distribution.support if site.is_latent else REAL
            places = site.places if site.is_latent else None
            smaller.append(
                replace(site, distribution=Measure(support), value=site.variable, places=places, stages=None)
            )
    name = listing(names(removed))
    guards = [ex.guard(test, 0) for test in dict.fromkeys(valid) if not ex.provable(test)]
    return [*smaller, *(Site.term(name, term) for term in (*terms, *guards))]
