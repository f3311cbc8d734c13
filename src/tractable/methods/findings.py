"""What checks find. A check that fails is a `Finding`, whose class says what kind of fault it is.

The planner chooses a remedy by that class, and the text is only for people. The kinds here are those that a
method finds by itself. Those that take a look at the whole model are in `planner/checks`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tractable.errors import UnreliableError

if TYPE_CHECKING:
    from tractable.methods.base import Answer


@dataclass(frozen=True)
class Check:
    text: str
    """What was measured, and against which limit."""
    passed: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class Finding(Check):
    """One of no more particular kind says only that the method does not suit the target."""

    passed: bool = field(default=False, init=False)

    @classmethod
    def unless(cls, passed: bool, text: str) -> Check:
        return Check(text) if passed else cls(text)


class Uncomputable(Finding):
    """The density cannot be computed where it matters, so no other method would do better on it."""


class EndlessDensity(Finding):
    """The density has mass however far out one goes."""


class UnevenWeights(Finding):
    """No proposal was found whose importance weights can be trusted."""


class MissedShoulder(UnevenWeights):
    """A search found mass where the proposal is thin, even after it was mended."""


class Divergences(Finding):
    """Too many Hamiltonian trajectories met curvature that their step could not follow."""


class PoorMixing(Finding):
    """The chains would not reach their goal in any reasonable number of steps."""


@dataclass(frozen=True)
class SlowProgress(Finding):
    """The chains would reach their goal, but not within their budget, so they have paused."""

    remaining: float
    """The work that they still need, at least."""
    resume: Callable[[float], Answer]
    """Goes on, with so much more work as its budget."""


class MethodFailedError(UnreliableError):
    """The method has no answer at all."""

    def __init__(self, finding: Finding | str) -> None:
        self.finding = Finding(finding) if isinstance(finding, str) else finding
        super().__init__(self.finding.text)
