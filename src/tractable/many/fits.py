"""The outcomes of all groups, as one tidy table."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tractable.many.groups import Groups, Label, seed_of
from tractable.many.job import Job, Outcome
from tractable.results.export import write_csv
from tractable.results.tables import quantile_levels

if TYPE_CHECKING:
    import pandas as pd

_EVIDENCE = ("log_evidence", "log_evidence_error")


@dataclass(frozen=True)
class Fits:
    job: Job
    groups: Groups
    outcomes: list[Outcome]
    """In the order of their labels."""

    @property
    def statistics(self) -> list[str]:
        """The columns that every method gives."""
        return ["mean", "sd", *quantile_levels(self.job.prob), "mcse", "ess"]

    def key(self, label: Label) -> dict[str, int | str]:
        """A group's value in each column of `by`."""
        groups = self.groups
        return {name: int(x) if whole else x for name, x, whole in zip(groups.by, label, groups.are_whole)}

    def columns(self) -> dict[str, list[Any]]:
        """A row for each group and element; one row for a group that failed."""
        numbers = [*self.statistics, *["rhat"] * any("rhat" in outcome.columns for outcome in self.outcomes)]
        numbers += _EVIDENCE * self.job.evidence
        own: dict[str, list[Any]] = {
            name: [] for name in ("element", *numbers, "method", "seed", "error", "notes")
        }
        keys: dict[str, list[Any]] = {name: [] for name in self.groups.by}
        for outcome in self.outcomes:
            count = max(len(outcome.elements), 1)
            own["element"] += outcome.elements or [None]
            constants = dict(zip(_EVIDENCE, outcome.evidence or ()))
            for name in numbers:
                own[name] += outcome.columns.get(name) or [constants.get(name, math.nan)] * count
            own["method"] += [outcome.method] * count
            own["seed"] += [seed_of(outcome.label, self.job.seed)] * count
            own["error"] += [outcome.error] * count
            own["notes"] += [" ".join(outcome.notes) or None] * count
            for name, value in self.key(outcome.label).items():
                keys[name] += [value] * count
        return {name + "_" * (name in own): values for name, values in keys.items()} | own

    def export(self, path: Path) -> None:
        columns, count = list(self.columns().items()), len(self.groups.by)
        write_csv(path, [*((name, map(str, labels)) for name, labels in columns[:count]), *columns[count:]])

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.columns())
