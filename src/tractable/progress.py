"""Messages on stderr, and a progress bar that appears only once work has lasted a second."""

from __future__ import annotations

import contextlib
import datetime
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator

from tractable.errors import InputError

Progress = Callable[[str, float], None] | bool | None

_QUIET_SECONDS = 1.0
_LOG_SECONDS = 10.0


def say(message: str) -> None:
    """A log that is full or closed must not cost the work that it tells of."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            print(message, file=sys.stderr, flush=True)


def _in_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def time_left(seconds: float, fraction: float | None) -> str:
    """Of a stage that has taken so long for this fraction of its work; empty while that says too little."""
    if not fraction or fraction >= 1 or seconds < _QUIET_SECONDS:
        return ""
    return f"about {datetime.timedelta(seconds=math.ceil(seconds * (1 - fraction) / fraction))} left"


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives the function that the work reports to. It draws on stderr, and only in a terminal."""
    latest: tuple[str, float | None] = ("Fitting", None)
    stage_began = time.monotonic()
    finished = threading.Event()

    def report(stage: str, fraction: float) -> None:
        nonlocal latest, stage_began
        if stage != latest[0]:
            stage_began = time.monotonic()
        latest = stage, fraction

    def draw() -> None:
        if finished.wait(_QUIET_SECONDS):
            return
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[left]}"),
        )
        with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
            task = bar.add_task(latest[0], total=None, left="")
            while not finished.wait(0.1):
                stage, fraction = latest
                total, left = (
                    None if fraction is None else 1.001,
                    time_left(time.monotonic() - stage_began, fraction),
                )
                bar.update(task, description=stage, completed=fraction, total=total, left=left)

    thread = threading.Thread(target=draw if _in_terminal() else None, daemon=True)
    thread.start()
    try:
        yield report
    finally:
        finished.set()
        thread.join()


@contextlib.contextmanager
def progress_log() -> Iterator[Callable[[str, float], None]]:
    """For work that may take hours: the bar in a terminal, and in a notebook or a log a line now and then."""
    printed_at = time.monotonic()

    def report(stage: str, fraction: float) -> None:
        nonlocal printed_at
        if time.monotonic() > printed_at + _LOG_SECONDS:
            printed_at = time.monotonic()
            say(stage)

    with progress_bar() as bar:
        yield bar if _in_terminal() else report


def reporting(progress: Progress) -> contextlib.AbstractContextManager[Callable[[str, float], None]]:
    """The function that work reports to, for a user's `progress` option."""
    if progress is True:
        return progress_log()
    if progress is None or progress is False:
        return contextlib.nullcontext(lambda stage, fraction: None)
    if not callable(progress):
        raise InputError(
            f"progress is {progress!r}, but must be True, False, or a function of a stage and a fraction."
        )
    return contextlib.nullcontext(progress)
