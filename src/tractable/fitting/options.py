"""The checks of `fit`'s options."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any

from tractable import limits
from tractable.errors import InputError, suggestion
from tractable.methods import (
    METHODS,
    Goal,
    Method,
)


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
