"""What rounding does to huge terms that nearly cancel, and to values at the end of their range."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, algebra, layout
from tractable.expressions.sums import Sum
from tractable.graph import Site, Values, evenly_spaced
from tractable.methods import Answer, Finding, Target
from tractable.methods.findings import Uncomputable
from tractable.thresholds import ROUNDING_NOISE

_DRAWS = 3
_STRIDES = np.arange(5, 21) ** 2  # in units of the last digit
_CONCENTRATED = 1e-5  # a spread, relative to the value; terms that cancel grow as its inverse square
_WALL_PROBES, _TIE_PROBES = 24, 200


def rounding_faults(target: Target, answer: Answer, is_rewritten: bool) -> Iterator[Finding]:
    if answer.chains and _stops_short(target, answer.points):
        yield Uncomputable("the draws end where rounding stops them, not where the density falls")
    if is_rewritten and _is_uncomputable_nearby(target, answer.points):
        yield Uncomputable("the density cannot be computed just beyond the draws")
    if answer.chains and _has_ties(target, answer.points):
        yield Finding("some values are closer together than rounding can tell apart")
    if ROUNDING_NOISE < (noise := _noise(target, answer.points)) < np.inf:
        yield Uncomputable(f"rounding makes the log density vary by {noise:.2g}: the data are too large")


def rounding_error(sites: Sequence[Site], draws: Values) -> float:
    """Of the log density at a typical draw, if every term is off by one in its last digit."""
    sizes = [
        weight * algebra.absolute(term) for site in sites for weight, term in _terms(site.log_density, 1.0)
    ]
    total = ex.plain_total(sizes)
    (found,) = ex.evaluate([total], {x: evenly_spaced(draws[x], _DRAWS) for x in total.symbols}, _DRAWS)
    return float(np.finfo(float).eps * np.median(np.where(np.isfinite(found), found, 0)))


def _terms(node: Node, weight: float) -> Iterator[tuple[float, Node]]:
    """The arrays that are added or subtracted, and how often each of their elements counts."""
    if isinstance(node, Sum):
        yield from _terms(node.args[0], weight)
    elif isinstance(node, layout.Broadcast) or node.detail in (
        algebra.add,
        algebra.subtract,
        algebra.negative,
    ):
        for arg in node.args:
            yield from _terms(arg, weight * node.size / max(arg.size, 1))
    elif node.detail is ex.log_beta:  # a difference of log gammas, unless one argument dwarfs the other
        a, b = node.args
        total = ex.minimum(a + b, 1e6 * ex.minimum(a, b))
        yield from [(weight, node), (2 * weight, total * ex.log1p(total))]
    else:
        yield weight, node


def _noise(target: Target, points: Array) -> float:
    """Tiny steps leave only noise in a third difference."""
    some = evenly_spaced(points, len(_STRIDES))
    if not (np.ptp(some, axis=0) < _CONCENTRATED * (1 + np.abs(some[0]))).any():
        return 0.0
    steps = np.outer(range(4), _STRIDES)[..., None] * np.spacing(some)
    log_densities = target.log_density((some + steps).reshape(-1, target.dimension)).reshape(4, -1)
    return float(np.median(np.abs(np.diff(log_densities, 3, axis=0))) / 3)  # of a normal, 0.67 sqrt(20) sds


def _is_uncomputable_nearby(target: Target, points: Array) -> bool:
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
