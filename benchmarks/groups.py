"""Time and peak memory of a varying-intercept model as rows and groups grow tenfold, in fresh processes."""

import resource
import subprocess
import sys
import time

import numpy as np
import tractable as tr
from scipy.special import expit

CASES = ("normal", 0, 0), ("normal, with a slope", 0, 1), ("binary", 1, 0), ("binary, with a slope", 1, 1)


def measure(rows, is_binary, has_slope):
    rng = np.random.default_rng(0)
    group, x = rng.integers(0, rows // 100, rows), rng.normal(size=rows)
    eta = 0.3 + 0.7 * rng.normal(size=rows // 100)[group] + 0.5 * x * has_slope
    y = rng.random(rows) < expit(eta) if is_binary else eta + rng.normal(size=rows)

    @tr.model
    def model(m, group, x, y):
        m.mu, m.spread = tr.Normal(0, 5), tr.HalfNormal(1)
        m.intercept = tr.Normal(m.mu, m.spread, per=group)
        mean = m.intercept[group]
        if has_slope:
            m.slope = tr.Normal(0, 5)
            mean = mean + m.slope * x
        if is_binary:
            m.y = tr.Bernoulli(expit(mean), observed=y)
        else:
            m.sigma = tr.HalfNormal(2)
            m.y = tr.Normal(mean, m.sigma, observed=y)

    start = time.perf_counter()
    tr.fit(model, {"group": group, "x": x, "y": y}, seed=1).table()
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)


def main():
    print("| Data | 100,000 rows, s | 1,000,000 rows, s | Ratio | Peak, GB |\n|---|--:|--:|--:|--:|")
    for name, *flags in CASES:
        commands = [[sys.executable, __file__, *map(str, (rows, *flags))] for rows in (10**5, 10**6)]
        (small, _), (large, memory) = (map(float, subprocess.check_output(call).split()) for call in commands)
        print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:])) if sys.argv[1:] else main()
