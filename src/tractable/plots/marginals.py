"""Each element's posterior density, alone or over its prior.

It is a binned Gaussian kernel estimate (Silverman 1986), which does not leak past a bound.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tractable import expressions as ex
from tractable import graph
from tractable.errors import InputError
from tractable.expressions import Array, Symbol
from tractable.graph import Model, Site
from tractable.plots import canvas, selection
from tractable.plots.canvas import BLUE, ORANGE
from tractable.plots.selection import Element
from tractable.results import FittedModel
from tractable.results.prediction.transfer import places_of

_CELLS, _MOST_BARS = 200, 60
_PRIOR_DRAWS, _MOST_PRIOR_NUMBERS = 4000, 4 * 10**6


def density(post: FittedModel, names: Sequence[str] | None) -> Figure:
    elements = selection.leading(post, names)
    figure, axes = canvas.panels_for(elements, "Posterior densities")
    for ax, element in zip(axes, elements):
        marginal(ax, element.draws(post), element.name)
    canvas.legend(figure)
    return figure


def against_prior(post: FittedModel, names: Sequence[str] | None) -> Figure:
    post.model.require_sites()
    elements = selection.leading(post, names)
    known = [element for element in elements if has_prior(post, element)]
    if not known or (names and len(known) < len(elements)):
        lacking = next(element.name for element in elements if element not in known)
        raise InputError(f"{lacking} has no proper prior that can be drawn from, so there is none to plot.")
    figure, axes = canvas.panels_for(known, "Prior and posterior")
    for ax, element in zip(axes, known):
        x = marginal(ax, element.draws(post), element.name, margin=0.25)
        densities, top = _prior(post.model, element, x), ax.get_ylim()[1]
        ax.plot(x, densities, color=ORANGE, ls="dashed", marker="o" * _is_lattice(x), ms=3, label="prior")
        ax.set_ylim(0, np.clip(1.05 * np.nanmax(densities, initial=0), top, 2 * top))
    canvas.legend(figure)
    return figure


def marginal(ax: Axes, draws: Array, name: str, margin: float = 0) -> Array:
    """Draws a density, or bars for a few whole numbers, and returns the places at which it did."""
    draws = draws[np.isfinite(draws)] if np.isfinite(draws).any() else np.zeros(1)
    low, high = canvas.view(draws)
    if not np.ptp(draws) or (_is_lattice(draws) and high - low <= _MOST_BARS):
        x = (
            np.unique(draws)
            if not np.ptp(draws)
            else np.arange(max(np.ceil(low), draws.min()), min(high, draws.max()) + 0.5)
        )
        ax.bar(x, _density_estimate(draws, x), color=BLUE, alpha=0.55, label="posterior")
        canvas.whole_ticks(ax.xaxis)
        canvas.label(ax, name, "probability")
        return x
    x = np.linspace(low - margin * (high - low), high + margin * (high - low), _CELLS)
    densities = _density_estimate(draws, x)
    first, middle, last = np.quantile(draws, [0.025, 0.5, 0.975])
    inner = np.array([first, *x[(x > first) & (x < last)], last]).clip(x[0], x[-1])
    ax.fill_between(
        inner, np.interp(inner, x, densities), color=BLUE, alpha=0.2, lw=0, label="95% and median"
    )
    ax.plot([middle] * 2, [0, np.interp(middle, x, densities)], color=BLUE, lw=0.8)
    ax.plot(x, densities, color=BLUE, label="posterior")
    ax.set(xlim=x[[0, -1]], ylim=(0, 1.06 * densities.max()), yticks=[])
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=5)
    canvas.label(ax, name, "")
    return x


def _is_lattice(values: Array) -> bool:
    return bool((values == np.floor(values)).all())


def _density_estimate(draws: Array, x: Array) -> Array:
    """The probability of each whole number, or a kernel estimate that does not leak past a bound."""
    if len(x) == 1 or _is_lattice(x):
        return np.asarray((draws[:, None] == x).mean(0))
    step, draws, count = x[1] - x[0], draws[np.isfinite(draws)], len(draws)
    counts = np.histogram(draws, len(x), (x[0] - step / 2, x[-1] + step / 2))[0]
    if counts.sum() < 10:
        return np.zeros(len(x))
    ordered = np.sort(draws)
    # The narrowest quarter, not the spread, sets the width, so that separate peaks stay apart.
    narrowest = (ordered[len(ordered) // 4 :] - ordered[: len(ordered) - len(ordered) // 4]).min()
    width = np.clip(2.2 * narrowest * count**-0.2, step, np.ptp(x) / 6)
    # A bound shows as draws that are still dense at their very end.
    few = len(ordered) // 25
    is_bounded = ordered[few] - ordered[0] < width, ordered[-1] - ordered[-1 - few] < width
    low, high = np.where(is_bounded, ordered[[0, -1]], (-np.inf, np.inf))
    kernel = np.exp(
        -0.5 * np.square((x[:, None, None] - np.array([x, 2 * low - x, 2 * high - x])) / width)
    ).sum(1)
    is_inside = (x >= low - step / 2) & (x <= high + step / 2)
    return np.asarray(is_inside * (kernel @ counts) / (count * width * np.sqrt(2 * np.pi)))


def has_prior(post: FittedModel, element: Element) -> bool:
    node = post.model.quantity(element.variable).node
    sites = _ancestry(post.model, node.symbols)
    return bool(sites) and all(site.is_drawable for site in sites)


def _ancestry(model: Model, symbols: frozenset[Symbol]) -> list[Site]:
    while True:
        sites = [site for site in model.sites if site.variable in symbols]
        if (wider := symbols.union(*(site.parents for site in sites))) == symbols:
            return sites
        symbols = wider


def _prior(model: Model, element: Element, x: Array) -> Array:
    """Exact where it is stated outright, since few draws from a vague prior would fall in view."""
    node = ex.take(model.quantity(element.variable).node, element.place)
    sites = _ancestry(model, node.symbols)
    for site in sites:
        is_stated = site.name == element.variable and not site.parents and not site.distribution.support.rank
        if is_stated and (not site.distribution.support.discrete or _is_lattice(x)):
            places = places_of(site)
            row = np.flatnonzero(places.ravel() == element.place)
            if row.size:
                prior = graph.distribution_of_rows(site.distribution, site.batch_shape, row)
                return np.asarray(np.exp(prior.logpdf(x)))
    count = int(np.clip(_MOST_PRIOR_NUMBERS // sum([1, *(s.value.size for s in sites)]), 200, _PRIOR_DRAWS))
    values: graph.Values = {}
    graph.simulate(sites, values, count, np.random.default_rng(0))
    return _density_estimate(ex.evaluate([node], values, count)[0], x)
