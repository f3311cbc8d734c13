"""Whether the basis of a Gaussian process suffices for some draws, and what would if it does not.

What the basis leaves out must be small beside what is unknown of the curve. Draws cannot show a wave that is
much shorter than their length scales, so the residuals are searched for one too.
"""

from __future__ import annotations

import bisect
import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tractable import expressions as ex
from tractable import limits, runtime
from tractable.errors import UnreliableError
from tractable.expressions import Array, Node
from tractable.frontends.formula.special import Settled, plain
from tractable.frontends.smoothing import hilbert
from tractable.frontends.smoothing.kernels import Kernel
from tractable.frontends.smoothing.splines import distinct_rows
from tractable.graph import Model, Values, evenly_spaced, joint_log_density, simulate
from tractable.thresholds import ALWAYS_EXACT, CLEAR_WAVE, LOST_AT_WALLS, OMITTED_VARIANCE

_DRAWS, _FOR_RESIDUALS, _ROWS, _CHUNK = 1000, 32, 200, 1000
_SPARE, _PRIOR_SPARE, _LEAST_SPARE = 3, 20, 1.3  # times less than the limits, which a new basis aims at
_STEP, _MOST_ROUNDS = 4, 6
_SEARCHED = 16  # times as many functions as the basis has


def is_cheaper_exact(points: int, basis: hilbert.Basis) -> bool:
    """A point costs more than a function, as its covariance must be factorised too."""
    return points <= max(ALWAYS_EXACT, min(basis.size / 2, limits.PROCESS_POINTS.most))


class Verdict(NamedTuple):
    text: str
    suffices: bool
    curve: Settled
    better: Settled | None = None
    """If it does not suffice, and something within the limits might."""
    start: Mapping[str, float] = {}
    """Length scales at which the posterior may have a mode that the draws missed."""


class _Losses(NamedTuple):
    """What a basis loses along one variable, averaged over draws."""

    kernel: Kernel
    sd: Array
    lengths: Array
    """A row for each variable."""
    unknown: float
    """The variance of the curve among the draws, apart from its level."""

    def omitted(self, length: Array, cutoff: float) -> float:
        shares = self.kernel.share_above(cutoff * length, len(self.lengths))
        return float(np.mean(self.sd**2 * shares) / self.unknown)

    def at_walls(self, length: Array, gap: float) -> float:
        """A share of the variance, which is a point's correlation with its image in the wall."""
        return float(self.kernel.correlation(ex.as_node(np.square(2 * gap / length))).value.mean())

    def needed(self, basis: hilbert.Basis, floor: Array, spare: float) -> hilbert.Basis:
        """Draws under a basis that is far too small mislead, so it changes in steps."""
        gap, cutoff = np.empty((2, len(self.lengths)))
        for k, length in enumerate(self.lengths):
            gap[k] = _least(partial(self.at_walls, length), LOST_AT_WALLS / spare**2, basis.gap[k])
            cutoff[k] = _least(partial(self.omitted, length), OMITTED_VARIANCE / spare, basis.cutoff[k])
        basis = basis._replace(gap=gap)
        fewest = basis.frequencies_of(hilbert.FEWEST + 0.5)
        return basis._replace(cutoff=np.maximum(cutoff, np.maximum(floor, fewest)))


def _least(loss: Callable[[float], float], allowed: float, now: float) -> float:
    """Where a falling loss reaches what is allowed, within one step of where it is now."""
    places = now * np.geomspace(1 / _STEP, _STEP, 64)
    return float(places[bisect.bisect(places[:-1].tolist(), False, key=lambda x: loss(x) <= allowed)])


