"""Time one peer on one case: `worker.py PEER CASE_FOLDER LIMIT`.

Prints a `Timing` as a line of JSON each time it learns more, so that the last line stands if the
alarm ends the process inside a compiler or a long warm-up. Prints nothing if the peer does not
apply to the case.
"""

import importlib
import json
import signal
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats

from corpus import TARGET_ESS, Case
from peers import Progress
from timing import Kind, Timing

MIN_ESS = 25  # below this an estimate of the ESS is too noisy to extrapolate
ENOUGH_ESS, ENOUGH_SECONDS = 250, 2  # past both, extrapolate and save the time
GRACE = 2  # seconds past the limit in which a stopped peer may hand in its draws
POINT_TOLERANCE = 0.5  # posterior sds between a point estimate and the posterior mean


def bulk_ess(draws: np.ndarray) -> float:
    return float(array_stats.ess(draws, method="bulk")) if np.ptp(draws) > 0 else 1.0


def judge_chains(case: Case, progress: Progress) -> tuple[Timing, bool]:
    """The time to the target ESS, and whether it is known well enough to stop."""
    ess = {name: bulk_ess(draws) for name, draws in progress.values.items()}
    slowest = min(ess, key=ess.get)
    note = (
        f"set-up {progress.setup:.3g} s, then ESS {ess[slowest]:.0f} ({slowest}) in {progress.sampling:.3g} s"
    )
    if ess[slowest] < MIN_ESS:
        return Timing(Kind.LOWER_BOUND, progress.setup + progress.sampling, note=note), False
    wrong = [name for name, draws in progress.values.items() if case.is_wrong(name, draws.mean(), ess[name])]
    kind = Kind.MEASURED if ess[slowest] >= TARGET_ESS else Kind.EXTRAPOLATED
    seconds = progress.setup + progress.sampling * TARGET_ESS / ess[slowest]
    enough = kind == Kind.MEASURED or (ess[slowest] >= ENOUGH_ESS and progress.sampling >= ENOUGH_SECONDS)
    return Timing(kind, seconds, wrong, note), enough


def judge_point(case: Case, progress: Progress) -> tuple[Timing, bool]:
    wrong = [
        name
        for name, value in progress.values.items()
        if not abs(value - case.quantities[name]["mean"]) <= POINT_TOLERANCE * case.quantities[name]["sd"]
    ]
    return Timing(Kind.MEASURED, progress.setup, wrong, "point estimate"), True


def report(timing: Timing) -> None:
    print(json.dumps(asdict(timing)), flush=True)


def main(name: str, case: Case, limit: float) -> None:
    peer = importlib.import_module(f"peers.{name}")
    if not peer.applies(case):
        return
    judge = judge_point if name == "lme4" else judge_chains
    report(Timing(Kind.LOWER_BOUND, limit, note="stopped during set-up"))
    signal.setitimer(signal.ITIMER_REAL, limit + GRACE)
    deadline = time.perf_counter() + limit
    for progress in peer.run(case, deadline):
        timing, enough = judge(case, progress)
        report(timing)
        if enough or time.perf_counter() > deadline:
            break
    signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    main(sys.argv[1], Case(Path(sys.argv[2])), float(sys.argv[3]))
