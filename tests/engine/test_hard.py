"""Posteriors that defeat a plain sampler, and ones that do not exist."""

import numpy as np
import pytest
from references import MAX_Z, Quadrature, assert_evidence, assert_moments
from scipy import special, stats

import tractable as tr

RNG = np.random.default_rng(11)
X = RNG.normal(size=30)
EFFECTS, ERRORS = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])


@pytest.mark.parametrize("spelling", ["mixture", "indicators"])
def test_every_relabelling_of_a_mixture_gets_its_share(spelling):
    centres = np.array([-12, -4, 4, 12])
    y = np.repeat(centres, 10) + np.tile(X[:10] - X[:10].mean(), 4) / 2

    @tr.model
    def model(m, y):
        m.mu = tr.Normal(0, 10, shape=4)
        if spelling == "mixture":
            m.y = tr.Mixture(np.full(4, 0.25), tr.Normal(m.mu, 0.5), observed=y)
        else:
            m.z = tr.Categorical(np.full(4, 0.25), shape=40)
            m.y = tr.Normal(m.mu[m.z], 0.5, observed=y)

    post = tr.fit(model, {"y": y}, seed=1)
    variance = 1 / (40 + 0.01)
    assert_moments(post, "mu[2]", 0, np.sqrt(np.mean((40 * variance * centres) ** 2) + variance))
    cluster = stats.multivariate_normal(np.zeros(10), 0.25 * np.eye(10) + 100)
    assert_evidence(post, cluster.logpdf(y.reshape(4, 10)).sum() + np.log(24) - 40 * np.log(4))


def test_thirty_two_modes_of_unequal_mass():
    @tr.model
    def model(m):
        m.a = tr.Normal(0.3, 1, shape=5)
        m.y = tr.Normal(m.a**2, 0.1, observed=np.full(5, 2.0))

    post = tr.fit(model, seed=1)
    exact = Quadrature(lambda a: stats.norm.logpdf(a, 0.3) + stats.norm.logpdf(2, a**2, 0.1), (-2, 2, 2001))
    assert_moments(post, "a[3]", *exact.moments(exact.nodes[0]))
    assert_evidence(post, 5 * exact.log_evidence)


def test_a_funnel_in_a_bare_density():
    def log_q(v, x):
        return -(v**2) / 18 - 4.5 * v - 0.5 * np.sum(x**2) * np.exp(-v)

    post = tr.fit(tr.density(log_q, v=tr.real(), x=tr.real(shape=9)), seed=1)
    assert_moments(post, "v", 0, 3)
    assert_evidence(post, 5 * np.log(2 * np.pi) + np.log(3))


def test_power_law_tails_in_several_dimensions():
    @tr.model
    def model(m):
        m.a = tr.Cauchy(0, 1, shape=5)
        m.tilt = tr.Factor(np.log(1 + 0.5 * np.tanh(m.a)))

    post = tr.fit(model, seed=1)
    assert post.summary().mcse.isna().all()
    far = post.expect(lambda d: np.abs(d["a"][:, 0]) > 20)
    assert abs(far.value - 2 * stats.cauchy.sf(20)) < MAX_Z * far.error
    assert_evidence(post, 0)


def test_a_likelihood_that_is_zero_on_nearly_all_of_the_prior():
    @tr.model
    def model(m):
        m.t = tr.Normal(0, 1000, shape=4)
        m.y = tr.Uniform(m.t - 0.5, m.t + 0.5, observed=np.array([[500.1], [500.9]]) + 100 * np.arange(4))

    assert_moments(tr.fit(model, seed=1), "t[2]", 700.5, 0.2 / np.sqrt(12))


def scale_with_a_log_flat_prior(m):
    m.mu, m.tau = tr.Flat(), tr.Flat(lower=0)
    m.jeffreys = tr.Factor(-np.log(m.tau))
    m.theta = tr.Normal(m.mu, m.tau, shape=8)
    m.y = tr.Normal(m.theta, ERRORS, observed=EFFECTS)


def too_few_groups(m):
    m.mu, m.tau = tr.Flat(), tr.Flat(lower=0)
    m.theta = tr.Normal(m.mu, m.tau, shape=2)
    m.y = tr.Normal(m.theta, ERRORS[:2], observed=EFFECTS[:2])


def never_used(m):
    m.a, m.b = tr.Normal(), tr.Flat()
    m.y = tr.Normal(m.a, 1, observed=X)


def a_dummy_for_every_level(m):
    m.a, m.u = tr.Flat(), tr.Flat(shape=3)
    m.y = tr.Poisson(np.exp(m.a + m.u[np.arange(6) % 3]), observed=[1, 2, 3, 4, 5, 6])


def only_a_product_is_known(m):
    m.a, m.b = tr.Flat(), tr.Flat()
    m.y = tr.Normal(m.a * m.b, 1, observed=X + 1)


def separation(m):
    m.a, m.b = tr.Flat(), tr.Flat()
    m.y = tr.Bernoulli(special.expit(m.a + m.b * X), observed=X > 0.2)


def beyond_every_bound(m):
    m.top = tr.Uniform(0, 1)
    m.y = tr.Uniform(0, m.top, observed=[0.5, 3])


def observations_in_conflict(m):
    m.t = tr.Normal()
    m.y = tr.Uniform(m.t - 0.5, m.t + 0.5, observed=[0, 3])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (scale_with_a_log_flat_prior, "improper.* tau falls"),
        (too_few_groups, "improper.* tau grows"),
        (never_used, "nothing in the model identifies b"),
        (a_dummy_for_every_level, r"nothing in the model tells a, u\[0\], u\[1\] and u\[2\] apart"),
        (only_a_product_is_known, r"improper.* [ab] "),
        (separation, "improper.* b "),
        (beyond_every_bound, r"cannot produce these data.* y\[1\] = 3"),
        (observations_in_conflict, "together with the other observations"),
    ],
)
def test_a_posterior_that_does_not_exist_is_refused(function, message):
    with pytest.raises(tr.InputError, match=message):
        tr.fit(tr.model(function), seed=1)


def test_a_density_whose_tails_hold_infinite_mass_is_refused():
    with pytest.raises(tr.InputError, match="improper"):
        tr.fit(tr.density(lambda x: -0.5 * np.log1p(x * x), x=tr.real()), method="grid", seed=1)


@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_flat_priors_with_a_proper_posterior_are_answered(method):
    @tr.model
    def model(m):
        m.mu, m.tau = tr.Flat(), tr.Flat(lower=0)
        m.theta = tr.Normal(m.mu, m.tau, shape=8)
        m.y = tr.Normal(m.theta, ERRORS, observed=EFFECTS)

    def log_density(tau):
        weights = 1 / (ERRORS**2 + tau[:, None] ** 2)
        residuals = EFFECTS - (weights @ EFFECTS / weights.sum(1))[:, None]
        return 0.5 * (np.log(weights).sum(1) - np.log(weights.sum(1)) - (weights * residuals**2).sum(1))

    post, exact = tr.fit(model, method=method, seed=1), Quadrature(log_density, (0.01, 599.99, 30_000))
    assert_moments(post, "tau", *exact.moments(exact.nodes[0]))
    assert post.log_evidence is None
