"""Differential equations, with a system for each subject and doses at given times."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable import limits, native
from tractable.distributions.base import Distribution
from tractable.errors import InputError
from tractable.expressions import Array, Node, Shape, Symbol, algebra, intervals
from tractable.expressions.ode import (
    TIGHTEST,
    Accuracy,
    CoupledError,
    Solution,
    System,
    as_one_system,
    by_subject,
)
from tractable.frontends.python.expression import Expression, column_of
from tractable.frontends.python.labels import Labels, shared
from tractable.frontends.python.value import Value, values_in
from tractable.graph import Naming, listing, names
from tractable.thresholds import ODE_STEPS

_COLUMNS = ("amounts", "times", "duration", "into", "per")
_LOOSEST = 1e-2
_CHECKED, _UNCHECKED = Accuracy(1e-6, ODE_STEPS[1]), Accuracy(1e-9, ODE_STEPS[2])
"""A fit checks, and improves, only a solve that depends on its variables."""


@dataclass(frozen=True, eq=False)
class Doses:
    """Amounts that are added to the state `into` at given times, or at an even rate over a `duration`.

    `per` gives the subject of each dose. Without it, every subject gets them all.
    An amount that is zero or missing is no dose, so the columns may be those of the observations.
    """

    times: Any
    amounts: Any
    _: KW_ONLY
    into: Any = 0
    duration: Any = 0
    per: Any = None


class _Events(NamedTuple):
    """One element for each dose of each subject."""

    subjects: Array
    starts: Array
    ends: Array
    states: Array
    amounts: Node


def ode(
    rates: Callable[[Any, Any], Any],
    initial: Any,
    times: Any,
    start: Any = 0,
    *,
    per: Any = None,
    doses: Doses | Sequence[Doses] = (),
    tolerance: float | None = None,
) -> Any:
    """Solves `dy/dt = rates(t, y)` from `y = initial` at `start`. The result has a row for each time.

    With `per`, which gives the subject of each time, every state holds a value for each subject.
    """
    if not callable(rates):
        raise InputError("The first argument of ode must be a function, rates(t, y).")
    if not (tolerance is None or (isinstance(tolerance, numbers.Real) and TIGHTEST <= tolerance <= _LOOSEST)):
        raise InputError(f"tolerance is {tolerance!r}, but must be from {TIGHTEST:g} to {_LOOSEST:g}.")
    labels = None if per is None else Labels.of(column_of(per))
    first, wanted = _initial_state(initial, labels), _known(times, "times")
    if wanted.ndim > 1 or not wanted.size:
        raise InputError(f"times has shape {wanted.shape}, but must be one or more times in a row.")
    if labels is not None and labels.codes.shape != wanted.shape:
        raise InputError(f"per has {len(labels.codes)} rows, but times has {wanted.size}.")
    time, state = Symbol("t"), Symbol("y", first.shape, intervals.ANYTHING)
    returned = rates(Expression(time, name="t"), Expression(state, labels, "y"))
    system, unknowns, knowns, places = _separated(_rates(returned, first.shape, labels), time, state, labels)
    size, count = places.shape
    limits.ODE_STATES.check(size, "One system of ode")
    starts = _starts(start, labels, count)
    events = _events(doses, labels, places)
    subjects = np.arange(count)[None] if labels is None else labels.codes[:, None]
    asked = np.broadcast_to(wanted.reshape(-1, 1), (wanted.size, subjects.shape[1]))
    schedule = _Schedule(starts, np.broadcast_to(subjects, asked.shape), asked, events)
    jumps = schedule.jumps(ex.take(first, places.T))
    unknowns, knowns = (ex.broadcast(x[:, None], (*jumps.shape[:2], x.shape[1])) for x in (unknowns, knowns))
    if (infused := np.unique(events.states[events.ends > events.starts])).size:
        inflows = schedule.inflows(infused)
        system = system.with_inflow(infused, is_random=not inflows.fixed)
        if inflows.fixed:
            knowns = ex.concatenate([knowns, inflows], -1)
        else:
            unknowns = ex.concatenate([unknowns, inflows], -1)
    accuracy = _UNCHECKED if jumps.fixed and unknowns.fixed else _CHECKED
    accuracy = accuracy._replace(tolerance=tolerance or accuracy.tolerance)
    solution = Solution.of(
        system, ex.as_node(schedule.times), jumps, unknowns, knowns, accuracy, native.subroutine
    )
    index = ex.positions(solution.shape)[schedule.subjects, schedule.intervals, :-1]
    if labels is None:
        index = index.swapaxes(1, 2).reshape(wanted.size, -1)[:, np.argsort(places, axis=None)]
    result = ex.take(solution, index.reshape(wanted.shape + first.shape[: first.ndim - (per is not None)]))
    if result.fixed and (lost := ~np.isfinite(result.value.reshape(wanted.size, -1)).all(1)).any():
        raise InputError(
            f"ode cannot reach time {wanted.ravel()[lost].min():g}: the solution or its rates are not finite "
            f"before then, or it needs over {accuracy.steps:,} steps."
        )
    is_plain = result.fixed and not values_in([initial, times, start, per])
    return np.array(result.value)[()] if is_plain else Expression(result)


def _known(values: Any, name: str) -> Array:
    node = ex.numeric(values)
    if not node.fixed:
        raise InputError(
            f"In ode, {name} must be known, but depends on {listing(names(node.symbols))}. "
            "Write an unknown delay as a further state, or an unknown speed as a factor of the rates."
        )
    if (wrong := ~np.isfinite(node.value)).any():
        element = Naming(name, node.shape).element(place := int(np.argmax(wrong)))
        raise InputError(f"In ode, {element} is {node.value.flat[place]:g}, but must be a finite number.")
    return node.value


def _for_each_subject(value: Any, name: str, labels: Labels) -> Node:
    node = ex.numeric(value)
    if node.shape not in ((), (len(labels),)):
        raise InputError(
            f"In ode, {name} has shape {node.shape}, but must be one number or one for each {labels.column}. "
            f"For a column of the data, write x.per({labels.column})."
        )
    own = value.labels if isinstance(value, Value) else None
    shared([("y", labels), *([(name, own)] if own else [])], [] if own else [(name, node)])
    return ex.broadcast(node, (len(labels),))


def _initial_state(initial: Any, labels: Labels | None) -> Node:
    """With subjects, they run along the last axis."""
    first = ex.numeric(initial) if labels is None or not isinstance(initial, list | tuple) else None
    if labels is not None and first is not None and first.shape in ((), (len(labels),)):
        first = _for_each_subject(initial, "initial", labels)
    elif labels is not None and len(initial):
        first = ex.stack([_for_each_subject(x, f"initial[{k}]", labels) for k, x in enumerate(initial)])
    if first is None or not first.size:
        raise InputError("ode needs at least one state, but initial is empty.")
    if first.fixed:
        _known(first, "initial")
    return first


def _rates(returned: Any, shape: tuple[int, ...], labels: Labels | None) -> Node:
    advice = "" if labels else " For a system for each subject, give per=."
    if returned is None or isinstance(returned, Distribution):
        raise InputError("rates(t, y) must return the derivatives of y. Declare any variable outside it.")
    try:
        node = ex.numeric(returned)
    except ValueError:
        raise InputError(f"The derivatives that rates(t, y) returns differ in shape.{advice}") from None
    if node.size == 1 and np.prod(shape) == 1:
        return ex.reshape(node, shape)
    if labels is not None and node.shape == shape[:-1]:  # the same for all subjects
        return ex.broadcast(node[..., None], shape)
    if node.shape != shape:
        raise InputError(f"rates(t, y) must return the shape of y, {shape}, but gives {node.shape}.{advice}")
    return node


def _separated(
    rates: Node, time: Symbol, state: Symbol, labels: Labels | None
) -> tuple[System, Node, Node, Array]:
    """As `by_subject`, with the places. Rows or columns that never meet are solved apart, even unlabelled."""
    places = ex.positions(state.shape)
    layouts = [places.reshape(-1, state.shape[-1])] if labels is not None or state.ndim > 1 else []
    layouts += [places.reshape(state.shape[0], -1).T] if labels is None and state.ndim > 0 else []
    for layout in layouts:
        with contextlib.suppress(CoupledError):
            return *by_subject(rates, time, state, layout), layout
    if labels is not None:
        raise InputError(
            f"With per=, the rates of each {labels.column} may read only its own states, through arithmetic, "
            "sums and products. For one system of them all, leave per= out."
        )
    return *as_one_system(rates, time, state), places.reshape(-1, 1)


def _starts(start: Any, labels: Labels | None, count: int) -> Array:
    starts = _known(start if labels is None else _for_each_subject(start, "start", labels), "start")
    if labels is None and starts.size != 1:
        raise InputError(f"start has shape {starts.shape}, but must be one number.")
    return np.broadcast_to(starts.ravel(), count)


def _events(doses: Doses | Sequence[Doses], labels: Labels | None, places: Array) -> _Events:
    given: list[Any] = list(doses) if isinstance(doses, list | tuple) else [doses]
    if not all(isinstance(each, Doses) for each in given):
        raise InputError("doses must be tr.Doses(times, amounts), or a list of those.")
    parts = [_events_of(each, labels, places) for each in given or [Doses([], [])]]
    subjects, starts, ends, states = (np.concatenate([part[k] for part in parts]) for k in range(4))
    return _Events(subjects, starts, ends, states, ex.join([part.amounts for part in parts]))


def _events_of(doses: Doses, labels: Labels | None, places: Array) -> _Events:
    if labels is None and doses.per is not None:
        raise InputError("These doses have per=, so ode needs per= too.")
    columns = [*map(ex.numeric, (doses.amounts, doses.times, doses.duration, doses.into)), ex.as_node(0)]
    if labels is not None and doses.per is not None:
        columns[-1] = ex.as_node(labels.places(column_of(doses.per).categories(), "The per= of ode"))
    elif labels is not None:
        if isinstance(doses.amounts, Value) and doses.amounts.labels is not None:
            columns[0] = _for_each_subject(doses.amounts, "amounts", labels)[:, None]
        columns[-1] = ex.as_node(np.arange(len(labels))[:, None])
    try:
        shape = ex.common_shape(*(column.shape for column in columns))
    except ValueError:
        shapes = ", ".join(f"{name} {x.shape}" for name, x in zip(_COLUMNS, columns) if x.shape)
        raise InputError(f"The columns of Doses must have one length, but have shapes {shapes}.") from None
    rows = np.flatnonzero(np.broadcast_to(_is_given(columns[0]), shape))
    amounts, *others = (_in_rows(column, shape, rows) for column in columns)
    times, durations, into, subjects = (
        _known(x, f"the doses' {name}") for x, name in zip(others, _COLUMNS[1:])
    )
    size = places.size if labels is None else len(places)
    if (wrong := ~np.isin(into, np.arange(size))).any():
        raise InputError(f"into is {into[wrong][0]:g}, but must be a state's position, from 0 to {size - 1}.")
    if (durations < 0).any():
        raise InputError(f"A dose has duration {durations.min():g}, but none can be negative.")
    states, subjects = into.astype(int), subjects.astype(int)
    if labels is None:
        states, subjects = np.divmod(np.argsort(places, axis=None)[states], places.shape[1])
    return _Events(subjects, times, times + durations, states, amounts)


def _in_rows(column: Node, shape: Shape, rows: Array) -> Node:
    """It does not read the other rows, where the data may be missing."""
    read, index = np.unique(
        np.broadcast_to(ex.positions(column.shape), shape).flat[rows], return_inverse=True
    )
    return ex.take(ex.restrict(column, read), index)


def _is_given(amounts: Node) -> Array:
    """False where the data make an amount zero or missing, whatever unknown factor it has."""
    if amounts.fixed:
        return np.asarray(np.nan_to_num(amounts.value) != 0)
    if amounts.detail is algebra.multiply or amounts.detail is algebra.divide:
        return np.asarray(_is_given(amounts.args[0]) & _is_given(amounts.args[1]))
    return np.asarray(True)


class _Schedule:
    """The times at which each subject's solver stops. The first interval is empty, and sets the state."""

    def __init__(self, starts: Array, subjects: Array, times: Array, doses: _Events) -> None:
        for name, owners, when in (("A time", subjects, times), ("A dose's time", *doses[:2])):
            if (early := when < starts[owners]).any():
                raise InputError(
                    f"{name} is {when[early][0]:g}, which is before start, {starts[owners][early][0]:g}."
                )
        count, self.subjects, self._doses = len(starts), subjects, doses
        last = starts.copy()
        np.maximum.at(last, subjects, times)
        owners = np.concatenate([np.arange(count), subjects.ravel(), doses.subjects, doses.subjects])
        stops = np.minimum(np.concatenate([starts, times.ravel(), doses.starts, doses.ends]), last[owners])
        distinct, places = np.unique(np.column_stack([owners, stops]), axis=0, return_inverse=True)
        firsts = np.searchsorted(distinct[:, 0], np.arange(count))
        ending = places.ravel() - firsts[owners]  # the interval that ends at each stop
        self.times = np.repeat(last[:, None], ending.max() + 2, axis=1)
        self.times[:, 0], self.times[owners, ending + 1] = starts, stops
        _, asked, self._from, self._to = np.split(ending, np.cumsum([count, times.size, len(doses.starts)]))
        self.intervals = asked.reshape(times.shape)

    def jumps(self, initial: Node) -> Node:
        """A dose comes after an observation at the same time."""
        doses, shape = self._doses, (len(self.times), self.times.shape[1] - 1, initial.shape[1])
        at_once = np.flatnonzero((doses.ends == doses.starts) & (self._from + 1 < shape[1]))
        places = ex.positions(shape)
        dosed = places[doses.subjects[at_once], self._from[at_once] + 1, doses.states[at_once]]
        amounts = ex.join([initial, ex.take(doses.amounts, at_once)])
        return ex.scatter_add(amounts, np.append(places[:, 0], dosed), shape, may_be_dense=False)

    def inflows(self, states: Array) -> Node:
        """Into each of these states, in each interval."""
        doses, shape = self._doses, (len(self.times), self.times.shape[1] - 1, len(states))
        counts = self._to - self._from
        if not (dose := np.repeat(np.arange(len(counts)), counts)).size:
            return ex.as_node(np.zeros(shape))
        interval = self._from[dose] + 1 + np.arange(len(dose)) - (np.cumsum(counts) - counts)[dose]
        places = ex.positions(shape)[doses.subjects[dose], interval, states.searchsorted(doses.states[dose])]
        rates = ex.take(doses.amounts, dose) / (doses.ends - doses.starts)[dose]
        return ex.scatter_add(rates, places, shape, may_be_dense=False)
