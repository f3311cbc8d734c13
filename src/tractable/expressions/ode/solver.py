"""Adaptive steps across one interval: explicit ones, and stiff ones from where stability holds those back.

Derivatives are those of the steps that were taken, at their lengths (internal differentiation, Bock 1981).
Each step's own Jacobian is found in reverse mode, and is multiplied into a running one.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tractable.expressions import algebra, intervals, layout, sums
from tractable.expressions.algebra import absolute, maximum, minimum, where
from tractable.expressions.loops import repeat
from tractable.expressions.node import Node, Operand, Symbol, as_node, substitute
from tractable.expressions.ode import steps
from tractable.expressions.ode.system import System, jacobian

TIGHTEST = 1e-12
"""A tolerance. Below it, the rounding of many steps outweighs their errors."""
_STABLE = 2.0  # a step's length, times the fastest rate; at an equilibrium no error would limit it
_FIRST_STEP = 0.1  # likewise
_WORTH_STIFF_STEPS = 20  # explicit ones that stability would still call for
_SAFETY, _LEAST_GROWTH, _MOST_GROWTH = 0.9, 0.2, 5.0
_STRETCH = 1.05  # of a step, to reach the end
_ROUNDING = 1e-15  # of a time
_NEGLIGIBLE = 1e-50  # as the size of a state, while all are still zero


class Accuracy(NamedTuple):
    tolerance: float
    """For the error of a step, relative to each state."""
    steps: float
    """The most that a solve may take, besides its allowance for each interval."""


class Progress(NamedTuple):
    """The state of the solver."""

    unfinished: Node
    time: Node
    length: Node
    """Of the next step; zero before the first."""
    steps: Node
    peaks: Node
    """The largest size that each state has had."""
    state: Node
    slopes: Node
    """If wanted: each state's derivatives, by the interval's first state and the unknowns."""

    @classmethod
    def starting(cls, system: System, time: Node, with_slopes: bool) -> Progress:
        zero, zeros = as_node(0), as_node(np.zeros(size := system.state.size))
        slopes = np.eye(size, (size + system.unknowns.size) * with_slopes)
        return cls(zero, time, zero, zero, zeros, zeros, as_node(slopes))

    def unpacked(self, packed: Node) -> Progress:
        """Another of the same shapes."""
        return Progress(*layout.split(packed, [part.shape for part in self]))


class Interval(NamedTuple):
    end: Node
    unknowns: Node
    knowns: Node
    tolerance: Node
    most_steps: Node


def across(system: System, start: Progress, interval: Interval) -> Progress:
    """The state is NaN from where the solution ceases to exist, or the steps run out."""

    def stepped(now: Progress, is_stiff: bool) -> Progress:
        def step(packed: Node) -> Node:
            return layout.join(_attempt(system, now.unpacked(packed), interval, is_stiff))

        now = now._replace(unfinished=(now.time < interval.end) & _is_finite(now.state))
        return now.unpacked(repeat(step, layout.join(now)))

    return stepped(stepped(start, False), True)


def _attempt(system: System, now: Progress, interval: Interval, is_stiff: bool) -> Progress:
    """One step, which is kept if its error is small enough."""
    given = {system.time: now.time, system.state: now.state}
    given |= {system.unknowns: interval.unknowns, system.knowns: interval.knowns}
    remaining, wanted, hands_over = interval.end - now.time, now.length, ~algebra.TRUE
    if not is_stiff:
        (rate,) = substitute([_fastest_rate(system)], given)
        wanted = where(wanted > 0, wanted, minimum(_FIRST_STEP / rate, remaining))
        hands_over = (wanted * rate > _STABLE) & (remaining * rate > _STABLE * _WORTH_STIFF_STEPS)
        wanted = minimum(wanted, _STABLE / rate)
    is_last = _STRETCH * wanted >= remaining
    length, held = where(is_last, remaining, wanted), Symbol("length", (), intervals.ANYTHING)
    outputs = [*(steps.stiff if is_stiff else steps.explicit)(system, held), system.rates]
    if now.slopes.size:
        outputs.append(jacobian(outputs[0], [system.state, system.unknowns], most_written_out=1))
    state, error, rates, *slopes = substitute(outputs, {**given, held: length})

    misfit = _misfit(now, state, error, interval.tolerance)
    is_shortest = length <= _ROUNDING * absolute(now.time)
    # Where a rate jumps while a state is zero, no step across the jump has a small relative error.
    is_kept = misfit <= 1 if is_stiff else (misfit <= 1) | (is_shortest & (misfit < math.inf))
    growth = _SAFETY * algebra.exp(algebra.log(misfit) * (-1 / 4 if is_stiff else -1 / 5))
    following = length * where(growth > _LEAST_GROWTH, minimum(growth, _MOST_GROWTH), _LEAST_GROWTH)
    is_done = is_kept & is_last
    is_stuck = (is_shortest & ~is_kept) | ~_is_finite(rates)
    has_failed = ~is_done & (is_stuck | (now.steps + 1 >= interval.most_steps))
    time = where(is_kept, where(is_last, interval.end, now.time + length), now.time)
    return Progress(
        ~(is_done | has_failed | hands_over),
        time,
        maximum(following, where(is_done, wanted, _ROUNDING * absolute(time))),
        now.steps + 1,
        maximum(now.peaks, absolute(now.state)),
        where(has_failed, math.nan, where(is_kept, state, now.state)),
        where(is_kept, _chained(slopes[0], now.slopes), now.slopes) if slopes else now.slopes,
    )


def _fastest_rate(system: System) -> Node:
    """Near the largest size of an eigenvalue of the Jacobian, in whatever units the states are."""
    squares = sums.sum_over(absolute(system.jacobian * layout.matrix_transpose(system.jacobian)), -1)
    return algebra.sqrt(sums.max_over(_finite_or_zero(squares)))


def _misfit(now: Progress, state: Node, error: Node, tolerance: Node) -> Node:
    """The largest ratio of an error to what is allowed.

    States have no natural unit, so one that is near zero is judged by its own peak and by that of all.
    """
    floor = algebra.sqrt(tolerance) * now.peaks + (tolerance * sums.max_over(now.peaks) + _NEGLIGIBLE)
    sizes = maximum(absolute(now.state), absolute(state)) + floor
    return sums.max_over(absolute(error) / (tolerance * sizes))


def _chained(step: Node, earlier: Node) -> Node:
    """A slope is left out where it is infinite, as a root's is at zero: the error keeps such steps short."""
    step, size = _finite_or_zero(step), earlier.shape[0]
    return step[:, :size] @ earlier + layout.concatenate([np.zeros((size, size)), step[:, size:]], -1)


def _finite_or_zero(x: Node) -> Node:
    return where(absolute(x) < math.inf, x, 0)


def _is_finite(x: Operand) -> Node:
    return sums.sum_over(absolute(x)) < math.inf
