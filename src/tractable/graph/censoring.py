"""The likelihood of censored values that the model keeps as unknowns.

`p(t) [t in an interval]` is written as `p(t | the interval) P(the interval)`. The two are equal, but the
second has no wall for a sampler to hit, and t then integrates out.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tractable import expressions as ex
from tractable.distributions.observed import Imputed
from tractable.graph.model import LogTerm, Site


class IntervalMass(LogTerm):
    """The likelihood of censored values: a row for each element of the variable `censored`."""

    def __init__(self, censored: ex.Symbol | None) -> None:
        super().__init__()
        self.censored = censored


def interval_masses(sites: Sequence[Site]) -> Iterator[Site]:
    """The second factor, for each site that is imputed."""
    for site in sites:
        if not isinstance(family := site.distribution, Imputed):
            continue
        mass = family.log_mass()
        for requirement in family.requirements():
            mass = mass if ex.provable(requirement.holds) else ex.guard(requirement.holds, mass)
        term = Site.term(site.name, ex.broadcast(mass, site.batch_shape))
        is_recorded = site.is_latent and all(bound.fixed for bound in family.parameters.values())
        yield replace(term, distribution=IntervalMass(site.variable)) if is_recorded else term
