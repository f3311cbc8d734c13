from dataclasses import replace

import numpy as np
import pytest
from references import Quadrature, assert_evidence, assert_moments, removed
from scipy import special, stats

import tractable as tr
from tractable.graph import Site
from tractable.reductions import RULES
from tractable.reductions.conjugate import integrate_conjugate

COUNTS, TIMES = np.array([3, 0, 7, 2]), np.array([0.4, 2.5, 1.1, 0.9])
BETA, GAMMA = stats.beta(2, 3), stats.gamma(2, scale=1 / 3)

PAIRS = {
    "beta-binomial": ("dbeta(2, 3)", "dbin(v, 9)", COUNTS, BETA, lambda v: stats.binom.logpmf(COUNTS, 9, v)),
    "uniform-binomial": (
        "dunif(0, 1)",
        "dbin(1 - v, 9)",
        COUNTS,
        stats.uniform(),
        lambda v: stats.binom.logpmf(COUNTS, 9, 1 - v),
    ),
    "beta-negative binomial": (
        "dbeta(2, 3)",
        "dnegbin(v, 4)",
        COUNTS,
        BETA,
        lambda v: stats.nbinom.logpmf(COUNTS, 4, v),
    ),
    "gamma-Poisson": (
        "dgamma(2, 3)",
        "dpois(v * t[i])",
        COUNTS,
        GAMMA,
        lambda v: stats.poisson.logpmf(COUNTS, v * TIMES),
    ),
    "exponential-Poisson": (
        "dexp(3)",
        "dpois(v / t[i])",
        COUNTS,
        stats.expon(scale=1 / 3),
        lambda v: stats.poisson.logpmf(COUNTS, v / TIMES),
    ),
    "gamma-exponential": (
        "dgamma(2, 3)",
        "dexp(v)",
        TIMES,
        GAMMA,
        lambda v: stats.expon.logpdf(TIMES, scale=1 / v),
    ),
    "gamma-gamma": (
        "dgamma(2, 3)",
        "dgamma(1.5, v)",
        TIMES,
        GAMMA,
        lambda v: stats.gamma.logpdf(TIMES, 1.5, scale=1 / v),
    ),
    "gamma-precision": (
        "dgamma(2, 3)",
        "dnorm(1, 2 * v)",
        TIMES,
        GAMMA,
        lambda v: stats.norm.logpdf(TIMES, 1, (2 * v) ** -0.5),
    ),
}
NEAR_MISSES = {
    "truncated child": (
        "dgamma(2, 3)",
        "dexp(v) T(0, 3)",
        TIMES,
        GAMMA,
        lambda v: stats.truncexpon.logpdf(TIMES, 3 * v, scale=1 / v),
    ),
    "truncated prior": (
        "dgamma(2, 3) T(0, 30)",
        "dpois(v)",
        COUNTS,
        GAMMA,
        lambda v: stats.poisson.logpmf(COUNTS, v),
    ),
    "used twice": (
        "dgamma(2, 3)",
        "dnorm(v, v)",
        TIMES,
        GAMMA,
        lambda v: stats.norm.logpdf(TIMES, v, v**-0.5),
    ),
    "shifted rate": (
        "dgamma(2, 3)",
        "dpois(v + 1)",
        COUNTS,
        GAMMA,
        lambda v: stats.poisson.logpmf(COUNTS, v + 1),
    ),
    "scaled probability": (
        "dbeta(2, 3)",
        "dbin(0.9 * v, 9)",
        COUNTS,
        BETA,
        lambda v: stats.binom.logpmf(COUNTS, 9, 0.9 * v),
    ),
    "prior on the sd": (
        "dgamma(2, 3)",
        "dnorm(1, pow(v, -2))",
        TIMES,
        GAMMA,
        lambda v: stats.norm.logpdf(TIMES, 1, v),
    ),
}


def fit_pair(prior, child, y):
    return tr.fit(
        tr.bugs(f"model {{ v ~ {prior}; for (i in 1:4) {{ y[i] ~ {child} }} }}"), {"y": y, "t": TIMES}, seed=1
    )


@pytest.mark.parametrize("case", PAIRS | NEAR_MISSES)
def test_pairs_match_quadrature_and_only_true_ones_are_reduced(case):
    prior, child, y, density, likelihood = (PAIRS | NEAR_MISSES)[case]
    post = fit_pair(prior, child, y)
    top = min(density.support()[1] - 1e-9, 25)
    exact = Quadrature(lambda v: density.logpdf(v) + likelihood(v[:, None]).sum(1), (1e-6, top, 20_001))
    assert (post.method == "closed form") == (case in PAIRS)
    assert not post.record.abandoned
    assert_moments(post, "v", *exact.moments(exact.nodes[0]))
    assert_evidence(post, exact.log_evidence)


