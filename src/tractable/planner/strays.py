"""Looks for a second mode in the effects of single groups, which neither weights nor R-hat need show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tractable.graph import Values, evenly_spaced
from tractable.methods import Check
from tractable.methods.chains.jumps import Jumps

_STARTS, _WORK = 24, 1.5e7  # draws, and counted nanoseconds
_MISSED = 0.25  # of an effect's variance


def missed_modes(factors: Sequence[Jumps], draws: Values, rng: np.random.Generator) -> Iterator[Check]:
    """Jumps from right draws would end among the draws. There is a check only where it fails."""
    for jumps in factors:
        some = {x: evenly_spaced(draws[x], _STARTS) for x in jumps.symbols}
        options, chances = jumps.candidates(some, int(np.clip(_WORK / (_STARTS * jumps.work), 16, 512)), rng)
        for site, (effect, axis) in zip(jumps.proposals, jumps.axes.items()):
            known = np.moveaxis(draws[effect], axis + 1, 1).reshape(len(draws[effect]), jumps.groups, -1)
            x = options[effect]
            if effect.bounds.low > 0 and effect.bounds.high > 1:  # a long right tail is no second mode
                x, known = np.log(x), np.log(known)
            sd = known.std(0)
            is_far = (x < known.min(0) - sd) | (x > known.max(0) + sd)
            gains = np.where(is_far, chances[..., None] * np.square((x - known.mean(0)) / sd), 0)
            gains = np.nan_to_num(gains, posinf=0).sum(1)
            least = gains.mean(0) - gains.std(0) / np.sqrt(_STARTS - 1)  # one lucky jump counts for nothing
            if least.max() > _MISSED:
                element = site.element(
                    np.moveaxis(np.arange(effect.size).reshape(effect.shape), axis, 0).flat[least.argmax()]
                )
                yield Check(
                    False, f'the draws miss a second mode of {element}, to which method="gibbs" can jump'
                )
                return
