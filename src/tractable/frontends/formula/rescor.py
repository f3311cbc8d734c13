"""Normal responses whose residuals are correlated within a row.

Each is stated given the residuals of those before it. So each keeps its own name and its own missing values,
and Gaussian integration sees plain normal rows.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.supports import POSITIVE, REAL
from tractable.expressions import Array, Node, Shape
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.groups import correlation_matrix

MATRIX = "rescor"


def pair_names(responses: Sequence[str]) -> list[str]:
    return [f"{MATRIX}({a},{b})" for a, b in itertools.combinations(responses, 2)]


class GivenResiduals(Distribution):
    """In a prediction, a response is drawn together with the others, but its mean is its own."""

    domains = {"loc": REAL, "scale": POSITIVE, "shift": REAL, "shrinkage": POSITIVE}
    support = REAL
    loc: Node
    scale: Node
    shift: Node
    shrinkage: Node

    def __init__(self, loc: Node, scale: Node, shift: Node, shrinkage: Node) -> None:
        super().__init__({}, loc=loc, scale=scale, shift=shift, shrinkage=shrinkage)

    @property
    def conditional(self) -> Distribution:
        return dist.Normal(self.loc + self.shift, self.scale * self.shrinkage)

    @property
    def predictive(self) -> Distribution:
        return dist.Normal(self.loc, self.scale)

    def log_density(self, x: Node) -> Node:
        return self.conditional.log_density(x)

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return self.conditional.draw(rng, size)


class CorrelatedResiduals:
    """`responses` are named in the order of the formula, and `order` has them as they will be declared."""

    def __init__(self, variables: Declarations, responses: list[str], order: list[str]) -> None:
        pairs, count = pair_names(responses), len(responses)
        has_own = len(pairs) == 1 and variables.priors.get(pairs[0]) is not None
        matrix = correlation_matrix(variables, pairs[0] if has_own else MATRIX, pairs, MATRIX, np.eye(count))
        for pair, (i, j) in zip(pairs, itertools.combinations(range(count), 2)):
            variables.declare(variables.name(pair, Kind.SPREAD), matrix[i, j])
        places = np.array([responses.index(name) for name in order])
        self._root = ex.cholesky(matrix[places[:, None], places])
        self._whitening = ex.triangular_inverse(self._root)
        self._earlier: list[tuple[Node, Node]] = []
        """The residuals of each response so far, and their scale."""

    def given_earlier(self, own: Distribution) -> GivenResiduals:
        assert isinstance(own, dist.Normal)
        place = len(self._earlier)
        shrinkage = self._root[place, place] if place else ex.as_node(1)
        # One slope for each residual keeps the sufficient statistics few, as a recursion would not.
        parts = (
            (-shrinkage * self._whitening[place, j] * own.scale / scale) * residual
            for j, (residual, scale) in enumerate(self._earlier)
        )
        return GivenResiduals(own.loc, own.scale, sum(parts, ex.as_node(0)), shrinkage)

    def add(self, value: Node, given: GivenResiduals) -> None:
        self._earlier.append((value - given.loc, given.scale))
