"""`max_seconds` and Ctrl-C end a fit that would otherwise take very long."""

import contextlib
import itertools
import pickle
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from guest.fits import FITS, fit

import tractable as tr
from tractable import runtime
from tractable.graph import simulation

PROMPT = 10  # seconds; generous, for a busy machine
WITH_EARLY_DRAWS = [
    "gaussian",
    "transported",
    "summed",
    "threaded",
    "importance",
    "metropolis",
    "gibbs",
    "hmc",
    "nuts",
]


@pytest.mark.parametrize("name", FITS)
def test_time_can_run_out_at_any_stage(name, monkeypatch):
    """A clock that ticks whenever it is read puts the deadline at the same stage on every machine."""
    ticks = itertools.count()
    monkeypatch.setattr(runtime, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(runtime, "_POLL", None)  # or a slow compilation would read it more often
    fit(name, max_seconds=1e9)
    whole = next(ticks)
    for share in (0.1, 0.5, 0.99):
        with pytest.raises(tr.UnreliableError, match="No reliable answer within") as caught:
            fit(name, max_seconds=max(share * whole - 2, 0.5))
    if name in WITH_EARLY_DRAWS:
        partial = pickle.loads(pickle.dumps(caught.value)).partial  # as from a worker process
        assert type(partial) is tr.Posterior
        assert np.isfinite(partial.summary()["mean"]).all()
        assert not all(check.passed for check in partial.record.checks)


@pytest.mark.parametrize("name", FITS)
def test_a_long_fit_is_bounded(name):
    start = time.monotonic()
    with contextlib.suppress(tr.UnreliableError):
        fit(name, ess=1e6, max_seconds=0.2)
    assert time.monotonic() - start < PROMPT


@pytest.mark.parametrize("seconds", [0.2, 2])
def test_a_large_design_is_stopped_while_it_is_built(seconds):
    """Unchecked, the algebra before the first evaluation takes many times as long."""
    data = {
        "shop": [f"s{i % 2000}" for i in range(10_000)],
        "y": np.random.default_rng(0).normal(size=10_000),
    }
    start = time.thread_time()
    with contextlib.suppress(tr.UnreliableError):
        tr.fit(tr.formula("y ~ shop"), data, seed=1, max_seconds=seconds)
    assert time.thread_time() - start < seconds + 2.5


def test_many_terms_are_stopped_while_they_are_resolved(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(runtime, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    names = [f"x{i}" for i in range(50)]
    data = dict(zip(["y", *names], np.random.default_rng(0).normal(size=(51, 60))))
    model = tr.formula("y ~ " + " + ".join(names))
    for allowed in 25, 75:  # while the columns are centred, and while their coefficients are declared
        with runtime.time_limit(allowed), pytest.raises(runtime.OutOfTimeError):
            model.build(tr.data.load(data))


def test_a_long_product_is_made_in_parts(monkeypatch):
    monkeypatch.setattr(runtime, "_LONGEST_PRODUCT", 1)
    a, b = np.random.default_rng(0).integers(9, size=(2, 700, 3))
    assert np.array_equal(runtime.product(a.T, b), a.T @ b)
    with runtime.time_limit(-1), pytest.raises(runtime.OutOfTimeError):
        runtime.product(a.T, b)


def test_many_draws_are_made_in_parts(monkeypatch):
    model = tr.bugs("model { m ~ dnorm(0, 1); for (i in 1:30) { x[i] ~ dnorm(m, 100) } }")
    whole = tr.simulate(model, draws=500, seed=1)
    monkeypatch.setattr(simulation, "_MOST_AT_ONCE", 1000)
    assert np.array_equal(tr.simulate(model, draws=500, seed=1)["x"], whole["x"])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_that_lands_in_a_finaliser_is_not_lost():
    class Interrupting:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def model(m):
        Interrupting()
        m.x = tr.StudentT(4, 0, 1)
        m.y = tr.Normal(m.x, 1, observed=1)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tr.fit(tr.model(model), seed=1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        fit("closed form")
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_slow_function_is_stopped_between_its_calls():
    calls = itertools.count()

    def slow(x):
        time.sleep(0.2 * (next(calls) > 40))
        return -(float(x[0]) ** 2) - float(x[1]) ** 2

    start = time.monotonic()
    with pytest.raises(tr.UnreliableError, match="No reliable answer within"):
        tr.fit(tr.density(slow, x=tr.real(2)), seed=1, max_seconds=0.5)
    assert time.monotonic() - start < PROMPT


# It says when work has begun in the function that is named, and then goes on as the command does.
COMMAND = """
import os, signal, sys, threading, time
from tractable.cli import main

def announce(function):
    while not any(frame.f_code.co_name == function for frame in frames()):
        time.sleep(0.005)
    os.write(1, b"working\\n")

def frames():
    for frame in sys._current_frames().values():
        while frame:
            yield frame
            frame = frame.f_back

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
threading.Thread(target=announce, args=[sys.argv.pop(1)], daemon=True).start()
sys.exit(main())
"""
MODEL = """
data { for (i in 1:20000) { x[i] ~ dnorm(0, 1); y[i] ~ dt(x[i], 1, 4) } }
model { for (j in 1:3) b[j] ~ dnorm(0, 1); for (i in 1:20000) y[i] ~ dt(b[1] + b[2] * x[i], exp(b[3]), 4) }
"""


@pytest.mark.skipif(sys.platform == "win32", reason="signals are sent in another way")
@pytest.mark.parametrize(
    ("method", "function"),
    [("importance", "in_parallel"), ("gibbs", "advance"), ("nuts", "runner_for"), ("nuts", "transitions")],
)
def test_an_interrupt_ends_the_command_quietly(method, function, tmp_path):
    (path := tmp_path / "model.bug").write_text(MODEL)
    command = [sys.executable, "-c", COMMAND, function, "fit", path, "--method", method, "--ess", "1e6"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"working\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=PROMPT) == (b"", b"")
        finally:
            process.kill()
    assert process.returncode == 130


# It interrupts itself when NumPy is first looked for.
EARLY = """
import signal, sys, tractable_launcher

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, args: event == "import" and args[0] == "numpy" and signal.raise_signal(2))
sys.exit(tractable_launcher.main())
"""


def test_an_interrupt_during_the_first_imports_ends_the_command_quietly():
    done = subprocess.run([sys.executable, "-c", EARLY, "--version"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")
