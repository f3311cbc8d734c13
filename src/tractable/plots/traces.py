"""Whether chains agree: their paths, and where each one's draws rank among all (Vehtari et al. 2021)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tractable.expressions import Array
from tractable.plots import canvas, selection
from tractable.plots.canvas import BLUE, GREEN, GREY, ORANGE
from tractable.results import FittedModel

_COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7")
_MOST_STEPS, _BINS = 500, 20


def _by_chain(post: FittedModel, values: Array) -> Array:
    """Four rows. Where there are more chains, several go end to end in each."""
    chains = post.record.answer.chains
    return values.reshape(len(_COLOURS) if chains % len(_COLOURS) == 0 else chains, -1)[: len(_COLOURS)]


def _legend(post: FittedModel, row: int) -> str:
    each = post.record.answer.chains // len(_by_chain(post, np.empty(post.draws)))
    return f"chains {row * each + 1} to {row * each + each}" if each > 1 else f"chain {row + 1}"


def paths(post: FittedModel, names: Sequence[str] | None) -> Figure:
    elements = selection.leading(post, names)
    figure, axes = canvas.panels_for(elements, "Traces")
    for ax, element in zip(axes, elements):
        for row, chain in enumerate(_by_chain(post, element.draws(post))):
            steps = np.arange(0, len(chain), -(-len(chain) // _MOST_STEPS))
            ax.plot(steps, chain[steps], color=_COLOURS[row], lw=0.6, alpha=0.75, label=_legend(post, row))
        ax.margins(x=0)
        canvas.label(ax, "draw", element.name)
    canvas.legend(figure)
    return figure


def ranks(post: FittedModel, names: Sequence[str] | None) -> Figure:
    elements = selection.leading(post, names)
    figure, axes = canvas.panels_for(elements, "Ranks among all chains: level if they agree")
    edges, ties = np.linspace(0, 1, _BINS + 1), np.random.default_rng(0).random(post.draws)
    for ax, element in zip(axes, elements):
        shares = (np.argsort(np.lexsort([ties, element.draws(post)])) + 0.5) / post.draws
        for row, chain in enumerate(_by_chain(post, shares)):
            heights, base = 0.6 * np.histogram(chain, edges, density=True)[0], -float(row)
            style: dict[str, Any] = {"color": _COLOURS[row], "alpha": 0.65, "label": _legend(post, row)}
            ax.stairs(base + heights, edges, baseline=base, fill=True, **style)
            ax.axhline(base + 0.6, color=GREY, ls="dashed", lw=0.7)
        ax.set(xlim=(0, 1), yticks=[])
        ax.spines["left"].set_visible(False)
        canvas.label(ax, f"rank of {element.name}", "")
    canvas.legend(figure)
    return figure
