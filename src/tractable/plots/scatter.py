"""The data by themselves: each column's spread, or a response against each column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tractable.expressions import Array
from tractable.plots import canvas
from tractable.plots.canvas import BLUE, ORANGE
from tractable.plots.profiles import Profile

_MOST_COLUMNS, _MOST_LABELS = 24, 12


def draw(columns: Sequence[Profile], response: Profile | None) -> Figure:
    title = "Each column" if response is None else f"{response.name} against each column"
    figure, axes = canvas.panels_for(columns, title, _MOST_COLUMNS)
    for ax, column in zip(axes, columns):
        if response is None or column is response:
            _spread(ax, column)
        else:
            _against(ax, column, response)
    canvas.legend(figure)
    return figure


def _spread(ax: Axes, column: Profile) -> None:
    values = column.values[np.isfinite(column.values)]
    if column.type == "text" and len(column.groups) > _MOST_LABELS:
        ax.stairs(sorted(column.groups.values()), fill=True, color=BLUE, alpha=0.6)
        canvas.label(ax, f"{column.name}: {len(column.groups):,} groups, by size", "rows")
        return
    if values.size and column.type != "real" and np.ptp(values) <= 40:
        ax.bar(*np.unique(values, return_counts=True), color=BLUE, alpha=0.6)
    else:
        ax.stairs(
            *np.histogram(values, int(np.clip(len(values) ** 0.5, 5, 40))), fill=True, color=BLUE, alpha=0.6
        )
    _mark(ax, "x", column)
    canvas.label(ax, column.name, "rows")


def _against(ax: Axes, column: Profile, response: Profile) -> None:
    known = np.isfinite(column.values) & np.isfinite(response.values)
    x, y, title = column.values[known], response.values[known], column.name
    is_crowded = column.type == "text" and len(column.groups) > _MOST_LABELS
    groups = bins(x, len(column.groups) if column.type == "text" else 12)
    sizes = np.bincount(groups)
    centres, means = np.bincount(groups, x) / sizes, np.bincount(groups, y) / sizes
    if is_crowded:
        ranks = np.argsort(np.argsort(means))
        x, centres, means = ranks[groups], np.arange(len(means), dtype=float), np.sort(means)
        title += f": {len(means):,} groups, by mean"
    else:
        _mark(ax, "x", column)
    rng = np.random.default_rng(0)
    canvas.cloud(ax, _jittered(x, column, rng), _jittered(y, response, rng), color=BLUE)
    if response.type != "text" or len(response.groups) == 2:  # other labels have no mean
        line = "none" if column.type == "text" and not is_crowded else "solid"
        dots: dict[str, Any] = {} if is_crowded else {"marker": "o", "ms": 7, "mec": "white"}
        ax.plot(centres, means, color=ORANGE, ls=line, label="local mean", **dots)
    _mark(ax, "y", response)
    canvas.label(ax, title, response.name)


def bins(x: Array, most: int) -> Array:
    """For each value, its place among the distinct ones if they are few, or else among bins of like count."""
    distinct, places = np.unique(x, return_inverse=True)
    if len(distinct) <= most:
        return places
    edges = np.quantile(x, np.arange(1, most) / most)
    return np.unique(np.searchsorted(edges, x), return_inverse=True)[1]


def _jittered(values: Array, column: Profile, rng: np.random.Generator) -> Array:
    return values if column.type == "real" else values + rng.uniform(-0.16, 0.16, len(values))


def _mark(ax: Axes, side: str, column: Profile) -> None:
    axis = ax.xaxis if side == "x" else ax.yaxis
    if column.type == "binary":
        axis.set_ticks([0, 1])
    elif column.type == "text" and len(column.groups) <= _MOST_LABELS:
        is_tight = side == "x" and sum(map(len, column.groups)) > 24
        canvas.ticks(axis, list(column.groups), **({"rotation": 35, "ha": "right"} if is_tight else {}))
    elif column.type != "real":
        canvas.whole_ticks(axis)
