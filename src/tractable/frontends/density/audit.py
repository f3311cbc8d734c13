"""Whether a fault that might have been an artefact of far probing lies where the posterior has mass."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tractable.expressions import Array, Symbol
from tractable.frontends.density.calls import BlackBox

_REACH = 0.4  # in interquartile ranges: about half a standard deviation
_ORDINARY = 5.0  # scales; no overflow excuses a fault this near the start


def audit(box: BlackBox, draws: Mapping[Symbol, Array] | None) -> None:
    """Step from the nearest draw towards each fault, and raise if the function fails already there.

    Draws never land on a fault, so one that matters shows as a hole or a cliff just beside them.
    """
    if not box.suspects:
        return
    space = box.space
    faults = space.unconstrained(np.array(box.suspects))[0]
    if draws is None:
        anchors, reach = space.centre[None], _ORDINARY * space.scales
    else:
        anchors, _ = space.unconstrained(np.hstack([draws[x].reshape(-1, x.size) for x in space.symbols]))
        anchors = anchors[np.isfinite(anchors).all(1)]
        reach = _REACH * np.maximum(np.ptp(np.quantile(anchors, [0.25, 0.75], axis=0), axis=0), 1e-300)
    with np.errstate(all="ignore"):
        nearest = anchors[[np.square((anchors - fault) / reach).sum(1).argmin() for fault in faults]]
    for point in space.constrain(nearest + np.clip(faults - nearest, -reach, reach)):
        if fault := box.examine(point).fault:
            raise fault
    if draws is not None:
        box.suspects.clear()
