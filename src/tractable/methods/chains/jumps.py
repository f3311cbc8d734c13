"""Jumps for groups whose effects enter a curve, and so may each have a second mode, as a phase has.

Every group draws candidates like its prior, and takes one of them or stays, in proportion to their weights
(iterated importance resampling; Andrieu, Doucet and Holenstein 2010). The posterior stays as it is.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Array, Symbol
from tractable.expressions.affine import descent, not_affine_in
from tractable.expressions.curvature import turns_back
from tractable.graph import LogTerm, Measure, Site, Values, simulate, variables
from tractable.native import SelfCompiling

_FEWEST_GROUPS = 3
_WIDENINGS = 1.0, 2.5  # a mode that the data favour may lie far out in the prior


class Jumps:
    """`axes` has the groups' axis of each effect, and `owners` the group of each row of each child."""

    def __init__(self, axes: dict[Site, int], owners: dict[Site, Array], widening: float) -> None:
        self.axes = dict(zip(variables(list(axes)), axes.values()))
        # A child follows its parent, which alone must reach far.
        self.proposals = [s if s.parents & self.axes.keys() else _widened(s, widening) for s in axes]
        self.groups = next(x.shape[axis] for x, axis in self.axes.items())
        rows = [(child.guarded_log_density, owner) for child, owner in owners.items()]
        rows += [
            (site.log_density - proposal.log_density, np.indices(site.batch_shape)[axis])
            for (site, axis), proposal in zip(axes.items(), self.proposals)
            if proposal is not site
        ]
        first, *terms = (
            ex.scatter_add(ex.take(term, np.flatnonzero(owner >= 0)), owner[owner >= 0], (self.groups,))
            for term, owner in rows
        )
        self.symbols = ex.in_order(frozenset().union(*(site.symbols for site in [*axes, *owners])))
        self.program = SelfCompiling(self.symbols, [sum(terms, first)])
        self.work = self.program.work + 30 * sum(x.size for x in self.axes)
        """Counted nanoseconds for one candidate of every group."""

    def candidates(self, values: Values, tries: int, rng: np.random.Generator) -> tuple[Values, Array]:
        """Each effect by point, try, group and element, and the tries' chances. The first is to stay."""
        count = len(values[self.symbols[0]])
        many = {symbol: np.repeat(values[symbol], tries, axis=0) for symbol in self.symbols}
        simulate(self.proposals, many, count * tries, rng)
        for effect in self.axes:
            many[effect] = np.array(many[effect])
            many[effect][::tries] = values[effect]
        log_densities = self.program.batched(count * tries, *many.values())[0].reshape(
            count, tries, self.groups
        )
        by_group = {
            x: np.moveaxis(many[x], axis + 1, 1).reshape(*log_densities.shape, -1)
            for x, axis in self.axes.items()
        }
        return by_group, special.softmax(
            np.nan_to_num(log_densities, nan=-1e300, posinf=-1e300, neginf=-1e300), 1
        )

    def moved(self, values: Values, tries: int, rng: np.random.Generator) -> Values:
        options, chances = self.candidates(values, tries, rng)
        chosen = (np.log(chances) + rng.gumbel(size=chances.shape)).argmax(1)[:, None, :, None]
        moved = {}
        for x, axis in self.axes.items():
            shape = (-1, self.groups, *x.shape[:axis], *x.shape[axis + 1 :])
            moved[x] = np.moveaxis(np.take_along_axis(options[x], chosen, 1).reshape(shape), 1, axis + 1)
        return moved


def _widened(site: Site, factor: float) -> Site:
    if factor == 1 or not isinstance(site.distribution, dist.Normal | dist.LogNormal):
        return site
    family = site.distribution
    return replace(site, distribution=type(family)(family.loc, factor * family.scale))


