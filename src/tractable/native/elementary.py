"""Vector exponentials and logarithms, which LLVM lacks (Muller 2016, Elementary Functions, chapter 11).

Each splits its argument into a power of two and a small remainder, for which a Taylor series serves. No lane
takes a branch, and subnormal numbers, infinities and NaN come out as they do in NumPy.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tractable.native.ir import FLOATS, WORDS, Value, code_of, routine

# The leading part has 32 bits, so its product with any exponent is exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the last bits
_SMALLEST_NORMAL = 2.0**-1022
_MANTISSA, _ONE, _ROOT_HALF = 2**52 - 1, 0x3FF0000000000000, 0x3FE6A09E667F3BCD


def multiply_add(a: Any, b: Any, c: Any) -> Value:
    return code_of(a, b, c).intrinsic("fmuladd", a, b, c)


def polynomial(x: Value, coefficients: Sequence[Any]) -> Value:
    """Lowest power first. Estrin's scheme, whose steps do not wait for each other as Horner's do."""
    if len(coefficients) == 1:
        return x.code.typed(coefficients[0], FLOATS)
    pairs: list[Any] = [multiply_add(x, b, a) for a, b in zip(coefficients[::2], coefficients[1::2])]
    pairs += coefficients[2 * len(pairs) :]
    return polynomial(x * x, pairs) if len(pairs) > 1 else pairs[0]


def _power_of_two(rounded: Value) -> Value:
    """Of the whole number that was added to `_ROUNDER`."""
    return ((rounded.reinterpreted(WORDS) << 52) + _ONE).reinterpreted(FLOATS)


def _exponential(x: Value) -> tuple[Value, Value, Value]:
    """`(e, a, b)` such that `exp(x) = (1 + e) a b`. One power of two could not span the whole range."""
    x = (x > 710).choose(710, (x < -746).choose(-746, x))
    exponent = multiply_add(x, 1 / math.log(2), _ROUNDER) - _ROUNDER
    rest = multiply_add(exponent, -_LOG_2_LOW, multiply_add(exponent, -_LOG_2_HIGH, x))
    series = polynomial(rest, [1 / math.factorial(n) for n in range(2, 14)])
    half = multiply_add(exponent, 0.5, _ROUNDER)
    other = exponent - (half - _ROUNDER) + _ROUNDER
    return multiply_add(rest * rest, series, rest), _power_of_two(half), _power_of_two(other)


@routine(FLOATS)
def exp(x: Value) -> Value:
    excess, first, second = _exponential(x)
    return multiply_add(excess, first, first) * second


@routine(FLOATS)
def expm1(x: Value) -> Value:
    excess, first, second = _exponential(x)
    scale = first * second
    large = multiply_add(excess, first, first) * second
    return (x > 40).choose(large, (x == 0).choose(x, multiply_add(excess, scale, scale - 1)))


def _near_one(f: Value, small: Value) -> Value:
    """`small + log(1 + f)`, by `2 atanh(s) = f - s (f - 2 s**2 / 3 - ...)`, in which the exact f leads."""
    s = f / (f + 2)
    series = s * s * polynomial(s * s, [2 / n for n in range(3, 23, 2)])
    return f + multiply_add(s, series - f, small)


def _logarithm(x: Value, correction: Value | None = None) -> Value:
    is_tiny = x < _SMALLEST_NORMAL
    bits = is_tiny.choose(x * 2.0**54, x).reinterpreted(WORDS) + (_ONE - _ROOT_HALF)
    biased = ((bits >> 52) | 0x4330000000000000).reinterpreted(FLOATS)
    exponent = biased - is_tiny.choose(2.0**52 + 1023 + 54, 2.0**52 + 1023)
    f = ((bits & _MANTISSA) + _ROOT_HALF).reinterpreted(FLOATS) - 1
    small = exponent * _LOG_2_LOW if correction is None else multiply_add(exponent, _LOG_2_LOW, correction)
    result = multiply_add(exponent, _LOG_2_HIGH, _near_one(f, small))
    return (x > 0).choose((x < math.inf).choose(result, x), (x == 0).choose(-math.inf, math.nan))


@routine(FLOATS)
def log(x: Value) -> Value:
    return _logarithm(x)


@routine(FLOATS)
def log1p(x: Value) -> Value:
    rounded = x + 1
    return (rounded == 1).choose(x, _logarithm(rounded, (x - (rounded - 1)) / rounded))


@routine(FLOATS)
def log1p_of_fraction(x: Value) -> Value:
    is_large = x > math.sqrt(2) - 1
    return _near_one(is_large.choose(multiply_add(x, 0.5, -0.5), x), is_large.choose(math.log(2), 0))
