"""`mo()`: an ordered predictor whose steps all go the same way (Bürkner and Charpentier 2020)."""

from __future__ import annotations

import itertools

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula.coefficients import coefficient
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.defaults import Widths
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.special import Settled, SpecialTerm
from tractable.frontends.formula.tree import Call, Name, columns, spell


class Monotonic(SpecialTerm):
    """The coefficient is the average step, and a simplex has each step's share of the whole change."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.x = self.arguments(["x"]).get("x", 0.0)
        if not columns(self.x):
            raise self.error("it takes one column, of whole numbers or an ordered factor.")
        # Whole numbers are levels too, with nothing between them.
        self.variables, self.groups = [self.x], [self.x] * isinstance(self.x, Name)

    def resolve(self, frame: Frame, widths: Widths) -> Settled:
        name, lowest = spell(self.x), None
        if frame.is_factor(self.x):
            levels, _, is_ordered = frame.factor(self.x)
            if not is_ordered:
                example = f'mo(factor({name}, levels=c("low", "middle", "high")))'
                raise self.error(f"the levels of {name} have no order. Give them one, as in {example}.")
        else:
            values = frame.numbers(self.x)
            frame.require(self.x, values, values % 1 == 0, "mo() needs whole numbers or an ordered factor.")
            limits.CATEGORIES.check(np.ptp(values) + 1, spell(self.call), f"Use s({name}), or ranks.")
            lowest = int(values.min())
            levels = [str(value) for value in range(lowest, int(values.max()) + 1)]
        if len(levels) < 3:
            raise self.error(f"{name} has fewer than three levels. Write it as a plain term.")
        return {"levels": levels, "lowest": lowest, "scale": widths.contrast / (len(levels) - 1)}

    def build(self, variables: Declarations, frame: Frame, settled: Settled, prefix: str) -> Node:
        label = prefix + spell(self.call)
        steps = [f"{lower}|{upper}" for lower, upper in itertools.pairwise(settled["levels"])]
        average = coefficient(variables, label, settled["scale"], 1)[0]
        name = variables.name(f"simo({label})", Kind.SPREAD)
        given = variables.priors.get(name)
        if given is not None and not (
            isinstance(given, dist.Dirichlet) and given.event_shape == (len(steps),)
        ):
            raise InputError(f"The prior of {name} must be a Dirichlet with {len(steps)} numbers.")
        prior = given or dist.Dirichlet(np.ones(len(steps)))
        variables.note(name, prior, "as given" if given else "")
        shares = variables.declare(name, prior, (len(steps),), steps)
        heights = shares @ (len(steps) * np.triu(np.ones((len(steps), len(steps) + 1)), 1))
        return average * ex.take(heights, self._codes(frame, settled))

    def _codes(self, frame: Frame, settled: Settled) -> Array:
        if settled["lowest"] is None:
            return frame.factor(self.x).codes
        values, levels = frame.numbers(self.x), settled["levels"]
        codes = values - settled["lowest"]
        rule = f"mo() was fitted to the whole numbers from {levels[0]} to {levels[-1]}."
        frame.require(self.x, values, np.isin(codes, np.arange(len(levels))), rule)
        return np.asarray(codes, int)

    def description(self, settled: Settled) -> str:
        return (
            f"{spell(self.call)} is 0 at the lowest level. Each step adds its share, from simo, of "
            f"{len(settled['levels']) - 1} times the coefficient."
        )
