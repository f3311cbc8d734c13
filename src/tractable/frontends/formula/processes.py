"""`gp()`: a Gaussian process, exact on few points and otherwise by a basis that the fit checks."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula.curves import CurveTerm
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.defaults import Widths
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.special import Settled
from tractable.frontends.formula.tree import Call, spell
from tractable.frontends.formula.truncation import Truncation, is_cheaper_exact
from tractable.frontends.smoothing import hilbert, kernels, kriging
from tractable.frontends.smoothing.splines import distinct_rows

_FIRST_BASES = {1: (48, 3), 2: (14, 1.2), 3: (8, 0.8)}  # functions a variable; the gap, in ranges
_MOST_LENGTHS = 40, 12, 6  # across the data, under the default prior, for one, two and more variables


class Process(CurveTerm):
    """Each of its curves is settled as the points at which it is exact, or as a basis."""

    is_isotropic: bool
    size: int | None
    extent: Array | None

    def __init__(self, call: Call) -> None:
        super().__init__(call, ["by", "k", "cov", "iso", "c", "scale", "gr"])
        options, count = self.options, len(self.inputs)
        if (name := options.get("cov", "exp_quad")) not in kernels.KERNELS:
            raise self.error(f"cov must be one of {', '.join(map(repr, kernels.KERNELS))}, between quotes.")
        self.kernel = kernels.KERNELS[str(name)]
        self.is_isotropic = self.truth("iso", options.get("iso", True)) or count == 1
        self.truth("gr", options.get("gr", True))  # in brms it merges equal points, which is always done here
        if self.truth("scale", options.get("scale", False)):
            raise self.error("scale can only be FALSE, since lscale is always in the units of the data.")
        self.size = self.whole("k", options.get("k"), limits.PROCESS_BASIS.most)
        if self.size and count not in _FIRST_BASES:
            raise self.error(f"k is for at most {max(_FIRST_BASES)} variables. Leave it out.")
        limits.PROCESS_BASIS.check((self.size or 1) ** count, spell(call), "k is for each variable.")
        self.extent = self.numbers("c")
        if self.extent is not None and not (
            len(self.extent) in (1, count) and ((self.extent >= 1) & (self.extent <= 100)).all()
        ):
            raise self.error("c must be a number from 1 to 100, or one for each variable.")

    def resolve(self, frame: Frame, widths: Widths) -> Settled:
        x = self.points(frame)
        for tree in (tree for tree, column in zip(self.inputs, x.T) if not np.ptp(column)):
            raise self.error(f"{spell(tree)} has the same value in every row.")
        basis, unit = self._first_basis(x), self.size_of_by(frame)
        curves: list[Settled] = []
        levels: Sequence[str | None] = [*(self.levels(frame) or ())] or [None]
        for level in levels:
            points = distinct_rows(x[self.multiplier(frame, level) != 0])[0]
            if basis is None:
                limits.PROCESS_POINTS.check(len(points), spell(self.call), "Use three variables at most.")
            if basis is None or (not self.size and is_cheaper_exact(len(points), basis)):
                curves.append({"level": level, "points": points})
            else:
                curves.append({"level": level, "basis": basis._asdict()})
        parts = [x] if self.is_isotropic else np.split(x, x.shape[1], 1)
        lengths = [_plausible_lengths(part, x.shape[1]) for part in parts]
        return {"curves": curves, "lengths": lengths, "spread": widths.spread / unit}

    def _first_basis(self, x: Array) -> hilbert.Basis | None:
        if x.shape[1] not in _FIRST_BASES:
            return None
        (size, gap), ranges = _FIRST_BASES[x.shape[1]], np.ptp(x, axis=0)
        reach = ranges / 2 * (1.25 if self.extent is None else self.extent)
        gaps = gap * (np.full_like(ranges, ranges.max()) if self.is_isotropic else ranges)
        basis = hilbert.Basis(x.min(0) + ranges / 2, reach, gaps, gaps)
        return basis._replace(cutoff=basis.frequencies_of(max(self.size or size, hilbert.FEWEST) + 0.5))

    def build(self, variables: Declarations, frame: Frame, settled: Settled, prefix: str) -> Node:
        x, total = self.points(frame), ex.as_node(0)
        for curve in settled["curves"]:
            label, by = self.label(variables, prefix, curve["level"]), self.multiplier(frame, curve["level"])
            names = [variables.name(f"sdgp({label})", Kind.SPREAD)]
            sd, lengths = variables.positive(names[0], dist.HalfStudentT(3, settled["spread"])), []
            for tree, prior in zip(self.inputs, settled["lengths"]):
                part = "" if self.is_isotropic else f", {spell(tree)}"
                names.append(variables.name(f"lscale({label}{part})", Kind.SPREAD))
                lengths.append(variables.positive(names[-1], dist.LogNormal(*prior)))
            if "points" in curve:
                total += self._exact(variables, label, sd, ex.join(lengths), np.array(curve["points"]), x, by)
                continue
            basis = hilbert.Basis.of(curve["basis"])
            self._require_in_reach(basis, x[by != 0])
            scales = sd * basis.scales(self.kernel, ex.join(lengths))
            effects = variables.declare(f"{label} effects", dist.Normal(), scales.shape)
            columns = ex.Data(f"basis of {label}", np.ascontiguousarray(basis.columns(x).T * by))
            total += (value := (effects * scales) @ columns)
            variables.truncations.append(Truncation(label, curve, self.kernel, names, x, by, value))
        return total

    def _exact(
        self, variables: Declarations, label: str, sd: Node, lengths: Node, points: Array, x: Array, by: Array
    ) -> Node:
        """`x` and `by` are of the rows, and `points` are those that were fitted."""
        count, is_used = len(points), by != 0
        matrix = kernels.with_nugget(kernels.correlations(self.kernel, points, points, lengths))
        prior = dist.MultivariateNormal(np.zeros(count), cov=ex.square(sd) * matrix)
        values = variables.declare(f"{label} effects", prior, (count,))
        every, places = distinct_rows(np.vstack([points, x[is_used]]))
        if len(every) > count:
            every, places = distinct_rows(x[is_used])
            uniform = variables.declare(f"{label} phases", dist.Uniform(0, 1), (2, kriging.WAVES))
            normal = variables.declare(f"{label} directions", dist.Normal(), (x.shape[1], kriging.WAVES))
            values = sd * kriging.through(self.kernel, lengths, points, values / sd, every, uniform, normal)
        codes = np.zeros(len(x), int)
        codes[is_used] = places[len(places) - is_used.sum() :]
        return ex.take(values, codes) * (1 if self.by is None else ex.Data(f"by of {label}", by))

    def _require_in_reach(self, basis: hilbert.Basis, x: Array) -> None:
        for tree, column, centre, reach in zip(self.inputs, x.T, basis.centre, basis.reach):
            if (outside := column[abs(column - centre) > reach * (1 + 1e-5)]).size:
                raise InputError(
                    f"{spell(tree)} is {outside[0]:g}, but the basis of {spell(self.call)} serves only from "
                    f"{centre - reach:g} to {centre + reach:g}. Fit it with a larger c: c=2 serves twice "
                    "the range of the data."
                )

    def description(self, settled: Settled) -> str:
        sizes = [hilbert.Basis.of(its["basis"]).size for its in settled["curves"] if "basis" in its]
        how = f"by a basis of {max(sizes)} functions" if sizes else "exactly"
        return (
            f"{spell(self.call)} is a Gaussian process with mean 0, sd sdgp, and the {self.kernel.title} "
            f"kernel of length scale lscale. It is computed {how}."
        )


def _plausible_lengths(x: Array, dimension: int) -> tuple[float, float]:
    """A log-normal with 95% between the spacing and the extent of the points, which is what they can show."""
    extent = float(np.linalg.norm(np.ptp(x, axis=0)))
    across = len(distinct_rows(x)[0]) ** (1 / x.shape[1])
    half = math.log(np.clip(across, 4, _MOST_LENGTHS[min(dimension, 3) - 1])) / 2
    return math.log(extent) - half, half / 1.96
