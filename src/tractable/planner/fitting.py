"""`fit`, and the checks of its options."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable import limits, native, runtime
from tractable.data import load
from tractable.data.inputs import Watched
from tractable.data.sources import tall
from tractable.errors import InputError, UnreliableError, suggestion
from tractable.frontends.source import ModelSource, build_with_inputs, with_notes
from tractable.graph import Model
from tractable.methods import (
    METHODS,
    Goal,
    Method,
)
from tractable.planner.fitter import Fitter
from tractable.results import Posterior

_SECONDS_FOR_A_PARTIAL = 0.5  # one that takes longer to complete waits until it is asked for


def fit(
    model: ModelSource,
    data: Any = None,
    *,
    method: str | Method = "auto",
    ess: float = 1000,
    draws: int | None = None,
    seed: int | None = None,
    keep: Sequence[str] | str | None = None,
    report: Sequence[str] | str | None = None,
    max_seconds: float | None = None,
    progress: Callable[[str, float], None] | None = None,
    device: Any = "cpu",
) -> Posterior:
    """The posterior of a model, given data: a mapping, a data frame or a path. Long Parquet files, folders
    of them and Dask frames are read in chunks.

    It returns only when every parameter and reported quantity has `ess` effective draws and the method's
    checks hold. `draws` is the least number of draws to return. `method` is "auto", a method's name, or an
    object with its options; a named method runs on the model as written, or on the variables in `keep`
    with the rest integrated out. `report` names the quantities that the summary lists. `max_seconds` bounds
    the time. `progress` is called with a stage and the fraction of it that is done. `device="gpu"` evaluates
    batches of points on a GPU.

    Raises InputError for a bad model, data or option, and UnreliableError if no answer passes its checks.
    """
    goal = make_goal(ess, draws, progress)
    goal = replace(goal, draws=max(goal.draws, math.ceil(goal.ess)))
    chosen = chosen_method(method)
    seconds, device = allowed_seconds(max_seconds), chosen_device(device)
    with runtime.one_blas_thread(), np.errstate(all="ignore"), limits.within_means("The model"):
        fitter = None
        try:
            with runtime.time_limit(seconds), ex.shared_symbols(), native.one_fit():
                fitter = Fitter(build_to_fit(model, data), goal, seed, report, device)
                return fitter.first_to_pass(fitter.routes(chosen, keep))
        except runtime.OutOfTimeError:
            pass
    raise _out_of_time(fitter, seconds)


def _out_of_time(fitter: Fitter | None, seconds: float) -> UnreliableError:
    def so_far() -> Posterior | None:
        with runtime.one_blas_thread(), np.errstate(all="ignore"), limits.within_means("The model"):
            return fitter.so_far() if fitter else None

    message = f"No reliable answer within {seconds:g} seconds"
    try:
        with runtime.time_limit(_SECONDS_FOR_A_PARTIAL):
            partial = so_far()
    except runtime.OutOfTimeError:
        return UnreliableError(f"{message}: the method had not finished.", later=so_far)
    lacking = [check.text for check in partial.record.checks if not check.passed] if partial else []
    return UnreliableError(f"{message}: {[*lacking, 'it had no draws yet'][0]}.", partial)


def require_source(model: object) -> None:
    if not callable(getattr(model, "build", None)):
        raise InputError(
            f"The model is a {type(model).__name__}. "
            "State it with @tr.model, tr.bugs, tr.formula or tr.density."
        )


def build(model: ModelSource, data: Any, simulating: bool = False) -> Model:
    require_source(model)
    if not simulating:
        return build_with_inputs(model, load(data))
    watched = Watched(load(data))
    return with_notes(model.build(watched, simulating=True), watched)


def build_to_fit(model: ModelSource, data: Any) -> Model:
    if (table := tall(data)) is None:
        return build(model, data)
    from tractable.planner.tall import build_in_chunks

    require_source(model)
    return build_in_chunks(model, table)


def make_goal(ess: float, draws: int | None, progress: Callable[[str, float], None] | None = None) -> Goal:
    if not (isinstance(ess, numbers.Real) and 1 <= ess < math.inf):
        raise InputError(f"ess is {ess!r}, but must be a number, at least 1.")
    if draws is not None and not (isinstance(draws, numbers.Real) and draws >= 1 and draws % 1 == 0):
        raise InputError(f"draws is {draws!r}, but must be a whole number, at least 1.")
    count = max(2 * ess, 200) if draws is None else max(draws, ess)
    limits.DRAWS.check(count, "What ess and draws ask for")
    return Goal(max(ess, 100), math.ceil(count), progress=progress or Goal.progress)


def allowed_seconds(max_seconds: float | None) -> float:
    if max_seconds is not None and not (isinstance(max_seconds, numbers.Real) and max_seconds > 0):
        raise InputError(f"max_seconds is {max_seconds!r}, but must be a positive number.")
    return max_seconds or math.inf


def chosen_method(method: str | Method) -> Method | None:
    if isinstance(method, Method):
        return method
    if method != "auto" and method not in list(METHODS):
        hint = suggestion(str(method), ["auto", *METHODS]) or f" The methods are auto, {', '.join(METHODS)}."
        raise InputError(f"There is no method '{method}'.{hint}")
    return None if method == "auto" else METHODS[method]()


def chosen_device(device: object) -> Any:
    if device == "cpu":
        return None
    from tractable.expressions.devices import find_device

    return find_device(device)
