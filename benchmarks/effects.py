"""Time `post.means` and `post.contrast` on 20,000 rows, and print a Markdown table of CPU milliseconds."""

import argparse
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import tractable as tr
from scipy import special

ROWS, GROUPS = 20_000, 200
MODELS = {
    "normal": "y ~ arm * sex + x + z + (1 | g)",
    "bernoulli": "yes ~ arm * sex + x + z + (x | g)",
    "ordinal": "grade ~ arm + sex + x + z + (1 | g)",
    "zero_inflated_poisson": "count ~ arm + sex + x + z; zi ~ x",
}
CALLS: dict[str, Callable[[tr.Posterior], object]] = {
    '`means("arm")`': lambda post: post.means("arm"),
    '`means("arm", groups="typical")`': lambda post: post.means("arm", groups="typical"),
    '`means("arm", groups="fitted")`': lambda post: post.means("arm", groups="fitted"),
    '`contrast("arm", by="sex")`': lambda post: post.contrast("arm", by="sex"),
    '`contrast("x")`': lambda post: post.contrast("x"),
}


def table() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, ROWS))
    arm, sex, g = rng.choice(list("abc"), ROWS), rng.choice(list("FM"), ROWS), rng.integers(GROUPS, size=ROWS)
    eta = 0.5 * (arm == "b") + 0.4 * x - 0.3 * z + 0.7 * rng.normal(size=GROUPS)[g]
    return pd.DataFrame({"arm": arm, "sex": sex, "x": x, "z": z, "g": g}).assign(
        y=eta + rng.normal(size=ROWS),
        yes=rng.binomial(1, special.expit(eta)),
        grade=np.digitize(eta + rng.logistic(size=ROWS), [-1, 0, 1, 2]),
        count=rng.poisson(np.exp(eta)) * rng.binomial(1, 0.7, ROWS),
    )


def milliseconds(call: Callable[[tr.Posterior], object], post: tr.Posterior) -> float:
    start = time.process_time()
    call(post)
    return 1000 * (time.process_time() - start)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    data = table()
    fits = [tr.fit(tr.formula(text, family=family), data, seed=1) for family, text in MODELS.items()]
    print(f"| CPU milliseconds | {' | '.join(MODELS)} |\n|---|{'--:|' * len(MODELS)}")
    for label, call in CALLS.items():
        times = (np.median([milliseconds(call, post) for _ in range(3)]) for post in fits)
        print(f"| {label} | {' | '.join(f'{x:,.0f}' for x in times)} |")


if __name__ == "__main__":
    main()
