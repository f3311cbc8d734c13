"""A fit under a time limit: what it has to show when the time is up, and how it goes on."""

from __future__ import annotations

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from tractable import limits, native, runtime
from tractable.errors import UnreliableError
from tractable.planner.checks.promise import judge
from tractable.planner.loop import resume
from tractable.planner.plan import findings_among
from tractable.planner.running import LatestDraws
from tractable.progress import Progress, reporting
from tractable.results import FittedModel, display, regression, tables

Result = TypeVar("Result", bound=FittedModel)

_SECONDS_FOR_A_PARTIAL = 0.5  # one that takes longer to complete waits until it is asked for
UNRELIABLE = "UNRELIABLE: the fit had not finished"


class TimeIsUpError(UnreliableError):
    seconds_needed: float | None = None
    """Roughly how much longer the fit would take; None if it is too early to tell."""


class TimedFit(Generic[Result]):
    def __init__(
        self,
        present: Callable[[FittedModel, TimedFit[Result] | None], Result],
        progress: Progress,
    ) -> None:
        """`present` makes the user's result of some draws, and of the fit if that can go on."""
        self.latest, self._present, self._progress = LatestDraws(), present, progress
        self._stage, self._fraction, self._stage_seconds, self._last_report = "", 0.0, 0.0, 0.0
        self._lock = threading.Lock()

    def report(self, stage: str, fraction: float) -> None:
        now = time.monotonic()
        self._stage_seconds = now - self._last_report + self._stage_seconds * (stage == self._stage)
        self._stage, self._fraction, self._last_report = stage, fraction, now
        self._tell(stage, fraction)

    def run(self, work: Callable[[], FittedModel], seconds: float) -> Result:
        with self._lock, reporting(self._progress) as self._tell, _settings():
            self._last_report = time.monotonic()
            try:
                with runtime.time_limit(seconds), native.one_fit():
                    return self._present(work(), None)
            except UnreliableError as error:
                error.partial = None if error.partial is None else self._present(error.partial, None)
                raise
            except runtime.OutOfTimeError:
                pass
        raise self._out_of_time(seconds)

    def resume(self, seconds: float) -> Result:
        return self.run(lambda: resume(self.latest), seconds)

    def _so_far(self) -> Result | None:
        with self._lock, _settings():
            fitted = self.latest.get()
        return None if fitted is None else self._present(fitted, self)

    def _out_of_time(self, seconds: float) -> TimeIsUpError:
        partial, later, table, fault, shortfall = None, None, "", "it had no draws yet", 1.0
        try:
            with runtime.time_limit(_SECONDS_FOR_A_PARTIAL), _settings():
                if (partial := self._so_far()) is not None:
                    fault = findings_among(partial.record.checks)[0].text
                    if partial.record.answer.chains:  # other methods show only a sample of their draws
                        shortfall = judge(partial, self.latest.problem).shortfall
                    table = table_so_far(partial)
        except runtime.OutOfTimeError:
            if partial is None:
                later, fault = self._so_far, "the method had not finished"
        needed = self._seconds_needed(shortfall)
        outlook = (
            "It is too early to tell how much longer it would need."
            if needed is None
            else f"It would need about {_roughly(needed)} more."
        )
        error = TimeIsUpError(
            f"No reliable answer within {seconds:g} second{'s' * (seconds != 1)}: {fault}. {outlook}",
            partial,
            later=later,
        )
        error.seconds_needed = needed
        if table:
            error.add_note(
                f"\n{table}\n\nThis is the error's `partial`, and `partial.resume()` goes on from it."
            )
        return error

    def _seconds_needed(self, shortfall: float) -> float | None:
        """At the pace of the draws so far. A warm-up or an adaptation has no known end."""
        if self.latest.resume is None or not self._fraction:
            return None
        return self._stage_seconds * (max(shortfall, 1 / self._fraction) - 1)


def table_so_far(partial: FittedModel, prob: float = 0.95) -> str:
    """With the rows that the finished fit would print."""
    if regression.is_printed_as_regression(partial):
        return f"{UNRELIABLE}\n\n{display.as_text(regression.blocks(partial, prob), sys.maxsize)}"
    return tables.as_text(partial.table(prob=prob), UNRELIABLE)


@contextlib.contextmanager
def _settings() -> Iterator[None]:
    with runtime.one_blas_thread(), np.errstate(all="ignore"), limits.within_means("The model"):
        yield


def _roughly(seconds: float) -> str:
    unit, length = ("hour", 3600) if seconds > 5400 else ("minute", 60) if seconds > 90 else ("second", 1)
    count = max(math.ceil(seconds / length), 1)
    return f"{count:,} {unit}{'s' * (count > 1)}"
