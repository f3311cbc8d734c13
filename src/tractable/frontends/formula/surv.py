"""`Surv()` and `strata()` of R's survival package, read as a response and its additions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.frontends.formula.tree import Call, Name, Tree, columns, is_call, spell

if TYPE_CHECKING:
    from tractable.frontends.formula.frame import Frame

LEFT, NONE, RIGHT, INTERVAL = -1, 0, 1, 2
"""The codes of `cens()`."""
_ARGUMENTS = ("time", "time2", "event")
_TYPES = {1: ["right"], 2: ["right", "left", "interval2"], 3: ["counting", "interval"]}
"""For each number of arguments. The first is the default."""
_INSTEAD = {
    "cluster": "For a frailty that the rows of a cluster share, write (1 | {0}).",
    **dict.fromkeys(
        ["frailty", "frailty.gaussian", "frailty.gamma"], "For a log-normal frailty, write (1 | {0})."
    ),
    "tt": "For an effect that changes with time, split the rows and use Surv(start, stop, status).",
}


def as_additions(call: Call) -> tuple[Tree, dict[str, Tree]]:
    """The time, and the rest. The addition "surv" says how the status in "cens" is coded."""
    options = dict(call.options)
    kind = options.pop("type", None)
    unnamed = [name for name in _ARGUMENTS if name not in options]
    given = options | dict(zip(unnamed, call.arguments))
    parts = [given[name] for name in _ARGUMENTS if name in given]
    if "time" not in given or len(parts) < len(call.arguments) + len(options):
        raise InputError(
            f"{spell(call)} must be Surv(time, status) or Surv(start, stop, status), and may have type=."
        )
    if (kind := kind or _TYPES[len(parts)][0]) not in _TYPES[len(parts)]:
        raise InputError(f"In {spell(call)}, type must be {' or '.join(map(repr, _TYPES[len(parts)]))}.")
    if kind == "counting":
        return parts[1], {"surv": "right", "cens": parts[2], "entry": parts[0]}
    ends = {"upper": parts[1]} if kind in ("interval", "interval2") else {}
    status = 1.0 if kind == "interval2" or len(parts) == 1 else parts[-1]
    return parts[0], {"surv": kind, "cens": status, **ends}


def strata_among(terms: Sequence[tuple[Tree, ...]]) -> list[Tree]:
    """What the terms `strata(a, b)` name. The package's other special terms are refused."""
    found: list[Tree] = []
    for term in terms:
        for call in (tree for tree in term if is_call(tree, "strata", *_INSTEAD)):
            name = next(iter(columns(call)), "g")
            if call.function in _INSTEAD:
                raise InputError(f"There is no {call.function}(). {_INSTEAD[call.function].format(name)}")
            if len(term) > 1:
                raise InputError(
                    f"{spell(call)} must be a term on its own. For a slope in each stratum, write "
                    f"x:factor({name}) + {spell(call)}."
                )
            if call.options or not call.arguments or not all(map(columns, call.arguments)):
                raise InputError(f"{spell(call)}: strata() takes columns, as in strata(sex, centre).")
            found += call.arguments
    return found


def censoring(frame: Frame, status: Tree, kind: Tree) -> Array:
    """R's status, as the codes of `cens()`."""
    if frame.is_factor(status):
        level = frame.factor(status).levels[-1]
        raise InputError(
            f"The status '{spell(status)}' is a factor, which in R means several states. Say which is the "
            f"event, as in Surv(time, {spell(status)} == {level!r})."
        )
    values = frame.numbers(status)
    if kind == "interval":
        rule = "it must be 0 (right censored), 1 (an event), 2 (left censored) or 3 (an interval)."
        frame.require(status, values, np.isin(values, (0, 1, 2, 3)), rule)
        return np.take([RIGHT, NONE, LEFT, INTERVAL], values.astype(int))
    event = event_code(frame, status)
    rule = (
        "a status must be all 0 and 1, all 1 and 2, or TRUE and FALSE, with the larger for an event. "
        f"For one event of several, write a comparison such as {spell(status)} == 2."
    )
    frame.require(status, values, np.isin(values, (event - 1, event)), rule)
    return np.where(values == event, NONE, LEFT if kind == "left" else RIGHT)


def event_code(frame: Frame, status: Tree) -> int:
    """As in R, 2 if the largest status is 2, and else 1. It is remembered, since other rows may lack a 2."""
    if (key := f"Surv({spell(status)})") not in frame.encoding.transforms:
        largest = frame.everywhere(columns(status)).numbers(status).max()
        frame.encoding.transforms[key] = {"event": 2 if largest == 2 else 1}
    return int(frame.encoding.transforms[key]["event"])


def from_ends(frame: Frame, first: Tree, second: Tree) -> tuple[Array, Array]:
    """The values and the codes of `cens()` under type="interval2", where a missing end is an open one."""
    low, high = (
        np.where(np.isinf(x), np.nan, x) for x in (unbounded(frame, first), unbounded(frame, second))
    )
    frame.require(second, high, ~(high < low), f"it must be at least {spell(first)}.")
    kinds = np.select([np.isnan(low), np.isnan(high), low == high], [LEFT, RIGHT, NONE], INTERVAL)
    return np.where(np.isnan(low), high, low), kinds


def unbounded(frame: Frame, tree: Tree) -> Array:
    """As `frame.numbers`, but a column may be infinite."""
    if isinstance(tree, Name) and tree.text in frame.columns:
        return frame.columns[tree.text].numbers()
    return frame.numbers(tree)
