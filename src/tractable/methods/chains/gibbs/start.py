"""A start at which the data are possible, when each of many counts has a limit of its own.

A random point has little chance of exceeding every count that was seen. So a broken limit is given a
large finite penalty, and each element in turn climbs by the best of jumps of every size.
"""

from __future__ import annotations

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array
from tractable.methods.base import MethodFailedError
from tractable.methods.chains.gibbs.colours import Neighbourhood, addends
from tractable.methods.chains.gibbs.state import Formula, Unknowns
from tractable.methods.chains.running import start_points
from tractable.methods.chains.slicing import picked
from tractable.methods.target import Target

_PENALTY = 2.0**100  # sums of it are exact, so equally broken candidates tie, and the nearest wins
_JUMPS = np.outer(1.5 ** np.arange(64), [1, -1]).reshape(-1, 1, 1)
_LEVELS = np.arange(-3, 30, 1.5)
_MOST_ROUNDS = 12


def feasible_points(target: Target, chains: int, rng: np.random.Generator) -> Array:
    """Like `start_points`, but it also finds its way into the support of discrete variables."""
    try:
        return start_points(target, chains, rng)
    except MethodFailedError:
        with np.errstate(all="ignore"):
            points = _climbed(Unknowns(target), chains, rng)
        if not (possible := np.flatnonzero(np.isfinite(target.log_density(points)))).size:
            raise
        return points[np.resize(possible, chains)]


def _softened(term: ex.Node) -> ex.Node:
    return ex.where(ex.absolute(term) < _PENALTY, term, -_PENALTY)


def _climbed(unknowns: Unknowns, chains: int, rng: np.random.Generator) -> Array:
    target = unknowns.target
    # Most limits are from below, and raising all counts together also meets those that they set each other.
    points = rng.uniform(-1, 1, (len(_LEVELS), chains, target.dimension))
    points += _LEVELS[:, None, None] * target.coordinates.is_discrete
    score = Formula([ex.plain_total(map(_softened, unknowns.terms))])
    heights = score(unknowns.state(points.reshape(-1, target.dimension)))[0].reshape(-1, chains)
    state = unknowns.state(points[heights.argmax(0), np.arange(chains)])

    colours = [
        (colour, variable in unknowns.integers)
        for variable, held in sorted(unknowns.held.items(), key=lambda pair: pair[0] not in unknowns.integers)
        if (terms := [_softened(part) for part in addends(unknowns.terms, held)])
        for colour in Neighbourhood(held, terms).colours()
    ]
    for round_ in range(_MOST_ROUNDS):
        # Continuous variables move only if they must: they are what keeps the chains apart.
        for colour, is_integer in (pair for pair in colours if pair[1] or round_ > 2):
            here = colour.values(state)
            jumps = _JUMPS * rng.uniform(1, 1.5, here.shape)
            candidates = np.concatenate([here[None], here + (np.trunc(jumps) if is_integer else jumps / 100)])
            best = picked(candidates, colour.log_density(state, candidates).argmax(0))
            state[colour.held] = colour.placed(state, best)
        if round_ >= 2 and (score(state)[0] > -_PENALTY / 2).all():
            break
    return unknowns.points(state, rng)
