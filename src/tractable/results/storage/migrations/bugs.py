"""BUGS fits of format 1, which release 0.1.0 wrote.

The file tells which variables were tricks. Its factors list no codes, so they are still read by their labels.
What a few functions and distributions meant then is bound to their calls in the parsed text.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.expressions import Node
from tractable.frontends.bugs import BugsModel
from tractable.frontends.bugs.censoring import IntervalIndicator
from tractable.frontends.bugs.families import FAMILIES
from tractable.frontends.bugs.functions import elementwise, ranked
from tractable.frontends.bugs.observables import Rounded
from tractable.frontends.bugs.parser import parse
from tractable.frontends.bugs.probability import functions_of
from tractable.frontends.bugs.syntax import Definition
from tractable.results.storage.migrations.graphs import RELEASE, without_edges
from tractable.results.storage.netcdf import Contents


def from_version_1(contents: Contents) -> Contents:
    """A trick's dummy was saved as a known quantity, and real data as observed."""
    manifest, observed = contents.manifest, contents.groups.get("observed_data", {})
    scripts = parse(manifest["model"]["text"]).scripts
    counted = {each.target.name for each in scripts[0].model if each.family in ("dpois", "dbern")}
    tricks = [x["name"] for x in manifest["variables"] if x["name"] in counted and x["key"] not in observed]
    statement = manifest["model"] | {"tricks": tricks, "release": RELEASE}
    return contents._replace(manifest=manifest | {"model": statement})


@dataclass(frozen=True)
class ReleasedBugsModel(BugsModel):
    release = RELEASE


def as_released(source: BugsModel) -> BugsModel:
    return ReleasedBugsModel(source.text, parse(source.text, dict(_definitions())), source.tricks)


class _UnorderedIndicator(IntervalIndicator):
    @property
    def result(self) -> Node:
        return ex.sum_over(self.t[..., None] > self.cutpoints, -1)

    def order_unless_implied(self, x: Node) -> Node:
        return ex.TRUE


class _RoundedWithUpperEdge(Rounded):
    @property
    def result(self) -> Node:
        scale = ex.power(10, self.digits)
        return ex.rint(self.t * scale) / scale

    def whole_edges(self, x: Node) -> tuple[Node, Node]:
        return self.edges(x)


def _open_ended(build: Callable[..., Distribution], *parameters: Node) -> Distribution:
    return without_edges(build(*parameters))


def _definitions() -> Iterator[tuple[str, Definition]]:
    for name, family in FAMILIES.items():
        for spelling, function in functions_of(
            name, family._replace(build=partial(_open_ended, family.build))
        ):
            if name not in ("dinterval", "dround"):
                yield spelling, Definition(function, family)
    yield "logdet", Definition(ranked(ex.logdet, (2,), 0), None)
    yield (
        "dinterval",
        Definition(
            ranked(_count_below, (0, 1), 0), FAMILIES["dinterval"]._replace(build=_UnorderedIndicator)
        ),
    )
    yield (
        "dround",
        Definition(elementwise(_round, (2,)), FAMILIES["dround"]._replace(build=_RoundedWithUpperEdge)),
    )


def _count_below(t: Node, cutpoints: Node) -> Node:
    return _UnorderedIndicator(t, cutpoints).result


def _round(t: Node, digits: Node) -> Node:
    return _RoundedWithUpperEdge(t, digits).result
