"""Numbers as the intervals that hold them, with the bounds and the labels of R's `cut`."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula.bases import whole
from tractable.frontends.formula.tree import Call, Tree, spell

_LONGEST = 10_000


def sequence(call: Call, constant: Callable[[Tree], float]) -> Array:
    """`a:b`, or `seq(a, b, by)`."""
    given = [constant(tree) for tree in (*call.arguments, *(x for name, x in call.options if name == "by"))]
    if 2 <= len(given) == len(call.arguments) + len(call.options) <= 3 and not any(map(np.ndim, given)):
        first, last, step = [*given, 1 if given[1] >= given[0] else -1][:3]
        if step and 0 <= (count := (last - first) / step) < _LONGEST:
            return np.round(first + step * np.arange(int(count + 1e-10) + 1), 12)
    raise InputError(f"{spell(call)} must be like 1:4 or seq(0, 8, by=2), and have under {_LONGEST:,} steps.")


def edges(x: Array, breaks: Array | float) -> list[float]:
    """One number asks for so many equal intervals, with the outer bounds a thousandth of the range wider."""
    if np.size(breaks) > 1:
        found = np.sort(breaks)
    else:
        found = np.linspace(x.min(), x.max(), whole("breaks", np.ravel(breaks)[0], 2) + 1)
        found[[0, -1]] += np.ptp(x) * np.array([-1e-3, 1e-3])
    if not (found[1:] > found[:-1]).all():
        raise InputError("its breaks must differ.")
    return [float(edge) for edge in found]


def labels(edges: list[float], right: bool, include_lowest: bool) -> list[str]:
    """With three digits, or as many as tell the bounds apart."""
    spellings = (
        [f"{edge + 0:.{digits}g}".replace("inf", "Inf") for edge in edges] for digits in range(3, 18)
    )
    bounds = next(texts for texts in spellings if len(set(texts)) == len(edges))
    found = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(bounds)]
    if include_lowest:
        found[right - 1] = f"[{found[right - 1][1:-1]}]"
    return found


def places(x: Array, edges: list[float], right: bool, include_lowest: bool) -> Array:
    """-1 outside all intervals, and for NaN."""
    found = np.searchsorted(edges, x, "left" if right else "right") - 1
    if include_lowest:
        found[x == edges[right - 1]] = 0 if right else len(edges) - 2
    return np.where(found < len(edges) - 1, found, -1)
