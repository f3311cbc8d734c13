"""A stationary autoregression, stated by its partial autocorrelations (Barndorff-Nielsen and Schou 1973).

Any numbers between -1 and 1 give one, so no prior has a wall.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Array, Node
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.priors import confined


class Autoregression(NamedTuple):
    coefficients: list[Node]
    correlations: list[Node]
    """At the lags from 0 to the order."""
    unexplained: Node
    """The variance of an innovation, over that of the series."""

    @classmethod
    def declared(cls, variables: Declarations, prefix: str, order: int, lowest: float = -1) -> Autoregression:
        name = variables.name(f"{prefix}ar", Kind.SPREAD)
        own = name if order == 1 else f"{prefix}pacf"
        given = variables.priors.get(own)
        prior = dist.Uniform(lowest, 1) if given is None else confined(own, given, 1, lowest)
        variables.note(own, prior, "" if given is None else "as given")
        if order == 1:
            return cls.of([variables.declare(name, prior)])
        lags = [str(lag + 1) for lag in range(order)]
        partial = variables.declare(own, prior, (order,), lags)
        found = cls.of([partial[lag] for lag in range(order)])
        variables.declare(name, ex.stack(found.coefficients), labels=lags)
        return found

    @classmethod
    def of(cls, partials: list[Node]) -> Autoregression:
        """By Durbin and Levinson's recursion."""
        coefficients, correlations, unexplained = list[Node](), [ex.as_node(1)], ex.as_node(1)
        for partial in partials:
            expected = (a * b for a, b in zip(coefficients, correlations[::-1]))
            correlations.append(sum(expected, partial * unexplained))
            coefficients = [*(a - partial * b for a, b in zip(coefficients, coefficients[::-1])), partial]
            unexplained *= 1 - ex.square(partial)
        return cls(coefficients, correlations, unexplained)

    def at(self, lags: Array) -> Node:
        """The correlations at whole lags. Beyond the order, by squaring the matrix of one step."""
        order, lags = len(self.coefficients), lags.astype(int)
        if lags.max(initial=0) <= order:
            return ex.take(ex.stack(self.correlations), lags)
        last = ex.reshape(ex.stack(self.coefficients[::-1]), (1, order))
        power = ex.concatenate([np.eye(order)[1:], last], 0) if order > 1 else last
        states = ex.broadcast(ex.stack(self.correlations[:order]), (len(lags), order))
        for bit in range(int(lags.max()).bit_length()):
            if (is_set := (lags >> bit) % 2 == 1).any():
                states = ex.where(is_set[:, None], states @ ex.matrix_transpose(power), states)
            power = power @ power
        return states[:, 0]
