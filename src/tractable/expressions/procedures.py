"""Expressions with assignments, loops and random numbers between them: the one text of a sampler's step.

Every chain has its own value of each symbol, and all chains take each statement together. `Interpreter` runs
a procedure under NumPy, and `tractable.native` compiles it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np

from tractable import runtime
from tractable.expressions.evaluate import STEP_OVERHEAD, Program
from tractable.expressions.layout import broadcast
from tractable.expressions.node import Array, Node, Operand, Symbol, as_node, in_order, substitute, walk

_WORTH_HOISTING = 20  # counted nanoseconds
_DRAW_WORK = {
    "uniform": 10,
    "normal": 30,
    "gamma": 100,
}  # native code makes them no faster, so they count sixfold


class Shared(Symbol):
    """One value for all chains, which a procedure only reads. It has no axis for them."""


class Assign:
    """Every value is computed before any symbol changes. `program` computes them, if there is one already."""

    def __init__(self, values: Mapping[Symbol, Operand], program: Program | None = None) -> None:
        self.values = {symbol: broadcast(as_node(x), symbol.shape) for symbol, x in values.items()}
        nodes = list(self.values.values())
        self.program = program or Program(in_order(frozenset().union(*(x.symbols for x in nodes))), nodes)


@dataclass(frozen=True, eq=False)
class Draw:
    """Standard variates. For gamma ones the symbol holds the shapes beforehand, which must be positive."""

    symbol: Symbol
    family: Literal["uniform", "normal", "gamma"]


@dataclass(frozen=True, eq=False)
class For:
    """Runs the body `count` times, which must be the same for all chains.

    Each symbol in `tables` has a value for every turn, and in the body stands for that turn's.
    """

    count: Symbol | int
    body: Sequence[Statement]
    tables: Sequence[Symbol] = ()


@dataclass(frozen=True, eq=False)
class While:
    """Runs the body while `unfinished` is not zero for some chain. It must leave the others unchanged."""

    unfinished: Symbol
    body: Sequence[Statement]


@dataclass(frozen=True, eq=False)
class Subroutine:
    """Statements that stand in several places, and are compiled once."""

    body: Sequence[Statement]


Statement: TypeAlias = Assign | Draw | For | While | Subroutine


def statements_in(body: Sequence[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, For | While | Subroutine):
            yield from statements_in(statement.body)


def programs_in(body: Sequence[Statement]) -> list[Program]:
    return [statement.program for statement in statements_in(body) if isinstance(statement, Assign)]


def hoisted(nodes: Sequence[Node], varying: Symbol) -> tuple[list[Statement], list[Node]]:
    """For nodes that are computed at many values of one symbol: what can be done beforehand, and the rest."""
    inside = walk(nodes, lambda node: varying in node.symbols)
    others = dict.fromkeys(arg for node in inside for arg in node.args if varying not in arg.symbols)
    costly = [x for x in others if not x.is_condition and _work_of(x) > _WORTH_HOISTING + x.size]
    kept = [Symbol("hoisted", node.shape, node.bounds) for node in costly]
    return [Assign(dict(zip(kept, costly)))] * bool(costly), substitute(nodes, dict(zip(costly, kept)))


def _work_of(node: Node) -> float:
    return sum(step.work for step in walk([node], lambda step: step.args and not step.fixed))


def counted_cost(body: Sequence[Statement], turns: float = 1) -> Array:
    """Nanoseconds for each chain, and for NumPy's calls, if a loop of unknown length takes so many turns."""
    total = np.zeros(2)
    for statement in body:
        if isinstance(statement, Assign):
            total += statement.program.work, statement.program.overhead + STEP_OVERHEAD
        elif isinstance(statement, Draw):
            total += _DRAW_WORK[statement.family] * statement.symbol.size, STEP_OVERHEAD
        else:
            count = 1 if isinstance(statement, Subroutine) else getattr(statement, "count", None)
            total += np.multiply(
                counted_cost(statement.body, turns), count if isinstance(count, int) else turns
            )
    return total


class Runner(Protocol):
    """A procedure, and the values of its symbols, which last from one run to the next.

    A value has shape `(chains, *symbol.shape)`, and that of a table `(chains, turns, *symbol.shape)`.
    """

    def cost(self, work: float, overhead: float) -> float:
        """Nanoseconds for each chain, from the two figures of `counted_cost`."""

    def __getitem__(self, symbol: Symbol) -> Array: ...
    def __setitem__(self, symbol: Symbol, value: Array | float) -> None: ...

    def reserve(self, turns: int, *tables: Symbol) -> None:
        """Make room for tables that the procedure fills."""

    def run(self, work: float) -> None:
        """`work` is the cost that the caller expects for each chain: much of it is shared out."""


class Interpreter:
    """The `Runner` under NumPy."""

    def __init__(self, body: Sequence[Statement], chains: int, rng: np.random.Generator) -> None:
        self.body, self.chains, self.rng = body, chains, rng
        self._values: dict[Symbol, Array] = {}

    def cost(self, work: float, overhead: float) -> float:
        return work + overhead / self.chains

    def __getitem__(self, symbol: Symbol) -> Array:
        return self._values[symbol]

    def __setitem__(self, symbol: Symbol, value: Array | float) -> None:
        self._values[symbol] = np.asarray(value, dtype=float)

    def reserve(self, turns: int, *tables: Symbol) -> None:
        self._values |= {table: np.zeros((self.chains, turns, *table.shape)) for table in tables}

    @np.errstate(all="ignore")
    def run(self, work: float = 0) -> None:
        runtime.count_work(self.chains * work)
        self._run(self.body)

    def _run(self, body: Sequence[Statement]) -> None:
        values = self._values
        for statement in body:
            if isinstance(statement, Assign):
                results = self._computed(statement.program)
                for symbol, result in zip(statement.values, results):
                    shape, result = (self.chains, *symbol.shape), np.asarray(result, dtype=float)
                    values[symbol] = result if result.shape == shape else np.broadcast_to(result, shape)
            elif isinstance(statement, Draw):
                values[statement.symbol] = self._drawn(statement)
            elif isinstance(statement, For):
                self._turns(statement)
            elif isinstance(statement, While):
                while values[statement.unfinished].any():
                    self._run(statement.body)
            else:
                self._run(statement.body)

    def _computed(self, program: Program) -> list[Array]:
        arguments = [self._values[symbol] for symbol in program.inputs]
        is_large = self.chains * program.footprint > runtime.CACHE_ELEMENTS
        if is_large and not any(isinstance(symbol, Shared) for symbol in program.inputs):
            return program.batched(self.chains, *arguments)
        return program(*arguments)

    def _drawn(self, draw: Draw) -> Array:
        if draw.family == "gamma":
            return self.rng.standard_gamma(self._values[draw.symbol])
        variates = self.rng.random if draw.family == "uniform" else self.rng.standard_normal
        return variates((self.chains, *draw.symbol.shape))

    def _turns(self, loop: For) -> None:
        values, tables = self._values, {symbol: self._values[symbol] for symbol in loop.tables}
        by_turn = {x: table if isinstance(x, Shared) else table.swapaxes(0, 1) for x, table in tables.items()}
        for turn in range(loop.count if isinstance(loop.count, int) else int(values[loop.count].flat[0])):
            rows = {symbol: table[turn, ...].copy() for symbol, table in by_turn.items()}
            values.update(rows)
            self._run(loop.body)
            for symbol, row in rows.items():
                if values[symbol] is not row:
                    by_turn[symbol][turn] = values[symbol]
        values.update(tables)
