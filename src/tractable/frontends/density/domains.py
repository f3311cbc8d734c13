"""Where the parameters of a density lie."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tractable import expressions as ex
from tractable import limits
from tractable.distributions.supports import Reals
from tractable.errors import InputError
from tractable.expressions import Array, Symbol
from tractable.frontends.python.arranging import as_shape
from tractable.graph import Coordinates, Measure, Naming, Site, Spread

_SCALES_IN_REACH = 10
_WIDEST_IN_LOGS, _FURTHEST_IN_LOGS = 1.0, 2.0  # a scale, and the reach, of a bounded parameter


@dataclass(frozen=True, eq=False)
class Domain:
    """Open intervals. All fields have the parameter's shape; a start or a scale is NaN if none was given."""

    lower: Array
    upper: Array
    start: Array
    scale: Array

    def spread(self) -> Spread:
        """Without a scale, a start on the real line is taken to be right to about a tenth."""
        is_real = np.isinf(self.lower) & np.isinf(self.upper)
        with np.errstate(all="ignore"):
            centre = np.nan_to_num(_unconstrained(self.start, self.lower, self.upper)[0])
            has_both = np.isfinite(self.lower) & np.isfinite(self.upper)
            slope = np.where(has_both, (self.upper - self.lower) / (2 + 2 * np.cosh(centre)), np.exp(centre))
            in_logs = np.fmin(self.scale / slope, _WIDEST_IN_LOGS)
        by_default = np.where(centre == 0, 1, np.abs(centre) / 10)
        return Spread(centre, np.where(is_real, np.where(self.scale > 0, self.scale, by_default), in_logs))

    def site(self, name: str) -> Site:
        support = Reals(_edge(self.lower), _edge(self.upper))
        symbol = Symbol(name, self.lower.shape, support.bounds)
        return Site(Naming(name, symbol.shape), Measure(support, self.spread()), symbol, symbol)


def _unconstrained(x: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """With the log Jacobian, but for a constant. It runs at every call, where a program would be too slow."""
    has_lower, has_upper = lower > -math.inf, upper < math.inf
    above, below = np.log(np.where(has_lower, x - lower, 1)), np.log(np.where(has_upper, upper - x, 1))
    return np.where(has_lower, above - below, np.where(has_upper, below, x)), above + below


def _edge(bound: Array) -> ex.Node | float | None:
    if bound.min() < bound.max():
        return ex.as_node(bound)
    return float(bound.flat[0]) if np.isfinite(bound.flat[0]) else None


def interval(
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    shape: int | Sequence[int] | None = None,
    start: ArrayLike | None = None,
    scale: ArrayLike | None = None,
) -> Domain:
    """A parameter between two bounds, which may be infinite, or arrays with a bound for each element.

    The search begins at `start`. `scale` says roughly how far from there the mass may lie; with it, the
    function is never called far beyond where it has been seen to have mass.
    """
    try:
        low, high = np.broadcast_arrays(np.array(lower, dtype=float), np.array(upper, dtype=float))
        if shape is not None:
            low, high = (np.broadcast_to(bound, as_shape(shape)) for bound in (low, high))
    except (TypeError, ValueError):
        raise InputError(
            f"The bounds {lower!r} and {upper!r} and the shape {shape!r} must be numbers that fit together."
        ) from None
    limits.UNKNOWNS.check(low.size, f"The shape {low.shape}")
    if not low.size:
        raise InputError(f"The shape is {low.shape}, but must hold at least one element.")
    if not (low < high).all():
        raise InputError(f"The lower bound, {lower!r}, must be below the upper bound, {upper!r}.")
    starts = _hint("start", start, low, high, "inside the parameter's range")
    scales = _hint("scale", scale, 0 * np.sign(low), np.full(low.shape, math.inf), "positive and finite")
    return Domain(low, high, starts, scales)


def _hint(name: str, given: ArrayLike | None, low: Array, high: Array, rule: str) -> Array:
    try:
        values = np.broadcast_to(np.array(math.nan if given is None else given, dtype=float), low.shape)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is {given!r}, but must be a number, or an array of the parameter's shape, {low.shape}."
        ) from None
    if given is not None and not ((values > low) & (values < high)).all():
        raise InputError(f"{name} is {given!r}, but must be {rule}.")
    return values


def real(
    shape: int | Sequence[int] = (), *, start: ArrayLike | None = None, scale: ArrayLike | None = None
) -> Domain:
    """A parameter that may be any real number. `start` and `scale` are as for `interval`."""
    return interval(-math.inf, math.inf, shape=shape, start=start, scale=scale)


def positive(
    shape: int | Sequence[int] = (), *, start: ArrayLike | None = None, scale: ArrayLike | None = None
) -> Domain:
    """A parameter above zero. `start` and `scale` are as for `interval`."""
    return interval(0, math.inf, shape=shape, start=start, scale=scale)


class Space:
    """All the parameters. A point is a row of their elements, each on its own scale."""

    def __init__(self, domains: Mapping[str, Domain]) -> None:
        self.sites = [domain.site(name) for name, domain in domains.items()]
        self.coordinates = Coordinates(self.sites)
        self.symbols = list(self.coordinates.values)
        self.point = ex.join(self.symbols)
        self.lower = np.concatenate([domain.lower.ravel() for domain in domains.values()])
        self.upper = np.concatenate([domain.upper.ravel() for domain in domains.values()])
        self.is_bounded = np.isfinite(self.lower) | np.isfinite(self.upper)
        self.has_scale = np.concatenate([domain.scale.ravel() > 0 for domain in domains.values()])
        self.centre, self.scales = self.coordinates.spread
        edges = np.cumsum([0, *self.coordinates.sizes]).tolist()
        self._columns = list(map(slice, edges, edges[1:]))

    def contains(self, points: Array) -> Array:
        """False also where a parameter has rounded onto its bound or to infinity."""
        return np.asarray(((points > self.lower) & (points < self.upper)).all(-1))

    def split(self, points: Array) -> list[Array]:
        """Each parameter's values, as copies that the user's function is free to change."""
        return [
            points[:, columns].reshape(len(points), *symbol.shape).copy()
            for symbol, columns in zip(self.symbols, self._columns)
        ]

    def constrain(self, free: Array) -> Array:
        return np.hstack([x.reshape(len(free), -1) for x in self.coordinates.constrain(free).values()])

    def unconstrained(self, points: Array) -> tuple[Array, Array]:
        """With the log Jacobian of each, but for a constant."""
        with np.errstate(all="ignore"):
            free, terms = _unconstrained(points, self.lower, self.upper)
        return free, terms.sum(1)

    def reach(self, widths: Array | float = 0.0) -> Array:
        """How far the function may be called beyond a region of these widths, in unconstrained units."""
        reach = np.maximum(_SCALES_IN_REACH * self.scales, widths)
        reach = np.where(self.is_bounded, np.minimum(reach, _FURTHEST_IN_LOGS), reach)
        return np.where(self.has_scale, reach, math.inf)

    def describe(self, point: Array) -> str:
        """With every digit, so that the user can repeat the call."""
        return ", ".join(
            f"{symbol.name}={x[0].tolist() if symbol.size <= 50 else np.array2string(x[0], threshold=50)}"
            for symbol, x in zip(self.symbols, self.split(point[None]))
        )
