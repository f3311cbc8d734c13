"""What smooths and Gaussian processes share: numbers to vary over, and `by=`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tractable.expressions import Array
from tractable.frontends.formula import intervals
from tractable.frontends.formula.declarations import Declarations
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.special import SpecialTerm
from tractable.frontends.formula.tree import BRACKETS, Call, Tree, columns, is_call, spell
from tractable.frontends.formula.vocabulary import CONSTANTS, ELEMENTWISE, OPERATORS


class CurveTerm(SpecialTerm):
    """A factor in `by` gives each of its levels a curve, and a number multiplies the curve."""

    def __init__(self, call: Call, options: Sequence[str]) -> None:
        super().__init__(call)
        self.inputs = call.arguments
        self.options = self.arguments((), options, skipped=len(self.inputs))
        if not self.inputs or not all(map(columns, self.inputs)):
            raise self.error(f"it takes columns, and then options by name, as in {call.function}(x, k=20).")
        if len(set(self.inputs)) < len(self.inputs):
            raise self.error("it has the same variable twice.")
        self.by = self.options.get("by")
        if self.by is not None and not columns(self.by):
            raise self.error(f"by is {spell(self.by)}, but must be a column.")
        self.variables = [*self.inputs, *([] if self.by is None else [self.by])]

    def points(self, frame: Frame) -> Array:
        """A row for each row, and a column for each variable."""
        for tree in filter(frame.is_factor, self.inputs):
            raise self.error(f"{spell(tree)} is a factor. For a curve in each level, write by={spell(tree)}.")
        return np.column_stack([frame.numbers(tree) for tree in self.inputs])

    def levels(self, frame: Frame) -> list[str] | None:
        """None unless `by` is a factor."""
        return frame.factor(self.by).levels if self.by is not None and frame.is_factor(self.by) else None

    def multiplier(self, frame: Frame, level: str | None) -> Array:
        """Of one curve, in each row."""
        if self.by is None:
            return np.ones(frame.size)
        if level is None:
            return frame.numbers(self.by)
        levels, codes, _ = frame.factor(self.by)
        return np.asarray(codes == levels.index(level), float)

    def size_of_by(self, frame: Frame) -> float:
        """Default priors are for a typical value of a number in `by`."""
        if self.levels(frame) is not None:
            return 1.0
        if not (values := self.multiplier(frame, None)).any():
            raise self.error("by is 0 in every row.")
        return float(np.sqrt(np.mean(np.square(values[values != 0]))))

    def label(self, variables: Declarations, prefix: str, level: str | None) -> str:
        """As in `s(x):g.a`. The options are part of it only if another term has the same variables."""
        by = "" if self.by is None else f":{spell(self.by)}{'' if level is None else f'.{level}'}"
        short = prefix + spell(self.call._replace(options=())) + by
        is_taken = f"{short} effects" in variables.graph.quantities
        return prefix + spell(self.call) + by if is_taken else short

    def each(self, name: str, count: int) -> list[Tree | None]:
        """An option that has one value for all of `count` variables, or one for each."""
        given = self.options.get(name)
        values: list[Tree | None] = [given]
        if given is not None and is_call(given, "c"):
            values = list(given.arguments)
        if len(values) not in (1, count):
            raise self.error(f"{name} must have one value{f', or {count}' * (count > 1)}.")
        return values * (count // len(values))

    def whole(self, name: str, value: Tree | None, most: int) -> int | None:
        if value is not None and not (isinstance(value, float) and value % 1 == 0 and 1 <= value <= most):
            raise self.error(f"{name} is {spell(value)}, but must be a whole number from 1 to {most}.")
        return None if value is None else int(value)

    def numbers(self, name: str) -> Array | None:
        """An option such as `5 / 4`, `c(-pi, pi)` or `seq(0, 24, by=4)`."""
        if name not in self.options:
            return None
        fault = f"{name} must be finite numbers, as in c(0, 24)."

        def read(tree: Tree) -> Any:
            if isinstance(tree, float):
                return tree
            if spell(tree) in CONSTANTS:
                return CONSTANTS[spell(tree)]
            if is_call(tree, "c"):
                return np.hstack([[], *map(read, tree.arguments)])
            if is_call(tree, "seq", ":"):
                return intervals.sequence(tree, read)
            if not is_call(tree, BRACKETS, "+", "-", "*", "/", "^"):
                raise self.error(fault)
            parts = [np.asarray(read(argument)) for argument in tree.arguments]
            if len({part.size for part in parts} - {1}) > 1:
                raise self.error(fault)
            return (OPERATORS | ELEMENTWISE)[tree.function](*parts)

        with np.errstate(all="ignore"):
            if not np.isfinite(found := np.ravel(read(self.options[name]))).all():
                raise self.error(fault)
        return found
