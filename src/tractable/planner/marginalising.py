"""The first step of every plan: integrate out what has a closed form."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tractable import expressions as ex
from tractable import thresholds
from tractable.expressions import Symbol
from tractable.graph import Site, names, variables
from tractable.methods.chains.collapsed import CollapsedGibbs
from tractable.planner.crossed import for_large_factors
from tractable.reductions import RULES, ReducedModel, Rewrite, Rule
from tractable.reductions.base import touching
from tractable.reductions.discrete import sum_discrete, sum_discrete_array
from tractable.reductions.local_gaussian import integrate_beside_indicators
from tractable.reductions.reparameterisations.innovations import use_levels
from tractable.reductions.reparameterisations.row_space import onto_row_space
from tractable.reductions.reparameterisations.sorting import hold_in_order

_FIRST_RULES: list[Rule] = [
    hold_in_order,
    integrate_beside_indicators,
    sum_discrete_array,
    use_levels,
    onto_row_space,
]


@dataclass(frozen=True)
class Exclusions:
    """Rewrites that have failed their check. A rewrite is known by its kind and by what it removes."""

    failed: frozenset[tuple[str, ...]] = frozenset()

    def with_step(self, step: Rewrite) -> Exclusions:
        return Exclusions(self.failed | {(step.kind, *names(step.removed))})

    def allowed(self, step: Rewrite | None) -> Rewrite | None:
        return step if step and (step.kind, *names(step.removed)) not in self.failed else None

    def applied(self, rules: Sequence[Rule]) -> list[Rule]:
        def checked(rule: Rule, sites: Sequence[Site], removable: frozenset[Symbol]) -> Rewrite | None:
            return self.allowed(rule(sites, removable))

        return [functools.partial(checked, rule) for rule in rules]


class Marginalised(NamedTuple):
    summed: ReducedModel
    """Without the arrays of indicators. Gaussian variables are still there, for a transport to work on."""
    reduced: ReducedModel
    """Without all that can go."""
    collapsed: CollapsedGibbs | None = None
    """For crossed factors that can be integrated out one at a time, but not together."""


def marginalise(model: ReducedModel, exclusions: Exclusions, ceiling_factor: float) -> Marginalised:
    """Counts with no upper bound are summed to a ceiling, which is this multiple of a first guess."""
    found = _integrated(model.reduced(exclusions.applied(_FIRST_RULES)), exclusions)
    if not found.reduced.discrete_size:
        return found
    sites = found.summed.sites
    counts = variables([site for site in sites if site.distribution.support.discrete])
    largest_seen = max([0, *(site.value.bounds.high for site in touching(sites, counts) if site.value.fixed)])
    to_ceiling = functools.partial(sum_discrete, ceiling=math.ceil(ceiling_factor * (30 + 4 * largest_seen)))
    cut = found.summed.reduced(exclusions.applied([to_ceiling]))
    is_affordable = not cut.discrete_size and _work(cut) <= thresholds.MOST_FOR_A_SUM
    return _integrated(cut, exclusions) if is_affordable else found


def _work(model: ReducedModel) -> float:
    total = ex.Totaller().total(site.log_density for site in model.sites)
    return ex.Program(ex.in_order(total.symbols), [total]).work


def _integrated(summed: ReducedModel, exclusions: Exclusions) -> Marginalised:
    if isinstance(found := for_large_factors(summed), CollapsedGibbs):
        return Marginalised(summed, summed, found)
    return Marginalised(
        summed, summed.followed_by(exclusions.allowed(found)).reduced(exclusions.applied(RULES))
    )
