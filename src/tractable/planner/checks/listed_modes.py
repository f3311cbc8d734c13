"""Holds an answer against what the search for modes has found, whichever method gave it.

Weights and chains stay near the modes from which they start, and no diagnostic of theirs shows the others.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special

from tractable.errors import UnreliableError
from tractable.methods import SMC, Finding, Grid, Target
from tractable.methods.chains.running import heavy_modes
from tractable.planner.plan import Run
from tractable.thresholds import MISSED_MASS


class UnlistedModes(Finding):
    """Most methods reach only the modes that the search has listed, and there are more."""


def refuse_unresolved(target: Target) -> None:
    """No route could do better, so this ends the fit."""
    if not target.is_searched or (scan := target.search.unresolved) is None:
        return
    name = target.labels[scan.axis]
    raise UnreliableError(
        f"The density has more peaks in {name} than {len(scan.nodes):,} points can resolve. The highest may "
        f"lie in the {scan.unresolved:.0%} of its prior that was not searched. Give {name} a narrower prior."
    )


def check(run: Run) -> Iterator[UnlistedModes]:
    target = run.plan.target
    if not (target.is_searched and target.search.scans) or isinstance(run.plan.method, Grid | SMC):
        return
    owners = np.repeat([variable.name for variable in target.coordinates.sites], target.coordinates.sizes)
    axes = [scan.axis for scan in target.search.scans if owners[scan.axis] not in run.answer.jumped]
    shares = special.softmax([mode.log_mass for mode in target.modes])
    left_out = shares[len(heavy_modes(target)) :].sum() if run.answer.chains else 0.0
    if axes and not (target.search.is_complete and left_out <= MISSED_MASS / 4):
        name = target.labels[axes[0]]
        yield UnlistedModes(f'{name} has more modes than the draws can reach. Use method="auto" or "smc"')
