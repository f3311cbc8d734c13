"""The rewrites that a plan must do without."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from tractable.expressions import Symbol
from tractable.graph import Site, names
from tractable.reductions.base import Rewrite, Rule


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
