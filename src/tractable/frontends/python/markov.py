"""A chain of discrete states, as the same sites that a loop over `dcat` gives in BUGS."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Literal, Self, Unpack

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution, Placement, show
from tractable.distributions.supports import SIMPLEX
from tractable.errors import InputError
from tractable.expressions import Node, Operand
from tractable.frontends.python.series import Series


class MarkovChain(Series):
    """States 0, 1 and so on, with `x[t] ~ Categorical(transition[x[t - 1]])`.

    `initial` has the probabilities of the first state, or is "stationary". Without it they are equal.
    """

    def __init__(
        self,
        transition: Operand,
        *,
        initial: Operand | Distribution | Literal["stationary"] | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        matrix = ex.numeric(transition)
        if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
            raise InputError(f"The transition of MarkovChain must be square, but has shape {matrix.shape}.")
        if matrix.fixed and not (holds := SIMPLEX.contains(matrix).value).all():
            raise InputError(
                f"A row of the transition of MarkovChain is {show(ex.as_node(matrix.value[~holds][0]))}, but "
                f"must be {SIMPLEX.rule}: row i has the chances of each state after state i."
            )
        self.states, self._is_stationary = matrix.shape[-1], isinstance(initial, str)
        if isinstance(initial, str) and initial != "stationary":
            raise InputError(
                f"initial= of MarkovChain is {initial!r}, but must be probabilities or 'stationary'."
            )
        start = None if initial is None or isinstance(initial, str) else self._start(initial)
        super().__init__(start, placement, transition=matrix)

    def _start(self, initial: Operand | Distribution) -> Distribution:
        if not isinstance(initial, Distribution):
            if (chances := ex.numeric(initial)).shape[-1:] != (self.states,):
                raise InputError(
                    f"initial= of MarkovChain has shape {chances.shape}, but must have a probability for "
                    f"each of the {self.states} states."
                )
            return dist.Categorical(chances[..., None, :])
        low, high = initial.support.bounds
        if not (initial.support.discrete and low >= 0 and high < self.states):
            raise InputError(
                f"initial= of MarkovChain is {initial!r}, but must give a state from 0 to {self.states - 1}."
            )
        return initial

    @property
    def ranked_nodes(self) -> list[tuple[Node, int]]:
        return [(self.parameters["transition"], 2)]

    def map_parameters(self, change: Callable[[Node, int], Node]) -> Self:
        changed = copy.copy(self)
        changed.parameters = {"transition": change(self.parameters["transition"], 2)}
        return changed

    def _transition(self, times: slice) -> Node:
        matrix = self.parameters["transition"]
        return matrix[..., times, :, :] if matrix.shape[-3:-2] > (1,) else matrix

    def step(self, x: Node) -> Distribution:
        if x.bounds.low < 0 or x.bounds.high >= self.states:  # so that the complaint is of the wrong state
            x = ex.minimum(ex.maximum(x, 0), self.states - 1)
        columns = ex.matrix_transpose(self._transition(slice(1, None)))
        return dist.Categorical(weights=ex.select(columns, x[..., :-1, None]))

    def default_start(self) -> Distribution:
        if not self._is_stationary:
            return dist.Categorical(np.full(self.states, 1 / self.states))
        # The stationary row vector solves p (I - P + 1) = 1 (Zucchini, MacDonald and Langrock 2016).
        matrix = self._transition(slice(1))
        system = np.eye(self.states) - matrix / ex.sum_over(matrix, -1)[..., None] + 1
        if system.fixed and (np.linalg.matrix_rank(system.value) < self.states).any():
            raise InputError(
                "This MarkovChain has several stationary distributions. Give initial= as a vector."
            )
        return dist.Categorical(weights=ex.maximum(ex.sum_over(ex.inverse(system), -2), 0))
