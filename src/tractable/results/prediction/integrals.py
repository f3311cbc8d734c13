"""Expressions averaged over standard normal scores, by Gauss-Hermite quadrature or Sobol points."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from tractable import expressions as ex
from tractable import runtime
from tractable.distributions.base import Distribution
from tractable.errors import UnreliableError
from tractable.expressions import Array, Node, Symbol
from tractable.graph import Values
from tractable.graph.simulation import at_points, evenly_spaced

_ORDERS = (1, 3, 5, 7, 10, 14, 20, 28, 40, 60, 90, 140, 220)
_MOST_POINTS, _MOST_IN_A_PRODUCT = 8000, 3
_TRIAL_ELEMENTS = 16
# Errors, in posterior sds: the aim of quadrature and of Sobol points, and the most that is accepted.
_QUADRATURE_ERROR, _SOBOL_ERROR, _LARGEST_ERROR = 0.005, 0.02, 0.1


class Rule(NamedTuple):
    points: Array
    """A column for each score."""
    weights: Array


class Computed(NamedTuple):
    """A symbol that stands for what has no formula, such as a quantile of `distribution`."""

    symbol: Symbol
    distribution: Distribution
    compute: Callable[[Distribution, Values, int], Array]
    """Given the distribution with fixed parameters, the values of the scores, and the number of points."""


@dataclass(frozen=True)
class Integral:
    """The average of each of `nodes`, which are vectors of one length, over the `scores`."""

    nodes: Sequence[Node]
    scores: Sequence[Symbol]
    computed: Sequence[Computed]
    rule: Rule

    @property
    def unknowns(self) -> frozenset[Symbol]:
        """The symbols whose values a call needs."""
        parameters = [node for its in self.computed for node, _ in its.distribution.ranked_nodes]
        symbols = frozenset().union(*(node.symbols for node in (*self.nodes, *parameters)))
        return symbols.difference(self.scores, (its.symbol for its in self.computed))

    def restricted(self, elements: Array) -> Integral:
        return replace(self, nodes=[ex.restrict(node, elements) for node in self.nodes])

    def __call__(self, values: Values, count: int) -> list[Array]:
        """Scores and draws lie along separate axes, so what reads no score is computed once for a draw."""
        inputs = ex.in_order(frozenset().union(*(node.symbols for node in self.nodes)))
        program, unknowns = ex.Program(inputs, self.nodes), self.unknowns
        points, weights = self.rule
        at_once = int(np.clip(8 * runtime.CACHE_ELEMENTS // program.footprint, 1, len(weights)))
        totals = [np.zeros((count, *node.shape)) for node in self.nodes]

        def add(chunk: slice) -> None:
            size, given = len(range(count)[chunk]), {symbol: values[symbol][chunk] for symbol in unknowns}
            for start in range(0, len(weights), at_once):
                some = slice(start, start + at_once)
                shape = (len(weights[some]), size)
                given |= {score: column[:, None] for score, column in zip(self.scores, points[some].T)}
                with np.errstate(all="ignore"):
                    given |= self._computed_values(given, shape)
                    for total, found in zip(totals, program(*(given[symbol] for symbol in inputs))):
                        found = np.broadcast_to(found, (*shape, *total.shape[1:]))
                        total[chunk] += np.tensordot(weights[some], found, 1)

        runtime.in_chunks(
            add, count, at_once * program.footprint, len(weights) * program.work, program.overhead
        )
        return totals

    def _computed_values(self, given: Values, shape: tuple[int, int]) -> Values:
        if not self.computed:
            return {}
        count = shape[0] * shape[1]
        flat = {
            symbol: np.broadcast_to(given[symbol], (*shape, *symbol.shape)).reshape(count, *symbol.shape)
            for symbol in (*self.unknowns, *self.scores)
        }
        for symbol, distribution, compute in self.computed:
            flat[symbol] = compute(at_points(distribution, symbol.shape, flat, count), flat, count)
        return {its.symbol: flat[its.symbol].reshape(*shape, *its.symbol.shape) for its in self.computed}

    def with_best_rule(self, values: Values, count: int) -> Integral:
        """With the smallest rule that the next one confirms, for some of the elements under these draws."""
        if not self.scores:
            return self
        size, dimension = self.nodes[0].size, len(self.scores)
        trial = self.restricted(evenly_spaced(np.arange(size), min(size, _TRIAL_ELEMENTS)))
        aim = _QUADRATURE_ERROR if dimension <= _MOST_IN_A_PRODUCT else _SOBOL_ERROR
        last, before, error = self.rule, np.hstack(trial(values, count)), 0.0
        if np.isnan(before).any():  # no rule would mend it, and the caller says why
            return self
        for rule in _rules(dimension):
            after = np.hstack(replace(trial, rule=rule)(values, count))
            if (error := _distance(before, after)) <= aim:
                break
            last, before = rule, after
        if not error <= _LARGEST_ERROR:
            raise UnreliableError(
                "The average over the population of groups does not settle, and may not exist, as under an "
                "inverse link, or heavy-tailed effects and a log link. Use groups='typical' or 'fitted'."
            )
        return replace(self, rule=last)


def centre(dimension: int) -> Rule:
    return Rule(np.zeros((1, dimension)), np.ones(1))


def _rules(dimension: int) -> Iterator[Rule]:
    if dimension > _MOST_IN_A_PRODUCT:
        from scipy.stats import qmc

        half = special.ndtri(qmc.Sobol(dimension, seed=0).random(2048))
        for count in (8, 32, 128, 512, 2048):
            yield Rule(np.vstack([half[:count], -half[:count]]), np.full(2 * count, 0.5 / count))
        return
    for order in (order for order in _ORDERS[1:] if order**dimension <= _MOST_POINTS):
        scores, weights = special.roots_hermitenorm(order)
        points = np.stack(np.meshgrid(*[scores] * dimension, indexing="ij"), -1).reshape(-1, dimension)
        yield Rule(
            points, np.ravel(functools.reduce(np.multiply.outer, [weights / weights.sum()] * dimension))
        )


def _distance(rough: Array, fine: Array) -> float:
    """In posterior sds. A draw that lies far out may be off in proportion."""
    low, middle, high = np.quantile(fine, [0.16, 0.5, 0.84], axis=0)
    scale = (high - low) / 2 + abs(fine - middle) + 1e-9 * abs(middle) + 1e-300
    return float(np.max(abs(rough - fine) / scale))
