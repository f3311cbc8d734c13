"""A normal approximation over the posterior that it stands for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tractable.expressions import Array
from tractable.plots import canvas, densities
from tractable.plots.canvas import BLUE, ORANGE
from tractable.results import FittedModel


def draw(post: FittedModel, names: Sequence[str] | None) -> Figure:
    target, details = post.record.target, post.details
    known, draws = densities.element_names(target), target.constrain(post.record.answer.points)
    columns = canvas.columns_of(known, names)
    ends = [_ends(post, draws, column) for column in columns]
    views = [(min(its), max(its)) for its in ends]
    is_direct = densities.is_direct(target, columns)
    figure, axes = canvas.panels(1 if is_direct else len(columns), post.method)
    normal: dict[str, Any] = {"color": ORANGE, "linestyle": "dashed", "label": "approximation"}
    if not is_direct:
        for ax, column, limits in zip(axes, columns, views):
            corrected = {"color": BLUE, "alpha": 0.3, "label": "posterior, by importance weights"}
            values = details["points"][:, column]
            densities.histogram(ax, values, limits, details["weights"], fill=True, **corrected)
            densities.histogram(ax, draws[:, column], limits, color=ORANGE, lw=1.4, label="approximation")
            canvas.label(ax, known[column], "marginal density")
    elif len(columns) == 2:
        text = f"posterior: {densities.CONTOURS}"
        densities.contours(axes[0], densities.of(target), views, color=BLUE, label=text)
        densities.contours(axes[0], details["log_approximation"], views, **normal)
        canvas.label(axes[0], *known)
    else:
        x = np.linspace(*views[0], 800)
        exact = np.exp(densities.of(target)(x[:, None]) - details["corrected_log_evidence"])
        axes[0].fill_between(x, exact, color=BLUE, alpha=0.15, linewidth=0)
        axes[0].plot(x, exact, color=BLUE, label="posterior")
        axes[0].plot(x, np.exp(np.fmax(details["log_approximation"](x[:, None]), -np.inf)), **normal)
        axes[0].set(xlim=views[0], ylim=(0, None))
        canvas.label(axes[0], known[0], "density")
    canvas.legend(figure)
    return figure


def _ends(post: FittedModel, draws: Array, column: int) -> list[float]:
    """What must be in view: the approximation, its correction, and any mode that it leaves out."""
    target, details = post.record.target, post.details
    ends = [*canvas.view(draws[:, column]), *canvas.view(details["points"][:, column], details["weights"])]
    if details["mass_in_other_modes"] > 0.01:
        for mode in target.modes:
            if mode.log_mass > target.modes[0].log_mass - 5:
                ends += list(
                    target.constrain(mode.point + 4 * np.vstack([mode.root.T, -mode.root.T]))[:, column]
                )
    return ends
