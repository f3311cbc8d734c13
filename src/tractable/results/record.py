"""How an answer was reached: by a fit in this process, or by one that was saved."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tractable.expressions import Array
from tractable.methods import Answer, Check, Estimate, Target
from tractable.reductions import ReducedModel
from tractable.results.headline import headline


def without_workings(answer: Answer) -> Answer:
    """What the errors of estimates depend on. Unlike the whole, it can be pickled."""
    return Answer(
        answer.method,
        np.empty((len(answer.points), 0)),
        chains=answer.chains,
        ancestors=answer.ancestors,
        has_power_tails=answer.has_power_tails,
        approximation=answer.approximation,
        bias=answer.bias,
    )


@dataclass
class Record:
    reduced: ReducedModel
    target: Target
    answer: Answer
    evidence: Callable[[], Estimate]
    checks: list[Check] = field(default_factory=list)
    abandoned: list[str] = field(default_factory=list)
    """Routes that were tried first, and why they were left."""
    crude: Callable[[], Sequence[tuple[str, Array, str]]] = tuple
    """For some variables: the name, a crude estimate of each element or NaN, and how it was made."""
    seed: Any = None
    """The user's, or else the one that was drawn."""

    @property
    def is_proper(self) -> bool:
        return all(site.distribution.proper for site in self.reduced.written)

    @property
    def headline(self) -> str:
        return headline(self.reduced, self.answer)

    @property
    def integrated_out(self) -> list[str]:
        return self.reduced.integrated_out


@dataclass(kw_only=True)
class SavedRecord(Record):
    """It has no rewrites, and its target no dimensions. What those would tell is in the file's `notes`."""

    notes: dict[str, Any]

    @property
    def is_proper(self) -> bool:
        return bool(self.notes["proper"])

    @property
    def headline(self) -> str:
        return str(self.notes["headline"])

    @property
    def integrated_out(self) -> list[str]:
        return list(self.notes["integrated_out"])
