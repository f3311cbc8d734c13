"""Each family, link and addition against importance sampling of densities written with scipy.stats.

The evidence is compared too, so a lost constant or a wrong default prior shows.
"""

import numpy as np
import pytest
from scipy import special, stats
from scipy.special import expit

import tractable as tr

ROWS, POINTS = 60, 12_000
rng = np.random.default_rng(0)
x, n, w = rng.normal(3, 2, ROWS), rng.integers(4, 12, ROWS), rng.uniform(0.5, 2, ROWS)
signal, kind = 0.3 * (x - 3), rng.integers(-1, 3, ROWS)
real, positive = signal + rng.standard_t(5, ROWS), rng.gamma(4, np.exp(signal) / 4)
share, binary = rng.beta(6 * expit(signal), 6 * expit(-signal)), rng.binomial(1, expit(2 * signal))
successes, count = rng.binomial(n, share), rng.poisson(5 * positive)
sparse, level = count * (rng.random(ROWS) > 0.3), np.digitize(signal + rng.logistic(size=ROWS), [-0.7, 0.7])
steady = rng.gamma(30, (5 + signal) / 30)
amount, slow = positive * (sparse > 0), signal + rng.normal(0, 0.5, ROWS) + rng.exponential(1, ROWS)
angle = rng.vonmises(2 * np.arctan(0.5 + signal), 4)
DATA = {"x": x, "n": n, "w": w, "kind": kind, "end": 2 * positive, "stopped": kind == 1}


def log_units(y, offset=0 * x, weights=1 + 0 * x):
    """The centre of the intercept's prior, its scale, and that of a slope's for one sd."""
    unit = max(1, sd(np.log(y[y > 0]) - offset[y > 0], weights[y > 0]))
    return np.log(weights @ y / (weights @ np.exp(offset))), *[max(5, 2.5 * unit)] * 2


def units(y, unit=None, weights=None):
    return np.average(y, weights=weights), *[10 * (unit or sd(y, weights))] * 2


def sd(values, weights=None):
    return np.sqrt(np.cov(values, aweights=weights, ddof=0))


def sigma(y, unit=None):
    return {"sigma": stats.halfnorm(scale=2.5 * (unit or y.std()))}


def lognormal(mean, sd):
    return stats.lognorm(sd, scale=np.exp(mean))


def inflated(log_mass, y, zi):
    return np.log(zi * (y == 0) + (1 - zi) * np.exp(log_mass))


def hurdle(log_positive, y, hu):
    return np.where(y == 0, np.log(hu), np.log1p(-hu) + log_positive)


def skew_normal(y, mean, sd, alpha):
    offset = np.sqrt(2 / np.pi) * alpha / np.hypot(1, alpha)
    scale = sd / np.sqrt(1 - offset**2)
    return stats.skewnorm.logpdf(y, alpha, mean - scale * offset, scale)


def negative_binomial(y, eta, shape):
    return stats.nbinom.logpmf(y, shape, shape / (shape + np.exp(eta)))


def weibull(eta, shape):
    return stats.weibull_min(shape, scale=np.exp(eta) / special.gamma(1 + 1 / shape))


def censored(y, law):
    inside = np.log(np.maximum(law.sf(y) - law.sf(2 * y), 1e-300))
    return np.choose(kind + 1, [law.logcdf(y), law.logpdf(y), law.logsf(y), inside])


