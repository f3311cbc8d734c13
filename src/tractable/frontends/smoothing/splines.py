"""Spline bases with their penalties on roughness, as in chapter 5 of Wood (2017).

A basis is a dictionary of plain data, so that it can be saved. Each spans the same functions as the basis of
that name in mgcv, with the same penalty.
"""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tractable import runtime
from tractable.errors import InputError
from tractable.expressions import Array

Basis: TypeAlias = dict[str, Any]
KINDS = {"tp": "thin-plate", "cr": "cubic", "cc": "cyclic cubic"}
_THIN_PLATE_SIZES = {1: 10, 2: 30, 3: 110}
_ALL_AS_KNOTS, _SAMPLED_KNOTS = 2000, 600
_CHUNK_ELEMENTS = 2**16


class Spline(NamedTuple):
    basis: Basis
    penalty: Array
    null_size: int
    """How many functions it does not penalise. They are those of `unpenalised`."""


def spline(x: Array, kind: str, size: int | None, knots: Array | None = None) -> Spline:
    """`x` has a row for each point. `size` counts the functions, with the constant, or the cyclic knots."""
    if kind not in KINDS:
        offered = ", ".join(f"'{key}' ({name})" for key, name in KINDS.items())
        raise InputError(f"bs is {kind!r}, but the bases are {offered}.")
    if not np.ptp(x, axis=0).all():
        raise InputError("its variable has the same value in every row.")
    if kind == "tp":
        if knots is not None:
            raise InputError("knots= is for the bases 'cr' and 'cc'.")
        return _thin_plate(x, size)
    if x.shape[1] > 1:
        raise InputError(f"the basis '{kind}' is for one variable. For several, use 'tp' or t2().")
    return _cubic(x[:, 0], kind, size, knots)


