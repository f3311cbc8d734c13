"""The running mean of the draws, in an error band that narrows as the root of their number."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from tractable.expressions import Array
from tractable.plots import canvas, selection
from tractable.plots.canvas import BLUE, ORANGE
from tractable.results import FittedModel
from tractable.results.estimates import from_draws

_FIRST = 10


def draw(post: FittedModel, names: Sequence[str] | None) -> Figure:
    elements = selection.elements(post, names)
    figure, axes = canvas.panels_for(elements, post.method)
    for ax, element in zip(axes, elements):
        _panel(ax, post, element.name, element.draws(post))
    canvas.legend(figure)
    return figure


def _panel(ax: Axes, post: FittedModel, element: str, draws: Array) -> None:
    found = from_draws(draws[:, None], post.record.answer)
    if chains := post.record.answer.chains:  # as they were made: all chains side by side
        draws = draws.reshape(chains, -1).T.ravel()
    counts = np.unique(np.geomspace(_FIRST, len(draws), 300).round().astype(int))
    if found.heavy[0]:
        path = np.array([np.median(draws[:count]) for count in counts])
        half = 0.5 / np.sqrt(found.ess[0])  # the standard error of the median's rank
        error, statistic = (
            np.ptp(np.quantile(draws, np.clip([0.5 - 2 * half, 0.5 + 2 * half], 0, 1))) / 4,
            "median",
        )
    else:
        path, error, statistic = np.cumsum(draws)[counts - 1] / counts, found.mcse[0], "mean"
    band = 2 * error * np.sqrt(len(draws) / counts)
    ax.fill_between(
        counts, path - band, path + band, color=BLUE, alpha=0.2, lw=0, label="± 2 standard errors"
    )
    ax.plot(counts, path, color=BLUE, label="running estimate")
    ax.axhline(path[-1], color=ORANGE, linestyle="dashed", linewidth=1, label="from all draws")
    ax.set(xscale="log", xlim=(_FIRST, len(draws)))
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    canvas.label(ax, "draws", f"{statistic} of {element}")
