"""Transforms that learn from the training rows. Each gives the columns of R's function of that name.

A transform takes the values and returns its constants; `apply` then serves any rows.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array

_MOST_COLUMNS = 200


class Transform(NamedTuple):
    learn: Callable[..., dict[str, Any]]
    apply: Callable[..., Array]
    width: Callable[..., int] | None = None
    """The number of columns of a basis, from the options alone."""


def whole(name: str, value: Array | float, least: int) -> int:
    if np.ndim(value) or value % 1 or not least <= value <= _MOST_COLUMNS:
        raise InputError(f"{name} must be a whole number from {least} to {_MOST_COLUMNS}.")
    return int(value)


def _learn_scale(x: Array) -> dict[str, Any]:
    if not np.ptp(x):
        raise InputError("its values are all the same.")
    return {"centre": x.mean(), "scale": x.std(ddof=1)}


def _filled(x: Array, centre: float) -> Array:
    return np.where(np.isnan(x), centre, x)


def _scale(x: Array, centre: float, scale: float = 1.0) -> Array:
    return (x - centre) / scale


def _learn_polynomial(x: Array, degree: float = 1, *, raw: float = False) -> dict[str, Any]:
    if raw:
        raise InputError("raw powers are terms of their own, and cannot be part of another.")
    if (count := whole("degree", degree, 1) + 1) > np.unique(x).size:
        raise InputError("the degree must be less than the number of different values.")
    learnt = _learn_scale(x)
    triangle = np.linalg.qr(np.vander(_scale(x, **learnt), count, increasing=True), mode="r")
    return learnt | {"mixing": np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])[:, 1:]}


def _polynomial(x: Array, centre: float, scale: float, mixing: Any) -> Array:
    return np.asarray(np.vander(_scale(x, centre, scale), len(mixing), increasing=True) @ mixing).T


def _knots(x: Array, df: float | None, knots: Array | None, least: int) -> Array:
    if knots is None:
        count = 0 if df is None else whole("df", df, least) - least
        knots = np.quantile(x, np.linspace(0, 1, count + 2)[1:-1])
    elif df is not None:
        raise InputError("give df or knots, not both.")
    edges = np.concatenate([[x.min()], np.sort(knots, axis=None), [x.max()]])
    if (np.diff(edges) <= 0).any():
        raise InputError("its knots must differ, and lie inside the range of the values. Use fewer.")
    return edges


def _learn_spline(
    x: Array, df: float | None = None, knots: Array | None = None, degree: float = 3
) -> dict[str, Any]:
    degree = whole("degree", degree, 1)
    return {"knots": _knots(x, df, knots, degree), "degree": degree}


def _spline(x: Array, knots: Any, degree: int = 3, derivative: int = 0) -> Array:
    from scipy.interpolate import BSpline

    coefficients = np.eye(len(knots) + degree - 1)[:, 1:]
    return np.asarray(BSpline(np.pad(knots, degree, mode="edge"), coefficients, degree)(x, derivative)).T


def _learn_natural(x: Array, df: float | None = None, knots: Array | None = None) -> dict[str, Any]:
    return {"knots": _knots(x, df, knots, 1)}


def _natural(x: Array, knots: Any) -> Array:
    """The cubic splines that have no curvature at the outer knots, and go straight on beyond them."""
    ends = np.array([knots[0], knots[-1]])
    uncurved = np.linalg.qr(_spline(ends, knots, derivative=2), mode="complete")[0][:, 2:]
    inside = np.clip(x, *ends)
    extended = _spline(inside, knots) + (x - inside) * _spline(inside, knots, derivative=1)
    return np.asarray(uncurved.T @ extended)


def _spline_width(df: float | None = None, knots: Array | None = None, degree: float = 3) -> int:
    least = whole("degree", degree, 1)
    if knots is not None:
        return np.size(knots) + least
    return least if df is None else whole("df", df, least)


def _statistic(compute: Callable[[Array], Any]) -> Transform:
    """One number, which new rows do not change."""

    def learn(x: Array) -> dict[str, Any]:
        if x.size < 2:
            raise InputError("it needs two or more values.")
        return {"value": compute(x)}

    return Transform(learn, lambda x, value: np.full_like(x, value, float))


TRANSFORMS = {
    "scale": Transform(_learn_scale, _scale),
    "center": Transform(lambda x: {"centre": x.mean()}, _scale),
    "mi": Transform(lambda x: {"centre": x.mean() if x.size else 0.0}, _filled),
    **{name: _statistic(getattr(np, name)) for name in ("mean", "median", "min", "max")},
    "sd": _statistic(functools.partial(np.std, ddof=1)),
    "poly": Transform(_learn_polynomial, _polynomial, lambda degree=1, raw=False: whole("degree", degree, 1)),
    "bs": Transform(_learn_spline, _spline, _spline_width),
    "ns": Transform(_learn_natural, _natural, functools.partial(_spline_width, degree=1)),
}
