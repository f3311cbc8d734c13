"""Checks that the basis of each Gaussian process suffices, and builds the model again with one that does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tractable.frontends.formula import truncation
from tractable.frontends.source import build_with_inputs
from tractable.methods import Check, Finding
from tractable.planner.analysis import Analysis
from tractable.planner.plan import Attempt, Run


@dataclass(frozen=True)
class SmallBasis(Finding):
    verdict: truncation.Verdict


def check(run: Run) -> Iterator[Check]:
    model = run.plan.analysis.problem.model
    for truncated in model.truncations if run.is_sound else ():
        verdict = truncated.verdict(model, run.values, len(run.answer.points))
        yield Check(verdict.text) if verdict.suffices else SmallBasis(verdict.text, verdict)


def enlarge(attempt: Attempt, _: SmallBasis) -> Analysis:
    """All bases at once. If none can serve, no other route would do better, so this ends the fit."""
    verdicts = [finding.verdict for finding in attempt.findings if isinstance(finding, SmallBasis)]
    problem, fitted = attempt.plan.analysis.problem, attempt.fitted
    assert fitted is not None
    model = build_with_inputs(truncation.improved(problem.model, verdicts, fitted), problem.model.data)
    start = {
        symbol.name: float(np.median(draws)) for symbol, draws in fitted.values.items() if not symbol.shape
    }
    for verdict in verdicts:
        start |= verdict.start
    return Analysis(replace(problem, model=replace(model, notes=problem.model.notes), start=start))
