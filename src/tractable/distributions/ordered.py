"""Independent values, given that they come out in increasing order.

Where the elements differ, the line is cut into cells, and a recursion over the elements sums the
probability of every way to put them in cells that never step down.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Self, Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import (
    Distribution,
    Placement,
)
from tractable.distributions.inversion import invert_between, quantile, restricted
from tractable.distributions.supports import (
    Increasing,
)
from tractable.distributions.wrapping import Modified, log_probability, scalar_support
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape

_SCORES = np.arange(0, 38, 0.1)  # each element cuts cells at the quantiles of these normal scores


def _shared(node: Node, rank: int) -> Node:
    """The parameter with an axis for the elements, of length one if it is the same for them all."""
    own = [slice(None)] * rank
    if node.ndim == rank:
        return node[(None, *own)]
    axis = -rank - 1
    copies = node.sources() if isinstance(node, ex.layout.Rearrangement) else ex.positions(node.shape)
    values = node.value if node.fixed else copies
    return node[(..., slice(1), *own)] if (values == values.take([0], axis)).all() else node


class Ordered(Modified):
    """An increasing vector of `length` elements, over which the last batch axis of `base` runs."""

    anchor = 0
    """The element from which the others are reached by steps. It changes only the coordinates."""

    def __init__(self, base: Distribution, length: int, **placement: Unpack[Placement]) -> None:
        if scalar_support(self.name, base).discrete:
            raise InputError(f"An ordered vector needs a continuous distribution, which {base.name} is not.")
        if base.batch_shape[-1:] not in ((), (1,), (length,)):
            raise InputError(
                f"An ordered vector of {length} elements cannot have parameters of shape {base.batch_shape}."
            )
        self.length = length
        super().__init__(base.map_parameters(_shared), placement)
        self.placement = placement
        if self._differ and not all(node.fixed for node, _ in self.ranked_nodes):
            raise InputError(
                f"The elements of an ordered {base.name} must share their parameters, unless all are fixed: "
                "otherwise the probability of coming out in order is not known."
            )
        edges = [ex.as_node(edge) for edge in self.support.element.edges]
        if any(_shared(edge, 0).shape[-1] > 1 for edge in edges):
            raise InputError(f"The elements of an ordered {base.name} must share their bounds.")

    @property
    def _differ(self) -> bool:
        return self.base.batch_shape[-1:] not in ((), (1,))

    @property
    def support(self) -> Increasing:
        return Increasing(scalar_support(self.name, self.base), self.anchor)

    @property
    def event_shape(self) -> Shape:
        return (self.length,)

    def map_parameters(self, change: Callable[[Node, int], Node]) -> Self:
        return super().map_parameters(lambda node, rank: change(node, rank + 1))

    def _distinct(self, size: Shape) -> Iterator[tuple[_Cells, Array]]:
        """The cells of each distinct set of parameters, and where it applies in an array of shape `size`."""
        shape = self.batch_shape
        columns = [
            np.broadcast_to(node.value, shape + node.shape[node.ndim - rank :]).reshape(math.prod(shape), -1)
            for node, rank in self.ranked_nodes
        ]
        _, firsts, kinds = np.unique(np.hstack(columns), axis=0, return_index=True, return_inverse=True)
        for kind, first in enumerate(firsts):
            row = restricted(self.base, shape + self.event_shape, np.unravel_index(first, shape))
            yield _Cells(row, self.length), np.broadcast_to(kinds.reshape(shape) == kind, size)

    def _log_chance_of_order(self) -> Operand:
        if not self._differ:
            return -math.lgamma(self.length + 1) if self.proper else 0
        chance = np.empty(self.batch_shape)
        for cells, chosen in self._distinct(chance.shape):
            chance[chosen] = cells.log_chance_of_order()
        return chance

    def log_density(self, x: Node) -> Node:
        return ex.sum_over(self.base.log_density(x), -1) - self._log_chance_of_order()

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        if not self._differ:
            return np.sort(self.base.draw(rng, size + self.event_shape), axis=-1)
        result = np.empty(size + self.event_shape)
        for cells, chosen in self._distinct(size):
            result[chosen] = cells.draw(rng, int(chosen.sum()))
        return result

    def _arguments(self) -> list[str]:
        base = self.base.map_parameters(
            lambda node, rank: node[0] if node.shape[: node.ndim - rank] == (1,) else node
        )
        return [repr(base), str(self.length)]


class _Cells:
    """A fine partition of the line, for a vector of distributions with fixed parameters."""

    def __init__(self, elements: Distribution, length: int) -> None:
        self.elements, self.length = elements, length
        levels = np.tile(ex.log_ndtr(-_SCORES).value, length)
        each = self._repeated(_SCORES.size)
        ends = [ex.as_node(edge).value.flat[0] for edge in scalar_support("Ordered", elements).edges]
        with np.errstate(all="ignore"):
            low, high = (np.full(levels.shape, end) for end in ends)
            cuts = np.unique([quantile(each, levels, upper, low, high) for upper in (False, True)])
        halved = np.insert(cuts, range(1, cuts.size), (cuts[:-1] + cuts[1:]) / 2)
        self.coarse, self.edges = (np.concatenate([ends[:1], inner, ends[1:]]) for inner in (cuts, halved))

    def _repeated(self, count: int) -> Distribution:
        return restricted(self.elements, (self.length,), np.arange(self.length).repeat(count))

    def _log_masses(self, edges: Array) -> Array:
        """One row an element, one column a cell."""
        return log_probability(
            self.elements, ex.Constant(edges[:-1, None]), ex.Constant(edges[1:, None])
        ).value.T

    def _log_chance(self, edges: Array) -> float:
        """Taking the elements that share a cell to be equally likely in any order."""
        masses = self._log_masses(edges)
        before = [np.zeros(edges.size)]  # that the first k elements are in order below each edge
        for k in range(1, self.length + 1):
            runs = masses[k - 1 :: -1].cumsum(axis=0)
            ways = [before[k - r][:-1] + runs[r - 1] - math.lgamma(r + 1) for r in range(1, k + 1)]
            before.append(np.logaddexp.accumulate(np.append(-math.inf, np.logaddexp.reduce(ways))))
        return float(before[-1][-1])

    def log_chance_of_order(self) -> float:
        # The error falls with the square of the cells' width, so two widths remove most of it.
        return (4 * self._log_chance(self.edges) - self._log_chance(self.coarse)) / 3

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Cells that never step down, a value in each, and another try if two in a cell are out of order."""
        totals, running = [], np.zeros(1)
        for masses in self._log_masses(self.edges):
            totals.append(running := np.logaddexp.accumulate(running + masses))
        kept = np.empty((0, self.length))
        while (missing := count - len(kept)) > 0:
            batch = 2 * missing if len(kept) else missing + 16
            cells = [np.full(batch, -1)]
            for total in reversed(totals):
                cells.append(np.searchsorted(total, total[cells[-1]] - rng.standard_exponential(batch)))
            flat = np.concatenate(cells[:0:-1])
            x = invert_between(self._repeated(batch), self.edges[flat], self.edges[flat + 1], rng)
            x = x.reshape(self.length, batch).T
            kept = np.concatenate([kept, x[(np.diff(x) >= 0).all(axis=-1)]])
        return kept[:count]
