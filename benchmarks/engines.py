"""Run one engine on one case, in a fresh process with empty caches."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from timing import Job, Kind, Run, Timing

HERE = Path(__file__).resolve().parent
TIMEOUT = 400  # seconds, for a worker that hangs; a peer's fits have budgets of their own


def executable(variable: str, default: str, fallback: str) -> str:
    """The environment's choice, else `default` under the repository's root, else `fallback`."""
    local = HERE.parent / default
    return os.environ.get(variable) or (str(local) if local.exists() else fallback)


def tractable_command() -> str:
    return executable("TRACTABLE", ".venv/bin/tractable", "tractable")


def run_cold(command: Sequence[object], timeout: float) -> subprocess.CompletedProcess:
    """Run `command` with every compilation cache empty, and leave none of its children behind."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {
            "TMPDIR": scratch,
            "NUMBA_CACHE_DIR": f"{scratch}/numba",
            "PYTENSOR_FLAGS": f"base_compiledir={scratch}/pytensor",
        }
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        with subprocess.Popen(
            [str(word) for word in command],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                output, messages = process.communicate(timeout=timeout)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, output, messages)


def run_job(job: Job) -> list[Run]:
    """The job's fits, or none if the engine does not apply to the case."""
    if job.engine == "tractable":
        worker = [executable("TRACTABLE_PYTHON", ".venv/bin/python", sys.executable), HERE / "own_worker.py"]
    else:
        worker = [executable("PEERS_PYTHON", ".venv-peers/bin/python", sys.executable), HERE / "worker.py"]
    try:
        done = run_cold([*worker, json.dumps(asdict(job))], TIMEOUT)
    except subprocess.TimeoutExpired:
        return [Run("first", job.run, Timing(Kind.FAILED, note=f"no answer in {TIMEOUT} s"))]
    runs = [Run.from_dict(json.loads(line)) for line in done.stdout.splitlines() if line.startswith("{")]
    if done.returncode:
        note = f"exit {done.returncode}: {' '.join(done.stderr.split())[-300:]}"
        runs.append(Run("refit" if runs else "first", job.run, Timing(Kind.FAILED, note=note)))
    return runs
