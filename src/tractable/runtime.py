"""How work meets the machine: cache-sized chunks, threads, deadlines and BLAS limits."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, ParamSpec, TypeVar

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Result = TypeVar("Result")

CACHE_ELEMENTS = 2**15
_MOST_ELEMENTS = 2**19
_AMORTISED = 24  # how many times a chunk's arithmetic should outweigh the cost of its calls
_MOSTLY_ARITHMETIC = 18  # below this ratio, threads lose more to the interpreter's lock than they gain
_LARGE_BLOCK = 30 * 2**20
_POLL = 0.05  # seconds
_WORTH_THREADS = 3e6  # nanoseconds of counted work
_LONGEST_PRODUCT = 4 * 10**9  # multiplications in one call: about a fifth of a second
_SHORTEST_SUM = 256  # terms; with fewer, adding up the parts would take longer than making them


def lock() -> threading.RLock:
    """One that a forked child never inherits from a thread that it does not have."""
    new = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=new.acquire, after_in_parent=new.release, after_in_child=new.release)
    return new


SETTINGS = lock()
"""Hold it while warning filters or plot styles are changed: two threads would restore each other's."""
_blas_lock = lock()
_blas_users = 0
_blas_limit: Any = None


class cached_property(functools.cached_property[Result]):
    """For long work. Python 3.11's own has one lock for all objects, so fits in threads would queue."""

    def __init__(self, function: Callable[[Any], Result]) -> None:
        super().__init__(function)
        self.lock = contextlib.nullcontext()


class OutOfTimeError(Exception):
    pass


class _Job(threading.local):
    """A fit's threads share its deadline, and are all told when one of them fails or the user interrupts."""

    deadline = math.inf
    cancelled: threading.Event | None = None
    is_interrupted = False

    work = 0.0


_job = _Job()


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    before, _job.deadline = _job.deadline, time.monotonic() + seconds
    try:
        with _remembering_interrupts():
            yield
    finally:
        _job.deadline = before


@contextlib.contextmanager
def _remembering_interrupts() -> Iterator[None]:
    """Python drops a Ctrl-C that lands in a finaliser, as when nodes are freed. Checkpoints repeat it."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def interrupt(*_: object) -> None:
        _job.is_interrupted = True
        raise KeyboardInterrupt

    try:
        signal.signal(signal.SIGINT, interrupt)
        yield
    finally:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        finally:  # even after a second Ctrl-C
            _job.is_interrupted = False


def count_work(nanoseconds: float) -> None:
    _job.work += nanoseconds


def counted_work() -> float:
    """All that this thread has done, or shared out, so far. Only differences mean anything."""
    return _job.work


def checkpoint() -> None:
    """Long work calls this often."""
    if _job.is_interrupted:
        raise KeyboardInterrupt
    if time.monotonic() > _job.deadline or (_job.cancelled is not None and _job.cancelled.is_set()):
        raise OutOfTimeError


def before_pass(elements: int) -> None:
    """A checkpoint for code that mostly meets small arrays, where reading the clock would cost too much."""
    if elements > CACHE_ELEMENTS:
        checkpoint()


def product(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """`a @ b` for matrices. A large one is summed in parts, since nothing can stop a call of BLAS."""
    step = max(_LONGEST_PRODUCT // max(len(a) * b.shape[1], 1), _SHORTEST_SUM)
    total: NDArray[Any] = a[:, :step] @ b[:step]
    for start in range(step, len(b), step):
        checkpoint()
        total += a[:, start : start + step] @ b[start : start + step]
    return total


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds a Ctrl-C back until the end. While JAX loads, one would be lost or would crash the process."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For work whose order matters, or a worker process whose neighbours have the other cores."""
    before, _job.cancelled = _job.cancelled, threading.Event()
    try:
        yield
    finally:
        _job.cancelled = before


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order. The threads end with the call, so a later fork is safe."""
    if len(items) < 2 or _job.cancelled is not None or (workers := min(cores(), len(items))) < 2:
        return [function(item) for item in items]
    deadline, cancelled = _job.deadline, threading.Event()

    def enter() -> None:
        _job.deadline, _job.cancelled = deadline, cancelled

    pool = ThreadPoolExecutor(workers, initializer=enter)
    try:
        return list(pool.map(function, items))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def in_background(function: Callable[[], Result]) -> Result:
    """For a call that nothing can stop. After a deadline or Ctrl-C, it is left to end by itself."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function)
    pool.shutdown(wait=False)
    while not wait([future], _POLL).done:
        checkpoint()
    pool.shutdown()
    return future.result()


def in_chunks(
    run: Callable[[slice], None], count: int, footprint: int, work: float, overhead: float, reading: float = 0
) -> None:
    """Call `run` on slices of `count` points. The slices never depend on the number of cores.

    Each call also pays for `reading` its matrices, which unlike Python's `overhead` holds no other thread up.
    """
    amortising = min(_AMORTISED * (overhead + reading) / max(work, 1), _MOST_ELEMENTS / max(footprint, 1))
    size = max(CACHE_ELEMENTS // max(footprint, 1), math.ceil(amortising), 1)
    is_threaded = (
        count * work > _WORTH_THREADS and min(size, count / 2) * work > _MOSTLY_ARITHMETIC * overhead
    )
    parts = 2 * math.ceil(count / size / 2) if is_threaded else math.ceil(count / size)
    chunks = [slice(count * k // parts, count * (k + 1) // parts) for k in range(parts)]
    chunks = [chunk for chunk in chunks if chunk.stop > chunk.start]
    if is_threaded:
        in_parallel(run, chunks)
    else:
        for chunk in chunks:
            run(chunk)


class _BlasController(threadpoolctl.ThreadpoolController):  # type: ignore[misc]
    def _make_controller_from_path(self, filepath: str) -> None:
        """Resolving the path of every loaded library would take as long as a small fit."""
        if any(name in os.path.basename(filepath).lower() for name in ("blas", "blis", "mkl")):
            super()._make_controller_from_path(filepath)


@functools.cache
def _prepare_heap() -> None:
    """Faulting pages in would otherwise cost more than the arithmetic on them.

    Once it has freed one large block, glibc stops handing smaller ones back to the system after each use.
    """
    np.empty(_LARGE_BLOCK, dtype=np.uint8)


@functools.cache
def _blas() -> Any:
    return _BlasController().select(user_api="blas")


@contextlib.contextmanager
def _in_control_of_blas() -> Iterator[None]:
    """Newer versions of threadpoolctl silently ignore all threads but the first to set a limit."""
    release = getattr(threadpoolctl.OpenBLASController, "clear_controlling_thread", lambda force: None)
    release(force=True)
    yield
    release(force=True)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small and our threads are our own. The last fit to finish restores the limit."""
    global _blas_users, _blas_limit
    _prepare_heap()
    with _blas_lock:
        if not _blas_users:
            with _in_control_of_blas():
                _blas_limit = _blas().limit(limits=1)
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                with _in_control_of_blas():
                    _blas_limit.restore_original_limits()


def numerical(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run under the settings of a fit."""

    @functools.wraps(function)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with one_blas_thread(), np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return wrapped
