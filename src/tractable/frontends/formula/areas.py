"""`car()`: an effect for each area of a map, which resembles those of its neighbours.

BYM2 shares one variance between such an effect and an independent one (Riebler et al. 2016).
"""

from __future__ import annotations

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.spatial import Map
from tractable.expressions import Array, Node
from tractable.frontends.formula import related
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.defaults import Widths
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.special import Settled, SpecialTerm
from tractable.frontends.formula.tree import Call, Name, columns, spell
from tractable.graph import listing

_INTRINSIC = "an intrinsic conditional autoregression, scaled to have the typical sd"
_TYPES = {
    "escar": "a proper conditional autoregression, with dependence car and scale sdcar",
    **dict.fromkeys(["icar", "esicar"], f"{_INTRINSIC} sdcar"),
    "bym2": f"an independent effect plus {_INTRINSIC} sdcar * sqrt(rhocar); their sum has the sd sdcar",
}


class Areas(SpecialTerm):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        given = self.arguments(["M", "gr", "type"])
        matrix, self.group, kind = given.get("M"), given.get("gr"), given.get("type", "escar")
        if not isinstance(matrix, Name):
            raise self.error("its first argument must name the neighbours, as in car(W, gr=area).")
        if self.group is not None and not columns(self.group):
            raise self.error(f"gr is {spell(self.group)}, but must be a column.")
        if not isinstance(kind, str) or kind not in _TYPES:
            raise self.error("type must be 'escar', 'icar' or 'bym2', between quotes.")
        self.matrix, self.kind = matrix.text, kind
        self.groups = [] if self.group is None else [self.group]

    def resolve(self, frame: Frame, widths: Widths) -> Settled:
        labels, matrix = related.read(frame, self.matrix, self.group)
        return related.packed(labels, Map.of(matrix, self.matrix).weights) | {"spread": widths.spread}

    def build(self, variables: Declarations, frame: Frame, settled: Settled, prefix: str) -> Node:
        labels, weights = settled["labels"], related.unpacked(settled)
        codes, shape = self._codes(frame, labels), (len(labels),)
        if frame.is_training:
            frame.notes += _notes(self.matrix, Map.of(weights, self.matrix), labels, codes)
        if self.group is not None:
            variables.groups.setdefault(spell(self.group), codes)

        def share(name: str) -> Node:
            return variables.positive(variables.name(prefix + name, Kind.SPREAD), dist.Uniform(0, 1), 1)

        sd = variables.positive(
            variables.name(f"{prefix}sdcar", Kind.SPREAD), dist.HalfNormal(settled["spread"])
        )
        name = variables.name(f"{prefix}rcar", Kind.EFFECT)
        prior: dist.Distribution | Node
        if self.kind == "bym2":
            rho = share("rhocar")
            parts = {
                "spatial": dist.ICAR(weights, sd * ex.sqrt(rho)),
                "independent": dist.Normal(0, sd * ex.sqrt(1 - rho)),
            }
            first, second = (variables.declare(f"{x} {name}", its, shape, labels) for x, its in parts.items())
            prior = first + second
        else:
            prior = dist.CAR(weights, share("car"), sd) if self.kind == "escar" else dist.ICAR(weights, sd)
        return ex.take(variables.declare(name, prior, shape, labels), codes)

    def _codes(self, frame: Frame, labels: list[str]) -> Array:
        if self.group is None:
            if not frame.is_training or frame.size != len(labels):
                raise self.error("nothing says in which area another row lies. Fit it with gr=.")
            return np.arange(frame.size)
        every, codes = related.places(frame, self.group, labels)
        if (is_new := codes >= len(labels)).any():
            raise self.error(
                f"{spell(self.group)} is '{every[codes[is_new.argmax()]]}' in {frame.rows(is_new, 1)}, which "
                f"is not on the map. To predict an area without data, include it in {self.matrix} in the fit."
            )
        return codes

    def description(self, settled: Settled) -> str:
        count = len(settled["labels"])
        return f"{spell(self.call)} is the effect rcar of each of {count:,} areas: {_TYPES[self.kind]}."


def _notes(name: str, areas: Map, labels: list[str], codes: Array) -> list[str]:
    """Each of these may also be a slip in the map."""
    islands, empty = (
        [labels[area] for area in np.flatnonzero(chosen)]
        for chosen in (areas.degrees == 0, np.bincount(codes, minlength=len(labels)) == 0)
    )
    return [
        *[f"Without a neighbour in {name}, and so independent: {listing(islands)}."] * bool(islands),
        *[f"{name} has {len(areas.parts)} parts that are not connected."] * (len(areas.parts) > 1),
        *[f"In {name}, but without data: {listing(empty)}."] * bool(empty),
    ]
