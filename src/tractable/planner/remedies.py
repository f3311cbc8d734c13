"""The table of findings: the check that looks for each kind, and the remedies for it.

Checks run in the order of the rows. The first row that has a finding, and a remedy that applies, gives the
next plan. Where there is none, the next route does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tractable.methods import Check, Finding
from tractable.methods.findings import (
    Divergences,
    MissedShoulder,
    PoorMixing,
    SlowProgress,
    Uncomputable,
    UnevenWeights,
)
from tractable.planner.analysis import Analysis
from tractable.planner.checks import (
    basis_size,
    coefficient_modes,
    funnel,
    group_modes,
    listed_modes,
    mirror_image,
    power_tails,
    reduced_fit,
    shoulder,
    solver_error,
    verification,
    windows,
)
from tractable.planner.plan import Attempt, Plan, Run

Remedy = Callable[[Attempt, Any], Plan | Analysis | None]
"""Given the attempt and its finding: a changed plan, a changed analysis to plan from afresh, or None."""


class Row(NamedTuple):
    kind: type[Finding]
    remedies: Sequence[Remedy] = ()
    """On one route, each is applied at most as often as it is listed."""
    check: Callable[[Run], Iterable[Check]] | None = None
    """None if the method finds it, or the verification that every run has."""
    is_for_every_fit: bool = False
    """Whether the check also applies to direct draws and to approximations."""


_FOR_A_FUNNEL = [funnel.partly_centred, funnel.non_centred, funnel.non_centred_before_marginalising]

TABLE = [
    Row(windows.SumCutShort, [windows.widen], windows.check),
    Row(solver_error.SolverError, [solver_error.tighter], solver_error.check, is_for_every_fit=True),
    Row(verification.WrongRewrite, [verification.without_that_step]),
    Row(Uncomputable, [verification.without_last_step]),
    Row(coefficient_modes.OtherMode, [coefficient_modes.start_there] * 3, coefficient_modes.check),
    Row(mirror_image.MirrorImage, [mirror_image.fold], mirror_image.check),
    Row(listed_modes.UnlistedModes, [], listed_modes.check),
    Row(group_modes.MissedGroupMode, [group_modes.gibbs_with_jumps], group_modes.check_without_jumps),
    Row(group_modes.RareGroupMode, [group_modes.jump_more], group_modes.check_with_jumps),
    Row(funnel.WeakEffects, _FOR_A_FUNNEL),
    Row(funnel.MissedFunnelMass, _FOR_A_FUNNEL, funnel.check),
    Row(Divergences, _FOR_A_FUNNEL),
    Row(PoorMixing, _FOR_A_FUNNEL),
    Row(SlowProgress, _FOR_A_FUNNEL),
    Row(UnevenWeights, [power_tails.suspect_the_prior]),
    Row(MissedShoulder, [shoulder.come_in_from_the_prior]),
    Row(basis_size.SmallBasis, [basis_size.enlarge], basis_size.check, is_for_every_fit=True),
    Row(reduced_fit.MissedByName, [], reduced_fit.check),
]


def checks_in_order(was_sampled: bool) -> list[Callable[[Run], Iterable[Check]]]:
    return [row.check for row in TABLE if row.check and (was_sampled or row.is_for_every_fit)]


def remedied(attempts: Sequence[Attempt]) -> Plan | Analysis | None:
    """By the first remedy for the last attempt that gives something not yet tried."""
    failed, plan = attempts[-1], attempts[-1].plan
    for remedy, finding in _candidates(failed):
        outcome = remedy(failed, finding)
        if isinstance(outcome, Analysis):
            return outcome
        if outcome is not None and not any(outcome.repeats(earlier.plan) for earlier in attempts):
            applied = (*plan.remedies, remedy)
            return replace(outcome, route=plan.route, remedies=applied, resume=None, original=plan.first)
    return None


def _candidates(failed: Attempt) -> Iterator[tuple[Remedy, Finding]]:
    for kind, remedies, *_ in TABLE:
        unused = [x for x in remedies if failed.plan.remedies.count(x) < remedies.count(x)]
        for finding in failed.findings:
            if isinstance(finding, kind):
                yield from ((remedy, finding) for remedy in unused)
