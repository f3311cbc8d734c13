"""Looks for another mode in a coefficient of a curve, in a model that is too large for a search.

The coefficient is scanned with all else held at a draw. The odds of the part that no draw reaches then
average to that part's share of the whole posterior, though most draws understate it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tractable.expressions import Array
from tractable.graph import evenly_spaced
from tractable.methods import Finding
from tractable.methods.chains.jumps import is_curved
from tractable.methods.scanning import scan
from tractable.planner.plan import Attempt, Plan, Run
from tractable.thresholds import DOMINANT_ODDS, MISSED_MASS

_SMALL, _MOST_AXES = 4, 12  # elements of a variable, and coordinates in all
_LINES, _NODES = 8, 1024
_SUSPECT, _MISSED, _DOMINANT = np.log([1e-4, MISSED_MASS, DOMINANT_ODDS])  # odds


@dataclass(frozen=True)
class OtherMode(Finding):
    points: Array
    """Draws, moved to the highest place that none had reached."""
    is_dominant: bool
    """Whether the mode of the draws is negligible beside it."""


def start_there(attempt: Attempt, finding: OtherMode) -> Plan | None:
    target = attempt.plan.target.knowing(starts=finding.points)
    return replace(attempt.plan, target=target) if finding.is_dominant else None


def check(run: Run) -> Iterator[OtherMode]:
    target, draws, rng = run.plan.target, run.answer.points, run.rng
    if (
        not run.answer.chains
        or target.is_searched
        or target.approximation is not None
        or target.is_log_concave
    ):
        return
    space, sites = target.coordinates, run.plan.analysis.observed.sites
    is_coefficient = [
        x.size <= _SMALL and any(is_curved(site, [x]) for site in sites if x in site.parents)
        for x in space.sites
    ]
    for axis in np.flatnonzero(np.repeat(is_coefficient, space.sizes) & ~space.is_discrete)[:_MOST_AXES]:
        x = draws[:, axis]
        # Quantiles fill the gaps between scattered points, in which a narrow mode could hide.
        mesh = np.quantile(target.scattered(_NODES // 4, rng)[:, axis], np.linspace(0, 1, _NODES))
        nodes = np.append(mesh, evenly_spaced(x, 16))
        points, odds = np.array(evenly_spaced(draws, _LINES)), list[float]()
        for point in points:
            line = scan(target, axis, point[None], nodes, resolves_peaks=True)
            masses = line.log_densities[0] + np.log(np.gradient(line.nodes))
            is_far = (line.nodes < x.min() - x.std()) | (line.nodes > x.max() + x.std())
            odds.append(np.logaddexp.reduce(masses[is_far]) - np.logaddexp.reduce(masses[~is_far]))
            if not odds[0] > _SUSPECT:
                break
            point[axis] = line.nodes[np.where(is_far, line.log_densities[0], -np.inf).argmax()]
        if np.median(odds) > _MISSED:
            text = f"the chains miss another mode of {target.labels[axis]}"
            yield OtherMode(text, points, bool(np.median(odds) > _DOMINANT))
            return
