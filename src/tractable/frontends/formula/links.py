"""Links, and for each the place and size that the data suggest for a linear predictor."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tractable import expressions as ex
from tractable.expressions import Array, Node


class Link(NamedTuple):
    inverse: Callable[[Node], Node]
    units: Callable[[Array, Array], tuple[float, float]]
    """A typical value and a typical change of the predictor, given the responses and their offsets."""


def spread(values: Array) -> float:
    """The standard deviation or, where there is none, the next best thing in the same units."""
    return float(values.std() if np.ptp(values) else abs(values[0]) or 1)


def _identity_units(y: Array, offset: Array) -> tuple[float, float]:
    rest = y - offset if offset.any() else y
    return float(rest.mean()), spread(rest)


def _log_units(y: Array, offset: Array) -> tuple[float, float]:
    exposure = logsumexp(offset) if offset.any() else math.log(y.size)
    logs = np.log(y[y > 0]) - offset[y > 0]
    return math.log(np.abs(y).sum() or 0.5) - exposure, max(1.0, float(logs.std()) if logs.size else 0)


def _inverse_units(y: Array, offset: Array) -> tuple[float, float]:
    return float(1 / y.mean() - offset.mean()), float(spread(y) / y.mean() ** 2)


def _probability_units(y: Array, offset: Array) -> tuple[float, float]:
    return 0.0 - float(offset.mean()), 1.0


LINKS = {
    "identity": Link(lambda x: x, _identity_units),
    "log": Link(ex.exp, _log_units),
    "inverse": Link(lambda x: 1 / x, _inverse_units),
    "logit": Link(ex.expit, _probability_units),
    "probit": Link(ex.ndtr, _probability_units),
    "cloglog": Link(lambda x: ex.exp(ex.log_inverse_cloglog(x)), _probability_units),
}
