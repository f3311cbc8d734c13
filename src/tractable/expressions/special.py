"""Special and trigonometric functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tractable.expressions import algebra, intervals
from tractable.expressions.algebra import Function, exp, expm1, log, log_normal_density, square, weigh
from tractable.expressions.backends import Backend, Kernel
from tractable.expressions.intervals import REAL, Interval, when_finite, when_positive
from tractable.expressions.node import Node, Operand
from tractable.expressions.simplification import is_exponential

_STIRLING_FROM = 1e4
_SAFE_EXPONENT = 300.0  # exp of this, and its square, neither overflow nor underflow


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

_bessel_ratio = Function(
    "bessel_ratio",
    lambda b: lambda x: b.special.i1e(x) / b.special.i0e(x),
    lambda out, x: (1 - out / x - square(out),),
    when_finite(Interval(-1, 1)),
    work=30,
)
log_i0e = Function(
    "log_i0e",
    lambda b: lambda x: b.xp.log(b.special.i0e(x)),
    lambda out, x: (_bessel_ratio(x) - 1,),
    when_finite(Interval(-intervals.HUGE, 0)),
    work=20,
)
"""`log I0(x) - x` for a positive x, where I0 is the modified Bessel function."""


def _may_underflow(x: Node) -> bool:
    """Whether `x` may round to zero while its logarithm stays exact."""
    return not x.fixed and x.bounds.low == intervals.TINY and log(x).detail is not log


@gammaln.simplify
def _(x: Node) -> Node | None:
    return gammaln(x + 1) - log(x) if _may_underflow(x) else None


def _difference_kernel(name: str, series: Kernel) -> Callable[[Backend], Kernel]:
    """`f(a + k) - f(a)` for a function of the library, by its asymptotic series where that would cancel."""

    def kernel(backend: Backend) -> Kernel:
        xp, function = backend.xp, getattr(backend.special, name)

        def run(a: Any, k: Any) -> Any:
            direct = function(a + k) - function(a)
            large = xp.minimum(a, a + k) > _STIRLING_FROM
            if backend.is_numpy and not large.any():
                return direct
            return xp.where(large, series(xp, a, k), direct)

        return run

    return kernel


def _rising_bounds(a: Interval, k: Interval) -> Interval:
    return when_positive(REAL)(a, k) if k.low >= 0 else intervals.ANYTHING


_digamma_rise = Function(
    "digamma_rise",
    _difference_kernel(
        "digamma", lambda xp, a, k: xp.log1p(k / a) + k / a / (a + k) * (0.5 + (1 / a + 1 / (a + k)) / 12)
    ),
    lambda out, a, k: (polygamma(1, a + k) - polygamma(1, a), polygamma(1, a + k)),
    _rising_bounds,
    work=30,
)
log_rising = Function(
    "log_rising",
    _difference_kernel(
        "gammaln",
        lambda xp, a, k: (a + k - 0.5) * xp.log1p(k / a) + k * (xp.log(a) - 1) + (1 / (a + k) - 1 / a) / 12,
    ),
    lambda out, a, k: (_digamma_rise(a, k), digamma(a + k)),
    _rising_bounds,
    work=20,
)
"""`gammaln(a + k) - gammaln(a)`, without the cancellation that a huge `a` brings."""


@log_rising.simplify
def _(a: Node, k: Node) -> Node | None:
    """Where `a` is too small or too large to compute, the result is linear in its logarithm."""
    if k.fixed and not k.value.any():  # the rows of a zero-inflated count that are zero
        return k
    if not (is_exponential(a) or _may_underflow(a)):
        return None
    t = log(a)
    if t.detail is algebra.minimum and t.args[0].detail is algebra.maximum:  # already held in range
        return None
    held = algebra.minimum(algebra.maximum(t, -_SAFE_EXPONENT), _SAFE_EXPONENT)
    below, above = algebra.minimum(t - held, 0), algebra.maximum(t - held, 0)
    return log_rising(exp(held), k) + algebra.where(k > 0, below, 0) + k * above


def _log_beta_kernel(backend: Backend) -> Kernel:
    xp, rising = backend.xp, log_rising.kernel(backend)
    return lambda a, b: backend.special.gammaln(xp.minimum(a, b)) - rising(xp.maximum(a, b), xp.minimum(a, b))


log_beta = Function(
    "log_beta",
    _log_beta_kernel,
    lambda out, a, b: (-_digamma_rise(a, b), -_digamma_rise(b, a)),
    lambda a, b: when_positive(REAL)(a, b) if b.low > 0 else intervals.ANYTHING,
    work=40,
)


@log_beta.simplify
def _(a: Node, b: Node) -> Node | None:
    if not (_may_underflow(a) or _may_underflow(b)):
        return None
    return log_beta(a + 1, b + 1) + algebra.log1p(a + b) + algebra.logaddexp(-log(a), -log(b))


def _log_inverse_cloglog_kernel(backend: Backend) -> Kernel:
    xp = backend.xp
    return lambda t: xp.where(t < -_SAFE_EXPONENT, t, algebra.log1mexp.kernel(backend)(-xp.exp(t)))


log_inverse_cloglog = Function(
    "log_inverse_cloglog",
    _log_inverse_cloglog_kernel,
    lambda out, t: (exp(t - out - exp(t)),),
    when_finite(Interval(-intervals.HUGE, 0)),
    work=14,
)
"""`log(1 - exp(-exp(t)))`: the log probability of an event, given the log of its cumulative hazard."""


@algebra.log1mexp.simplify
def _(x: Node) -> Node | None:
    return log_inverse_cloglog(log(-x)) if is_exponential(-x) else None


def _log1p_square_kernel(backend: Backend) -> Kernel:
    xp, softplus = backend.xp, algebra.softplus.kernel(backend)

    def run(x: Any, t: Any) -> Any:
        if backend.is_numpy and (np.abs(t) < _SAFE_EXPONENT).all():
            direct = np.log1p(x * x * np.exp(t))
            if np.isfinite(direct).all():
                return direct
        return softplus(2 * xp.log(xp.abs(x)) + t)

    return run


log1p_square = Function(
    "log1p_square",
    _log1p_square_kernel,
    lambda out, x, t: (weigh(2 * x, exp(t - out)), -expm1(-out)),
    when_finite(intervals.NONNEGATIVE),
    work=4,
)
"""`log(1 + x**2 * exp(t))`, even where the product overflows: the heart of Student's t."""


@log1p_square.simplify
def _(x: Node, t: Node) -> Node | None:
    return algebra.softplus(2 * log(x) + t) if is_exponential(x) else None


def capped(x: Node) -> Node:
    """A positive parameter, held where a density has long since reached its limit, so it cannot overflow."""
    if x.bounds.high < intervals.HUGE:
        return x
    return exp(algebra.minimum(log(x), _SAFE_EXPONENT))
