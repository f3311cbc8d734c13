"""Time every named method to 1,000 effective draws, as a ratio to `auto` on the same problem.

All fits share one process. Each cell is the median of a few seeds after an untimed fit, so it leaves out
imports and compilation; the last column gives the longest first fit, which includes them.
"""

import argparse
import math
import statistics
import time

import numpy as np
import tractable as tr
from tractable.methods import METHODS

from black_box import Density


@tr.model
def coin(m, y, n):
    m.theta = tr.Beta(1, 1)
    m.y = tr.Binomial(n, m.theta, observed=y)


@tr.model
def bioassay(m, dose, deaths):
    m.alpha = tr.Normal(0, 10)
    m.beta = tr.Normal(0, 30)
    m.deaths = tr.Binomial(5, logit=m.alpha + m.beta * dose, observed=deaths)


PROBLEMS = {
    "coin": (coin, {"y": 7, "n": 20}),
    "bioassay": (bioassay, {"dose": np.array([-0.86, -0.3, -0.05, 0.73]), "deaths": [0, 1, 3, 5]}),
    "scalar box, 1-d": (tr.density(lambda x: 0.5 * math.log(x) - x / 2, x=tr.positive()), None),
    "vectorised box, 5-d": (tr.density(Density(5).vectorised, x=tr.real(5)), None),
}


def seconds(problem: str, method: str, seed: int) -> float:
    start = time.perf_counter()
    tr.fit(*PROBLEMS[problem], method=method, seed=seed).table()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="timed fits a cell (default: 3)")
    options = parser.parse_args()
    print(f"| Method | {' | '.join(PROBLEMS)} | Longest first fit |\n|---|{'---:|' * (len(PROBLEMS) + 1)}")
    baseline: dict[str, float] = {}
    for method in ["auto", *options.methods]:
        cells, longest = [], 0.0
        for problem in PROBLEMS:
            try:
                first, *later = (
                    seconds(problem, method, seed) for seed in range(max(options.repeats, 1) + 1)
                )
            except (tr.InputError, tr.UnreliableError):
                cells.append("refused")
                continue
            median, longest = statistics.median(later), max(longest, first)
            baseline.setdefault(problem, median)
            cells.append(
                f"{1000 * median:.1f} ms" if method == "auto" else f"{median / baseline[problem]:.1f}×"
            )
        print(f"| {method} | {' | '.join(cells)} | {longest:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
