"""The fastest way to evaluate a density that gives the values of plain calls: traced, batched or looped."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator

import numpy as np

from tractable import expressions as ex
from tractable import runtime
from tractable.expressions import Array, Node
from tractable.frontends.density.calls import BatchAxis, BlackBox, Outcome
from tractable.frontends.density.domains import Space
from tractable.frontends.density.nodes import Called, Watched
from tractable.frontends.python.expression import Expression

_SPREADS = np.concatenate([np.geomspace(0.3, 3, 16), np.geomspace(5, 1e4, 8)])
_FURTHEST_BOUNDED = 10.0  # in unconstrained units; nearer to a bound, plain code loses digits
_SMALL_BATCH = 7  # a second size of batch, since one may match the length of the data by chance
_FEWEST_MATCHES = 3
_AXES: tuple[BatchAxis, ...] = (0, -1)


def fastest_term(box: BlackBox) -> Node:
    probes, point = _probes(box.space), box.space.point
    outcomes = _plain_calls(box, probes)
    expected = np.array([box.settle(probe, outcome) for probe, outcome in zip(probes, outcomes)])
    with _attempt():
        traced = _trace(box)
        (found,) = ex.evaluate([traced], dict(zip(box.space.symbols, box.space.split(probes))), len(probes))
        # The graph computes log(1 + exp(x)) and the like where the code as written cannot.
        if _agree(found, expected, excused=np.array([outcome.strained for outcome in outcomes])):
            return Watched.make((traced, point), (), box)
    for axis in _AXES:
        with _attempt():
            found = np.concatenate([box.in_batch(part, axis) for part in np.split(probes, [_SMALL_BATCH])])
            if _agree(found, expected, excused=np.isnan(expected)):
                box.batch_axis = axis
                break
    return Called.make((point,), (), box)


def _probes(space: Space) -> Array:
    """The same points in every fit, at many orders of magnitude."""
    free = np.random.default_rng(0).standard_normal((len(_SPREADS), space.point.size)) * _SPREADS[:, None]
    bounded = np.isfinite(space.lower) | np.isfinite(space.upper)
    points = space.constrain(np.where(bounded, _FURTHEST_BOUNDED * np.sin(free / _FURTHEST_BOUNDED), free))
    return points[space.contains(points)]


def _plain_calls(box: BlackBox, probes: Array) -> list[Outcome]:
    """A function that fails on every bare point, as with `x[:, 0]`, may still take batches of one."""
    outcomes = [box.examine(probe) for probe in probes]
    if all(outcome.fault for outcome in outcomes):
        box.needs_batch = True
        in_batches = [box.examine(probe) for probe in probes]
        if not all(outcome.fault for outcome in in_batches):
            return in_batches
        box.needs_batch = False
    return outcomes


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
