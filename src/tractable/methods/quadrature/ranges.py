"""Grids over a range that the user gives, even on the variables' own scale.

Such a grid cannot see what lies outside it or between its points, so an adaptive one vouches for it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.methods.base import Weighted
from tractable.methods.findings import MethodFailedError
from tractable.methods.quadrature.lattice import moment_gap
from tractable.methods.target import Target

Range = tuple[float, float] | Mapping[str, tuple[float, float]]

_INSET = 1e-9  # of the range: its ends may be bounds, which unconstrained coordinates never reach
_TAIL = 1e-8


class Even(NamedTuple):
    """The chart in which t is the variables themselves."""

    target: Target
    limits: Array

    def place(self, t: Array) -> Array:
        low, high = self.limits.T
        inset = np.maximum(_INSET * (high - low), 4 * np.spacing(np.abs(self.limits).max(1)))
        return self.target.unconstrain(np.clip(t, low + inset, high - inset))

    def log_volume(self, t: Array, points: Array) -> Array:
        return -self.target.log_jacobian(points)


def validate(given: Any) -> None:
    for name, pair in given.items() if isinstance(given, Mapping) else [(None, given)]:
        try:
            low, high = np.asarray(pair, dtype=float).reshape(2)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise InputError(
                f"{'range' if name is None else f'The range of {name}'} is {pair!r}, but must be two finite "
                "numbers, the lower first, such as (0, 1)."
            )


def limits_of(given: Range, target: Target) -> Array:
    """A row for each coordinate: the range given for its element or its variable, or else NaN."""
    for site, size in zip(target.coordinates.sites.values(), target.coordinates.sizes):
        if site.variable is not None and site.variable.size != size:
            raise InputError(
                f"A grid cannot have a range, since the elements of {site.name} are tied together."
            )
    if not isinstance(given, Mapping):
        return np.tile(np.array(given, dtype=float).ravel(), (target.dimension, 1))
    variables = [label.partition("[")[0] for label in target.labels]
    for name in given:
        if name not in (known := [*target.labels, *variables]):
            hint = suggestion(str(name), known) or f" It has {', '.join(target.labels)}."
            raise InputError(f"range names {name}, which is not on the grid.{hint}")
    pairs = [given.get(a, given.get(b, (math.nan, math.nan))) for a, b in zip(target.labels, variables)]
    return np.array([np.ravel(pair) for pair in pairs], dtype=float)


def _span(values: Array, weights: Array) -> Array:
    """For each column, the range that holds all but a trace of the mass, and one node more."""
    order = np.argsort(values, axis=0)
    cdf, ordered = np.cumsum(weights[order], axis=0), np.take_along_axis(values, order, 0)
    rows = np.stack([(cdf < _TAIL).sum(0) - 1, (cdf < 1 - _TAIL).sum(0) + 1])
    return np.take_along_axis(ordered, np.clip(rows, 0, len(values) - 1), 0).T


def covering(limits: Array, target: Target, reference: Weighted, tolerance: float) -> tuple[Even, float]:
    """The chart, with missing limits filled in, and how much the mass outside it matters, in sds."""
    values, weights = target.constrain(reference.points), reference.weights
    span = _span(values, weights)
    limits = np.where(np.isnan(limits), span, limits)
    outside = (values < limits[:, 0]) | (values > limits[:, 1])
    cut = moment_gap(values, weights, values, weights * ~outside.any(1)) if outside.any() else 0.0
    if cut > tolerance:
        axis = int(np.argmax(weights @ outside))
        share = min(float(weights @ outside[:, axis]), 1.0)
        harm = f", enough to change its mean or sd by {cut:.2g} sd" if share < tolerance else ""
        (low, high), (first, last) = limits[axis], span[axis]
        raise MethodFailedError(
            f"the range {low:g} to {high:g} cuts off {100 * share:.3g}% of the mass of {target.labels[axis]}"
            f"{harm}. The mass lies between {first:.6g} and {last:.6g}: widen the range, or leave it out"
        )
    return Even(target, limits), cut
