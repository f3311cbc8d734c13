"""Contrasts, as weights on the means at a predictor's values."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tractable.effects.estimands import label_of
from tractable.errors import InputError, suggestion
from tractable.expressions import Array
from tractable.graph import listing


class Scale(NamedTuple):
    """Means are compared after `link`, and `inverse` gives the result."""

    noun: str
    sign: str
    link: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    rule: str = ""


SCALES = {
    "difference": Scale("difference", "-", np.asarray, np.asarray),
    "ratio": Scale("ratio", "/", np.log, np.exp, "above 0"),
    "odds_ratio": Scale("odds ratio", "/", special.logit, np.exp, "between 0 and 1"),
}
_PAIRS: dict[str, Callable[[range], Any]] = {
    "reference": lambda places: ((0, place) for place in places[1:]),
    "pairs": lambda places: itertools.combinations(places, 2),
    "consecutive": itertools.pairwise,
}


def contrasts_of(name: str, levels: list[str], compare: Any, sign: str) -> dict[str, Array]:
    """For each contrast's label, a weight for each level."""
    if len(levels) < 2:
        raise InputError(f"A contrast needs two values of {name}, but has only {levels[0]}.")
    if isinstance(compare, str) and compare in _PAIRS:
        pairs, places = _PAIRS[compare](range(len(levels))), np.arange(len(levels))
        return {f"{levels[b]} {sign} {levels[a]}": (places == b) * 1.0 - (places == a) for a, b in pairs}
    if not (isinstance(compare, Mapping) and compare):
        raise InputError(
            f"compare is {compare!r}, but must be 'reference', 'pairs', 'consecutive', or weights by level, "
            f"such as {{{levels[1]!r}: 1, {levels[0]!r}: -1}}."
        )
    if all(isinstance(weights, Mapping) for weights in compare.values()):
        return {str(label): _weights(name, levels, weights) for label, weights in compare.items()}
    weights = _weights(name, levels, compare)
    return {" ".join(f"{w:+g} {level}" for w, level in zip(weights, levels) if w): weights}


def _weights(name: str, levels: list[str], given: Mapping[Any, Any]) -> Array:
    weights = np.zeros(len(levels))
    for level, weight in given.items():
        label = label_of(level)
        if label not in levels:
            hint = suggestion(label, levels) or f" Its levels are {listing(levels)}."
            raise InputError(f"compare names '{label}', which is not a level of {name}.{hint}")
        if not (isinstance(weight, numbers.Real) and np.isfinite(float(weight))):
            raise InputError(f"compare gives '{label}' the weight {weight!r}, but it must be a number.")
        weights[levels.index(label)] = weight
    if not weights.any():
        raise InputError("The weights in compare are all zero.")
    return weights
