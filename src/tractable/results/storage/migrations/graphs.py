"""Python fits of format 1. Their models are given again, so it is the graph that is put back as it was."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace

import numpy as np

from tractable import expressions as ex
from tractable.data import Dataset
from tractable.distributions.base import Distribution
from tractable.expressions import Node, algebra
from tractable.expressions.layout import Select
from tractable.frontends.source import ModelSource
from tractable.graph import Model
from tractable.results.storage.netcdf import Contents

RELEASE = "0.1.0"


def from_version_1(contents: Contents) -> Contents:
    statement = contents.manifest["model"] | {"release": RELEASE}
    return contents._replace(manifest=contents.manifest | {"model": statement})


@dataclass(frozen=True)
class ReleasedPythonModel:
    source: ModelSource
    release = RELEASE

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        model = self.source.build(data, simulating=simulating)
        roots = [quantity.node for quantity in model.quantities.values()]
        unchecked = _unchecked_subscripts([*roots, *(site.log_density for site in model.sites)])
        sites = [replace(site, distribution=without_edges(site.distribution)) for site in model.sites]
        nodes = dict(zip(model.quantities, ex.substitute(roots, unchecked)))
        return replace(
            model,
            sites=tuple(site.substituted(unchecked) for site in sites),
            quantities={name: replace(model.quantities[name], node=node) for name, node in nodes.items()},
        )


def without_edges(distribution: Distribution) -> Distribution:
    """On an open end of its support, a density was zero whatever its limit."""
    changed = copy.copy(distribution)
    fields = vars(changed)
    fields["edge_powers"] = dict
    if "base" in fields:
        fields["base"] = without_edges(fields["base"])
    if "components" in fields:
        fields["components"] = tuple(map(without_edges, fields["components"]))
    return changed


def _unchecked_subscripts(roots: list[Node]) -> dict[Node, Node]:
    """One of several random subscripts could run on into the next row."""
    indices = [node.args[1] for node in ex.walk(roots, lambda node: node.symbols) if isinstance(node, Select)]
    return {
        step: step.args[1]
        for step in ex.walk(indices, lambda node: node.symbols)
        if step.detail is algebra.where and step.args[2].fixed and np.isnan(step.args[2].value).all()
    }
