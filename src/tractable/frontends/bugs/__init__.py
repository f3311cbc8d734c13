"""Models in the BUGS language, as JAGS speaks it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tractable.data import Dataset
from tractable.errors import InputError
from tractable.frontends.bugs.builder import build
from tractable.frontends.bugs.parser import parse
from tractable.frontends.bugs.syntax import Script
from tractable.graph import Model


@dataclass(frozen=True)
class BugsModel:
    text: str
    script: Script = field(repr=False)

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        with _within_depth():
            return build(self.script, data, simulating)


def bugs(source: str | os.PathLike[str]) -> BugsModel:
    """Read a BUGS model from a file, or from its text."""
    if not (isinstance(source, str) and ("{" in source or "\n" in source)):
        try:
            source = Path(source).read_text(encoding="utf-8", errors="replace")
        except OSError as error:
            raise InputError(f"Cannot read the model file '{source}': {error.strerror}.") from None
    with _within_depth():
        return BugsModel(source, parse(source))


@contextlib.contextmanager
def _within_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError("An expression in the model is nested too deeply. Split it into parts.") from None
