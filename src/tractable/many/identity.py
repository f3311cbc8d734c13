"""What two runs must share for their results to be mixed."""

from __future__ import annotations

import contextlib
import math
import re
from typing import Any

import numpy as np

from tractable import expressions as ex
from tractable.fitting.building import build
from tractable.graph import Coordinates
from tractable.many.groups import Groups
from tractable.many.job import Job
from tractable.results.storage.sources import describe
from tractable.runtime import numerical

_POINTS = 3
_IMPLIED = {"tricks", "release"}  # the values show what they change


def identify(job: Job, groups: Groups) -> dict[str, Any]:
    """As JSON can hold it. The keys complete the sentence "The folder holds results for ..."."""
    options = job.options | {"seed": job.seed, "prob": job.prob, "evidence": job.evidence}
    options["method"] = re.sub(r" at 0x\w+", "", repr(options["method"]))
    return {
        "another grouping": groups.by,
        "other data": groups.digest(),
        "another model": _behaviour(job, groups),
        **{f"another value of {name}": value for name, value in options.items()},
    }


@numerical
def _behaviour(job: Job, groups: Groups) -> Any:
    """The statement, and its values at fixed points, which also tell if a helper or a global has changed."""
    for label in groups.in_fixed_order():
        with contextlib.suppress(Exception):  # the group's own fit reports it
            model = build(job.model, groups[label].data)
            coordinates = Coordinates(model.sites)
            points = np.sin(np.arange(1.0, 1 + _POINTS * coordinates.free.size)).reshape(_POINTS, -1)
            values = coordinates.constrain(points * np.logspace(-4, 0, _POINTS)[:, None])
            nodes = [site.guarded_log_density for site in model.sites]
            nodes += [model.quantity(name).node for name in model.shown]
            totals = [
                float(x[np.isfinite(x)].sum()) for xs in ex.evaluate(nodes, values, _POINTS) for x in xs
            ]
            statement = describe(model, values, _POINTS)
            return [{key: statement[key] for key in statement.keys() - _IMPLIED}, model.shown, totals]
    return None


def agree(ours: Any, theirs: Any) -> bool:
    """Equal, but for the rounding in which machines differ."""
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-12)
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return agree(sorted(ours.items()), sorted(theirs.items()))
    if isinstance(ours, list | tuple) and isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    return bool(ours == theirs)
