"""The NumPy and scipy.special calls that build expressions, by name."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.expressions import Node, Operand, algebra, special
from tractable.frontends import products
from tractable.frontends.python.arranging import ARRANGING, JOINING_ALONG_AXIS
from tractable.frontends.python.linear import LINEAR

Call = Callable[..., Node]


def _reduction(function: Call) -> Call:
    def reduce(operand: Operand, axis: Any = None, *, keepdims: bool = False, **options: Any) -> Node:
        x = ex.as_node(operand)
        result = function(x, axis if axis is None or np.ndim(axis) else operator.index(axis), **options)
        if keepdims:
            return ex.reshape(result, np.broadcast_to(0, x.shape).sum(axis, keepdims=True).shape)
        return result

    return reduce


def _along(function: Callable[[Node], Node], default: int | None) -> Call:
    """From a function of the last axis."""

    def apply(operand: Operand, axis: int | None = default) -> Node:
        x = ex.numeric(operand)
        if axis is None:
            return function(ex.ravel(x))
        return ex.move_axis(function(ex.move_axis(x, axis, -1)), -1, axis)

    return apply


def _where(test: Operand, a: Operand, b: Operand) -> Node:
    chosen, branches = ex.condition(test), [ex.numeric(a), ex.numeric(b)]
    inputs = (node for node in ex.walk(branches, lambda node: True) if node.fixed)
    if chosen.symbols or all(np.isfinite(node.value).all() for node in inputs):
        return ex.where(chosen, *branches)
    # What is never chosen may be missing or infinite, so it must not be computed at all.
    shape = ex.common_shape(chosen.shape, *(branch.shape for branch in branches))
    mask = np.broadcast_to(chosen.value, shape)
    places = [np.flatnonzero(mask), np.flatnonzero(~mask)]
    parts = [ex.restrict(ex.broadcast(x, shape), used) for x, used in zip(branches, places) if used.size]
    return ex.take(ex.join(parts), np.argsort(np.concatenate(places)).reshape(shape))


def _select(tests: Sequence[Operand], choices: Sequence[Operand], default: Operand = 0) -> Node:
    pairs = reversed(list(zip(tests, choices, strict=True)))
    return functools.reduce(lambda rest, pair: _where(pair[0], pair[1], rest), pairs, ex.as_node(default))


def _clip(x: Operand, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Node:
    lower, upper = min if a_min is None else a_min, max if a_max is None else a_max
    above = ex.as_node(x) if lower is None else ex.maximum(x, lower)
    return above if upper is None else ex.minimum(above, upper)


def _diff(operand: Operand, n: int = 1, axis: int = -1) -> Node:
    once = _along(lambda x: x[..., 1:] - x[..., :-1], axis)
    x = ex.as_node(operand)
    return functools.reduce(lambda x, _: once(x), range(min(n, x.shape[axis])), x)


def _cumprod(x: Node) -> Node:
    if x.bounds.low > 0:
        return ex.exp(ex.cumsum(ex.log(x)))
    return ex.move_axis(ex.scan(operator.mul, np.ones(x.shape[:-1]), [ex.move_axis(x, -1, 0)]), 0, -1)


def _diag(operand: Operand) -> Node:
    x = ex.as_node(operand)
    if x.ndim == 2:
        return ex.diagonal(x)
    limits.ELEMENTS.check(x.size**2, "The result of np.diag")
    return x * np.eye(x.size)


def _triangle(name: str) -> Call:
    return lambda x, k=0: ex.where(getattr(np, name)(np.ones(ex.as_node(x).shape[-2:]), k), x, 0)


def _dot(a: Operand, b: Operand) -> Node:
    left, right = ex.as_node(a), ex.as_node(b)
    if right.ndim > 2:
        raise ValueError("for stacks of matrices, use @ or np.einsum")
    return (products.matmul if left.ndim and right.ndim else products.times)(left, right)


def _einsum(subscripts: str, *operands: Operand) -> Node:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    words = inputs.split(",")
    if not arrow or "." in subscripts or any(len(set(word)) < len(word) for word in words):
        raise ValueError("name each axis by a letter of its own, and the result's too, as in 'ij,j->i'")
    letters = list(dict.fromkeys(output + "".join(words)))
    product = ex.as_node(1)
    for word, operand in zip(words, operands, strict=True):
        x = ex.transpose(ex.numeric(operand), [word.index(letter) for letter in letters if letter in word])
        product *= x[tuple(slice(None) if letter in word else None for letter in letters)]
    return ex.sum_over(product, range(len(output), len(letters)))


def _average(x: Operand, axis: int | None = None, weights: Operand | None = None) -> Node:
    if weights is None:
        return ex.mean_over(x, axis)
    x, weights = ex.as_node(x), ex.as_node(weights)
    if weights.shape != x.shape and axis is not None:
        x, axis = ex.move_axis(x, axis, -1), -1
    return ex.sum_over(x * weights, axis) / ex.sum_over(weights, axis)


def _first_largest(x: Node, axis: int | None) -> Node:
    x = ex.numeric(ex.ravel(x) if axis is None else ex.move_axis(x, axis, -1))
    count = x.shape[-1]
    return ex.min_over(ex.where(x >= ex.max_over(x, -1)[..., None], np.arange(count), count - 1), -1)


def _arctan2(first: Operand, second: Operand) -> Node:
    """From the smaller over the larger, so that the slope is right on both axes."""
    y, x = ex.numeric(first), ex.numeric(second)
    is_steep, half_turn = ex.absolute(y) > ex.absolute(x), ex.where(y < 0, -math.pi, math.pi)
    larger = ex.where(is_steep, y, ex.where(ex.equal(x, 0), 1, x))
    angle = special.arctan(ex.where(is_steep, -x, y) / larger)
    return angle + half_turn * ex.where(is_steep, 0.5, ex.numeric(x < 0))


def _filled(like: Operand, value: Operand) -> Node:
    return ex.broadcast(value, ex.as_node(like).shape)


_IN_ALGEBRA = """add subtract negative power absolute sign square sqrt exp expm1 log log1p
    logaddexp maximum minimum floor ceil trunc rint less less_equal equal not_equal logical_and logical_or
    logical_not expit logit ndtr log_ndtr"""
_IN_SPECIAL = "sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh gammaln ndtri"

ELEMENTWISE: dict[str, Call] = {
    **{name: getattr(algebra, name) for name in _IN_ALGEBRA.split()},
    **{name: getattr(special, name) for name in _IN_SPECIAL.split()},
    "multiply": products.times,
    "divide": products.over,
    "positive": ex.as_node,
    "fabs": ex.absolute,
    "float_power": ex.power,
    "reciprocal": lambda x: ex.power(x, -1),
    "cbrt": lambda x: ex.sign(x) * ex.absolute(x) ** (1 / 3),
    "greater": lambda a, b: algebra.less(b, a),
    "greater_equal": lambda a, b: algebra.less_equal(b, a),
    "bitwise_and": algebra.logical_and,
    "bitwise_or": algebra.logical_or,
    "invert": algebra.logical_not,
    "floor_divide": lambda a, b: ex.floor(algebra.divide(a, b)),
    "remainder": lambda a, b: ex.as_node(a) - ex.floor(algebra.divide(a, b)) * b,
    "hypot": lambda a, b: ex.sqrt(ex.square(a) + ex.square(b)),
    "arctan2": _arctan2,
    "log2": lambda x: ex.log(x) / math.log(2),
    "log10": lambda x: ex.log(x) / math.log(10),
    "exp2": lambda x: ex.power(2, x),
    "log_expit": lambda x: ex.log(ex.expit(x)),
    "erf": lambda x: 2 * ex.ndtr(math.sqrt(2) * ex.as_node(x)) - 1,
    "erfc": lambda x: 2 * ex.ndtr(-math.sqrt(2) * ex.as_node(x)),
    "psi": ex.digamma,
    "gamma": lambda x: ex.exp(ex.gammaln(algebra.add(x, 1)) - ex.log(x)),  # NaN where x is negative
    "betaln": ex.log_beta,
    "xlogy": lambda a, b: ex.weigh(a, ex.log(b)),
    "xlog1py": lambda a, b: ex.weigh(a, ex.log1p(b)),
    "round": lambda x, decimals=0: ex.rint(ex.as_node(x) * 10.0**decimals) / 10.0**decimals,
    "where": _where,
    "clip": _clip,
}

ALONG_AXIS: dict[str, Call] = {
    **JOINING_ALONG_AXIS,
    "sum": _reduction(ex.sum_over),
    "mean": _reduction(ex.mean_over),
    "var": _reduction(ex.variance_over),
    "std": _reduction(lambda x, axis, ddof=0: ex.sqrt(ex.variance_over(x, axis, ddof))),
    "prod": _reduction(ex.product_over),
    "max": _reduction(ex.max_over),
    "min": _reduction(ex.min_over),
    "argmax": _reduction(_first_largest),
    "argmin": _reduction(lambda x, axis: _first_largest(-ex.numeric(x), axis)),
    "all": _reduction(ex.all_over),
    "any": _reduction(lambda x, axis: ~ex.all_over(~ex.condition(x), axis)),
    "logsumexp": _reduction(ex.logsumexp),
    "softmax": _along(lambda x: ex.exp(ex.log_softmax(x)), -1),
    "cumsum": _along(ex.cumsum, None),
    "cumprod": _along(_cumprod, None),
    "sort": _along(ex.sort, -1),
    "average": _average,
}
"""The second argument of each is the axis."""

CALLS: dict[str, Call] = {
    **ELEMENTWISE,
    **ALONG_AXIS,
    **ARRANGING,
    **LINEAR,
    **{name: _triangle(name) for name in ("tril", "triu")},
    "full_like": _filled,
    "select": _select,
    "diff": _diff,
    "polyval": lambda p, x: functools.reduce(lambda total, c: total * x + c, p, _filled(x, 0)),
    "matmul": products.matmul,
    "dot": _dot,
    "einsum": _einsum,
    "outer": lambda a, b: ex.outer(ex.ravel(ex.as_node(a)), ex.ravel(ex.as_node(b))),
    "diag": _diag,
    "trace": lambda x: ex.sum_over(ex.diagonal(ex.as_node(x))),
    "norm": lambda x, *, axis=None: ex.sqrt(ex.sum_over(ex.square(x), axis)),
    "inv": ex.inverse,
    "solve": lambda a, b: ex.inverse(a) @ b,
    "cholesky": ex.cholesky,
}

UFUNC_METHODS = {
    ("add", "reduce"): "sum",
    ("add", "accumulate"): "cumsum",
    ("multiply", "reduce"): "prod",
    ("logaddexp", "reduce"): "logsumexp",
}
