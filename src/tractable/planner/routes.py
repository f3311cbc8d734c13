"""Which reductions and which method to try, and in what order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tractable.methods import Direct, Grid, Importance, Method, Target
from tractable.reductions import RULES, Plan, Rule


class Route(NamedTuple):
    plan: Plan
    method: Method
    patience: float = float("inf")


def automatic(
    base: Plan, target_of: Callable[[Plan], Target], rules: Sequence[Rule] = RULES
) -> Iterator[Route]:
    """From the cheapest route to the strongest. The next is asked for only when one has failed."""
    reduced = base.reduced(rules)
    for plan in dict.fromkeys([reduced, base]):
        if any(site.variable is not None and site.distribution.support.discrete for site in plan.sites):
            continue
        dimension = target_of(plan).dimension
        if not dimension:
            yield Route(plan, Direct())
            continue
        if dimension <= 2:
            yield Route(plan, Grid(), 3e8)
        if dimension <= 100:
            yield Route(plan, Importance(), 1e9)
        if dimension == 3:
            yield Route(plan, Grid(), 2e9)