REAL, CHANCE, ZI = units(real), (0, 20, 15), {"zi": stats.uniform()}
SIZE, PHI, SHAPE = {"shape": lognormal(1, 1.5)}, {"phi": lognormal(2, 1.5)}, {"shape": lognormal(1, 2)}
KNOWN = units(real, max(real.std(), stats.gmean(w)))
LOGS, HU, TURN = np.log(positive), {"hu": stats.uniform()}, np.tan(stats.circmean(angle, np.pi, -np.pi) / 2)
UNCENSORED = LOGS.std() / np.sqrt(np.isin(kind, [0, 2]).mean())
# family, link, left of the formula: the response, the predictor's units, other priors, and the likelihood
CASES = {
    ("normal", None, "y"): (real, REAL, sigma(real), stats.norm.logpdf),
    ("normal", "log", "y"): (
        *(positive, log_units(positive), sigma(positive)),
        lambda y, eta, s: stats.norm.logpdf(y, np.exp(eta), s),
    ),
    ("normal", None, "y | weights(w)"): (
        real,
        units(real, weights=w),
        sigma(real, sd(real, w)),
        lambda *a: w * stats.norm.logpdf(*a),
    ),
    ("normal", None, "y | se(w)"): (real, KNOWN, {}, lambda y, eta: stats.norm.logpdf(y, eta, w)),
    ("normal", None, "y | se(w / 2, sigma=TRUE)"): (
        *(real, REAL, sigma(real)),
        lambda y, eta, s: stats.norm.logpdf(y, eta, np.hypot(w / 2, s)),
    ),
    ("student", None, "y"): (
        *(real, REAL, sigma(real) | {"nu": stats.gamma(2, scale=10)}),
        lambda y, eta, s, nu: stats.t.logpdf(y, nu, eta, s),
    ),
    ("lognormal", None, "y | cens(kind, end)"): (
        *(positive, units(LOGS, UNCENSORED), sigma(LOGS, UNCENSORED)),
        lambda y, eta, s: censored(y, lognormal(eta, s)),
    ),
    ("gamma", None, "y"): (
        *(positive, log_units(positive), SHAPE),
        lambda y, eta, a: stats.gamma.logpdf(y, a, scale=np.exp(eta) / a),
    ),
    ("gamma", "inverse", "y"): (
        *(steady, (1 / steady.mean(), *units(1 / steady)[1:]), SHAPE),
        lambda y, eta, a: stats.gamma.logpdf(y, a, scale=1 / eta / a),
    ),
    ("weibull", None, "y | cens(stopped)"): (
        *(positive, log_units(positive), {"shape": lognormal(0, 1)}),
        lambda y, *a: np.where(kind == 1, weibull(*a).logsf(y), weibull(*a).logpdf(y)),
    ),
    ("beta", None, "y"): (
        *(share, CHANCE, PHI),
        lambda y, eta, phi: stats.beta.logpdf(y, phi * expit(eta), phi * expit(-eta)),
    ),
    ("bernoulli", None, "y"): (binary, CHANCE, {}, lambda y, eta: stats.bernoulli.logpmf(y, expit(eta))),
    ("bernoulli", "probit", "y"): (binary, CHANCE, {}, lambda y, eta: stats.norm.logcdf(eta * (2 * y - 1))),
    ("binomial", "cloglog", "y | trials(n)"): (
        *(successes, CHANCE, {}),
        lambda y, eta: stats.binom.logpmf(y, n, -np.expm1(-np.exp(eta))),
    ),
    ("binomial", None, "cbind(y, n - y)"): (
        *(successes, CHANCE, {}),
        lambda y, eta: stats.binom.logpmf(y, n, expit(eta)),
    ),
    ("beta_binomial", None, "y | trials(n)"): (
        *(successes, CHANCE, PHI),
        lambda y, eta, phi: stats.betabinom.logpmf(y, n, phi * expit(eta), phi * expit(-eta)),
    ),
    ("poisson", None, "y | weights(w) + cens(stopped)"): (
        *(count, log_units(count, weights=w), {}),
        lambda y, eta: (
            w
            * np.where(
                kind == 1, stats.poisson.logsf(y - 1, np.exp(eta)), stats.poisson.logpmf(y, np.exp(eta))
            )
        ),
    ),
    ("negative_binomial", None, "y"): (count, log_units(count), SIZE, negative_binomial),
    ("zero_inflated_poisson", None, "y"): (
        *(sparse, log_units(sparse), ZI),
        lambda y, eta, zi: inflated(stats.poisson.logpmf(y, np.exp(eta)), y, zi),
    ),
    ("zero_inflated_negative_binomial", None, "y"): (
        *(sparse, log_units(sparse), SIZE | ZI),
        lambda y, eta, shape, zi: inflated(negative_binomial(y, eta, shape), y, zi),
    ),
    ("zero_inflated_binomial", None, "y | trials(n)"): (
        *(successes * (sparse > 0), CHANCE, ZI),
        lambda y, eta, zi: inflated(stats.binom.logpmf(y, n, expit(eta)), y, zi),
    ),
    ("hurdle_poisson", None, "y"): (
        *(sparse, log_units(sparse, weights=sparse > 0), HU),
        lambda y, eta, hu: hurdle(
            stats.poisson.logpmf(y, np.exp(eta)) - np.log(-np.expm1(-np.exp(eta))), y, hu
        ),
    ),
    ("hurdle_negative_binomial", None, "y"): (
        *(sparse, log_units(sparse, weights=sparse > 0), SIZE | HU),
        lambda y, eta, shape, hu: hurdle(
            negative_binomial(y, eta, shape) - np.log(-np.expm1(negative_binomial(0, eta, shape))), y, hu
        ),
    ),
    ("hurdle_gamma", None, "y"): (
        *(amount, log_units(amount, weights=amount > 0), SHAPE | HU),
        lambda y, eta, a, hu: hurdle(stats.gamma.logpdf(y, a, scale=np.exp(eta) / a), y, hu),
    ),
    ("hurdle_lognormal", None, "y"): (
        *(amount, units(LOGS[amount > 0]), sigma(LOGS[amount > 0]) | HU),
        lambda y, eta, s, hu: hurdle(lognormal(eta, s).logpdf(y), y, hu),
    ),
    ("zero_one_inflated_beta", None, "y"): (
        *(np.where(sparse > 0, share, binary), CHANCE, PHI | dict.fromkeys(["zoi", "coi"], stats.uniform())),
        lambda y, eta, phi, zoi, coi: np.where(
            y % 1 > 0,
            np.log1p(-zoi) + stats.beta.logpdf(y, phi * expit(eta), phi * expit(-eta)),
            np.log(zoi) + stats.bernoulli.logpmf(y, coi),
        ),
    ),
    ("shifted_lognormal", None, "y"): (
        *(
            2 + positive,
            units(np.log(2 + positive), 1),
            sigma(x, 1) | {"ndt": stats.uniform(0, 2 + positive.min())},
        ),
        lambda y, eta, s, ndt: lognormal(eta, s).logpdf(y - ndt),
    ),
    ("exgaussian", None, "y"): (
        *(slow, units(slow), sigma(slow) | {"beta": sigma(slow)["sigma"]}),
        lambda y, eta, s, beta: stats.exponnorm.logpdf(y, beta / s, eta - beta, s),
    ),
    ("skew_normal", None, "y"): (slow, units(slow), sigma(slow) | {"alpha": stats.norm(0, 4)}, skew_normal),
    ("asym_laplace", None, "y"): (
        *(real, REAL, sigma(real) | {"quantile": stats.uniform()}),
        lambda y, eta, s, p: np.log(p * (1 - p) / s) - (y - eta) / s * (p - (y < eta)),
    ),
    ("von_mises", None, "y"): (
        *(angle, (TURN, *[2.5 * (1 + abs(TURN))] * 2), {"kappa": lognormal(1, 2)}),
        lambda y, eta, kappa: stats.vonmises.logpdf(y, kappa, 2 * np.arctan(eta)),
    ),
}


