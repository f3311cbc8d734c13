"""Logarithms of the incomplete gamma and beta functions and their kin, which never underflow.

The point at which to cut is given as a log or a logit, so that it cannot underflow either. SciPy's value
is used where it is good. Elsewhere, and always in compiled code, the tail that lies away from the mean
comes from a continued fraction: DiDonato and Morris's for the beta function, whose limits serve the gamma
function.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tractable.expressions.algebra import (
    Function,
    exp,
    log,
    log1mexp,
    log_ndtr,
    log_normal_density,
    logaddexp,
    softplus,
    square,
)
from tractable.expressions.backends import NUMPY, Backend, Kernel
from tractable.expressions.node import Node
from tractable.expressions.special import gammaln, log1p_square, log_beta, log_rising

_LOG_SMALLEST = math.log(1e-280)
_MOST_TERMS = 20_000  # at the mean, about the square root of the shape is needed
_RELATIVE_STEP = 1e-4


def _log_fraction(backend: Backend, first: Any, terms: Callable[[Any], tuple[Any, Any]]) -> Any:
    """The log of `first + a1 / (b1 + a2 / (b2 + ...))`, where `terms(n)` is `(an, bn)`, by Lentz's method."""
    xp = backend.xp

    def unfinished(state: tuple[Any, ...]) -> Any:
        return (state[0] < _MOST_TERMS) & (xp.abs(state[-1] - 1) > 1e-15)

    def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
        n, value, c, d, change = state
        a, b = terms(n)
        c, d = b + a / c, 1 / (b + a * d)
        change = xp.where(xp.abs(change - 1) > 1e-15, c * d, 1.0)
        return n + 1, value * change, c, d, change

    start = (1.0, first, first, xp.zeros_like(first), xp.zeros_like(first))
    return xp.log(backend.while_loop(unfinished, advance, start)[1])


def _gamma_by_fraction(backend: Backend, a: Any, log_x: Any, upper: bool) -> Any:
    xp = backend.xp
    a, x = xp.where(a > 0, a, xp.nan), xp.exp(xp.minimum(log_x, 709.0))
    below = x < a + 1

    def terms(n: Any) -> tuple[Any, Any]:
        ratio = x / (a + 2 * n - 1)
        return (
            n * xp.where(below, (a + (n - 1)) * ratio * ratio, a - n),
            xp.where(
                below, n + n * ratio + (a + n) / (a + 2 * n + 1) * (a - x + 1 + 2 * n), x - a + 1 + 2 * n
            ),
        )

    fraction = _log_fraction(backend, xp.where(below, a / (a + 1) * (a - x + 1), x - a + 1), terms)
    tail = xp.where(log_x > 709, -xp.inf, a * log_x - x - backend.special.gammaln(a) - fraction)
    return xp.where(below == upper, log1mexp.kernel(backend)(tail), tail)


def _beta_by_fraction(backend: Backend, a: Any, b: Any, logit: Any) -> Any:
    xp, plus = backend.xp, softplus.kernel(backend)
    below = logit < xp.log((a + 1) / (b + 1))
    a, b, logit = xp.where(below, a, b), xp.where(below, b, a), xp.where(below, logit, -logit)
    log_x, log_y = xp.where((a > 0) & (b > 0), -plus(-logit), xp.nan), -plus(logit)
    x, y = xp.exp(log_x), xp.exp(log_y)
    gap = a * y - b * x + 1

    def terms(n: Any) -> tuple[Any, Any]:
        ratio = x / (a + 2 * n - 1)
        return (
            n * ((a + (n - 1)) * ratio) * ((a + b + (n - 1)) * ratio) * (b - n),
            n + n * (b - n) * ratio + (a + n) / (a + 2 * n + 1) * (gap + n * (1 + y)),
        )

    fraction = _log_fraction(backend, a / (a + 1) * gap, terms)
    tail = a * log_x + b * log_y - log_beta.kernel(backend)(a, b) - fraction
    return xp.where(below, tail, log1mexp.kernel(backend)(tail))


def _patched(library: Kernel, by_fraction: Kernel, largest_cut: float) -> Callable[[Backend], Kernel]:
    """The kernel that takes the library's value unless it, or the cut (the last argument), is extreme."""

    def run(*arguments: Any) -> Any:
        result = np.asarray(np.log(library(*arguments)))
        far = (result < _LOG_SMALLEST) | (arguments[-1] < _LOG_SMALLEST) | (arguments[-1] > largest_cut)
        if far.any():
            result[far] = by_fraction(NUMPY, *(x[far] for x in np.broadcast_arrays(*arguments)))
        return result

    return lambda backend: run if backend.is_numpy else lambda *arguments: by_fraction(backend, *arguments)


