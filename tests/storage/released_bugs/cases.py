"""Models whose meaning has changed since release 0.1.0.

Run with that release (commit 1c33968) on the path, this file writes the fits beside it, and in
`expected.json` what that release says of each after loading it.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import tractable as tr
from tractable import expressions as ex
from tractable.data.r_dump import read_r_dump
from tractable.graph import joint_log_density

HERE = Path(__file__).parent


class Case(NamedTuple):
    model: Any
    data: Any
    new: Any


def bugs(text):
    return tr.bugs(f"model {{ {text} }}")


def factor(codes, rest=""):
    text = f'g <- structure(c({codes}), levels = c("3", "1", "2"), class = "factor")\n{rest}'
    return read_r_dump(text, "data", None)


@tr.model
def p_values(m, p, x, y):
    m.w = tr.Uniform(0, 1)
    m.p = tr.Mixture([m.w, 1 - m.w], [tr.Beta(1, 9), tr.Uniform(0, 1)], observed=p)
    m.row, m.column = tr.Poisson(0.1), tr.Poisson(1.5)
    table = m.w * np.arange(40.0).reshape(20, 2) / 10
    m.y = tr.Normal(m.w * x + table[m.row, m.column], 1, observed=y)


LINE = "for (i in 1:length(x)) { y[i] ~ dnorm(a * x[i], 1) }"
XY, NEW = {"x": [1, 2, 3], "y": [0.3, 0.2, 1.1]}, {"x": [5.0, 7.0]}
MATRICES = {"E": np.eye(2), "W": [[0, 1], [0.2, 0]]}
CASES = {
    "false_trick": Case(
        bugs(f"a ~ dnorm(0, 1); N ~ dunif(1, 3); for (j in 1:5) {{ k[j] ~ dpois(a + log(N)) }}; {LINE}"),
        XY | {"k": [0] * 5},
        NEW,
    ),
    "factor": Case(
        bugs("for (j in 1:3) { a[j] ~ dnorm(0, 0.01) }; for (i in 1:length(g)) { y[i] ~ dnorm(a[g[i]], 1) }"),
        factor("2L, 3L, 1L", "y <- c(10, 20, 30)"),
        factor("1L, 2L"),
    ),
    "cut_subscript": Case(bugs(f"k ~ dpois(3); a <- m[k + 1]; {LINE}"), XY | {"m": [0, 0.2, 0.4, 0.6]}, NEW),
    "rounding": Case(bugs(f"t ~ dpois(60); r ~ dround(t, -1); a <- t / 100; {LINE}"), XY | {"r": 30}, NEW),
    "cutpoints": Case(
        bugs(
            "a ~ dnorm(3, 4); b ~ dnorm(-3, 4); z ~ dnorm(0, 1); k ~ dinterval(z, c(a, b))\n"
            f"below <- dinterval(0, c(a, b)); {LINE}"
        ),
        XY | {"k": 0},
        NEW,
    ),
    "edge": Case(
        bugs(f"a ~ dunif(0, 1); ones ~ dbern((a * dbeta(0, 1, 9) + 1 - a) / 100); {LINE}"),
        XY | {"ones": 1},
        NEW,
    ),
    "matrices": Case(
        bugs(f"r ~ dunif(0, 0.9); v ~ dmnorm(c(0, 0), E - r * W); a <- logdet(E - r * W); {LINE}"),
        XY | MATRICES | {"v": [1, 2]},
        NEW,
    ),
    "overflow": Case(
        bugs(f"a ~ dnorm(0, 1); v ~ dnorm(g * exp(1000 * a), 1); {LINE}"), XY | {"g": 0, "v": 0}, NEW
    ),
    "python": Case(p_values, XY | {"p": [0, 0, 0, 0.5]}, NEW),
}


def answers(post, case):
    """The log density at every 10th draw, and the mean of each prediction."""
    values = {symbol: x[::10] for symbol, x in post.values.items()}
    (logs,) = ex.evaluate([joint_log_density(post.model.sites)], values, len(next(iter(values.values()))))
    predicted = post.predict(case.new, "mean", names="y", seed=1)["y"].mean(0)
    return {
        "log_density": logs.tolist(),
        "predicted": predicted.tolist(),
        "mean": post.summary()["mean"].tolist(),
    }


if __name__ == "__main__":
    expected = {}
    for name, case in CASES.items():
        tr.fit(case.model, case.data, seed=1, ess=100, draws=200).save(HERE / f"{name}.nc")
        expected[name] = answers(tr.load(HERE / f"{name}.nc", case.model), case)
    (HERE / "expected.json").write_text(json.dumps(expected) + "\n")
