"""What a regression table needs to know of a formula's model. It holds no data, so any saved fit has it."""

from __future__ import annotations

from typing import Any, NamedTuple


class GroupEffect(NamedTuple):
    """The deviations of one coefficient, by group."""

    name: str
    group: str
    coefficient: str | None
    """The shared one that they deviate from, which may be an element; None if there is none."""
    has_total: bool
    """False if the shared part codes the same factor otherwise, so that no coefficient is theirs."""


class Regression(NamedTuple):
    formula: str
    family: str
    link: str
    rows: int
    """Those with a response."""
    groups: dict[str, int]
    """For each grouping, how many groups those rows are in."""
    kinds: dict[str, list[str]]
    """The variables of each kind: "coefficients", "family", "baseline", "spreads", "effects", "response"."""
    effects: list[GroupEffect]

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Regression:
        fields = {name: saved[name] for name in cls._fields}
        effects = [GroupEffect(*(its[name] for name in GroupEffect._fields)) for its in saved["effects"]]
        return cls(**fields)._replace(effects=effects)

    @property
    def counts(self) -> str:
        groups = (f"{count:,} groups of {name}" for name, count in self.groups.items())
        return ", ".join([f"{self.rows:,} row{'s' * (self.rows != 1)}", *groups])
