"""`ar()`, `cosy()` and `unstr()`: normal residuals that are correlated within groups.

Each row is stated given the earlier rows of its group, which is the exact likelihood whatever the gaps. Rows
without a response come after all those that have one, so they are drawn afterwards and cost the fit nothing.
"""

from __future__ import annotations

import abc
import bisect
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable import limits, runtime
from tractable.errors import InputError
from tractable.expressions import Array, Node
from tractable.frontends.formula import clock
from tractable.frontends.formula.autoregression import Autoregression
from tractable.frontends.formula.declarations import Declarations, Kind
from tractable.frontends.formula.frame import Frame
from tractable.frontends.formula.groups import correlation_matrix
from tractable.frontends.formula.response import Response
from tractable.frontends.formula.special import OF_RESIDUALS
from tractable.frontends.formula.terms import Statement
from tractable.frontends.formula.timing import AUTOREGRESSION, Timing
from tractable.frontends.formula.tree import Call, is_call, spell
from tractable.frontends.python.series import InParts, Part

NAME = "standardised residuals"
"""Of the rows that have a response. New rows take them over from the fit."""

Residuals = Literal["independent", "fresh", "continued"]
"""Those of new rows: as a mean needs them; correlated among themselves; or with the fitted ones too."""

_ELSEWHERE = {"cosy": "(1 | group)", "unstr": "(0 + factor(time) | group)"}

Window = tuple[float, ...]
"""The times of the rows on which one depends, and then its own."""


class Regressions(NamedTuple):
    """For each window, the standardised residual at its last time, given those at the others."""

    weights: Node
    places: list[Array]
    """For each window, those of its weights."""
    sds: Node


class Correlation(Timing, abc.ABC):
    def learn(self, frame: Frame) -> None:
        """Note in the encoding what the training rows settle."""
        cells = np.column_stack([self.series(frame).codes, self.times(frame)])
        if (is_repeated := _copies(cells) > 0).any():
            assert self.time is not None
            advice = " Say with gr= which rows belong together." * (not self.group)
            raise self.error(
                f"{frame.rows(is_repeated, 1)} has the same {spell(self.time)} as an earlier row of its "
                f"group, but a time can come only once.{advice}"
            )
        if np.bincount(self.series(frame).codes).max() < 2:
            raise self.error("no group has two rows, so nothing is correlated.")

    def times(self, frame: Frame) -> Array:
        if self.time is None:
            return _copies(self.series(frame).codes[:, None]).astype(float)
        return frame.factor(self.time, extensible=True).codes.astype(float)

    def cells(self, frame: Frame, history: Response | None) -> tuple[Array, Array]:
        """The series and the time of each row of the history that has a response, and then of each row.

        A row at a time that its group has had already belongs to another copy of that group.
        """
        frames = [*([(history.frame, history.seen)] if history else []), (frame, np.ones(frame.size, bool))]
        groups = np.concatenate([self.series(its).codes[rows] for its, rows in frames])
        times = np.concatenate([self.times(its)[rows] for its, rows in frames])
        times = self.placed(frame, groups, times)
        return _copies(np.column_stack([groups, times])) * (groups.max() + 1) + groups, times

    def placed(self, frame: Frame, groups: Array, times: Array) -> Array:
        """The times in the unit of the windows. The frame's rows are the last."""
        return times

    def reach(self, known: Sequence[float], place: int) -> slice:
        """Those of the sorted times that matter for one at this place among them."""
        return slice(None)

    def alike(self, window: Window) -> Window:
        """The same for windows with the same correlations."""
        return window

    @abc.abstractmethod
    def declared(self, variables: Declarations, frame: Frame) -> Callable[[list[Window]], Regressions]:
        """Declare its parameters."""

    @abc.abstractmethod
    def description(self) -> str:
        """Completes "their residuals ..." in the notation of a report."""


