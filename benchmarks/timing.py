"""What one engine's run on one case comes to."""

from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    MEASURED = "measured"
    EXTRAPOLATED = "extrapolated"  # stopped short of the target ESS
    LOWER_BOUND = "lower bound"  # stopped before the ESS could be estimated
    FAILED = "failed"


@dataclass(frozen=True)
class Timing:
    kind: Kind
    seconds: float | None = None
    wrong: list[str] = field(default_factory=list)  # quantities whose mean misses the reference
    note: str = ""

    @property
    def usable(self) -> bool:
        return self.kind != Kind.FAILED and not self.wrong

    @property
    def is_estimate(self) -> bool:
        return self.usable and self.kind != Kind.LOWER_BOUND
