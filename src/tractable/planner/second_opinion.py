"""Holds the draws of a named method against a short fit of the reduced model.

Among hundreds of effects no search finds modes, and every chain can settle in the same light one. With the
effects integrated out or transported, few variables are left, and their modes can be found and weighed.
"""

from __future__ import annotations

import contextlib

import numpy as np

from tractable.errors import UnreliableError
from tractable.graph import Values, evenly_spaced
from tractable.methods import HMC, Check, Goal, Grid, Importance
from tractable.methods.search import MOST_SCANNED
from tractable.planner.routes import Router
from tractable.reductions import Plan

_ESS, _DRAWS, _MOST_COMPARED = 100, 400, 4000
_MOST_BEYOND = 0.03  # of the mass


def missed_by_name(
    written: Plan, followed: Plan, draws: Values, router: Router, rng: np.random.Generator
) -> list[Check]:
    """There is a check only where it fails."""
    target = router.target(followed)
    is_searched = target.dimension <= MOST_SCANNED and not target.coordinates.is_discrete.any()
    if is_searched or target.is_log_concave:
        return []
    others = _short_fit(written, router, rng)
    for site in written.sites:
        if site.is_latent and site.variable in others and not site.distribution.support.discrete:
            x, other = evenly_spaced(draws[site.variable], _MOST_COMPARED), others[site.variable]
            beyond = ((other < x.min(0) - x.std(0)) | (other > x.max(0) + x.std(0))).mean(0)
            if beyond.max() > _MOST_BEYOND:
                text = (
                    f"the draws miss a mode of {site.element(int(beyond.argmax()))}, where the reduced model "
                    f'has {beyond.max():.0%} of its mass. Use method="auto"'
                )
                return [Check(False, text)]
    return []


def _short_fit(written: Plan, router: Router, rng: np.random.Generator) -> Values:
    """Draws by the first automatic route; none if that fails, or is no better placed to find modes."""
    with contextlib.suppress(UnreliableError, np.linalg.LinAlgError):
        plan, method, patience = next(router.automatic(written))
        target = router.target(plan)
        if isinstance(method, Grid | Importance) or (isinstance(method, HMC) and target.guide is not None):
            answer = method.run(target, Goal(_ESS, _DRAWS, patience), rng)
            if all(check.passed for check in answer.checks):
                values: Values = target.coordinates.constrain(answer.points)
                plan.draw_back(values, len(answer.points), rng)
                return values
    return {}
