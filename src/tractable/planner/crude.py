"""Crude estimates, by moments and least squares."""

from __future__ import annotations

from collections.abc import Sequence

from tractable.expressions import Array
from tractable.graph import Model, Values


def crude_estimates(model: Model) -> list[tuple[str, Array, str]]:
    return []


def as_values(model: Model, estimates: Sequence[tuple[str, Array, str]]) -> Values:
    return {}