def line(intercept, slope, centre=0, level=20, steepness=15, weights=None):
    """The predictor of each row, and the log of the default prior."""
    prior = stats.norm.logpdf(intercept + slope * np.average(x, weights=weights), centre, level)
    return intercept + slope * x, prior + stats.norm.logpdf(slope, 0, steepness / sd(x, weights))


def check(model, y, names, log_joint):
    """The fit only shapes a wide proposal; the weights alone decide the reference."""
    post = tr.fit(model, DATA | {"y": y}, seed=1)
    draws = np.column_stack([post[name] for name in names])
    proposal = stats.multivariate_t(draws.mean(0), 1.5 * np.cov(draws.T), df=3, seed=2)
    points = proposal.rvs(POINTS)
    with np.errstate(all="ignore"):
        logs = np.nan_to_num(log_joint(*points.T[..., None]).ravel(), nan=-np.inf) - proposal.logpdf(points)
    weights = special.softmax(logs)
    assert 1 / (weights @ weights) > 500
    means, found = weights @ points, post.summary().loc[names]
    errors = np.sqrt(weights**2 @ (points - means) ** 2)
    assert (abs(found["mean"] - means) < 4 * np.hypot(found["mcse"], errors)).all()
    evidence, error = special.logsumexp(logs) - np.log(POINTS), np.sqrt(weights @ weights - 1 / POINTS)
    assert abs(post.log_evidence.value - evidence) < 4 * np.hypot(post.log_evidence.error, error)


