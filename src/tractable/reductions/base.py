"""What a reduction is: `p(kept, removed) = p(kept) p(removed | kept)`, with both factors in hand."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tractable import expressions as ex
from tractable import native
from tractable.distributions.supports import REAL, Reals
from tractable.expressions import Node, Symbol
from tractable.graph import Measure, Site, Values, joint_log_density, listing, names, simulate


@dataclass(frozen=True, eq=False)
class Reduction:
    sites: Sequence[Site]
    """The smaller model."""
    removed: Sequence[Symbol]
    reason: str
    """Completes "was integrated out: ..."."""
    conditionals: Sequence[Site]
    """What to simulate, given the kept variables: the removed ones themselves, or noise for `outputs`."""
    outputs: Mapping[Symbol, Node] = field(default_factory=dict)
    log_conditional: Node | None = None
    """The log density of the removed variables given the kept ones, if not that of `conditionals`."""
    marginals: Sequence[Site] = ()
    """Posterior distributions of removed variables, where they have a closed form."""
    inverse: Mapping[Symbol, Node] = field(default_factory=dict)
    """For a change of coordinates: the new variables in terms of the old, to carry start points over."""
    safe_up_to: float = math.inf
    """For a sum that was cut short: it holds only if no draw of the removed variables is above this."""
    is_exact: bool = True
    """False for a change of coordinates, whose noise stays among the variables of the smaller model."""

    @property
    def conditional_density(self) -> Node:
        return joint_log_density(self.conditionals) if self.log_conditional is None else self.log_conditional

    def draw_back(self, values: Values, count: int, rng: np.random.Generator) -> None:
        simulate(self.conditionals, values, count, rng)
        if self.outputs:
            values.update(zip(self.outputs, native.evaluate(list(self.outputs.values()), values, count)))


Rule = Callable[[Sequence[Site], frozenset[Symbol]], Reduction | None]
"""Given a model and the variables that may go, the best reduction of one kind; None if there is none."""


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
