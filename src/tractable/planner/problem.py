"""What the user asked for."""

from __future__ import annotations

import numbers
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tractable import limits
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.accuracy import hurried
from tractable.frontends.proxies import declared_names
from tractable.graph import Model, Values
from tractable.graph.probing import refuse_unfit_parameters
from tractable.methods import Goal, Method
from tractable.planner.crude import as_values, crude_estimates
from tractable.runtime import cached_property
from tractable.thresholds import CONVERGED_ESS

Names = Sequence[str] | str | None


@dataclass(frozen=True, eq=False)
class Problem:
    model: Model
    goal: Goal
    seed: Any
    reported: Sequence[str]
    method: Method | None = None
    """None leaves the choice to the planner."""
    keep: frozenset[str] | None = None
    """If given, all other variables must be integrated out, and these must not."""
    device: Any = None
    focus: Sequence[tuple[str, int | slice]] = ()
    """Variables, with flat places in them. If there are any, all else needs only the goal's `slowest_ess`."""
    start: Mapping[str, float] = field(default_factory=dict)
    """Where to search first, for some variables, if an earlier fit knows better than the crude estimates."""

    @classmethod
    def checked(
        cls,
        model: Model,
        goal: Goal,
        seed: int | None,
        report: Names = None,
        method: Method | None = None,
        keep: Names = None,
        device: Any = None,
        focus: Names = None,
    ) -> Problem:
        """Raises InputError for what can be refused before any work is done."""
        if seed is not None and not (isinstance(seed, numbers.Integral) and seed >= 0):
            raise InputError(f"seed is {seed!r}, but must be a whole number, at least 0.")
        if not model.parameters:
            raise InputError(
                "The model has no unknown variable: everything in it is data or computed from data."
            )
        refuse_unfit_parameters(model.sites)
        reported = _as_list(report) if report else model.shown
        places = [
            (x, slice(None)) if x in model.quantities else model.locate(x) for x in _as_list(focus or [])
        ]
        if places:
            reported = list(dict.fromkeys([*reported, *(name for name, _ in places)]))
            goal = replace(goal, slowest_ess=CONVERGED_ESS)
        size = sum(model.quantity(name).node.size for name in dict.fromkeys([*model.parameters, *reported]))
        limits.STORED.check(goal.draws * size, f"{goal.draws:,} draws of this model")
        kept = None if keep is None else declared_names(_as_list(keep), model.sites)
        for name in kept or ():
            if not model.quantity(name).is_parameter:
                raise InputError(f"keep names {name}, which is not a parameter of the model.")
        entropy = np.random.SeedSequence(seed).entropy
        kept_set = None if kept is None else frozenset(kept)
        return cls(hurried(model), goal, entropy, reported, method, kept_set, device, places)

    def seed_for(self, purpose: str, number: int = 0) -> np.random.SeedSequence:
        """Each purpose has a stream of its own, so no draw depends on what else was worked out first."""
        return np.random.SeedSequence(self.seed, spawn_key=(zlib.crc32(purpose.encode()), number))

    def rng_for(self, purpose: str, number: int = 0) -> np.random.Generator:
        return np.random.default_rng(self.seed_for(purpose, number))

    @cached_property
    def crude(self) -> list[tuple[str, Array, str]]:
        return crude_estimates(self.model)

    @cached_property
    def guess(self) -> Values:
        return as_values(
            self.model, [*self.crude, *((name, np.array(x), "") for name, x in self.start.items())]
        )


def _as_list(words: Sequence[str] | str) -> list[str]:
    names = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{words!r} must be a variable's name, or a list of names.")
    return names
