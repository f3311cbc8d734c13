"""The scales of default priors, from the response and the predictors. A row counts as often as its weight.

Coefficients are normal, which keeps Gaussian integration, the transport and log-concavity. So they yield to
the data by being wide, where Gelman et al. (2008) use heavy tails.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tractable.expressions import Array
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.links import OF_PROBABILITIES
from tractable.frontends.formula.response import Response
from tractable.frontends.formula.tree import Tree, columns
from tractable.frontends.formula.weighting import Weighting

_NEARLY_ALL, _ROUNDING = 0.9, 1e-12
_STEEPEST = 50  # under the tan-half link, about two degrees short of a half turn


class Widths(NamedTuple):
    """Where a linear predictor lies, and the scales of the priors that follow from how much it may change."""

    centre: float
    intercept: float
    slope: float
    """For a change of one standard deviation."""
    contrast: float
    """For the change from one level to another."""
    spread: float
    """For a group's sd, or for sigma."""


def of_second_formula(centre: float) -> Widths:
    return Widths(centre, 5, 5, 5, 2.5)


def of_mean(response: Response, link: str, offset: Array) -> Widths:
    if response.family == "cox":  # a hazard ratio does not depend on the scale of the times
        return Widths(0.0, 5, 5, 5, 2.5)
    y, weights = response.values, response.weights
    counts = response.seen & (weights > 0)
    if response.family.startswith("hurdle"):  # the zeros say nothing of this predictor
        counts &= y > 0
    if not counts.any():
        y, offset, weights = np.empty(0), np.empty(0), np.empty(0)
    elif not counts.all():
        y, offset, weights = y[counts], offset[counts], weights[counts]
    if link == "log":
        centre, unit = _log_units(y, offset, weights) if y.size else (0.0, 1.0)
        wide = max(5.0, 2.5 * unit)  # any wider, and draws from the prior would overflow
        return Widths(centre, wide, wide, wide, 2.5 * unit)
    if link in OF_PROBABILITIES:
        return Widths(0.0 - _mean(offset, weights) if y.size else 0.0, 20, 15, 5, 5)
    if response.family == "von_mises":
        return _of_direction(float(np.angle(np.exp(1j * y) @ weights)), link, offset, weights)
    if not y.size:
        return Widths(0.0, 10, 10, 10, 2.5)
    linked = (
        1 / y if link == "inverse" else np.log(y) if response.family.endswith("lognormal") else y
    ) - offset
    centre = 1 / _mean(y, weights) - _mean(offset, weights) if link == "inverse" else _mean(linked, weights)
    unit = _sd(linked, weights) if np.ptp(linked) else abs(float(linked[0])) or 1.0
    if response.family == "shifted_lognormal":  # a large shift hides how far the logarithms spread
        unit = max(unit, 1.0)
    if "se" in response.added:  # studies may agree better than their errors allow
        unit = max(unit, math.exp(_mean(np.log(response.added["se"][counts]), weights)))
    if "cens" in response.added:  # values that pile up at a limit hide how far they spread
        unit /= math.sqrt(_mean(response.is_bounded[counts], weights) or 1)
    # A rare level may lie far from the others and hardly add to the sd.
    return Widths(centre, 10 * unit, 10 * unit, max(10 * unit, 2.5 * float(np.ptp(linked))), 2.5 * unit)


def _of_direction(direction: float, link: str, offset: Array, weights: Array) -> Widths:
    """Any wider, and the priors would give weight to the same directions a whole turn further on."""
    shift = _mean(offset, weights) if offset.size else 0.0
    if link == "identity":
        return Widths(direction - shift, 1, 1, 1.5, 1)
    centre = float(np.clip(math.tan(direction / 2), -_STEEPEST, _STEEPEST))
    unit = 1 + abs(centre)
    return Widths(centre - shift, 2.5 * unit, 2.5 * unit, 2.5 * unit, unit)


def _mean(values: Array, weights: Array) -> float:
    return float(values @ weights / weights.sum())


def _sd(values: Array, weights: Array) -> float:
    return math.sqrt(_mean(np.square(values - _mean(values, weights)), weights))


def _log_units(y: Array, offset: Array, weights: Array) -> tuple[float, float]:
    exposure = logsumexp(offset, b=weights) if offset.any() else math.log(weights.sum())
    above = y > 0
    unit = _sd(np.log(y[above]) - offset[above], weights[above]) if above.any() else 0.0
    return math.log(np.abs(y) @ weights or 0.5) - float(exposure), max(1.0, unit)


class Variation(NamedTuple):
    """Of each column of a numeric variable."""

    size: Array
    """The sd or, for an indicator, the typical distance of the other values from the usual one."""
    is_indicator: Array
    """Whether it has two values, and so its range for a size, or nearly all rows at one end."""


def variation(frame: Frame, tree: Tree, weighting: Weighting) -> Variation:
    """Chunks are summarised one by one, and then pooled."""
    summaries = []
    for rows in frame.chunks(columns(tree, *weighting.trees)):
        x, w = np.atleast_2d(rows.basis(tree)), weighting.of(rows)
        if not w.all():
            x, w = x[:, w > 0], w[w > 0]
        if w.size:
            low, high, mean = x.min(1), x.max(1), x @ w / w.sum()
            at_low, at_high = (x == low[:, None]) @ w, (x == high[:, None]) @ w
            squares = np.square(x - mean[:, None]) @ w
            summaries.append([np.full_like(mean, w.sum()), mean, squares, low, high, at_low, at_high])
    counts, means, squares, lows, highs, at_lows, at_highs = np.swapaxes(summaries, 0, 1)
    total, low, high = counts.sum(0), lows.min(0), highs.max(0)
    at_low, at_high = (
        np.where(lows == end, at_lows, at_highs * (highs == end)).sum(0) / total for end in (low, high)
    )
    between = counts * np.square(means - (counts * means).sum(0) / total)
    usual = np.maximum(at_low, at_high)
    is_indicator = (high > low) & ((at_low + at_high > 1 - _ROUNDING) | (usual > _NEARLY_ALL + _ROUNDING))
    variance = (squares + between).sum(0) / total / np.where(is_indicator, usual * (1 - usual), 1)
    return Variation(np.where(high > low, np.sqrt(variance), np.where(low, abs(low), 1)), is_indicator)
