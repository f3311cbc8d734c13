"""The contract of a method: a `Target` and a `Goal` go in, and an `Answer` comes out."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tractable.expressions import Array
from tractable.graph import listing
from tractable.methods.findings import Check, MethodFailedError
from tractable.methods.target import Target


class Estimate(NamedTuple):
    """A number and its standard error."""

    value: float
    error: float

    def __str__(self) -> str:
        if not (math.isfinite(self.value) and 1e-10 < self.error < math.inf):
            return f"{self.value:.7g}"
        decimals = min(max(1 - math.floor(math.log10(self.error)), 0), 9)
        return f"{self.value:.{decimals}f} ± {self.error:.2g}"


def refuse_discrete(target: Target) -> None:
    if discrete := [label for label, flag in zip(target.labels, target.coordinates.is_discrete) if flag]:
        raise MethodFailedError(
            f"it needs continuous variables, unlike {listing(discrete)}. Name the continuous ones in keep= "
            'to sum out the rest, or use method="auto" or "gibbs"'
        )


@dataclass(frozen=True)
class Goal:
    ess: float = 1000
    draws: int = 2000
    """How many equally weighted draws to return, at least."""
    work_budget: float = math.inf
    """Counted nanoseconds of work that the method may spend before a stronger one would be cheaper."""
    progress: Callable[[str, float], None] = lambda stage, fraction: None
    offer: Callable[[Callable[[], Answer]], None] = lambda so_far: None
    """Takes a function that gives the draws so far, in case time runs out."""
    offer_to_resume: Callable[[Callable[[], Answer]], None] = lambda go_on: None
    """Takes a function that finishes the run, should it be stopped before the next such offer."""
    slowest_ess: float = math.inf
    """Chains may stop at this, if it is less than `ess`, which only some quantities are then to reach."""

    def scaled(self, factor: float) -> Goal:
        return replace(
            self,
            ess=self.ess * factor,
            draws=math.ceil(self.draws * factor),
            work_budget=self.work_budget * factor,
        )


class Weighted(NamedTuple):
    """Points whose weighted averages beat those of the draws. Weights sum to one."""

    points: Array
    weights: Array
    coarse: Array | None = None
    """For quadrature: the weights of a rule of lower order, whose disagreement is the error."""
    shells: Array | None = None
    """For quadrature: 2 for points in the outermost shell, 1 in the shell next to it, 0 further in."""
    slack: float = 0.0
    """For quadrature: an error, in sds, that counts even where the two rules agree by chance."""


class Deferred(Mapping[str, Any]):
    """Details that are worked out only if someone looks."""

    def __init__(self, work_out: Callable[[], Mapping[str, Any]]) -> None:
        self._details = functools.cache(np.errstate(all="ignore")(work_out))

    def __getitem__(self, key: str) -> Any:
        return self._details()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._details())

    def __len__(self) -> int:
        return len(self._details())


@dataclass(frozen=True)
class Answer:
    method: str
    """One line: what was done, and at what size."""
    points: Array
    """Equally weighted draws in the target's coordinates. Those of chains come chain after chain."""
    checks: Sequence[Check] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    evidence: Callable[[], Estimate] | None = None
    """The log of the target's integral, to an error of EVIDENCE_ERROR. None leaves it to bridge sampling."""
    chains: int = 0
    """Zero unless the draws come from Markov chains, all of one length."""
    ancestors: Array | None = None
    """After resampling: a number for each draw, the same for draws that are not independent."""
    weighted: Weighted | None = None
    jumped: frozenset[str] = frozenset()
    """The effects whose groups were given jumps between their modes."""
    has_power_tails: bool = False
    """Whether the density is known to fall only as a power, so that a variance is in doubt."""
    approximation: str | None = None
    """For an answer that is not exact: how far off it is."""
    bias: float = 0.0
    """Of such an answer: the largest in any mean, in sds. It counts towards the error of every mean."""
    extend: Callable[[float], Answer] | None = None
    """Grows the effective size by about this factor. None starts afresh with a larger goal."""


EVIDENCE_ERROR = 0.03


class Method:
    """Subclasses are frozen dataclasses whose fields are the user's options."""

    name: ClassVar[str]

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        """Raises MethodFailedError, with the cause and a better method, if the target does not suit it."""
        raise NotImplementedError
