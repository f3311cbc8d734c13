"""Native code on a corpus: the time to compile, the gain for a gradient, and a Gibbs sweep against JAGS's.

    python benchmarks/compiled.py CORPUS [GROUP_OR_CASE ...]
    python benchmarks/compiled.py CORPUS ipm spike_slab --sweeps

Each case is fitted as usual, and the gradient of what is left after its reductions is compiled. The shared
routines, which a process compiles once, are left out. All times are for one core, and the least of several.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
import tractable as tr
from tractable import expressions as ex
from tractable import runtime
from tractable.fitting.building import build
from tractable.methods import Goal, Target
from tractable.methods.chains import gibbs
from tractable.native.machine import host
from tractable.native.running import NativeProgram

from corpus import Case
from peers import jags

POINTS, CHAINS, SWEEPS = 64, 16, 300


def least_time(function, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def gradient(case, seconds):
    try:
        post = tr.fit(tr.bugs(case.model), case.data, seed=1, max_seconds=seconds)
    except tr.UnreliableError as failure:
        post = failure.partial
    target = post.record.target if post else Target(build(tr.bugs(case.model), case.data).sites, None)
    if not target.dimension:
        return "| nothing is left | | | |"
    program = ex.Program(target.gradient_program.inputs, target.gradient_program.outputs)
    points = np.resize(post.record.answer.points if post else 0.1, (POINTS, target.dimension))
    compiled = NativeProgram(program, host())
    compiling = least_time(lambda: NativeProgram(program, host()), 3)
    slow, fast = (least_time(lambda x=x: x.batched(POINTS, points)) / POINTS for x in (program, compiled))
    return f"| {1e3 * compiling:.0f} | {1e6 * slow:.2f} | {1e6 * fast:.2f} | {slow / fast:.1f} |"


def start_values(case):
    """From the function of the data in the case's `inits.R`."""
    script = f"""source("{case.folder / "inits.R"}"); set.seed(1)
        cat(jsonlite::toJSON(inits(jsonlite::fromJSON("{case.data}")), digits = NA, na = "null"))"""
    return json.loads(subprocess.check_output(["Rscript", "-"], input=script, text=True))


def sweep(case):
    """Both sample the model as written."""
    rng = np.random.default_rng(1)
    target = Target(build(tr.bugs(case.model), case.data).sites, np.random.SeedSequence(1))
    sampler = gibbs._Sampler(target, points := gibbs.feasible_points(target, CHAINS, rng), rng)
    points = sampler.warm_up(points, Goal())
    ours = least_time(lambda: sampler.advance(points, SWEEPS), 3) / SWEEPS / CHAINS
    with jags.terminal(case, case.data, 1) as run:
        (run.folder / "start.R").write_text(jags.r_dump(start_values(case)))
        run(f'model in "{case.model}"', 'data in "data.R"', "compile", 'parameters in "start.R"')
        run("initialize", "update 1000, by(0)")
        theirs = min(run(f"update {10 * SWEEPS}, by(0)") for _ in range(3)) / (10 * SWEEPS)
    return f"| {1e6 * ours:.1f} | {1e6 * theirs:.1f} | {theirs / ours:.1f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--sweeps", action="store_true")
    parser.add_argument("--max-seconds", type=float, default=5, help="for the fit that finds the route")
    options = parser.parse_args()
    print(
        "| Model | Sweep, µs | JAGS, µs | Ratio |"
        if options.sweeps
        else "| Model | Compile, ms | NumPy, µs | Native, µs | Ratio |"
    )
    for case in (Case(path.parent.resolve()) for path in sorted(options.corpus.glob("*/expect.json"))):
        if options.sweeps and not (case.folder / "inits.R").exists():
            continue
        if "error" not in case.expect and (not options.names or {case.name, case.group} & set(options.names)):
            with runtime.one_thread(), runtime.one_blas_thread(), np.errstate(all="ignore"):
                row = sweep(case) if options.sweeps else gradient(case, options.max_seconds)
            print(f"| {case.name} {row}", flush=True)


if __name__ == "__main__":
    main()
