"""Files of earlier formats, rewritten in memory as the current format would hold the same fit.

Whatever must be known of an earlier release's rules is in this package, so that front ends have only today's.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tractable.frontends.bugs import BugsModel
from tractable.frontends.source import ModelSource
from tractable.results.storage.migrations import bugs, formulas, graphs
from tractable.results.storage.netcdf import Contents

_FROM_VERSION_1: dict[str, Callable[[Contents], Contents]] = {
    "bugs": bugs.from_version_1,
    "formula": formulas.with_specification,
    "python": graphs.from_version_1,
}
"""By the language of the saved model."""


def migrated(contents: Contents) -> Contents:
    if contents.version == 1 and (step := _FROM_VERSION_1.get(contents.manifest["model"]["language"])):
        contents = step(contents)
    return contents


def as_fitted(source: ModelSource, statement: dict[str, Any]) -> ModelSource:
    """A BUGS or Python model with the meaning that it had in the saved fit."""
    is_released = statement.get("release") == graphs.RELEASE
    if isinstance(source, BugsModel) and statement["language"] == "bugs":
        source = replace(source, tricks=tuple(statement["tricks"]))
        return bugs.as_released(source) if is_released else source
    return graphs.ReleasedPythonModel(source) if is_released else source
