"""Interval arithmetic: what can be proved about the sign and size of an expression.

TINY stands for "any positive number, however small" and HUGE for "any finite number, however large",
so an interval can say "strictly positive" and "finite". An expression that may be NaN is ANYTHING.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

TINY = 1e-300
HUGE = 1e300
BELOW_ONE = math.nextafter(1.0, 0.0)


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def finite(self) -> bool:
        return self.low > -math.inf and self.high < math.inf


ANYTHING = Interval(-math.inf, math.inf)
REAL = Interval(-HUGE, HUGE)
POSITIVE = Interval(TINY, HUGE)
NONNEGATIVE = Interval(0.0, HUGE)
UNIT = Interval(0.0, 1.0)
OPEN_UNIT = Interval(TINY, BELOW_ONE)


def _saturated(low: float, high: float) -> Interval:
    return Interval(min(max(low, -HUGE), HUGE), max(min(high, HUGE), -HUGE))


def hull(*parts: Interval) -> Interval:
    return Interval(min(part.low for part in parts), max(part.high for part in parts))


def negate(a: Interval) -> Interval:
    return Interval(-a.high, -a.low)


def add(a: Interval, b: Interval) -> Interval:
    return _saturated(a.low + b.low, a.high + b.high) if a.finite and b.finite else ANYTHING


def multiply(a: Interval, b: Interval) -> Interval:
    if not (a.finite and b.finite):
        return ANYTHING
    corners = (a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high)
    low = max(min(corners), TINY) if a.low > 0 and b.low > 0 else min(corners)
    return _saturated(low, max(low, *corners))


def absolute(a: Interval) -> Interval:
    return Interval(max(a.low, -a.high, 0.0), max(a.high, -a.low)) if a.finite else ANYTHING


def power(a: Interval, exponent: float) -> Interval:
    if exponent % 2 == 0:
        a = absolute(a)
    if not a.finite:
        return ANYTHING
    if a.low > 0:
        return exp(multiply(log(a), Interval(exponent, exponent)))
    if exponent > 0 and a.low == 0:
        return UNIT if a.high <= 1 else NONNEGATIVE
    return REAL if exponent > 0 and exponent % 1 == 0 else ANYTHING


def exp(a: Interval) -> Interval:
    if not a.finite:
        return ANYTHING
    return Interval(*(max(math.exp(end), TINY) if end < 690 else HUGE for end in a))


def log(a: Interval) -> Interval:
    if not (a.low > 0 and a.finite):
        return ANYTHING
    return Interval(math.log(a.low) if a.low > TINY else -HUGE, math.log(a.high) if a.high < HUGE else HUGE)


def when_finite(result: Interval) -> Callable[..., Interval]:
    """The rule of a function that lies in `result` for all finite arguments."""
    return lambda *arguments: result if all(argument.finite for argument in arguments) else ANYTHING


def when_positive(result: Interval) -> Callable[..., Interval]:
    """The rule of a function that lies in `result` where its first argument is positive."""
    return lambda a, *rest: when_finite(result)(a, *rest) if a.low > 0 else ANYTHING
