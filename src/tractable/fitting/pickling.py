"""A posterior's pickle: the bytes of a saved fit, with what a file may not hold.

Expressions are interned, and a method's workings hold locks and compiled code, so neither is pickled.
"""

from __future__ import annotations

import contextlib
import pickle
from dataclasses import replace
from typing import Any, NamedTuple

from tractable.by_value import ByValue
from tractable.frontends.bugs import BugsModel
from tractable.frontends.formula import FormulaModel
from tractable.frontends.source import ModelSource
from tractable.methods import Answer
from tractable.results import FittedModel
from tractable.results.record import without_workings
from tractable.results.storage import netcdf, writing


class Packed(NamedTuple):
    file: bytes
    code: bytes | None
    """A Python model or a density, which a file never holds."""
    answer: Answer
    crude: Any

    def source(self) -> ModelSource | None:
        with contextlib.suppress(Exception):  # this process may lack the model's module
            return None if self.code is None else pickle.loads(self.code)
        return None


def packed(post: FittedModel) -> Packed:
    """The draws are worth having even if the model cannot come with them, so that never stops a pickle."""
    source, code = post.model.source, None
    if not isinstance(source, BugsModel | FormulaModel | None):
        with contextlib.suppress(Exception):  # it may hold an open file or a lock
            code = ByValue(source).pickled
    details = {key: value for key, value in post.details.items() if not callable(value)}
    answer = replace(without_workings(post.record.answer), details=details)
    return Packed(bytes(netcdf.encoded(writing.as_datatree(post))), code, answer, post.record.crude())
