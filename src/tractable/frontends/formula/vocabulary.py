"""The functions that a formula can call, and the refusal of all others."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from tractable.errors import InputError, suggestion
from tractable.frontends.formula.bases import TRANSFORMS
from tractable.frontends.formula.tree import BRACKETS, Call, Tree

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **dict.fromkeys([BRACKETS, "I"], np.positive),
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tanh", "floor", "round", "sign")},
    "ceiling": np.ceil,
    **dict.fromkeys(["logit", "qlogis"], special.logit),
    "plogis": special.expit,
    "as.numeric": np.positive,
    "as.integer": np.trunc,
}
_CONDITIONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
    "!": np.logical_not,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": lambda *parts: sum(parts),
    "-": np.negative,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "pmin": lambda *parts: functools.reduce(np.minimum, parts),
    "pmax": lambda *parts: functools.reduce(np.maximum, parts),
    **_CONDITIONS,
}
CONSTANTS = {"pi": np.pi, "Inf": np.inf}
LOGICALS = (*_CONDITIONS, "%in%")
ORDERED = ("ordered", "as.ordered")
FACTORS = ("factor", "as.factor", "C", "relevel", *ORDERED)
"""Their levels are the values of their first argument."""

_FUNCTIONS = [
    *(name for name in (*ELEMENTWISE, *OPERATORS) if name[0].isidentifier()),
    *("ifelse", *TRANSFORMS, "factor", "ordered", "relevel", "cut", "offset"),
]
_OF_OTHER_PACKAGES = {
    "me": "a predictor that is measured with error",
    "cs": "an effect for each category of an ordinal response",
    **dict.fromkeys(["mm", "mmc"], "membership of several groups"),
    **dict.fromkeys(["ma", "arma"], "moving averages of residuals"),
    "sar": "simultaneous spatial autoregression",
    "fcor": "residuals with a known covariance",
    "Error": "the strata of aov(), which group terms such as (1 | g) replace",
    **dict.fromkeys(["frailty", "cluster"], "clusters, which group terms such as (1 | g) replace"),
    "interaction": "the combinations of levels, which a:b or a column of their own replaces",
    **dict.fromkeys(["rcs", "pspline", "lo"], "a curve, which ns() or s() replaces"),
    "tt": "effects that change with time",
}


def unknown_function(function: str) -> InputError:
    if purpose := _OF_OTHER_PACKAGES.get(function):
        return InputError(f"{function}(), for {purpose}, is not supported.")
    hint = suggestion(function.rpartition(".")[2].upper(), _FUNCTIONS)  # so that np.log finds log
    return InputError(f"A formula cannot call {function}().{hint} It can call {', '.join(_FUNCTIONS)}.")


def require_known(*trees: Tree) -> None:
    """Before their arguments are looked for among the columns, which they may not be."""
    for call in (tree for tree in trees if isinstance(tree, Call)):
        if call.function[0].isidentifier() and call.function not in (*_FUNCTIONS, *FACTORS, "c", "seq"):
            raise unknown_function(call.function)
        require_known(*call.arguments)
