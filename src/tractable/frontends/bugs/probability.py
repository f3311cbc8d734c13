"""The functions that come with a distribution: `dnorm`, `pnorm`, `qnorm` and `logdensity.norm`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution, log_density_anywhere, may_equal, show
from tractable.distributions.supports import Reals
from tractable.expressions import Node, special
from tractable.frontends.bugs.families import FAMILIES, Family
from tractable.frontends.bugs.observables import OBSERVABLE
from tractable.frontends.bugs.values import Builtin, Value, conform, describe, widest

_HALVINGS = 350.0 / 2.0 ** np.arange(46)  # from zero, these steps reach the log of almost any number
_SLACK = 1e-14  # lets a discrete quantile function undo the distribution function, despite rounding

Formula = Callable[[Distribution, Node], Node]


def _quantile(family: Distribution, p: Node) -> Node:
    if isinstance(family, dist.Normal):
        return family.loc + family.scale * ex.ndtri(p)
    support = family.support
    assert isinstance(support, Reals)
    low, high = support.edges
    stretch = ex.exp if support.bounds.low >= 0 and not support.discrete else special.sinh
    log_p = ex.log(p) - _SLACK * support.discrete

    def halve(u: Node, step: Node) -> Node:
        return u + ex.where(family.log_tail(stretch(u), upper=False) < log_p, step, -step)

    start = np.zeros(ex.common_shape(p.shape, family.batch_shape))
    x = stretch((ex.floor(ex.scan(halve, start, [_HALVINGS])[-1] / _HALVINGS[-1]) + 2) * _HALVINGS[-1])
    if support.discrete:
        x = ex.floor(x)
    else:  # the halvings have no derivative; a step of Newton's method gives the right one
        excess = ex.exp(family.log_tail(x, upper=False)) - p
        slope = ex.exp(log_density_anywhere(family, x))
        x = x - ex.where(slope > 0, excess / slope, 0)
    at_edge = ex.where(ex.equal(p, 0), low, ex.where(ex.equal(p, 1), high, math.nan))
    return ex.where((p > 0) & (p < 1), x, at_edge)


def _log_density(family: Distribution, x: Node) -> Node:
    """As in R, with its limit on an edge of the support, even if that is infinite."""
    result = log_density_anywhere(family, x)
    for edge, power in family.edge_powers().items():
        if may_equal(x, edge) and not ex.provable(power >= 0):
            result = ex.where(ex.equal(x, edge) & (power < 0), math.inf, result)
    return result


def _apply(formula: Formula, family: Family, x: Value, *parameters: Value) -> Value:
    own = () if family.takes_arrays else widest([x, *parameters])
    distribution, requirements = family.given(parameters, own)
    event = distribution.event_shape
    point = x.with_rank(len(event)) if family.takes_arrays else conform([x], own)[0][0]
    if point.shape[point.ndim - len(event) :] != event:
        raise ValueError(f"{describe(x.own)} does not match the parameters, which give {describe(event)}")
    result = formula(distribution, point)
    for name, value, holds, rule in (*requirements, *distribution.requirements()):
        if holds.fixed and not holds.value.all():
            raise ValueError(f"the {name} is {show(value)}, but must be {rule}")
        result = result if ex.provable(holds) else ex.where(holds, result, math.nan)
    return Value(ex.broadcast(result, ex.common_shape(result.shape, own)), len(own))


_OF_SINGLE_NUMBERS: dict[str, Formula] = {
    "d": lambda family, x: ex.exp(_log_density(family, x)),
    "p": lambda family, x: ex.exp(family.log_tail(x, upper=False)),
    "q": _quantile,
}


def functions_of(name: str, family: Family) -> Iterator[tuple[str, Builtin]]:
    is_plain = not (family.takes_arrays or name in (*OBSERVABLE, "dflat", "dhalfflat"))
    for prefix, formula in {"logdensity.": _log_density, **(_OF_SINGLE_NUMBERS if is_plain else {})}.items():
        yield (
            prefix + name.removeprefix("d"),
            Builtin(partial(_apply, formula, family), (len(family.parameters) + 1,)),
        )


PROBABILITY_FUNCTIONS = dict(pair for name, family in FAMILIES.items() for pair in functions_of(name, family))