class Serial(Correlation):
    def __init__(self, call: Call) -> None:
        super().__init__(call, *AUTOREGRESSION)
        self.order = self.lags()

    def _clock(self, frame: Frame) -> dict[str, Any]:
        return frame.encoding.transforms.get(spell(self.call), {"step": 1, "is_even": True})

    def learn(self, frame: Frame) -> None:
        super().learn(frame)
        if self.time is not None:
            learnt = clock.learn(frame, self.time, self.series(frame).codes)
            if self.order > 1 and not learnt["is_even"]:
                raise self.error(f"with p above 1, {spell(self.time)} must be evenly spaced, but for gaps.")
            frame.encoding.transforms[spell(self.call)] = learnt

    def times(self, frame: Frame) -> Array:
        return super().times(frame) if self.time is None else clock.times(frame, self.time)

    def cells(self, frame: Frame, history: Response | None) -> tuple[Array, Array]:
        groups, times = super().cells(frame, history)
        if history is not None and self.time is None:  # nothing says when the new rows come
            groups[-frame.size :] = groups.max() + 1 + self.series(frame).codes
        return groups, times

    def placed(self, frame: Frame, groups: Array, times: Array) -> Array:
        step, is_even = (self._clock(frame)[key] for key in ("step", "is_even"))
        steps = clock.since_first(times, groups) / step
        if is_even and clock.off_the_grid(steps).any():
            raise self.error(f"the times of a group must be whole steps of {step:g} apart, as in the fit.")
        return np.asarray(np.rint(steps) if is_even else steps)

    def reach(self, known: Sequence[float], place: int) -> slice:
        """A run of as many steps as the order hides all that lie beyond it."""
        order = self.order

        def is_run(first: int) -> bool:
            return known[first + order - 1] - known[first] == order - 1

        start = next(filter(is_run, range(place - order, -1, -1)), 0)
        return slice(start, next(filter(is_run, range(place, len(known) - order + 1)), len(known)) + order)

    def alike(self, window: Window) -> Window:
        return tuple(time - window[0] for time in window)

    def declared(self, variables: Declarations, frame: Frame) -> Callable[[list[Window]], Regressions]:
        step, is_even = (self._clock(frame)[key] for key in ("step", "is_even"))
        process = Autoregression.declared(variables, "", self.order, -1 if is_even else 0)
        if self.time is not None and not (is_even and step == 1):
            spacing = "steps" if is_even else "uneven steps, and ar is the correlation at their median"
            frame.notes.append(f"{spell(self.time)} goes in {spacing} of {step:.4g}.")

        def correlations(first: Array, second: Array) -> Node:
            lags, which = np.unique(np.abs(first - second), return_inverse=True)
            found = process.at(lags) if is_even else ex.exp(lags * ex.log(process.coefficients[0]))
            return ex.take(found, which.reshape(first.shape))

        return lambda windows: _by_factorisation(windows, correlations)

    def description(self) -> str:
        return f"follow a stationary autoregression of order {self.order}{self.for_each}"


class Exchangeable(Correlation):
    def __init__(self, call: Call) -> None:
        super().__init__(call, ["time", "gr"])

    def placed(self, frame: Frame, groups: Array, times: Array) -> Array:
        return _copies(groups[:, None]).astype(float) if self.time is None else times

    def alike(self, window: Window) -> Window:
        return (0.0,) * len(window)

    def declared(self, variables: Declarations, frame: Frame) -> Callable[[list[Window]], Regressions]:
        rho = variables.positive(variables.name("cosy", Kind.SPREAD), dist.Uniform(0, 1), 1)

        def regressions(windows: list[Window]) -> Regressions:
            counts = np.array([len(window) - 1 for window in windows])
            totals = (1 - rho) + rho * counts
            places = [np.full(count, place) for place, count in enumerate(counts)]
            return Regressions(rho / totals, places, ex.sqrt((1 - rho) * (1 + rho * counts) / totals))

        return regressions

    def description(self) -> str:
        return f"have the same correlation, cosy, between any two rows{self.for_each}"