def test_normal_inverse_gamma_is_in_closed_form():
    @tr.model
    def model(m, y):
        m.variance = tr.InverseGamma(3, 2)
        m.mu = tr.Normal(0, np.sqrt(4 * m.variance))
        m.y = tr.Normal(m.mu, np.sqrt(m.variance), observed=y)

    post = tr.fit(model, {"y": TIMES}, seed=1)
    shape = np.eye(4) + 4
    posterior = stats.invgamma(5, scale=2 + TIMES @ np.linalg.solve(shape, TIMES) / 2)
    assert post.method == "closed form"
    assert_moments(post, "variance", posterior.mean(), posterior.std())
    assert_moments(post, "mu", TIMES.sum() / 4.25, np.sqrt(posterior.mean() / 4.25))
    assert_evidence(post, stats.multivariate_t(np.zeros(4), 2 / 3 * shape, df=6).logpdf(TIMES))


def test_dirichlet_rows_take_categorical_and_multinomial_children():
    text = """model {
      for (g in 1:2) { p[g, 1:3] ~ ddirch(alpha) }
      for (i in 1:5) { y[i] ~ dcat(p[group[i], ]) }
      counts ~ dmulti(p[2, ], 6)
    }"""
    alpha = np.array([1, 2, 0.5])
    post = tr.fit(
        tr.bugs(text),
        {"alpha": alpha, "y": [1, 1, 3, 2, 2], "group": [1, 1, 1, 2, 2], "counts": [1, 2, 3]},
        seed=1,
    )
    posteriors = alpha + np.array([[2, 0, 1], [1, 4, 3]])
    assert post.method == "closed form"
    assert_moments(
        post, "p[2,3]", stats.dirichlet.mean(posteriors[1])[2], stats.dirichlet.var(posteriors[1])[2] ** 0.5
    )

    def log_beta(a):
        return special.gammaln(a).sum(-1) - special.gammaln(a.sum(-1))

    assert_evidence(post, np.log(60) + (log_beta(posteriors) - log_beta(alpha)).sum())


@pytest.mark.parametrize("form", ["precision", "cov"])
def test_wishart_on_a_precision_and_its_inverse_on_a_covariance(form):
    y, rate = (
        np.random.default_rng(0).normal(size=(9, 2)) @ [[1, 0.5], [0, 2]],
        np.array([[2, 0.3], [0.3, 1]]),
    )

    @tr.model
    def model(m, y):
        m.matrix = tr.Wishart(5, rate=rate) if form == "precision" else tr.InverseWishart(5, rate)
        m.y = tr.MultivariateNormal(np.zeros(2), **{form: m.matrix}, observed=y)

    post = tr.fit(model, {"y": y}, seed=1)
    scatter = rate + y.T @ y
    posterior = (
        stats.wishart(14, np.linalg.inv(scatter)) if form == "precision" else stats.invwishart(14, scatter)
    )
    assert post.method == "closed form"
    assert_moments(post, "matrix[0,1]", posterior.mean()[0, 1], posterior.var()[0, 1] ** 0.5)
    predictive = [
        stats.multivariate_t([0, 0], (rate + y[:n].T @ y[:n]) / (4 + n), df=4 + n).logpdf(y[n])
        for n in range(9)
    ]
    assert_evidence(post, sum(predictive))


def wrong_conditional(step):
    (site,) = step.conditionals
    return replace(step, conditionals=[replace(site, distribution=tr.Gamma(15, rate=7.9))], marginals=[])


def wrong_marginal(step):
    return replace(step, sites=[*step.sites, Site.term("slip", tr.expressions.as_node(0.05))])


def undefined_conditional(step):
    return replace(step, log_conditional=tr.expressions.as_node(np.nan))


@pytest.mark.parametrize("spoil", [wrong_conditional, wrong_marginal, undefined_conditional])
def test_a_planted_wrong_reduction_is_caught_and_the_answer_is_still_right(spoil, monkeypatch):
    def planted(sites, removable):
        step = integrate_conjugate(sites, removable)
        return step and spoil(step)

    monkeypatch.setattr("tractable.planner.marginalising.RULES", [planted, *RULES])
    post = fit_pair(*PAIRS["gamma-Poisson"][:3])
    assert "the reduction of v failed its check" in " ".join(post.explain().split())
    assert not removed(post)
    posterior = stats.gamma(2 + COUNTS.sum(), scale=1 / (3 + TIMES.sum()))
    assert_moments(post, "v", posterior.mean(), posterior.std())


def test_repeated_rows_become_sufficient_statistics():
    rng = np.random.default_rng(2)
    x = rng.integers(0, 3, 30_000)
    y = rng.random(x.size) < special.expit(0.4 * x - 0.3)

    @tr.model
    def model(m, x, y):
        m.a, m.b = tr.Normal(0, 2), tr.Normal(0, 2)
        m.y = tr.Bernoulli(special.expit(m.a + m.b * x), observed=y)

    post = tr.fit(model, {"x": x, "y": y}, seed=1)
    assert post.record.target.program.footprint < 20

    def log_density(a, b):
        eta = a[:, None] + b[:, None] * np.arange(3)
        return (
            eta @ np.bincount(x, y)
            - np.logaddexp(0, eta) @ np.bincount(x)
            + stats.norm.logpdf([a, b], 0, 2).sum(0)
        )

    exact = Quadrature(log_density, (-0.45, -0.15, 201), (0.28, 0.52, 201))
    assert_moments(post, "b", *exact.moments(exact.nodes[1]))
    assert_evidence(post, exact.log_evidence)
