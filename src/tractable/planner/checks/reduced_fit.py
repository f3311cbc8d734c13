"""Holds the draws of a named method against a short fit of the reduced model.

Among hundreds of effects no search finds modes, and every chain can settle in the same light one. With the
effects integrated out or transported, few variables are left, and their modes can be found and weighed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tractable.errors import UnreliableError
from tractable.graph import Values, evenly_spaced
from tractable.methods import HMC, Finding, Goal, Grid, Importance
from tractable.planner.analysis import Analysis
from tractable.planner.plan import Run, findings_among
from tractable.planner.routes import first_plan
from tractable.reductions import prune
from tractable.thresholds import MISSED_MASS

_ESS, _DRAWS, _MOST_COMPARED = 100, 400, 4000


class MissedByName(Finding):
    """The user's own choice of method or variables misses a mode that the automatic one finds."""


def check(run: Run) -> Iterator[MissedByName]:
    analysis, target = run.plan.analysis, run.plan.target
    is_automatic = analysis.problem.method is None and analysis.problem.keep is None
    if is_automatic or not run.is_sound or target.is_searched or target.is_log_concave:
        return
    others = _short_fit(replace(analysis, problem=replace(analysis.problem, method=None, keep=None)), run.rng)
    for site in analysis.problem.model.sites:
        if site.is_latent and site.variable in others and not site.distribution.support.discrete:
            x, other = evenly_spaced(run.values[site.variable], _MOST_COMPARED), others[site.variable]
            beyond = ((other < x.min(0) - x.std(0)) | (other > x.max(0) + x.std(0))).mean(0)
            if beyond.max() > 1.5 * MISSED_MASS:  # the short fit is itself noisy
                yield MissedByName(
                    f"the draws miss a mode of {site.element(int(beyond.argmax()))}, where the reduced model "
                    f'has {beyond.max():.0%} of its mass. Use method="auto"'
                )
                return


def _short_fit(analysis: Analysis, rng: np.random.Generator) -> Values:
    """Draws by the first automatic route; none if that fails, or is no better placed to find modes."""
    with contextlib.suppress(UnreliableError, np.linalg.LinAlgError):
        if (plan := first_plan(analysis)) is None:
            return {}
        is_transported = isinstance(plan.method, HMC) and plan.target.approximation is not None
        if is_transported or isinstance(plan.method, Grid | Importance):
            answer = plan.method.run(plan.target, Goal(_ESS, _DRAWS, plan.work_budget), rng)
            if not findings_among(answer.checks):
                values: Values = plan.target.coordinates.constrain(answer.points)
                plan.model.draw_back(values, len(answer.points), rng)
                return {x: values[x] for x in prune(analysis.problem.model.sites).variables}
    return {}
