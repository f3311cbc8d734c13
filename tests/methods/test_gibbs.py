"""Gibbs on models whose structure it can use, against sums and quadrature done here."""

import dataclasses
import itertools

import numpy as np
import pytest
from problems import ERRORS, assert_close
from references import assert_moments
from scipy import stats
from scipy.special import betaln, logsumexp, softmax

import tractable as tr
from tractable.fitting.building import build
from tractable.methods import Target
from tractable.methods.chains.gibbs import _Sampler, exact, feasible_points


def assert_means(post, name, truth):
    estimate = post.expect(lambda d: d[name])
    np.testing.assert_array_less(np.abs(estimate.value - truth), ERRORS * estimate.error)


def binary_states(count):
    return np.array(list(itertools.product([0.0, 1.0], repeat=count)))


def target_of(model):
    return Target(build(model, {}).sites, np.random.SeedSequence(0))


def test_hierarchical_normal():
    y, sigma = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])

    @tr.model
    def schools(m):
        m.mu = tr.Normal(0, 10)
        m.precision = tr.Gamma(2, rate=50)
        m.theta = tr.Normal(m.mu, m.precision**-0.5, shape=8)
        m.y = tr.Normal(m.theta, sigma, observed=y)

    precisions = stats.gamma.ppf((np.arange(2000) + 0.5) / 2000, 2, scale=1 / 50)
    priors = 100 + np.eye(8) / precisions[:, None, None]
    totals = priors + np.diag(sigma**2)
    solved = np.linalg.solve(totals, y)
    logs = -0.5 * (solved @ y + np.linalg.slogdet(2 * np.pi * totals)[1])

    post = tr.fit(schools, method="gibbs", seed=1)
    assert_means(post, "precision", softmax(logs) @ precisions)
    assert_means(post, "theta", softmax(logs) @ (priors @ solved[..., None])[..., 0])
    assert_close(post.log_evidence, logsumexp(logs) - np.log(2000), "the log evidence")
    assert post.details["updates"] == {
        "mu": "exact Gaussian draw, in one block",
        "precision": "conjugate Gamma draw, and a slice step that rescales theta",
        "theta": "exact Gaussian draw, in one block",
    }


def test_effects_whose_scale_may_be_near_zero():
    y = np.array([0.3, -0.5, 0.1, 0.8, -0.2, 0.0])

    @tr.model
    def funnel(m):
        m.mu = tr.Normal(0, 2)
        m.tau = tr.HalfCauchy(1)
        m.theta = tr.Normal(m.mu, m.tau, shape=6)
        m.y = tr.Normal(m.theta, 1, observed=y)

    taus = stats.halfcauchy.ppf((np.arange(20_000) + 0.5) / 20_000)
    variances = 1 + taus**2
    within = -2.5 * np.log(variances) - 3 * y.var() / variances
    weights = softmax(within + stats.norm.logpdf(y.mean(), 0, np.sqrt(4 + variances / 6)))
    post = tr.fit(funnel, method="gibbs", seed=1)
    assert_close(post.expect(lambda d: np.log(d["tau"])), weights @ np.log(taus), "the mean of log tau")
    assert post.draws * post.details["thinning"] < 10_000


def test_shapes_so_small_that_values_round_to_their_bounds():
    @tr.model
    def vague(m):
        m.rate = tr.Gamma(0.001, rate=0.001)
        m.p = tr.Beta(0.01, 0.01)
        m.events = tr.Poisson(m.rate, observed=0)
        m.successes = tr.Binomial(3, m.p, observed=3)

    truth = 0.001 * np.log(0.001 / 1.001) + betaln(3.01, 0.01) - betaln(0.01, 0.01)
    post = tr.fit(vague, method="gibbs", seed=1)
    assert_close(post.log_evidence, truth, "the log evidence")
    assert post.details["updates"] == {"rate": "conjugate Gamma draw", "p": "conjugate Beta draw"}


def test_mixture():
    y = np.array([-2.1, -1.4, -0.6, 0.3, 1.2, 1.9, 2.4, 2.8])

    @tr.model
    def mixture(m):
        m.w = tr.Dirichlet([2, 2])
        m.mu = tr.Normal([-2, 2], 1)
        m.z = tr.Categorical(m.w, shape=8)
        m.y = tr.Normal(m.mu[m.z], 1, observed=y)

    z = binary_states(8)
    members, residuals = np.stack([1 - z, z], -1), y - (4 * z - 2)
    covariances = members @ members.swapaxes(1, 2) + np.eye(8)
    solved = np.linalg.solve(covariances, residuals[..., None])[..., 0]
    logs = betaln(10 - z.sum(1), 2 + z.sum(1)) - betaln(2, 2)
    logs -= 0.5 * ((solved * residuals).sum(1) + np.linalg.slogdet(2 * np.pi * covariances)[1])

    post = tr.fit(mixture, method="gibbs", seed=1)
    assert_means(post, "z", softmax(logs) @ z)
    assert_means(post, "mu", softmax(logs) @ np.einsum("sik,si->sk", members, solved) + [-2, 2])
    assert_close(post.log_evidence, logsumexp(logs), "the log evidence")
    assert "slice" not in str(post.details["updates"])


