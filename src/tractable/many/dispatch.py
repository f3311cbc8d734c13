"""Which groups go together, and what follows a worker's death. None of it can change an answer."""

from __future__ import annotations

import contextlib
import multiprocessing
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import replace
from typing import Any

from tractable import runtime
from tractable.errors import UnreliableError
from tractable.many.groups import Groups, Label
from tractable.many.job import Job, Outcome, pack
from tractable.many.pools import Batch, Cluster, Pool, Processes

_BATCH_SECONDS = 0.5  # long compared with a round trip, yet little is lost if a worker dies
_START_SECONDS = 0.4  # about what a worker takes to import the package
_FEW_GROUPS = 100  # more could not finish in that time
_MOST_DEATHS = 8  # with no answer yet
_DIED = "The process that fitted this group died, even with no other at work. It may have run out of memory."


def dispatch(
    job: Job, groups: Groups, pending: deque[Label], workers: int | None, client: Any
) -> Generator[list[Outcome], None, None]:
    """The outcomes of the pending groups, some at a time, as they finish."""
    count = 1 if multiprocessing.current_process().daemon else workers or runtime.cores()
    if client is None and workers is None and count > 1 and len(pending) <= _FEW_GROUPS:
        yield list(_while_quick(job, groups, pending))
    if client is None and min(count, len(pending)) <= 1:
        yield from _in_this_process(job, groups, pending)
        return
    with contextlib.closing(Processes(count) if client is None else Cluster(client)) as pool:
        yield from _in_pool(pool, job, groups, pending)


def _while_quick(job: Job, groups: Groups, pending: deque[Label]) -> Iterator[Outcome]:
    """A small job is over before workers would have started."""
    deadline = time.monotonic() + min(_START_SECONDS, job.max_seconds or _START_SECONDS)
    while pending and (left := deadline - time.monotonic()) > 0:
        outcome = replace(job, max_seconds=left).fit(groups[pending[0]])
        if not outcome.is_final:
            return
        pending.popleft()
        yield outcome


def _in_this_process(job: Job, groups: Groups, pending: deque[Label]) -> Iterator[list[Outcome]]:
    while pending:
        outcomes, deadline = [], time.monotonic() + _BATCH_SECONDS
        try:
            while pending and time.monotonic() < deadline:
                outcomes.append(job.fit(groups[pending.popleft()]))
        finally:  # an interruption keeps what has finished
            yield outcomes


def _in_pool(pool: Pool, job: Job, groups: Groups, pending: deque[Label]) -> Iterator[list[Outcome]]:
    """Groups that were lost with a worker run again one at a time, so that only the guilty one fails."""
    packed_job, running, suspects = pack(job), dict[Batch, list[Label]](), deque[Label]()
    alone: Batch | None = None
    outcomes: list[Outcome] = []
    answered, deaths, size = 0, 0, 1

    def start(labels: list[Label]) -> Batch:
        batch = pool.submit(packed_job, pack([groups[label] for label in labels]))
        running[batch] = labels
        return batch

    while pending or suspects or running:
        if suspects and not running:
            alone = start([suspects.popleft()])
        while pending and not suspects and alone not in running and len(running) < pool.capacity():
            share = max(len(pending) // (2 * pool.capacity()), 1)  # so that workers finish together
            start([pending.popleft() for _ in range(min(size, share))])
        yield outcomes  # only now, so that no worker waits for the disk
        outcomes = []
        for batch in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            labels = running.pop(batch)
            try:
                found, seconds = batch.result()
            except pool.death as death:
                if not answered and (deaths := deaths + 1) >= max(_MOST_DEATHS, 2 * pool.capacity()):
                    raise UnreliableError(f"Workers keep dying before any group is done: {death}") from None
                if batch is alone:
                    outcomes.append(Outcome(labels[0], error=_DIED, is_final=False))
                else:
                    suspects += labels
            else:
                outcomes += found
                answered += len(found)
                size = max(min(int(_BATCH_SECONDS * len(found) / (seconds + 1e-9)), 4 * size), 1)
    yield outcomes
