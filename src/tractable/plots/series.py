"""Draws of a time series, as it was fitted and as it goes on."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.data import Column, Dataset, dates, load
from tractable.effects.transformation import back_transformation
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula import FormulaModel, clock, fitted_rows, residuals
from tractable.frontends.formula.timing import Timing
from tractable.frontends.formula.tree import Name, columns
from tractable.graph import listing
from tractable.results import FittedModel
from tractable.results.prediction import Prediction, predict


class Series(NamedTuple):
    name: str
    times: Array
    past: Array
    future: Array
    """Each has a row for each draw. Their columns together lie at the `times`."""
    time_name: str = "time"


def _predicted(post: FittedModel, names: Sequence[str] | None, rows: Any, steps: Any) -> Prediction:
    return predict(post, rows, "observation", names, steps, None, None, None, None)


def of_variables(post: FittedModel, names: Sequence[str] | None, rows: Any, steps: Any) -> list[Series]:
    prediction, found = _predicted(post, names, rows, steps), []
    for name, draws in prediction.items():
        fitted, labels = post.model.quantity(name).naming, prediction.namings[name].labels
        if len(fitted.shape) != 1:
            raise InputError(
                f"A fan shows one series, but {name} has shape {fitted.shape}. Use post.predict."
            )
        (count,), places = fitted.shape, prediction.places[name]
        if fitted.labels is None or labels is None:
            is_new = places >= count
            times = fitted.first + np.append(np.arange(count), places[is_new])
        else:
            is_new = ~np.isin(labels, fitted.labels)
            times = np.append(fitted.labels, labels[is_new])
        if not is_new.any():
            raise InputError(f"The new rows add no time to {name}.")
        found.append(Series(name, times, post[name], draws[:, is_new]))
    return found


def of_formula(post: FittedModel, names: Sequence[str] | None, rows: Any, steps: Any) -> list[Series]:
    """One for each response and group, on the scale of the data."""
    source, old = post.model.source, fitted_rows(post.model)
    assert isinstance(source, FormulaModel)
    time, groups = _clock(source)
    new = _next_rows(post, source, old, steps) if rows is None else load(rows)
    for name in (name for name in (time, *groups) if name not in new):
        raise InputError(f"The new rows lack '{name}', so they have no place in the series.")
    old_labels, new_labels = _labels(old, groups, time), _labels(new, groups, time)
    found = []
    for name, draws in _predicted(post, names, new, None).items():
        if draws.shape[1:] != new_labels.shape or post[name].shape[1:] != old_labels.shape:
            raise InputError(f"A formula's fan shows a response, which {name} is not. Use post.predict.")
        back = back_transformation(post.model, name)
        for label in dict.fromkeys(new_labels.tolist()):
            (before, past), (after, future) = (
                _in_order(table[time], labels == label, values)
                for table, labels, values in ((old, old_labels, post[name]), (new, new_labels, draws))
            )
            if not before.size or after[0] <= before[-1]:
                raise InputError(f"The new rows must come after the last fitted {time}{label}.")
            if back:
                past, future = (back.undo(ex.Constant(values)).value for values in (past, future))
            times = _as_typed(old[time], np.append(before, after))
            found.append(Series((back.column if back else name) + label, times, past, future, time))
    return found


def _as_typed(column: Column, times: Array) -> Array:
    """Dates or whole numbers, if that is what they are."""
    if column.notation.unit == dates.UNIT:
        seconds = np.rint(times * 86400).astype("datetime64[s]")
        return np.rint(times).astype("datetime64[D]") if not np.nansum(column.numbers() % 1) else seconds
    return times if (times % 1).any() else times.astype(int)


def _clock(source: FormulaModel) -> tuple[str, list[str]]:
    """The column of times, and those that tell the series apart."""
    stated = [its.statement for its in source.responses]
    terms = [term for its in stated for term in (residuals.of(its), *its.special_terms)]
    timed = [term for term in terms if isinstance(term, Timing)]
    times = [term.time.text for term in timed if isinstance(term.time, Name)]
    if not times or source.encoding.is_factor.get(times[0]):
        raise InputError(
            "A forecast continues a time series, but the formula has none. It needs a term such as "
            "ar(time) or rw(time), where time is a column of numbers or dates."
        )
    return times[0], columns(*(tree for term in timed for tree in term.group))


def _labels(rows: Dataset, groups: Sequence[str], time: str) -> Array:
    """For each row, what follows the name of its series."""
    labels = np.full(rows[time].shape, "", object)
    for name in groups:
        levels, codes = rows[name].levels()
        labels += np.array([f", {name} = {level}" for level in levels], object)[codes]
    return labels


def _in_order(column: Column, chosen: Array, draws: Array) -> tuple[Array, Array]:
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(column.numbers()[rows], kind="stable")]
    return column.numbers()[rows], draws[:, rows]


def _next_rows(post: FittedModel, source: FormulaModel, old: Dataset, steps: Any) -> Dataset:
    """The last row of each series, at each later time."""
    if not (isinstance(steps, numbers.Integral) and int(steps) >= 1):
        raise InputError(f"ahead is {steps!r}, but must be a whole number, at least 1, or the new rows.")
    time, groups = _clock(source)
    times, codes = old[time].numbers(), np.unique(_labels(old, groups, time), return_inverse=True)[1]
    order = np.lexsort((times, codes))
    lasts = order[np.append(np.diff(codes[order]) > 0, True)]
    limits.STORED.check(int(steps) * len(lasts) * post.draws, f"{post.draws:,} draws of {steps} steps")
    needed = (
        name for its in source.responses for name in its.for_new_rows(old, "continued").statement.inputs
    )
    inputs = [name for name in dict.fromkeys(needed) if name != time]
    if varying := [name for name in inputs if _varies(old[name], lasts[codes])]:
        raise InputError(f"A forecast needs the future {listing(varying)}. Give the new rows as ahead=.")
    step = clock.learn(source.frame(post.model.data), Name(time), codes)["step"]
    later = (times[lasts, None] + step * np.arange(1, int(steps) + 1)).ravel()
    kept = [old[name].take_rows(np.repeat(lasts, int(steps))) for name in inputs]
    return Dataset([*kept, load({time: _as_typed(old[time], later)})[time]])


def _varies(column: Column, partners: Array) -> bool:
    codes = column.levels()[1]
    return bool((codes != codes[partners]).any())
