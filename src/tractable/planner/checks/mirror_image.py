"""Looks for a mirror image of the posterior, as a factor and its loadings have, that the draws miss.

No diagnostic of the draws can show it, but the density at their reflections does.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tractable.graph import Values, evenly_spaced, listing, names
from tractable.methods import Finding
from tractable.planner.analysis import Analysis
from tractable.planner.plan import Attempt, Run
from tractable.reductions import Reparameterisation
from tractable.reductions.reparameterisations.reflection import fold_reflection
from tractable.thresholds import MOST_FOLDS

_STARTS = 256


@dataclass(frozen=True)
class MirrorImage(Finding):
    fold: Reparameterisation
    folded_draws: Values


def check(run: Run) -> Iterator[MirrorImage]:
    if step := fold_reflection(run.plan.analysis.observed.sites, run.values, run.is_sound):
        some = step.carried_over({symbol: evenly_spaced(x, _STARTS) for symbol, x in run.values.items()})
        text = f"the draws miss a second mode, with the signs of {listing(names(step.removed))} reversed"
        yield MirrorImage(text, step, some)


def fold(attempt: Attempt, finding: MirrorImage) -> Analysis | None:
    analysis = attempt.plan.analysis
    if len(analysis.folds) == MOST_FOLDS or not analysis.exclusions.allowed(finding.fold):
        return None
    return replace(analysis, folds=(*analysis.folds, finding.fold), folded_draws=finding.folded_draws)
