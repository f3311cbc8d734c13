"""Time series: variables whose elements depend on earlier ones. Time runs along the last axis."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits
from tractable.distributions.base import Distribution, Placement, Requirement, show
from tractable.distributions.wrapping import require_distribution
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node, Operand, Shape
from tractable.frontends.python.expression import Expression

_KEYWORDS = ("observed", "shape", "per")


class Part(NamedTuple):
    """Some elements of a variable. `given` makes their distribution from the whole variable's value."""

    places: Array
    given: Callable[[Node], Distribution]
    stages: Array | None = None


class Series:
    """`x[t] ~ Normal(expected(x), scale)` after the first `order` elements, which follow `initial`."""

    order = 1
    event_shape: Shape = ()

    def __init__(self, initial: Distribution | None, placement: Placement, **parameters: Operand) -> None:
        self.name = type(self).__name__
        for keyword in placement.keys() - _KEYWORDS:
            hint = suggestion(keyword, [*parameters, "initial", *_KEYWORDS])
            raise InputError(f"{self.name} has no argument '{keyword}'.{hint}")
        if initial is not None:
            require_distribution(f"initial= of {self.name}", initial)
        self.initial, self.placement = initial, placement
        self.parameters = {name: ex.numeric(operand) for name, operand in parameters.items()}

    def expected(self, x: Node) -> Node:
        """The mean of every element after the first `order`, given those before it."""
        raise NotImplementedError

    def step(self, x: Node) -> Distribution:
        """The distribution of those elements."""
        return dist.Normal(self.expected(x), self.later("scale"))

    def default_start(self) -> Distribution:
        raise NotImplementedError

    @property
    def ranked_nodes(self) -> list[tuple[Node, int]]:
        return [(node, 0) for node in self.parameters.values()]

    @property
    def batch_shape(self) -> Shape:
        return ex.common_shape(*(node.shape[: node.ndim - rank] for node, rank in self.ranked_nodes))

    def map_parameters(self, change: Callable[[Node, int], Node]) -> Self:
        changed = copy.copy(self)
        changed.parameters = {name: change(node, 0) for name, node in self.parameters.items()}
        return changed

    def at(self, name: str, times: slice) -> Node:
        """A parameter may have a value for each time."""
        parameter = self.parameters[name]
        return parameter[..., times] if parameter.shape[-1:] > (1,) else parameter

    def later(self, name: str) -> Node:
        return self.at(name, slice(self.order, None))

    def parts(self, name: str, shape: Shape) -> list[Part]:
        if not shape or shape[-1] <= self.order:
            raise InputError(
                f"{name} has shape {shape}, but this {self.name} needs at least {self.order + 1} times along "
                "its last axis. Give it shape=, per= or observed=."
            )
        start, places = self.initial or self.default_start(), ex.positions(shape)
        first, later = places[..., : self.order], places[..., self.order :]
        own = start.batch_shape + start.event_shape
        if len(own) > len(shape) or any(n not in (1, m) for n, m in zip(own[::-1], first.shape[::-1])):
            raise InputError(f"The start of {name} has shape {first.shape}, but initial= gives shape {own}.")
        return [
            Part(first, lambda x: start),
            Part(later, self.step, later % shape[-1]),
        ]


class InParts(Series):
    """A variable whose parts are given, as a formula gives them."""

    def __init__(self, parts: list[Part]) -> None:
        super().__init__(None, {})
        self._parts = parts

    def parts(self, name: str, shape: Shape) -> list[Part]:
        return self._parts


