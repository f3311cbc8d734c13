"""`s()` and `t2()`: penalised splines, whose roughness has a standard deviation that is learnt."""

from __future__ import annotations

import math

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula.coefficients import coefficient
from tractable.frontends.formula.curves import CurveTerm
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.defaults import Widths
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.special import Settled
from tractable.frontends.formula.tree import Call, Name, spell
from tractable.frontends.smoothing import smooths, splines

_TENSOR_SIZE = 5
_DEFAULT_SIZE = Call("-", (1.0,))  # as mgcv spells it
_FOR_GROUPS = {"re": "(1 | g)", "fs": "s(x, by=g)"}


class Smooth(CurveTerm):
    def __init__(self, call: Call) -> None:
        if call.function in ("te", "ti"):
            raise InputError(f"{spell(call)}: {call.function}() is not supported. Write t2() in its place.")
        self.is_tensor = call.function == "t2"
        super().__init__(call, ["k", "bs", "by", *["knots"] * (not self.is_tensor)])
        every = list(range(len(self.inputs)))
        places = [[place] for place in every] if self.is_tensor else [every]
        kinds = [
            ("cr" if self.is_tensor else "tp") if kind is None else kind if isinstance(kind, str) else ""
            for kind in self.each("bs", len(places))
        ]
        for kind in kinds:
            if kind not in splines.KINDS:
                advice = f" For groups, write {_FOR_GROUPS[kind]}." if kind in _FOR_GROUPS else ""
                raise self.error(f"bs must be 'tp', 'cr' or 'cc', between quotes.{advice}")
        asked = (None if size == _DEFAULT_SIZE else size for size in self.each("k", len(places)))
        sizes = [self.whole("k", size, limits.SPLINE.most) for size in asked]
        sizes = [size or _TENSOR_SIZE for size in sizes] if self.is_tensor else sizes
        limits.SPLINE.check(math.prod(size or 1 for size in sizes), spell(call))
        self.margins = [smooths.Margin(*its, self.numbers("knots")) for its in zip(places, kinds, sizes)]

    def resolve(self, frame: Frame, widths: Widths) -> Settled:
        x, levels, unit = self.points(frame), self.levels(frame), self.size_of_by(frame)
        try:
            smooth = smooths.learn(x, self.margins)
        except InputError as error:
            raise self.error(str(error)) from None
        # As in mgcv, the curves of an ordered factor are differences from that of its first level.
        if levels and isinstance(self.by, Name) and frame.factor(self.by).is_ordered:
            levels = levels[1:]
        scales = {"slope": widths.slope / unit, "spread": widths.spread / unit}
        return {"smooth": smooth, "levels": [None] if levels is None else levels, **scales}

    def build(self, variables: Declarations, frame: Frame, settled: Settled, prefix: str) -> Node:
        plain, blocks = smooths.design(settled["smooth"], self.points(frame))
        total = ex.as_node(0)
        for level in settled["levels"]:
            label, by = self.label(variables, prefix, level), self.multiplier(frame, level)
            # The intercept or the factor has the level of a curve, but not that of a varying coefficient.
            own = plain if self.by is not None and level is None else plain[:, 1:]
            if own.size:
                total += coefficient(variables, label, settled["slope"], own.shape[1]) @ _data(label, own, by)
            for number, block in enumerate(blocks, 1):
                part = f", {number}" * (len(blocks) > 1)
                name = variables.name(f"sds({label}{part})", Kind.SPREAD)
                # A curve with many turns needs an sd far above its own size, so the tail is heavy.
                sd = variables.positive(name, dist.HalfStudentT(3, settled["spread"]))
                name = f"{label} effects{f' {number}' * (number > 1)}"
                effects = variables.declare(name, dist.Normal(0, sd), block.shape[1:])
                total += effects @ _data(name, block, by)
        return total

    def description(self, settled: Settled) -> str:
        kinds = " and ".join(dict.fromkeys(splines.KINDS[margin.kind] for margin in self.margins))
        spline = f"tensor product of {kinds} splines" if self.is_tensor else f"{kinds} spline"
        return (
            f"{spell(self.call)} is a penalised {spline}: its coefficients multiply the functions that have "
            "no roughness, and its effects the others."
        )


def _data(name: str, columns: Array, by: Array) -> Node:
    return ex.Data(f"basis of {name}", np.ascontiguousarray(columns.T * by))
