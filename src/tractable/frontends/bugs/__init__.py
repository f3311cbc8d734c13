"""Models in the BUGS language, as JAGS speaks it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tractable import limits
from tractable.data import Dataset
from tractable.errors import InputError
from tractable.frontends.bugs.builder import build
from tractable.frontends.bugs.parser import Readings, parse
from tractable.graph import Model


@dataclass(frozen=True)
class BugsModel:
    text: str
    readings: Readings = field(repr=False)
    tricks: tuple[str, ...] | None = field(default=None, repr=False)
    """The dummies of zeros and ones tricks, where a saved fit has settled them."""

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        scripts, doubt = self.readings
        models, faults = [], []
        for script in scripts:
            try:
                with limits.within_means("An expression in the model"), np.errstate(all="ignore"):
                    models.append(build(script, data, simulating, self.tricks))
            except InputError as fault:
                faults.append(str(fault))
        if len(models) == 1:
            return models[0]
        if models:
            raise InputError(f"{doubt} Both readings fit these data, so write the one that you mean.")
        if len(set(faults)) == 1:
            raise InputError(faults[0])
        raise InputError(f"{doubt} Neither reading works.\n  JAGS: {faults[0]}\n  WinBUGS: {faults[1]}")


def bugs(source: str | os.PathLike[str]) -> BugsModel:
    """Read a BUGS model from a file, or from its text."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A BUGS model is given as a path or as text, not as a {type(source).__name__}.")
    if not (isinstance(source, str) and any(mark in source for mark in ("{", "\n", " ~", "<-"))):
        try:
            source = Path(source).read_text("utf-8-sig", errors="replace")
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(f"Cannot read the model file '{source}': {reason}.") from None
    text = source.replace("\r\n", "\n").replace("\r", "\n")
    limits.BUGS_TEXT.check(len(text), "The model")
    with limits.within_means("An expression in the model"):
        return BugsModel(text, parse(text))
