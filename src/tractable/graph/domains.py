"""Refuses a function, such as `sqrt(a)`, that is undefined in a part of the posterior.

A mean that is NaN counts as zero density, so every method would cut the posterior off without a word. Draws
take a small step, and where one crosses into NaN the edge is found by bisection. An edge does no harm if the
density has fallen to zero there, as under `log(a)`, or if another part of the model forbids the far side.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.supports import REAL, Each
from tractable.errors import InputError
from tractable.expressions import Array, Node, Symbol, algebra
from tractable.graph.model import Site, joint_log_density, listing, names
from tractable.graph.simulation import Values, evenly_spaced

_MOST_STEPS, _FEWEST_STEPS, _WORK = 2000, 200, 10**6
_MOST_EDGES, _HALVINGS = 50, 40
_NEGLIGIBLE = 1e-3  # as a share of the steps


def refuse_undefined_parameters(sites: Sequence[Site], values: Values) -> None:
    """`values` are draws from the posterior."""
    suspects = [
        (site, name, node)
        for site in sites
        for name, node in _unrestricted(site.distribution)
        if _may_be_undefined(node)
    ]
    for site, name, node in suspects:
        readers = [other for other, _, read in suspects if read.symbols & node.symbols]
        if (edge := _edge_with_mass(sites, readers, node, values)) is not None:
            places = [f"{x.name} = {edge[x].item():.3g}" for x in node.symbols if x.size == 1]
            where = f", beyond {listing(sorted(places))}" * (len(places) == len(node.symbols))
            raise InputError(
                f"The {name} of {site.name} ({site.distribution.name}) is not defined for some values of "
                f"{listing(names(node.symbols))} that the rest of the model allows{where}. A root, a "
                "logarithm or the like leaves its domain there, or overflows. Truncate a prior or rewrite it."
            )


def _unrestricted(distribution: Distribution) -> Iterator[tuple[str, Node]]:
    """Other parameters have a range, such as that of a scale, and as in JAGS no density outside it."""
    for name, node in distribution.parameters.items():
        if node.symbols and distribution.domains[name] in (REAL, Each(REAL)):
            yield name, node
    for part in distribution.parts:
        yield from _unrestricted(part)


def _may_be_undefined(node: Node) -> bool:
    """Its range tells that, except where one overflow may be divided by another."""
    steps = {
        step.detail
        for step in ex.walk([node], lambda step: step.symbols)
        if isinstance(step, algebra.Elementwise) and step.symbols
    }
    return not node.bounds.finite or {algebra.exp, algebra.divide} <= steps


def _steps(draws: Values, counts: Collection[Symbol | None], node: Node, count: int) -> Values:
    """The difference of two draws has the posterior's own scales and correlations. A count moves by one."""
    rng, steps = np.random.default_rng(0), {}
    size, order = max(sum(x.size for x in draws), 4), rng.permutation(count)
    for symbol, x in draws.items():
        if symbol not in counts:
            steps[symbol] = (x[order] - x[np.roll(order, 1)]) / size**0.5
        elif symbol in node.symbols:
            jumps = rng.choice([-1, 1], x.shape) * (rng.random(x.shape) < 0.5 / symbol.size)
            steps[symbol] = np.clip(x + jumps, *symbol.bounds) - x
    return steps


@np.errstate(all="ignore")
def _edge_with_mass(sites: Sequence[Site], readers: list[Site], node: Node, values: Values) -> Values | None:
    """A point where the node is about to be NaN, if the posterior is cut off there."""
    size = node.size + sum(symbol.size for symbol in values)
    count = int(np.clip(_WORK // size, _FEWEST_STEPS, _MOST_STEPS))
    draws = {symbol: evenly_spaced(x, count) for symbol, x in values.items()}
    counts = {site.variable for site in sites if site.distribution.support.discrete}
    steps = _steps(draws, counts, node, count)

    def moved(rows: Array, share: Array) -> Values:
        points = {symbol: x[rows] for symbol, x in draws.items()}
        for symbol, x in steps.items():
            points[symbol] = points[symbol] + ((share.round() if symbol in counts else share) * x[rows].T).T
        return points

    def is_undefined(rows: Array, share: Array) -> Array:
        (found,) = ex.evaluate([node], moved(rows, share), len(rows))
        return np.asarray(np.isnan(found).reshape(len(rows), -1).any(1))

    def chance(terms: Sequence[Site], *ends: Array) -> Array:
        """That of a Metropolis move between two places on each step."""
        density = joint_log_density(terms)
        before, after = (ex.evaluate([density], moved(rows, end), len(rows))[0] for end in ends)
        return np.asarray(np.nan_to_num(np.exp(np.minimum(after - before, 0))))

    crossing = np.flatnonzero(is_undefined(np.arange(count), np.ones(count)))
    if crossing.size <= _NEGLIGIBLE * count:
        return None
    rows = evenly_spaced(crossing, min(crossing.size, _MOST_EDGES))
    inside, outside = np.zeros(len(rows)), np.ones(len(rows))
    for _ in range(_HALVINGS):
        is_out = is_undefined(rows, middle := (inside + outside) / 2)
        inside, outside = np.where(is_out, inside, middle), np.where(is_out, middle, outside)
    chances = chance(sites, 0 * inside, inside)
    others = [site for site in sites if site not in readers]
    chances *= chance(others, inside, outside + 1e-6)
    if chances.mean() * crossing.size <= _NEGLIGIBLE * count:
        return None
    return {symbol: x[np.argmax(chances)].round(9) + 0.0 for symbol, x in moved(rows, inside).items()}
