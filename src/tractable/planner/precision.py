"""What rounding does to a log density whose terms are huge and nearly cancel, as under counts of 1e12."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tractable import expressions as ex
from tractable.expressions import Array, Node, algebra, layout
from tractable.expressions.sums import Sum
from tractable.graph import Site, Values, evenly_spaced
from tractable.methods import Check, Target

_DRAWS = 3
_STRIDES = np.arange(5, 21) ** 2  # in units of the last digit
_CONCENTRATED = 1e-5  # a spread, relative to the value; terms that cancel grow as its inverse square
_MOST_NOISE = 0.25  # in the log density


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


def too_noisy(target: Target, points: Array) -> list[Check]:
    """Tiny steps leave only noise in a third difference. There is a check only where it fails."""
    some = evenly_spaced(points, len(_STRIDES))
    if not (np.ptp(some, axis=0) < _CONCENTRATED * (1 + np.abs(some[0]))).any():
        return []
    steps = np.outer(range(4), _STRIDES)[..., None] * np.spacing(some)
    heights = target.log_density((some + steps).reshape(-1, target.dimension)).reshape(4, -1)
    noise = np.median(np.abs(np.diff(heights, 3, axis=0))) / 3  # of a normal, 0.67 sqrt(20) sds
    if not _MOST_NOISE < noise < np.inf:
        return []
    return [Check(False, f"rounding shakes the log density by {noise:.2g}: the data are too large", True)]
