"""What a Gibbs sampler holds still while it moves one variable.

Most variables are held as their unconstrained coordinates, which keep their digits near a bound. Integers,
and variables whose bounds are random, are held as values: their coordinates would carry them along
whenever a bound moved.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import Counts
from tractable.expressions import Array, Node, Symbol
from tractable.expressions.layout import Broadcast
from tractable.expressions.procedures import Assign, Draw, Interpreter, Runner, Statement
from tractable.graph import Coordinates, joint_log_density
from tractable.graph.coordinates import support_of
from tractable.methods.target import Target
from tractable.thresholds import REWRITE_GAP

State = dict[Symbol, Array]
"""For each variable's held symbol, an array of shape (chains, size)."""

ADAPTATION = Symbol("rate of adaptation")


class Formula:
    """Nodes compiled once, to be computed from a state."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.program = ex.Program(ex.in_order(frozenset().union(*(node.symbols for node in nodes))), nodes)

    def __call__(self, state: State) -> list[Any]:
        return self.program(*[state[symbol] for symbol in self.program.inputs])


class Update:
    """A part of a sweep."""

    statements: Sequence[Statement]
    cost: Array
    """As `counted_cost` gives it."""
    given: dict[Symbol, Array] = {}
    """The values of the shared symbols that it reads."""
    widths: dict[Symbol, Array] = {}
    """The first values of its slices' widths, which each chain adapts."""

    def hand_to(self, runner: Runner, chains: int) -> None:
        for symbol, value in self.given.items():
            runner[symbol] = value
        for symbol, widths in self.widths.items():
            runner[symbol] = np.tile(widths, (chains, 1, 1))

    def tried(self, state: State, rng: np.random.Generator) -> Runner:
        """Run once under NumPy, to be verified."""
        runner = Interpreter(self.statements, len(next(iter(state.values()))), rng)
        self.hand_to(runner, runner.chains)
        for symbol, value in (state | {ADAPTATION: np.zeros(runner.chains)}).items():
            runner[symbol] = value
        runner.run()
        return runner


class Unknowns:
    """The target's variables, each held as a flat symbol."""

    def __init__(self, target: Target) -> None:
        self.target, self.sites = target, target.coordinates.sites
        self.held: dict[Symbol, Symbol] = {}
        self.values: dict[Symbol, Node] = {}
        """Each variable, from the held symbols."""
        self.holding: dict[Symbol, Node] = {}
        """What is held of each variable, from its value."""
        self.integers: set[Symbol] = set()
        self._jacobians: list[Node] = []
        self._jitters: list[Symbol] = []
        self._in_support: set[Symbol] = set()
        coordinates = target.coordinates
        parts = ex.split(coordinates.free, [(size,) for size in coordinates.sizes])
        entries, exits = zip(*map(self._add, self.sites, parts))
        self.entry = Assign(dict(zip(self.held.values(), entries)), ex.Program([coordinates.free], entries))
        """What is held, from the target's coordinates."""
        self._exit = Assign({coordinates.free: ex.join(exits)})
        self.exit: list[Statement] = [*(Draw(jitter, "uniform") for jitter in self._jitters), self._exit]

    def _add(self, variable: Symbol, part: Node) -> tuple[Node, Node]:
        """What is held, from the target's coordinates; and the variable's coordinates, from what is held."""
        own, support = Coordinates([self.sites[variable]]), support_of(self.sites[variable])
        is_movable = own.values[variable].symbols <= {own.free} and not support.discrete
        if is_movable or isinstance(support, Counts):  # no one count can move while the others stay
            self.values[variable], jacobian = self.express([own.values[variable], *own.jacobian])
            self.held[variable], self.holding[variable] = own.free, own.inverse
            self._jacobians.append(jacobian)
            self._in_support.add(variable)
            return part, own.free
        held = Symbol(variable.name, (variable.size,), variable.bounds)
        self.held[variable], self.holding[variable] = held, ex.ravel(variable)
        self.values[variable] = value = ex.reshape(held, variable.shape)
        if support.discrete:  # `inverse` gives the middle of the unit, and the target is flat across it
            self.integers.add(variable)
            self._jitters.append(Symbol("jitter", variable.shape))
            value = value + (self._jitters[-1] - 0.5)
        (coordinates,) = ex.substitute([own.inverse], {**self.values, variable: value})
        return ex.ravel(self.target.coordinates.values[variable]), coordinates

    def express(self, nodes: Iterable[Node]) -> list[Node]:
        """Functions of the variables, as functions of the held symbols."""
        return ex.substitute(nodes, self.values)

    def state(self, points: Array) -> State:
        return dict(zip(self.held.values(), self.entry.program.batched(len(points), points)))

    def points(self, state: State, rng: np.random.Generator) -> Array:
        count = len(next(iter(state.values())))
        values = state | {jitter: rng.random((count, *jitter.shape)) for jitter in self._jitters}
        return self._exit.program.batched(count, *[values[symbol] for symbol in self._exit.program.inputs])[0]

    @cached_property
    def terms(self) -> list[Node]:
        """Their elements sum to the log density of what is held."""
        tests = []
        for site in self.target.sites:
            if site.is_latent and site.variable in self._in_support:
                tests += [requirement.holds for requirement in site.distribution.requirements()]
            else:
                tests += site.conditions
        is_whole = {ex.equal(x, ex.floor(x)): ex.broadcast(ex.TRUE, x.shape) for x in self.integers}
        tests = self.express(dict.fromkeys(ex.substitute(tests, is_whole)))
        guards = [
            ex.guard(t.args[0] if isinstance(t, Broadcast) else t, 0) for t in tests if not ex.provable(t)
        ]
        return [*self.express(site.log_density for site in self.target.sites), *self._jacobians, *guards]

    @cached_property
    def log_density_of_values(self) -> Node:
        """The joint density on the variables' own scale, in its fastest form."""
        terms = [term for term in self.terms if term not in self._jacobians]
        return ex.fuse_linear([ex.Totaller().total(terms)])[0]

    @cached_property
    def reference(self) -> Formula:
        """The joint log density as written, and the log Jacobian of what is held."""
        return Formula(
            [*self.express([joint_log_density(self.target.sites)]), ex.plain_total(self._jacobians)]
        )

    def log_joint(self, state: State) -> Array:
        return np.asarray(sum(self.reference(state)))


def agrees(joint: Array, conditional: Array) -> bool:
    """Whether two log densities differ by a constant along their first axis."""
    rest = joint - conditional
    return bool(
        np.isfinite(rest).all() and (np.ptp(rest, axis=0) <= REWRITE_GAP + 1e-10 * np.abs(joint).max(0)).all()
    )
