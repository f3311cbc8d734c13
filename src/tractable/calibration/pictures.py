"""The distribution of the truth's ranks, less the uniform (Säilynoja, Bürkner and Vehtari 2022)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from tractable.calibration.ranks import LEVELS, allowed_counts, counts_below
from tractable.expressions import Array
from tractable.plots import canvas
from tractable.plots.canvas import BLUE, GREY, ORANGE


def draw(ranks: Mapping[str, Array], faults: Mapping[str, str], limit: float, title: str) -> Figure:
    """`limit` is the smallest p-value that passes."""
    count = len(next(iter(ranks.values())))
    figure, axes = canvas.panels_for(ranks, title)
    levels = np.r_[0, LEVELS, 1]
    low, high = (np.pad(counts / count - LEVELS, 1) for counts in allowed_counts(count, limit))
    for ax, name in zip(axes, ranks):
        fault = faults.get(name)
        excess = np.pad(counts_below(ranks[name]) / count - LEVELS, 1)
        ax.fill_between(levels, low, high, color=GREY, alpha=0.2, linewidth=0, label="what chance allows")
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot(levels, excess, color=ORANGE if fault else BLUE, label="fails" if fault else "passes")
        ax.set_title(fault or "", fontsize=9, loc="right", fontweight="bold")
        reach = 1.1 * np.abs([low, high, excess]).max()
        ax.set(xlim=(0, 1), ylim=(-reach, reach))
        canvas.label(ax, f"rank of {name}", "share below, less uniform")
    canvas.legend(figure)
    return figure
