"""Refuses a random subscript that can leave its array.

The density is not defined there, so every method would cut the posterior off without a word. A range alone
cannot tell: a Poisson count may index a long table, or other data may hold it in. So each draw proposes one
element from its prior, as a Metropolis step would, with the factors that read the array left out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tractable import expressions as ex
from tractable.errors import InputError
from tractable.expressions import Array, Node, Symbol, algebra, intervals
from tractable.expressions.layout import Select
from tractable.expressions.loops import Loop
from tractable.graph.model import Measure, Site, joint_log_density, listing, names
from tractable.graph.simulation import Values, draw, evenly_spaced

_MOST_PROPOSALS, _FEWEST_PROPOSALS = 8000, 200
_WORK = 10**7  # elements, over all proposals
_NEGLIGIBLE = 1e-3  # as a share of the proposals


def within(index: Node, length: int) -> Node:
    """One of several subscripts, or NaN where it would land in a neighbouring row."""
    inside = (index >= 0) & (index <= length - 1)
    return index if ex.provable(inside) else ex.where(inside, index, np.nan)


def may_have_fractions(node: Node) -> bool:
    """Even if its variables are whole numbers."""
    steps = ex.walk([node], lambda step: step.symbols and not step.is_condition)
    return any(
        step.detail is algebra.divide or any(arg.fixed and (arg.value % 1).any() for arg in step.args)
        for step in steps
    )


def refuse_cut_subscripts(sites: Sequence[Site], values: Values) -> None:
    """`values` are draws from the posterior."""
    parameters = [node for site in sites for node, _ in site.distribution.ranked_nodes]
    nodes = ex.walk([*parameters, *(site.value for site in sites)], lambda node: node.symbols)
    for node in filter(_may_escape, nodes):
        size = node.size + sum(symbol.size for symbol in values)
        count = int(np.clip(_WORK // size, _FEWEST_PROPOSALS, _MOST_PROPOSALS))
        for site in sites:
            is_suspect = isinstance(node, Select) or site.distribution.support.discrete
            is_movable = site.is_latent and not isinstance(site.distribution, Measure)
            if is_suspect and is_movable and site.variable in _subscript(node).symbols:
                draws = {symbol: evenly_spaced(x, count) for symbol, x in values.items()}
                _refuse_escapes(sites, site, node, draws, count)


def _may_escape(node: Node) -> bool:
    if isinstance(node, Loop):
        return any(map(_may_escape, node.body.nodes))
    if not isinstance(node, Select):
        return False
    array, index = node.args
    return not ex.provable((index >= 0) & (index < array.shape[-1])) or may_have_fractions(index)


def _subscript(choice: Node) -> Node:
    """A recursion keeps its subscripts inside, so its result must stand for them."""
    return choice.args[1] if isinstance(choice, Select) else choice


def _escapes(choice: Node, points: Values, count: int) -> Array:
    """For each point and each element of the subscript, whether it is no position in the array."""
    places = ex.evaluate([_subscript(choice)], points, count)[0].reshape(count, -1)
    if isinstance(choice, Select):
        return ~np.isin(places, np.arange(choice.args[0].shape[-1]))
    return np.asarray(np.isnan(places))


def _proposals(site: Site, choice: Node, draws: Values, count: int) -> tuple[Values, Array]:
    """The draws with one row of the variable drawn afresh, and which row: one that escapes, if any does."""
    variable, rng = site.variable, np.random.default_rng(0)
    assert variable is not None
    if site.distribution.proper:
        fresh = draw(site.distribution, site.batch_shape, draws, count, rng)
    else:  # under a flat prior, a random walk serves
        fresh = rng.normal(draws[variable], 3 * draws[variable].std(0))
    numbers = ex.positions(variable.shape) // math.prod(site.distribution.event_shape)
    first, last = (np.ravel(end) for end in ex.spans(_subscript(choice), {variable: numbers}))
    is_out = _escapes(choice, draws | {variable: fresh}, count) & (first <= last)
    element = np.argmax(rng.random(is_out.shape) + is_out + (first <= last), axis=1)
    ends = np.sort(np.clip([first[element], last[element]], 0, numbers.max()), 0)
    rows = rng.integers(ends[0], ends[1] + 1, count)
    is_changed = numbers == rows.reshape(count, *[1] * variable.ndim)
    return draws | {variable: np.where(is_changed, fresh, draws[variable])}, rows


@np.errstate(all="ignore")
def _refuse_escapes(sites: Sequence[Site], site: Site, choice: Node, draws: Values, count: int) -> None:
    moved, rows = _proposals(site, choice, draws, count)
    out = np.flatnonzero(_escapes(choice, moved, count).any(1))
    if out.size <= _NEGLIGIBLE * count:
        return
    before, after = ({symbol: x[out] for symbol, x in points.items()} for points in (draws, moved))
    held = Symbol("held", choice.shape, intervals.ANYTHING)
    terms = [*ex.substitute([joint_log_density(sites)], {choice: held}), site.log_density]

    def log_weight(points: Values, chosen: Array) -> Array:
        total, prior = ex.evaluate(terms, points | {held: chosen}, out.size)
        return np.asarray(total - prior.reshape(out.size, -1)[np.arange(out.size), rows[out]])

    (old,) = ex.evaluate([choice], before, out.size)
    new, places, values = ex.evaluate([choice, _subscript(choice), site.value], after, out.size)
    chances = np.nan_to_num(np.exp(np.minimum(log_weight(after, old) - log_weight(before, old), 0)))
    # An element that is not defined does no harm if its value has no say, as in a branch that is not taken.
    low, high = (
        log_weight(after, np.where(np.isnan(new), end, new)) for end in (-intervals.HUGE, intervals.HUGE)
    )
    is_fraction = np.asarray((places % 1 > 0).reshape(out.size, -1).any(1)) & isinstance(choice, Select)
    chances *= is_fraction | (low != high) | ~np.isfinite(log_weight(after, new))
    if chances.sum() > _NEGLIGIBLE * count:
        worst = int(np.argmax(chances))
        flat = rows[out[worst]] * math.prod(site.distribution.event_shape)
        cause = f"{site.element(flat)} can be {values[worst].flat[flat]:g}, and a subscript {_place(choice)}"
        if is_fraction[worst]:
            raise InputError(f"{cause} is then no whole number. Round it.")
        raise InputError(
            f"{cause} is then out of range. Truncate the distribution of {site.name}, "
            "or give the array an element for every value."
        )


def _place(choice: Node) -> str:
    if isinstance(choice, Loop):
        return "in a recursion"
    array = choice.args[0]
    data = [node.name for node in ex.walk([array], lambda node: True) if isinstance(node, ex.Data)]
    return f"of {listing(names(array.symbols) or data) or 'an array'}"
