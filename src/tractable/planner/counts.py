"""Sums for the discrete variables that the first rules leave, each over a window where its mass is.

The first window reaches from zero to well above all that was seen. If that sum is costly, a coarse one first
finds the mode, and the counts that are drawn around it give each element a window of its own.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tractable import expressions as ex
from tractable import thresholds
from tractable.graph import Values, variables
from tractable.methods import Target
from tractable.methods.modes import climb
from tractable.reductions import ReducedModel, Reparameterisation
from tractable.reductions.base import touching
from tractable.reductions.discrete import sum_in_windows
from tractable.reductions.discrete.windows import Windows
from tractable.reductions.exclusions import Exclusions
from tractable.reductions.reparameterisations.totals import use_totals

_DRAWS, _INFLATION = 64, 1.5  # of the normal approximation, whose tails are too light


def sum_counts(
    model: ReducedModel,
    exclusions: Exclusions,
    windows: Windows,
    target_of: Callable[[ReducedModel], Target],
    rng: np.random.Generator,
) -> ReducedModel | None:
    """With no discrete variable left; None if that cannot be, or would cost more than sampling them."""
    if not windows.draws:
        counts = variables([site for site in model.sites if site.distribution.support.discrete])
        seen = [site.value.bounds.high for site in touching(model.sites, counts) if site.value.fixed]
        windows = Windows(ceiling=30 + 4 * max([0, *seen]))
        coarse = _summed(model, exclusions, replace(windows, is_coarse=True))
        if coarse.discrete_size:
            return None
        if not any(step.safe_ranges for step in coarse.marginalisations):  # no count was cut short
            return coarse if _work(coarse) <= thresholds.MOST_FOR_A_SUM else None
        if thresholds.CHEAP_SUM < _work(coarse) <= thresholds.MOST_FOR_A_SUM:
            windows = replace(windows, draws=_around_the_mode(coarse, target_of(coarse), rng))
    summed = _summed(model, exclusions, windows)
    return summed if not summed.discrete_size and _work(summed) <= thresholds.MOST_FOR_A_SUM else None


def _summed(model: ReducedModel, exclusions: Exclusions, windows: Windows) -> ReducedModel:
    totals = exclusions.allowed(use_totals(model.sites, frozenset(model.variables)))
    if isinstance(totals, Reparameterisation) and windows.draws:
        windows = replace(windows, draws=totals.carried_over(windows.draws))
    rule = functools.partial(sum_in_windows, windows=windows)
    return model.followed_by(totals).reduced(exclusions.applied([rule]))


def _work(model: ReducedModel) -> float:
    total = ex.Totaller().total(site.log_density for site in model.sites)
    return ex.Program(ex.in_order(total.symbols), [total]).work


def _around_the_mode(model: ReducedModel, target: Target, rng: np.random.Generator) -> Values:
    """Rough draws of all variables; none if there is no mode to go by."""
    if not 0 < target.dimension <= thresholds.SMALL:
        return {}
    starts = target.scattered(16, rng)
    if not (modes := climb(target, starts[[target.log_density(starts).argmax()]])):
        return {}
    points = modes[0].point + _INFLATION * rng.standard_normal((_DRAWS, target.dimension)) @ modes[0].root.T
    values = target.coordinates.constrain(points[np.isfinite(target.log_density(points))])
    model.draw_back(values, len(next(iter(values.values()))), rng)
    return values
