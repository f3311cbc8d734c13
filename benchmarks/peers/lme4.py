"""lme4's point estimate (REML, or Laplace for binary data), without its closing derivative check."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus import Case
from peers import Progress, read_data

# By case: the formula, the family, and the reference's names for the fixed effects in order.
FITS = {
    "insteval": (
        "rating ~ service + (1 | student) + (1 | lecturer) + (1 | dept)",
        "gaussian",
        ["alpha", "beta_service"],
    ),
    "penicillin": ("diameter ~ (1 | plate) + (1 | sample)", "gaussian", ["mu"]),
    "radon": ("log_radon ~ floor_measure + (floor_measure || county)", "gaussian", ["mu_alpha", "mu_beta"]),
    "sleepstudy": ("reaction ~ days + (days | subject)", "gaussian", ["mu[1]", "mu[2]"]),
    "verbagg": (
        "y ~ I((anger - 20) / 5) + male + scold + shout + self_blame + (1 | person) + (1 | item)",
        "binomial",
        [f"beta[{k}]" for k in range(1, 7)],
    ),
}


def applies(case: Case) -> bool:
    return case.name in FITS


def run(case: Case, deadline: float) -> Iterator[Progress]:
    formula, family, names = FITS[case.name]
    data = read_data(case)
    columns = {name: x for name, x in vars(data).items() if np.shape(x) == (data.N,)}
    with tempfile.NamedTemporaryFile(suffix=".csv") as rows:
        table = np.column_stack(list(columns.values()))
        np.savetxt(rows.name, table, fmt="%.12g", delimiter=",", header=",".join(columns), comments="")
        command = ["Rscript", Path(__file__).with_suffix(".R"), rows.name, formula, family]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, *estimates = map(float, done.stdout.split())
    yield Progress(seconds, 0, dict(zip(names, estimates, strict=True)))
