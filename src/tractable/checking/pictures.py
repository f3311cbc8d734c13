"""Data over their replicates, in the form that suits their kind, and the distribution of each statistic."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tractable.checking.findings import Replicates, Test
from tractable.expressions import Array
from tractable.plots import canvas
from tractable.plots.canvas import BLUE, ORANGE

_BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.25, "linewidth": 0, "label": "90% of replicates"}
_REPLICATED: dict[str, Any] = {"color": BLUE, "linewidth": 1.2, "label": "replicates"}
_OBSERVED: dict[str, Any] = {"color": ORANGE, "linewidth": 1.8, "label": "data"}
_FEW, _MOST_BINS = 20, 30


def draw(name: str, found: Replicates, tests: Sequence[Test], title: str) -> Figure:
    picture, tests = _picture_for(found), tests[: canvas.MOST_PANELS - 1]
    figure, axes = canvas.panels(len(tests) + bool(picture), title)
    with np.errstate(all="ignore"):
        if picture:
            text, kept, observed = _on_log_scale_if_wide(name, found.kept, found.observed)
            picture = _density if picture is _frequencies and text != name else picture
            picture(axes.pop(0), found._replace(kept=kept, observed=observed), text)
        for ax, test in zip(axes, tests):
            _statistic(ax, test)
    canvas.legend(figure)
    return figure


def _picture_for(found: Replicates) -> Callable[[Axes, Replicates, str], None] | None:
    size = found.kept.shape[1]
    if size == 1 or found.kind == "binary":
        return _calibration if found.chances is not None and np.ptp(found.chances, axis=1).any() else None
    return _intervals if size < _FEW else _frequencies if found.kind == "count" else _density


def _on_log_scale_if_wide(
    text: str, replicated: Array, observed: Array | None
) -> tuple[str, Array, Array | None]:
    """On a log scale if the values span orders of magnitude, as under a wide prior on a log link."""
    least = min(values.min() for values in (replicated, observed) if values is not None)
    shift = int(least == 0)
    middle, high = np.quantile(replicated, [0.5, 0.95], method="inverted_cdf") + shift
    if least < 0 or not high > 50 * middle:
        return text, replicated, observed
    logs = None if observed is None else np.log10(shift + observed)
    return f"log₁₀({'1 + ' * shift}{text})", np.log10(shift + replicated), logs


def _limits(replicated: Array, observed: Array | None) -> tuple[float, float]:
    """The bulk of the replicates, and all of the data."""
    finite = replicated[np.isfinite(replicated)]
    low, high = canvas.view(finite[:: len(finite) // 20_000 | 1]) if finite.size else (0, 1)
    if observed is not None and np.isfinite(observed).all():
        first, last = np.median(observed.min(-1)), np.median(observed.max(-1))
        margin = 0.04 * (max(high, last) - min(low, first))
        low, high = min(low, first - margin), max(high, last + margin)
    return low, high


def _range_of(found: Replicates) -> tuple[float, float]:
    """The limits, less any margin where no value lies: there are no negative counts."""
    low, high = _limits(found.kept, found.observed)
    seen = [values for values in (found.kept, found.observed) if values is not None]
    least, most = min(values.min() for values in seen), max(values.max() for values in seen)
    return (max(low, least), min(high, most + 0.01 * (high - low))) if least < most else (low, high)


def _whole_edges(low: float, high: float) -> Array:
    """Bins that each hold the same number of whole numbers."""
    width = max(math.ceil((high - low) / _MOST_BINS), 1)
    return math.ceil(low) - 0.5 + float(width) * np.arange(max(math.ceil((high - low) / width), 1) + 1)


def _counts(datasets: Array, edges: Array) -> Array:
    """A histogram of each row, in bins of equal width."""
    slots = len(edges) + 1
    bins = np.clip((datasets - edges[0]) / (edges[1] - edges[0]) + 1, 0, slots - 1).astype(int)
    bins += slots * np.arange(len(datasets))[:, None]
    return np.bincount(bins.ravel(), minlength=slots * len(datasets)).reshape(-1, slots)[:, 1:-1]


def _density(ax: Axes, found: Replicates, name: str) -> None:
    """Data and replicates are smoothed alike, so the smoothing cannot make them differ."""
    edges = np.linspace(*_range_of(found), 201)
    centres, size = (edges[1:] + edges[:-1]) / 2, found.kept.shape[1]
    spread = np.median(np.ptp(np.quantile(found.kept[:20], [0.25, 0.75], axis=1), axis=0))
    bandwidth = max(0.7 * spread * size**-0.2, np.ptp(edges) / 150)
    kernel = np.exp(-0.5 * np.square((centres[:, None] - centres) / bandwidth))
    kernel /= kernel.sum(0) * (edges[1] - edges[0]) * size
    low, middle, high = np.quantile(_counts(found.kept, edges) @ kernel, [0.05, 0.5, 0.95], axis=0)
    ax.fill_between(centres, low, high, **_BAND)
    ax.plot(centres, middle, **_REPLICATED)
    if found.observed is not None:
        ax.plot(centres, _counts(found.observed, edges).mean(0) @ kernel, **_OBSERVED)
    ax.set(xlim=edges[[0, -1]], ylim=(0, None), yticks=[])
    canvas.label(ax, name, "density")


def _frequencies(ax: Axes, found: Replicates, name: str) -> None:
    """On a square-root scale, where rare values are not lost and noise is even: a rootogram (Tukey 1977)."""
    edges = _whole_edges(*_range_of(found))
    low_counts, middle, high_counts = np.quantile(_counts(found.kept, edges), [0.05, 0.5, 0.95], axis=0)
    ax.stairs(high_counts, edges, baseline=low_counts, fill=True, **_BAND)
    ax.stairs(middle, edges, baseline=None, **_REPLICATED)
    if found.observed is not None:
        _dots(ax, (edges[1:] + edges[:-1]) / 2, _counts(found.observed, edges).mean(0))
    ax.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    top = ax.get_ylim()[1]
    ax.set_yticks(np.unique(np.square(MaxNLocator(5, integer=True).tick_values(0, math.sqrt(top)))))
    ax.set_ylim(0, 1.1 * top)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    canvas.label(ax, name, "frequency (root scale)")


def _calibration(ax: Axes, found: Replicates, name: str) -> None:
    """The share of ones among rows of like probability.

    Each draw groups the rows by its own probabilities. Their posterior means have seen the data, and would
    make a sound model look too timid.
    """
    assert found.chances is not None and found.observed is not None
    order, size = np.argsort(found.chances, kind="stable"), found.kept.shape[1]
    edges = np.linspace(0, size, np.clip(math.isqrt(size) // 2, 2, 15) + 1).astype(int)
    predicted, replicated, observed = (
        np.add.reduceat(np.take_along_axis(rows, order, 1), edges[:-1], axis=1) / np.diff(edges)
        for rows in (found.chances, found.kept, found.observed)
    )
    centres = predicted.mean(0)
    ax.fill_between(centres, *(centres + np.quantile(replicated - predicted, [0.05, 0.95], axis=0)), **_BAND)
    ax.plot(centres, centres, **_REPLICATED)
    _dots(ax, centres, observed.mean(0))
    canvas.label(ax, "predicted probability", f"share of ones in {name}")


def _intervals(ax: Axes, found: Replicates, name: str) -> None:
    """Too few observations have no distribution to show, so each is shown alone."""
    places = np.arange(1, found.kept.shape[1] + 1)
    low, middle, high = np.quantile(found.kept, [0.05, 0.5, 0.95], axis=0)
    ax.bar(places, high - low, 0.6, low, **_BAND)
    ax.hlines(middle, places - 0.3, places + 0.3, **_REPLICATED)
    if found.observed is not None:
        _dots(ax, places, np.median(found.observed, axis=0))
    ax.use_sticky_edges = False
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.label(ax, "observation, in order", name)


def _statistic(ax: Axes, test: Test) -> None:
    text, replicated, observed = _on_log_scale_if_wide(
        f"{test.statistic} of {test.variable}",
        test.replicated,
        None if math.isnan(test.p.value) else test.observed,
    )
    if observed is not None and np.ptp(observed):  # it varies with the draw, so only the difference tells
        replicated, observed, text = replicated - observed, np.zeros(1), f"{text}: replicate − data"
    low, high = _limits(replicated, None if observed is None else observed[:1, None])
    steps = np.diff(np.unique(replicated))
    step = steps[steps > 1e-9 * (high - low)].min(initial=high - low)
    if np.allclose((offsets := (replicated - replicated[0]) / step), offsets.round(), atol=1e-5, rtol=0):
        # Bins that held unequal numbers of the possible values would alternate between high and low.
        edges = replicated[0] + step * _whole_edges(
            (low - replicated[0]) / step, (high - replicated[0]) / step
        )
    else:
        edges = np.linspace(low, high, _MOST_BINS + 1)
    counts = _counts(replicated[None], edges)[0]
    ax.stairs(counts, edges, fill=True, color=BLUE, alpha=0.25, linewidth=0)
    ax.stairs(counts, edges, **_REPLICATED)
    if observed is not None:
        ax.axvline(observed[0], **_OBSERVED)
        weight = "bold" if test.is_extreme else "normal"
        ax.set_title(f"p = {test.p.value:.3f}", fontsize=9, loc="right", fontweight=weight)
    ax.set_yticks([])
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=step == 1))
    ax.spines["left"].set_visible(False)
    canvas.label(ax, text, "")


def _dots(ax: Axes, x: Array, y: Array) -> None:
    ax.plot(x, y, "o", markersize=4, clip_on=False, **_OBSERVED)