def jumps_in(sites: Sequence[Site]) -> Iterator[Jumps]:
    """For each factor whose effects enter some curve."""
    continuous = [
        s for s in sites if s.is_latent and s.stages is None and not s.distribution.support.discrete
    ]
    arrays = [
        s for s in continuous if s.distribution.proper and max(s.batch_shape, default=0) >= _FEWEST_GROUPS
    ]
    curved = [s for s in sites if not isinstance(s.distribution, LogTerm) and is_curved(s, variables(arrays))]
    factors: list[tuple[dict[Site, int], dict[Site, Array]]] = []
    for site in (s for s in arrays if not isinstance(s.distribution, Measure)):
        children = [other for other in sites if site.variable in other.parents]
        if not set(children) & set(curved) or not (found := _grouping(site, children)):
            continue
        axis, owners = found
        for axes, known in factors:
            is_independent = site not in known and owners.keys().isdisjoint(axes)  # under the prior
            if is_independent and _are_same_groups(site, axis, axes, known, owners):
                axes[site] = axis
                known |= _merged(known, owners)
                break
        else:
            factors.append(({site: axis}, owners))
    for axes, owners in factors:
        if any(is_curved(child, variables(list(axes))) for child in owners):
            yield from (Jumps(axes, owners, widening) for widening in _WIDENINGS)
            family, its_owners = _with_relatives(axes, owners, arrays, sites)
            if len(family) > len(axes):
                yield from (Jumps(family, its_owners, widening) for widening in _WIDENINGS)


def _with_relatives(
    axes: dict[Site, int], owners: dict[Site, Array], arrays: Sequence[Site], sites: Sequence[Site]
) -> tuple[dict[Site, int], dict[Site, Array]]:
    """With the latent parents and children of the same groups, which hold an effect in place if they stay."""
    for site in arrays:
        is_related = site in owners or any(site.variable in member.parents for member in axes)
        if site in axes or not is_related or isinstance(site.distribution, Measure):
            continue
        if not (found := _grouping(site, [other for other in sites if site.variable in other.parents])):
            continue
        axis, its = found
        rows = _own_rows(axes) | owners, _own_rows({site: axis}) | its
        if _are_same_groups(site, axis, axes, *rows):
            members = {member: (axes | {site: axis})[member] for member in sites if member in (*axes, site)}
            merged = {child: x for child, x in _merged(*rows).items() if child not in members}
            return _with_relatives(members, merged, arrays, sites)
    return axes, owners


def _own_rows(axes: dict[Site, int]) -> dict[Site, Array]:
    return {site: np.indices(site.batch_shape)[axis] for site, axis in axes.items()}


def _merged(known: dict[Site, Array], owners: dict[Site, Array]) -> dict[Site, Array]:
    return known | {child: np.maximum(known.get(child, -1), x) for child, x in owners.items()}


def is_curved(site: Site, symbols: Sequence[Symbol]) -> bool:
    """Whether it sees the effects through more than a linear predictor and its link."""
    effects = site.parents.intersection(symbols)
    if isinstance(site.distribution, dist.Normal) and not_affine_in(site.distribution.loc, effects):
        return True
    nodes = [node for node, rank in site.distribution.ranked_nodes if not rank and node.symbols & effects]
    return any(
        turns_back(node, effects) or not_affine_in(descent(node, effects)[-1], effects) for node in nodes
    )


def _grouping(site: Site, children: Sequence[Site]) -> tuple[int, dict[Site, Array]] | None:
    """The longest axis of which each row of each child reads one place at most; -1 stands for none."""
    for axis in np.argsort(site.batch_shape)[::-1].tolist():
        places = {site.variable: np.indices(site.value.shape)[axis]}
        spans = {child: ex.spans(child.guarded_log_density, places) for child in children}
        if site.batch_shape[axis] >= _FEWEST_GROUPS and all(
            (low >= high).all() for low, high in spans.values()
        ):
            return axis, {child: np.maximum(high, -1) for child, (_, high) in spans.items()}
    return None


def _are_same_groups(
    site: Site, axis: int, axes: dict[Site, int], known: dict[Site, Array], owners: dict[Site, Array]
) -> bool:
    """Whether an effect has the groups of a factor, as the rows that both of them own show."""
    shared = [(owners[child], known[child]) for child in owners if child in known]
    return (
        all(site.batch_shape[axis] == other.batch_shape[its] for other, its in axes.items())
        and bool(shared)
        and all(((a == b) | (a < 0) | (b < 0)).all() for a, b in shared)
    )
