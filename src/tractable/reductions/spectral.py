"""A basis in which a Gaussian's precision is diagonal, whatever the other variables are.

One exists if the precision is a sum of two fixed matrices with varying weights, as the prior's and the data's
are in a regression. A point then costs as much as there are latents, and not the cube of that. It is their
simultaneous diagonalisation (Golub and Van Loan, Matrix Computations, section 8.7).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.linalg

from tractable import runtime
from tractable.expressions import Array
from tractable.reductions.gram import Gram, number
from tractable.reductions.sparsity import ALWAYS_DENSE

_LARGEST = 3000  # latents
_WORST_CONDITION, _ROUNDING = 1e9, 1e-13


class Rotation(NamedTuple):
    """The latents are `basis @ z`, and `gram` is that of z."""

    gram: Gram
    basis: Array
    log_volume: float


def diagonalised(gram: Gram) -> Rotation | None:
    """None if there is no such basis, or if the precision is sparse, so that it is cheap as it stands."""
    size, is_inner = gram.size, gram.rows < gram.size
    if not 1 < size <= _LARGEST or (size > ALWAYS_DENSE and is_inner.sum() < size**2 / 4):
        return None
    features, which = number(gram.which[is_inner])
    if len(features) != 2:
        return None
    places = (which * size + gram.rows[is_inner]) * size + gram.columns[is_inner]
    lower = np.bincount(places, gram.values[is_inner], 2 * size**2).reshape(2, size, size)
    runtime.checkpoint()
    parts = lower + np.tril(lower, -1).swapaxes(1, 2)
    if (found := _common_basis(parts)) is None:
        return None
    basis, log_volume = found
    magnitudes = np.abs(basis)
    spectra = _snapped(_diagonals(basis, parts), _diagonals(magnitudes, np.abs(parts)))

    is_linear = ~is_inner & (gram.columns < size)
    in_linear, which = number(gram.which[is_linear])
    linear = np.bincount(
        which * size + gram.columns[is_linear], gram.values[is_linear], len(in_linear) * size
    )
    linear = _snapped(linear.reshape(-1, size) @ basis, np.abs(linear).reshape(-1, size) @ magnitudes)
    for feature, spectrum in zip(features, spectra):
        if linear[in_linear == feature][:, spectrum == 0].any():  # rounding made it zero, not the design
            return None

    is_corner, axes = gram.columns == size, np.arange(size)
    rotated = gram._replace(
        rows=np.concatenate([axes, axes, np.full(linear.size + is_corner.sum(), size)]),
        columns=np.concatenate([np.tile(axes, 2 + len(in_linear)), gram.columns[is_corner]]),
        which=np.concatenate([np.repeat([*features, *in_linear], size), gram.which[is_corner]]),
        values=np.concatenate([spectra.ravel(), linear.ravel(), gram.values[is_corner]]),
    )
    return Rotation(rotated, basis, log_volume)


def _diagonals(basis: Array, parts: Array) -> Array:
    """Of each matrix, in this basis."""
    return np.array([np.vecdot(basis.T, runtime.product(basis.T, part)) for part in parts])


def _common_basis(parts: Array) -> tuple[Array, float] | None:
    """One that makes both matrices diagonal, and the log of its determinant."""
    diagonals = parts.diagonal(0, 1, 2)
    if not (np.isfinite(parts).all() and (diagonals >= 0).all() and (diagonals.sum(0) > 0).all()):
        return None
    in_both = (diagonals > 0).all(0)
    balance = np.exp(np.log(np.divide(*diagonals[:, in_both])).mean()) if in_both.any() else 1.0
    scales = (diagonals[0] + balance * diagonals[1]) ** -0.5
    first, second = parts * np.outer(scales, scales)
    runtime.checkpoint()
    root, failed = scipy.linalg.lapack.dpotrf(first + balance * second, lower=True)
    if failed or root.diagonal().min() ** 2 < 1 / _WORST_CONDITION:
        return None
    runtime.checkpoint()
    inverse = scipy.linalg.lapack.dtrtri(root, lower=True)[0]
    whitened = runtime.product(runtime.product(inverse, first), inverse.T)
    basis = runtime.product(inverse.T, np.linalg.eigh(whitened)[1])
    return scales[:, None] * _snapped(basis, np.abs(basis).max(0)), float(
        np.log(scales / root.diagonal()).sum()
    )


def _snapped(values: Array, magnitudes: Array) -> Array:
    """What should be zero must be, since one matrix's weight may be any number of times the other's."""
    return np.where(np.abs(values) < _ROUNDING * magnitudes, 0, values)
