"""Time and peak memory of fits to a Parquet file: `python benchmarks/tall.py --rows 1000000 10000000`."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import tractable as tr
from pyarrow import parquet
from scipy.special import expit

PREDICTORS, GROUPS, ROWS_AT_ONCE = [f"x{j}" for j in range(20)], 10_000, 250_000
SLOPES = np.linspace(-0.5, 0.5, len(PREDICTORS))
MODELS = {
    "mixed": (f"y ~ {' + '.join(PREDICTORS)} + (1 | g)", "normal"),
    "logistic": (f"won ~ {' + '.join(PREDICTORS)}", "bernoulli"),
}


def write(folder, rows):
    rng = np.random.default_rng(0)
    effects = rng.normal(0, 0.5, GROUPS)
    for start in range(0, rows, ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, rows - start)
        x, g = rng.standard_normal((len(PREDICTORS), count)), rng.integers(GROUPS, size=count)
        y, won = rng.normal(SLOPES @ x + effects[g]), rng.random(count) < expit(SLOPES @ x)
        table = pa.table({**dict(zip(PREDICTORS, x)), "g": g, "y": y, "won": won})
        parquet.write_table(table, Path(folder) / f"{start:012}.parquet")


def measure(folder, rows, name):
    text, family = MODELS[name]
    start = time.perf_counter()
    post = tr.fit(tr.formula(text, family=family), folder, seed=1)
    post.table()
    seconds = time.perf_counter() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    slopes = post.table(PREDICTORS).columns
    miss = (abs(slopes["mean"] - SLOPES) / slopes["sd"]).max()
    print(f"{name}, {rows:,} rows: {seconds:.1f} s ({time.process_time():.1f} s of CPU), {megabytes:.0f} MB")
    print(f"  {post.method}\n  The slopes are within {miss:.1f} sd of the truth.", flush=True)


def in_fresh_process(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            in_fresh_process(write, folder, rows)
            for name in options.models:
                in_fresh_process(measure, folder, rows, name)
