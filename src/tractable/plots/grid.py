"""A grid's workings: the density and CDF at its points, or its points under the density's contours."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from tractable.plots import canvas, densities
from tractable.plots.canvas import BLUE, GREY
from tractable.results import FittedModel

_MOST_MARKS = 6000


def draw(post: FittedModel, names: Sequence[str] | None) -> Figure:
    target, details = post.record.target, post.details
    known, draws = densities.element_names(target), target.constrain(post.record.answer.points)
    columns = canvas.columns_of(known, names)
    views = [canvas.view(draws[:, column]) for column in columns]
    if not densities.is_direct(target, columns):
        figure, axes = canvas.panels(len(columns), post.method)
        for ax, column, limits in zip(axes, columns, views):
            densities.histogram(ax, draws[:, column], limits, fill=True, color=BLUE, alpha=0.5, label="draws")
            canvas.label(ax, known[column], "marginal density")
    elif len(columns) == 2:
        figure, (ax,) = canvas.panels(1, post.method)
        low, high = np.transpose(views)
        nodes = details["grid"][((details["grid"] >= low) & (details["grid"] <= high)).all(1)]
        size = 5 if len(nodes) < _MOST_MARKS else 0.5
        ax.scatter(
            nodes[:, 0], nodes[:, 1], s=size, color=GREY, linewidths=0, rasterized=True, label="grid points"
        )
        densities.contours(ax, densities.of(target), views, color=BLUE, label=densities.CONTOURS)
        canvas.label(ax, *known)
    else:
        figure, (left, right) = canvas.panels(2, post.method)
        (low, high), nodes = views[0], details["grid"]
        x, shown = np.linspace(low, high, 600), (nodes >= low) & (nodes <= high)
        curve = np.exp(densities.of(target)(x[:, None]) - post.record.evidence().value)
        left.fill_between(x, curve, color=BLUE, alpha=0.15, linewidth=0)
        left.plot(x, curve, color=BLUE, linewidth=1, label="posterior")
        marker = float(np.clip(200 / max(shown.sum(), 1), 1, 4))
        left.plot(nodes[shown], details["density"][shown], "o", color="black", ms=marker, label="grid points")
        left.set(xlim=views[0], ylim=(0, 1.08 * curve.max()))
        right.step(nodes, details["cdf"], where="post", color=BLUE)
        right.set(xlim=views[0], ylim=(0, 1.02))
        canvas.label(left, known[0], "density")
        canvas.label(right, known[0], "cumulative probability")
    canvas.legend(figure)
    return figure
