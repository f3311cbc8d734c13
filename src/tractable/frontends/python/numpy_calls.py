"""The NumPy and scipy.special calls that build expressions, by name."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Node, Operand, algebra, special


def as_shape(shape: Any) -> ex.Shape:
    return tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))


def _reduction(function: Callable[..., Node]) -> Callable[..., Node]:
    def reduce(operand: Operand, axis: Any = None, *, keepdims: bool = False, **options: Any) -> Node:
        x = ex.as_node(operand)
        result = function(x, axis, **options)
        return (
            ex.reshape(result, np.broadcast_to(0, x.shape).sum(axis, keepdims=True).shape)
            if keepdims
            else result
        )

    return reduce


def _along(function: Callable[[Node], Node], default: int | None) -> Callable[..., Node]:
    """From a function of the last axis."""

    def apply(operand: Operand, axis: int | None = default) -> Node:
        x = ex.as_node(operand)
        return (
            function(ex.ravel(x))
            if axis is None
            else ex.move_axis(function(ex.move_axis(x, axis, -1)), -1, axis)
        )

    return apply


def _rearranging(name: str) -> Callable[..., Node]:
    """NumPy itself works out where each element goes."""

    def apply(operand: Operand, *args: Any, **kwargs: Any) -> Node:
        x = ex.as_node(operand)
        args = tuple(np.asarray(arg).astype(int) if isinstance(arg, ex.Wrapper) else arg for arg in args)
        return ex.take(x, getattr(np, name)(ex.positions(x.shape), *args, **kwargs))

    return apply


def _joining(name: str) -> Callable[..., Node]:
    def apply(operands: Sequence[Operand], *args: Any, **kwargs: Any) -> Node:
        parts = [ex.as_node(operand) for operand in operands]
        starts = np.cumsum([0, *(part.size for part in parts)])
        places = [start + ex.positions(part.shape) for start, part in zip(starts, parts)]
        return ex.take(ex.join(parts), getattr(np, name)(places, *args, **kwargs))

    return apply


def _where(test: Operand, a: Operand, b: Operand) -> Node:
    chosen = ex.condition(test)
    branches = [ex.as_node(a), ex.as_node(b)]
    if chosen.fixed:  # data that are never chosen may be missing
        branches = [ex.where(used, x, 0) if x.fixed else x for x, used in zip(branches, (chosen, ~chosen))]
    return ex.where(chosen, *branches)


def _clip(x: Operand, lower: Operand | None = None, upper: Operand | None = None) -> Node:
    above = ex.as_node(x) if lower is None else ex.maximum(x, lower)
    return above if upper is None else ex.minimum(above, upper)


def _diag(operand: Operand) -> Node:
    x = ex.as_node(operand)
    return ex.diagonal(x) if x.ndim == 2 else x * np.eye(x.size)


def _dot(a: Operand, b: Operand) -> Node:
    left, right = ex.as_node(a), ex.as_node(b)
    return left @ right if left.ndim and right.ndim else left * right


UFUNCS: dict[str, Callable[..., Node]] = {
    **{
        name: getattr(algebra, name)
        for name in (
            *(
                "add",
                "subtract",
                "multiply",
                "divide",
                "negative",
                "power",
                "absolute",
                "sign",
                "square",
                "sqrt",
            ),
            *(
                "exp",
                "expm1",
                "log",
                "log1p",
                "logaddexp",
                "maximum",
                "minimum",
                "floor",
                "ceil",
                "trunc",
                "rint",
            ),
            *("less", "less_equal", "equal", "not_equal", "logical_and", "logical_or", "logical_not"),
            *("expit", "logit", "ndtr", "log_ndtr"),
        )
    },
    **{
        name: getattr(special, name)
        for name in (
            *("sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin", "arccos", "arctan"),
            *("arcsinh", "arccosh", "arctanh", "gammaln", "ndtri"),
        )
    },
    "positive": ex.as_node,
    "fabs": ex.absolute,
    "float_power": ex.power,
    "reciprocal": lambda x: ex.power(x, -1),
    "greater": lambda a, b: algebra.less(b, a),
    "greater_equal": lambda a, b: algebra.less_equal(b, a),
    "bitwise_and": algebra.logical_and,
    "bitwise_or": algebra.logical_or,
    "invert": algebra.logical_not,
    "floor_divide": lambda a, b: ex.floor(algebra.divide(a, b)),
    "remainder": lambda a, b: ex.as_node(a) - ex.floor(algebra.divide(a, b)) * b,
    "hypot": lambda a, b: ex.sqrt(ex.square(a) + ex.square(b)),
    "log2": lambda x: ex.log(x) / math.log(2),
    "log10": lambda x: ex.log(x) / math.log(10),
    "exp2": lambda x: ex.power(2, x),
    "log_expit": lambda x: ex.log(ex.expit(x)),
    "erf": lambda x: 2 * ex.ndtr(math.sqrt(2) * ex.as_node(x)) - 1,
    "erfc": lambda x: 2 * ex.ndtr(-math.sqrt(2) * ex.as_node(x)),
    "psi": ex.digamma,
    "betaln": lambda a, b: ex.gammaln(a) - ex.log_rising(b, a),
    "xlogy": lambda a, b: ex.weigh(a, ex.log(b)),
    "xlog1py": lambda a, b: ex.weigh(a, ex.log1p(b)),
    "matmul": ex.matmul,
}

FUNCTIONS: dict[str, Callable[..., Node]] = {
    **{
        name: _rearranging(name)
        for name in (
            *("ravel", "transpose", "swapaxes", "moveaxis", "squeeze", "expand_dims", "broadcast_to"),
            *("flip", "roll", "repeat", "tile", "take", "diagonal", "atleast_1d", "atleast_2d"),
        )
    },
    **{name: _joining(name) for name in ("concatenate", "stack", "hstack", "vstack", "column_stack")},
    "append": lambda a, b: ex.join([a, b]),
    "reshape": lambda x, shape: ex.reshape(x, as_shape(shape)),
    "sum": _reduction(ex.sum_over),
    "mean": _reduction(ex.mean_over),
    "var": _reduction(ex.variance_over),
    "std": _reduction(lambda x, axis, ddof=0: ex.sqrt(ex.variance_over(x, axis, ddof))),
    "prod": _reduction(ex.product_over),
    "max": _reduction(ex.max_over),
    "min": _reduction(ex.min_over),
    "cumsum": _along(ex.cumsum, None),
    "sort": _along(ex.sort, -1),
    "diff": _along(lambda x: x[..., 1:] - x[..., :-1], -1),
    "where": _where,
    "clip": _clip,
    "dot": _dot,
    "outer": lambda a, b: ex.outer(ex.ravel(ex.as_node(a)), ex.ravel(ex.as_node(b))),
    "diag": _diag,
    "trace": lambda x: ex.sum_over(ex.diagonal(ex.as_node(x))),
    "inv": ex.inverse,
    "solve": lambda a, b: ex.inverse(a) @ b,
    "cholesky": ex.cholesky,
}
