"""Nonlinear formulas: arithmetic on columns and on parameters, each of which has a predictor.

The right side becomes the one special term of the mean's predictor, and the parameters' formulas stand beside
those of the family's.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import log_ndtr

from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.inversion import quantile
from tractable.distributions.supports import Reals
from tractable.errors import InputError, suggestion
from tractable.expressions import Node, special
from tractable.frontends.formula.defaults import Widths
from tractable.frontends.formula.families import FAMILIES
from tractable.frontends.formula.priors import Given, Prior, Priors
from tractable.frontends.formula.special import CURVE, KINDS, Settled, SpecialTerm
from tractable.frontends.formula.terms import Predictor, Statement, name_of
from tractable.frontends.formula.tree import BRACKETS, Call, Name, Tree, columns, is_call, spell

if TYPE_CHECKING:
    from tractable.frontends.formula.declarations import Declarations
    from tractable.frontends.formula.frame import Frame

_OF_ONE: dict[str, Callable[[Node], Node]] = {
    **dict.fromkeys([BRACKETS, "I"], lambda x: x),
    **{name: getattr(ex, name) for name in ("exp", "expm1", "log", "log1p", "sqrt", "square", "logit")},
    **{name: getattr(special, name) for name in ("sin", "cos", "tanh")},
    **dict.fromkeys(["inv_logit", "plogis", "expit"], ex.expit),
    **dict.fromkeys(["Phi", "pnorm"], ex.ndtr),
    "-": operator.neg,
    "abs": ex.absolute,
    "atan": special.arctan,
    "log2": lambda x: ex.log(x) / math.log(2),
    "log10": lambda x: ex.log(x) / math.log(10),
    "step": lambda x: ex.numeric(x >= 0),
}
_OF_TWO: dict[str, Callable[[Node, Node], Node]] = {
    **dict.fromkeys(["^", "pow"], ex.power),
    **dict.fromkeys(["pmin", "fmin"], ex.minimum),
    **dict.fromkeys(["pmax", "fmax"], ex.maximum),
    "*": operator.mul,
    "/": operator.truediv,
    "<": lambda a, b: ex.numeric(a < b),
    "<=": lambda a, b: ex.numeric(a <= b),
    ">": lambda a, b: ex.numeric(a > b),
    ">=": lambda a, b: ex.numeric(a >= b),
}
_FUNCTIONS: dict[str, tuple[Callable[..., Node], int | None]] = {
    **{name: (function, 1) for name, function in _OF_ONE.items()},
    **{name: (function, 2) for name, function in _OF_TWO.items()},
    "+": (lambda first, *others: sum(others, first), None),
    "ifelse": (lambda test, yes, no: ex.where(ex.not_equal(test, 0), yes, no), 3),
}
"""Each with its number of arguments."""


class Curve(SpecialTerm):
    """The arguments are the right side and the names of its parameters. The rest is read as any term is."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.tree, self.parameters = call.arguments[0], list(map(str, call.arguments[1:]))
        self.variables = list(dict.fromkeys(tree for tree in self._leaves(self.tree) if columns(tree)))

    def is_arithmetic(self, tree: Tree) -> bool:
        """Whether it is a call that we compute. The frame computes all others, such as `arm == "drug"`."""
        if not isinstance(tree, Call):
            return False
        is_term = tree.function in ("|", "||", ":", *KINDS)
        return tree.function in _FUNCTIONS or is_term or not set(self.parameters).isdisjoint(columns(tree))

    def _leaves(self, tree: Tree) -> Iterator[Tree]:
        if not self.is_arithmetic(tree):
            yield from [tree] * (not self._is_parameter(tree))
            return
        assert isinstance(tree, Call)
        if tree.function not in _FUNCTIONS:
            known = [name for name in _FUNCTIONS if name.isidentifier() and name != "I"]
            raise InputError(
                f"{spell(tree)} cannot be part of a nonlinear formula.{suggestion(tree.function, known)} "
                f"On parameters it can use + - * / ^ < >, and {', '.join(known)}. "
                "Other terms, such as (1 | g), go in a parameter's formula."
            )
        if tree.options or _FUNCTIONS[tree.function][1] not in (None, len(tree.arguments)):
            count = _FUNCTIONS[tree.function][1]
            raise InputError(f"{spell(tree)}: {tree.function}() takes {count} unnamed argument(s).")
        for argument in tree.arguments:
            yield from self._leaves(argument)

    def _is_parameter(self, tree: Tree) -> bool:
        return isinstance(tree, Name) and tree.text in self.parameters

    def resolve(self, frame: Frame, widths: Widths) -> Settled:
        for tree in self.variables:
            if frame.is_factor(tree):
                raise InputError(
                    f"{spell(tree)} is categorical, but a nonlinear formula computes with it. Put it in a "
                    f"parameter's formula, as in {self.parameters[0]} ~ {spell(tree)}."
                )
            frame.numbers(tree)
        return {}

    def build(self, variables: Declarations, frame: Frame, settled: Settled, prefix: str) -> Node:
        def value(tree: Tree) -> Node:
            if isinstance(tree, Call) and self.is_arithmetic(tree):
                return _FUNCTIONS[tree.function][0](*map(value, tree.arguments))
            if self._is_parameter(tree):
                return variables.by_row[spell(tree)]
            numbers = frame.numbers(tree)
            return ex.Data(spell(tree), numbers) if columns(tree) else ex.as_node(numbers[0])

        return value(self.tree)

    def description(self, settled: Settled) -> str:
        return ""


