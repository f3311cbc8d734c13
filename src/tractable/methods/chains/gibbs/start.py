"""A start at which the data are possible, when each of many counts has a limit of its own.

A random point has little chance of exceeding every count that was seen. So a broken limit is given a
large finite penalty, and each element in turn climbs by the best of jumps of every size.
"""

from __future__ import annotations

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Symbol
from tractable.methods.chains.gibbs.colours import Colour, Neighbourhood, addends
from tractable.methods.chains.gibbs.state import Formula, State, Unknowns
from tractable.methods.chains.running import start_points
from tractable.methods.findings import MethodFailedError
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


class _Climb:
    def __init__(self, colour: Colour) -> None:
        self.colour, self._candidates = colour, Symbol("candidates", colour.values.shape)
        self._values = Formula([colour.values])
        self._placed = Formula([colour.placed(self._candidates), colour.is_allowed(self._candidates)])

    def __call__(self, state: State, is_integer: bool, rng: np.random.Generator) -> None:
        colour = self.colour
        for element in colour.elements[:: colour.values.size]:
            state[colour.turn] = np.asarray(element, dtype=float)
            (here,) = self._values(state)
            jumps = _JUMPS * rng.uniform(1, 1.5, here.shape)
            candidates = np.concatenate([here[None], here + (np.trunc(jumps) if is_integer else jumps / 100)])
            whole, is_allowed = self._placed(state | {self._candidates: candidates})
            (scores,) = colour.formula(state | {colour.held: whole})
            best = np.where(is_allowed & (scores < np.inf), scores, -np.inf).argmax(0)
            chosen = np.take_along_axis(candidates, best[None], 0)[0]
            state[colour.held] = self._placed(state | {self._candidates: chosen})[0]


def _climbed(unknowns: Unknowns, chains: int, rng: np.random.Generator) -> Array:
    target = unknowns.target
    # Most limits are from below, and raising all counts together also meets those that they set each other.
    points = rng.uniform(-1, 1, (len(_LEVELS), chains, target.dimension))
    points += _LEVELS[:, None, None] * target.coordinates.is_discrete
    score = Formula([ex.plain_total(map(_softened, unknowns.terms))])
    log_densities = score(unknowns.state(points.reshape(-1, target.dimension)))[0].reshape(-1, chains)
    state = unknowns.state(points[log_densities.argmax(0), np.arange(chains)])

    colours = [
        (_Climb(colour), variable in unknowns.integers)
        for variable, held in sorted(unknowns.held.items(), key=lambda pair: pair[0] not in unknowns.integers)
        if (terms := [_softened(part) for part in addends(unknowns.terms, held)])
        for colour in Neighbourhood(held, terms).colours()
    ]
    for round_ in range(_MOST_ROUNDS):
        # Continuous variables move only if they must: they are what keeps the chains apart.
        for climb, is_integer in (pair for pair in colours if pair[1] or round_ > 2):
            climb(state, is_integer, rng)
        if round_ >= 2 and (score(state)[0] > -_PENALTY / 2).all():
            break
    return unknowns.points(state, rng)