class RandomWalk(Series):
    """`x[t] ~ Normal(x[t - 1] + drift, scale)`. Without `initial`, it is one step from zero at time 0."""

    def __init__(
        self,
        scale: Operand,
        *,
        drift: Operand = 0,
        initial: Distribution | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(initial, placement, scale=scale, drift=drift)

    def expected(self, x: Node) -> Node:
        return x[..., :-1] + self.later("drift")

    def default_start(self) -> Distribution:
        return dist.Normal(self.at("drift", slice(1)), self.at("scale", slice(1)))


class _StationaryStart(dist.MultivariateNormal):
    """Coefficients with no stationary distribution are impossible, and not merely beyond computing."""

    def requirements(self) -> Iterator[Requirement]:
        exists = ex.all_over(ex.diagonal(ex.cholesky(self.cov)) > 0, -1)
        yield Requirement("covariance", self.cov, exists, "positive definite, as for a stationary series")


class AR(Series):
    """`x[t] - mean ~ Normal(sum(coefficients[..., k] * (x[t - 1 - k] - mean)), scale)`.

    Without `initial` the series starts from its stationary distribution, so the coefficients must have one.
    """

    def __init__(
        self,
        coefficients: Operand,
        scale: Operand,
        *,
        mean: Operand = 0,
        initial: Distribution | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        lags = ex.numeric(coefficients)
        lags = lags if lags.ndim else lags[None]
        if isinstance(coefficients, Expression) and coefficients.ndim == 1 and coefficients.labels:
            raise InputError(
                f"The last axis of the coefficients of AR runs over lags. For one coefficient for each "
                f"{coefficients.labels.column}, write {coefficients.name}[:, None]."
            )
        self.order = lags.shape[-1]
        if not self.order:
            raise InputError("AR needs at least one coefficient.")
        each = {f"lag {k + 1}": lags[..., k : k + 1] if lags.ndim > 1 else lags[k] for k in range(self.order)}
        super().__init__(initial, placement, scale=scale, mean=mean, **each)

    @property
    def coefficients(self) -> list[Node]:
        return [self.parameters[f"lag {k + 1}"] for k in range(self.order)]

    def expected(self, x: Node) -> Node:
        centred, length = x - self.parameters["mean"], x.shape[-1]
        lagged = (centred[..., self.order - lag : length - lag] for lag in range(1, self.order + 1))
        return sum((c * past for c, past in zip(self.coefficients, lagged)), self.later("mean"))

    def default_start(self) -> Distribution:
        level, scale = self.at("mean", slice(self.order)), self.at("scale", slice(1))
        lags = ex.stack([c[..., 0] if c.ndim else c for c in self.coefficients], -1)
        for row in lags.value.reshape(-1, self.order) if lags.fixed else ():
            if not (np.isfinite(row).all() and (np.abs(np.roots([1, *-row])) < 1 - 1e-9).all()):
                raise InputError(
                    f"An AR with coefficients {show(ex.as_node(row))} has no stationary distribution to "
                    "start from. Give it initial=."
                )
        if self.order == 1:
            return dist.Normal(level, scale * (1 - ex.square(self.coefficients[0])) ** -0.5)
        # The Yule-Walker equations give the autocovariances at lags 0 to `order`.
        steps = np.arange(self.order + 1)
        uses = np.abs(steps[:, None] - steps[1:])[:, None, :] == steps[:, None]
        system = np.eye(self.order + 1) - ex.sum_over(lags[..., None, None, :] * uses.astype(float), -1)
        unit = ex.inverse(system)[..., np.abs(steps[:-1, None] - steps[:-1]), 0]
        return _StationaryStart(level * np.ones(self.order), cov=ex.square(scale)[..., None] * unit)


def scan(step: Callable[..., Any], initial: Any, *sequences: Any, length: int | None = None) -> Any:
    """A recursion: `state = step(state, *items)` for the items along the first axis of the sequences.

    Returns every state after the initial one, stacked. If the state is a tuple, so is the result.
    With no sequence, give the number of steps as `length`.
    """
    limits.UNKNOWNS.check(length or 0, "scan")
    driving = [*map(ex.numeric, sequences), *([] if length is None else [ex.as_node(np.arange(length))])]
    if len({node.shape[:1] for node in driving}) != 1 or driving[0].shape[:1] < (1,):
        shapes_given = ", ".join(str(node.shape) for node in driving) or "none"
        raise InputError(f"scan needs length=, or sequences of one length above 0, but has {shapes_given}.")
    is_tuple = isinstance(initial, tuple)
    starts = [ex.numeric(part) for part in (initial if is_tuple else [initial])]
    shapes = [start.shape for start in starts]

    def packed_step(state: Node, *items: Node) -> Node:
        parts = tuple(map(Expression, ex.split(state, shapes)))
        new = step(parts if is_tuple else parts[0], *map(Expression, items[: len(sequences)]))
        if new is None or isinstance(new, Distribution):
            raise InputError(
                "The step of a scan must return the next state, as an expression. Declare any noise outside "
                "the scan, and pass it in as a sequence."
            )
        results = [ex.as_node(part) for part in (new if is_tuple and isinstance(new, tuple) else [new])]
        if (found := [result.shape for result in results]) != shapes:
            raise InputError(f"The step of a scan must keep the state's shapes, {shapes}, but gives {found}.")
        return ex.join(results)

    history = ex.scan(packed_step, ex.join(starts), driving[: len(sequences) or 1])
    columns = ex.split(ex.as_node(np.arange(history.shape[1])), shapes)
    results = tuple(Expression(history[:, column.value.astype(int)]) for column in columns)
    return results if is_tuple else results[0]
