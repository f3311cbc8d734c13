"""What every picture shares: panels, colours, literal labels and the range to show.

Figures are made without pyplot, so they leave no global state and need no display.
"""

from __future__ import annotations

import io
import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.results.tables import printable

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#8C8C8C"
MOST_PANELS = 9
_TEXT = {"parse_math": False, "usetex": False}


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def panels(count: int, title: str) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    width, height = (7.0, 4.6) if count == 1 else (max(3.6 * columns, 9.0), 2.6 * rows + 1.2)
    figure = Picture(figsize=(width, height), layout="constrained")
    figure.suptitle(textwrap.fill(printable(title), int(12 * width)), fontsize=11, **_TEXT)
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def label(ax: Axes, x: str, y: str) -> None:
    """Names come from users' data, so a dollar sign in one is just that."""
    ax.set_xlabel(printable(x), **_TEXT)  # type: ignore[arg-type]
    ax.set_ylabel(printable(y), **_TEXT)  # type: ignore[arg-type]


def legend(figure: Figure) -> None:
    """Under the panels, where it hides nothing."""
    entries = {text: handle for ax in figure.axes for handle, text in zip(*ax.get_legend_handles_labels())}
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=4, frameon=False, fontsize=9)


def columns_of(known: Sequence[str], names: Sequence[str] | None) -> list[int]:
    """The places of the named variables or elements among those that a method worked on."""
    found = []
    for name in names or ():
        if not (places := [i for i, its in enumerate(known) if name in (its, its.partition("[")[0])]):
            hint = suggestion(str(name), known) or f" It worked on {', '.join(known[:MOST_PANELS])}."
            raise InputError(f"The method did not work on '{name}'.{hint}")
        found += places
    return (found or list(range(len(known))))[:MOST_PANELS]


def view(values: Array, weights: Array | None = None) -> tuple[float, float]:
    """A range that shows nearly all of the mass, but does not follow a heavy tail far from the bulk."""
    levels = [0.0005, 0.1, 0.9, 0.9995]
    first, low, high, last = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    bulk = high - low or last - first or abs(low) or 1.0
    return float(max(first, low - 2 * bulk) - 0.1 * bulk), float(min(last, high + 2 * bulk) + 0.1 * bulk)
