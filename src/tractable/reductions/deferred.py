"""Draws of large variables that were integrated out, made only when they are read.

Each block of draws has a seed of its own, so it comes out the same whenever and however often it is made.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tractable import expressions as ex
from tractable import native, runtime
from tractable.expressions import Array, Node, Symbol, intervals
from tractable.graph import Naming, Site, Values, simulate, variables
from tractable.thresholds import MOST_STORED

_BLOCK, _HEAD = 2**20, 512  # numbers


class Blocks:
    """Simulates noise, and computes some outputs from it, for a block of the given draws at a time."""

    def __init__(
        self,
        conditionals: Sequence[Site],
        outputs: Mapping[Symbol, Node],
        values: Values,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self.count, self._conditionals, self._outputs = count, conditionals, outputs
        self.length = native.LANES * math.ceil(_BLOCK / native.LANES / sum(x.size for x in outputs))
        read = [*(node.symbols for node in outputs.values()), *(site.parents for site in conditionals)]
        needed = frozenset().union(*read)
        self._given = {symbol: x for symbol, x in values.items() if symbol in needed}
        self._halves = {
            x: halves for x, site in zip(variables(conditionals), conditionals) if (halves := _halves(site))
        }
        self._sites = [
            part
            for x, site in zip(variables(conditionals), conditionals)
            for part in self._halves.get(x, [site])
        ]
        self._seed = int(rng.integers(2**63))
        self._latest: tuple[int, Values] = -1, {}
        self._program = self._program_for(list(outputs.values()))

    def _program_for(self, nodes: Sequence[Node]) -> ex.Program:
        inputs = ex.in_order(frozenset().union(*(node.symbols for node in nodes)))
        return native.settled_program(inputs, nodes, self.count, self.length)

    def _simulated(self, block: int, sites: Sequence[Site]) -> tuple[Values, int]:
        """Leading sites come out the same whether or not the others follow."""
        runtime.checkpoint()
        start, rng = block * self.length, np.random.default_rng([self._seed, block])
        length = min(self.length, self.count - start)
        values = {symbol: x[start : start + length] for symbol, x in self._given.items()}
        simulate(sites, values, length, rng)
        return values, length

    def __getitem__(self, block: int) -> Values:
        latest, values = self._latest
        if block != latest:
            values, length = self._simulated(block, self._sites)
            for whole, halves in self._halves.items():
                values[whole] = np.hstack([values.pop(x) for x in variables(halves)])
            found = self._program.batched(length, *[values[symbol] for symbol in self._program.inputs])
            values.update(zip(self._outputs, found))
            self._latest = block, values
        return values

    def draws(self) -> dict[Symbol, Any]:
        """Of the noise and the outputs. The small ones are made now, from only the noise that they read."""
        deferred = {x: DeferredDraws(self, x) for x in [*variables(self._conditionals), *self._outputs]}
        if not (small := [x for x in self._outputs if self.count * x.size <= MOST_STORED]):
            return deferred
        joined = {whole: ex.join(variables(halves)) for whole, halves in self._halves.items()}
        program = self._program_for(ex.substitute([self._outputs[x] for x in small], joined))
        last = max((k for k, site in enumerate(self._sites) if site.variable in program.inputs), default=-1)
        made = {x: np.empty((self.count, *x.shape)) for x in small}
        for block, start in enumerate(range(0, self.count, self.length)):
            values, length = self._simulated(block, self._sites[: last + 1])
            for x, found in zip(made.values(), program.batched(length, *[values[s] for s in program.inputs])):
                x[start : start + length] = found
        return deferred | made


def _halves(site: Site) -> list[Site]:
    """A long vector of noise, as its head and the rest. The coefficients of a model read only the head."""
    is_noise = not site.parents and site.is_latent and not site.distribution.event_shape
    if not is_noise or site.value.ndim != 1 or site.value.size <= _HEAD or site.distribution.batch_shape:
        return []
    parts = [Symbol("noise", (size,)) for size in (_HEAD, site.value.size - _HEAD)]
    return [Site(Naming("noise", x.shape), site.distribution, x, x) for x in parts]


class DeferredDraws(NDArrayOperatorsMixin):
    """Stands for an array of draws. To take some rows makes only those; any other use makes it whole."""

    def __init__(self, blocks: Blocks, symbol: Symbol) -> None:
        self._blocks, self._symbol = blocks, symbol
        self.shape, self.rows_at_once = (blocks.count, *symbol.shape), blocks.length
        self.whole: Array | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Array:
        if self.whole is not None or isinstance(rows, tuple) or rows is None or rows is ...:
            return np.asarray(np.asarray(self)[rows])
        blocks, places = np.divmod(np.arange(len(self))[rows], self.rows_at_once)
        result = np.empty((*blocks.shape, *self.shape[1:]))
        for block in np.unique(blocks).tolist():
            result[blocks == block] = self._blocks[block][self._symbol][places[blocks == block]]
        return result

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.whole is None:
            self.whole = self[:]
        return np.array(self.whole, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        whole = [np.asarray(x) if isinstance(x, DeferredDraws) else x for x in inputs]
        return getattr(ufunc, method)(*whole, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


def is_worth_deferring(outputs: Mapping[Symbol, Node], values: Values, count: int) -> bool:
    """If what they are made from is as large and already at hand, little would be saved."""
    given = [values.get(symbol) for node in outputs.values() for symbol in node.symbols]
    is_large = any(count * x.size > MOST_STORED and x.bounds == intervals.REAL for x in outputs)
    return is_large and not any(isinstance(x, np.ndarray) and x.size > MOST_STORED for x in given)


def is_deferred(node: Node, values: Values) -> bool:
    """Whether it reads draws that have not been made."""
    drawn: list[object] = [values.get(symbol) for symbol in node.symbols]
    return any(isinstance(x, DeferredDraws) and x.whole is None for x in drawn)
