"""The forward algorithm for hidden Markov chains, as a loop over time whose gradient is one linear loop back.

It stays in logs. Scaled probabilities would lose a state that falls 745 behind in logs, though a chain that
cannot return to it may need it later.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tractable.expressions import algebra, layout, sums
from tractable.expressions.backends import NUMPY, Backend, Kernel
from tractable.expressions.evaluate import STEP_OVERHEAD
from tractable.expressions.intervals import ANYTHING, HUGE
from tractable.expressions.loops import Scan, scan
from tractable.expressions.node import Array, Node, Symbol

_TINY = 1e-304


class _MatrixScan(Scan):
    """A state of shape (state, chain), which each step multiplies by a matrix for each chain.

    For a few points NumPy would spend all its time on calls. There it multiplies the matrices in pairs first.
    """

    @staticmethod
    def step(*values: Node) -> Node:
        raise NotImplementedError

    @staticmethod
    def by_halving(*values: Array) -> Array:
        """Each value has its own axes, then points, then time."""
        raise NotImplementedError

    @classmethod
    def of(cls, first: Node, *sequences: Node) -> Node:
        items = [Symbol("item", x.shape[1:], x.bounds) for x in sequences]
        parameters = (Symbol("state", first.shape, ANYTHING), *items)
        detail = cls.step(*parameters), parameters, len(parameters)
        return cls.make((first, *sequences), (sequences[0].shape[0], *first.shape), detail)

    @property
    def batch_overhead(self) -> float:
        return self.shape[0] * self.body.overhead

    @property
    def overhead(self) -> float:
        calls = 2 * (2 * self.shape[1] - 1) * self.shape[0].bit_length()  # two products for each halving
        return min(calls * STEP_OVERHEAD, self.batch_overhead)

    def _halving_pays(self, points: int) -> bool:
        return self.overhead + points * self.work * (self.shape[1] - 1) / 2 < self.batch_overhead

    def kernel(self, backend: Backend) -> Kernel:
        loop = super().kernel(backend)
        if not backend.is_numpy:
            return loop

        def run(*values: Array) -> Any:
            batch = layout.common_shape(*(x.shape[: x.ndim - arg.ndim] for x, arg in zip(values, self.args)))
            if not self._halving_pays(math.prod(batch)):
                return loop(*values)
            first, *sequences = (
                np.broadcast_to(x, batch + arg.shape).reshape(-1, *arg.shape)
                for x, arg in zip(values, self.args)
            )
            turned = [x.transpose(*range(2, x.ndim), 0, 1).copy() for x in (first[:, None], *sequences)]
            return self.by_halving(*turned).transpose(2, 3, 0, 1).reshape(batch + self.shape)

        return run


def _running_products(row: Array, matrices: Array, product: Callable[[Array, Array], Array]) -> Array:
    """Of a row with the matrices along the last axis: the first, the first two, and so on."""
    if (length := matrices.shape[-1]) == 1:
        return product(row, matrices)
    rows = np.empty((*row.shape[:-1], length + 1))
    rows[..., :1] = row
    rows[..., 2::2] = _running_products(row, product(matrices[..., :-1:2], matrices[..., 1::2]), product)
    rows[..., 1::2] = product(rows[..., :-1:2], matrices[..., ::2])
    return rows[..., 1:]


class Filter(_MatrixScan):
    @staticmethod
    def step(*values: Node) -> Node:
        before, move = values
        return sums.logsumexp(before[:, None] + move, 0)

    @staticmethod
    def by_halving(*values: Array) -> Array:
        add = algebra.logaddexp.kernel(NUMPY)

        def product(a: Array, b: Array) -> Array:
            return np.asarray(functools.reduce(add, [a[:, k, None] + b[k] for k in range(len(b))]))

        return np.asarray(_running_products(values[0][None], values[1], product)[0])

    def pullback(self, cotangent: Node, position: int) -> Node:
        first, moves = self.args
        before = layout.concatenate([first[None], self[:-1]])
        # The chance of each state given the next. One that cannot be reached passes nothing back.
        chances = algebra.exp(before[:, :, None] + moves - algebra.maximum(self, -HUGE)[:, None])
        if cotangent not in self._adjoints:
            direct = layout.concatenate([np.zeros((1, *first.shape)), cotangent[:-1]])
            backwards = Smoother.of(cotangent[-1], chances[::-1], direct[::-1])
            self._adjoints[cotangent] = layout.concatenate([backwards[::-1], cotangent[-1:]])
        adjoints = self._adjoints[cotangent]
        return chances * adjoints[1:, None] if position else adjoints[0]


class Smoother(_MatrixScan):
    """Each step is `matrix @ state + offset`."""

    @staticmethod
    def step(*values: Node) -> Node:
        state, matrix, offset = values
        return sums.sum_over(matrix * state, 1) + offset

    @staticmethod
    def by_halving(*values: Array) -> Array:
        first, matrices, offsets = values
        count = len(first)
        # One more state, which is always 1, carries the offsets.
        row = np.ones((1, count + 1, *first.shape[1:]))
        row[0, :-1] = first
        wider = np.zeros((count + 1, count + 1, *offsets.shape[1:]))
        wider[:-1, :-1] = matrices.swapaxes(0, 1)
        wider[-1, :-1], wider[-1, -1] = offsets, 1
        return np.asarray(
            _running_products(row, wider, lambda a, b: np.einsum("ik...,kj...->ij...", a, b))[0, :-1]
        )


def filtered(first: Node, moves: Node) -> Node:
    """The log probability of each state with the data so far, by (time after the first, state, chain).

    `first` has shape (state, chain), and `moves` (time, state before, state, chain).
    """
    return Filter.of(first, moves)


def filtered_alike(first: Node, moves: Node, emissions: Node) -> Node:
    """The same for chains with the same `moves`, of shape (time, state before, state), as matrix products.

    That spares an exponential for each pair of states and each chain. In return a state never falls more than
    700 behind in one step, as it would only far from any mass.
    """

    def step(before: Node, chances: Node, emission: Node) -> Node:
        top = algebra.maximum(sums.max_over(before, 0), -HUGE)
        return algebra.log(chances @ algebra.exp(before - top) + _TINY) + top + emission

    tops = algebra.maximum(sums.max_over(moves, 1), -HUGE)[..., None]
    return scan(step, first, [algebra.exp(layout.matrix_transpose(moves) - tops), emissions + tops])