def columns(basis: Basis, x: Array) -> Array:
    """A row for each point, and a column for each function."""
    if basis["kind"] != "tp":
        return _cubic_columns(basis, x[:, 0])
    z, knots, weights = _standardised(basis, x), np.asarray(basis["knots"]), np.asarray(basis["weights"])
    parts = []
    for start in range(0, len(z), step := max(_CHUNK_ELEMENTS // len(knots), 1)):
        runtime.checkpoint()
        parts.append(_radial(z[start : start + step], knots, basis["scale"]) @ weights)
    return np.hstack([np.vstack(parts), _monomials(z)])


def unpenalised(basis: Basis, x: Array) -> Array:
    """The polynomials that have no roughness. The constant comes first."""
    return np.ones((len(x), 1)) if basis["kind"] == "cc" else _monomials(_standardised(basis, x))


def distinct_rows(x: Array) -> tuple[Array, Array]:
    """In order, and the place of each row among them."""
    order = np.lexsort(x.T[::-1])
    is_first = np.concatenate([[True], np.diff(x[order], axis=0).any(1)])
    places = np.empty(len(x), int)
    places[order] = is_first.cumsum() - 1
    return x[order[is_first]], places


def _standardised(basis: Basis, x: Array) -> Array:
    return np.asarray((x - basis["centre"]) / basis["scale"])


def _placed(kind: str, x: Array) -> Basis:
    """One scale serves all variables, since a thin plate bends alike in every direction."""
    return {"kind": kind, "centre": x.mean(0), "scale": np.ptp(x, axis=0).max()}


def _require_size(size: int, least: int, distinct: int) -> None:
    if size < least:
        raise InputError(f"k is {size}, but must be at least {least}.")
    if size > distinct:
        advice = f"Give k={distinct} or less" if distinct >= least else "Use a plain term or a factor"
        raise InputError(f"the data have only {distinct} different values for {size} functions. {advice}.")


def _monomials(z: Array) -> Array:
    degree = 1 if z.shape[1] < 3 else 2
    factors = (itertools.combinations_with_replacement(z.T, power) for power in range(1, degree + 1))
    return np.column_stack([np.ones(len(z)), *(np.prod(its, 0) for its in itertools.chain(*factors))])


def _radial(z: Array, knots: Array, scale: float) -> Array:
    """The logarithm is of distances in the data's own units, on which mgcv's eigenvectors depend."""
    squares: Array = sum(np.square(a[:, None] - b) for a, b in zip(z.T, knots.T))  # type: ignore[assignment]
    return squares * (np.log(scale**2 * squares + 1e-300) if z.shape[1] == 2 else np.sqrt(squares))


def _thin_plate(x: Array, size: int | None) -> Spline:
    """The full spline, cut to the leading eigenvectors of its radial part (Wood 2003)."""
    if x.shape[1] not in _THIN_PLATE_SIZES:
        raise InputError(f"a thin-plate spline takes at most {max(_THIN_PLATE_SIZES)} variables.")
    basis = _placed("tp", x)
    knots = distinct_rows(_standardised(basis, x))[0]
    null_size, size = _monomials(knots[:1]).shape[1], size or _THIN_PLATE_SIZES[x.shape[1]]
    _require_size(size, null_size + 1, len(knots))
    if len(knots) > _ALL_AS_KNOTS:
        knots = knots[np.linspace(0, len(knots) - 1, max(_SAMPLED_KNOTS, 3 * size)).astype(int)]
    if np.linalg.matrix_rank(polynomials := _monomials(knots)) < null_size:
        raise InputError("one of its variables follows from the others. Leave it out.")
    values, vectors = _leading_eigenvectors(_radial(knots, knots, basis["scale"]), size)
    free = np.linalg.qr(vectors.T @ polynomials, mode="complete")[0][:, null_size:]
    penalty = np.pad(free.T * values @ free, (0, null_size))
    return Spline(basis | {"knots": knots, "weights": vectors @ free}, penalty, null_size)


def _leading_eigenvectors(matrix: Array, count: int) -> tuple[Array, Array]:
    """Those whose eigenvalues are largest in size."""
    if len(matrix) > 5 * count + 50:
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).standard_normal(len(matrix))
        values, vectors = eigsh(matrix, count, v0=start, tol=1e-10)
    else:
        values, vectors = np.linalg.eigh(matrix)
    leading = np.argsort(-abs(values))[:count]
    return values[leading], vectors[:, leading]


def _cubic(x: Array, kind: str, size: int | None, knots: Array | None) -> Spline:
    """The coefficients are the spline's values at the knots. Two knots of a cycle are its two ends."""
    values = np.unique(x)
    if knots is not None and not (np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
        raise InputError("its knots must be numbers that increase.")
    if knots is not None and kind == "cc" and len(knots) == 2:
        wrapped = np.where(values == knots[1], values, knots[0] + (values - knots[0]) % np.ptp(knots))
        values, knots = np.union1d(wrapped, knots), None
    if knots is not None and size not in (None, len(knots)):
        raise InputError(f"k is {size}, but it has {len(knots)} knots. Give only one of the two.")
    size = (size or 10) if knots is None else len(knots)
    _require_size(size, 4 if kind == "cc" else 3, len(values) + (kind == "cc" and knots is not None))
    knots = np.quantile(values, np.linspace(0, 1, size)) if knots is None else knots
    basis = _placed(kind, x[:, None]) | {"knots": knots}
    # The second derivative is linear between knots, so Simpson's rule integrates its square exactly.
    gaps, curvatures = np.diff(knots)[:, None], _interpolant(basis)(knots, 2)
    left, right = curvatures[:-1], curvatures[1:]
    penalty = sum(part.T @ (gaps / 6 * part) for part in (left, left + right, right))
    return Spline(basis, np.asarray(penalty), 1 if kind == "cc" else 2)


def _interpolant(basis: Basis) -> Any:
    from scipy.interpolate import CubicSpline

    knots = np.asarray(basis["knots"])
    if basis["kind"] == "cr":
        return CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    return CubicSpline(knots, np.eye(len(knots) - 1)[[*range(len(knots) - 1), 0]], bc_type="periodic")


def _cubic_columns(basis: Basis, x: Array) -> Array:
    """Beyond its knots a cyclic spline repeats, and another goes straight on."""
    curve = _interpolant(basis)
    inside = x if basis["kind"] == "cc" else np.clip(x, basis["knots"][0], basis["knots"][-1])
    return np.asarray(curve(inside) + (x - inside)[:, None] * curve(inside, 1))
