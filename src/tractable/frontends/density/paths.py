"""The fastest way to evaluate a density that gives the values of plain calls: traced, batched or looped."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Iterator

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.expressions import Array, Node
from tractable.frontends.density.calls import BatchAxis, BlackBox, Outcome
from tractable.frontends.density.domains import Space
from tractable.frontends.density.nodes import Called, Watched
from tractable.frontends.density.region import Region
from tractable.frontends.python.expression import Expression

_SPREADS = np.concatenate([np.geomspace(0.3, 3, 16), np.geomspace(5, 1e4, 8)])
_FURTHEST_BOUNDED = 10.0  # in unconstrained units; nearer to a bound, plain code loses digits
_SMALL_BATCH = 7  # a second size of batch, since one may match the length of the data by chance
_FEWEST_MATCHES = 3
_EVEN_EFFORT = 1.5  # code without loops stays within this factor, whichever branches it takes
_AXES: tuple[BatchAxis, ...] = (0, -1)


def fastest_term(box: BlackBox) -> Node:
    probes, point = _probes(box.space), box.space.point
    outcomes = _plain_calls(box, probes)
    expected = np.array([box.settle(probe, outcome) for probe, outcome in zip(probes, outcomes)])
    efforts = [outcome.lines for outcome in outcomes if math.isfinite(outcome.value)]
    is_costly = any(outcome.lines == math.inf for outcome in outcomes)
    box.has_varying_effort = False
    with _attempt():
        traced = _trace(box)
        (found,) = ex.evaluate([traced], dict(zip(box.space.symbols, box.space.split(probes))), len(probes))
        # The graph computes log(1 + exp(x)) and the like where the code as written cannot.
        if _agree(found, expected, excused=np.array([outcome.strained for outcome in outcomes])):
            return Watched.make((traced, point), (), box)
    for axis in () if is_costly else _AXES:
        with _attempt():
            found = np.concatenate([box.in_batch(part, axis) for part in np.split(probes, [_SMALL_BATCH])])
            if _agree(found, expected, excused=np.isnan(expected)):
                box.batch_axis = axis
                break
    is_uneven = len(efforts) < _FEWEST_MATCHES or max(efforts) > _EVEN_EFFORT * min(efforts)
    box.has_varying_effort = is_costly or (is_uneven and box.batch_axis is None)
    return Called.make((point,), (), box)


def _probes(space: Space) -> Array:
    """The same points in every fit, at many orders of magnitude."""
    free = np.random.default_rng(0).standard_normal((len(_SPREADS), space.point.size)) * _SPREADS[:, None]
    furthest = np.minimum(space.reach(), np.where(space.is_bounded, _FURTHEST_BOUNDED, math.inf))
    free, period = free * space.scales, np.where(furthest < math.inf, furthest, 1)
    points = space.constrain(
        space.centre + np.where(furthest < math.inf, period * np.sin(free / period), free)
    )
    return points[space.contains(points)]


def _plain_calls(box: BlackBox, probes: Array) -> list[Outcome]:
    """A function that fails on every bare point, as with `x[:, 0]`, may still take batches of one."""
    _first_call(box)
    outcomes = [box.examine(probe) for probe in probes]
    if all(outcome.fault for outcome in outcomes):
        box.needs_batch = True
        in_batches = [box.examine(probe) for probe in probes]
        if not all(outcome.fault for outcome in in_batches):
            return in_batches
        box.needs_batch = False
    return outcomes


def _first_call(box: BlackBox) -> None:
    """At the start, and not counted: it may import modules, or compile the function."""
    start = box.space.constrain(box.space.centre[None])[0]
    box.examine(start)
    box.region = Region(box.space)
    box.examine(start)


@contextlib.contextmanager
def _attempt() -> Iterator[None]:
    """The function is given what it may not expect, so its complaints only mean "not this way"."""
    with (
        runtime.SETTINGS,
        contextlib.suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield


def _trace(box: BlackBox) -> Node:
    arguments = {
        symbol.name: Expression(symbol[None] if box.needs_batch else symbol, name=symbol.name)
        for symbol in box.space.symbols
    }
    return ex.Totaller().total([ex.reshape(ex.as_node(box.function(**arguments)), ())])


def _agree(found: Array, expected: Array, excused: Array) -> bool:
    same = np.isclose(found, expected, rtol=1e-10, atol=1e-8)
    return bool((same | excused).all() and (same & np.isfinite(expected)).sum() >= _FEWEST_MATCHES)
