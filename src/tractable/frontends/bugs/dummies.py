"""Whether zeros under `dpois`, or ones under `dbern`, are data or the dummies of a trick.

Real data may happen to be all zeros, so it is read from how the rate or the probability is written.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tractable.data import Dataset
from tractable.expressions import Symbol
from tractable.frontends.bugs.families import FAMILIES
from tractable.frontends.bugs.syntax import Call, Expression, Name, Script, mentions
from tractable.graph import Quantity

_SUMS = ("+", "-", "unary -", "sum")
_ARITHMETIC = (*_SUMS, "*", "/", "%*%", "inprod", "mean")
_EXPONENTIALS = ("exp", "log<-")
_INVERSE_LINKS = (*_EXPONENTIALS, "ilogit", "phi", "icloglog", "logit<-", "probit<-", "cloglog<-")
_LOGS = ("log", "loggam", "logfact", "logdet")
_DUMMY_NAME = re.compile(r"(?i:(zero|one)[._]?\d*$|(.*[._])?(zeroe?s|ones))(?![a-z])")
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "^": np.power,
    "**": np.power,
    "pow": np.power,
    "*": np.multiply,
    "/": np.divide,
    "unary -": np.negative,
}
_LARGE = 10  # a density's own constant is smaller, and seldom a whole number


class Argument:
    """That of the distribution of `name`, followed through the relations that define it."""

    def __init__(self, script: Script, quantities: Mapping[str, Quantity], name: str) -> None:
        self._quantities, self._name = quantities, name
        self._definitions: dict[str, list[Expression]] = {}
        for relation in (each for each in script.model if not each.stochastic):
            self._definitions.setdefault(relation.target.name, []).append(relation.right)
        own = [each for each in (*script.data, *script.model) if each.target.name == name]
        self._is_set = any(isinstance(each.right, float) for each in own)
        calls = [each.right for each in own if isinstance(each.right, Call) and each.stochastic]
        self.is_rate = any(call.name == "dpois" for call in calls)
        self._roots = [call.arguments[0] for call in calls if call.name in ("dpois", "dbern")]

    def is_trick(self, data: Dataset) -> bool:
        """Only where it plainly is. What is taken for data has the posterior that JAGS gives it."""
        if self._is_declared and not self._is_predictor:
            return True
        if self.is_rate:
            return self._is_log_likelihood
        tops = self._functions(self._leaves(self._roots, lambda call: False))
        is_bare = bool(tops) and all(name in FAMILIES for name in tops)
        return is_bare or (self._has_density(self._roots) and self.padding(data) > 0)

    @property
    def _is_declared(self) -> bool:
        return self._is_set or bool(_DUMMY_NAME.match(self._name))

    def _unknowns(self, *expressions: Expression | None) -> set[Symbol]:
        known = (self._quantities.get(name.name) for name in mentions(*expressions))
        return {symbol for quantity in known if quantity is not None for symbol in quantity.node.symbols}

    def _is_random(self, x: Expression | None) -> bool:
        return bool(self._unknowns(x))

    def _leaves(self, roots: Sequence[Expression], enters: Callable[[Call], bool]) -> list[Expression]:
        """What lies under the calls that it enters, and under random names."""
        pending, seen, found = list(roots), set(), []
        while pending:
            x = pending.pop()
            if isinstance(x, Name) and x.name in self._definitions and self._is_random(x):
                pending += [] if x.name in seen else self._definitions[x.name]
                seen.add(x.name)
            elif isinstance(x, Call) and self._is_random(x) and enters(x):
                pending += x.arguments
            else:
                found.append(x)
        return found

    def _functions(self, leaves: list[Expression]) -> list[str]:
        return [x.name for x in leaves if isinstance(x, Call) and self._is_random(x)]

    @property
    def _is_predictor(self) -> bool:
        """Sums and products of unknowns, through a link or not."""
        tops = self._leaves(self._roots, lambda call: False)
        inner = [x.arguments[0] if isinstance(x, Call) and x.name in _INVERSE_LINKS else x for x in tops]
        return not self._functions(self._leaves(inner, lambda call: call.name in _ARITHMETIC))

    @property
    def _is_log_likelihood(self) -> bool:
        """A term is the log of a density, or normalises another, as in `log(s) + pow(y / s, 2) / 2`."""

        def is_linear(call: Call) -> bool:
            is_scaling = call.name in ("*", "/") and not all(map(self._is_random, call.arguments))
            return is_scaling or call.name in _SUMS

        parts = self._leaves(self._roots, is_linear)
        terms = [x for x in parts if isinstance(x, Call) and self._is_random(x)]
        logs = [term for term in terms if term.name in _LOGS]
        others = [term for term in terms if term.name not in _LOGS]
        curves = [
            x for x in self._leaves(others, lambda call: call.name in (*_SUMS, "*")) if isinstance(x, Call)
        ]
        # An unknown that is only added, as an intercept is, would run off to infinity in a trick.
        has_intercept = self._unknowns(*parts) != self._unknowns(*terms)
        return (
            any(term.name.startswith("logdensity.") for term in terms)
            or any(self._has_density(log.arguments) for log in logs)
            or not (has_intercept or self._unknowns(*logs).isdisjoint(self._unknowns(*curves)))
        )

    def _has_density(self, roots: Sequence[Expression]) -> bool:
        factors = self._leaves(
            roots, lambda call: call.name in ("+", "*", "/", "sum", "prod", *_EXPONENTIALS)
        )
        return any(name in FAMILIES or name.startswith("logdensity.") for name in self._functions(factors))

    def padding(self, data: Dataset) -> float:
        """What each row's log likelihood loses to the constant that keeps the argument within its range."""
        if not self._roots or (self._is_predictor and not self._is_declared):
            return 0.0
        return sum(self._constants(self._roots[0], self.is_rate, 1 if self.is_rate else -1, data, set()))

    def _constants(
        self, x: Expression, is_sum: bool, sign: int, data: Dataset, seen: set[str]
    ) -> Iterator[float]:
        """The round or large numbers among the terms of a sum, or the logs of those among factors."""
        if isinstance(x, Call) and x.name in (("+", "-", "unary -") if is_sum else ("*", "/")):
            for place, operand in enumerate(x.arguments):
                is_inverted = x.name == "unary -" or (place > 0 and x.name in "-/")
                yield from self._constants(operand, is_sum, -sign if is_inverted else sign, data, seen)
        elif not self._is_random(x):
            value = self._number(x, data)
            size = abs(value) if is_sum else max(value, 1 / value) if value > 0 else math.nan
            if math.isfinite(size) and (size >= _LARGE or math.isclose(size, round(size))):
                yield sign * (value if is_sum else math.log(value))
        elif isinstance(x, Name) and x.name in self._definitions and x.name not in seen:
            seen.add(x.name)
            yield from self._constants(self._definitions[x.name][0], is_sum, sign, data, seen)
        elif isinstance(x, Call) and x.name in _EXPONENTIALS and not is_sum:
            yield from self._constants(x.arguments[0], True, sign, data, seen)

    def _number(self, x: Expression, data: Dataset) -> float:
        """NaN unless it is plainly one number."""
        if isinstance(x, float):
            return x
        if isinstance(x, Call):
            if x.name not in _ON_NUMBERS:
                return math.nan
            return float(_ON_NUMBERS[x.name](*(self._number(each, data) for each in x.arguments)))
        known = self._quantities.get(x.name)
        values = known.node.value if known else data[x.name].codes() if x.name in data else np.array([])
        return float(values.item()) if values.size == 1 else math.nan