@dataclass(frozen=True, eq=False)
class Truncation:
    """One curve's basis, in a graph."""

    label: str
    curve: Settled
    kernel: Kernel
    names: Sequence[str]
    """Of its sd, and then its length scales."""
    x: Array
    by: Array
    value: Node
    """What it adds to each row's predictor."""

    def verdict(self, model: Model, values: Values, count: int, has_data: bool = True) -> Verdict:
        """`count` is the number of draws in `values`."""
        basis, count = hilbert.Basis.of(self.curve["basis"]), min(count, _DRAWS)
        losses, subject = self._losses(basis, model, values, count), f"{basis.size} functions of {self.label}"
        omitted = max(map(losses.omitted, losses.lengths, basis.cutoff))
        lost = max(map(losses.at_walls, losses.lengths, basis.gap))
        text = (
            f"the variance that the {subject} leave out is {omitted:.2g} times the curve's (limit "
            f"{OMITTED_VARIANCE}), and their boundary takes {lost:.1%} (limit {LOST_AT_WALLS:.0%})"
        )
        floor, start = np.asarray(self.curve.get("floor", 0) if has_data else basis.cutoff), {}
        may_search = has_data and self.curve.get("rounds", 0) < _MOST_ROUNDS / 2
        if not (omitted <= OMITTED_VARIANCE and lost <= LOST_AT_WALLS):
            wanted = losses.needed(basis, floor, _SPARE if has_data else _PRIOR_SPARE)
            if wanted.size > limits.PROCESS_BASIS.most:
                wanted = losses.needed(basis, floor, _LEAST_SPARE)
        elif may_search and (wave := self._missed_wave(basis, floor, model, values, count)) is not None:
            text, floor = f"the residuals have a wave that the {subject} missed", 1.25 * wave
            wanted = basis._replace(cutoff=np.maximum(basis.cutoff, floor))
            start = dict(zip(self.names[1:], 1.5 / wave))
        else:
            return Verdict(text, True, self.curve)
        return Verdict(text, False, self.curve, self._better(basis, wanted, floor), start)

    def _losses(self, basis: hilbert.Basis, model: Model, values: Values, count: int) -> _Losses:
        sd, *lengths, effects = (model.quantity(name).node for name in (*self.names, f"{self.label} effects"))
        nodes = [sd, ex.broadcast(ex.join(lengths), basis.centre.shape)]
        nodes.append(effects * sd * basis.scales(self.kernel, ex.join(lengths)))
        sds, every, coefficients = ex.evaluate(nodes, _some(values, count), count)
        rows = self.x[self.by != 0]
        curves = coefficients @ basis.columns(evenly_spaced(rows, min(len(rows), _ROWS))).T
        level = curves.mean(1, keepdims=True) * bool(np.ptp(rows, axis=0).any())
        return _Losses(self.kernel, sds, every.T, float((curves - level).var(0).mean()) + 1e-300)

    def _missed_wave(
        self, basis: hilbert.Basis, floor: Array, model: Model, values: Values, count: int
    ) -> Array | None:
        """The cutoff that would just include it. Each function of a larger basis gets a score test."""
        widest = basis._replace(cutoff=_SEARCHED ** (1 / len(basis.cutoff)) * basis.cutoff)
        widest = widest.cut_to(limits.PROCESS_BASIS.most // 2)
        cutoffs = basis.heights(widest.frequencies)[:, None] * basis.cutoff
        nudge, count = ex.Symbol("nudge", self.value.shape), min(count, _FOR_RESIDUALS)
        total = joint_log_density(
            [site.substituted({self.value: self.value + nudge}) for site in model.sites]
        )
        given = _some(values, count) | {nudge: np.zeros((count, *nudge.shape))}
        residuals = self.by * ex.evaluate(ex.gradient(total, [nudge]), given, count)[0].mean(0)
        sums, squares = np.zeros((2, len(cutoffs)))
        for start in range(0, len(residuals), _CHUNK):
            runtime.checkpoint()
            terms = residuals[start : start + _CHUNK, None] * widest.columns(self.x[start : start + _CHUNK])
            sums, squares = sums + terms.sum(0), squares + np.square(terms).sum(0)
        scores = np.where((cutoffs > floor).any(1), abs(sums) / np.sqrt(squares + 1e-300), 0)
        return cutoffs[scores.argmax()] if scores.max() > CLEAR_WAVE else None

    def _better(self, basis: hilbert.Basis, wanted: hilbert.Basis, floor: Array) -> Settled | None:
        """No later basis stops below `floor`, or it would miss the same wave again."""
        points, rounds = distinct_rows(self.x[self.by != 0])[0], self.curve.get("rounds", 0) + 1
        most, level = limits.PROCESS_BASIS.most, self.curve["level"]
        is_stuck = rounds > _MOST_ROUNDS or (wanted.size > most and basis.size > 0.9 * most)
        better: Settled | None = None
        if is_cheaper_exact(len(points), wanted) or (is_stuck and len(points) <= limits.PROCESS_POINTS.most):
            better = plain({"level": level, "points": points})
        elif not is_stuck:
            fields = wanted.cut_to(most)._asdict()
            better = plain({"level": level, "basis": fields, "floor": floor, "rounds": rounds})
        return better


def _some(values: Values, count: int) -> Values:
    return {symbol: evenly_spaced(draws, count) for symbol, draws in values.items()}


def improved(model: Model, verdicts: Sequence[Verdict], draws: Any = None) -> Any:
    """The model's formula, with the better curve of each verdict in place of the one that it judged."""
    for verdict in (verdict for verdict in verdicts if verdict.better is None):
        raise UnreliableError(
            f"No basis of up to {limits.PROCESS_BASIS.most:,} functions suffices: {verdict.text}. Use a "
            "smoother kernel, a prior that rules out such short length scales, or s(). Or round the "
            f"variables to at most {limits.PROCESS_POINTS.most:,} different points, where it is exact.",
            draws,
        )
    # A deep copy takes from its memo whatever is already there.
    memo = {id(verdict.curve): verdict.better for verdict in verdicts}
    return copy.deepcopy(model.source, memo | {id(its.priors): its.priors for its in model.source.responses})


def too_small_for(prior: Model, truncations: Sequence[Truncation]) -> list[Verdict]:
    """The verdicts on those bases that do not suffice for draws from the prior."""
    verdicts = []
    for its in truncations:
        sites = [site for site in prior.sites if site.name in (*its.names, f"{its.label} effects")]
        if all(site.is_drawable for site in sites):
            values: Values = {}
            simulate(sites, values, _DRAWS, np.random.default_rng(0))
            verdicts.append(its.verdict(prior, values, _DRAWS, has_data=False))
    return [verdict for verdict in verdicts if not verdict.suffices]
