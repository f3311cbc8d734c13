"""Weighted sums over many rows under many draws, without computing every row under every draw.

Rows that are alike are computed once. If many remain, a sample of them is computed under every draw, and its
error is corrected by a tangent at the posterior mean, which takes a few passes over all rows. This is the
difference estimator of Quiroz, Kohn, Villani and Tran (2019). The sample grows until, under a few draws, it
matches the sum over all rows to a fiftieth of the posterior sd.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tractable import expressions as ex
from tractable import native
from tractable.expressions import Array
from tractable.graph import Values
from tractable.graph.simulation import evenly_spaced
from tractable.results.prediction.integrals import Integral

_AFFORDABLE = 2 * 10**6  # values, to be computed without more ado
_FIRST_SAMPLE, _GROWTH, _PROBES = 32, 2, 4
_TOLERANCE = 0.02  # posterior sds; the Monte Carlo error of 1,000 effective draws is 0.03
_STEP, _MOST_DIFFERENCES = 1e-3, 500  # posterior sds; unknowns
_GRADIENT_PASSES, _GRADIENT_SET_UP = 12, 10**6  # what a gradient costs, in passes over the rows and in values
_HELD, _FEWEST_HELD = 2**21, 200  # numbers; draws


def weighted_sums(integral: Integral, weights: Array, values: Values, count: int) -> Array:
    """The nodes hold the rows once for each setting. The result has shape (draws, settings, nodes)."""
    elements = np.arange(integral.nodes[0].size).reshape(-1, len(weights))[:, weights > 0]
    hashes = ex.signatures(ex.stack(integral.nodes))[:, elements].reshape(-1, elements.shape[1])
    salts = np.random.default_rng(0).integers(2**63, size=len(hashes), dtype=np.uint64) * np.uint64(
        2
    ) + np.uint64(1)
    firsts, alike = ex.distinct(salts @ hashes)
    elements, weights = elements[:, firsts], np.bincount(alike, weights[weights > 0])
    work = count * len(hashes) * len(weights) * len(integral.rule.weights)
    has_gradient = not any(step.opaque for step in ex.walk(integral.nodes, lambda node: node.symbols))
    is_large = work > _AFFORDABLE and len(weights) > _GROWTH * _FIRST_SAMPLE
    is_sampled = is_large and has_gradient and integral.unknowns
    sums = _from_a_sample(integral, elements, weights, values, count) if is_sampled else None
    # Near zero, the tangent's correction can give a probability or a density the wrong sign.
    if sums is None or ((sums < 0).any() and all(node.bounds.low >= 0 for node in integral.nodes)):
        return _sums(integral, elements, weights, values, count)
    return sums


def _by_row(integral: Integral, elements: Array, values: Values, count: int) -> Iterator[Array]:
    """For a few draws at a time, an array of shape (draws, settings, nodes, rows)."""
    part, step = integral.restricted(elements.ravel()), max(_HELD // (elements.size * len(integral.nodes)), 1)
    for start in range(0, count, step):
        size = min(step, count - start)
        found = part({symbol: x[start : start + step] for symbol, x in values.items()}, size)
        yield np.stack([its.reshape(size, *elements.shape) for its in found], 2)


def _sums(integral: Integral, elements: Array, weights: Array, values: Values, count: int) -> Array:
    if integral.scores or integral.computed:
        return np.concatenate([found @ weights for found in _by_row(integral, elements, values, count)])
    # With nothing to integrate, the rows are summed as they are computed, in native code if that pays.
    nodes = integral.restricted(elements.ravel()).nodes
    totals = [ex.sum_over(ex.reshape(node, elements.shape) * weights, -1) for node in nodes]
    return np.stack(native.evaluate(totals, values, count), 2)


def _from_a_sample(
    integral: Integral, elements: Array, weights: Array, values: Values, count: int
) -> Array | None:
    probes = evenly_spaced(np.arange(count), min(_PROBES, count))
    at_probes = {symbol: x[probes] for symbol, x in values.items()}
    by_row = np.concatenate(list(_by_row(integral, elements, at_probes, len(probes))))
    held = min(max(_HELD // sum(symbol.size for symbol in integral.unknowns), _FEWEST_HELD), count)
    some = _as_points(integral, {symbol: evenly_spaced(x, held) for symbol, x in values.items()})
    exact, (level, slopes) = by_row @ weights, _tangent(integral, elements, weights, some)
    centre = some.mean(0)
    # A row matters as it varies from draw to draw. In order of their groups and values, the rows form strata.
    spreads = by_row.std(0).mean((0, 1))
    chances = weights * (spreads + spreads.mean())
    order = np.lexsort([by_row[:, 0, 0].mean(0), _groups(integral, elements[0])])
    allowed = (
        _TOLERANCE * _with_differences(np.tensordot(some - centre, slopes, 1)).std(0)
        + 1e-13 * abs(exact).max()
    )
    size = _FIRST_SAMPLE
    while _GROWTH * size < len(weights) and np.isfinite(allowed).all() and chances.sum() > 0:
        marks = (np.arange(size) + 0.5) / size * chances.sum()
        rows, copies = np.unique(order[np.searchsorted(chances[order].cumsum(), marks)], return_counts=True)
        sample = integral, elements[:, rows], weights[rows] * copies * chances.sum() / (size * chances[rows])
        own_level, own_slopes = _tangent(*sample, some)
        correction = partial(_along, integral, centre, level - own_level, slopes - own_slopes)
        errors = _sums(*sample, at_probes, len(probes)) + correction(at_probes, len(probes)) - exact
        if (np.sqrt(np.square(_with_differences(errors)).mean(0)) <= allowed).all():
            return np.asarray(_sums(*sample, values, count) + correction(values, count))
        size *= _GROWTH
    return None


def _groups(integral: Integral, elements: Array) -> Array:
    """The element of the largest unknown that each row reads, if it reads just one."""
    largest = max(ex.in_order(integral.unknowns), key=lambda symbol: symbol.size)
    first, last = ex.spans(integral.restricted(elements).nodes[0], {largest: ex.positions(largest.shape)})
    return np.where(first == last, first, -1)


def _with_differences(sums: Array) -> Array:
    """A contrast may be known far better than the means that it compares."""
    return np.concatenate([sums, np.diff(sums, axis=1), sums[:, 1:] - sums[:, :1]], 1)


def _as_points(integral: Integral, values: Values) -> Array:
    """A row for each draw, and a column for each element of the unknowns."""
    return np.hstack([values[symbol].reshape(-1, symbol.size) for symbol in ex.in_order(integral.unknowns)])


def _along(
    integral: Integral, centre: Array, level: Array, slopes: Array, values: Values, count: int
) -> Array:
    """A tangent's value under each draw."""
    step = max(_HELD // len(centre), 1)
    parts = ({s: x[start : start + step] for s, x in values.items()} for start in range(0, count, step))
    return np.concatenate([level + np.tensordot(_as_points(integral, x) - centre, slopes, 1) for x in parts])


def _tangent(integral: Integral, elements: Array, weights: Array, draws: Array) -> tuple[Array, Array]:
    """The sums at the mean of these draws, and their slopes along each unknown."""
    symbols = ex.in_order(integral.unknowns)
    centre, ends = draws.mean(0), np.cumsum([symbol.size for symbol in symbols])

    def as_values(points: Array) -> Values:
        return {s: x.reshape(len(x), *s.shape) for s, x in zip(symbols, np.split(points, ends[:-1], 1))}

    # A gradient must be built for each setting and node, which a few finite differences do not repay.
    unknowns, row_work = len(centre), len(weights) * len(integral.rule.weights)
    if unknowns <= _MOST_DIFFERENCES and (unknowns - _GRADIENT_PASSES) * row_work < _GRADIENT_SET_UP:
        steps = _STEP * np.where(np.ptp(draws, axis=0) > 0, draws.std(0), 1)
        points = np.vstack([centre, centre + np.diag(steps)])
        sums = _sums(integral, elements, weights, as_values(points), len(points))
        return sums[0], (sums[1:] - sums[0]) / steps[:, None, None]
    found = np.empty((1 + unknowns, len(elements), len(integral.nodes)))
    for setting, rows in enumerate(elements):
        for place, node in enumerate(integral.restricted(rows).nodes):
            total = ex.sum_over(node * weights)
            with_slopes = replace(integral, nodes=[total, *ex.gradient(total, symbols)])
            found[:, setting, place] = np.concatenate(with_slopes(as_values(centre[None]), 1), axis=None)
    return found[0], found[1:]
