"""Calls of the user's function, and what becomes of its faults.

The search for modes probes so far out that correct code overflows. A fault that may be such an artefact
gives NaN and is remembered for the audit. Any other is an InputError at once.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import math
import reprlib
import threading
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.special

from tractable import runtime
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.density.domains import Space
from tractable.frontends.density.effort import Effort
from tractable.frontends.density.region import Region

BatchAxis = Literal[0, -1]

_REMEMBERED = 200
_HOPELESS = 3000  # faults before any finite value
_LARGEST_BATCH = 512  # points; the function's own arrays may hold a row of data for each
_BATCH_ELEMENTS = 2**21
_DOMAIN_ERRORS = ("math domain error", "expected a ")  # before and since Python 3.14


class Outcome(NamedTuple):
    value: float
    """NaN after a fault."""
    fault: InputError | None
    strained: bool
    """Whether floating point ran out of range or precision on the way."""
    lines: float = 0
    """Of Python that the call ran, if they were counted; infinite if it was abandoned."""


class BlackBox:
    """The user's function, bound to its data. Only one thread calls it at a time."""

    def __init__(self, name: str, function: Callable[..., Any], data: dict[str, Any], space: Space) -> None:
        self.name, self.space = name, space
        self.function = functools.partial(function, **data)
        self.data_size = sum(np.size(values) for values in data.values())
        self.batch_axis: BatchAxis | None = None
        """Where the function takes a batch of points, if it does."""
        self.needs_batch = False
        """Whether even a single point must be passed as a batch."""
        self.suspects: collections.deque[Array] = collections.deque(maxlen=_REMEMBERED)
        """The latest points with a fault that may be an artefact."""
        self.has_varying_effort = True
        """Whether the work of a call depends on the point. Calls far from any mass are then limited."""
        self.region = Region(space)
        self._names = [symbol.name for symbol in space.symbols]
        self._faults, self._was_finite = 0, False
        self._lock = threading.RLock()

    @property
    def work(self) -> float:
        """A guess at the nanoseconds for a point: timing it would make plans irreproducible."""
        elements = self.space.point.size + self.data_size
        return (5000 if self.batch_axis is None else 100) + 10 * elements

    def __call__(self, points: Array) -> Array:
        values, is_open = np.full(len(points), -math.inf), self.space.contains(points)
        if not (self.has_varying_effort or self.space.has_scale.any()):
            values[is_open] = self._evaluated(points[is_open])
            return values
        with self._lock:
            is_safe = self.region.shares_within_reach(points) >= 1
            is_safe &= is_open & (self.region.is_near(points) | (not self.has_varying_effort))
            values[is_safe] = self._evaluated(points[is_safe])
            self.region.record(points[is_safe], values[is_safe])
            for row in np.flatnonzero(is_open & ~is_safe):
                values[row] = self._far(points[row])
        return values

    def _far(self, point: Array) -> float:
        """Approached in steps, and taken to be zero if the density has died away before it is in reach."""
        while (share := self.region.shares_within_reach(point[None])[0]) < 1:
            (step,) = self.region.towards(point, share)
            if not self.region.record(step[None], np.array([self.settle(step, self.examine(step))])):
                return -math.inf
        return self.settle(point, self.examine(point))

    def _evaluated(self, rows: Array) -> Array:
        size = min(_LARGEST_BATCH, _BATCH_ELEMENTS // (self.data_size + 1) + 1)
        with self._lock, np.errstate(all="ignore"):
            parts = [self._unchecked(rows[start : start + size]) for start in range(0, len(rows), size)]
        return self.checked(np.concatenate([np.empty(0), *parts]), rows)

    def _unchecked(self, points: Array) -> Array:
        """NaN where anything went wrong."""
        runtime.checkpoint()
        if self.batch_axis is not None:
            with contextlib.suppress(Exception):  # the loop finds the point that is to blame
                return self.in_batch(points, self.batch_axis)
        values, function, names = np.full(len(points), math.nan), self.function, self._names
        if not self.needs_batch:
            for row, arguments in enumerate(zip(*self.space.split(points))):
                runtime.checkpoint()
                try:
                    value = function(**dict(zip(names, arguments)))
                    values[row] = value if isinstance(value, float) else _number(value)
                except Exception:
                    continue
        return values

    def in_batch(self, points: Array, axis: BatchAxis) -> Array:
        parts = self.space.split(points)
        if axis:
            parts = [np.ascontiguousarray(np.moveaxis(part, 0, axis)) for part in parts]
        values = np.asarray(self.function(**dict(zip(self._names, parts))))
        return values.astype(float, casting="same_kind").reshape(len(points))

    def checked(self, values: Array, points: Array) -> Array:
        """The values of a fast path, with every NaN or plus infinity looked into by a plain call."""
        self._was_finite = self._was_finite or bool(np.isfinite(values).any())
        if (sound := values < math.inf).all():
            return values
        values = values.copy()
        for row in np.flatnonzero(~sound):
            values[row] = self.settle(points[row], self.examine(points[row]))
        return values

    def settle(self, point: Array, outcome: Outcome) -> float:
        """The value, once a fault has been raised or remembered."""
        self._was_finite = self._was_finite or math.isfinite(outcome.value)
        if outcome.fault:
            self._faults += 1
            if not outcome.strained or (self._faults > _HOPELESS and not self._was_finite):
                raise outcome.fault
            self.suspects.append(point.copy())
        return outcome.value

    def examine(self, point: Array) -> Outcome:
        """One plain call, watched."""
        runtime.checkpoint()
        if not self.space.contains(point):
            return Outcome(-math.inf, None, True)
        with self._lock:
            is_limited = self.has_varying_effort and not self.region.is_near(point[None])[0]
            effort = Effort(self.region.most_lines if is_limited else math.inf)
            outcome = self._watched(point, effort)
            has_mass = self.region.record(point[None], np.array([outcome.value]))
            self.region.record_effort(effort.lines, has_mass, effort.is_abandoned)
        runtime.checkpoint()
        return outcome._replace(lines=math.inf if effort.is_abandoned else effort.lines)

    def _watched(self, point: Array, effort: Effort) -> Outcome:
        flags: list[str] = []
        cause = None
        try:
            with np.errstate(all="call", invalid="ignore", call=lambda flag, _: flags.append(flag)):
                call = functools.partial(self._at, point)
                returned = effort.run(call) if self.has_varying_effort else call()
        except Exception as error:
            cause, what = error, f"raised {type(error).__name__}"
            advice, strained = str(error), bool(flags) or _is_numerical(error)
        else:
            value = _number(returned)
            if value < math.inf:
                return Outcome(value, None, bool(flags) or effort.is_abandoned)
            what, advice = _complaint(returned)
            strained = _is_number(returned) and (bool(flags) or self._strains_special_functions(point))
        fault = InputError(f"{self.name} {what} at {self.space.describe(point)}{': ' * bool(advice)}{advice}")
        fault.__cause__ = cause
        return Outcome(math.nan, fault, strained)

    def _at(self, point: Array) -> Any:
        parts = self.space.split(point[None])
        return self.function(**{n: x if self.needs_batch else x[0] for n, x in zip(self._names, parts)})

    def _strains_special_functions(self, point: Array) -> bool:
        """They have flags of their own, which NumPy does not see."""
        watch = scipy.special.errstate(singular="raise", underflow="raise", overflow="raise")
        try:
            with self._lock, np.errstate(all="ignore"), watch:
                self._at(point)
        except Exception as error:
            return isinstance(error, scipy.special.SpecialFunctionError)
        return False


def _is_numerical(error: Exception) -> bool:
    return isinstance(error, ArithmeticError | np.linalg.LinAlgError) or (
        isinstance(error, ValueError) and str(error).startswith(_DOMAIN_ERRORS)
    )


def _as_array(returned: Any) -> Array:
    try:
        return np.asarray(returned)
    except (TypeError, ValueError):
        return np.asarray(None)


def _is_number(returned: Any) -> bool:
    array = _as_array(returned)
    return array.size == 1 and array.dtype.kind in "fiu"


def _number(returned: Any) -> float:
    return float(np.asarray(returned).item()) if _is_number(returned) else math.nan


def _complaint(returned: Any) -> tuple[str, str]:
    if (array := _as_array(returned)).size != 1:
        return f"returned shape {array.shape}", "it must return one number for one point. Sum the terms."
    if not _is_number(returned):
        return f"returned {reprlib.repr(returned)}", "it must return a real number."
    if np.isnan(array):
        return "returned NaN", "return -inf where the density is zero, or narrow the parameter's range."
    return "returned +inf", "a log density must be finite, or -inf where the density is zero."
