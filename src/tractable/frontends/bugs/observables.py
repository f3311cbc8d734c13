"""Observable functions: `y ~ dinterval(...)`, `dround` and `dsum` say that a function's value was seen."""

from __future__ import annotations

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import show
from tractable.distributions.observed import PointMass
from tractable.distributions.supports import REAL, Integers
from tractable.errors import InputError
from tractable.expressions import Node
from tractable.graph import Site

SUMS = ("dsum", "sum")
OBSERVABLE = ("dinterval", "dround", *SUMS)


class Observable(PointMass):
    """Its result is a function of `t`."""

    t: Node

    def edges(self, x: Node) -> tuple[Node, Node]:
        """The result is x when t is above the first and at most the second."""
        raise NotImplementedError

    def whole_edges(self, x: Node) -> tuple[Node, Node]:
        """The same for a t that is a whole number, and so may lie exactly on an edge."""
        return self.edges(x)


class Total(Observable):
    name = "dsum"
    domains = {"t": REAL}

    def __init__(self, t: Node) -> None:
        super().__init__({}, t=t)

    @property
    def result(self) -> Node:
        return self.t


class Rounded(Observable):
    name = "dround"
    domains = {"t": REAL, "digits": Integers()}
    digits: Node

    def __init__(self, t: Node, digits: Node) -> None:
        super().__init__({}, t=t, digits=digits)

    @property
    def result(self) -> Node:
        # Neither 0.1 nor 0.01 is exact, so a tie could go either way if they were used.
        digits = ex.floor(self.digits + 0.5)
        up, down = ex.power(10, ex.maximum(digits, 0)), ex.power(10, ex.maximum(-digits, 0))
        # As in JAGS, only the fraction is scaled, which shows that 2.675 is stored as a little less.
        whole = ex.where(digits > 0, ex.trunc(self.t), 0)
        return (whole * up + ex.rint((self.t - whole) * up / down) * down) / up

    def edges(self, x: Node) -> tuple[Node, Node]:
        half = ex.power(10, -self.digits) / 2
        return x - half, x + half

    def whole_edges(self, x: Node) -> tuple[Node, Node]:
        """A tie goes to the even neighbour, which so has both of its edges, and an odd one neither."""
        lower, upper = self.edges(x)
        is_in = [ex.equal(Rounded(ex.floor(edge), self.digits).result, x) for edge in (lower, upper)]
        has_ties = self.digits < 0
        return lower - (has_ties & is_in[0]), upper - (has_ties & ~is_in[1])


def check_consistent(site: Site) -> None:
    """Raise if the data alone contradict an observable function."""
    family, shape = site.distribution, site.value.shape
    if isinstance(family, Rounded) and family.t.symbols:
        family = Rounded(site.value, family.digits)
    if not (isinstance(family, Observable) and family.result.fixed):
        return
    wrong = family.differs(site.value).value
    if wrong.any():
        place = np.unravel_index(np.argmax(wrong), shape)
        arguments = [
            show(ex.broadcast(node, shape + node.shape[node.ndim - rank :])[place])
            for node, rank in family.ranked_nodes
        ]
        result = show(ex.broadcast(family.result, shape)[place])
        raise InputError(
            f"{site.element(int(np.argmax(wrong)))} is {show(site.value[place])}, but must be "
            f"{family.name}({', '.join(arguments)}), which is {result}."
        )
