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
from tractable.plots import canvas
from tractable.plots.canvas import BLUE, GREY, ORANGE
from tractable.results import FittedModel
from tractable.results.estimates import quantiles
from tractable.results.prediction import Prediction, predict

_BANDS = {"95%": 0.15, "80%": 0.22, "50%": 0.3}
"""With the opacity of each, from the outside in."""
_LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
_LEAST_HISTORY, _HISTORY_PER_STEP = 100, 10
_MOST_TICKS = 6


def draw(post: FittedModel, names: Sequence[str] | None, ahead: Any = None) -> Figure:
    """`ahead` is a number of steps, or the new rows."""
    if post.model.regression:
        raise InputError("A forecast continues a time series, but a formula has none.")
    if ahead is None:
        raise InputError('Say how far to forecast, as in plot("forecast", ahead=12), or give the new rows.')
    new_data, steps = (None, ahead) if isinstance(ahead, numbers.Number) else (ahead, None)
    prediction = predict(post, new_data, "observation", names, steps, None, None, None, None)  # type: ignore[arg-type]
    figure, axes = canvas.panels_for(prediction, "Forecast")
    for ax, name in zip(axes, prediction):
        _panel(ax, post, prediction, name)
    canvas.legend(figure)
    return figure


def _panel(ax: Axes, post: FittedModel, prediction: Prediction, name: str) -> None:
    fitted, labels = post.model.quantity(name).naming, prediction.namings[name].labels
    if len(fitted.shape) != 1:
        raise InputError(f"A fan shows one series, but {name} has shape {fitted.shape}. Use post.predict.")
    (count,), places = fitted.shape, prediction.places[name]
    if fitted.labels is None or labels is None:
        is_new = places >= count
        times = fitted.first + np.append(np.arange(count), places[is_new])
    else:
        is_new = ~np.isin(labels, fitted.labels)
        times = np.append(fitted.labels, labels[is_new])
    if not is_new.any():
        raise InputError(f"The new rows add no time to {name}.")
    start = max(count - max(_LEAST_HISTORY, _HISTORY_PER_STEP * int(is_new.sum())), 0)
    past, future = (quantiles(x, _LEVELS) for x in (post[name][:, start:], prediction[name][:, is_new]))
    x = times[start:] if times.dtype.kind in "iuf" else np.arange(len(times) - start)
    before, after = np.split(x, [count - start])
    if (is_seen := np.ptp(post[name][:, start:], axis=0) == 0).any():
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
    canvas.label(ax, "time", name)


def _fan(ax: Axes, x: Array, found: Array, median: Array) -> None:
    for band, (label, alpha) in enumerate(_BANDS.items()):
        ax.fill_between(x, found[band], found[-1 - band], color=BLUE, alpha=alpha, lw=0, label=label)
    ax.plot(x, median, color=BLUE, lw=1.5, label="median")
