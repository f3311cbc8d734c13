"""The generalised ratio of uniforms (Kinderman and Monahan 1977; Wakefield, Gelfand and Smith 1991).

If (u, v) is uniform on the set where u^(rd + 1) < q(v / u^r), then v / u^r has the density q, in d
dimensions. That set is sampled by rejection from a box, which is smallest when the density is centred
and whitened. Separate modes share out the density, and each gets a box of its own.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tractable.errors import InputError
from tractable.expressions import Array
from tractable.methods.base import Answer, Goal, Method
from tractable.methods.envelopes.acceptance import Acceptance, Trials, anchors_of
from tractable.methods.envelopes.supremum import Rays, ascend, best_points, cast_rays
from tractable.methods.findings import MethodFailedError
from tractable.methods.own_scale import describe_point
from tractable.methods.proposals.t_mixture import Component
from tractable.methods.target import Target

MOST_DIMENSIONS = 12
_POWERS = (0.5, 1.0, 2.0, 4.0)  # 0.5 is best for a normal; tails like a t's on n degrees need 1 / n
_MARGIN = 0.01


@dataclass(frozen=True)
class RatioOfUniforms(Method):
    """Exact, independent draws in a few dimensions. `power` is r; by default, what gives the smallest box."""

    power: float | None = None

    name = "ratio-of-uniforms"

    def __post_init__(self) -> None:
        if self.power is not None and not (isinstance(self.power, numbers.Real) and 0 < self.power <= 20):
            raise InputError(f"power is {self.power!r}, but must be a number above 0 and at most 20.")

    def run(self, target: Target, goal: Goal, rng: np.random.Generator) -> Answer:
        advice = 'The rate halves with each dimension: use method="importance", or keep= fewer variables'
        if target.dimension > MOST_DIMENSIONS:
            raise MethodFailedError(f"in {target.dimension} dimensions a box is all but empty. {advice}")
        anchors = anchors_of(target, goal, rng)
        rays = cast_rays(target, anchors, rng)
        boxes = Boxes([self._smallest_box(target, anchors, index, rays) for index in range(len(anchors))])
        run = Acceptance(target, boxes.enlarged(rays.points, rng), goal, advice, rng)
        return run.answer(
            "ratio of uniforms",
            f"the box, which has a margin of {_MARGIN:.0%}",
            {"margin": _MARGIN, "boxes": [box.details() for box in run.cover.boxes]},
        )

    def _smallest_box(self, target: Target, anchors: list[Component], index: int, rays: Rays) -> Box:
        bounded, far = [], None
        for power in _POWERS if self.power is None else [self.power]:
            box = Box(target, anchors, index, power, rays.floor, np.empty(0))
            reaches = box.reaches(rays.points, rays.log_densities)
            far = next((point for point in map(rays.unbounded_at, reaches.T) if point is not None), None)
            if far is None:
                bounded.append(replace(box, extents=reaches.max(0)))
        if far is not None and not bounded:
            remedy = (
                "Raise the power" if self.power else 'The posterior may be improper; if not, use method="smc"'
            )
            raise MethodFailedError(
                f"towards {describe_point(target, far)} the density falls too slowly for any box. " + remedy
            )
        return min(bounded, key=lambda box: box.log_area)


@dataclass(frozen=True)
class Box:
    """For one anchor's share of the density."""

    target: Target
    anchors: Sequence[Component]
    index: int
    power: float
    floor: float
    extents: Array
    """The largest of each column of `reaches`."""

    @property
    def _exponent(self) -> float:
        return self.power * self.target.dimension + 1

    @property
    def _sides(self) -> Array:
        """How far v goes up and down on each axis, when u is scaled to end at 1."""
        return np.exp(self.extents[1:] - self.extents[0] * self.power / self._exponent).reshape(2, -1)  # type: ignore[no-any-return]

    @property
    def log_area(self) -> float:
        widths = self._sides.sum(0) * np.diag(self.anchors[self.index].root)
        return float(self.extents[0] + math.log(self._exponent) + np.log(widths).sum())

    def reaches(self, points: Array, log_densities: Array) -> Array:
        """Where points put the edge of the set, in logs: u^(rd + 1), then each v, then each -v."""
        whitened = [anchor.whiten(points) for anchor in self.anchors]
        if len(whitened) > 1:
            peaks = [math.log(anchor.share) - np.log(np.diag(anchor.root)).sum() for anchor in self.anchors]
            log_kernels = np.array([peak - 0.5 * np.square(z).sum(1) for peak, z in zip(peaks, whitened)])
            log_densities = log_densities + log_kernels[self.index] - np.logaddexp.reduce(log_kernels)
        signed = np.hstack([whitened[self.index], -whitened[self.index]])
        sideways = np.log(np.maximum(signed, 0)) + log_densities[:, None] * (self.power / self._exponent)
        return np.column_stack([log_densities, sideways])

    def enlarged(self, points: Array, rng: np.random.Generator) -> Box:
        reaches, root = self.reaches(points, self.target.log_density(points)), self.anchors[self.index].root
        starts = best_points(points, reaches, 2 if self.target.dimension < 5 else 1)
        _, found = ascend(self.target, self.reaches, starts, root, self.floor, rng)
        return replace(self, extents=np.fmax(self.extents, np.fmax(found, reaches.max(0)) + _MARGIN))

    def trials(self, count: int, rng: np.random.Generator) -> Trials:
        (up, down), anchor = self._sides, self.anchors[self.index]
        log_u, v = -rng.standard_exponential(count), rng.random((count, len(up))) * (up + down) - down
        points = anchor.centre + (v * np.exp(-self.power * log_u)[:, None]) @ anchor.root.T
        log_densities = self.target.raw_log_density(points)
        if len(self.anchors) > 1:
            log_densities = self.reaches(points, log_densities)[:, 0]
        # The line through (u, v) leaves the box at a side, or at u = 1. The set must end before it does.
        outwards = np.log(np.where(v > 0, v / up, -v / down).max(1)) / self.power
        log_uniforms = self._exponent * np.maximum(outwards, log_u)
        log_covers = self.extents[0] + self._exponent * log_u - log_uniforms
        return Trials(points, log_densities - log_covers, log_uniforms)

    def details(self) -> dict[str, object]:
        (up, down), anchor = self._sides, self.anchors[self.index]
        return {
            "centre": anchor.centre,
            "root": anchor.root,
            "power": self.power,
            "log_height": float(self.extents[0]),
            "lower": -down,
            "upper": up,
        }


@dataclass(frozen=True)
class Boxes:
    boxes: Sequence[Box]

    @property
    def log_area(self) -> float:
        return float(np.logaddexp.reduce([box.log_area for box in self.boxes]))

    def enlarged(self, points: Array, rng: np.random.Generator) -> Boxes:
        return Boxes([box.enlarged(points, rng) for box in self.boxes])

    def trials(self, count: int, rng: np.random.Generator) -> Trials:
        if len(self.boxes) == 1:
            return self.boxes[0].trials(count, rng)
        shares = np.exp([box.log_area - self.log_area for box in self.boxes])
        counts, order = rng.multinomial(count, shares / shares.sum()), rng.permutation(count)
        parts = [box.trials(size, rng)[:3] for box, size in zip(self.boxes, counts.tolist()) if size]
        return Trials(*(np.concatenate(column)[order] for column in zip(*parts)))
