"""Lifetimes whose hazard is constant between given times (Friedman 1982): the likelihood of a Cox model.

The log density is linear in the hazards and their logs, so gamma priors for them are found to be conjugate.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np

from tractable import expressions as ex
from tractable.distributions.base import Distribution, Placement, Requirement, show
from tractable.distributions.supports import COUNT, NONNEGATIVE, POSITIVE, Each
from tractable.errors import InputError
from tractable.expressions import Array, Node, Operand, Shape
from tractable.expressions.intervals import HUGE

NEGLIGIBLE = 1e-100
"""A hazard that stands for none, and yet has a logarithm and a reciprocal."""


class _Pieces:
    """The intervals of all strata, laid end to end. Each includes its end, and a stratum's last has none."""

    def __init__(self, breaks: Any) -> None:
        is_nested = isinstance(breaks, list | tuple) and any(map(np.ndim, breaks))
        given = [ex.as_node(its) for its in (breaks if is_nested else [breaks])]
        if not all(its.fixed and its.ndim == 1 for its in given):
            raise InputError("The breaks of PiecewiseExponential must be a list of numbers.")
        starts = [np.append(0.0, its.value) for its in given]
        for its, node in zip(starts, given):
            if not ((np.diff(its) > 0).all() and np.isfinite(its).all()):
                raise InputError(
                    f"The breaks of PiecewiseExponential are {show(node)}, but must be positive and increase."
                )
        self.starts, self.counts = np.concatenate(starts), np.array(list(map(len, starts)))
        self.firsts = self.counts.cumsum() - self.counts
        self.owners = np.repeat(np.arange(len(starts)), self.counts)
        ranks = np.minimum(np.arange(self.counts.max() + 1), self.counts[:, None] - 1)
        padded = self.firsts[:, None] + ranks
        self.table, self.widths = padded[:, :-1], np.diff(self.starts[padded])
        """A row for each stratum, filled out with its last interval, whose width is given as 0."""

    def last_below(self, levels: Array, x: Array, stratum: Array) -> Array:
        """By bisection, the stratum's last interval whose level is below x, or else its first."""
        shape = np.broadcast_shapes(levels.shape[:-1], x.shape, stratum.shape)
        levels = levels.reshape((1,) * (len(shape) + 1 - levels.ndim) + levels.shape)
        low = np.broadcast_to(self.firsts[stratum], shape)
        high = low + self.counts[stratum]
        for _ in range(int(self.counts.max() - 1).bit_length()):
            middle = (low + high) // 2
            is_below = np.take_along_axis(levels, middle[..., None], -1)[..., 0] < x
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return low


