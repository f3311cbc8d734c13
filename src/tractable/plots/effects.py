"""Means and contrasts: one predictor on the axis, colours for a second, and panels for the rest."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from tractable.effects.estimands import Dimension, Estimands
from tractable.expressions import Array
from tractable.plots import canvas
from tractable.plots.canvas import BLUE, GREEN, GREY, ORANGE
from tractable.results.tables import interval_and_median

_COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MOST_POINTS = 5  # values of a number; more are drawn as a curve
_MOST_NAMED = 12  # colours in a legend
_NONE = Dimension("", [""])


def draw(found: Estimands, prob: float) -> Figure:
    title = f"{found.title}: medians and {prob:.0%} intervals"
    curves = [its for its in found.dimensions if _is_curve(its)]
    if not found.dimensions or (found.null is not None and not curves):
        return _forest(found, title, prob)
    axis = (curves or found.dimensions)[0]
    others = sorted((its for its in found.dimensions if its is not axis), key=lambda its: not its.labels[1:])
    colours, *rest = others or [_NONE]
    order = [[id(its) for its in found.dimensions].index(id(its)) + 1 for its in (*rest, *others[:1], axis)]
    ends = intervals(found, prob).transpose(0, *order).reshape(3, -1, len(colours.labels), len(axis.labels))
    keys = list(itertools.product(*([f"{its.name} = {label}" for label in its.labels] for its in rest)))
    figure, axes = canvas.panels_for(keys, title)
    for place, (ax, key) in enumerate(zip(axes, keys)):
        panel(ax, axis, colours, ends[:, place])
        canvas.label(ax, axis.name, found.axis_label)
        ax.set_title(canvas.shortened(", ".join(key), 40), fontsize=10, **canvas.literally("".join(key)))
        if found.null is not None:
            _mark_null(ax, "y", found.null)
        if place:
            ax.sharey(axes[0])
    legend(figure)
    return figure


def intervals(found: Estimands, prob: float) -> Array:
    """The lower ends, the medians and the upper ends, each with an axis for every dimension."""
    ends = interval_and_median(found.draws, prob)
    return ends.reshape(3, *(len(dimension.labels) for dimension in found.dimensions))


def palette(count: int) -> Sequence[str | tuple[float, ...]]:
    return (
        _COLOURS if count <= len(_COLOURS) else [colormaps["viridis"](x) for x in np.linspace(0, 0.9, count)]
    )


def offsets(axis: Dimension, count: int) -> Array:
    """Along the axis, so that the points of `count` colours stand side by side."""
    gaps = np.diff(np.sort(axis.positions))
    step = 0 if _is_curve(axis) else min(gaps, default=1.0) * min(0.2, 0.7 / count)
    return step * (np.arange(count) - (count - 1) / 2)


def panel(ax: Axes, axis: Dimension, colours: Dimension | None, ends: Array) -> None:
    """`ends` has shape (3, colours, values on the axis)."""
    colours = colours or _NONE
    count = len(colours.labels)
    x = axis.positions
    order = np.argsort(x)
    for place, (label, colour) in enumerate(zip(colours.labels, palette(count))):
        low, middle, high = ends[:, place, order]
        name = f"{colours.name} = {label}" if colours.name else ""
        name = canvas.shortened(name, 40) if count <= _MOST_NAMED else ""
        if _is_curve(axis):
            ax.fill_between(x[order], low, high, color=colour, alpha=0.3 / math.sqrt(count), lw=0, zorder=2.5)
            ax.plot(x[order], middle, color=colour, label=name, zorder=3)
        else:
            beside = x[order] + offsets(axis, count)[place]
            ax.vlines(beside, low, high, color=colour, lw=1.8, zorder=3)
            is_joined = axis.numbers is not None or (
                count > 1 and not (colours.is_response or axis.is_response)
            )
            line = "solid" if is_joined else "none"
            ax.plot(
                beside,
                middle,
                marker="o",
                ms=8,
                mec="white",
                ls=line,
                lw=0.8,
                color=colour,
                label=name,
                zorder=3,
            )
    if axis.numbers is None:
        is_tight = sum(map(len, axis.labels)) > 24 * (2 if len(ax.figure.axes) == 1 else 1)
        canvas.ticks(ax.xaxis, axis.labels, **({"rotation": 45, "ha": "right"} if is_tight else {}))
        ax.set_xlim(-0.5, len(x) - 0.5)
    elif not _is_curve(axis):
        ax.set_xticks(x, axis.labels)
    elif axis.is_date:
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def legend(figure: Figure) -> None:
    canvas.legend(figure)
    for its in figure.legends:
        _as_typed(its)


def own_legend(ax: Axes) -> None:
    """What is drawn so far is named within the panel, and not in the figure's legend."""
    handles, labels = ax.get_legend_handles_labels()
    if handles:
        _as_typed(ax.legend(handles, labels, fontsize=8, framealpha=0.7, edgecolor="none"))
    for handle in handles:
        handle.set_label("")


def _as_typed(legend: Legend) -> None:
    for text in legend.get_texts():
        text.update(canvas.literally(text.get_text()))


def _is_curve(dimension: Dimension) -> bool:
    return dimension.numbers is not None and len(dimension.numbers) > _MOST_POINTS


def _forest(found: Estimands, title: str, prob: float) -> Figure:
    low, middle, high = intervals(found, prob).reshape(3, -1)
    figure, (ax,) = canvas.panels(1, title)
    figure.set_figheight(min(1.4 + 0.3 * len(middle), 20))
    rows = np.arange(len(middle))
    ax.hlines(rows, low, high, color=BLUE, lw=1.8)
    ax.plot(middle, rows, "o", color=BLUE)
    labels = [canvas.shortened(label, 48) for label in found.labels]
    ax.set_yticks(rows, labels, fontsize=9, **canvas.literally("".join(labels)))
    ax.set_ylim(len(rows) - 0.4, -0.6)
    canvas.label(ax, found.axis_label, ", ".join(dimension.name for dimension in found.dimensions))
    if found.null is not None:
        _mark_null(ax, "x", found.null)
    return figure


def _mark_null(ax: Axes, side: str, null: float) -> None:
    """Ratios have a log scale, on which a half is as far from no effect as a double."""
    (ax.axvline if side == "x" else ax.axhline)(null, color=GREY, lw=1, ls="dashed", zorder=1)
    if null:
        ax.set(**{f"{side}scale": "log"})
        axis = ax.xaxis if side == "x" else ax.yaxis
        low, high = axis.get_data_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
        if high < 5 * low:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
