"""A large logistic regression on the CPU and on a GPU: `python benchmarks/gpu.py --rows 1000000`."""

import argparse
import time

import numpy as np
import tractable as tr
from scipy.special import expit


@tr.model
def logistic(m, x, y):
    m.beta = tr.Normal(0, 2, shape=x.shape[1])
    m.y = tr.Bernoulli(expit(x @ m.beta), observed=y)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--predictors", type=int, default=20)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--devices", nargs="+", default=["gpu", "cpu"])
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    x = rng.standard_normal((options.rows, options.predictors))
    y = rng.random(options.rows) < expit(x @ rng.normal(0, 0.3, options.predictors))
    tables = []
    for device in options.devices:
        start = time.perf_counter()  # importing JAX and compiling count
        post = tr.fit(logistic, {"x": x, "y": y}, method=options.method, seed=len(tables), device=device)
        tables.append(post.table().columns)
        print(f"{device}: {time.perf_counter() - start:.1f} s, {post.method}", flush=True)
    first, last = tables[0], tables[-1]
    gaps = abs(first["mean"] - last["mean"]) / np.hypot(first["mcse"], last["mcse"])
    print(f"The means differ by at most {gaps.max():.1f} standard errors.")


if __name__ == "__main__":
    main()