@pytest.mark.parametrize(("family", "link", "left"), CASES)
def test_family(family, link, left):
    y, widths, priors, likelihood = CASES[family, link, left]
    weights = w if "weights" in left else n if left.endswith(("(n)", "n - y)")) else None

    def log_joint(intercept, slope, *others):
        eta, prior = line(intercept, slope, *widths, weights)
        prior += sum(law.logpdf(value) for law, value in zip(priors.values(), others))
        return prior + likelihood(y, eta, *others).sum(1, keepdims=True)

    check(tr.formula(f"{left} ~ x", family=family, link=link), y, ["Intercept", "x", *priors], log_joint)


@pytest.mark.parametrize(("link", "cdf"), [("logit", expit), ("probit", special.ndtr)])
def test_ordinal(link, cdf):
    def log_joint(slope, low, high):
        _, prior = line(-low, slope)
        below = [cdf(cut - slope * x) for cut in (low, high)]
        chances = np.choose(level, [below[0], below[1] - below[0], 1 - below[1]])
        prior += stats.norm.logpdf(high - slope * x.mean(), 0, 20) + np.log(2)
        return prior + np.log(chances).sum(1, keepdims=True)

    names = ["x", "cutpoints[0|1]", "cutpoints[1|2]"]
    check(tr.formula("y ~ x", family="ordinal", link=link), level, names, log_joint)


def test_categorical():
    def log_joint(*coefficients):
        (b, prior_b), (c, prior_c) = line(*coefficients[:2]), line(*coefficients[2:])
        chances = np.choose(level, special.log_softmax([0 * b, b, c], axis=0))
        return prior_b + prior_c + chances.sum(1, keepdims=True)

    names = ["b_Intercept", "b_x", "c_Intercept", "c_x"]
    check(tr.formula("y ~ x", family="categorical"), np.array(list("abc"))[level], names, log_joint)


def test_formula_for_the_scale():
    def log_joint(*coefficients):
        mean, prior = line(*coefficients[:2], *REAL)
        log_sigma, second = line(*coefficients[2:], np.log(real.std()), 5, 5)
        return prior + second + stats.norm.logpdf(real, mean, np.exp(log_sigma)).sum(1, keepdims=True)

    check(tr.formula("y ~ x", "sigma ~ x"), real, ["Intercept", "x", "sigma_Intercept", "sigma_x"], log_joint)


def test_offset():
    def log_joint(intercept, slope):
        eta, prior = line(intercept, slope, *log_units(count, np.log(w)))
        return prior + stats.poisson.logpmf(count, w * np.exp(eta)).sum(1, keepdims=True)

    check(tr.formula("y ~ x + offset(log(w))", family="poisson"), count, ["Intercept", "x"], log_joint)


def test_given_priors_are_for_the_parameters_as_named():
    def log_joint(intercept, slope, s):
        prior = stats.laplace.logpdf(intercept, 1, 0.3) + stats.norm.logpdf(slope, 0, 0.1)
        prior += stats.truncnorm.logpdf(s, -1, np.inf, 0.5, 0.5)
        return prior + stats.t.logpdf(real, 4, intercept + slope * x, s).sum(1, keepdims=True)

    priors = {"Intercept": "laplace(1, 0.3)", "x": tr.Normal(0, 0.1), "sigma": "Normal(1/2, 5e-1)", "nu": 4}
    check(tr.formula("y ~ x", family="student", priors=priors), real, ["Intercept", "x", "sigma"], log_joint)
