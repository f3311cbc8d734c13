"""Time series: variables whose elements depend on earlier ones. Time runs along the last axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Unpack

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution, Placement
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape
from tractable.frontends.python.expression import Expression


class Part(NamedTuple):
    """Some elements of a variable. `given` makes their distribution from the whole variable's value."""

    places: Array
    given: Callable[[Node], Distribution]
    stages: Array | None = None


class Series:
    """`x[t] ~ Normal(mean(x, t), scale)` after the first `order` elements, which follow `initial`."""

    order: int
    initial: Distribution

    def __init__(self, scale: Operand, placement: Placement) -> None:
        self.scale, self.placement = ex.numeric(scale), placement

    def mean(self, x: Node) -> Node:
        """Of every element after the first `order`."""
        raise NotImplementedError

    def later(self, parameter: Node) -> Node:
        """A parameter may have a value for each time, of which the first few are not used."""
        return parameter[..., self.order :] if parameter.shape[-1:] > (1,) else parameter

    def parts(self, shape: Shape) -> list[Part]:
        if not shape or shape[-1] <= self.order:
            raise InputError(
                f"{type(self).__name__} needs more than {self.order} time(s): give it shape= or per=."
            )
        places, times = ex.positions(shape), np.broadcast_to(np.arange(shape[-1]), shape)
        return [
            Part(places[..., : self.order], lambda x: self.initial),
            Part(
                places[..., self.order :],
                lambda x: dist.Normal(self.mean(x), self.later(self.scale)),
                times[..., self.order :],
            ),
        ]


class RandomWalk(Series):
    """`x[t] ~ Normal(x[t - 1] + drift, scale)`. Without `initial`, it is one step from zero at time 0."""

    order = 1

    def __init__(
        self,
        scale: Operand,
        *,
        drift: Operand = 0,
        initial: Distribution | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(scale, placement)
        self.drift = ex.numeric(drift)
        self.initial = initial or dist.Normal(_first(self.drift), _first(self.scale))

    def mean(self, x: Node) -> Node:
        return x[..., :-1] + self.later(self.drift)


class AR(Series):
    """`x[t] - mean ~ Normal(sum(coefficients[k] * (x[t - 1 - k] - mean)), scale)`.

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
        super().__init__(scale, placement)
        self.coefficients, self.level = ex.ravel(ex.numeric(coefficients)), ex.numeric(mean)
        self.order = self.coefficients.size
        self.initial = initial or self._stationary()

    def mean(self, x: Node) -> Node:
        centred, length = x - self.level, x.shape[-1]
        lagged = (centred[..., self.order - 1 - k : length - 1 - k] for k in range(self.order))
        return sum((self.coefficients[k] * past for k, past in enumerate(lagged)), self.later(self.level))

    def _stationary(self) -> Distribution:
        level = self.level[..., : self.order] if self.level.ndim else self.level
        if self.order == 1:
            return dist.Normal(level, _first(self.scale) * (1 - ex.square(self.coefficients[0])) ** -0.5)
        # The Yule-Walker equations give the autocovariances at lags 0 to `order`.
        lags = np.arange(self.order + 1)
        uses = np.abs(lags[:, None] - lags[1:])[:, None, :] == lags[:, None]
        covariances = ex.inverse(np.eye(self.order + 1) - uses.astype(float) @ self.coefficients)[:, 0]
        unit = covariances[np.abs(lags[:-1, None] - lags[:-1])]
        cov = ex.square(_first(self.scale))[..., None] * unit
        return dist.MultivariateNormal(level * np.ones(self.order), cov=cov)


def _first(parameter: Node) -> Node:
    return parameter[..., :1] if parameter.ndim else parameter


def scan(step: Callable[..., Any], initial: Any, *sequences: Any, length: int | None = None) -> Any:
    """A recursion: `state = step(state, *items)` for the items along the first axis of the sequences.

    Returns every state after the initial one, stacked. If the state is a tuple, so is the result.
    With no sequence, give the number of steps as `length`.
    """
    if not sequences and length is None:
        raise InputError("scan needs a sequence to run over, or length=.")
    is_tuple = isinstance(initial, tuple)
    starts = [ex.numeric(part) for part in (initial if is_tuple else [initial])]
    shapes = [start.shape for start in starts]

    def packed_step(state: Node, *items: Node) -> Node:
        parts = tuple(map(Expression, ex.split(state, shapes)))
        new = step(parts if is_tuple else parts[0], *map(Expression, items[: len(sequences)]))
        results = [ex.as_node(part) for part in (new if is_tuple else [new])]
        if [result.shape for result in results] != shapes:
            raise InputError(
                f"The step of a scan must keep the state's shape {shapes}, not {[r.shape for r in results]}."
            )
        return ex.join(results)

    history = ex.scan(packed_step, ex.join(starts), sequences or [np.arange(length)])
    columns = ex.split(ex.as_node(np.arange(history.shape[1])), shapes)
    results = tuple(Expression(history[:, column.value.astype(int)]) for column in columns)
    return results if is_tuple else results[0]