class Unstructured(Correlation):
    def __init__(self, call: Call) -> None:
        super().__init__(call, ["time", "gr"])
        if self.time is None or not self.group:
            raise self.error("it needs the times and the groups, as in unstr(visit, subject).")

    def times(self, frame: Frame) -> Array:
        assert self.time is not None
        levels, codes, _ = frame.factor(self.time)
        limits.VISITS.check(len(levels), spell(self.call), "For many times, use ar().")
        return codes.astype(float)

    def declared(self, variables: Declarations, frame: Frame) -> Callable[[list[Window]], Regressions]:
        assert self.time is not None
        levels = frame.factor(self.time).levels
        pairs = {
            f"cortime({levels[i]},{levels[j]})": (i, j)
            for i, j in itertools.combinations(range(len(levels)), 2)
        }
        matrix = correlation_matrix(variables, "cortime", list(pairs), "cortime", np.eye(len(levels)))
        for name, place in pairs.items():
            variables.declare(variables.name(name, Kind.SPREAD), matrix[place])
        return lambda windows: _by_factorisation(windows, lambda i, j: matrix[i.astype(int), j.astype(int)])

    def description(self) -> str:
        return f"have the correlation matrix cortime between their times{self.for_each}"


def taken_aside(stated: Statement, family: str) -> Statement:
    """With the term for its residuals, if it has one, among the additions."""
    calls = [call for call in stated.mean.specials if family == "normal" and is_call(call, *OF_RESIDUALS)]
    mean = stated.mean._replace(specials=[call for call in stated.mean.specials if call not in calls])
    for call in (call for its in (mean, *stated.others.values()) for call in its.specials):
        if advice := _ELSEWHERE.get(call.function):
            raise InputError(
                f"{spell(call)} is for the first formula of the normal family. Here, write {advice}."
            )
    if not calls:
        return stated
    term = _read(calls[0])
    if calls[1:]:
        raise term.error(f"the residuals can have only one structure, and not also {spell(calls[1])}.")
    if stated.additions.keys() - {"se", "sigma"}:
        raise term.error("correlated residuals cannot be censored, truncated or weighted.")
    return stated._replace(mean=mean, additions=stated.additions | {"residuals": calls[0]})


def of(stated: Statement) -> Correlation | None:
    return _read(call) if isinstance(call := stated.additions.get("residuals"), Call) else None


def _read(call: Call) -> Correlation:
    kinds: dict[str, Callable[[Call], Correlation]] = {
        "ar": Serial,
        "cosy": Exchangeable,
        "unstr": Unstructured,
    }
    return kinds[call.function](call)


def _copies(rows: Array) -> Array:
    """For each row of a matrix, how many equal ones come before it."""
    order = np.lexsort(rows.T)
    is_first = np.append(True, np.diff(rows[order], axis=0).any(1))
    found = np.empty(len(rows), int)
    found[order] = np.arange(len(rows)) - np.maximum.accumulate(np.arange(len(rows)) * is_first)
    return found


def _by_factorisation(windows: list[Window], correlations: Callable[[Array, Array], Node]) -> Regressions:
    """One Cholesky factor serves all the windows with which a longer one begins, as under dropout."""
    longest: list[Window] = []
    owners: dict[Window, int] = {}
    for window in sorted(windows, reverse=True):
        if not longest or longest[-1][: len(window)] != window:
            longest.append(window)
        owners[window] = len(longest) - 1
    size = max(map(len, longest))
    times = np.array([window + window[:1] * (size - len(window)) for window in longest])
    is_real = np.arange(size) < np.array(list(map(len, longest)))[:, None]
    is_pair = is_real[:, :, None] & is_real[:, None, :] & ~np.eye(size, dtype=bool)
    found = correlations(*np.broadcast_arrays(times[:, :, None], times[:, None, :]))
    root = ex.cholesky(found * is_pair.astype(float) + np.eye(size))
    sds, rows = ex.diagonal(root), [owners[window] * size + len(window) - 1 for window in windows]
    places = [row * size + np.arange(row % size) for row in rows]
    return Regressions(-(ex.triangular_inverse(root) * sds[..., None]), places, ex.take(sds, np.array(rows)))


