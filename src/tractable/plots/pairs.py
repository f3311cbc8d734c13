"""Draws of each pair of elements, which show ridges and funnels."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from matplotlib.figure import Figure

from tractable.errors import InputError
from tractable.plots import canvas, selection
from tractable.plots.canvas import BLUE
from tractable.results import FittedModel

_MOST, _BY_DEFAULT = 8, 5


def draw(post: FittedModel, names: Sequence[str] | None) -> Figure:
    elements = selection.elements(post, names)
    if len(elements) < 2:
        raise InputError(f"The pairs plot needs two elements, but has only {elements[0].name}.")
    shown = elements[: _MOST if names else _BY_DEFAULT]
    draws, side = [element.draws(post) for element in shown], len(shown) - 1
    figure = canvas.Picture(figsize=(1.7 * side + 2.4, 1.6 * side + 2), layout="constrained")
    more = f" (the first {len(shown)} of {len(elements):,})" * (len(shown) < len(elements))
    figure.suptitle(f"Pairs of draws{more}", fontsize=11)
    grid = figure.add_gridspec(side, side)
    for left, lower in itertools.combinations(range(len(shown)), 2):
        ax = figure.add_subplot(grid[lower - 1, left])
        canvas.cloud(ax, draws[left], draws[lower], color=BLUE)
        ax.set(xlim=canvas.view(draws[left]), ylim=canvas.view(draws[lower]))
        ax.spines[["top", "right"]].set_visible(False)
        ax.locator_params(nbins=3)
        canvas.label(ax, *(canvas.shortened(shown[place].name, 24) for place in (left, lower)))
        ax.label_outer()
    return figure
