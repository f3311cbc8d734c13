"""The zeros and ones tricks, as the terms of the log density that they stand for.

A trick needs a constant that keeps its rate positive or its probability below one. Where the constant is too
small, JAGS cuts the posterior off just where the likelihood is largest. A term needs no such limit.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.expressions import Node, algebra
from tractable.expressions.layout import Rearrangement
from tractable.frontends.bugs.syntax import Script
from tractable.graph import Site

_KEEP_SIGN = (algebra.add, algebra.multiply, algebra.divide)


def with_exact_tricks(sites: Sequence[Site], script: Script) -> Iterator[Site]:
    """Real data may happen to be all zeros, so a trick's must be named as such, or be set in the text."""
    constants = {each.target.name for each in (*script.data, *script.model) if isinstance(each.right, float)}
    for site in sites:
        is_dummy = site.name in constants or site.name.lower().startswith(("zero", "one"))
        term = _term(site) if is_dummy and site.value.fixed and site.conditions else None
        yield site if term is None else Site.term(site.name, ex.broadcast(term, site.batch_shape))


def _term(site: Site) -> Node | None:
    family, seen = site.distribution, site.value.bounds
    if isinstance(family, dist.Poisson) and seen == (0, 0):
        return -family.rate
    if isinstance(family, dist.Bernoulli) and seen == (1, 1):
        return _log(family.p) if _is_never_negative(family.p) else ex.guard(family.p > 0, ex.log(family.p))
    return None


def _is_never_negative(x: Node) -> bool:
    if x.bounds.low >= 0 or x.detail is algebra.exp:
        return True
    if isinstance(x, Rearrangement):
        return _is_never_negative(x.args[0])
    return x.detail in _KEEP_SIGN and all(map(_is_never_negative, x.args))


def _log(x: Node) -> Node:
    """Of a likelihood that is written in its own units, in which it may underflow."""
    if x.fixed or not all(map(_is_never_negative, x.args)):
        return ex.log(x)
    if isinstance(x, Rearrangement):
        return x.rebuild(_log(x.args[0]), *x.args[1:])
    if x.detail in _KEEP_SIGN:
        combine = (ex.logaddexp, algebra.add, algebra.subtract)[_KEEP_SIGN.index(x.detail)]
        return combine(*map(_log, x.args))
    return ex.log(x)
