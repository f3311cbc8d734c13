"""Time `auto` against emcee on black-box densities, to 1,000 effective draws.

The density is a logistic regression on 60 rows with correlated predictors, so it is skewed and correlated.
Both engines get the same function: a scalar one that can be neither traced nor batched, or a vectorised one.
Each run is a fresh process, timed after its imports.

The comparison favours emcee. Its walkers start where the posterior is, it burns in for only two
autocorrelation times, stops at exactly the right step and pays nothing for diagnostics. The best of several
ensemble sizes counts, under its default move and under differential evolution.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time

import numpy as np

ESS = 1000
ROWS = 60
FORMS = ("scalar", "vectorised")
BURN_IN = 2  # autocorrelation times
RUN_LENGTH = 50  # autocorrelation times, to estimate one


class Density:
    def __init__(self, dimension: int) -> None:
        rng = np.random.default_rng(dimension)
        predictors = rng.standard_normal((ROWS, dimension)) + 0.7 * rng.standard_normal((ROWS, 1))
        signs = np.sign(predictors @ rng.normal(0, 0.7, dimension) + rng.logistic(size=ROWS))
        self.signed = -(predictors * signs[:, None]).T
        self.points = 0

    def scalar(self, x):
        self.points += 1
        return -float(np.logaddexp(0, x @ self.signed).sum()) - float(x @ x) / 8

    def vectorised(self, x):
        x = np.asarray(x)  # which stops tracing
        self.points += x.size // x.shape[-1]
        return -np.logaddexp(0, x @ self.signed).sum(-1) - (x * x).sum(-1) / 8


def run_tractable(dimension: int, form: str, seed: int) -> dict:
    import tractable as tr

    density = Density(dimension)
    start = time.perf_counter()
    post = tr.fit(tr.density(getattr(density, form), x=tr.real(dimension)), ess=ESS, seed=seed)
    columns = post.table().columns
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "points": density.points, **{k: columns[k].tolist() for k in ("mean", "sd")}}


def run_emcee(dimension: int, form: str, seed: int) -> dict:
    import emcee

    rng = np.random.default_rng(seed)
    best: dict = {}
    for move in ("StretchMove", "DEMove"):
        for walkers in (4 * dimension + 8, 128) if form == "vectorised" else (4 * dimension + 8,):
            function, moves = getattr(Density(dimension), form), getattr(emcee.moves, move)()
            sampler = emcee.EnsembleSampler(
                walkers, dimension, function, moves=moves, vectorize=form != "scalar"
            )
            sampler.random_state = np.random.RandomState(seed).get_state()
            state = sampler.run_mcmc(0.5 * rng.standard_normal((walkers, dimension)), 300, store=False)
            seconds, tau = 0.0, np.inf
            while sampler.iteration < min(RUN_LENGTH * tau, 20_000):
                start = time.perf_counter()
                state = sampler.run_mcmc(state, max(500, sampler.iteration // 2))
                seconds += time.perf_counter() - start
                tau = sampler.get_autocorr_time(tol=0).max()
            needed = tau * (BURN_IN + ESS / walkers) * seconds / sampler.iteration
            best[move] = min(best.get(move, np.inf), needed)
    return best | {"mean": sampler.get_chain(flat=True).mean(0).tolist()}


def in_fresh_process(python: str, *job: object) -> dict:
    command = [python, __file__, "--job", *map(str, job)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dimensions", type=int, nargs="*", default=[2, 3, 5, 10])
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="runs of auto, for a median")
    parser.add_argument("--job", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        engine, dimension, form, seed = options.job
        run = run_emcee if engine == "emcee" else run_tractable
        print(json.dumps(run(int(dimension), form, int(seed))))
        return
    from engines import executable

    peers_python = executable("PEERS_PYTHON", ".venv-peers/bin/python", sys.executable)
    print("| Form | Dimensions | auto, s | Evaluations | emcee, s | emcee with DEMove, s |")
    print("|---|---:|---:|---:|---:|---:|")
    for form in FORMS:
        for dimension in options.dimensions:
            seeds = range(1, max(options.repeats, 1) + 1)
            ours = [in_fresh_process(sys.executable, "tractable", dimension, form, seed) for seed in seeds]
            peer = in_fresh_process(peers_python, "emcee", dimension, form, 1)
            seconds, points = (statistics.median(run[key] for run in ours) for key in ("seconds", "points"))
            gap = np.abs(np.subtract(ours[0]["mean"], peer["mean"]) / ours[0]["sd"]).max()
            if gap > 4.5 * np.sqrt(2 / ESS):
                sys.exit(f"The means differ by {gap:.2f} sd, so one engine is wrong.")
            cells = [f"{peer[move]:.2f} ({peer[move] / seconds:.1f}×)" for move in ("StretchMove", "DEMove")]
            print(
                f"| {form} | {dimension} | {seconds:.3f} | {points:,.0f} | {' | '.join(cells)} |", flush=True
            )


if __name__ == "__main__":
    main()
