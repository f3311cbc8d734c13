"""Run one engine on one case, in a fresh process with empty caches."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from corpus import TARGET_ESS, Case
from timing import Kind, Timing

HERE = Path(__file__).resolve().parent
TRACTABLE_TIMEOUT = 180
START_UP_ALLOWANCE = 120  # seconds for a peer's imports, which are not timed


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
            "TRACTABLE_CACHE": f"{scratch}/tractable",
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


def failure(done: subprocess.CompletedProcess) -> Timing:
    return Timing(Kind.FAILED, note=f"exit {done.returncode}: {' '.join(done.stderr.split())[-200:]}")


def time_tractable(case: Case, repeats: int) -> Timing:
    command = [tractable_command(), "fit", case.model, case.data, "--json", "--seed", 1]
    command += [word for variable in case.variables for word in ("--var", variable)]
    answers = []
    for _ in range(repeats):
        try:
            done = run_cold(command, TRACTABLE_TIMEOUT)
        except (subprocess.TimeoutExpired, FileNotFoundError) as error:
            return Timing(Kind.FAILED, note=str(error))
        if done.returncode:
            return failure(done)
        answers.append(json.loads(done.stdout))
    summary = answers[0]["summary"]
    wrong = [
        name
        for name in case.quantities
        if name not in summary or case.is_wrong(name, summary[name]["mean"], TARGET_ESS)
    ]
    seconds = statistics.median(answer["seconds"] for answer in answers)
    return Timing(Kind.MEASURED, seconds, wrong, answers[0]["method"])


def run_worker(peer: str, case: Case, limit: float) -> Timing | None:
    """The worker's last word on `case`; None if the peer does not apply to it."""
    python = executable("PEERS_PYTHON", ".venv-peers/bin/python", sys.executable)
    try:
        done = run_cold([python, HERE / "worker.py", peer, case.folder, limit], limit + START_UP_ALLOWANCE)
    except subprocess.TimeoutExpired as error:
        return Timing(Kind.FAILED, note=str(error))
    if done.returncode not in (0, -signal.SIGALRM):
        return failure(done)
    reports = [line for line in done.stdout.splitlines() if line.startswith("{")]
    return Timing(**json.loads(reports[-1])) if reports else None


def time_jags(case: Case, limit: float) -> Timing:
    """The better of JAGS with its glm module and without."""
    with_glm = run_worker("jags_glm", case, limit)
    with_glm = replace(with_glm, note=f"glm module; {with_glm.note}")
    # One chain that stands for two needs up to twice the module's time to match it.
    allowance = min(limit, max(1, 2 * with_glm.seconds)) if with_glm.is_estimate else limit
    runs = [with_glm, run_worker("jags", case, allowance)]
    if any(run.is_estimate for run in runs):
        # A bound below the limit is a run that had its chance and fell behind the other.
        runs = [run for run in runs if run.kind != Kind.LOWER_BOUND or run.seconds >= limit]
    return min(runs, key=lambda run: (not run.usable, run.kind == Kind.FAILED, run.seconds or 0))


def time_peer(peer: str, case: Case, limit: float) -> Timing | None:
    return time_jags(case, limit) if peer == "jags" else run_worker(peer, case, limit)