def rewritten(formulas: list[Tree], fixed: Sequence[str], family: str) -> list[Tree]:
    """With the first one's right side as a single term. A parameter that is `fixed` needs no formula."""
    if not is_call(first := formulas[0], "~"):
        return formulas
    if family == "categorical":
        raise InputError("The categorical family takes no nonlinear formula.")
    (left, right), of_family = first.arguments, FAMILIES[family].parameters
    named, used = [spell(tree.arguments[0]) for tree in formulas[1:] if is_call(tree, "~")], columns(right)
    constants = [name for name in fixed if name in used and name not in named]
    for name in (name for name in (*named, *constants) if name in of_family and name in used):
        raise InputError(f"'{name}' is a parameter of the {family} family. Give yours another name.")
    if not (own := [name for name in (*named, *constants) if name not in of_family]):
        raise InputError("A nonlinear formula needs a formula for each of its parameters, as in a + b ~ 1.")
    for name in (name for name in own if name not in used):
        raise InputError(f"There is a formula for '{name}', but {spell(right)} does not use it.")
    curve = Call("+", (0.0, Call(CURVE, (right, *own))))
    return [Call("~", (left, curve)), *formulas[1:], *(Call("~", (Name(name), 1.0)) for name in constants)]


def parameters(statement: Statement) -> list[str]:
    return [
        str(name) for call in statement.mean.specials if call.function == CURVE for name in call.arguments[1:]
    ]


def _carriers(predictor: Predictor, prefix: str) -> list[str]:
    """The coefficients that give a parameter its level: the intercept or, without one, all."""
    if not predictor.terms:  # its prior then only gives a scale
        return [prefix.removesuffix("_")]
    return [prefix + name_of(term) for term in ([()] if () in predictor.terms else predictor.terms)]


def by_coefficient(priors: Mapping[str, Given], statement: Statement) -> dict[str, Given]:
    """A prior for a parameter goes to the coefficients that give it its level."""
    own = {statement.named(name): statement.others[name] for name in parameters(statement)}
    found = {
        coefficient: priors[name]
        for name in own
        if name in priors
        for coefficient in _carriers(own[name], f"{name}_")
    }
    return found | {name: prior for name, prior in priors.items() if name not in own}


def widths(predictor: Predictor, prefix: str, priors: Priors) -> Widths:
    """Only the user knows a parameter's units, so its other default priors go by the one that is given."""
    name = prefix.removesuffix("_")
    given = [priors.get(coefficient) for coefficient in _carriers(predictor, prefix)]
    if not (units := [_unit(name, prior) for prior in given if prior is not None]):
        raise InputError(
            f"The nonlinear parameter {name} needs a prior, since the data do not tell its scale. Give "
            f"one that covers its plausible values, as in priors={{'{name}': 'Normal(100, 50)'}} (--prior)."
        )
    unit = max(units)
    return Widths(0.0, unit, unit, unit, unit)


def _unit(name: str, prior: Prior) -> float:
    """Half the width of the central 68%, which is a normal's sd."""
    if not isinstance(prior, Distribution):
        return abs(prior) or 1.0
    is_scalar = all(node.size == 1 for node, _ in prior.ranked_nodes)
    if not (prior.proper and is_scalar and isinstance(prior.support, Reals)):
        raise InputError(
            f"The prior of {name} is {prior!r}, but must be a proper distribution of one number."
        )
    low, high = (np.ravel(ex.as_node(edge).value).astype(float) for edge in prior.support.edges)
    with np.errstate(all="ignore"):
        lower, upper = (quantile(prior, log_ndtr([-1.0]), side, low, high)[0] for side in (False, True))
    return float(f"{(upper - lower) / 2:.6g}")
