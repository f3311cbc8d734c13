"""The times of a series, counted in steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.tree import Tree, spell

SLACK = 0.15
"""Of a step: times are rounded, and months differ in length."""


def times(frame: Frame, time: Tree) -> Array:
    if not frame.is_factor(time):
        return frame.numbers(time)
    levels, codes, is_ordered = frame.factor(time)
    if frame.is_training and not is_ordered:
        listed = ", ".join(map(repr, levels[:3]))
        raise InputError(
            f"{spell(time)} gives the times, but nothing says in what order its levels come. Use numbers or "
            f"dates, or list the levels, as in factor({spell(time)}, levels=c({listed}))."
        )
    return codes.astype(float)


def learn(frame: Frame, time: Tree, groups: Array) -> dict[str, Any]:
    """The step is the shortest gap in a group if all others are multiples of it, and else the median gap."""
    values = times(frame, time)
    order = np.lexsort((values, groups))
    gaps = np.diff(values[order])[np.diff(groups[order]) == 0]
    if not (gaps := gaps[gaps > 1e-12 * np.abs(values).max()]).size:
        raise InputError(f"{spell(time)} gives the times, but no series has two of them.")
    counts = np.rint(gaps / gaps[gaps < (1 + SLACK) * gaps.min()].mean())
    step = float(gaps.sum() / counts.sum())
    is_even = not off_the_grid(since_first(values, groups) / step).any()
    return {"step": step if is_even else float(np.median(gaps)), "is_even": is_even}


def since_first(values: Array, groups: Array) -> Array:
    firsts = np.full(groups.max() + 1, np.inf)
    np.minimum.at(firsts, groups, values)
    return np.asarray(values - firsts[groups])


def off_the_grid(steps: Array) -> Array:
    return np.asarray(np.abs(steps - np.rint(steps)) > SLACK)
