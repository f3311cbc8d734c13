"""The fit along one predictor, with bands for the mean and for new observations.

It is drawn at the data's own rows, so it serves every front end. Where the mean depends on more than this
predictor, rows with like values of it are averaged: a marginal model plot (Cook and Weisberg 1997).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from tractable import expressions as ex
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.frontends.formula import FormulaModel, coding_of, fitted_rows
from tractable.graph import listing
from tractable.plots import canvas
from tractable.plots.canvas import BLUE, GREY, ORANGE
from tractable.plots.profiles import profile
from tractable.plots.scatter import bins
from tractable.results import FittedModel
from tractable.results.prediction.replication import Replicator, has_mean, outcomes, predictive_sites

_NUMBERS, _FEWEST_DRAWS = 10**6, 200
_SMOOTH_BINS, _ROUGH_BINS = 100, 15


def predictors(post: FittedModel, response: str) -> dict[str, Array]:
    """The columns of numbers that have a value for each element of the response, and vary."""
    shape, found = post.model.quantity(response).node.shape, {}
    data = fitted_rows(post.model)
    for column in (profile(data, name) for name in data if name != response):
        varies = column.range is not None and column.range[0] < column.range[1]
        if varies and not column.problem and column.shape in (shape, shape[-1:]):
            found[column.name] = np.broadcast_to(column.values.reshape(column.shape), shape).ravel()
    return found


def used_predictors(post: FittedModel, response: str) -> list[str]:
    """Those that enter its distribution as numbers, and take more than two values."""
    roots = [
        x for site in post.model.sites if site.name == response for x, _ in site.distribution.ranked_nodes[:1]
    ]
    used = {node.name for node in ex.walk(roots, lambda _: True) if isinstance(node, ex.Data)}
    if isinstance(post.model.source, FormulaModel):  # its graph holds log(x) or a spline's basis, and not x
        used = set(post.model.source.covariates)
    return [name for name, x in predictors(post, response).items() if name in used and len(np.unique(x)) > 2]


def draw(post: FittedModel, names: Sequence[str] | None) -> Figure:
    """`names` are predictors, and may include the observed variable to show."""
    post.model.require_sites()
    if not (observed := outcomes(post.model)):
        raise InputError("The curve plot needs a model with observations.")
    response = next((name for name in names or () if name in observed), observed[0])
    columns = predictors(post, response)
    chosen = [name for name in names or () if name != response] or used_predictors(post, response)
    for name in chosen or [""]:
        if name not in columns:
            hint = suggestion(name, columns) or f" It can use: {listing(list(columns)) or 'none'}."
            given = f", which '{name}' is not" * bool(name)
            raise InputError(
                f"The curve plot needs the name of a column of numbers as long as {response}{given}.{hint}"
            )
    quantity, sites = post.model.quantity(response), predictive_sites(post.model, response)
    node = quantity.node
    affordable = _NUMBERS // node.size if has_mean(post.model, response) else 0  # quadrature is slow
    rows = slice(None, None, max(post.draws // max(affordable, _FEWEST_DRAWS), 1))
    values, count = {symbol: x[rows] for symbol, x in post.values.items()}, len(range(post.draws)[rows])
    coding = coding_of(post.model, response)
    levels = coding.values if coding else None
    means, fresh = (
        Replicator(quantity, sites, np.arange(node.size), kind, levels=levels)(
            values, count, np.random.default_rng(0)
        )
        for kind in ("mean", "observation")
    )
    first, second = ex.evaluate([node], values, count)[0].reshape(count, -1)[:2]
    data = np.where(first == second, first, np.nan)  # missing ones vary
    figure, axes = canvas.panels_for(chosen, f"The fit of {response}")
    for ax, name in zip(axes, chosen):
        known = np.isfinite(columns[name])
        x, y, its_means, its_fresh = columns[name][known], data[known], means[:, known], fresh[:, known]
        is_smooth = _is_function(x, its_means[0])
        groups = bins(x, _SMOOTH_BINS if is_smooth else _ROUGH_BINS)
        members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
        centres = [x[its].mean() for its in members]
        low, middle, high = np.quantile(
            [its_means[:, m].mean(1) for m in members], [0.025, 0.5, 0.975], axis=1
        )
        if np.isin(
            y[seen := np.isfinite(y)], (0, 1)
        ).all():  # a band of single zeros and ones would show nothing
            coarse = bins(x[seen], _ROUGH_BINS)
            shares = (np.bincount(coarse, v[seen]) / np.bincount(coarse) for v in (x, y))
            ax.plot(*shares, "o", color=ORANGE, ms=4, zorder=3, label="share in the data")
        else:
            edges = np.transpose([np.quantile(its_fresh[:, m], [0.025, 0.975]) for m in members])
            ax.fill_between(centres, *edges, color=BLUE, alpha=0.12, lw=0, label="95% of observations")
            canvas.cloud(ax, x, y, color=GREY, label="data")
        ax.fill_between(centres, low, high, color=BLUE, alpha=0.4, lw=0, zorder=2.5, label="95% for the mean")
        ax.plot(centres, middle, color=BLUE, label="mean" if is_smooth else "mean over like rows")
        canvas.label(ax, name, response)
        if coding and levels is None:
            canvas.ticks(ax.yaxis, coding.levels)
    canvas.legend(figure)
    return figure


def _is_function(x: Array, mean: Array) -> bool:
    """Other predictors would make the mean jump up and down from one row to the next."""
    order = np.argsort(x, kind="stable")
    steps, is_tied = np.diff(mean[order]), np.diff(x[order]) == 0
    if (np.abs(steps[is_tied]) > 1e-9 * np.ptp(mean)).any():
        return False
    steps = steps[~is_tied]
    return bool((steps[1:] * steps[:-1] < 0).mean() < 0.1) if len(steps) > 1 else True