def _by_shape(out: Node, position: int) -> Node | None:
    """The slope by a shape argument, which has no closed form, as a central difference."""
    shape = out.args[position]
    if shape.fixed:
        return None
    # The function changes over the shape itself if that is small, and over its square root if large.
    step = _RELATIVE_STEP * shape * (1 + shape) ** -0.5 + 1e-9 * shape
    before, after = out.args[:position], out.args[position + 1 :]
    return (out.rebuild(*before, shape + step, *after) - out.rebuild(*before, shape - step, *after)) / (
        2 * step
    )


def _log_gamma_tail(name: str, upper: bool) -> Function:
    def slopes(out: Node, a: Node, log_x: Node) -> tuple[Node | None, Node]:
        hazard = exp(a * log_x - exp(log_x) - gammaln(a) - out)
        return _by_shape(out, 0), -hazard if upper else hazard

    kernel = _patched(
        lambda a, log_x: getattr(NUMPY.special, name)(a, np.exp(log_x)),
        lambda backend, a, log_x: _gamma_by_fraction(backend, a, log_x, upper),
        math.inf,
    )
    return Function(f"log_{name}", kernel, slopes, work=120)


log_gammainc = _log_gamma_tail("gammainc", upper=False)
"""`log P(a, x)`, the regularised lower function, given `a` and `log x`."""
log_gammaincc = _log_gamma_tail("gammaincc", upper=True)
"""`log Q(a, x)`, the regularised upper function, given `a` and `log x`."""

log_betainc = Function(
    "log_betainc",
    # Past a logit of 10, rounding x costs the library too many digits of 1 - x.
    _patched(lambda a, b, t: NUMPY.special.betainc(a, b, NUMPY.special.expit(t)), _beta_by_fraction, 10),
    lambda out, a, b, t: (
        _by_shape(out, 0),
        _by_shape(out, 1),
        exp(-a * softplus(-t) - b * softplus(t) - log_beta(a, b) - out),
    ),
    work=200,
)
"""`log I(x; a, b)`, given `a`, `b` and the logit of x. The upper tail is `log_betainc(b, a, -logit)`."""


def log_t_density(df: Node, deviation: Node, log_scale: Node | float = 0.0) -> Node:
    """Student's log density, `deviation` away from its centre."""
    constant = log_rising(0.5 * df, 0.5) - 0.5 * (log(df) + math.log(math.pi)) - log_scale
    return -0.5 * (df + 1) * log1p_square(deviation, -2 * log_scale - log(df)) + constant


def _log_stdtr_kernel(backend: Backend) -> Kernel:
    xp, beta = backend.xp, log_betainc.kernel(backend)

    def run(df: Any, z: Any) -> Any:
        tail = beta(df / 2, 0.5, xp.log(df) - 2 * xp.log(xp.abs(z))) - math.log(2)
        return xp.where(z < 0, tail, xp.log1p(-xp.exp(tail)))

    return run


log_stdtr = Function(
    "log_stdtr",
    _log_stdtr_kernel,
    lambda out, df, z: (_by_shape(out, 0), exp(log_t_density(df, z) - out)),
    work=220,
)
"""The log of Student's distribution function, given the degrees of freedom and the point."""


def _log_skew_ndtr_kernel(backend: Backend) -> Kernel:
    """Owen's integral of `exp(-z**2 (1 + t**2) / 2) / (pi (1 + t**2))` over `t > skew`, in positive terms."""
    xp, special = backend.xp, backend.special
    # The trapezoid rule in log(t - skew), with nodes that thin out fast towards the end point.
    first, last, step = -3.4, 27.9, 0.2

    def term(h: Any, a: Any, v: Any) -> Any:
        s = xp.exp(v - xp.exp(-v)) / (h * h * a + h + 1 / (1 + a))
        return (
            step / math.pi * (1 + xp.exp(-v)) * s * xp.exp(-h * h * s * (a + s / 2)) / (1 + (a + s) * (a + s))
        )

    def run(z: Any, skew: Any) -> Any:
        h, a = xp.abs(z), xp.abs(skew)
        if backend.is_numpy:
            total = term(h[..., None], a[..., None], np.arange(first, last, step)).sum(-1)
        else:
            _, total = backend.while_loop(
                lambda state: state[0] < last,
                lambda state: (state[0] + step, state[1] + term(h, a, state[0])),
                (first, xp.zeros_like(h * a)),
            )
        thin = xp.log(total) - 0.5 * z * z * (1 + skew * skew)
        both = math.log(2) + special.log_ndtr(-xp.abs(z))
        left = xp.where(skew < 0, both + xp.log1p(-xp.exp(thin - both)), thin)
        return logaddexp.kernel(backend)(left, xp.log(special.erf(xp.maximum(z, 0.0) / math.sqrt(2))))

    return run


log_skew_ndtr = Function(
    "log_skew_ndtr",
    _log_skew_ndtr_kernel,
    lambda out, z, skew: (
        2 * exp(log_normal_density(z) + log_ndtr(skew * z) - out),
        exp(-0.5 * square(z) * (1 + square(skew)) - out) / (-math.pi * (1 + square(skew))),
    ),
    work=1500,
)
"""The log of the skew normal distribution function, given the point and the skew."""
