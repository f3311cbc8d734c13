"""A full disk, a closed pipe or a signal leaves no stray file, spoils no earlier one, and is said plainly."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tractable as tr
from tractable.cli import main

resource = pytest.importorskip("resource")
FIT = ["fit", "y ~ 1", "rows.csv", "--seed", "1"]
WRITERS = {
    "out.nc": [*FIT, "--out"],
    "out.html": [*FIT, "--report"],
    "out.svg": ["explain", "y ~ 1", "rows.csv", "--diagram"],
    "out.csv": ["predict", "fit.nc", "--out"],
    "out.png": ["check", "fit.nc", "--plot"],
    "out.pdf": ["explore", "rows.csv", "--response", "y", "--plot"],
    "folder": [*FIT, "--by", "g", "--workers", "1", "--out"],
}
needs_a_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def post(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("y,g\n1,a\n2,a\n4,a\n3,b\n,b\n5,b\n9,b\n")
    post = tr.fit(tr.formula("y ~ 1"), "rows.csv", seed=1)
    post.save("fit.nc")
    return post


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@contextlib.contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def command(arguments, redirection="", **streams):
    line = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-m", "tractable", *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(line, text=True, env=os.environ | {"PYTHONUNBUFFERED": ""}, **streams)


@pytest.mark.parametrize(("name", "room"), [*((name, 100) for name in WRITERS), ("out.svg", 2000)])
def test_a_full_disk_keeps_the_earlier_file(name, room, capsys):
    assert main([*WRITERS[name], name]) == 0
    before = files()
    with room_for(room):
        status = main([*WRITERS[name], name])
    assert status == 2 and "File too large" in capsys.readouterr().err and files() == before


def test_a_file_that_fails_costs_neither_the_other_nor_the_summary(capsys):
    with room_for(Path("fit.nc").stat().st_size + 4096):
        status = main([*FIT, "--json", "--out", "out.nc", "--report", "out.html"])
    printed = capsys.readouterr()
    assert status == 2 and "Cannot write 'out.html'" in printed.err and not Path("out.html").exists()
    assert json.loads(printed.out)["method"] == tr.load("out.nc").method


def test_a_disk_that_is_full_already_is_reported_before_the_fit(capsys):
    with room_for(0):
        status = main(["fit", "absent.bug", "--out", "out.nc"])
    assert status == 2 and "Cannot write 'out.nc'" in capsys.readouterr().err


# The signal comes when the file is complete, but still has its hidden name.
SIGNALLED = """
import os, signal, sys
import tractable as tr

number = getattr(signal, sys.argv[1])
signal.signal(number, signal.SIG_DFL)
os.fsync = lambda _: os.kill(os.getpid(), number)
tr.load("fit.nc").save("fit.nc")
"""


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_process_and_leaves_nothing(name):
    before = files()
    assert subprocess.run([sys.executable, "-c", SIGNALLED, name]).returncode == -getattr(signal, name)
    assert files() == before


def test_a_program_keeps_its_handlers(post, monkeypatch):
    heard, others = [], signal.getsignal(signal.SIGHUP)
    with ThreadPoolExecutor() as pool:
        pool.submit(post.save, "threaded.nc").result()
    before = signal.signal(signal.SIGTERM, lambda number, _: heard.append(number))
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    try:
        post.save("out.nc")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert heard == [signal.SIGTERM] and signal.getsignal(signal.SIGHUP) is others
    assert repr(tr.load("out.nc")) == repr(tr.load("threaded.nc")) == repr(post)


@needs_a_full_device
@pytest.mark.parametrize(
    ("arguments", "redirection", "cause"),
    [
        (FIT, ">/dev/full", "No space left on device"),
        (["--version"], ">/dev/full", "No space left on device"),
        (FIT, ">&-", "stdout is closed"),
    ],
)
def test_output_that_cannot_be_written(arguments, redirection, cause):
    done = command(arguments, redirection)
    assert (done.returncode, done.stderr) == (2, f"tractable: Cannot write the output: {cause}.\n")


@needs_a_full_device
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_notes_that_cannot_be_written_do_not_cost_the_answer(redirection):
    done = command([*FIT, "--json", "--drop-missing"], redirection)
    assert done.returncode == 0 and json.loads(done.stdout)["notes"]


def test_workers_need_no_stderr():
    done = command([*FIT, "--json", "--by", "g", "--workers", "2"], "2>&-")
    assert done.returncode == 0 and len(json.loads(done.stdout)["groups"]) == 2


def test_many_fits_go_on_when_there_is_room_again(capsys):
    with room_for(600):
        status = main([*WRITERS["folder"], "folder"])
    assert status == 2 and "Cannot write 'folder/" in capsys.readouterr().err
    assert main([*WRITERS["folder"], "folder"]) == main([*WRITERS["folder"], "fresh"]) == 0
    assert Path("folder/summary.csv").read_bytes() == Path("fresh/summary.csv").read_bytes()
    assert not list(Path().rglob(".*"))


def test_a_closed_pipe_does_not_change_the_exit_status():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        passed = command(FIT, stdout=pipe)
        failed = command([*FIT, "--by", "g", "--workers", "1", "--max-seconds", "1e-9"], stdout=pipe)
    assert (passed.returncode, passed.stderr) == (0, "")
    assert failed.returncode == 3 and failed.stderr.startswith("tractable: 2 of 2 groups failed")
