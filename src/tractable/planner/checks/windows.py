"""A sum over a window of counts is right only if the mass lies well inside it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tractable.methods import Check, Finding
from tractable.planner.analysis import Analysis
from tractable.planner.plan import Attempt, Run
from tractable.reductions.discrete.windows import Windows


class SumCutShort(Finding):
    """Draws of a count came near an end of the window over which it was summed."""


def check(run: Run) -> Iterator[Check]:
    ranges = {x: ends for step in run.plan.model.marginalisations for x, ends in step.safe_ranges.items()}
    for count, (low, high) in ranges.items():
        if ((run.values[count] < low) | (run.values[count] > high)).any():
            yield SumCutShort(f"the sum over {count.name} was cut too short")
            return


def widen(attempt: Attempt, finding: SumCutShort) -> Analysis | None:
    """New windows lie around the draws, with three times the room."""
    if attempt.fitted is None:
        return None
    analysis = attempt.plan.analysis
    return replace(
        analysis, windows=Windows(draws=attempt.fitted.values, widening=3 * analysis.windows.widening)
    )
