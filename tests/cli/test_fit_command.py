"""`tractable fit`."""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tractable import progress
from tractable.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
SCHOOLS = [str(EXAMPLES / "schools.bug"), str(EXAMPLES / "schools.json")]
FILES = {
    "models.py": """import tractable as tr
print("loading")
def plain(m, y):
    print("building")
    m.a = tr.Cauchy(per=["서울"])
def broken(m):
    m.a = unknown
def improper(m):
    m.a = tr.Flat()
""",
    "syntax.py": "def model(m:\n",
    "syntax.bug": "model {\n  a ~ dnorm(0, 1\n}",
    "cycle.bug": "model { a ~ dnorm(b, 1); b ~ dnorm(a, 1) }",
    "data.csv": "y\n1\n2\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        try:
            status = main(["fit", *arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_json_has_the_documented_keys(run):
    status, out, err = run(*SCHOOLS, "--json", "--prob", "0.9", "--evidence", "--seed", "1")
    answer = json.loads(out)
    assert (status, err) == (0, "")
    assert list(answer) == ["method", "seconds", "log_evidence", "summary", "notes"]
    assert list(answer["summary"]["theta[1]"]) == ["mean", "sd", "q5", "q50", "q95", "mcse", "ess"]
    assert answer["log_evidence"] == pytest.approx({"value": -31.311, "error": 0}, abs=1e-3)


def test_the_table_lists_what_is_asked_for(run):
    status, out, _ = run(*SCHOOLS, "--var", "tau", "--explain")
    header, row, blank = out.splitlines()[2:5]
    assert (status, header.split()[0], row.split()[0], blank) == (0, "mean", "tau", "")
    assert "theta was integrated out" in out


def test_what_a_python_file_prints_does_not_spoil_the_json(run):
    status, out, err = run("models.py:plain", "data.csv", "--json", "--seed", "1")
    answer = json.loads(out, parse_constant=pytest.fail)
    assert (status, err.split(), answer["log_evidence"]) == (0, ["loading", "building"], None)
    assert answer["summary"]["a[서울]"]["mcse"] is None


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.bug"], 2, "absent.bug"),
        (["syntax.bug"], 2, "Line 3, column 1"),
        (["cycle.bug"], 2, "cycle"),
        (["syntax.py:model"], 2, "syntax.py, line 1: SyntaxError"),
        (["models.py"], 2, "Name the model"),
        (["models.py:plane"], 2, "Did you mean 'plain'"),
        (["models.py:plain"], 2, "needs 'y'"),
        (["models.py:plain", "date.csv"], 2, "Did you mean 'data.csv'"),
        (["models.py:broken"], 2, "models.py, line 7: NameError"),
        ([*SCHOOLS, "--var", "thet"], 2, "Did you mean 'theta'"),
        ([*SCHOOLS, "--prob", "90"], 2, "--prob is 90"),
        ([*SCHOOLS, "--ess", "many"], 2, "invalid float"),
        ([*SCHOOLS, "--method", "ars"], 3, "No reliable answer"),
    ],
)
def test_a_failure_is_a_message_and_a_status(run, arguments, status, message):
    found, out, err = run(*arguments)
    assert (found, out) == (status, "")
    assert message in err and "Traceback" not in err


def test_help_has_examples(run):
    status, out, _ = run("--help")
    assert status == 0 and "tractable fit schools.bug schools.json" in out


def test_the_command_is_light_and_survives_an_ascii_terminal(run):
    command = [sys.executable, "-X", "importtime", "-m", "tractable", "fit", *SCHOOLS, "--explain"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert not imported & {"pandas", "scipy.stats", "scipy.optimize", "jax", "llvmlite", "matplotlib"}


@pytest.mark.parametrize("is_long", [False, True])
def test_only_long_work_shows_a_bar(monkeypatch, is_long):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0 if is_long else 60)
    with progress.progress_bar() as report:
        report("Sampling", 0.5)
        deadline = time.monotonic() + 10 * is_long
        while "Sampling" not in terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.02)
    assert ("Sampling" in terminal.getvalue()) == is_long
