"""A forest plot: each group's own coefficient, above the one that all groups share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.frontends.formula import design
from tractable.graph import listing
from tractable.graph.regression import GroupEffect
from tractable.plots import canvas, intervals
from tractable.plots.canvas import BLUE, GREY, ORANGE
from tractable.results import FittedModel, regression, tables
from tractable.results.estimates import quantiles

_MOST_PANELS, _MOST_ROWS = 3, 60
_NORMAL_QUANTILE = 1.96


def draw(post: FittedModel, names: Sequence[str] | None) -> Figure:
    effects = _chosen(post, names)
    figure, axes = canvas.panels_for(effects, "Each group's coefficient", _MOST_PANELS)
    rows = max(_panel(ax, post, effect) for ax, effect in zip(axes, effects))
    figure.set_size_inches(1.5 + 5.5 * len(axes), max(4.0, 1.5 + 0.24 * rows))
    figure.set_layout_engine("constrained", wspace=0.08)
    canvas.legend(figure)
    return figure


def _chosen(post: FittedModel, names: Sequence[str] | None) -> list[GroupEffect]:
    """By the names of effects, or of their groupings."""
    effects = post.model.regression.effects if post.model.regression else []
    if not effects:
        raise InputError(
            'A forest plot needs a formula with groups. For any array, use plot("intervals", name).'
        )
    known = list(dict.fromkeys(name for effect in effects for name in (effect.name, effect.group)))
    for name in (name for name in names or () if name not in known):
        hint = suggestion(str(name), known) or f" There are {listing(known)}."
        raise InputError(f"'{name}' is no group effect or grouping.{hint}")
    return [effect for effect in effects if names is None or {effect.name, effect.group} & set(names)]


def _panel(ax: Axes, post: FittedModel, effect: GroupEffect) -> int:
    """Returns the number of labelled rows."""
    total = regression.total(post, effect)
    assert total.naming.labels is not None
    labels, draws = total.naming.labels.tolist(), regression.with_quantities(post, [total])[total.naming.name]
    found = quantiles(draws, intervals.LEVELS)
    shared = (
        None if effect.coefficient is None else quantiles(post[effect.coefficient][:, None], intervals.LEVELS)
    )
    if len(labels) > _MOST_ROWS:
        intervals.ranked(ax, found, labels, total.naming.name)
        ax.axhline(0 if shared is None else shared[2, 0], color=GREY, ls="--", lw=1, label="overall")
        return 0
    order = np.argsort(found[2], kind="stable")
    found, labels = found[:, order], [labels[row] for row in order]
    intervals.labelled(ax, found, labels)
    if (reported := _reported(post, effect)) is not None:
        estimates, errors = reported[:, order]
        rows, label = np.arange(len(labels)) - 0.3, "as reported, with 95%"
        ax.errorbar(
            estimates, rows, xerr=_NORMAL_QUANTILE * errors, fmt="s", color=ORANGE, ms=3, lw=0.9, label=label
        )
    if shared is not None:
        low, _, middle, _, high = shared[:, 0]
        ax.fill([low, middle, high, middle], len(labels) + np.array([0, 0.35, 0, -0.35]), color=BLUE, lw=0)
        ax.axvline(middle, color=GREY, ls="--", lw=1, zorder=0)
        found, labels = np.hstack([found, shared]), [*labels, "overall"]
        canvas.ticks(ax.yaxis, labels)
        ax.set_ylim(len(labels) - 0.4, -0.8)
    intervals.zero_line(ax, found, is_upright=True)
    _figures(ax, found)
    canvas.label(ax, total.naming.name, "")
    return len(labels)


def _figures(ax: Axes, found: Array) -> None:
    """The median and the interval, down the right side."""
    error = float(np.min(found[4] - found[0])) / 20
    texts = ["{} [{}, {}]".format(*(tables.rounded(x, error) for x in row)) for row in found[[2, 0, 4]].T]
    side = ax.secondary_yaxis("right")
    side.set_ticks(range(len(texts)), texts, fontsize=9)
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)


def _reported(post: FittedModel, effect: GroupEffect) -> Array | None:
    """Each study's estimate and standard error, if the formula is `y | se(s) ~ 1 + (1 | study)`."""
    if (source := post.model.source) is None or source.link != "identity":
        return None
    stated = source.statement
    is_plain = stated.mean.terms == [()] and not stated.mean.offsets and len(stated.mean.groups) == 1
    if not (is_plain and "se" in stated.additions and effect.coefficient == "Intercept"):
        return None
    frame = source.frame(post.model.data)
    levels, codes, _ = design.grouping(frame, stated.mean.groups[0].group)
    if len(levels) < len(codes) or stated.additions.keys() & {"cens", "weights"}:
        return None
    return np.stack([frame.numbers(stated.response), frame.numbers(stated.additions["se"])])[
        :, np.argsort(codes)
    ]
