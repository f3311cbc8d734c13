"""Elementwise functions, each with its kernel, derivative and range."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tractable.expressions import intervals
from tractable.expressions.backends import Backend, Kernel
from tractable.expressions.intervals import ANYTHING, OPEN_UNIT, POSITIVE, REAL, UNIT, Interval, when_finite
from tractable.expressions.node import Constant, Node, Operand, as_node, literal

Rule = Callable[..., Node | None]
_ROW_WORK = 8.0
_UFUNCS = {
    name: getattr(np, name)
    for name in ("add", "subtract", "multiply", "divide", "negative", "exp", "log", "log1p", "maximum")
}


@dataclass(eq=False)
class Function:
    """An elementwise function. Calling it builds a node."""

    name: str
    kernel: Callable[[Backend], Kernel]
    slopes: Callable[..., tuple[Operand | None, ...]] | None = None
    """Partial derivatives, given the result and the arguments. None for a step function."""
    bounds: Callable[..., Interval] = lambda *arguments: ANYTHING
    work: float = 0.5
    conditions: int = 0
    """How many leading arguments are booleans."""
    is_condition: bool = False
    rule: Rule | None = None

    def __call__(self, *operands: Operand) -> Node:
        args: list[Node] = []
        is_general = True
        for operand in operands:
            x = operand if isinstance(operand, Node) else as_node(operand)
            if x.is_condition != (len(args) < self.conditions):
                x = indicator(x) if x.is_condition else condition(x)
            args.append(x)
            is_general = is_general and x.is_general
        return _kept(self, *args) if is_general else self.simplified(*args)

    def simplified(self, *args: Node) -> Node:
        shape, fixed, is_spread = args[0].shape, True, False
        for arg in args:
            if arg.shape != shape and arg.shape:
                shape = _layout.common_shape(shape, arg.shape)
            fixed, is_spread = fixed and arg.fixed, is_spread or type(arg) is _layout.Broadcast
        if fixed:
            return Elementwise.make(args, shape, self)
        if len(args) == 1 and (moved := self._before_copying(args[0])) is not None:
            return moved
        if is_spread:
            simpler: Node | None = self(*[x.args[0] if type(x) is _layout.Broadcast else x for x in args])
        else:
            simpler = self.rule(*args) if self.rule else None
        return Elementwise.make(args, shape, self) if simpler is None else _layout.broadcast(simpler, shape)

    def _before_copying(self, x: Node) -> Node | None:
        """Apply the function to the original elements: they are fewer, and rules can then see them."""
        if self is finite:
            return None
        if isinstance(x, _layout.Rearrangement) and x.uses_all:
            return x.rebuild(self(x.args[0]), *x.args[1:])
        if self.is_condition or self.conditions:
            return None
        if few := _layout.without_repeats(x):
            return _layout.take(self(few[0]), few[1])
        if isinstance(x, _layout.Join) and len(x.args) <= 16:
            return _layout.join([self(part) for part in x.args])
        if isinstance(x, _layout.Select) and x.args[0].size <= x.size:
            return _layout.select(self(x.args[0]), x.args[1])
        return None

    def simplify(self, rule: Rule) -> Rule:
        """Register what to build instead, given the arguments; the rule returns None to decline."""
        self.rule = rule
        return rule


class Elementwise(Node):
    detail: Function

    def kernel(self, backend: Backend) -> Kernel:
        if self.detail is power and not backend.is_numpy and (exponent := literal(self.args[1])) is not None:
            return lambda x, _: (
                x ** (int(exponent) if exponent % 1 == 0 else exponent)
            )  # a general power is slow
        compute = self.detail.kernel(backend)
        if self.fixed or not self.ndim:
            return compute
        # NumPy aligns trailing axes, which is right unless batch axes would meet the array's own.
        keys = [None if arg.fixed else _padding(arg.ndim, self.ndim) for arg in self.args]
        match keys:
            case _ if not any(keys):
                return compute
            case [None, key]:
                return lambda a, b: compute(a, b[key])
            case [key, None]:
                return lambda a, b: compute(a[key], b)
        return lambda *values: compute(*[x if key is None else x[key] for x, key in zip(values, keys)])

    @property
    def owns_value(self) -> bool:
        return not (self.fixed or self.is_condition or self.detail is finite)

    def overwriting(self, spent: Sequence[bool], kernel: Kernel) -> Kernel:
        is_square = self.detail is power and literal(self.args[1]) == 2
        ufunc: Any = np.square if is_square else _UFUNCS.get(self.detail.name)
        places = [k for k, arg in enumerate(self.args) if spent[k] and arg.shape == self.shape]
        if ufunc is None or not places:
            return kernel
        if ufunc.nin == 1:
            return lambda x, *_: ufunc(x, out=x)
        place, other = places[0], self.args[1 - places[0]]
        key = (None if other.fixed else _padding(other.ndim, self.ndim)) or ...

        def run(a: Any, b: Any) -> Any:
            try:
                return ufunc(a[key], b, out=b) if place else ufunc(a, b[key], out=a)
            except ValueError:  # the other has more batch axes
                return kernel(a, b)

        return run

    def rebuild(self, *args: Node) -> Node:
        return self.detail(*args)

    def slope(self, position: int) -> Operand | None:
        return self.detail.slopes(self, *self.args)[position] if self.detail.slopes else None

    def propagate(self, *bounds: Interval) -> Interval:
        return UNIT if self.is_condition else self.detail.bounds(*bounds)

    def gives_conditions(self) -> bool:
        return self.detail.is_condition

    @property
    def work(self) -> float:
        # NumPy starts a loop for each row, unless all the arguments are laid out alike.
        is_broadcast = self.ndim > 1 and any(1 < arg.size < self.size for arg in self.args)
        return self.detail.work * self.size + (_ROW_WORK * self.size / self.shape[-1] if is_broadcast else 0)


@functools.lru_cache(maxsize=4096)
def _kept(function: Function, *args: Node) -> Node:
    """Every fit of a model combines the same variables with the same numbers of its priors."""
    return function.simplified(*args)


@functools.cache
def _padding(rank: int, wanted: int) -> tuple[Any, ...] | None:
    return (..., *(None,) * (wanted - rank), *(slice(None),) * rank) if rank < wanted else None


def arguments_of(function: Function, node: Node) -> tuple[Node, ...]:
    """The arguments if `node` is a call of `function`; otherwise empty."""
    return node.args if node.detail is function else ()


def numeric(operand: Operand) -> Node:
    x = operand if isinstance(operand, Node) else as_node(operand)
    return indicator(x) if x.is_condition else x


def condition(operand: Operand) -> Node:
    x = as_node(operand)
    if x.is_condition:
        return x
    return x.args[0] if x.detail is indicator else not_equal(x, 0)


def _numpy(name: str) -> Callable[[Backend], Kernel]:
    return lambda backend: getattr(backend.xp, name)


def _test(name: str, conditions: int = 0) -> Function:
    return Function(name, _numpy(name), conditions=conditions, is_condition=True)


less, less_equal, equal, not_equal = map(_test, ("less", "less_equal", "equal", "not_equal"))
logical_and, logical_or, logical_not = (_test(f"logical_{name}", 2) for name in ("and", "or", "not"))
indicator = Function("indicator", lambda b: lambda x: x.astype(float), bounds=lambda _: UNIT, conditions=1)
TRUE = Constant.of(np.asarray(True))

add = Function("add", lambda _: operator.add, lambda out, a, b: (1, 1), intervals.add)
subtract = Function(
    "subtract",
    lambda _: operator.sub,
    lambda out, a, b: (1, -1),
    lambda a, b: intervals.add(a, intervals.negate(b)),
)
negative = Function("negative", lambda _: operator.neg, lambda out, x: (-1,), intervals.negate)
complement = Function(
    "complement",
    lambda _: lambda x: 1.0 - x,
    lambda out, x: (-1,),
    lambda x: intervals.add(Interval(1, 1), intervals.negate(x)),
)
multiply = Function("multiply", lambda _: operator.mul, lambda out, a, b: (b, a), intervals.multiply)
divide = Function(
    "divide",
    _numpy("divide"),
    lambda out, a, b: (1 / b, -out / b),
    lambda a, b: intervals.multiply(a, intervals.power(b, -1)),
)
weigh = Function(
    "weigh",
    lambda b: lambda weight, x: b.xp.where(weight == 0, 0.0, weight * x),
    lambda out, weight, x: (x, weight),
    intervals.multiply,
    work=2,
)
"""`weight * x`, but zero where the weight is, even if x is infinite: the `y log p` of a density."""
where = Function(
    "where",
    _numpy("where"),
    lambda out, test, a, b: (None, test, ~test),
    lambda _, a, b: intervals.hull(a, b),
    work=2,
    conditions=1,
)
guard = Function(
    "guard",
    lambda b: lambda valid, x: b.xp.where(valid, x, -math.inf),
    lambda out, valid, x: (None, 1),
    conditions=1,
)
"""A log density where `valid` holds, and minus infinity elsewhere."""
finite = Function("finite", lambda _: lambda x: x, lambda out, x: (1,), lambda _: REAL, work=0)
"""Its argument, which is known to be finite wherever it is not NaN. Rewrites do not look inside."""
maximum = Function(
    "maximum",
    _numpy("maximum"),
    lambda out, a, b: (a >= b, a < b),
    lambda a, b: Interval(max(a.low, b.low), max(a.high, b.high)),
)
minimum = Function(
    "minimum",
    _numpy("minimum"),
    lambda out, a, b: (a <= b, a > b),
    lambda a, b: Interval(min(a.low, b.low), min(a.high, b.high)),
)
sign = Function("sign", _numpy("sign"), bounds=when_finite(Interval(-1, 1)))
absolute = Function("absolute", _numpy("abs"), lambda out, x: (sign(x),), intervals.absolute)
floor, ceil, trunc, rint = (
    Function(name, _numpy(name), bounds=when_finite(REAL)) for name in ("floor", "ceil", "trunc", "rint")
)


def _power_kernel(backend: Backend) -> Kernel:
    if not backend.is_numpy:
        return backend.xp.power  # type: ignore[no-any-return]
    # NumPy's `**` has fast paths for a few scalar exponents; precisions need two more.
    shortcuts: dict[float, Kernel] = {-2: lambda x: 1 / (x * x), -0.5: lambda x: 1 / np.sqrt(x)}

    def run(x: Any, exponent: Any) -> Any:
        if exponent.ndim:
            return np.power(x, exponent)
        return shortcuts[number](x) if (number := float(exponent)) in shortcuts else x**number

    return run


def _power_bounds(base: Interval, exponent: Interval) -> Interval:
    if exponent.low == exponent.high:
        return intervals.power(base, exponent.low)
    return intervals.exp(intervals.multiply(intervals.log(base), exponent))


def _softplus_kernel(backend: Backend) -> Kernel:
    xp = backend.xp

    def run(x: Any) -> Any:
        if backend.is_numpy and x.size > 1000 and x.max() < 700:  # half the passes, when nothing can overflow
            grown = np.exp(x)
            return np.log1p(grown, out=grown)
        return xp.maximum(x, 0.0) + backend.log1p_of_fraction(xp.exp(-xp.abs(x)))

    return run


def _logaddexp_kernel(backend: Backend) -> Kernel:
    xp = backend.xp

    def run(a: Any, b: Any) -> Any:
        # fmax turns the NaN of (-inf) - (-inf) into a harmless number. NumPy's own is five times slower.
        top = xp.maximum(a, b)
        if not (backend.is_numpy and top.size > 1000):
            return top + backend.log1p_of_fraction(xp.exp(xp.fmax(-xp.abs(a - b), -800.0)))
        gap = np.minimum(a, b)
        gap -= top
        top += np.log1p(np.exp(np.fmax(gap, -700.0, out=gap), out=gap), out=gap)
        return top

    return run


def _expit_kernel(backend: Backend) -> Kernel:
    def run(x: Any) -> Any:
        if not backend.is_numpy:  # the exponential that softplus takes, so that a compiler can share it
            small = backend.xp.exp(-backend.xp.abs(x))
            return backend.xp.where(x < 0, small, 1.0) / (1.0 + small)
        odds = -x
        if x.size <= 1000:
            return 1.0 / (1.0 + np.exp(odds))
        return np.divide(1.0, np.add(np.exp(odds, out=odds), 1.0, out=odds), out=odds)

    return run


def _log1mexp_kernel(backend: Backend) -> Kernel:
    xp = backend.xp
    return lambda x: xp.where(x > -math.log(2), xp.log(-xp.expm1(x)), xp.log1p(-xp.exp(x)))


power: Function = Function(
    "power",
    _power_kernel,
    lambda out, x, p: (p * power(x, p - 1), weigh(out, log(x)) if p.symbols else None),
    _power_bounds,
    work=1.5,
)
exp = Function("exp", _numpy("exp"), lambda out, x: (out,), intervals.exp, work=1.5)
expm1 = Function("expm1", _numpy("expm1"), lambda out, x: (out + 1,), when_finite(REAL), work=2)
log: Function = Function("log", _numpy("log"), lambda out, x: (1 / x,), intervals.log, work=1.5)
log1p = Function(
    "log1p",
    _numpy("log1p"),
    lambda out, x: (1 / (1 + x),),
    lambda x: intervals.log(intervals.add(x, Interval(1, 1))),
    work=2,
)
expit: Function = Function(
    "expit",
    _expit_kernel,
    lambda out, x: (out * expit(-x),),
    when_finite(OPEN_UNIT),
    work=3,
)
softplus = Function("softplus", _softplus_kernel, lambda out, x: (expit(x),), when_finite(POSITIVE), work=5)
logaddexp = Function(
    "logaddexp", _logaddexp_kernel, lambda out, a, b: (exp(a - out), exp(b - out)), when_finite(REAL), work=6
)
log1mexp = Function("log1mexp", _log1mexp_kernel, lambda out, x: (-1 / expm1(-x),), work=10)
"""`log(1 - exp(x))` for x <= 0."""
ndtr = Function(
    "ndtr",
    lambda b: b.special.ndtr,
    lambda out, x: (exp(log_normal_density(x)),),
    when_finite(OPEN_UNIT),
    work=12,
)
log_ndtr = Function(
    "log_ndtr",
    lambda b: b.special.log_ndtr,
    lambda out, x: (exp(log_normal_density(x) - out),),
    when_finite(Interval(-intervals.HUGE, 0)),
    work=20,
)


def square(x: Operand) -> Node:
    return power(x, 2)


def sqrt(x: Operand) -> Node:
    return power(x, 0.5)


def log1m(p: Operand) -> Node:
    """`log(1 - p)`."""
    # Nothing simplifies a fixed node, and `1 - p` would round a small p away.
    return log1p(negative(p)) if as_node(p).fixed else log(complement(p))


def logit(p: Operand) -> Node:
    return log(p) - log1m(p)


def log_normal_density(z: Operand) -> Node:
    return -0.5 * square(z) - 0.5 * math.log(2 * math.pi)


from tractable.expressions import layout as _layout  # noqa: E402