def _earlier(term: Correlation, groups: Array, times: Array, turns: Array) -> tuple[list[list[int]], Array]:
    """Those on which each row depends, and its stage. A group's rows are taken by turn, then by time."""
    found: list[list[int]] = [[] for _ in groups]
    order, stages, at = np.lexsort((times, turns, groups)), np.empty(len(groups), int), times.tolist()
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        runtime.checkpoint()
        stages[rows], known, taken = np.arange(len(rows)), list[float](), list[int]()
        for row in rows.tolist():
            place = bisect.bisect(known, at[row])
            found[row] = taken[term.reach(known, place)]
            limits.WINDOW.check(len(found[row]), spell(term.call), "For large groups, use (1 | g).")
            known.insert(place, at[row])
            taken.insert(place, row)
    return found, stages


def correlated(
    term: Correlation,
    variables: Declarations,
    response: Response,
    each: dist.Normal,
    history: Response | None,
) -> InParts:
    """The response, whose rows by themselves are as `each`. They continue the `history`, if any."""
    frame, simulating = response.frame, variables.graph.simulating
    regressions, (groups, times) = term.declared(variables, frame), term.cells(frame, history)
    past, seen = len(groups) - frame.size, response.seen & (not simulating)
    earlier, stages = _earlier(term, groups, times, np.append(np.zeros(past), 2 - seen))
    loc, scale = (ex.broadcast(node, (frame.size,)) for node in (each.loc, each.scale))
    # Rows with the same sigma share their weights, which keeps the sufficient statistics few.
    firsts, kinds = ex.distinct(ex.signatures(scale))
    sigmas, kinds = ex.join([ex.restrict(scale, firsts), 1.0]), np.append(np.full(past, len(firsts)), kinds)
    before = [variables.declare(NAME, dist.Normal(0, 1), (past,))] if past else []
    if (rows := np.flatnonzero(seen)).size:
        variables.declare(NAME, (response.values[rows] - ex.restrict(loc, rows)) / ex.restrict(scale, rows))

    def part(own: Array) -> Part:
        rows, at = own + past, times.tolist()
        windows: dict[Window, int] = {}
        which = np.array([
            windows.setdefault(term.alike(tuple(at[x] for x in (*earlier[row], row))), len(windows))
            for row in rows.tolist()
        ])  # fmt: skip
        weights, places, sds = regressions(list(windows))
        counts = np.array(list(map(len, places)))[which]
        is_used = np.arange(max(counts.max(), 1)) < counts[:, None]
        sources, chosen = np.full(is_used.shape, rows[0]), np.zeros(is_used.shape, int)
        sources[is_used] = np.fromiter(itertools.chain.from_iterable(earlier[row] for row in rows), int)
        chosen[is_used] = np.concatenate([places[window] for window in which])
        ends = np.broadcast_arrays(kinds[rows, None], kinds[sources])
        slopes = _once_each(
            lambda w, i, j: (
                ex.take(weights, w) * (ex.take(sigmas, i) / ex.take(sigmas, j) if (i != j).any() else 1)
            ),
            chosen,
            *(end * is_used for end in ends),
        )
        spread = _once_each(lambda w, i: ex.take(sds, w) * ex.take(sigmas, i), which, kinds[rows])

        def given(value: Node) -> dist.Normal:
            gaps = ex.restrict(ex.join([*before, value - loc]), sources) * is_used.astype(float)
            return dist.Normal(ex.restrict(loc, own) + ex.sum_over(slopes * gaps, -1), spread)

        return Part(own, given, stages[rows])

    return InParts([part(np.flatnonzero(rows)) for rows in (seen, ~seen) if rows.any()])


def _once_each(compute: Callable[..., Node], *indices: Array) -> Node:
    """`compute(*indices)`, with no work for a combination that has come before."""
    shape = [int(index.max()) + 1 for index in indices]
    keys, which = np.unique(np.ravel_multi_index(indices, shape), return_inverse=True)
    return ex.take(compute(*np.unravel_index(keys, shape)), which.reshape(indices[0].shape))
