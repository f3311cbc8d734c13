"""The first step of every plan: integrate out what has a closed form."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tractable.methods.chains.collapsed import CollapsedGibbs
from tractable.planner.crossed import for_large_factors
from tractable.reductions import RULES, ReducedModel, Rule
from tractable.reductions.discrete import sum_discrete_array
from tractable.reductions.exclusions import Exclusions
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


class Marginalised(NamedTuple):
    summed: ReducedModel
    """Without the arrays of indicators. Gaussian variables are still there, for a transport to work on."""
    reduced: ReducedModel
    """Without all that can go."""
    collapsed: CollapsedGibbs | None = None
    """For crossed factors that can be integrated out one at a time, but not together."""


def marginalise(
    model: ReducedModel, exclusions: Exclusions, sum_counts: Callable[[ReducedModel], ReducedModel | None]
) -> Marginalised:
    found = _integrated(model.reduced(exclusions.applied(_FIRST_RULES)), exclusions)
    if found.reduced.discrete_size and (summed := sum_counts(found.summed)):
        return _integrated(summed, exclusions)
    return found


def _integrated(summed: ReducedModel, exclusions: Exclusions) -> Marginalised:
    if isinstance(found := for_large_factors(summed), CollapsedGibbs):
        return Marginalised(summed, summed, found)
    return Marginalised(
        summed, summed.followed_by(exclusions.allowed(found)).reduced(exclusions.applied(RULES))
    )
