"""A posterior's pickle: the bytes of a saved fit, with what a file may not hold.

Expressions are interned, and a method's workings hold locks and compiled code, so neither is pickled.
"""

from __future__ import annotations

import contextlib
import io
import pickle
from dataclasses import replace
from typing import Any

from tractable.errors import InputError
from tractable.frontends.bugs import BugsModel
from tractable.frontends.formula import FormulaModel
from tractable.methods import Answer
from tractable.results import Posterior
from tractable.results.record import without_workings
from tractable.results.storage import netcdf
from tractable.workflow.loading import posterior_from


class ByValue:
    """It unpickles as its content, which may hold lambdas, and functions from a script or a notebook."""

    def __init__(self, content: object) -> None:
        import cloudpickle

        self.pickled: bytes = cloudpickle.dumps(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.pickled,)


def reduced(post: Posterior) -> tuple[Any, ...]:
    """The draws are worth having even if the model cannot come with them, so that never stops a pickle."""
    source, code = post.model.source, None
    if not isinstance(source, BugsModel | FormulaModel | None):
        with contextlib.suppress(Exception):  # it may hold an open file or a lock
            code = ByValue(source).pickled
    details = {key: value for key, value in post.details.items() if not callable(value)}
    answer = replace(without_workings(post.record.answer), details=details)
    return restored, (bytes(netcdf.encoded(post.to_datatree())), code, answer, post.record.crude())


def restored(file: bytes, code: bytes | None, answer: Answer, crude: Any) -> Posterior:
    contents, source = netcdf.decoded(io.BytesIO(file), "the pickle"), None
    if code is not None:
        with contextlib.suppress(Exception):  # this process may lack the model's module
            source = pickle.loads(code)
    try:
        post = posterior_from(contents, source)
    except InputError:  # something that the model reads has changed since the fit
        post = posterior_from(contents, None)
    post.record.answer, post.record.crude = answer, lambda: crude
    return post
