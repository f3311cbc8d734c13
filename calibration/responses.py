"""Formulas with a hurdle, a curve, a horseshoe, several responses or a missing predictor."""

import numpy as np
from scipy import special, stats

import tractable as tr
from calibration.cases import LOG_NORMAL, NORMAL, Case, gaussian, log_normal, nodes

X = np.linspace(0, 2, 6)
GAP = np.where(np.arange(6) < 2, np.nan, X)
CORRELATION = stats.beta(2, 2, loc=-1, scale=2)  # that of LKJ(2, 2)
SQUARED_T = stats.f(1, 3)
PAIRED = np.array([[0, 1], [1, 0]])

hurdle = tr.formula("y ~ 0 + x", family="hurdle_poisson", priors={"x": tr.Normal(), "hu": tr.Beta(2, 6)})


def exact_hurdle(y):
    prior, slope, hu = nodes(NORMAL, stats.beta(2, 6), points=201)
    rate = np.exp(slope[:, None] * X / 2)
    positive = np.log1p(-hu)[:, None] + stats.poisson.logpmf(y, rate) - np.log(-np.expm1(-rate))
    return prior + np.where(y > 0, positive, np.log(hu)[:, None]).sum(1), {"x": slope, "hu": hu}


decay = tr.formula(
    "y ~ a * exp(-k * x); a + k ~ 1; sigma = 0.4",
    nl=True,
    priors={"a": "Normal(2, 1)", "k": "LogNormal(0, 0.5)"},
)


def exact_decay(y):
    prior, a, k = nodes(stats.norm(2), LOG_NORMAL, points=151)
    logs = log_normal(y, a[:, None] * np.exp(-k[:, None] * X), 0.4).sum(1)
    return prior + logs, {"a_Intercept": a, "k_Intercept": k}


shrunk = tr.formula("y ~ 0 + x; sigma = 0.5", priors={"b": "horseshoe(df=3, df_global=3, scale_slab=Inf)"})


def exact_shrunk(y):
    prior, shared, own = nodes(SQUARED_T, SQUARED_T, points=201)
    variance = 0.25 * shared * own
    logs, slope = gaussian(y, [(variance, np.outer(X, X)), (0.25, np.eye(6))], X)
    return prior + logs, {"x": slope * variance}


def of_pair(y, z, covariances):
    """The log density of the values that are seen, under each covariance of y followed by z."""
    seen = np.flatnonzero(~np.isnan(values := np.concatenate([y, z])))
    values, covariances = values[seen], covariances[:, seen[:, None], seen]
    return -(np.linalg.inv(covariances) @ values @ values + np.linalg.slogdet(2 * np.pi * covariances)[1]) / 2


G, COR = np.arange(6) // 2, "cor(y_Intercept,z_Intercept|g)"
linked = tr.formula(
    "mvbind(y, z) ~ 0 + (1 | p | g); sigma = 0.5; rescor = FALSE",
    priors={"sd(y_Intercept|g)": 1, "sd(z_Intercept|g)": 1, COR: "LKJ(eta=2)"},
)


def exact_linked(y, z):
    prior, rho = nodes(CORRELATION, points=201)
    between = np.eye(2) + rho[:, None, None] * PAIRED
    return prior + of_pair(y, z, np.kron(between, G[:, None] == G) + 0.25 * np.eye(12)), {COR: rho}


residuals = tr.formula(
    "mvbind(y, z) ~ 1",
    priors=dict.fromkeys(["y_Intercept", "z_Intercept"], tr.Normal())
    | {"sigma_y": 1, "sigma_z": tr.LogNormal(0, 0.5), "rescor": "LKJ(eta=2)"},
)


def exact_residuals(y, z, points=61):
    """Four pairs can lie so near a line that the posterior has a narrow ridge, which needs a finer rule."""
    prior, rho, sigma = nodes(CORRELATION, LOG_NORMAL, points=points)
    sds = np.column_stack([np.ones_like(sigma), sigma])
    within = sds[:, :, None] * sds[:, None] * (np.eye(2) + rho[:, None, None] * PAIRED)
    logs = of_pair(y, z, np.kron(within, np.eye(6)) + np.kron(np.eye(2), np.ones((6, 6))))
    weights = special.softmax(prior + logs).reshape(points, points)
    if abs(4 * weights[::2, ::2].sum() - 1) > 1e-3 and points < 400:
        return exact_residuals(y, z, 2 * points - 1)
    return prior + logs, {"rescor(y,z)": rho, "sigma_z": sigma}


imputed = tr.formula(
    "y ~ 0 + mi(x); x | mi() ~ 1",
    priors={"y_mi(x)": tr.Normal(), "x_Intercept": tr.Normal(), "sigma_y": 0.7, "sigma_x": 1},
)


def exact_imputed(y, x):
    prior, slope, mu = (its[:, None] for its in nodes(NORMAL, NORMAL, points=151))
    whole = log_normal(x, mu) + log_normal(y, slope * x, 0.7)
    logs = np.where(np.isnan(x), log_normal(y, slope * mu, np.hypot(slope, 0.7)), whole).sum(1)
    first = (0.49 * mu + slope * y[0]) / (0.49 + slope**2)
    return prior[:, 0] + logs, {"y_mi(x)": slope[:, 0], "x[0]": first[:, 0]}


CASES = {
    "hurdle": Case(hurdle, exact_hurdle, "grid", ("conjugate",), data={"x": X / 2}),
    "nonlinear": Case(decay, exact_decay, "grid", ("gaussian",), data={"x": X}),
    "horseshoe": Case(shrunk, exact_shrunk, "grid", ("gaussian",), data={"x": X}),
    "linked-groups": Case(linked, exact_linked, "grid", ("gaussian",), data={"g": G}),
    "residual-correlation": Case(residuals, exact_residuals, "grid", ("gaussian",), data={"y": GAP, "z": X}),
    "missing-predictor": Case(imputed, exact_imputed, "grid", ("gaussian",), data={"y": X, "x": GAP}),
}
