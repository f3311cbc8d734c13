"""Intervals by group: labelled while they are few, and ranked into a band when they are many."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tractable.expressions import Array
from tractable.plots import canvas, selection
from tractable.plots.canvas import BLUE, GREY
from tractable.plots.selection import Element
from tractable.results import FittedModel, regression
from tractable.results.estimates import quantiles

MOST_LABELLED = 40
LEVELS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
_MOST_RANKS = 1200


def draw(post: FittedModel, names: Sequence[str] | None) -> Figure:
    groups = _named(post, names) if names else _by_default(post)
    figure, axes = canvas.panels_for(groups, "Posterior intervals")
    for ax, group in zip(axes, groups):
        _panel(ax, post, group)
    rows = max((len(group) for group in groups[: len(axes)] if len(group) <= MOST_LABELLED), default=0)
    figure.set_figheight(max(figure.get_figheight(), 1.2 + 0.18 * rows * -(-len(axes) // 3)))
    canvas.legend(figure)
    return figure


def _named(post: FittedModel, names: Sequence[str]) -> list[list[Element]]:
    """Scalars and single elements share panels, which come first. Each array has its own."""
    groups = [selection.of_name(post, name) for name in names]
    return _together([g[0] for g in groups if len(g) == 1]) + [g for g in groups if len(g) > 1]


def _by_default(post: FittedModel) -> list[list[Element]]:
    """A regression's coefficients come first, apart from its intercept, which is on another scale."""
    if not regression.is_printed_as_regression(post):
        skipped = selection.precisions(post.model)
        return _named(post, [name for name in post.reported if name not in skipped] or post.reported)
    slopes = [name for name in regression.names_of(post, "coefficients") if not name.endswith("Intercept")]
    others = [name for name in regression.main_names(post) if name not in slopes]
    groups = [selection.of_name(post, name) for name in slopes]
    return [
        *_together([element for group in groups if len(group) <= MOST_LABELLED for element in group]),
        *(group for group in groups if len(group) > MOST_LABELLED),
        *_together([element for name in others for element in selection.of_name(post, name)]),
        *(selection.of_name(post, name) for name in regression.names_of(post, "effects")),
    ]


def _together(elements: list[Element]) -> list[list[Element]]:
    return [elements[start : start + MOST_LABELLED] for start in range(0, len(elements), MOST_LABELLED)]


def _panel(ax: Axes, post: FittedModel, group: list[Element]) -> None:
    variable, labels = group[0].variable, [element.name for element in group]
    if all(element.variable == variable for element in group) and len(group) > 1:
        draws = post[variable].reshape(post.draws, -1)[:, [element.place for element in group]]
        labels = [label[len(variable) + 1 : -1] for label in labels]
    else:
        draws, variable = np.column_stack([element.draws(post) for element in group]), ""
    found = quantiles(draws.astype(float), LEVELS)
    if is_labelled := len(group) <= MOST_LABELLED:
        labelled(ax, found, labels)
        canvas.label(ax, variable, "")
    elif any(site.name == variable and site.stages is not None for site in post.model.sites):
        _band(ax, np.arange(len(group)) + post.model.quantity(variable).naming.first, found)
        canvas.label(ax, "in order", variable)
    else:
        ranked(ax, found, labels, variable)
    zero_line(ax, found, is_upright=is_labelled, is_needed=not variable or len(group) <= selection.FEW)


def zero_line(ax: Axes, found: Array, *, is_upright: bool, is_needed: bool = False) -> None:
    """Unless it is needed, not where it is so far off that the intervals would shrink to dots."""
    low, high = found.min(), found.max()
    if is_needed or max(low, -high) <= high - low:
        (ax.axvline if is_upright else ax.axhline)(0, color=GREY, lw=1, zorder=1, label="_zero")


def ranked(ax: Axes, found: Array, labels: list[str], variable: str) -> None:
    order = np.argsort(found[2], kind="stable")
    ranks = np.linspace(0, len(order) - 1, min(len(order), _MOST_RANKS)).round().astype(int)
    _band(ax, ranks + 1, found[:, order[ranks]])
    for text, place, side in (
        (f"lowest: {labels[order[0]]}", (0.03, 0.02), "left"),
        (f"highest: {labels[order[-1]]}", (0.97, 0.95), "right"),
    ):
        style = {"transform": ax.transAxes, "ha": side, "fontsize": 9, **canvas.literally(text)}
        ax.text(*place, canvas.shortened(text, 36), **style)
    ax.margins(y=0.1)
    canvas.label(ax, f"all {len(labels):,}, ranked by median", variable)


def labelled(ax: Axes, found: Array, labels: list[str]) -> None:
    rows = np.arange(len(labels))
    ax.hlines(rows, found[0], found[4], color=BLUE, alpha=0.45, lw=1.4, label="95%")
    ax.hlines(rows, found[1], found[3], color=BLUE, lw=3.5, label="50%")
    ax.plot(found[2], rows, "o", color=BLUE, mfc="white", ms=5, label="median")
    canvas.ticks(ax.yaxis, labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color="0.92")
    ax.set_axisbelow(True)


def _band(ax: Axes, x: Array, found: Array) -> None:
    ax.fill_between(x, found[0], found[4], step="mid", color=BLUE, alpha=0.18, lw=0, label="95%")
    ax.fill_between(x, found[1], found[3], step="mid", color=BLUE, alpha=0.4, lw=0, label="50%")
    ax.plot(x, found[2], color=BLUE, lw=1.5, label="median")
    ax.margins(x=0.01)
    canvas.whole_ticks(ax.xaxis)
