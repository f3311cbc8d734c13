"""Smooths, Gaussian processes and monotonic effects. Given their scales, the data are jointly normal."""

from functools import cache, partial

import numpy as np
from scipy import stats

import tractable as tr
from calibration.cases import LOG_NORMAL, SLOW, Case, gaussian, log_normal, nodes
from tractable.planner.checks.basis_size import enlarge

FEW, MANY, LEVELS = np.linspace(0, 1, 12) ** 2, np.linspace(0, 1, 60), np.repeat([0, 1, 2], 3)
SCALE, LENGTH = tr.LogNormal(0, 0.5), stats.lognorm(0.3, scale=0.3)


def exact_spline(y):
    prior, sds, sigma = nodes(LOG_NORMAL, LOG_NORMAL, points=81)
    straight, rough = tr.smooth_basis(FEW, k=6)
    parts = [(1, straight @ straight.T), (sds**2, rough @ rough.T), (sigma**2, np.eye(len(y)))]
    logs, slope = gaussian(y, parts, straight[:, 0])
    return prior + logs, {"sds(s(x))": sds, "s(x)": slope}


def exact_monotonic(y):
    prior, share = nodes(stats.uniform(), points=201)
    heights = 2 * np.column_stack([0 * share, share, 1 + 0 * share])[:, LEVELS]
    precision, pull = 1 + np.square(heights).sum(1), heights @ y
    logs = log_normal(y).sum() + (pull**2 / precision - np.log(precision)) / 2
    return prior + logs, {"simo(mo(x))[0|1]": share, "mo(x)": pull / precision}


def process(options=""):
    priors = {"sdgp(gp(x))": SCALE, "lscale(gp(x))": tr.LogNormal(np.log(0.3), 0.3), "sigma": 0.5}
    return tr.formula(f"y ~ 0 + gp(x{options})", priors=priors)


@cache
def spectra(x):
    lengths = nodes(LENGTH, points=61)[1][:, None, None]
    return np.linalg.eigh(np.exp(-0.5 * np.square(np.subtract.outer(x, x) / lengths)))


def exact_process(x, y):
    """With the whole kernel, so that the error of a basis would show too."""
    (prior, length, sd), (values, vectors) = nodes(LENGTH, LOG_NORMAL, points=61), spectra(tuple(x))
    variances = np.repeat(values, 61, 0) * sd[:, None] ** 2 + 0.25
    logs = log_normal(np.repeat(y @ vectors, 61, 0), 0, np.sqrt(variances)).sum(1)
    return prior + logs, {"sdgp(gp(x))": sd, "lscale(gp(x))": length}


class Enlarged:
    """With the basis at which a fit arrives, when it starts from one that is far too small."""

    def build(self, data, *, simulating=False):
        fitted = tr.fit(process(", k=4"), {"x": MANY, "y": 3 * np.sin(12 * MANY)}, seed=1)
        return fitted.model.source.build(data, simulating=simulating)


CASES = {
    "spline": Case(
        tr.formula("y ~ 0 + s(x, k=6)", priors={"s(x)": tr.Normal(), "sds(s(x))": SCALE, "sigma": SCALE}),
        exact_spline,
        "grid",
        ("gaussian",),
        data={"x": FEW},
    ),
    "monotonic": Case(
        tr.formula("y ~ 0 + mo(x)", priors={"mo(x)": tr.Normal(), "sigma": 1}),
        exact_monotonic,
        "grid",
        ("gaussian",),
        data={"x": LEVELS},
    ),
    "exact-process": Case(process(), partial(exact_process, FEW), "grid", ("gaussian",), SLOW, {"x": FEW}),
    "larger-basis": Case(
        Enlarged(),
        partial(exact_process, MANY),
        "importance",
        ("gaussian",),
        SLOW,
        {"x": MANY},
        # A grid's errors would be smaller than those that the check allows a basis.
        {"method": "importance", "keep": ["sdgp(gp(x))", "lscale(gp(x))"]},
        remedies=(enlarge,),
    ),
}
