"""Kaplan-Meier curves of the data, over those that the model replicates.

A replicate keeps the rows that were at risk at each time, and draws their events from the model's hazard: the
conditional expected survival of Ederer and Heise (1959). So it needs no model of censoring or of entry, and
holds for predictors that change with time.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tractable import expressions as ex
from tractable.effects.lifetimes import require_lifetime, uncensored
from tractable.effects.predictors import Predictors
from tractable.effects.response import Response
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.graph import Site
from tractable.graph.simulation import evenly_spaced
from tractable.plots import canvas, curve
from tractable.plots.effects import legend, own_legend, palette
from tractable.results import FittedModel
from tractable.results.prediction.replication import Replicator, predictive_sites
from tractable.results.prediction.transfer import places_of

_INTERVALS, _REPLICATES = 60, 1000
_BINS, _FEW_VALUES, _MOST_LEVELS, _MOST_MARKED = 3, 6, 12, 300
_AFFORDABLE, _FEWEST_DRAWS = 10**7, 20  # values of the cumulative hazard


class FollowUp(NamedTuple):
    """An element for each observation."""

    places: Array
    entry: Array
    time: Array
    events: Array
    """The weight, or 0 if it was censored."""
    weights: Array

    def of(self, chosen: Array) -> FollowUp:
        return FollowUp(*(its[chosen] for its in self))


def follow_up(response: Response) -> FollowUp:
    require_lifetime(response, "The survival plot")
    lower, upper, weights, entry = map(np.ravel, response.recorded())
    counts = ~np.isnan(lower) & (weights > 0)
    if (counts & (lower < upper) & np.isfinite(upper)).any():
        raise InputError(
            f"{response.name} is censored to the left or to an interval, so it has no Kaplan-Meier curve. "
            "Use tr.check, or means(kind='survival').plot()."
        )
    return FollowUp(np.arange(lower.size), entry, lower, weights * (lower == upper), weights).of(counts)


def is_censored_lifetime(response: Response) -> bool:
    with contextlib.suppress(InputError):
        rows = follow_up(response)
        return bool((rows.events == 0).any() or rows.entry.any())
    return False


def kaplan_meier(rows: FollowUp) -> tuple[Array, Array]:
    """Each distinct time, and the estimate just after it."""
    times, places = np.unique(rows.time, return_inverse=True)
    first = np.searchsorted(times, rows.entry, "right") * (rows.entry > 0)
    entering, leaving = (np.bincount(its, rows.weights, len(times)) for its in (first, places))
    at_risk = np.cumsum(entering - leaving) + leaving
    return times, np.cumprod(np.maximum(1 - np.bincount(places, rows.events) / at_risk, 0))


def replicated(post: FittedModel, response: Response, rows: FollowUp, groups: Array) -> tuple[Array, Array]:
    """Some times, and curves of shape (replicates, groups, times). `groups` has a mask of `rows` for each."""
    levels, span = np.linspace(0, 1, _INTERVALS // 2 + 1), [rows.entry.min(), rows.time.max()]
    grid = np.unique([np.quantile(rows.time, levels), np.quantile(span, levels)])
    quantity, sites = post.model.quantity(response.name), predictive_sites(post.model, response.name)
    replicator, weights = Replicator(quantity, sites, rows.places), groups * rows.weights
    totals, exposures = [], []
    for time in grid:
        reached = np.zeros(quantity.node.size)
        reached[rows.places] = np.clip(time, rows.entry, rows.time)
        totals.append(ex.as_node(weights) @ replicator.expression(partial(_cumulative_hazard, reached)))
        exposures.append(weights @ reached[rows.places])
    count = min(max(_AFFORDABLE // (len(grid) * len(rows.time)), _FEWEST_DRAWS), _REPLICATES, post.draws)
    values = {symbol: evenly_spaced(draws, count) for symbol, draws in post.values.items()}
    expected = np.diff(np.stack(ex.evaluate(totals, values, count), -1)).clip(0)
    events = np.random.default_rng(0).poisson(np.resize(expected, (_REPLICATES, *expected.shape[1:])))
    at_risk = np.diff(np.stack(exposures, -1)) / np.diff(grid)  # on average over each interval
    return grid, np.cumprod(np.insert((1 - 1 / np.maximum(at_risk, 1)) ** events, 0, 1, -1), -1)


def _cumulative_hazard(times: Array, site: Site) -> Node:
    return -uncensored(site).log_tail(ex.as_node(times[places_of(site)]), upper=True)


def draw(post: FittedModel, names: Sequence[str] | None, response: str | None = None) -> Figure:
    """A panel for each predictor, or else for those named. `response` picks the observed variable."""
    post.model.require_sites()
    lifetime = Response(post.model, response, back_transform=False)
    rows, predictors = follow_up(lifetime), Predictors(lifetime, names or ())
    # The data of another model also have a column of limits, and one of who was censored.
    usual = predictors.names if post.model.regression else [term[0] for term in curve.terms(lifetime)]
    groupings = [_groups(predictors, name, rows, bool(names)) for name in names or usual]
    groupings = list(filter(None, groupings)) or [{"": np.ones(len(rows.time), dtype=bool)}]
    figure, axes = canvas.panels_for(groupings, "Kaplan-Meier curves, and 90% of their replicates")
    masks = [mask for groups in groupings[: len(axes)] for mask in groups.values()]
    grid, curves = replicated(post, lifetime, rows, np.array(masks))
    bands = iter(np.quantile(curves, [0.05, 0.5, 0.95], axis=0).swapaxes(0, 1))
    for ax, groups in zip(axes, groupings):
        for (label, mask), colour in zip(groups.items(), palette(len(groups))):
            _curves(ax, rows.of(mask), grid, next(bands), label, colour)
        ax.set(xlim=(0, None), ylim=(0, 1.02))
        canvas.label(ax, lifetime.name, "survival")
        if len(axes) > 1:
            own_legend(ax)
    legend(figure)
    return figure


def _groups(predictors: Predictors, name: str, rows: FollowUp, is_named: bool) -> dict[str, Array]:
    """The levels of a factor, or the thirds of a number."""
    shape = predictors.response.shape or (1,)
    row = np.unravel_index(rows.places, shape)[shape.index(predictors.size)]
    column, found = predictors.columns[name], {}
    if predictors.is_factor(name) or len(column.levels()[0]) <= _FEW_VALUES:
        levels, codes = column.levels()
        if len(levels) > _FEW_VALUES and not is_named:
            return {}
        if len(levels) > _MOST_LEVELS:
            raise InputError(f"{name} has {len(levels):,} levels, but a panel holds {_MOST_LEVELS} curves.")
        found = {f"{name} = {level}": codes[row] == code for code, level in enumerate(levels)}
    else:
        x = column.numbers()[row]
        cuts = np.unique(np.quantile(x, np.arange(1, _BINS) / _BINS, method="inverted_cdf"))
        for low, high in itertools.pairwise([-np.inf, *cuts, np.inf]):
            label = f"{low:.4g} < " * bool(low > -np.inf) + name + f" ≤ {high:.4g}" * bool(high < np.inf)
            found[label] = (low < x) & (x <= high)
    return {label: mask for label, mask in found.items() if mask.any()}


def _curves(ax: Axes, rows: FollowUp, grid: Array, band: Array, label: str, colour: Any) -> None:
    shown = slice(int(np.searchsorted(grid, rows.time.max())) + 1)
    low, middle, high = band[:, shown]
    ax.fill_between(grid[shown], low, high, color=colour, alpha=0.18, lw=0)
    ax.plot(grid[shown], middle, color=colour, lw=0.9, ls="dashed")
    times, steps = kaplan_meier(rows)
    label = canvas.shortened(label, 40)
    ax.step(np.append(0, times), np.append(1, steps), where="post", color=colour, lw=1.5, label=label)
    if len(censored := np.unique(rows.time[rows.events == 0])) <= _MOST_MARKED and not rows.entry.any():
        ax.plot(censored, steps[np.searchsorted(times, censored)], "|", color=colour, ms=5)