def test_variable_selection():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((20, 5)) + 0.7 * rng.standard_normal((20, 1))
    y = x @ [0.8, 0.4, 0, 0, 0.2] + rng.standard_normal(20)

    @tr.model
    def selection(m):
        m.included = tr.Bernoulli(0.4, shape=5)
        m.beta = tr.Normal(0, 1, shape=5)
        m.y = tr.Normal(x @ (m.included * m.beta), 1, observed=y)

    z = binary_states(5)
    logs = [stats.multivariate_normal(cov=x * row @ x.T + np.eye(20)).logpdf(y) for row in z]
    logs += stats.bernoulli.logpmf(z, 0.4).sum(1)

    post = tr.fit(selection, method="gibbs", seed=1)
    assert_means(post, "included", softmax(logs) @ z)
    assert_close(post.log_evidence, logsumexp(logs), "the log evidence")
    assert "one element at a time" in post.details["updates"]["included"]


def test_ising_lattice():
    y = np.random.default_rng(1).normal(0.5, 1, (3, 4))

    def agreements(s):
        return (s[..., 1:, :] * s[..., :-1, :]).sum((-2, -1)) + (s[..., 1:] * s[..., :-1]).sum((-2, -1))

    @tr.model
    def image(m):
        m.z = tr.Bernoulli(0.5, shape=(3, 4))
        m.coupling = tr.Factor(0.3 * agreements(2 * m.z - 1))
        m.y = tr.Normal(m.z, 1, observed=y)

    z = binary_states(12).reshape(-1, 3, 4)
    logs = 0.3 * agreements(2 * z - 1) + stats.norm.logpdf(y, z).sum((1, 2))

    post = tr.fit(image, method="gibbs", seed=1)
    assert_means(post, "z", np.tensordot(softmax(logs), z, 1))
    assert "in 2 sets of independent elements" in post.details["updates"]["z"]


def test_terms_that_read_three_elements():
    y = np.sin(np.arange(9.0))

    @tr.model
    def smooth(m):
        m.x = tr.Flat(shape=9)
        m.bends = tr.Factor(-0.5 * (m.x[2:] - 2 * m.x[1:-1] + m.x[:-2]) ** 2)
        m.y = tr.Normal(m.x, 1, observed=y)

    bends = np.diff(np.eye(9), 2, axis=0)
    covariance = np.linalg.inv(np.eye(9) + bends.T @ bends)
    post = tr.fit(smooth, method="gibbs", seed=1)
    assert_means(post, "x", covariance @ y)
    assert_close(
        post.expect(lambda d: (d["x"][:, 4] - covariance[4] @ y) ** 2), covariance[4, 4], "a variance"
    )
    # Three sets are the fewest that are right, and a greedy colouring may take one more.
    assert post.details["updates"]["x"].startswith(("slice step, in 3 sets", "slice step, in 4 sets"))


def test_population_size_with_unknown_detection():
    y = np.array([53, 57, 66, 67, 72])

    @tr.model
    def waterbuck(m):
        m.n = tr.NegativeBinomial(mean=150, size=4)
        m.p = tr.Beta(2, 2)
        m.y = tr.Binomial(m.n, m.p, observed=y)

    n = np.arange(72, 5000)
    # Binomial probabilities at p = 1/2 carry the coefficients.
    logs = (
        stats.nbinom.logpmf(n, 4, 4 / 154) + stats.binom.logpmf(y[:, None], n, 0.5).sum(0) + 5 * n * np.log(2)
    )
    logs += betaln(2 + y.sum(), 2 + 5 * n - y.sum()) - betaln(2, 2)

    post = tr.fit(waterbuck, method="gibbs", seed=1)
    assert_means(post, "n", softmax(logs) @ n)
    assert_close(post.log_evidence, logsumexp(logs), "the log evidence")
    assert len(post.details["ridges"])


def test_many_counts_each_with_its_own_limit():
    rates = np.geomspace(2, 3000, 200)
    y = np.random.default_rng(2).poisson(0.4 * rates)

    @tr.model
    def thinned(m):
        m.n = tr.Poisson(rates)
        m.y = tr.Binomial(m.n, 0.4, observed=y)

    post = tr.fit(thinned, method="gibbs", ess=400, seed=1)
    assert_means(post, "n", y + 0.6 * rates)  # those not seen are Poisson
    assert post.details["updates"]["n"] == "slice step, all elements at once"


