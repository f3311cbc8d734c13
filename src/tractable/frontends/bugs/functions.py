"""The functions and operators of the BUGS language."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.distributions.supports import is_symmetric
from tractable.expressions import Node, special
from tractable.frontends import numerics, products
from tractable.frontends.bugs.censoring import IntervalIndicator
from tractable.frontends.bugs.observables import Rounded
from tractable.frontends.bugs.probability import PROBABILITY_FUNCTIONS
from tractable.frontends.bugs.values import Builtin, Value, conform, describe, squeezed
from tractable.frontends.written import standing_for

_NEAR = 16 * np.finfo(float).eps  # how far apart the arguments of `equals` may be in JAGS


def elementwise(function: Callable[..., Node], arities: tuple[int, ...] = (1,)) -> Builtin:
    def apply(*values: Value) -> Value:
        nodes, rank = conform(values)
        result = function(*nodes)
        return Value(ex.reshape(result, (1,) * (rank - result.ndim) + result.shape), rank)

    return Builtin(apply, arities)


def ranked(function: Callable[..., Node], ranks: tuple[int, ...], result_rank: int) -> Builtin:
    """A function of vectors and matrices, which it takes along the last axes."""
    return Builtin(
        lambda *values: Value(function(*map(Value.with_rank, values, ranks)), result_rank), (len(ranks),)
    )


def _summary(function: Callable[..., Node], combine: Callable[[Node, Node], Node] | None = None) -> Builtin:
    def apply(*values: Value) -> Value:
        if not any(value.length for value in values):
            raise ValueError("there are no elements")
        results = [function(value.shaped((value.length,)).node, -1) for value in values if value.length]
        return Value(reduce(combine, results) if combine else results[0])

    return Builtin(apply, () if combine else (1,))


def _inner_product(a: Value, b: Value) -> Value:
    if squeezed(a.own) != squeezed(b.own):
        raise ValueError(f"{describe(a.own)} does not match {describe(b.own)}")
    left, right = a.flat(), b.flat()
    if left.ndim == 1 or right.ndim == 1:
        left, right = (right, left) if left.ndim == 1 and (right.ndim > 1 or right.fixed) else (left, right)
        return Value(products.matmul(left, right))
    return Value(ex.sum_over(products.times(left, right), -1))


def _matrix_product(a: Value, b: Value) -> Value:
    if {a.rank, b.rank} - {0, 1, 2}:
        raise ValueError("only vectors and matrices can be multiplied")
    left, right = a.own or (1,), b.own or (1,)
    if left[-1] != right[0]:
        if len(left) == 1 and len(right) == 2 and right[0] == 1:  # a column times a row
            return _matrix_product(a.shaped((*left, 1)), b)
        raise ValueError(f"{describe(left)} cannot be multiplied by {describe(right)}")
    if a.node.fixed and b.node.ndim == b.rank == 1:
        return Value(products.matmul(a.shaped(left).node, b.node), len(left) - 1)
    product = a.shaped((1, *left)[-2:]).node @ b.shaped((*right, 1)[:2]).node
    return Value(product, 2).shaped(left[:-1] + right[1:])


def _transpose(x: Value) -> Value:
    return Value(ex.matrix_transpose(x.with_rank(2)), 2)


def _combine(*values: Value) -> Value:
    rows = ex.common_shape(*(value.rows for value in values))
    return Value(ex.concatenate([ex.broadcast(v.flat(), (*rows, v.length)) for v in values], -1), 1)


def _repeat(x: Value, times: Value) -> Value:
    """The layout has checked that the repeats are fixed and whole, and have one total in all these rows."""
    if times.length not in (1, x.length) or not times.node.fixed or times.node.bounds.low < 0:
        raise ValueError("the repeats must be fixed and at least 0: one number, or one for each element")
    counts = np.rint(times.node.value).astype(int).reshape(*times.rows, times.length)
    limits.ELEMENTS.check(counts.mean(dtype=float) * x.node.size, "the result")
    if times.length == 1:
        return Value(x.flat()[..., np.tile(np.arange(x.length), counts.max())], 1)
    index = np.repeat(np.arange(counts.size) % x.length, counts.ravel()).reshape(*times.rows, -1)
    return Value(ex.select(x.flat()[..., None, :], index), 1)


def _rank(vector: Value, which: Value | None = None) -> Value:
    x = vector.with_rank(1)
    if which is None:
        return Value(ex.argsort(ex.argsort(x)) + 1, 1)
    return Value(ex.sum_over(x <= _element(x, which.with_rank(0))[..., None], -1))  # as in WinBUGS


def _element(vector: Node, place: Node) -> Node:
    if place.fixed and not np.isin(place.value, 1 + np.arange(vector.shape[-1])).all():
        raise ValueError(f"the second argument must be a whole number from 1 to {vector.shape[-1]}")
    return ex.select(vector, place - 1)


def _times(a: Node, b: Node) -> Node:
    """As in JAGS, a zero wins over what is infinite or not defined. Formulas for a deviance rely on that."""

    def is_undefined(step: Node, weight: Node) -> bool:
        # A power that other rows share is left as it is, because reductions cannot read through a weight.
        is_own_power = step.detail is ex.power and step.size >= weight.size
        return bool(np.isinf(step.value).any()) if step.fixed else step.detail is ex.log or is_own_power

    for weight, x in ((a, b), (b, a)):
        if not x.bounds.finite and products.may_be_zero(weight):
            steps = ex.walk([x], lambda step: not step.bounds.finite)
            if any(is_undefined(step, weight) for step in steps):
                return ex.weigh(weight, x)
    return products.times(a, b)


def _logdet(x: Node) -> Node:
    """Of any matrix with a positive determinant. As in JAGS, a symmetric one must be positive definite."""
    is_definite = ex.all_over(ex.diagonal(ex.cholesky(x)) > 0, -1)
    plain = ex.general_logdet(x)
    return standing_for(plain, ex.where(is_definite | ~is_symmetric(x), plain, np.nan))


def _icloglog(x: Node) -> Node:
    return 1 - ex.exp(-ex.exp(x))


_UNARY: dict[str, Callable[[Node], Node]] = {
    "unary -": operator.neg,
    "unary +": lambda x: x,
    "unary !": operator.invert,
    "abs": ex.absolute,
    "cloglog": lambda p: ex.log(-ex.log1m(p)),
    "exp": ex.exp,
    "expit": ex.expit,
    "icloglog": _icloglog,
    "ilogit": ex.expit,
    "iprobit": ex.ndtr,
    "log": ex.log,
    "logfact": lambda x: ex.gammaln(x + 1),
    "lgamma": ex.gammaln,
    "loggam": ex.gammaln,
    "logit": ex.logit,
    "phi": ex.ndtr,
    "probit": ex.ndtri,
    "round": lambda x: ex.floor(x + 0.5),
    "sqrt": ex.sqrt,
    "step": lambda x: x >= 0,
    "trunc": ex.trunc,
    **{name: getattr(special, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{
        prefix + name: getattr(special, f"arc{name}")
        for prefix in ("a", "arc")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    # A link function on the left applies its inverse on the right.
    "log<-": ex.exp,
    "logit<-": ex.expit,
    "probit<-": ex.ndtr,
    "cloglog<-": _icloglog,
}

_BINARY: dict[str, Callable[[Node, Node], Node]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": _times,
    "/": products.over,
    "^": operator.pow,
    "**": operator.pow,
    "pow": operator.pow,
    "%%": lambda a, b: a - b * ex.floor(a / b),
    "%/%": lambda a, b: ex.floor(a / b),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": ex.equal,
    "equals": lambda a, b: ex.absolute(a - b) < _NEAR,
    "dround": lambda t, digits: Rounded(t, digits).result,
    "!=": ex.not_equal,
    "&&": operator.and_,
    "||": operator.or_,
}

KEEP_SIZE = {*_UNARY, *_BINARY, "ifelse", "t", "sort", "order", "inverse", "mexp"}
"""The result of each is as large as its largest argument."""

FUNCTIONS: dict[str, Builtin] = {
    **PROBABILITY_FUNCTIONS,
    **{name: elementwise(function) for name, function in _UNARY.items()},
    **{name: elementwise(function, (2,)) for name, function in _BINARY.items()},
    "ifelse": elementwise(ex.where, (3,)),
    "dsum": elementwise(lambda *terms: reduce(operator.add, terms), ()),
    "sum": _summary(ex.sum_over, operator.add),
    "prod": _summary(ex.product_over, products.times),
    "max": _summary(ex.max_over, ex.maximum),
    "min": _summary(ex.min_over, ex.minimum),
    "mean": _summary(ex.mean_over),
    "sd": _summary(lambda x, axis: ex.sqrt(ex.variance_over(x, axis, ddof=1))),
    "inprod": Builtin(_inner_product, (2,)),
    "%*%": Builtin(_matrix_product, (2,)),
    "t": Builtin(_transpose, (1,)),
    "c": Builtin(_combine),
    "rep": Builtin(_repeat, (2,)),
    "inverse": ranked(ex.inverse, (2,), 2),
    "mexp": ranked(numerics.matrix_exponential, (2,), 2),
    "logdet": ranked(_logdet, (2,), 0),
    "sort": ranked(ex.sort, (1,), 1),
    "order": ranked(lambda x: ex.argsort(x) + 1, (1,), 1),
    "rank": Builtin(_rank, (1, 2)),
    "ranked": ranked(lambda x, place: _element(ex.sort(x), place), (1, 0), 0),
    "interp.lin": ranked(numerics.interpolate, (0, 1, 1), 0),
    "dinterval": ranked(lambda t, cuts: IntervalIndicator(t, cuts).result, (0, 1), 0),
}
