"""What a failed route may show: that the model has no posterior, or that a reduction lost all its digits."""

from __future__ import annotations

import numpy as np

from tractable import runtime
from tractable.graph import Model, Values
from tractable.methods import Target
from tractable.planner.refusals import refuse_exact_fit, refuse_impossible
from tractable.planner.routes import Router
from tractable.reductions import Plan
from tractable.reductions.discrete import sum_discrete

_MOST_DIAGNOSES = 4
_MOST_PROFILED = 60  # dimensions
_POINTS = 64


class Diagnosis:
    def __init__(self, model: Model, written: Plan, router: Router) -> None:
        self._model, self._written, self._router = model, written, router
        self._failures = 0

    def after_failure(self, plan: Plan, draws: Values | None) -> None:
        """Raises InputError if there is no posterior. `draws` are the latest, if any route has made some."""
        self._failures += 1
        if self._failures == 1:
            self._examine_density(plan)
        if self._failures > (_MOST_DIAGNOSES if draws else 1) or (target := self._continuous) is None:
            return
        if draws:
            rows = np.arange(_POINTS) * len(next(iter(draws.values()))) // _POINTS
            starts = target.points_of({symbol: x[rows] for symbol, x in draws.items()}, _POINTS)
        else:
            starts = target.scattered(_POINTS, np.random.default_rng(0))
        refuse_exact_fit(target, starts)

    def _examine_density(self, plan: Plan) -> None:
        target, rng = self._router.target(plan), np.random.default_rng(0)
        points = target.scattered(_POINTS, rng) if target.dimension else np.empty((1, 0))
        if np.isfinite(heights := target.raw_log_density(points)).any():
            return
        self._model.audit(None)
        refuse_impossible(self._router.target(self._written), rng)
        if plan.is_rewritten and np.isnan(heights).all():
            self._router.distrusted.add(plan.steps[-1])

    @runtime.cached_property
    def _continuous(self) -> Target | None:
        """The model with only its discrete variables summed out, if it is small enough to be searched."""
        sites = [site for site in self._written.sites if not site.distribution.support.discrete]
        if all(site.is_latent for site in sites):  # the probability of a count cannot grow without limit
            return None
        if not 1 < sum(site.variable.size for site in sites if site.variable is not None) <= _MOST_PROFILED:
            return None
        target = self._router.target(self._written.reduced([sum_discrete]))
        return None if target.coordinates.is_discrete.any() else target