@tr.model
def nested(m):
    m.n = tr.Poisson(30)
    m.k = tr.Binomial(m.n, 0.8)
    m.x = tr.Uniform(0, m.n)
    m.y = tr.Binomial(m.k, 0.7, observed=25)
    m.reading = tr.Normal(m.x, 3, observed=38.0)


def test_bounds_that_are_themselves_unknown():
    n, k = np.arange(25, 120)[:, None], np.arange(25, 120)
    logs = stats.poisson.logpmf(n, 30) + stats.binom.logpmf(k, n, 0.8) + stats.binom.logpmf(25, k, 0.7)
    logs += np.log((stats.norm.cdf(n, 38, 3) - stats.norm.cdf(0, 38, 3)) / n)

    post = tr.fit(nested, method="gibbs", ess=400, seed=1)
    assert_means(post, "n", (softmax(logs) * n).sum())
    assert_means(post, "k", (softmax(logs) * k).sum())
    assert_close(post.log_evidence, logsumexp(logs), "the log evidence")


def test_a_sweep_spreads_whole_numbers_evenly_over_their_units():
    target, rng = target_of(nested), np.random.default_rng(1)
    start = feasible_points(target, 500, rng)
    points = _Sampler(target, start, rng).advance(start, 5)[:, -1]
    assert (target.constrain(points)[:, :2] != target.constrain(start)[:, :2]).mean() > 0.5
    assert np.isfinite(target.log_density(points)).all()
    assert stats.kstest(np.exp(points[:, 0]) % 1, "uniform").pvalue > 1e-5


def test_a_wrong_conditional_is_not_used(monkeypatch):
    @tr.model
    def counts(m):
        m.rate = tr.Gamma(2, rate=1)
        m.y = tr.Poisson(m.rate, observed=[3, 5])

    def wrong(site, sites):
        return dataclasses.replace(right(site, sites), conditionals=[site])

    right = exact.conjugate_update
    monkeypatch.setattr(exact, "conjugate_update", wrong)
    post = tr.fit(counts, method="gibbs", seed=1)
    assert post.details["updates"] == {"rate": "slice step"}
    assert_means(post, "rate", 10 / 3)


def test_impossible_data_are_refused():
    @tr.model
    def impossible(m):
        m.n = tr.Binomial(10, 0.5)
        m.y = tr.Binomial(m.n, 0.5, observed=11)

    with pytest.raises((tr.UnreliableError, tr.InputError), match="possible"):
        tr.fit(impossible, method="gibbs", seed=1)


def test_the_pieces_of_a_stick_swap_their_labels():
    y = np.array([-4.1, -4, -3.8, -4.3, 4, 4.2])
    model = tr.bugs("""model {
      for (i in 1:6) { z[i] ~ dcat(w[]); y[i] ~ dnorm(mu[z[i]], 4) }
      for (h in 1:3) { mu[h] ~ dnorm(0, 0.04) }
      for (h in 1:2) { v[h] ~ dbeta(1, 2) }
      w[1] <- v[1]; w[2] <- v[2] * (1 - v[1]); w[3] <- (1 - v[1]) * (1 - v[2])
    }""")
    paths = np.indices([3] * 6).reshape(6, -1).T
    counts = (paths[..., None] == np.arange(3)).sum(1)
    later = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1][:, 1:]
    covariances = np.eye(6) / 4 + 25 * (paths[:, :, None] == paths[:, None])
    logs = -(np.linalg.inv(covariances) @ y @ y + np.linalg.slogdet(covariances)[1]) / 2
    weights = softmax(logs + betaln(1 + counts[:, :2], 2 + later).sum(1))
    post = tr.fit(model, {"y": y}, method="gibbs", seed=1)
    assert "swap" in post.details["updates"]["z"]
    for i in (0, 5):
        mean = weights @ paths[:, i]
        assert_moments(post, f"z[{i + 1}]", mean + 1, np.sqrt(weights @ (paths[:, i] - mean) ** 2))


def test_a_large_model_whose_conditionals_are_all_exact_goes_to_gibbs():
    y = np.random.default_rng(0).normal(size=(30, 8))

    @tr.model
    def model(m, y):
        m.mu, m.precision = tr.Normal(0, 100, shape=8), tr.Wishart(9, scale=np.eye(8))
        m.y = tr.MultivariateNormal(m.mu, precision=m.precision, observed=y)

    post = tr.fit(model, {"y": y}, seed=1)
    assert post.method.startswith("gibbs") and not post.record.abandoned
    scale = np.linalg.inv(np.eye(8) + 29 * np.cov(y.T))[0, 0]  # under a flat prior for the mean
    assert_moments(post, "precision[0,0]", 38 * scale, np.sqrt(2 * 38) * scale)
