"""The calls that make a factor: `factor`, `relevel`, `cut`, and `ifelse` on words."""

from __future__ import annotations

import functools
import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tractable.data import collation
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.frontends.formula import intervals
from tractable.frontends.formula.tree import Call, Tree, columns, is_call, spell
from tractable.frontends.formula.vocabulary import FACTORS, ORDERED
from tractable.graph import listing

if TYPE_CHECKING:
    from tractable.frontends.formula.frame import Frame

_SIGNATURES = {
    # Those that need no name, and the others.
    **dict.fromkeys(["factor", "as.factor"], (["x"], ["levels", "ref", "contrasts", "ordered"])),
    **dict.fromkeys(ORDERED, (["x", "levels"], [])),
    "C": (["x", "contrasts"], ["levels", "ref"]),
    "relevel": (["x", "ref"], []),
    "cut": (["x", "breaks", "labels"], ["right", "include.lowest", "ordered_result"]),
    "ifelse": (["test", "yes", "no"], []),
}
_REQUIRED = {"relevel": 2, "cut": 2, "ifelse": 3}


class Factor(NamedTuple):
    levels: list[str]
    codes: Array
    """Each row's place among the levels; -1 where it is missing."""
    is_ordered: bool = False


composed = functools.partial(unicodedata.normalize, "NFC")


def arguments(call: Call) -> dict[str, Tree]:
    positional, named = _SIGNATURES[call.function]
    options = {"contrasts" if name == "contr" else name: tree for name, tree in call.options}
    given = dict(zip((name for name in positional if name not in options), call.arguments)) | options
    is_complete = all(name in given for name in positional[: _REQUIRED.get(call.function, 1)])
    is_known = given.keys() <= {*positional, *named} and len(given) == len(call.arguments) + len(call.options)
    if not (is_complete and is_known and call.arguments):
        others = listing([f"{name}=" for name in (*positional[1:], *named)])
        raise InputError(f"{spell(call)}: {call.function}() takes a column and the options {others}.")
    return given


def labels(tree: Tree) -> list[str]:
    listed = tree.arguments if is_call(tree, "c") else [tree]
    return list(dict.fromkeys(composed(item if isinstance(item, str) else spell(item)) for item in listed))


def calls_in(*trees: Tree) -> Iterator[Call]:
    """Those whose levels, or first level, follow from the rows."""
    for call in (tree for tree in trees if isinstance(tree, Call)):
        has_words = call.function == "ifelse" and any(isinstance(side, str) for side in call.arguments)
        yield from [call] if has_words or call.function in (*FACTORS, "cut") else calls_in(*call.arguments)


def has_sum_contrasts(tree: Tree) -> bool:
    """Whether the effects of its levels add up to zero, in place of the first being zero."""
    if not is_call(tree, *FACTORS) or "contrasts" not in (given := arguments(tree)):
        return False
    kind = "".join(labels(given["contrasts"])).lower().removeprefix("contr.")
    if kind not in ("sum", "treatment"):
        raise InputError(f"{spell(tree)}: {kind} contrasts are not supported. There are sum and treatment.")
    return kind == "sum"


def reference(tree: Tree, codes: Array) -> int:
    """The level that gets no column, among those of these rows."""
    return int(codes.max() if has_sum_contrasts(tree) else codes.min())


def made_by(frame: Frame, call: Call) -> Factor:
    given = arguments(call)
    if call.function == "cut":
        return _cut(frame, call, given)
    if call.function == "ifelse":
        return _chosen(frame, call, given)
    found, known = frame.categories(given["x"]), frame.encoding.levels.get(spell(call))
    levels = labels(given["levels"]) if "levels" in given else found.levels
    if "ref" in given and known is None:  # later rows need not have that level
        levels = list(dict.fromkeys([*_moved_first(call, given["ref"], levels), *levels]))
    is_ordered = given.get("ordered", found.is_ordered or "levels" in given or call.function in ORDERED)
    return frame.recoded(call, found, levels)._replace(is_ordered=bool(frame.constant(is_ordered)))


def _moved_first(call: Call, given: Tree, levels: list[str]) -> list[str]:
    if call.function == "relevel" and isinstance(given, float):
        if given not in range(1, len(levels) + 1):
            raise InputError(
                f"{spell(call)}: a number is a level's position, from 1 to {len(levels)}. "
                f"For the level {spell(given)}, write '{spell(given)}'."
            )
        return [levels[int(given) - 1]]
    for label in (label for label in labels(given) if label not in levels):
        raise InputError(f"{spell(call)}: there is no such level.{suggestion(label, levels)}")
    return labels(given)


def _cut(frame: Frame, call: Call, given: dict[str, Tree]) -> Factor:
    x, learnt = frame.numbers(given["x"]), frame.encoding.transforms
    try:
        right, lowest, is_ordered = (
            bool(frame.constant(given.get(name, name == "right"))) for name in _SIGNATURES["cut"][1]
        )
        if np.size(breaks := frame.constant(given["breaks"])) > 1:
            edges = intervals.edges(x, breaks)
        elif (edges := learnt.get(spell(call), {}).get("edges", [])) == []:
            rows = frame.everywhere(columns(call)).numbers(given["x"])
            edges = learnt.setdefault(spell(call), {"edges": intervals.edges(rows[rows == rows], breaks)})[
                "edges"
            ]
        levels = labels(given["labels"]) if "labels" in given else intervals.labels(edges, right, lowest)
        if len(levels) != len(edges) - 1:
            raise InputError(f"labels must name each of its {len(edges) - 1} intervals, and differ.")
    except InputError as error:
        raise InputError(f"{spell(call)}: {error}") from None
    codes = intervals.places(x, edges, right, lowest)
    advice = "Widen its breaks" + ", or give include.lowest=TRUE" * bool(
        (x == edges[right - 1]).any() > lowest
    )
    frame.require(
        given["x"], x, (codes >= 0) | np.isnan(x), f"{spell(call)} has no interval there. {advice}."
    )
    return Factor(levels, codes, is_ordered)


def _chosen(frame: Frame, call: Call, given: dict[str, Tree]) -> Factor:
    test, sides = frame.numbers(given["test"]), []
    for tree in given["yes"], given["no"]:
        is_one = isinstance(tree, str)
        sides.append(Factor(labels(tree), np.zeros(frame.size, int)) if is_one else frame.categories(tree))
    words = np.array([*sides[0].levels, None, *sides[1].levels, None])
    yes, no = (side.codes % (len(side.levels) + 1) for side in sides)
    places = np.where(np.isnan(test), len(words) - 1, np.where(test, yes, no + len(sides[0].levels) + 1))
    levels = collation.sort({word for word in words[np.unique(places)] if word is not None})
    codes = {level: code for code, level in enumerate(levels)}
    return Factor(levels, np.array([codes.get(word, -1) for word in words])[places])
