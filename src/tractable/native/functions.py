"""NumPy's and SciPy's functions, for vectors of lanes.

With them as its `Backend`, the kernel of an elementwise function writes its own machine code. Rare functions
call the C library or SciPy, one lane at a time.
"""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from tractable.expressions import Backend, Node, algebra
from tractable.expressions.node import literal
from tractable.native import elementary
from tractable.native.elementary import multiply_add, polynomial
from tractable.native.ir import DOUBLE, FLOATS, MASK, Routine, Value, code_of, routine

_C_NAMES = {name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_C_NAMES |= {f"arc{name}": f"a{name}" for name in _C_NAMES}
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4 and so on
_ASYMPTOTIC_FROM = 10
_MOST_INLINED_WORK = 6
_LARGEST_MULTIPLIED_POWER = 8


def _vectors(*arguments: Any) -> list[Value]:
    code = code_of(*arguments)
    return [code.typed(x, FLOATS) for x in arguments]


def _from_c(name: str, count: int = 1) -> Routine:
    def body(*vectors: Value) -> Value:
        code = vectors[0].code
        return code.by_lane(functools.partial(code.named_call, DOUBLE, name), *vectors)

    return routine(*[FLOATS] * count)(body)


def _scipy_address(name: str) -> int:
    """Of the version for doubles, in the interface that SciPy offers to Cython."""
    from scipy.special.cython_special import __pyx_capi__ as capsules

    signature = b"double (double, int __pyx_skip_dispatch)"
    arguments = ctypes.py_object, ctypes.c_char_p
    is_valid = ctypes.PYFUNCTYPE(ctypes.c_int, *arguments)(("PyCapsule_IsValid", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, *arguments)(("PyCapsule_GetPointer", ctypes.pythonapi))
    versions = (
        capsules[key] for key in (name, f"__pyx_fuse_0{name}", f"__pyx_fuse_1{name}") if key in capsules
    )
    return int(pointer(next(x for x in versions if is_valid(x, signature)), signature))


def _from_scipy(name: str) -> Routine:
    def body(x: Value) -> Value:
        code, address = x.code, _scipy_address(name)
        return code.by_lane(lambda number: code.call(DOUBLE, address, number, code.typed(0, "i32")), x)

    return routine(FLOATS)(body)


def _unless(is_rare: Value, usual: Value, rare: Callable[[], Value]) -> Value:
    return usual.code.when(is_rare.any(), lambda: [is_rare.choose(rare(), usual)], [usual])[0]


def _rising(x: Value) -> tuple[Value, Value, Value]:
    """x raised into the asymptotic range by whole steps; the product of the values passed, and its slope."""
    is_small = x < _ASYMPTOTIC_FROM
    product, slope = x, x.code.typed(1, FLOATS)
    for step in range(1, _ASYMPTOTIC_FROM):
        product, slope = product * (x + step), multiply_add(slope, x + step, product)
    return is_small.choose(x + _ASYMPTOTIC_FROM, x), is_small.choose(product, 1), is_small.choose(slope, 0)


_sine, _tangent, _general_power = _from_c("sin"), _from_c("tan"), _from_c("pow", 2)


@routine(FLOATS)
def _gammaln(x: Value) -> Value:
    """Stirling's series, and Euler's reflection left of zero. Near its roots it is within 1e-14."""
    raised, product, _ = _rising((x < 0).choose(1 - x, x))
    inverse = 1 / raised
    series = polynomial(inverse * inverse, [b / (2 * n * (2 * n - 1)) for n, b in enumerate(_BERNOULLI, 1)])
    leading = multiply_add(raised - 0.5, elementary.log(raised) - 1, 0.5 * math.log(2 * math.pi) - 0.5)
    value = multiply_add(inverse, series, leading - elementary.log(product))
    offset = x - x.code.intrinsic("rint", x)
    return _unless(
        (x < 0) & (offset != 0),
        (x < 0).choose(math.inf, ((x == 1) | (x == 2)).choose(0, value)),
        lambda: math.log(math.pi) - elementary.log(abs(_sine(math.pi * offset))) - value,
    )


@routine(FLOATS)
def _digamma(x: Value) -> Value:
    raised, product, slope = _rising((x < 0).choose(1 - x, x))
    inverse = 1 / raised
    series = polynomial(inverse * inverse, [b / (2 * n) for n, b in enumerate(_BERNOULLI, 1)])
    value = elementary.log(raised) - inverse * multiply_add(inverse, series, 0.5) - slope / product
    offset = x - x.code.intrinsic("rint", x)
    return _unless(
        (x < 0) & (offset != 0),
        (x < 0).choose(math.nan, value),
        lambda: value - math.pi / _tangent(math.pi * offset),
    )


@routine(FLOATS, FLOATS)
def _polygamma(order: Value, x: Value) -> Value:
    """For an order of 1 or more: Hurwitz's zeta function, by the Euler-Maclaurin formula."""
    exponent, x = order + 1, (x < -1e6).choose(math.nan, x)

    def step(total: Value, x: Value) -> tuple[Value, Value]:
        is_low = x < 2 * _ASYMPTOTIC_FROM
        return total + is_low.choose(_general_power(x, -exponent), 0), is_low.choose(x + 1, x)

    total, x = _while_loop(lambda s: s[1] < 2 * _ASYMPTOTIC_FROM, lambda s: step(*s), (0.0, x))
    series, term = 1 / order + 0.5 / x, exponent / (2 * x * x)
    for n, bernoulli in enumerate(_BERNOULLI, 1):
        series += bernoulli * term
        term *= (exponent + (2 * n - 1)) * (exponent + 2 * n) / ((2 * n + 1) * (2 * n + 2) * x * x)
    factorial = x.code.intrinsic("rint", elementary.exp(_gammaln(exponent)))
    return _general_power(-1.0, exponent) * factorial * (total + series * _general_power(x, -order))


def _while_loop(
    unfinished: Callable[[Any], Value], advance: Callable[[Any], Sequence[Value]], state: Sequence[Any]
) -> list[Value]:
    first = _vectors(*state)

    def step(*values: Value) -> tuple[Value, Sequence[Value]]:
        following = advance(values)
        return unfinished(following).any(), following

    code = first[0].code
    return code.when(unfinished(first).any(), lambda: code.repeat(first, step), first)


def maximum(a: Value, b: Value | float) -> Value:
    """NaN if either is."""
    return ((b > a) | (b != b) if isinstance(b, Value) else a < b).choose(b, a)


def _minimum(a: Value, b: Value | float) -> Value:
    return ((b < a) | (b != b) if isinstance(b, Value) else a > b).choose(b, a)


def _power(x: Value, exponent: float | Value) -> Value:
    if isinstance(exponent, Value) or abs(exponent) > _LARGEST_MULTIPLIED_POWER or (2 * exponent) % 1:
        return _general_power(x, exponent)
    if exponent < 0:
        return 1 / _power(x, -exponent)
    if exponent % 1:
        root = x.code.intrinsic("sqrt", x)
        return root if exponent < 1 else root * _power(x, exponent - 0.5)
    if exponent < 2:
        return x if exponent else x.code.typed(1, FLOATS)
    return _power(x, exponent // 2) * _power(x, exponent - exponent // 2)


def _intrinsic(name: str) -> Callable[[Value], Value]:
    return lambda x: x.code.intrinsic(name, x)


_XP = SimpleNamespace(
    **{name: getattr(elementary, name) for name in ("exp", "expm1", "log", "log1p", "log1p_of_fraction")},
    **{name: _from_c(c_name) for name, c_name in _C_NAMES.items()},
    **{name: _intrinsic(name) for name in ("floor", "ceil", "trunc", "rint")},
    nan=math.nan,
    inf=math.inf,
    abs=abs,
    power=_power,
    maximum=maximum,
    minimum=_minimum,
    fmax=lambda x, bound: (x > bound).choose(x, bound),
    sign=lambda x: (x > 0).choose(1, (x < 0).choose(-1, abs(x))),
    where=Value.choose,
    zeros_like=lambda x: x.code.typed(0, FLOATS),
    divide=lambda a, b: a / b,
    less=Value.__lt__,
    less_equal=Value.__le__,
    equal=Value.__eq__,
    not_equal=Value.__ne__,
    logical_and=Value.__and__,
    logical_or=Value.__or__,
    logical_not=Value.__invert__,
)
_SPECIAL = SimpleNamespace(
    **{name: _from_scipy(name) for name in ("ndtr", "log_ndtr", "ndtri", "erf", "i0e", "i1e")},
    gammaln=_gammaln,
    digamma=_digamma,
    polygamma=_polygamma,
)
BACKEND = Backend(_XP, _SPECIAL, _while_loop)


@functools.cache
def _shared(function: algebra.Function, count: int) -> Routine:
    return routine(*[FLOATS] * count)(function.kernel(BACKEND))


def elementwise(node: Node) -> Callable[..., Value]:
    """Writes one element of the node, given those of its arguments as numbers or masks."""
    function: algebra.Function = node.detail
    if function is algebra.power and (exponent := literal(node.args[1])) is not None:
        return lambda x, _: _power(x, exponent)
    is_long = function.work > _MOST_INLINED_WORK and not isinstance(function.kernel(BACKEND), Routine)
    compute = _shared(function, len(node.args)) if is_long else function.kernel(BACKEND)

    def write(*values: Value) -> Value:
        masks = [x if x.type == MASK else x != 0 for x in values[: function.conditions]]
        return compute(*masks, *(x.astype(float) for x in values[function.conditions :]))

    return write
