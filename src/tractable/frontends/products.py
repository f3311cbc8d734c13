"""Products in which a zero wins over an overflow: `g * exp(1000 * a)` is 0 where g is, and not NaN.

A NaN would count as zero density, and so cut the posterior off. Where the data hold the zeros, the product
stays a plain one, which every reduction can read, and only its other factor changes.
"""

from __future__ import annotations

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import may_equal
from tractable.expressions import Array, Node, Operand, algebra, special
from tractable.expressions.intervals import HUGE
from tractable.expressions.layout import Join, Rearrangement, Select
from tractable.expressions.simplification import is_exponential
from tractable.expressions.sums import Sum
from tractable.frontends.written import standing_for

_GROWING = (algebra.exp, algebra.expm1, special.sinh, special.cosh)
_ARITHMETIC = (algebra.add, algebra.subtract, algebra.negative, algebra.complement, algebra.multiply)
_MOST_FACTORS = 16  # a recursion that is written out may have any number
_STEEP = 20  # a lower power overflows only for a base that has lost all its decimals


def may_be_zero(x: Node) -> bool:
    """Data that hold a zero, and counts or probabilities that can be one."""
    return may_equal(x, 0)


def _may_overflow(x: Node) -> bool:
    def is_unbounded(step: Node) -> bool:
        is_open = isinstance(step, algebra.Elementwise | Rearrangement | Join | Select | Sum)
        return is_open and not step.fixed and max(-step.bounds.low, step.bounds.high) >= HUGE

    return any(
        step.detail in _GROWING or (step.detail is algebra.power and step.args[1].bounds.high > _STEEP)
        for step in ex.walk([x], is_unbounded)
    )


def _factors(x: Node) -> list[Node]:
    """Some factors of x, each of which makes it zero by being so."""
    found: list[Node] = []
    pending = [x]
    while pending and len(found) < _MOST_FACTORS:
        node = pending.pop()
        if node.symbols and node.detail in (algebra.multiply, algebra.negative, algebra.divide):
            pending += node.args[:1] if node.detail is algebra.divide else node.args[::-1]
        else:
            found.append(node)
    return found


def times(left: Operand, right: Operand) -> Node:
    a, b = ex.numeric(left), ex.numeric(right)
    for weight, x in ((a, b), (b, a)):
        zeros = [factor for factor in _factors(weight) if may_be_zero(factor)]
        if not (zeros and _may_overflow(x)):
            continue
        for factor in zeros:
            if factor.fixed:
                x = _finite_where(factor.value == 0, x)
            elif factor is weight and is_exponential(x):
                return ex.weigh(weight, x)
            else:
                x = ex.weigh(ex.condition(factor), x) if is_exponential(x) else ex.where(factor, x, 1)
        return standing_for(a * b, weight * x)
    return a * b


def over(left: Operand, right: Operand) -> Node:
    """Likewise where a denominator underflows."""
    a, b = ex.numeric(left), ex.numeric(right)
    return times(a, 1 / b) if may_be_zero(a) and b.detail is algebra.exp and b.symbols else a / b


def matmul(left: Operand, right: Operand) -> Node:
    """Likewise for the coefficient of a column of zeros."""
    a, b = ex.numeric(left), ex.numeric(right)
    if a.fixed and b.ndim == 1 and a.shape[-1:] == b.shape and _may_overflow(b):
        is_unused = np.asarray(~a.value.reshape(-1, b.size).any(0))
        return standing_for(a @ b, a @ _finite_where(is_unused, b))
    return a @ b


def _finite_where(is_unused: Array, x: Node) -> Node:
    """x, with some finite number in the places where it is not used."""
    if not (is_unused.any() and _may_overflow(x)):
        return x
    if x.detail in _ARITHMETIC and sum(map(_may_overflow, x.args)) == 1:
        return x.rebuild(*(_finite_where(is_unused, arg) for arg in x.args))
    is_unused, index = np.broadcast_arrays(is_unused, ex.positions(x.shape))
    while isinstance(x, Rearrangement):
        index, x = x.sources().flat[index], x.args[0]
    is_read = np.zeros(x.shape, dtype=bool)
    is_read.flat[index[~is_unused]] = True
    if not is_read.all():
        x = ex.exp(times(is_read, x.args[0])) if x.detail is algebra.exp else ex.where(is_read, x, 1)
    if is_read.flat[index[is_unused]].any():  # other rows need the same element
        return ex.take(ex.join([x, ex.as_node(1)]), np.where(is_unused, x.size, index))
    return ex.take(x, index)