class PiecewiseExponential(Distribution):
    """The hazard is `ratio * hazards[0]` up to `breaks[0]`, then `ratio * hazards[1]`, and so on for ever.

    With strata, `breaks` has a list for each, `hazards` has theirs end to end, and `stratum` counts from 0.
    """

    domains = {"hazards": Each(NONNEGATIVE), "ratio": POSITIVE, "stratum": COUNT}
    keywords = ("ratio", "stratum")
    support = NONNEGATIVE
    hazards: Node
    ratio: Node
    stratum: Node = ex.as_node(0)

    def __init__(
        self,
        hazards: Operand,
        breaks: Any,
        *,
        ratio: Operand = 1,
        stratum: Operand | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        self._pieces = pieces = _Pieces(breaks)
        strata = {} if stratum is None else {"stratum": stratum}
        super().__init__(placement, hazards=hazards, ratio=ratio, **strata)
        if self.hazards.shape[-1] != pieces.starts.size:
            raise InputError(
                f"PiecewiseExponential has {self.hazards.shape[-1]} hazards, but its breaks make "
                f"{pieces.starts.size} intervals."
            )
        if not (self.stratum.fixed and np.isin(self.stratum.value, pieces.owners).all()):
            raise InputError(
                f"The stratum of PiecewiseExponential is {show(self.stratum)}, but must be data that count "
                f"its {pieces.counts.size} lists of breaks from 0."
            )

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        lasts = self.hazards[..., self._pieces.table[:, -1]]
        holds = Each(POSITIVE).contains(lasts)
        yield Requirement("hazards", self.hazards, holds, "positive after the last break")

    @property
    def _strata(self) -> Array:
        return self.stratum.value.astype(np.intp)

    @property
    def _accumulated(self) -> Node:
        """The baseline's cumulative hazard at the start of each interval."""
        pieces = self._pieces
        before = np.roll(pieces.table, 1, 1)
        totals = ex.cumsum(self.hazards[..., before] * np.roll(pieces.widths, 1, 1))
        return totals[..., pieces.owners, np.arange(pieces.owners.size) - pieces.firsts[pieces.owners]]

    def _place(self, x: Node) -> Node:
        pieces = self._pieces
        if x.fixed:
            return ex.as_node(pieces.last_below(pieces.starts, x.value, self._strata))
        ends = np.where(pieces.widths > 0, pieces.starts[pieces.table] + pieces.widths, math.inf)
        return ex.sum_over(x[..., None] > ends[self._strata], -1) + ex.as_node(pieces.firsts[self._strata])

    def log_density(self, x: Node) -> Node:
        return ex.log(ex.select(self.hazards, self._place(x))) + ex.log(self.ratio) + self.log_sf(x)

    def log_cdf(self, x: Node) -> Node:
        return ex.log1mexp(self.log_sf(x))

    def log_sf(self, x: Node) -> Node:
        x = ex.as_node(np.nan_to_num(x.value, posinf=0).clip(0)) if x.fixed else x
        place = self._place(x)
        within = ex.select(self.hazards, place) * (x - ex.select(self._pieces.starts, place))
        return -(self.ratio * (ex.select(self._accumulated, place) + within))

    def draw(self, rng: np.random.Generator, size: Shape) -> Array:
        return self._reaching(rng.standard_exponential(size))

    def draw_between(self, low: Array, high: Array, rng: np.random.Generator, size: Shape) -> Array:
        start, stop = (-self.log_tail(ex.Constant(edge), upper=True).value for edge in (low, high))
        found = self._reaching(start - np.log1p(rng.random(size) * np.expm1(start - stop)))
        return np.asarray(np.clip(found, np.nextafter(low, math.inf), high))

    def _reaching(self, cumulative: Array) -> Array:
        """The time at which the cumulative hazard has this value."""
        level, accumulated = cumulative / self.ratio.value, ex.Constant(self._accumulated.value)
        place = self._pieces.last_below(accumulated.value, level, self._strata)
        reached, hazard = (ex.select(its, place).value for its in (accumulated, self.hazards))
        return np.asarray(np.minimum(self._pieces.starts[place] + (level - reached) / hazard, HUGE))

    def moments(self) -> tuple[Node, Node]:
        """Sums over the intervals of the integrals of `S(t)` and of `2 t S(t)`."""
        pieces, strata = self._pieces, self._strata
        index, widths, ratio = pieces.table[strata], pieces.widths[strata], self.ratio[..., None]
        rate = ratio * ex.select(self.hazards[..., None, :], index) + NEGLIGIBLE
        alive = ex.exp(-(ratio * ex.select(self._accumulated[..., None, :], index)))
        is_last = np.arange(index.shape[-1]) == index.shape[-1] - 1
        first = ex.where(is_last, 1, -ex.expm1(-(rate * widths))) / rate
        log_share = ex.where(is_last, 0, ex.log_gammainc(2, ex.log(rate * widths)))
        second = pieces.starts[index] * first + ex.exp(log_share - 2 * ex.log(rate))
        mean = ex.sum_over(alive * first, -1)
        return mean, 2 * ex.sum_over(alive * second, -1) - ex.square(mean)

    def _arguments(self) -> list[str]:
        hazards, *others = super()._arguments()
        return [hazards, show(ex.as_node(np.delete(self._pieces.starts, self._pieces.firsts))), *others]
