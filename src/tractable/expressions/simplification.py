"""The rules that rewrite elementwise functions as they are built.

They are what keeps densities stable: `log(expit(x))` is never computed as written, whether a user, a link
function or a change of variables put the two together.
"""

from __future__ import annotations

from tractable.expressions import layout
from tractable.expressions.algebra import (
    Elementwise,
    add,
    arguments_of,
    complement,
    divide,
    exp,
    expit,
    guard,
    less,
    less_equal,
    log,
    log1mexp,
    log1p,
    log_ndtr,
    logaddexp,
    logical_and,
    multiply,
    ndtr,
    negative,
    power,
    softplus,
    square,
    subtract,
    weigh,
    where,
)
from tractable.expressions.intervals import ANYTHING
from tractable.expressions.node import Node, as_node, literal


@add.simplify
def _(a: Node, b: Node) -> Node | None:
    if literal(a) == 0 or literal(b) == 0:
        return b if literal(a) == 0 else a
    return a - b.args[0] if b.detail is negative else None


@subtract.simplify
def _(a: Node, b: Node) -> Node | None:
    if literal(b) == 0:
        return a
    if literal(a) in (0, 1):
        return complement(b) if literal(a) else negative(b)
    if b in (terms := arguments_of(add, a)):
        return terms[1] if terms[0] is b else terms[0]
    return a + b.args[0] if b.detail is negative else None


@negative.simplify
def _(x: Node) -> Node | None:
    return x.args[0] if x.detail is negative else None


@complement.simplify
def _(p: Node) -> Node | None:
    if p.detail is complement:
        return p.args[0]
    if p.detail in (expit, ndtr):
        return p.rebuild(-p.args[0])
    if (ratio := arguments_of(divide, p)) and ratio[0] in (terms := arguments_of(add, ratio[1])):
        return (terms[1] if terms[0] is ratio[0] else terms[0]) / ratio[1]
    return None


@multiply.simplify
def _(a: Node, b: Node) -> Node | None:
    if b.fixed:
        return multiply(b, a)
    if literal(a) in (1, -1):
        return b if literal(a) == 1 else -b
    if literal(a) == 0 and b.bounds.finite:
        return a
    if a is b:
        return square(a)
    if a.fixed and b.detail is negative:
        return -a * b.args[0]
    if a.fixed and b.detail is multiply and b.args[0].fixed:
        return (a * b.args[0]) * b.args[1]
    return None


def _added_to_one(x: Node) -> Node | None:
    """`t`, if x is `1 + exp(t)`."""
    terms = arguments_of(add, x)
    for one, other in (terms, terms[::-1]) if terms else ():
        if literal(one) == 1 and other.detail is exp:
            return other.args[0]
    return None


def is_exponential(x: Node) -> bool:
    """Whether `x` is random and positive, and has a logarithm that is exact even where `x` overflows."""
    if x.fixed:
        return False
    if isinstance(x, layout.Rearrangement):
        return is_exponential(x.args[0])
    if x.detail in (add, multiply, divide):
        return all(arg.bounds.low > 0 for arg in x.args) and any(map(_is_exp, x.args))
    return x.detail is exp


def _is_exp(x: Node) -> bool:
    """Like `is_exponential`, but it stops at sums, which may be nested without limit."""
    return x.detail is not add and is_exponential(x)


@divide.simplify
def _(a: Node, b: Node) -> Node | None:
    if (t := _added_to_one(b)) is not None and (literal(a) == 1 or a is exp(t)):
        return expit(-t if a.fixed else t)
    if a in (terms := arguments_of(add, b)) and is_exponential(b):
        return expit(log(a) - log(terms[1] if terms[0] is a else terms[0]))
    if literal(b) == 1:
        return a
    return power(b, -1) if literal(a) == 1 else None


@weigh.simplify
def _(weight: Node, x: Node) -> Node | None:
    if literal(weight) == 0:
        return weight
    finite = x.bounds.finite and not is_exponential(x.args[0] if x.detail is negative else x)
    return weight * x if finite or (weight.fixed and weight.value.all()) else None


@where.simplify
def _(test: Node, a: Node, b: Node) -> Node | None:
    if test.fixed and test.bounds.low == test.bounds.high:
        return a if test.bounds.low else b
    return a if a is b else None


@guard.simplify
def _(valid: Node, x: Node) -> Node | None:
    return x if valid.fixed and valid.value.all() else None


@logical_and.simplify
def _(a: Node, b: Node) -> Node | None:
    if a.fixed and a.value.all():
        return b
    return a if a is b or (b.fixed and b.value.all()) else None


@power.simplify
def _(x: Node, exponent: Node) -> Node | None:
    if literal(exponent) in (0, 1):
        return x if literal(exponent) else as_node(1)
    if x.detail is exp:
        return x.rebuild(exponent * x.args[0])
    if literal(exponent) is None:
        return exp(exponent * log(x)) if x.bounds.low > 0 else None
    if isinstance(x, layout.Rearrangement) and x.uses_all:
        return x.rebuild(power(x.args[0], exponent), *x.args[1:])
    if isinstance(x, layout.Select):
        return layout.select(power(x.args[0], exponent), x.args[1])
    if x.detail is multiply and x.args[0].fixed and x.args[0].bounds.low > 0:
        return power(x.args[0], exponent) * power(x.args[1], exponent)
    if x.detail is power and (inner := literal(x.args[1])) is not None:
        base = x.args[0]
        # An even power forgets the sign, and a root of a negative number must stay NaN.
        if base.bounds.low >= 0 or (inner % 1 == 0 and (inner % 2 or exponent.value % 1 == 0)):
            return x.rebuild(base, inner * exponent)
    return None


@exp.simplify
def _(x: Node) -> Node | None:
    return x.args[0] if x.detail is log and x.args[0].bounds.low >= 0 else None


@log.simplify
def _(x: Node) -> Node | None:
    function, args = x.detail, x.args
    if function is exp:
        return args[0]
    if function is expit:
        return -softplus(-args[0])
    if function is ndtr:
        return log_ndtr(args[0])
    if function is complement:
        return log1mexp(args[0].args[0]) if args[0].detail is exp else log1p(-args[0])
    if (t := _added_to_one(x)) is not None:
        return softplus(t)
    if function is power and args[0].bounds.low >= 0:
        return weigh(args[1], log(args[0]))
    if function in (multiply, divide) and all(arg.bounds.low >= 0 for arg in args):
        return (add if function is multiply else subtract)(log(args[0]), log(args[1]))
    if function is weigh and args[0].bounds.low >= 0 and args[1].bounds.low > 0:
        return log(args[0]) + log(args[1])
    if function is add and is_exponential(x):
        return logaddexp(log(args[0]), log(args[1]))
    return None


@log1p.simplify
def _(x: Node) -> Node | None:
    if x.detail is negative and (rest := complement(x.args[0])).detail is not complement:
        return log(rest) if isinstance(rest, Elementwise) else None
    return softplus(x.args[0]) if x.detail is exp else None


def provable(test: Node) -> bool:
    """Whether a condition is certain to hold everywhere, judging by ranges alone."""
    if test.fixed:
        return bool(test.value.all())
    if isinstance(test, layout.Rearrangement):
        return provable(test.args[0])
    if test.detail is logical_and:
        return all(map(provable, test.args))
    if test.detail in (less, less_equal):
        a, b = (arg.bounds for arg in test.args)
        return ANYTHING not in (a, b) and (a.high < b.low or (a.high == b.low and test.detail is less_equal))
    return False
