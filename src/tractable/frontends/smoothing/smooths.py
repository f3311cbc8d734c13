"""A penalised spline as a mixed model: a few plain columns, and blocks of independent Gaussian effects.

A tensor product has a block for each way to combine rough and straight parts of its margins (Wood, Scheipl
and Faraway 2013). Over the training rows each block is orthogonal to the plain columns, and scaled so that
the sd of its effects is the root mean square of the curve that they add.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.smoothing import splines

Smooth: TypeAlias = dict[str, Any]
"""Plain data, from which `design` gives the columns for any points."""


class Margin(NamedTuple):
    """What is asked of the spline of some of the variables."""

    places: Sequence[int]
    kind: str = "tp"
    size: int | None = None
    knots: Array | None = None


class Design(NamedTuple):
    """Each has a row for each point."""

    plain: Array
    """The constant, and then the centred functions that are not penalised."""
    blocks: list[Array]


def learn(x: Array, margins: Sequence[Margin]) -> Smooth:
    """`x` has a row for each training row, and a column for each variable."""
    learnt, parts = zip(*(_margin(x[:, list(margin.places)], margin) for margin in margins))
    plain, blocks = _products(parts)
    to_plain = _orthonormaliser(plain)
    plain, steps = plain @ to_plain, []
    for block in blocks:
        overlap = plain.T @ block / len(x)
        rest = block - plain @ overlap
        variances, axes = np.linalg.eigh(rest.T @ rest / len(x))
        axes = axes[:, ::-1] / np.sqrt(variances.sum())
        # An eigenvector's sign may differ between machines. Its product with some fixed curve does not.
        axes *= np.where(np.sin(np.square(np.arange(1.0, len(x) + 1))) @ rest @ axes < 0, -1, 1)
        steps.append({"overlap": overlap, "axes": axes})
    return {"margins": learnt, "to_plain": to_plain, "blocks": steps}


def design(smooth: Smooth, x: Array) -> Design:
    points, places = splines.distinct_rows(x)
    plain, blocks = _products([_parts(margin, points[:, margin["places"]]) for margin in smooth["margins"]])
    plain = plain @ smooth["to_plain"]
    blocks = [(block - plain @ its["overlap"]) @ its["axes"] for block, its in zip(blocks, smooth["blocks"])]
    return Design(plain[places], [block[places] for block in blocks])


def _margin(x: Array, asked: Margin) -> tuple[dict[str, Any], tuple[Array, Array]]:
    """And its `_parts` in these rows."""
    basis, penalty, null_size = splines.spline(x, asked.kind, asked.size, asked.knots)
    values, vectors = np.linalg.eigh(penalty)
    margin = {
        "places": list(asked.places),
        "basis": basis,
        "to_straight": _orthonormaliser(splines.unpenalised(basis, x)),
        "to_rough": vectors[:, null_size:] / np.sqrt(np.maximum(values[null_size:], 1e-15 * values[-1])),
    }
    points, places = splines.distinct_rows(x)
    straight, rough = _parts(margin, points)
    return margin, (straight[places], rough[places])


def _parts(margin: dict[str, Any], x: Array) -> tuple[Array, Array]:
    """The straight functions, and rough ones whose penalty is the sum of their squared coefficients."""
    basis = margin["basis"]
    straight = splines.unpenalised(basis, x) @ margin["to_straight"]
    return straight, splines.columns(basis, x) @ margin["to_rough"]


def _products(parts: Sequence[tuple[Array, Array]]) -> Design:
    def by_row(a: Array, b: Array) -> Array:
        return (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)

    plain, *blocks = (functools.reduce(by_row, chosen) for chosen in itertools.product(*parts))
    return Design(plain, blocks)


def _orthonormaliser(columns: Array) -> Array:
    """Gives each column a mean square of 1, once those before it have been taken out."""
    triangle = np.linalg.qr(columns / np.sqrt(len(columns)), mode="r")
    if len(triangle) < columns.shape[1] or abs(np.diag(triangle)).min() < 1e-10:
        raise InputError("one of its variables follows from the others. Leave it out.")
    return np.asarray(np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None]))
