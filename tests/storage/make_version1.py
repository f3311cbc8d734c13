"""Wrote version1.zip: fits and folders in format 1, with what their release computed from them.

It needs commit 1c33968 on the path. Add cases to it, but never make the old ones with a later release.
"""

import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

import tractable as tr

FORMULAS = {
    "slopes": ("y ~ x * z + rare + a + ns(z, 2)", {}),
    "given": ("y ~ x + a + (x | g)", {"priors": {"a[q]": "Normal(1, 2)", "sd(x|g)": "Exponential(rate=1)"}}),
    "groups": ("y ~ x + (x | g) + (1 | answer:a)", {}),
    "logicals": ("y ~ 0 + flag + x:I(z > 0) + (0 + flag | g)", {}),
    "brackets": ("y ~ (x - 1) + (1 + z):x + ((0 + x) | g)", {}),
    "no intercept": ("y ~ 0 + x:a + x:z + 1:z", {}),
    "contrasts": ("y ~ a:x + a:answer", {}),
    "empty cell": ("y ~ 0 + a:cell", {}),
    "level order": ("answer ~ x + factor(case, ref='b') + case:z", {"family": "bernoulli"}),
    "NA level": ("y ~ arm + (1 | site)", {}),
    "NA missing": ("y ~ word", {"drop_missing": True}),
    "labels": ("y ~ dose + day", {}),
    "weights": ("y | weights(w) ~ x + a", {}),
    "known errors": ("y | se(n / 5) ~ x", {}),
    "trials": ("cbind(s, n - s) ~ x + flag + offset(z / 9)", {"family": "binomial"}),
    "censored counts": ("s | cens(flag) ~ x + offset(log(n))", {"family": "poisson"}),
    "censored times": ("t | cens(flag) ~ x", {"family": "lognormal"}),
    "Gamma": ("t ~ x", {"family": "Gamma"}),
    "inverse": ("t ~ flag", {"family": "gamma", "link": "inverse"}),
    "second formula": ("t ~ x; sigma ~ flag + offset(z / 9)", {"link": "log"}),
    "ordinal": ("rating | weights(I(rating < 4)) ~ x + flag", {"family": "ordinal"}),
    "categorical": ("case ~ x", {"family": "categorical"}),
}


@tr.model
def in_python(m, y):
    m.mu = tr.Normal(0, 10)
    m.y = tr.Normal(m.mu, 3, observed=y)


FOLDERS = {
    "formula": (tr.formula("y ~ (x - 1) + answer + flag"), "rows.csv"),
    "parquet": (tr.formula("y ~ a + answer"), "rows.parquet"),
    "bugs": (
        tr.bugs("model { b ~ dnorm(0, 1); for (i in 1:length(s)) { s[i] ~ dpois(exp(b)) } }"),
        "rows.csv",
    ),
    "python": (in_python, "rows.csv"),
}


def table() -> pd.DataFrame:
    rng, count = np.random.default_rng(0), 48
    rows = pd.DataFrame({"x": rng.normal(5, 2, count), "z": rng.normal(size=count)}).round(2)
    choices = {
        "a": ["p", "q", "r"],
        "answer": ["no", "Yes"],
        "case": ["a", "B", "b"],
        "arm": ["CTRL", "TRT", "NA"],
        "site": ["AAA", "NA", "ZZZ"],
        "word": ["ann", "bob", "NA"],
        "dose": ["5 mg", "10 mg"],
        "day": ["2024-01-05", "2024-02-01"],
        "flag": [False, True],
        "g": range(6),
        "w": range(4),
        "n": range(3, 9),
        "rating": range(1, 5),
    }
    rows = rows.assign(**{name: rng.choice(list(values), count) for name, values in choices.items()})
    return rows.assign(
        y=(rows.x + 3 * rows.flag + rng.normal(size=count)).round(2),
        t=rng.gamma(20, 0.2, count).round(2),
        s=rng.binomial(rows.n, 0.4),
        rare=(rows.index == 0) * 1,
        cell=np.where((rows.a == "p") | rows.flag, "u", "v"),
        shop=np.resize(["apple", "Zed", "bee"], count),
    )


def write(folder: Path) -> None:
    (rows := table()).to_csv(path := folder / "rows.csv", index=False)
    coded = pa.Table.from_pydict(rows.to_dict("list"))
    coded = coded.set_column(coded.column_names.index("a"), "a", coded["a"].dictionary_encode())
    parquet.write_table(coded, folder / "rows.parquet")
    cases = {name: (tr.formula(text, **options), path) for name, (text, options) in FORMULAS.items()}
    cases["dictionary"] = tr.formula("y ~ a"), folder / "rows.parquet"
    expected = {}
    for name, (model, data) in cases.items():
        post = tr.fit(model, data, seed=1, ess=100, draws=100)
        post.save(folder / f"{name}.nc")
        new = rows[rows.word != "NA"].head(12).to_dict("list")
        options = {"new_data": None if name == "trials" else new, "kind": "mean"}  # cbind took no new rows
        options["category"] = "b" if name == "categorical" else None
        means = post.predict(**options)
        expected[name] = {
            "options": options,
            "means": next(iter(means.values())).mean(0).tolist(),
            "loo": list(tr.loo(post).elpd),
            "evidence": list(tr.fit(model, data, seed=2).log_evidence),
        }
    (folder / "expected.json").write_text(json.dumps(expected))
    for name, (model, data) in FOLDERS.items():
        tr.fit_many(model, folder / data, "shop", out=folder / f"many {name}", workers=1)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as place,
        zipfile.ZipFile(Path(__file__).with_name("version1.zip"), "w", zipfile.ZIP_LZMA) as archive,
    ):
        write(Path(place))
        for file in sorted(Path(place).rglob("*")):
            archive.write(file, file.relative_to(place))
