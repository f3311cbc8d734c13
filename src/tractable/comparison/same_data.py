"""Whether models describe the same observations, whatever their front ends call them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tractable.checking.observations import Observations, observations
from tractable.expressions import Array
from tractable.frontends.bugs import BugsModel
from tractable.frontends.bugs.dummies import Argument
from tractable.frontends.bugs.tricks import has_dummy_values
from tractable.graph import LogTerm, Model, listing
from tractable.results import FittedModel

_ADVICE = "Only models of the same observations can be compared."
_TERMS: dict[str, Callable[[Observations], Array]] = {
    "weight": lambda part: part.weights,
    "number of trials": lambda part: part.trials,
    "lower limit": lambda part: part.lower,
    "upper limit": lambda part: part.upper,
}
"""What else the data say of each value; NaN where it is not known."""


def difference_in_data(fits: Mapping[str, FittedModel], names: Sequence[str]) -> str:
    """The first difference, in words; empty if there is none. A bare term shows no data to compare."""
    parts = {name: observations(post.model, names) for name, post in fits.items()}
    if empty := [name for name, its in parts.items() if not its]:
        return f"Nothing is observed in {listing(empty)}. {_ADVICE}"
    data = {name: _recorded(its) for name, its in parts.items() if not any(part.is_term for part in its)}
    for (first, (ours, our_order)), (second, (theirs, their_order)) in zip(data.items(), [*data.items()][1:]):
        if len(ours) != len(theirs):
            return f"{first} has {len(ours):,} observed values, but {second} has {len(theirs):,}. {_ADVICE}"
        if (unequal := np.flatnonzero(~np.isclose(ours, theirs, rtol=1e-9, atol=0))).size:
            place = unequal[0]
            return (
                f"{_label(parts[first], our_order[place])} is {ours[place]:.10g} in {first}, but "
                f"{_label(parts[second], their_order[place])} is {theirs[place]:.10g} in {second}. {_ADVICE} "
                "In place of a transformed response, change its distribution: LogNormal for a Normal log."
            )
        for term in _TERMS:
            one, other = _term(parts[first], term)[our_order], _term(parts[second], term)[their_order]
            differs = ~(np.isclose(one, other, rtol=1e-9, atol=0) | np.isnan(one) | np.isnan(other))
            for place in np.flatnonzero(differs)[:1]:
                cause = "They are censored differently. " * term.endswith("limit")
                return (
                    f"The {term} of {_label(parts[first], our_order[place])} is {one[place]:.10g} "
                    f"in {first}, but {other[place]:.10g} in {second}. {cause}{_ADVICE}"
                )
    return ""


def _recorded(parts: Sequence[Observations]) -> tuple[Array, Array]:
    """The known values by name and place, and where each lies among the elements of all parts."""
    values = np.concatenate([part.recorded.ravel() for part in parts])
    names = np.repeat([part.variable.name for part in parts], [part.places.size for part in parts])
    order = np.lexsort((np.concatenate([part.places.ravel() for part in parts]), names))
    order = order[~np.isnan(values[order])]
    return values[order], order


def in_order(parts: Sequence[Observations], arrays: Sequence[Array]) -> Array:
    """From an array for each part to an entry for each known value, in an order that all models share."""
    return np.concatenate([array.ravel() for array in arrays])[_recorded(parts)[1]]


def _term(parts: Sequence[Observations], term: str) -> Array:
    return np.concatenate([_TERMS[term](part).ravel() for part in parts])


def _label(parts: Sequence[Observations], element: int) -> str:
    for part in parts:
        if element < part.places.size:
            break
        element -= part.places.size
    return part.variable.naming.element(part.places.flat[element])


def difference_in_constants(fits: Mapping[str, FittedModel], names: Sequence[str] | None) -> str:
    """The constant of a zeros or ones trick is arbitrary, and must not decide. None stands for all sites."""
    totals = {name: _trick_constant(post.model, names) for name, post in fits.items()}
    for (first, ours), (second, theirs) in itertools.pairwise(totals.items()):
        if not math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9):
            return (
                f"The constant of a zeros or ones trick takes {ours:,.6g} from the log density of {first}, "
                f"but {theirs:,.6g} from that of {second}, and would decide the comparison. Give the models "
                "the same constant, or none."
            )
    return ""


def _trick_constant(model: Model, names: Sequence[str] | None) -> float:
    if not isinstance(model.source, BugsModel):
        return 0.0
    sites = model.sites if names is None else [part.site for part in observations(model, names)]
    script = model.source.readings[0][0]
    return sum(
        site.value.size * Argument(script, model.quantities, site.name).padding(model.data)
        for site in sites
        if has_dummy_values(site) or isinstance(site.distribution, LogTerm)
    )


def cautions(fits: Mapping[str, FittedModel], names: Sequence[str]) -> list[str]:
    """What leaves a comparison in doubt without ruling it out."""
    parts = {name: observations(post.model, names) for name, post in fits.items()}
    if opaque := [name for name, its in parts.items() if any(part.is_term for part in its)]:
        return [
            f"The likelihood of {listing(opaque)} is a bare term of the density: "
            "see for yourself that it has the same data, and keeps every constant."
        ]
    return []
