"""Conditional effects: the expected response along a predictor, averaged over the others, beside the data."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tractable import effects
from tractable import expressions as ex
from tractable.data import dates
from tractable.effects.estimands import Dimension, Estimands
from tractable.effects.predictors import Predictors
from tractable.effects.response import Response
from tractable.errors import InputError, UnreliableError
from tractable.expressions import Array
from tractable.frontends.formula import FormulaModel
from tractable.frontends.formula.tree import Name, is_call
from tractable.graph.simulation import evenly_spaced
from tractable.plots import canvas
from tractable.plots.canvas import GREY
from tractable.plots.effects import intervals, legend, offsets, own_legend, palette, panel
from tractable.plots.scatter import bins
from tractable.results import FittedModel
from tractable.results.prediction.groups import columns_in, group_effects, subscripts
from tractable.results.prediction.population import Population
from tractable.results.prediction.replication import outcomes, predictive_sites
from tractable.results.prediction.transfer import Transfer

_POINTS, _MOST_AVERAGED, _FEW_DRAWS, _BINS = 30, 1000, 400, 12
_MOST_LEVELS = 30  # a factor with more is drawn only if it is named


def draw(post: FittedModel, names: Sequence[str] | None) -> Figure:
    """Each name is a predictor, or two as in "dose:sex". One may be the observed variable to show."""
    post.model.require_sites()
    observed = outcomes(post.model)
    response = Response(post.model, next((x for x in [*(names or ()), *observed] if x in observed), None))
    named = [name for name in names or () if name not in observed]
    chosen = [[name] if name in post.model.data else name.split(":") for name in named] or terms(response)
    if not chosen:
        raise InputError(f"The curve plot needs a predictor, but {response.name} has none.")
    return of_terms(post, response, chosen)


def of_terms(post: FittedModel, response: Response, chosen: Sequence[list[str]]) -> Figure:
    figure, axes = canvas.panels_for(chosen, f"The {response.title}: medians and 95% intervals")
    for ax, term in zip(axes, chosen):
        _panel(ax, post, response, term)
    legend(figure)
    return figure


def terms(response: Response) -> list[list[str]]:
    """Every predictor that is no group, offset or count of trials. Two that interact share a panel."""
    source, predictors = response.model.source, Predictors(response, ())
    stated = _of_formula(response, source) if isinstance(source, FormulaModel) else _covariates(predictors)
    levels = {
        name: len(predictors.setting(name, {}).labels) if predictors.is_factor(name) else math.inf
        for name in {name for names in stated for name in names}
    }
    covariates = [[name for name in names if not _MOST_LEVELS < levels[name] < math.inf] for names in stated]
    pairs = [names for names in covariates if len(names) == 2 and not response.dimensions]
    paired = {name for names in pairs for name in names}
    shown = (
        tuple(sorted(term, key=lambda name: -levels[name]))  # the one with more values goes on the axis
        for names in covariates
        for term in ([names] if names in pairs else [[name] for name in names if name not in paired])
    )
    return list(map(list, dict.fromkeys(shown)))


def _means_of(response: Response) -> list[ex.Node]:
    """Where there is no formula for them, all that they may depend on."""
    nodes = list[ex.Node]()
    is_bent = response.transformation is not None and not response.transformation.is_linear
    for site in predictive_sites(response.model, response.name):
        moments = None if is_bent else site.distribution.moments()
        nodes += moments[:1] if moments else [node for node, _ in site.distribution.ranked_nodes]
    return nodes


def _of_formula(response: Response, source: FormulaModel) -> list[list[str]]:
    """With the terms of any other parameter on which the mean depends, such as the chance of a zero."""
    stated = (own := source.of(response.name)).statement
    read = [symbol.name for node in _means_of(response) for symbol in node.symbols]
    return own.covariates([name for name in stated.others if any(stated.prefix(name) in x for x in read)])


def _covariates(predictors: Predictors) -> list[list[str]]:
    """Of a model that has no terms: the numbers that the mean reads, and the subscripts."""
    model = predictors.response.model
    read = columns_in(_means_of(predictors.response)).union(subscripts(model, predictors.names))
    groups = [name for effect in group_effects(model, "population") for name in effect.columns]
    others = {*groups, *predictors.sizes, *model.quantities}
    return [[name] for name in predictors.names if name in read - others]


def _panel(ax: Axes, post: FittedModel, response: Response, names: list[str]) -> None:
    if len(names) > 2 - (len(response.categories) > 1):
        raise InputError(
            "A curve has one predictor on its axis, and colours for a second or for categories, so it "
            f"cannot show {':'.join(names)}. Use post.means({names}).plot()."
        )
    predictors = Predictors(response, names)
    column, at = predictors.columns[names[0]], {}
    if not predictors.is_factor(names[0]):
        numbers = column.numbers()
        at[names[0]] = np.unique(np.linspace(np.nanmin(numbers), np.nanmax(numbers), _POINTS))
        if column.notation.unit == dates.UNIT:
            at[names[0]] = np.unique(at[names[0]].astype("datetime64[D]"))
    exposures = _exposures(response, names)
    at |= dict.fromkeys(exposures, np.ones(1))
    try:
        found = _means(post, predictors, names, at)
    except InputError:
        if isinstance(post.model.source, FormulaModel) or names[1:]:
            raise
        found = _among_fitted_rows(post, predictors, names[0])
    axis, *colours = found.dimensions
    panel(ax, axis, next(iter(colours), None), intervals(found, 0.95).reshape(3, len(axis.labels), -1).mT)
    if names[1:] and len(ax.figure.axes) > 1:  # its colours mean something else than those of other panels
        own_legend(ax)
    _data(ax, predictors, found.dimensions, exposures)
    canvas.label(ax, axis.name, " / ".join([response.axis_label, *exposures]))


def _exposures(response: Response, names: list[str]) -> list[str]:
    """The columns to which a mean is proportional. Rows can be compared only as rates per unit of them."""
    if not isinstance(source := response.model.source, FormulaModel):
        return []
    stated = (own := source.of(response.name)).statement
    if own.link != "log" or own.family == "cox" or response.transformation or response.is_per_trial:
        return []
    logs = [tree.arguments[0] for tree in stated.mean.offsets if is_call(tree, "log")]
    others = [*names, *stated.term_columns]
    return [tree.text for tree in logs if isinstance(tree, Name) and tree.text not in others]


def _means(post: FittedModel, predictors: Predictors, names: list[str], at: dict[str, Array]) -> Estimands:
    """A picture needs only some of the rows. Where the population has no mean, it shows a typical group."""
    averaging = effects.Averaging(response=predictors.response.name, most_rows=_MOST_AVERAGED)
    try:
        return effects.means(post, names, at, averaging)
    except UnreliableError:
        return effects.means(post, names, at, averaging._replace(groups="typical"))


def _among_fitted_rows(post: FittedModel, predictors: Predictors, name: str) -> Estimands:
    """For a model that takes no other rows, such as a time series: means over rows with like values."""
    column, response = predictors.columns[name], predictors.response
    if predictors.is_factor(name):
        labels, groups = column.levels()
        axis = Dimension(name, labels)
    else:
        x = np.nan_to_num(column.numbers(), nan=float(np.nanmean(column.numbers())))
        groups = bins(x, _POINTS)
        centres = np.bincount(groups, x) / np.bincount(groups)
        axis = Dimension(name, [f"{centre:.4g}" for centre in centres], centres)
    count, places = min(post.draws, _FEW_DRAWS), predictors.by_row(ex.positions(response.shape))
    values = {symbol: evenly_spaced(x, count) for symbol, x in post.values.items()}
    population = Population(post.model, [], "fitted")
    nodes = response.nodes(response.functions, post.model, places, population)
    integral = population.integral(nodes, post, Transfer(post.model, post.model))
    means = np.stack(integral(values, count), 1).reshape(count, len(nodes), *places.shape)
    draws = np.stack(
        [np.nanmean(means[:, :, groups == group], (2, 3)) for group in range(len(axis.labels))], 1
    )
    return Estimands(
        "", "", [axis, *response.dimensions], draws.reshape(count, -1), None, [], post.record.answer
    )


def _data(ax: Axes, predictors: Predictors, dimensions: list[Dimension], exposures: list[str]) -> None:
    response, axis = predictors.response, dimensions[0]
    lower, upper, weights, _ = (predictors.by_row(its).ravel() for its in response.recorded())
    for exposure in (predictors.columns[name].numbers() for name in exposures):
        lower, upper = lower / exposure, upper / exposure
    x, *others = (
        np.repeat(_positions(predictors, its), len(weights) // predictors.size)
        for its in dimensions
        if its.name != response.name
    )
    known, has_colours = np.isfinite(x) & (weights > 0) & ~np.isnan(lower), bool(dimensions[1:])
    series: list[tuple[Array, Array]]
    if response.categories:
        series = [(known, np.isin(lower, codes)) for codes in response.categories.values()]
    elif others and predictors.is_factor(dimensions[1].name):
        series = [(known & (others[0] == place), lower) for place in dimensions[1].positions]
    else:
        series, has_colours = [(known, lower)], False
    colours, count = palette(len(series)) if has_colours else [GREY], len(series)
    for (rows, y), colour, offset in zip(series, colours, offsets(axis, count)):
        if not rows.any():
            continue
        if response.categories or (response.is_per_trial and np.isin(y[rows], (0, 1)).all()):
            groups = bins(x[rows], _BINS if axis.numbers is not None else len(axis.labels))
            centres, shares = (
                np.bincount(groups, (v * weights)[rows]) / np.bincount(groups, weights[rows]) for v in (x, y)
            )
            ax.plot(centres + offset, shares, "x", color=colour, ms=6, alpha=0.8)
            ax.plot([], [], "x", color=GREY, ms=5, label="share in the data")
        else:
            jitter = (
                np.random.default_rng(0).uniform(-0.2, 0.2, rows.sum()) * (axis.numbers is None) / count**1.5
            )
            _points(ax, x[rows] + offset + jitter, lower[rows], upper[rows], colour)


def _positions(predictors: Predictors, dimension: Dimension) -> Array:
    column = predictors.columns[dimension.name]
    if dimension.numbers is not None or predictors.is_logical(dimension.name):
        return column.numbers()
    levels, codes = column.levels()
    return np.array([*map(dimension.labels.index, levels), np.nan])[codes]


def _points(ax: Axes, x: Array, lower: Array, upper: Array, colour: str | tuple[float, ...]) -> None:
    """A censored value is drawn at its limit, and points to where it lies."""
    canvas.cloud(ax, x[lower == upper], lower[lower == upper], color=colour)
    is_interval = (lower < upper) & np.isfinite(upper - lower)
    for rows, y, marker, label in (
        (np.isposinf(upper), lower, "^", "censored: at least this"),
        (np.isneginf(lower), upper, "v", "censored: at most this"),
        (is_interval, (lower + upper) / 2, "d", "censored: the middle of its interval"),
    ):
        if count := int(rows.sum()):
            shown = evenly_spaced(np.flatnonzero(rows), min(count, _MOST_AVERAGED))
            ax.plot(x[shown], y[shown], marker, color=colour, mfc="none", ms=4.5, alpha=0.7)
            ax.plot([], [], marker, color=GREY, mfc="none", ms=4.5, label=label)
