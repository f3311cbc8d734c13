"""Crude estimates, by plug-in values, least squares and moments (Bayesian Data Analysis, section 10.5).

They start the search for modes, and give a reader something simple to hold the answer against.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from tractable.expressions import Array
from tractable.graph import Model, Values
from tractable.planner.crude.matching import Matcher


def crude_estimates(model: Model) -> list[tuple[str, Array, str]]:
    """For some quantities: the name, an estimate that is NaN where unknown, and what completes "by ..."."""
    matcher = Matcher(model.sites)
    with np.errstate(all="ignore"):
        for site in reversed(model.sites):  # from the data up
            with contextlib.suppress(Exception):  # no fit may fail for want of a crude estimate
                matcher.match(site)
    found = {
        name: (guess.value, guess.phrase)
        for name in model.shown
        if (guess := matcher.known.get(model.quantities[name].node))
    }
    for site in model.sites:  # an array in pieces is known piece by piece
        if site.places is not None and site.is_latent and (guess := matcher.known.get(site.value)):
            whole = found[site.name][0].copy() if site.name in found else np.full(site.naming.shape, np.nan)
            whole.flat[site.places] = guess.value
            found[site.name] = whole, guess.phrase
    return [
        (name, np.where(np.isfinite(value), value, np.nan), phrase)
        for name, (value, phrase) in found.items()
        if np.isfinite(value).any()
    ]


def as_values(model: Model, estimates: Sequence[tuple[str, Array, str]]) -> Values:
    """The estimates of variables, as one point."""
    by_name = {name: value for name, value, _ in estimates}
    values: Values = {}
    for site in model.sites:
        if site.variable is not None and site.is_latent and (whole := by_name.get(site.name)) is not None:
            part = whole if site.places is None else whole.ravel()[site.places]
            values[site.variable] = np.reshape(part, (1, *site.variable.shape))
    return values
