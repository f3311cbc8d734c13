"""Rejection sampling at work: proposals fall evenly under the envelope, and those under the target stay."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from tractable.plots import canvas, densities
from tractable.plots.canvas import BLUE, GREEN, GREY, ORANGE
from tractable.results import FittedModel


def draw(post: FittedModel, names: Sequence[str] | None) -> Figure:
    details, known = post.details, densities.element_names(post.record.target)
    accepted = np.asarray(details["accepted"], dtype=bool)
    proposals = np.reshape(details["proposals"], (len(accepted), -1))
    columns = canvas.columns_of(known, names)[:2]
    views = [canvas.view(x[np.isfinite(x)]) for x in proposals[:, columns].T]
    figure, (ax,) = canvas.panels(1, post.method)
    if len(columns) == 2:
        vertical, title = proposals[:, columns[1]], known[columns[1]]
        if columns == [0, 1] and len(known) == 2:
            text = f"target: {densities.CONTOURS}"
            densities.contours(ax, details["log_target"], views, color=BLUE, label=text)
        ax.set_ylim(views[1])
    elif len(known) == 1:
        x = np.linspace(*views[0], 800)
        target, envelope = (
            np.fmax(details[key](x[:, None]), -np.inf) for key in ("log_target", "log_envelope")
        )
        top = target.max()
        vertical, title = np.exp(details["heights"] - top), "density, relative to the target's peak"
        ax.plot(x, np.exp(target - top), color=BLUE, linewidth=2, label="target")
        ax.plot(x, np.exp(envelope - top), color=ORANGE, linewidth=2, label="envelope")
        ax.set_ylim(0, 1.06 * np.exp(np.clip(envelope.max() - top, 0, np.log(20))))
    else:
        # The other variables are not shown, so each height is divided by the target at its own point.
        vertical = (details["heights"] - details["log_target"](proposals)) / np.log(10)
        title = "height over the target's, in powers of ten"
        ax.axhline(0, color=BLUE, linewidth=2, label="target")
        ax.set_ylim(-3, 3)
    for kept, text, colour, marker in (
        (~accepted, "rejected", GREY, "x"),
        (accepted, "accepted", GREEN, "o"),
    ):
        ax.plot(proposals[kept, columns[0]], vertical[kept], marker, color=colour, ms=2.5, mew=0.6, alpha=0.7,
                zorder=1, label=f"{text} ({kept.sum():,})")  # fmt: skip
    ax.set_xlim(views[0])
    canvas.label(ax, known[columns[0]], title)
    canvas.legend(figure)
    return figure
