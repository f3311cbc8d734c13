"""Time and peak memory of models that are large in one respect: `python benchmarks/growth.py [CASE...]`.

Each case runs in a fresh process. The time is that of the fit and its summary, without making the data.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import tractable as tr
from pyarrow import parquet

from memory import peak_of


def factor(rng, levels, folder):
    g, x = np.arange(10 * levels) % levels, rng.normal(size=10 * levels)
    y = rng.normal(0.5 * x + rng.normal(size=levels)[g])
    return tr.formula("y ~ x + g"), {"y": y, "x": x, "g": [f"level {k}" for k in g]}


def poisson_factor(rng, levels, folder):
    g, x = np.arange(20 * levels) % levels, rng.normal(size=20 * levels)
    y = rng.poisson(np.exp(0.2 * x + rng.normal(1, 0.5, levels)[g]))
    return tr.formula("y ~ x + g", family="poisson"), {"y": y, "x": x, "g": [f"level {k}" for k in g]}


def ridge(rng, predictors, folder):
    @tr.model
    def model(m, x, y):
        m.tau, m.sigma = tr.HalfNormal(1), tr.HalfNormal(2)
        m.beta = tr.Normal(0, m.tau, shape=x.shape[1])
        m.y = tr.Normal(x @ m.beta, m.sigma, observed=y)

    x = rng.normal(size=(predictors // 10, predictors))
    return model, {"x": x, "y": rng.normal(x @ rng.normal(0, predictors**-0.5, predictors))}


def logistic(rng, predictors, folder):
    @tr.model
    def model(m, x, y):
        m.beta = tr.Normal(0, 1, shape=x.shape[1])
        m.y = tr.Bernoulli(1 / (1 + np.exp(-(x @ m.beta))), observed=y)

    x = rng.normal(size=(10 * predictors, predictors))
    return model, {"x": x, "y": rng.logistic(x @ rng.normal(0, predictors**-0.5, predictors)) > 0}


def mixture(rng, components, folder):
    model = tr.bugs("""model {
        for (i in 1:N) { z[i] ~ dcat(w[]); y[i] ~ dnorm(mu[z[i]], tau[z[i]]) }
        for (k in 1:K) { mu[k] ~ dnorm(0, 1.0E-4); tau[k] ~ dgamma(2, 2); alpha[k] <- 2 }
        w[1:K] ~ ddirch(alpha[])
    }""")
    y = rng.normal(10 * (np.arange(50 * components) % components - components / 2))
    return model, {"y": y, "N": len(y), "K": components}


def groups(rng, count, folder):
    g = np.arange(5 * count) % count
    return tr.formula("y ~ 1 + (1 | g)"), {"y": rng.normal(rng.normal(size=count)[g]), "g": g}


def _mixed(rng, rows):
    """Ten rows a group, a crossed factor of 50 levels, and a linear predictor with the groups' intercepts."""
    x, g, h = rng.normal(size=rows), rng.integers(rows // 10, size=rows), rng.integers(50, size=rows)
    return x, g, h, 0.5 * x + rng.normal(size=rows // 10)[g]


def slopes(rng, rows, folder):
    x, g, _, mean = _mixed(rng, rows)
    y = rng.normal(mean + rng.normal(0, 0.5, rows // 10)[g] * x)
    return tr.formula("y ~ x + (x | g)"), {"y": y, "x": x, "g": g}


def crossed(rng, rows, folder):
    x, g, h, mean = _mixed(rng, rows)
    y = rng.normal(mean + rng.normal(size=50)[h])
    return tr.formula("y ~ x + (1 | g) + (1 | h)"), {"y": y, "x": x, "g": g, "h": h}


def binary_groups(rng, rows, folder):
    x, g, _, mean = _mixed(rng, rows)
    return tr.formula("y ~ x + (1 | g)", family="bernoulli"), {"y": rng.logistic(mean) > 0, "x": x, "g": g}


def random_walk(rng, steps, folder):
    model = tr.bugs("""model {
        level[1] ~ dnorm(0, 0.01)
        for (t in 2:T) { level[t] ~ dnorm(level[t - 1], 1 / step^2) }
        for (t in 1:T) { y[t] ~ dnorm(level[t], 1 / sigma^2) }
        step ~ dunif(0, 10); sigma ~ dunif(0, 10)
    }""")
    return model, {"y": rng.normal(rng.normal(0, 0.3, steps).cumsum()), "T": steps}


def far_rows_in_memory(rng, rows, folder):
    x, g = rng.normal(size=rows), rng.integers(100, size=rows)
    y = rng.normal(1000 + 0.5 * x + rng.normal(size=100)[g])
    return tr.formula("y ~ x + (1 | g)"), {"y": y, "x": x, "g": g}


def far_rows_in_parquet(rng, rows, folder):
    model, columns = far_rows_in_memory(rng, rows, folder)
    parquet.write_table(pa.table(columns), path := Path(folder) / "rows.parquet")
    return model, path


CASES = {
    factor: ("a fixed factor with {:,} levels", 2000),
    poisson_factor: ("Poisson with {:,} levels", 500),
    ridge: ("ridge regression with {:,} predictors, and a tenth as many rows", 5000),
    logistic: ("logistic regression with {:,} predictors, and ten times as many rows", 500),
    mixture: ("a mixture of {:,} separate normals", 20),
    groups: ("{:,} groups", 100_000),
    slopes: ("random slopes, {:,} rows in groups of ten", 200_000),
    crossed: ("a crossed factor, {:,} rows in groups of ten", 200_000),
    binary_groups: ("binary data, {:,} rows in groups of ten", 50_000),
    random_walk: ("a random walk of {:,} steps", 100_000),
    far_rows_in_memory: ("{:,} rows whose mean is 1,000 times their noise, in memory", 1_000_000),
    far_rows_in_parquet: ("{:,} such rows in a Parquet file", 1_000_000),
}


def measure(case, size, max_seconds):
    with tempfile.TemporaryDirectory() as folder:
        model, data = case(np.random.default_rng(0), size, folder)
        start, cpu_start = time.perf_counter(), time.process_time()
        try:
            post = tr.fit(model, data, seed=1, max_seconds=max_seconds)
            post.table()
            method = post.method.replace("|", r"\|")
        except tr.UnreliableError:
            method = "no answer"
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        return f"{seconds:.1f} | {cpu_seconds:.1f} | {peak_of('self') / 1000:.2f} | {method}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(case.__name__ for case in CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--max-seconds", type=float, default=120)
    options = parser.parse_args()
    print("| Case | Wall, s | CPU, s | Peak, GB | Method |\n|---|--:|--:|--:|---|")
    for case, (title, full_size) in CASES.items():
        if case.__name__ in options.cases or not options.cases:
            size = round(options.scale * full_size)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                row = fresh.submit(measure, case, size, options.max_seconds).result()
            print(f"| {title.format(size)} | {row} |", flush=True)
