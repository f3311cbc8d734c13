"""Label switching: a density that is the same however its components are numbered has K! copies of each mode.

One copy is fitted, with a vector held in increasing order, and each draw is then relabelled at random.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.supports import Increasing, Reals
from tractable.expressions import Array, Node, Symbol, algebra, intervals
from tractable.expressions.sums import LogSumExp
from tractable.graph import Measure, Naming, Site, Values, joint_log_density
from tractable.reductions.base import Reduction

_MOST_COMPONENTS, _MOST_AXES = 30, 7
Axes = Sequence[tuple[Symbol, int]]


def is_mixture(density: Node) -> bool:
    steps = ex.walk([density], lambda step: step.symbols)
    return any(isinstance(step, LogSumExp) or step.detail is algebra.logaddexp for step in steps)


def break_symmetry(sites: Sequence[Site], probes: Values) -> Reduction | None:
    """`probes` are a few points of positive density, at which relabellings are tried."""
    inputs = list(probes)
    program, count = ex.Program(inputs, [joint_log_density(sites)]), len(probes[inputs[0]])
    (heights,) = program.batched(count, *probes.values())

    def is_symmetry(axes: Axes, order: Array) -> bool:
        moved = dict(probes)
        for symbol, axis in axes:
            moved[symbol] = moved[symbol].take(order, axis + 1)
        return bool(np.allclose(program.batched(count, *moved.values())[0], heights, rtol=1e-11, atol=1e-8))

    for key, axes in _candidates(sites):
        labels = np.arange(key.value.shape[0])
        # A swap and a rotation generate every permutation.
        if is_symmetry(axes, np.r_[1, 0, labels[2:]]) and is_symmetry(axes, np.roll(labels, 1)):
            return _in_order(sites, key, axes)
    return None


def has_shared_bounds(site: Site) -> bool:
    """Whether its elements are real numbers with one fixed range, so that they can be held in order."""
    return type(support := site.distribution.support) is Reals and all(
        edge is None or (ex.as_node(edge).fixed and ex.as_node(edge).size == 1)
        for edge in (support.lower, support.upper)
    )


def _candidates(sites: Sequence[Site]) -> Iterator[tuple[Site, Axes]]:
    """A variable to sort by, locations first, and the axes that might be numbered with it."""
    latent = [site for site in sites if site.is_latent]
    keys = [
        site
        for site in latent
        if has_shared_bounds(site)
        and site.value.ndim in (1, 2)
        and 2 <= site.value.shape[0] <= _MOST_COMPONENTS
    ]
    for key in sorted(keys, key=lambda site: site.value.bounds != intervals.REAL)[:3]:
        own = (key.variable, 0)
        others = [
            (site.variable, axis)
            for site in latent
            for axis, length in enumerate(site.value.shape)
            if length == key.value.shape[0] and (site.variable, axis) != own
        ][:_MOST_AXES]
        for size in range(len(others), -1, -1):
            for chosen in itertools.combinations(others, size):
                yield key, [own, *chosen]  # type: ignore[list-item]


def _permuted(x: Node, axis: int, order: Node) -> Node:
    return ex.move_axis(ex.select(ex.move_axis(x, axis, -1)[..., None, :], order), -1, axis)


def _relabelled(values: dict[Symbol, Node], axes: Axes, order: Node) -> dict[Symbol, Node]:
    values = dict(values)
    for symbol, axis in axes:
        values[symbol] = _permuted(values[symbol], axis, order)
    return values


def _in_order(sites: Sequence[Site], key: Site, axes: Axes) -> Reduction:
    variable, support = key.variable, key.distribution.support
    assert variable is not None and isinstance(support, Reals)
    count, width = variable.shape[0], variable.size // variable.shape[0]
    first, rest = (Symbol(key.name, shape, variable.bounds) for shape in ((count,), (count, width - 1)))
    copies = {s: Symbol(s.name, s.shape, s.bounds) for s, _ in axes if s is not variable}
    values: dict[Symbol, Node] = {
        **copies,
        variable: ex.reshape(ex.concatenate([first[:, None], rest], 1), variable.shape),
    }
    places = (ex.positions(variable.shape) if key.places is None else key.places).reshape(count, width)
    smaller = [Site(key.naming, Measure(Increasing(support)), first, first, places[:, 0])]
    smaller += [Site(key.naming, Measure(support), rest, rest, places[:, 1:])] * (width > 1)
    for site in sites:
        moved = site.substituted(values)
        smaller.append(replace(moved, variable=moved.value) if site.variable in copies else moved)  # type: ignore[arg-type]
    noise, log_copies = Symbol("noise", (count,)), math.lgamma(count + 1)
    in_order = _relabelled(
        {s: s for s in values}, axes, ex.argsort(ex.reshape(variable, (count, width))[:, 0])
    )
    columns = ex.reshape(in_order[variable], (count, width))
    return Reduction(
        sites=[*smaller, Site.term("copies", ex.as_node(log_copies))],
        removed=list(values),
        reason=f"its {count} components can swap labels, so they were fitted in order, then shuffled",
        conditionals=[Site(Naming("noise", noise.shape), dist.Uniform(0, 1), noise, noise)],
        outputs=_relabelled(values, axes, ex.argsort(noise)),
        log_conditional=ex.as_node(-log_copies),
        inverse={
            first: columns[:, 0],
            rest: columns[:, 1:],
            **{new: in_order[old] for old, new in copies.items()},
        },
        is_exact=False,
    )
