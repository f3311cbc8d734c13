"""The kernels of Gaussian processes, for a model that is written in Python."""

from __future__ import annotations

import math
from typing import Any

from tractable import expressions as ex
from tractable import limits
from tractable.errors import InputError, suggestion
from tractable.expressions import Node, special
from tractable.frontends.python.expression import Expression, plain_for_plain
from tractable.frontends.smoothing.kernels import KERNELS, scaled_squares, with_nugget

_OWN_OPTIONS = {"periodic": "period", "rational_quadratic": "alpha"}


def kernel(name: str, *variables: Any, length: Any, period: Any = None, alpha: Any = None) -> Any:
    """The correlations of a Gaussian process between all pairs of rows, for a `MultivariateNormal`.

    `name` is "exp_quad", "matern52", "matern32", "exponential", "periodic", which needs a `period`, or
    "rational_quadratic", which needs `alpha`. The variables are columns, or a matrix with a column for each.
    `length` and `period` are one number, or one for each variable. The diagonal is 1e-8 more than 1, so that
    the matrix can be factorised.
    """
    if not isinstance(name, str) or name not in (*KERNELS, *_OWN_OPTIONS):
        known = [*KERNELS, *_OWN_OPTIONS]
        hint = suggestion(name, known) if isinstance(name, str) else ""
        raise InputError(f"kernel takes a name first: one of {', '.join(map(repr, known))}.{hint}")
    for option, given in {"period": period, "alpha": alpha}.items():
        if (given is not None) != (_OWN_OPTIONS.get(name) == option):
            raise InputError(f"The kernel '{name}' {'needs' if given is None else 'takes no'} {option}=.")
    x = _points(variables)
    gaps, count = x[:, None] - x, x.shape[1]
    if name == "periodic":
        gaps = 2 * special.sin(math.pi * gaps / _positive("period", period, count))
    squares = scaled_squares(gaps, _positive("length", length, count))
    if name == "rational_quadratic":
        shape = _positive("alpha", alpha, 1)
        matrix = ex.exp(-shape * ex.log1p(squares / (2 * shape)))
    else:
        matrix = KERNELS["exp_quad" if name == "periodic" else name].correlation(squares)
    return plain_for_plain(Expression(with_nugget(matrix)), [*variables, length, period, alpha])


def _points(variables: tuple[Any, ...]) -> Node:
    nodes = [ex.numeric(variable) for variable in variables]
    if not nodes or any(x.ndim not in (1, 2) or not x.size or x.shape[0] != nodes[0].shape[0] for x in nodes):
        raise InputError("kernel takes columns of one length after its name, and then length= by name.")
    x = ex.concatenate([ex.reshape(node, (node.shape[0], node.size // node.shape[0])) for node in nodes], 1)
    limits.ELEMENTS.check(x.size * x.shape[0], "The kernel", "A formula's gp() takes any number of rows.")
    if x.fixed and not math.isfinite(x.value.sum()):
        raise InputError("kernel takes finite numbers, with none missing.")
    return x


def _positive(name: str, given: Any, count: int) -> Node:
    node = ex.numeric(given)
    if node.ndim > 1 or node.size not in (1, count):
        raise InputError(f"The {name} of a kernel must be one number{f', or {count}' * (count > 1)}.")
    if node.fixed and not (node.value > 0).all():
        raise InputError(f"The {name} of a kernel must be positive.")
    return node
