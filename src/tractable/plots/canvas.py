"""What every picture shares: panels, colours, literal labels and the range to show.

Figures are made without pyplot, so they leave no global state and need no display.
"""

from __future__ import annotations

import contextlib
import functools
import io
import math
import textwrap
import warnings
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tractable import runtime
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.results.tables import printable

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#8C8C8C"
MOST_PANELS = 9
_MOST_DOTS = 3000
# By this name a later command knows a picture that it may replace.
_METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": "Tractable"},
    "svg": {"Creator": "Tractable", "Date": None},
    "pdf": {"Creator": "Tractable"},
}


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def encoded(figure: Figure, kind: str) -> bytes:
    """In SVG text stays text, so the reader's browser finds fonts for scripts that this machine may lack."""
    content = io.BytesIO()
    with (
        runtime.SETTINGS,
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "tractable"}),
        warnings.catch_warnings(),
    ):
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        if engine := figure.get_layout_engine():  # left to savefig, it would cost a second drawing
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(content, format=kind, dpi=130, metadata=_METADATA[kind])
    return content.getvalue()


def panels(count: int, title: str) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    width, height = (7.0, 4.6) if count == 1 else (max(3.6 * columns, 9.0), 2.6 * rows + 1.2)
    figure = Picture(figsize=(width, height), layout="constrained")
    figure.suptitle(textwrap.fill(printable(title), int(12 * width)), fontsize=11, **literally(title))
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def panels_for(items: Sized, title: str, most: int = MOST_PANELS) -> tuple[Figure, list[Axes]]:
    """A panel for each of the first items, under a title that says if there are more."""
    more = f" (the first {most} of {len(items):,})" * (len(items) > most)
    return panels(min(len(items), most), title + more)


def literally(text: str) -> dict[str, Any]:
    """The style for users' text: a dollar sign is just that, and other scripts get a font that has them."""
    fonts = dict.fromkeys(family for c in text if not c.isascii() for family in _font_with(c))
    return {"parse_math": False, "usetex": False, "fontfamily": [*rcParams["font.family"], *fonts]}


@functools.cache
def _font_with(character: str) -> list[str]:
    usual = font_manager.findfont(font_manager.FontProperties())
    if font_manager.get_font(usual).get_char_index(ord(character)):
        return []
    for entry in font_manager.fontManager.ttflist:
        is_plain = entry.style == "normal" and entry.weight == 400 and not entry.name.startswith("Last")
        with contextlib.suppress(OSError, RuntimeError):  # matplotlib's list outlives the fonts in it
            if is_plain and font_manager.get_font(entry.fname).get_char_index(ord(character)):
                return [entry.name]
    return []


def shortened(text: str, most: int) -> str:
    """On one line, with both ends, where labels tend to differ."""
    text = printable(text).replace("\n", " ")
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def label(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(shortened(x, 48), **literally(x))
    ax.set_ylabel(shortened(y, 48), **literally(y))


def ticks(axis: Axis, labels: Sequence[str], **style: Any) -> None:
    """Users' labels, at 0, 1, 2 and so on."""
    texts = [shortened(text, 24) for text in labels]
    axis.set_ticks(range(len(texts)), texts, fontsize=9, **literally("".join(texts)), **style)


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def cloud(ax: Axes, x: Array, y: Array, **style: Any) -> None:
    """A scatter of a sample of the points, fainter as they are more."""
    shown = np.random.default_rng(0).permutation(len(x))[:_MOST_DOTS]
    size, alpha = np.interp(len(shown), [50, 2000], [4, 2.2]), np.interp(len(shown), [50, 2000], [0.7, 0.25])
    ax.plot(x[shown], y[shown], "o", ms=size, mew=0, alpha=alpha, rasterized=len(shown) > 500, **style)


def legend(figure: Figure) -> None:
    """Under the panels, where it hides nothing."""
    entries = {text: handle for ax in figure.axes for handle, text in zip(*ax.get_legend_handles_labels())}
    figure.legends.clear()
    inches = 0.6 + 0.065 * max(map(len, entries), default=0)  # of the widest entry, with its handle
    columns = int(np.clip(figure.get_figwidth() // inches, 1, 5))
    if entries:
        figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
        )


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
