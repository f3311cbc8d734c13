"""The columns of a penalised spline, for a model that is written in Python."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable import limits
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends import statistics
from tractable.frontends.smoothing import smooths


def smooth_basis(
    *variables: Any, k: int | None = None, bs: str = "tp", knots: Sequence[float] | None = None
) -> tuple[Array, Array]:
    """The matrices `X` and `Z` of a formula's `s(x)` or `s(x, z)`, each with a row for each row of the data.

    The smooth is `X @ coefficients + Z @ effects`, where the effects are independent and normal, with mean 0
    and one unknown sd. It averages 0 over the fitted rows, and keeps their knots for new rows.
    """
    nodes = [ex.numeric(variable) for variable in variables]
    if not nodes or any(not node.fixed or node.ndim != 1 or node.shape != nodes[0].shape for node in nodes):
        raise InputError("smooth_basis takes columns of data, of one length.")
    if not np.isfinite(x := np.column_stack([node.value for node in nodes])).all():
        raise InputError("smooth_basis takes finite numbers, with none missing.")
    if k is not None and not (isinstance(k, numbers.Integral) and 1 <= k <= limits.SPLINE.most):
        raise InputError(f"k is {k!r}, but must be a whole number, at most {limits.SPLINE.most}.")
    fitted = statistics.training_part("smooth", x.shape)[0] if statistics.is_frozen("smooth") else slice(None)
    margin = smooths.Margin(
        range(len(nodes)), bs, k, None if knots is None else np.array(knots, float).ravel()
    )
    try:
        plain, (rough,) = smooths.design(smooths.learn(x[fitted], [margin]), x)
    except InputError as error:
        raise InputError(f"smooth_basis: {error}") from None
    return plain[:, 1:], rough
