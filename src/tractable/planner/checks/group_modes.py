"""Looks for remote mass in the effects of single groups, which neither weights nor R-hat need show.

Each group of some draws is offered candidates from its prior. Their chances measure a second mode or a
plateau far better than the few draws that land there.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tractable.expressions import Array, Symbol
from tractable.graph import Values, evenly_spaced, names
from tractable.methods import Finding, Gibbs
from tractable.methods.chains.gibbs import MOST_BETWEEN_JUMPS
from tractable.methods.chains.jumps import Jumps, jumps_in
from tractable.planner.plan import Attempt, Plan, Run
from tractable.thresholds import MISSED_VARIANCE

_STARTS, _WORK = 24, 1.5e7  # of one round: draws, and counted nanoseconds
_ROUNDS, _MOST_DRAWS = 8, 20_000
_SUSPECT = 0.02  # of an effect's variance; less in a first round is not followed up
_MOST_FOR_RARE_MODES, _MOST_NUMBERS = 64, 2e7  # draws for each that was promised, and numbers in them all
_DRAWS_A_KURTOSIS = 30  # leave an error of a tenth in an sd
_RAREST = 5e-5  # of a group's mass


class Remote(NamedTuple):
    """What lies well beyond the bulk of an effect's draws."""

    name: str
    """Of the element whose draws miss most."""
    missed: float
    """What they surely miss, relative to their variance."""
    draws: float
    """How many it takes to get every variance right."""


class MissedGroupMode(Finding):
    """One group has a second mode, which the draws do not reach."""


@dataclass(frozen=True)
class RareGroupMode(Finding):
    """A mode with a thousandth of a group's mass can hold most of its variance."""

    draws: int
    """How many it takes to get that variance right, with a jump in every sweep."""


def check_without_jumps(run: Run) -> Iterator[MissedGroupMode]:
    """Jumps from right draws would reach no further than they do."""
    factors, gone = jumps_in(run.plan.analysis.observed.sites), run.plan.model.integrated_out
    sampled = (
        [] if run.answer.jumped else [jumps for jumps in factors if set(names(jumps.axes)).difference(gone)]
    )
    for found in _remote(sampled, run.values, run.rng):
        if found.missed > MISSED_VARIANCE:
            yield MissedGroupMode(
                f'the draws miss a second mode of {found.name}, to which method="gibbs" can jump'
            )
            return


def gibbs_with_jumps(attempt: Attempt, finding: MissedGroupMode) -> Plan | None:
    analysis = attempt.plan.analysis
    if analysis.problem.method is not None or analysis.problem.keep is not None:
        return None
    return replace(
        attempt.plan.on(analysis.for_gibbs(analysis.observed)), method=Gibbs(), work_budget=math.inf
    )


def check_with_jumps(run: Run) -> Iterator[RareGroupMode]:
    target, ess = run.plan.target, run.plan.analysis.problem.goal.ess
    if not (run.answer.jumped and run.is_sound) or target.has_rare_modes:
        return
    found = max(_remote([*jumps_in(target.sites)], run.values, run.rng), key=lambda x: x.draws, default=None)
    if found and found.draws * MOST_BETWEEN_JUMPS > len(run.answer.points):
        most = min(_MOST_FOR_RARE_MODES * ess, _MOST_NUMBERS / target.dimension)
        yield RareGroupMode(
            f"a rare mode holds much of the variance of {found.name}", math.ceil(min(found.draws, most))
        )


def jump_more(attempt: Attempt, finding: RareGroupMode) -> Plan:
    target = attempt.plan.target.knowing(has_rare_modes=True)
    return replace(attempt.plan, target=target, least_draws=finding.draws, work_budget=math.inf)


class _Bulk:
    """Of the draws of one effect, by group and element."""

    def __init__(self, effect: Symbol, axis: int, groups: int, draws: Array) -> None:
        self.is_logged = effect.bounds.low > 0 and effect.bounds.high > 1  # a long right tail is no mode
        x = np.moveaxis(draws[:: len(draws) // _MOST_DRAWS + 1], axis + 1, 1)
        x = x.reshape(len(x), groups, -1)
        scaled = np.log(x) if self.is_logged else x
        self.mean, self.sd = scaled.mean(0), scaled.std(0)
        low, high = np.quantile(scaled, [0.01, 0.99], axis=0)
        self.low, self.high = low - (high - low) / 4, high + (high - low) / 4
        self.drawn = self.squares(x).mean(0)

    def squares(self, x: Array) -> Array:
        """Squared distances from the mean in sds, but zero within the bulk."""
        x = np.log(x) if self.is_logged else x
        squares = np.square((x - self.mean) / self.sd)
        return np.where(((x < self.low) | (x > self.high)) & (squares < np.inf), squares, 0)

    def moments(self, options: Array, chances: Array) -> Array:
        """For each start: the remote part of the mass, and of the second and fourth moments."""
        squares = self.squares(options)
        parts = [squares > 0, squares, np.square(np.minimum(squares, 1e100))]
        return np.stack([(chances[..., None] * part).sum(1) for part in parts], 1)


def _remote(factors: Sequence[Jumps], draws: Values, rng: np.random.Generator) -> Iterator[Remote]:
    """For each effect, unless a first round shows nothing remote in its factor."""
    for jumps in factors:
        bulks = {x: _Bulk(x, axis, jumps.groups, draws[x]) for x, axis in jumps.axes.items()}
        tries, rounds = int(np.clip(_WORK / (_STARTS * jumps.work), 16, 512)), list[list[Array]]()
        starts = {x: evenly_spaced(draws[x], _STARTS * _ROUNDS) for x in jumps.symbols}
        for first in range(_ROUNDS):
            options, chances = jumps.candidates({x: v[first::_ROUNDS] for x, v in starts.items()}, tries, rng)
            rounds.append([bulk.moments(options[x], chances) for x, bulk in bulks.items()])
            if all(moments[:, 1].mean(0).max() < _SUSPECT for moments in rounds[0]):
                break
        for site, (effect, axis), parts in zip(jumps.proposals, jumps.axes.items(), zip(*rounds)):
            moments, drawn = np.concatenate(parts), bulks[effect].drawn
            mass, second, fourth = moments.mean(0)
            # One lucky jump counts for nothing.
            missed = second - drawn - 1.5 * moments[:, 1].std(0) / math.sqrt(len(moments) - 1)
            kurtosis = np.where(mass > _RAREST, fourth / np.square(1 - drawn + second), 0)
            place = np.moveaxis(np.arange(effect.size).reshape(effect.shape), axis, 0).flat[missed.argmax()]
            yield Remote(site.element(place), missed.max(), _DRAWS_A_KURTOSIS * np.nan_to_num(kurtosis).max())
