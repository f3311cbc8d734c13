"""Holds an answer against what the search for modes has found, whichever method gave it."""

from __future__ import annotations

import numpy as np
from scipy import special

from tractable.methods import SMC, Answer, Check, Grid, Method, MethodFailedError, Target
from tractable.methods.chains.jumps import jumps_in
from tractable.methods.chains.running import heavy_modes
from tractable.methods.search import MOST_SCANNED, Search

_MOST_LEFT_OUT = 0.005  # of the mass


class TooManyPeaksError(MethodFailedError):
    """A scan had to stop with too much of the prior left out."""


def _search(target: Target) -> Search:
    """A guide takes the place of a search."""
    return target.search if 0 < target.dimension <= MOST_SCANNED and target.guide is None else Search([])


def refuse_unresolved(target: Target) -> None:
    if (scan := _search(target).unresolved) is None:
        return
    name = target.labels[scan.axis]
    raise TooManyPeaksError(
        f"The density has more peaks in {name} than {len(scan.nodes):,} points can resolve. The highest may "
        f"lie in the {scan.unresolved:.0%} of its prior that was not searched. Give {name} a narrower prior."
    )


def missed_peaks(target: Target, method: Method, answer: Answer) -> list[Check]:
    """Most methods reach only the peaks that are listed. There is a check only where it fails."""
    search = _search(target)
    if not search.scans or isinstance(method, Grid | SMC):
        return []
    owners = np.repeat([variable.name for variable in target.coordinates.sites], target.coordinates.sizes)
    factors = jumps_in(target.sites) if answer.details.get("jumps") else ()
    jumped = {effect.name for jumps in factors for effect in jumps.axes}
    axes = [scan.axis for scan in search.scans if owners[scan.axis] not in jumped]
    shares = special.softmax([mode.log_mass for mode in search.modes])
    left_out = shares[len(heavy_modes(target)) :].sum() if answer.chains else 0.0
    if not axes or (search.is_complete and left_out <= _MOST_LEFT_OUT):
        return []
    name = target.labels[axes[0]]
    return [Check(False, f'{name} has more modes than the draws can reach. Use method="auto" or "smc"')]
