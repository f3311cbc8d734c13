"""The arguments that the terms of time share: `time`, and `gr` for a series in each group."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tractable.frontends.formula.design import grouping
from tractable.frontends.formula.factors import Factor
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.special import Called
from tractable.frontends.formula.terms import Term, name_of
from tractable.frontends.formula.tree import Call, Tree, columns, is_call, spell

AUTOREGRESSION = ["time", "gr", "p"], ["cov"]
"""Both values of brms's `cov` give the exact likelihood here."""
_MOST_LAGS = 12


class Timing(Called):
    def __init__(self, call: Call, positional: Sequence[str], named: Sequence[str] = ()) -> None:
        super().__init__(call)
        self.given = self.arguments(positional, named)
        for key in (key for key in ("time", "gr") if key in self.given and not columns(self.given[key])):
            raise self.error(f"{key} is {spell(self.given[key])}, but must be a column.")
        self.time = self.given.get("time")
        self.group = _crossed(self.given["gr"]) if "gr" in self.given else ()

    def whole(self, key: str, default: int | None, least: int, most: int) -> int:
        value = self.given.get(key, default)
        if not (isinstance(value, int | float) and value % 1 == 0 and least <= value <= most):
            raise self.error(f"{key} must be a whole number from {least} to {most}.")
        return int(value)

    def lags(self) -> int:
        return self.whole("p", 1, 1, _MOST_LAGS)

    def series(self, frame: Frame) -> Factor:
        return grouping(frame, self.group) if self.group else Factor([""], np.zeros(frame.size, int))

    @property
    def for_each(self) -> str:
        return f" in each {name_of(self.group)}" * bool(self.group)


def _crossed(tree: Tree) -> Term:
    return sum(map(_crossed, tree.arguments), ()) if is_call(tree, ":") else (tree,)
