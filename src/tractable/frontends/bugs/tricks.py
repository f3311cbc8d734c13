"""The zeros and ones tricks, as the terms of the log density that they stand for.

A trick needs a constant that keeps its rate positive or its probability below one. Where the constant is too
small, JAGS cuts the posterior off just where the likelihood is largest. A term needs no such limit.
"""

from __future__ import annotations

from collections.abc import Collection

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.data import Dataset
from tractable.expressions import Node, algebra
from tractable.expressions.layout import Rearrangement
from tractable.frontends.bugs.dummies import Argument
from tractable.frontends.bugs.syntax import Script
from tractable.graph import LogTerm, Model, Site

_IN_LOGS = {
    algebra.add: ex.logaddexp,
    algebra.multiply: algebra.add,
    algebra.weigh: algebra.add,
    algebra.divide: algebra.subtract,
}


def dummy_sites(written: Model, script: Script, data: Dataset, names: Collection[str] | None) -> list[Site]:
    """The sites that are tricks. Unless their `names` are given, the text tells."""

    def is_trick(name: str) -> bool:
        return Argument(script, written.quantities, name).is_trick(data) if names is None else name in names

    return [
        site
        for site in written.sites
        # A probability that cannot pass one, such as that of a constraint, is exact as it stands.
        if has_dummy_values(site)
        and (site.conditions or isinstance(site.distribution, dist.Poisson))
        and is_trick(site.name)
    ]


def trick_names(model: Model) -> list[str]:
    """The variables of a built model that stand only for terms of its density."""
    others = {site.name for site in model.sites if not isinstance(site.distribution, LogTerm)}
    return sorted({site.name for site in model.sites}.intersection(model.quantities) - others)


def trick_note(site: Site) -> str:
    kind, meaning, limit = (
        ("zeros", "minus its rate is a log likelihood", "a negative rate")
        if isinstance(site.distribution, dist.Poisson)
        else ("ones", "its probability is a likelihood", "a probability above 1")
    )
    return f"{site.name} is read as a {kind} trick, not as data: {meaning}, and {limit} is allowed."


def as_term(site: Site) -> Site:
    return Site.term(site.name, ex.broadcast(_term(site), site.batch_shape))


def has_dummy_values(site: Site) -> bool:
    """Whether it observes nothing but zeros under a Poisson, or ones under a Bernoulli."""
    dummy = {dist.Poisson: (0, 0), dist.Bernoulli: (1, 1)}.get(type(site.distribution))
    return dummy is not None and site.value.fixed and site.value.bounds == dummy


def _term(site: Site) -> Node:
    family = site.distribution
    if isinstance(family, dist.Poisson):
        return -family.rate
    assert isinstance(family, dist.Bernoulli)
    logs = _logs(family.p)
    return logs[family.p] if family.p in logs else ex.guard(family.p > 0, ex.log(family.p))


def _logs(likelihood: Node) -> dict[Node, Node]:
    """Of each part that is never negative. In its own units, a likelihood may underflow."""
    logs: dict[Node, Node] = {}
    parts = ex.walk([likelihood], lambda x: isinstance(x, Rearrangement) or x.detail in _IN_LOGS)

    def note_plain(x: Node) -> None:
        if x not in logs and (x.bounds.low >= 0 or x.detail is algebra.exp):
            logs[x] = ex.log(x)

    for x in parts:
        operands = x.args[:1] if isinstance(x, Rearrangement) else x.args
        for operand in operands:
            note_plain(operand)
        if not all(operand in logs for operand in operands):
            continue
        if x.fixed:
            logs[x] = ex.log(x)
        elif isinstance(x, Rearrangement):
            logs[x] = x.rebuild(logs[x.args[0]], *x.args[1:])
        else:
            logs[x] = _IN_LOGS[x.detail](*(logs[operand] for operand in operands))
    note_plain(likelihood)
    return logs
