"""Where batches run: in processes of our own, which talk through pipes, or on a Dask cluster."""

from __future__ import annotations

import contextlib
import gc
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from typing import Any, Protocol

from tractable.errors import InputError
from tractable.many.job import Outcome, fit_batch

Batch = Future[tuple[list[Outcome], float]]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_CONNECT_SECONDS = 10


class Pool(Protocol):
    death: type[Exception]
    """What a batch raises when it is lost with its worker."""

    def capacity(self) -> int:
        """How many batches to have under way."""

    def submit(self, packed_job: bytes, packed_groups: bytes) -> Batch: ...

    def close(self) -> None:
        """Abandon what is still under way."""


class Processes:
    """loky starts them without running the user's script again, and without forking its threads.

    Each has an executor to itself, since a death breaks an executor with all of its batches.
    """

    death: type[Exception] = BrokenExecutor

    def __init__(self, count: int) -> None:
        self._count = count
        self._latest: dict[Any, Batch] = {}

    def capacity(self) -> int:
        return self._count

    def submit(self, packed_job: bytes, packed_groups: bytes) -> Batch:
        import loky

        executor = next((executor for executor, batch in self._latest.items() if batch.done()), None)
        if executor is None:
            executor = loky.ProcessPoolExecutor(
                1, initializer=_serve, initargs=[os.getpid()], env=_ONE_THREAD
            )
        try:
            self._latest[executor] = executor.submit(fit_batch, packed_job, packed_groups)
        except BrokenExecutor:
            if self._latest.pop(executor, None) is None:
                raise
            executor.shutdown()
            return self.submit(packed_job, packed_groups)
        return self._latest[executor]

    def close(self) -> None:
        for executor in self._latest:
            executor.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    def follow_parent() -> None:  # one that is killed cannot end its workers
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    gc.freeze()  # or each full collection walks all that was imported
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles it
    os.dup2(2, 1)  # what a model prints must not spoil the command's JSON
    threading.Thread(target=follow_parent, daemon=True).start()


class Cluster:
    """Dask itself moves a batch to another worker, and gives up only on one that has killed several."""

    def __init__(self, client: Any) -> None:
        from distributed import KilledWorker

        self.death: type[Exception] = KilledWorker
        self._client, self._executor = client, client.get_executor(pure=False)
        self._threads, self._counted_at = 0, -math.inf

    def capacity(self) -> int:
        if time.monotonic() > self._counted_at + 1:  # workers come and go
            self._threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return 2 * max(self._threads, 1)  # a second batch hides the round trip

    def submit(self, packed_job: bytes, packed_groups: bytes) -> Batch:
        batch: Batch = self._executor.submit(fit_batch, packed_job, packed_groups)
        return batch

    def close(self) -> None:
        self._executor.shutdown(wait=False)


@contextlib.contextmanager
def connection(client: Any) -> Iterator[Any]:
    """The user's Dask client, or one of our own to the scheduler at an address."""
    if not isinstance(client, str):
        if not (client is None or hasattr(client, "get_executor")):
            raise InputError(f"client is {client!r}, but must be a Dask Client or a scheduler's address.")
        yield client
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs Dask. Install it with: pip install 'tractable[dask]'") from None
    try:
        own = Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at '{client}': {error}") from None
    with own:
        yield own
