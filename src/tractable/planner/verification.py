"""Checks that an answer owes nothing to a wrong rewrite, or to rounding."""

from __future__ import annotations

import contextlib

import numpy as np

from tractable.expressions import Array
from tractable.graph import Values
from tractable.methods import Answer, Check, Target
from tractable.planner.precision import rounding_error, too_noisy
from tractable.reductions import Plan, WrongReductionError
from tractable.reductions.plan import VERIFIED_POINTS

_SECOND_OPINION = 64  # draws, among which some should be clear of rounding
_WALL_PROBES, _TIE_PROBES = 24, 200


def verified(plan: Plan, target: Target, answer: Answer, values: Values) -> tuple[list[Check], float]:
    """The checks, and how far the log density is from that of the model as written.

    Raises WrongReductionError if the reduced model is not the one that was written.
    """
    checks, gap = [], 0.0
    if plan.is_rewritten or target.collapsed:
        gap = max(_largest_gap(plan, target, answer.points, values), 1e-15)
        checks.append(
            Check(True, f"the reduced model agrees with the model as written, to {gap:.0e} in logs")
        )
    if answer.chains and _stops_short(target, answer.points):
        checks.append(
            Check(False, "the draws end where rounding stops them, not where the density falls", True)
        )
    if plan.is_rewritten and _is_walled_in(target, answer.points):
        checks.append(Check(False, "the density cannot be computed just beyond the draws", True))
    if answer.chains and _has_ties(target, answer.points):
        checks.append(Check(False, "some values are closer together than rounding can tell apart"))
    return [*checks, *too_noisy(target, answer.points)], gap


def _largest_gap(plan: Plan, target: Target, points: Array, values: Values) -> float:
    def gap_at(count: int, slack: float = 0.0) -> float:
        rows = np.arange(count) * (len(points) - 1) // (count - 1)
        return plan.verify(
            values, target.log_density(points[rows]) - target.log_jacobian(points[rows]), rows, slack
        )

    with contextlib.suppress(WrongReductionError):
        return gap_at(VERIFIED_POINTS)
    return gap_at(_SECOND_OPINION, 4 * rounding_error(plan.written, values))


def _is_walled_in(target: Target, points: Array) -> bool:
    """Methods take an unknown density for zero, and would pile their draws up against it."""
    if not target.dimension or target.coordinates.is_discrete.any():
        return False
    some = points[:: len(points) // _WALL_PROBES + 1]
    return bool(np.isnan(target.raw_log_density(1.5 * some - 0.5 * some.mean(0))).sum() > 1)


def _has_ties(target: Target, points: Array) -> bool:
    """Deep in a funnel, values round to one number, and a chain's moves no longer keep the posterior."""
    is_plain = ~(target.is_transformed | target.coordinates.is_discrete)
    some = points[:: len(points) // _TIE_PROBES + 1, is_plain]
    is_frozen = np.ptp(some, axis=0) <= 8 * np.spacing(np.abs(some[0]))
    return bool(is_frozen.any() or (np.diff(some) == 0).any(1).mean() > 0.05)


def _stops_short(target: Target, points: Array) -> bool:
    """Under a very vague prior a logarithm wanders until rounding stops it, though the density goes on."""
    some = points[:: len(points) // _TIE_PROBES + 1]
    # An effect's own density is often level, where its scale is large.
    is_single = [site.value.size == 1 and not site.parents for site in target.coordinates.sites.values()]
    may_be_log = target.is_transformed | np.repeat(is_single, target.coordinates.sizes)
    axes = np.flatnonzero(may_be_log & (np.abs(some).max(0) > 100) & (some.std(0) > 20))[:_WALL_PROBES]
    if not len(axes):
        return False
    ends = points[np.append(points[:, axes].argmin(0), points[:, axes].argmax(0))]
    is_moved = np.tile(axes, 2)[:, None] == np.arange(target.dimension)
    beyond = ends + is_moved * (ends - np.median(some, axis=0)) / 2
    drops = target.raw_log_density(ends) - target.raw_log_density(beyond)
    return bool((~(drops > 0.2) & (np.abs(ends[is_moved]) > 100)).any())
