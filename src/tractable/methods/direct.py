"""Closed form: when every variable has been integrated out, only its own draws remain."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tractable.graph import listing
from tractable.methods.base import Answer, Estimate, Goal, Method
from tractable.methods.findings import MethodFailedError
from tractable.methods.target import Target


@dataclass(frozen=True)
class Direct(Method):
    """Draws each variable from its marginal or conditional posterior, where conjugacy gives those."""

    name = "direct"

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        if target.dimension:
            left = dict.fromkeys(site.name for site in target.coordinates.sites.values())
            raise MethodFailedError(f"there is no closed form for {listing(list(left))}")
        points = np.empty((goal.draws, 0))
        log_evidence = float(target.log_density(points[:1])[0])
        if log_evidence == -np.inf:
            raise MethodFailedError("the data have no finite, positive probability under the model")
        return Answer("closed form", points, evidence=lambda: Estimate(log_evidence, 0.0))
