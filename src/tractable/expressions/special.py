"""Special and trigonometric functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tractable.expressions import intervals
from tractable.expressions.algebra import Function, exp, log_normal_density, square
from tractable.expressions.intervals import REAL, Interval, when_finite, when_positive
from tractable.expressions.node import Backend, Kernel, Node, Operand

_STIRLING_FROM = 1e4


def _from_numpy(
    name: str, slope: Callable[[Node, Node], Operand], bounds: Interval | None = None
) -> Function:
    rule = when_finite(bounds or intervals.ANYTHING)
    return Function(name, lambda b: getattr(b.xp, name), lambda out, x: (slope(out, x),), rule, work=4)


sin: Function = _from_numpy("sin", lambda out, x: cos(x), Interval(-1, 1))
cos: Function = _from_numpy("cos", lambda out, x: -sin(x), Interval(-1, 1))
tan = _from_numpy("tan", lambda out, x: 1 + square(out))
sinh: Function = _from_numpy("sinh", lambda out, x: cosh(x), REAL)
cosh: Function = _from_numpy("cosh", lambda out, x: sinh(x), Interval(1, intervals.HUGE))
tanh = _from_numpy("tanh", lambda out, x: 1 - square(out), Interval(-1, 1))
arcsin = _from_numpy("arcsin", lambda out, x: (1 - square(x)) ** -0.5)
arccos = _from_numpy("arccos", lambda out, x: -((1 - square(x)) ** -0.5))
arctan = _from_numpy("arctan", lambda out, x: 1 / (1 + square(x)), Interval(-math.pi / 2, math.pi / 2))
arcsinh = _from_numpy("arcsinh", lambda out, x: (square(x) + 1) ** -0.5, REAL)
arccosh = _from_numpy("arccosh", lambda out, x: (square(x) - 1) ** -0.5)
arctanh = _from_numpy("arctanh", lambda out, x: 1 / (1 - square(x)))

ndtri = Function("ndtri", lambda b: b.special.ndtri, lambda out, p: (exp(-log_normal_density(out)),), work=15)
polygamma: Function = Function(
    "polygamma",
    lambda b: lambda n, x: b.special.polygamma(n.astype(int), x),
    lambda out, n, x: (None, polygamma(n + 1, x)),
    work=100,
)
digamma = Function(
    "digamma", lambda b: b.special.digamma, lambda out, x: (polygamma(1, x),), when_positive(REAL), work=15
)
gammaln = Function(
    "gammaln", lambda b: b.special.gammaln, lambda out, x: (digamma(x),), when_positive(REAL), work=15
)


def _log_rising_kernel(backend: Backend) -> Kernel:
    xp, gammaln = backend.xp, backend.special.gammaln

    def run(a: Any, k: Any) -> Any:
        direct = gammaln(a + k) - gammaln(a)
        large = xp.minimum(a, a + k) > _STIRLING_FROM
        if backend.is_numpy and not large.any():
            return direct
        series = (a + k - 0.5) * xp.log1p(k / a) + k * (xp.log(a) - 1) + (1 / (a + k) - 1 / a) / 12
        return xp.where(large, series, direct)

    return run


log_rising = Function(
    "log_rising",
    _log_rising_kernel,
    lambda out, a, k: (digamma(a + k) - digamma(a), digamma(a + k)),
    lambda a, k: when_positive(REAL)(a, k) if k.low >= 0 else intervals.ANYTHING,
    work=20,
)
"""`gammaln(a + k) - gammaln(a)`, without the cancellation that a huge `a` brings."""
