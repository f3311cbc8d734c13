"""Time one peer on one case: `worker.py JOB`, where JOB is a `Job` in JSON.

Prints a `Run` as a line of JSON for each fit, and nothing if the peer does not apply to the case.
"""

import contextlib
import gc
import importlib
import json
import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

from corpus import Case
from judging import judge_chains, judge_point
from peers import FEWEST_DRAWS, Peer
from timing import RUNS, Job, Kind, Run, Timing

SHORTEST_BUDGET = 1  # second


def out_of_time(*_: object) -> None:
    raise TimeoutError


def time_fit(peer: Peer, data: Path, variant: str, seed: int, budget: float) -> Timing:
    """Draw until the time to the target is known, or the budget is spent. Compilation is left out."""
    judge = judge_chains if peer.makes_draws else judge_point
    timing = Timing(Kind.LOWER_BOUND, budget, note=f"stopped before {FEWEST_DRAWS} draws a chain")
    with contextlib.suppress(TimeoutError), contextlib.closing(peer.fit(data, variant, seed)) as fit:
        signal.setitimer(signal.ITIMER_REAL, budget)
        for progress in fit:
            # The clock stands still while the draws are judged.
            left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
            timing, enough = judge(peer.case, progress, has_reference=data == peer.case.data)
            if enough:
                break
            signal.setitimer(signal.ITIMER_REAL, left)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return replace(timing, variant=variant)


def best_variant(peer: Peer, job: Job) -> Timing:
    timings: list[Timing] = []
    for variant in peer.variants if job.variant is None else [job.variant]:
        # JAGS's one chain stands for two, so it may need twice the best time to match it.
        to_match = [max(SHORTEST_BUDGET, 2 * timing.seconds) for timing in timings if timing.is_estimate]
        timings.append(
            time_fit(peer, peer.case.data, variant, job.seed("first"), min([job.budget, *to_match]))
        )
    # A variant that the budget stopped has had as long as the others.
    return min([x for x in timings if x.is_estimate] or timings, key=lambda timing: timing.rank)


def refit(peer: Peer, job: Job, variant: str) -> Timing:
    timing = time_fit(peer, Path(job.new_data), variant, job.seed("refit"), job.budget)
    Run("refit", job.run, timing).report()
    return timing


def main(job: Job) -> None:
    case, engine = Case(Path(job.folder)), importlib.import_module(f"peers.{job.engine}").Engine
    if not engine.applies(case):
        return
    peer = engine(case)
    signal.signal(signal.SIGALRM, out_of_time)
    gc.freeze()  # as Tractable's command does
    start = time.perf_counter()
    peer.compile()
    compilation = time.perf_counter() - start
    best = best_variant(peer, job)
    first = replace(
        best, seconds=compilation + best.seconds, note=f"compilation {compilation:.1f} s, {best.note}"
    )
    Run("first", job.run, first).report()
    if job.refit and best.kind == Kind.LOWER_BOUND:
        Run("refit", job.run, replace(best, note="the first fit's bound, less compilation")).report()
    elif job.refit:
        second = refit(peer, job, best.variant)
        only_refit_matters = second.is_within(job.cutoffs["refit"]) and not first.is_within(
            job.cutoffs["first"]
        )
        if job.run == RUNS[0] and only_refit_matters:  # so compiling twice more would tell nothing
            for run in RUNS[1:]:
                refit(peer, replace(job, run=run), best.variant)


if __name__ == "__main__":
    main(Job(**json.loads(sys.argv[1])))
    os._exit(0)  # JAX would wait for a block that ran out of time
