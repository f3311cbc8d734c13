"""The distribution of the truth's ranks, less the uniform (Säilynoja, Bürkner and Vehtari 2022)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from tractable.errors import InputError, suggestion
from tractable.report import canvas
from tractable.report.canvas import BLUE, GREY, ORANGE
from tractable.workflow.ranks import LEVELS, allowed_counts, counts_below

if TYPE_CHECKING:
    from tractable.workflow.calibration import Calibration


def draw(calibration: Calibration, names: Sequence[str]) -> Figure:
    known, count = calibration.ranks, calibration.answered
    chosen = []
    for name in names:
        if not (elements := [its for its in known if name in (its, its.partition("[")[0])]):
            raise InputError(f"The calibration did not rank '{name}'.{suggestion(str(name), known)}")
        chosen += elements
    title = f"Ranks of the truth in {count:,} fits"
    if not names and len(chosen := calibration.worst(canvas.MOST_PANELS)) < len(known):
        title += f" (the worst {len(chosen)} of {len(known):,} quantities)"
    figure, axes = canvas.panels_for(chosen, title)
    levels = np.r_[0, LEVELS, 1]
    low, high = (np.pad(counts / count - LEVELS, 1) for counts in allowed_counts(count, calibration.limit))
    for ax, name in zip(axes, chosen):
        fault = calibration.faults.get(name)
        excess = np.pad(counts_below(known[name]) / count - LEVELS, 1)
        ax.fill_between(levels, low, high, color=GREY, alpha=0.2, linewidth=0, label="what chance allows")
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot(levels, excess, color=ORANGE if fault else BLUE, label="fails" if fault else "passes")
        ax.set_title(fault or "", fontsize=9, loc="right", fontweight="bold")
        reach = 1.1 * np.abs([low, high, excess]).max()
        ax.set(xlim=(0, 1), ylim=(-reach, reach))
        canvas.label(ax, f"rank of {name}", "share below, less uniform")
    canvas.legend(figure)
    return figure
