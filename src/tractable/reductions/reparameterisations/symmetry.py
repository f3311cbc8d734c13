"""Label switching: a density that is the same however its components are numbered has K! copies of each mode.

One copy is fitted, with a vector held in increasing order, and each draw is then relabelled at random. The
ordering is an identifiability constraint chosen to suit the posterior (Frühwirth-Schnatter 2001). A lone
mode that lies far from its copies needs none.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import REAL, Each, Increasing, Reals, Simplex, Support
from tractable.expressions import Array, Node, Symbol, algebra, intervals
from tractable.expressions.sums import LogSumExp
from tractable.graph import Measure, Site, Values, joint_log_density
from tractable.reductions.base import Reparameterisation, uniform_noise

_MOST_COMPONENTS, _MOST_AXES, _MOST_KEYS = 50, 7, 4
_RANDOM_SCORES = 100
PROBES = 256  # a bound or a constraint on one component shows only at the few that cross it
_LOST = 1e12
Axes = Sequence[tuple[Symbol, int]]


class Symmetry(NamedTuple):
    key: Site
    """The variable to sort by."""
    axes: Axes
    """Those along which the components are numbered, the key's first."""

    @property
    def components(self) -> int:
        return self.key.value.shape[self.axes[0][1]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Labelling(Reparameterisation):
    around_best: Values = field(default_factory=dict)
    """Draws of the old variables around their best mode, if that was searched for."""
    is_alone: bool = False
    """Whether only that mode matters. Nothing but their start then keeps methods from its copies."""


def is_mixture(sites: Sequence[Site]) -> bool:
    steps = ex.walk([site.log_density for site in sites], lambda step: step.symbols)
    return any(isinstance(step, LogSumExp) or step.detail is algebra.logaddexp for step in steps)


def find_symmetry(sites: Sequence[Site], probes: Values) -> Symmetry | None:
    """Relabellings are tried at the `probes`."""
    program = ex.Program(list(probes), [joint_log_density(sites)])

    def is_symmetry(axes: Axes, order: Array, count: int) -> bool:
        both = {symbol: np.concatenate([x[:count]] * 2) for symbol, x in probes.items()}
        for symbol, axis in axes:
            both[symbol][count:] = both[symbol][count:].take(order, axis + 1)
        return densities_agree(*program.batched(2 * count, *both.values())[0].reshape(2, count))

    for key, axes in _candidates(sites):
        labels = np.arange(key.value.shape[axes[0][1]])
        orders = np.r_[1, 0, labels[2:]], np.roll(labels, 1)  # they generate every permutation
        if all(is_symmetry(axes, order, count) for count in (3, PROBES) for order in orders):
            return Symmetry(key, axes)
    return None


def densities_agree(log_densities: Array, others: Array) -> bool:
    """Whether log densities agree, also in where they are zero. Far out, rounding may spoil both."""
    is_same = np.isclose(log_densities, others, rtol=1e-10, atol=1e-8) | ~(
        np.fmax(log_densities, others) > -_LOST
    )
    return bool((log_densities > -_LOST).any() and is_same.all())


def has_shared_bounds(site: Site) -> bool:
    """Whether its elements are real numbers with one fixed range, so that they can be held in order."""
    return type(support := site.distribution.support) is Reals and all(
        edge is None or (ex.as_node(edge).fixed and ex.as_node(edge).size == 1)
        for edge in (support.lower, support.upper)
    )


def _is_plain_vector(support: Support) -> bool:
    return isinstance(support, Simplex) or (type(support) is Each and support.element is REAL)


def _candidates(sites: Sequence[Site]) -> Iterator[tuple[Site, Axes]]:
    """A variable to sort by, locations first, and the axes that might be numbered with its own."""
    latent = [site for site in sites if site.is_latent]
    keys = [
        (site, axis)
        for site in latent
        if has_shared_bounds(site) or _is_plain_vector(site.distribution.support)
        for axis, length in enumerate(site.batch_shape)
        if 2 <= length <= _MOST_COMPONENTS
    ]
    keys.sort(key=lambda key: (key[0].value.bounds != intervals.REAL, key[0].value.shape[key[1]]))
    for key, place in keys[:_MOST_KEYS]:
        others = [
            (site.variable, axis)
            for site in latent
            for axis, length in enumerate(site.value.shape)
            if length == key.value.shape[place] and site is not key
        ][:_MOST_AXES]
        for size in range(len(others), -1, -1):
            for chosen in itertools.combinations(others, size):
                yield key, [(key.variable, place), *chosen]  # type: ignore[list-item]


def _relabelled(values: dict[Symbol, Node], axes: Axes, order: Node) -> dict[Symbol, Node]:
    values = dict(values)
    for symbol, axis in axes:
        values[symbol] = ex.permuted(values[symbol], axis, order)
    return values


def _discriminant(table: Node, draws: Values) -> Array:
    """Weights of the columns under which components lie furthest apart. Others would cut through modes."""
    if not draws:
        return np.eye(1, table.shape[1]).ravel()
    x = ex.evaluate([table], draws, len(next(iter(draws.values()))))[0]
    contrasts = (x.mean(0) - x.mean((0, 1))) / x.var(0).mean(0)
    mixed = np.random.default_rng(0).standard_normal((_RANDOM_SCORES, len(contrasts))) @ contrasts
    options = np.vstack([np.eye(x.shape[2]), mixed])
    scores = x @ options.T
    gaps = np.diff(np.sort(scores.mean(0), 0), axis=0).min(0) / scores.std(0).max(0)
    return np.asarray(options[np.nan_to_num(gaps).argmax()])


def _with_copies(sites: Sequence[Site], values: dict[Symbol, Node], copied: Collection[Symbol]) -> list[Site]:
    pairs = [(site.variable in copied, site.substituted(values)) for site in sites]
    return [replace(x, variable=x.value) if is_copy else x for is_copy, x in pairs]  # type: ignore[arg-type]


def at_one_mode(sites: Sequence[Site], symmetry: Symmetry, around_best: Values) -> Labelling:
    count, noise = symmetry.components, uniform_noise((symmetry.components,))
    copies = {s: Symbol(s.name, s.shape, s.bounds) for s, _ in symmetry.axes}
    values: dict[Symbol, Node] = {**copies}
    log_count = ex.as_node(math.lgamma(count + 1))
    return Labelling(
        kind="labels",
        sites=[*_with_copies(sites, values, copies), Site.term("copies", log_count)],
        removed=list(copies),
        reason=f"its {count} components lie well apart, so one numbering was fitted, then shuffled",
        conditionals=[noise],
        outputs=_relabelled(values, symmetry.axes, ex.argsort(noise.value)),
        log_jacobian=log_count,
        invert=lambda: {new: old for old, new in copies.items()},
        around_best=around_best,
        is_alone=True,
    )


def in_order(sites: Sequence[Site], symmetry: Symmetry, near_a_mode: Callable[[], Values]) -> Labelling:
    """The key's free coordinates make a table, with a row for each component. A score replaces one column.

    Draws from `near_a_mode` show how components differ.
    """
    key, axes = symmetry
    (variable, axis), support = axes[0], key.distribution.support
    count, shape = variable.shape[axis], support.free_shape(variable.shape)
    cells = np.moveaxis(ex.positions(shape), axis, 0).reshape(count, -1)
    draws = near_a_mode() if cells.shape[1] > 1 else {}
    weights = _discriminant(ex.take(support.unconstrain(variable), cells), draws)
    columns = np.argsort(-np.abs(weights), kind="stable")
    cells, weights = cells[:, columns], weights[columns] / weights[columns[0]]
    scores, rest = Symbol(key.name, (count,)), Symbol(key.name, cells[:, 1:].shape)
    free = ex.take(ex.concatenate([(scores - rest @ weights[1:])[:, None], rest], 1), cells.argsort(None))
    value, jacobian = support.constrain(ex.reshape(free, shape))
    copies = {s: Symbol(s.name, s.shape, s.bounds) for s, _ in axes if s is not variable}
    values: dict[Symbol, Node] = {**copies, variable: value}
    places = ex.positions(variable.shape) if key.places is None else key.places
    places = places[..., : shape[-1]].ravel()[cells]
    smaller = [Site(key.naming, Measure(Increasing(REAL)), scores, scores, places[:, 0])]
    smaller += [Site(key.naming, Measure(REAL), rest, rest, places[:, 1:])] * (rest.size > 0)
    smaller += _with_copies(sites, values, copies)
    noise, log_jacobian = uniform_noise((count,)), math.lgamma(count + 1) + ex.sum_over(jacobian)
    order = ex.argsort(ex.take(support.unconstrain(variable), cells) @ weights)
    ordered = _relabelled({s: s for s in values}, axes, order)
    table = ex.take(support.unconstrain(ordered[variable]), cells)
    return Labelling(
        kind="labels",
        sites=[*smaller, Site.term("copies", log_jacobian)],
        removed=list(values),
        reason=f"its {count} components can swap labels, so they were fitted in order, then shuffled",
        conditionals=[noise],
        outputs=_relabelled(values, axes, ex.argsort(noise.value)),
        log_jacobian=log_jacobian,
        invert=lambda: {
            scores: table @ weights,
            rest: table[:, 1:],
            **{new: ordered[old] for old, new in copies.items()},
        },
    )
