"""Label switching: a density that is the same however its components are numbered has K! copies of each mode.

One copy is fitted, with a vector held in increasing order, and each draw is then relabelled at random. The
ordering is an identifiability constraint chosen to suit the posterior (Frühwirth-Schnatter 2001).
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tractable import expressions as ex
from tractable.distributions.supports import REAL, Each, Increasing, Reals, Simplex, Support
from tractable.expressions import Array, Node, Symbol, algebra, intervals
from tractable.expressions.sums import LogSumExp
from tractable.graph import Measure, Site, Values, joint_log_density
from tractable.reductions.base import Reparameterisation, uniform_noise

_MOST_COMPONENTS, _MOST_AXES, _MOST_KEYS = 30, 7, 4
_RANDOM_SCORES = 100
PROBES = 256  # a bound or a constraint on one component shows only at the few that cross it
_LOST = 1e12
Axes = Sequence[tuple[Symbol, int]]


def is_mixture(sites: Sequence[Site]) -> bool:
    steps = ex.walk([site.log_density for site in sites], lambda step: step.symbols)
    return any(isinstance(step, LogSumExp) or step.detail is algebra.logaddexp for step in steps)


def break_symmetry(
    sites: Sequence[Site], probes: Values, near_a_mode: Callable[[], Values]
) -> Reparameterisation | None:
    """Relabellings are tried at the `probes`. Draws from `near_a_mode` show how components differ."""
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
            return _in_order(sites, key, axes, near_a_mode)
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


def _in_order(
    sites: Sequence[Site], key: Site, axes: Axes, near_a_mode: Callable[[], Values]
) -> Reparameterisation:
    """The key's free coordinates make a table, with a row for each component. A score replaces one column."""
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
    for site in sites:
        moved = site.substituted(values)
        smaller.append(replace(moved, variable=moved.value) if site.variable in copies else moved)  # type: ignore[arg-type]
    noise, log_jacobian = uniform_noise((count,)), math.lgamma(count + 1) + ex.sum_over(jacobian)
    order = ex.argsort(ex.take(support.unconstrain(variable), cells) @ weights)
    in_order = _relabelled({s: s for s in values}, axes, order)
    table = ex.take(support.unconstrain(in_order[variable]), cells)
    return Reparameterisation(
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
            **{new: in_order[old] for old, new in copies.items()},
        },
    )
