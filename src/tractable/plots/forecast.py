"""A fan chart: a series as it was fitted, and the intervals of its continuation."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.plots import canvas, series
from tractable.plots.canvas import BLUE, GREY, ORANGE
from tractable.results import FittedModel
from tractable.results.estimates import quantiles

_BANDS = {"95%": 0.15, "80%": 0.22, "50%": 0.3}
"""With the opacity of each, from the outside in."""
_LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
_LEAST_HISTORY, _HISTORY_PER_STEP = 100, 10
_MOST_TICKS = 6


def draw(post: FittedModel, names: Sequence[str] | None, ahead: Any = None) -> Figure:
    """`ahead` is a number of steps, or the new rows."""
    if ahead is None:
        raise InputError('Say how far to forecast, as in plot("forecast", ahead=12), or give the new rows.')
    new_data, steps = (None, ahead) if isinstance(ahead, numbers.Number) else (ahead, None)
    found = (series.of_formula if post.model.regression else series.of_variables)(
        post, names, new_data, steps
    )
    figure, axes = canvas.panels_for(found, "Forecast")
    for ax, one in zip(axes, found):
        _panel(ax, one)
    canvas.legend(figure)
    return figure


def _panel(ax: Axes, one: series.Series) -> None:
    times, count = one.times, one.past.shape[1]
    start = max(count - max(_LEAST_HISTORY, _HISTORY_PER_STEP * one.future.shape[1]), 0)
    past, future = (quantiles(x, _LEVELS) for x in (one.past[:, start:], one.future))
    x = times[start:] if times.dtype.kind in "iuf" else np.arange(len(times) - start)
    before, after = np.split(x, [count - start])
    if (is_seen := np.ptp(one.past[:, start:], axis=0) == 0).any():
        ax.plot(before, np.where(is_seen, past[3], np.nan), ".-", color=ORANGE, ms=3, lw=1, label="data")
    if not is_seen.all():
        _fan(ax, before, past, np.where(is_seen, np.nan, past[3]))
    # The fan opens from the last fitted value, so that even one step has a width.
    joined = np.hstack([past[:, -1:], future])
    _fan(ax, np.append(before[-1], after), joined, joined[3])
    ax.axvline(before[-1], color=GREY, ls=":", lw=1)
    if times.dtype.kind in "iu":
        canvas.whole_ticks(ax.xaxis)
    elif times.dtype.kind != "f":
        step = -(-len(x) // _MOST_TICKS)
        texts = [canvas.shortened(str(time), 16) for time in times[start::step]]
        ax.set_xticks(x[::step], texts, **canvas.literally("".join(texts)))
    canvas.label(ax, one.time_name, one.name)


def _fan(ax: Axes, x: Array, found: Array, median: Array) -> None:
    for band, (label, alpha) in enumerate(_BANDS.items()):
        ax.fill_between(x, found[band], found[-1 - band], color=BLUE, alpha=alpha, lw=0, label=label)
    ax.plot(x, median, color=BLUE, lw=1.5, label="median")
