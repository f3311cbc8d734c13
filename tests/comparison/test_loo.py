"""Leave-one-out cross-validation against ArviZ, closed forms and quadrature."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp

import tractable as tr

Z = 4  # about one false alarm in 15,000
SCHOOLS = {"y": np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), "se": np.array([15.0, 10, 16, 11, 9, 11, 10, 18])}


@tr.model
def schools(m, y, se):
    m.mu = tr.Normal(0, 5)
    m.tau = tr.HalfCauchy(5)
    m.theta = tr.Normal(m.mu, m.tau, shape=len(se))
    m.y = tr.Normal(m.theta, se, observed=y)


@tr.model
def level(m, y):
    m.mu = tr.Normal(0, 3)
    m.y = tr.Normal(m.mu, 1, observed=y)


def gaussian_loo(y, covariance):
    precision = np.linalg.inv(covariance)
    return stats.norm.logpdf(precision @ y / np.diag(precision), 0, np.diag(precision) ** -0.5)


def by_quadrature(log_likelihood, log_prior):
    """Both are given on a grid, with the observations along the last axis."""
    joint = log_likelihood.sum(-1) + log_prior
    return logsumexp(joint) - logsumexp(joint[:, None] - log_likelihood, axis=0)


def assert_matches(found, exact):
    assert not found.unreliable
    assert abs(found.elpd.value - exact.sum()) < Z * found.mcse + 1e-8


@pytest.mark.parametrize("method", ["auto", "metropolis"])
def test_matches_arviz_on_the_same_draws(method):
    y = np.random.default_rng(1).normal(size=25)
    # ArviZ rounds the tail's length down and we round it up; with this many draws it is whole.
    post = tr.fit(level, {"y": y}, method=method, draws=2500, seed=1)
    found, logs = tr.loo(post), stats.norm.logpdf(y[:, None], post["mu"])
    efficiency = 1.0
    if method == "metropolis":
        efficiency = np.median(array_stats.ess(np.exp(logs).reshape(25, 4, -1), method="mean")) / post.draws
        efficiency = 9 * post.draws / (np.ceil(3 * np.sqrt(post.draws / efficiency)) + 0.5) ** 2  # rounded up
    weights, shapes = array_stats.psislw(logs, r_eff=efficiency)  # it negates what it is given
    assert found.pointwise == pytest.approx(logsumexp(weights + logs, axis=1), abs=1e-4)
    assert found.pareto_k == pytest.approx(shapes, abs=1e-6 if method == "auto" else 0.02)
    assert_matches(found, gaussian_loo(y, 9 + np.eye(25)))


def test_eight_schools_match_exact_refits():
    y, se = SCHOOLS.values()
    taus = np.exp(np.linspace(-8, 6, 400))
    prior = stats.halfcauchy.logpdf(taus, scale=5) + np.log(taus)

    def evidence(kept):
        covariances = (25 + np.diag(se[kept] ** 2 + tau**2) for tau in taus)
        return logsumexp(prior + [stats.multivariate_normal.logpdf(y[kept], cov=c) for c in covariances])

    exact = evidence(np.arange(8)) - np.array([evidence(np.arange(8) != i) for i in range(8)])
    found = tr.loo(tr.fit(schools, SCHOOLS, seed=1))
    assert_matches(found, exact)
    assert found.pointwise == pytest.approx(exact, abs=Z * found.mcse)
    assert found.elpd.error == pytest.approx(np.sqrt(8) * found.pointwise.std(ddof=1))


@pytest.mark.parametrize("outlier", [9, 60])
def test_an_outlier_is_refitted(outlier):
    @tr.model
    def spread(m, y):
        m.variance = tr.InverseGamma(2, scale=2)
        m.y = tr.Normal(0, np.sqrt(m.variance), observed=y)

    y = np.append(np.random.default_rng(2).normal(size=400), outlier)
    rest = 4 + (y**2).sum() - y**2
    post = tr.fit(spread, {"y": y}, seed=1)
    found = tr.loo(post)
    assert found.how[-1] == "refitted"
    assert_matches(found, stats.t.logpdf(y, 404, scale=np.sqrt(rest / 404)))
    with pytest.raises(tr.UnreliableError, match="Allow more refits") as caught:
        tr.loo(post, refits=0)
    spared = caught.value.partial
    assert spared.unreliable == ["y[400]"] and "UNRELIABLE" in repr(spared)


def test_effects_of_small_groups_and_of_a_series_are_integrated():
    @tr.model
    def grouped(m, y, g):
        m.a = tr.Normal(0, 5, per=g)
        m.y = tr.Normal(m.a[g], 0.3, observed=y)

    @tr.model
    def walk(m, y):
        m.x = tr.RandomWalk(1, shape=len(y))
        m.y = tr.Normal(m.x, 0.1, observed=y)

    y, g, times = np.random.default_rng(3).normal(size=12), np.arange(12) // 2, np.arange(1, 13)
    cases = [
        (grouped, 25 * (g[:, None] == g) + 0.09 * np.eye(12)),
        (walk, np.minimum.outer(times, times) + 0.01 * np.eye(12)),
    ]
    for model, covariance in cases:
        found = tr.loo(tr.fit(model, {"y": y, "g": g}, seed=1))
        assert "integrated" in found.how
        assert_matches(found, gaussian_loo(y, covariance))


def test_a_rate_for_each_count_is_integrated_by_quadrature():
    @tr.model
    def rates(m, y):
        m.p = tr.Beta(2, 3, shape=len(y))
        m.y = tr.Binomial(40, m.p, observed=y)

    y = np.array([0, 3, 17, 25, 40])
    choices = gammaln(41) - gammaln(y + 1) - gammaln(41 - y)
    found = tr.loo(tr.fit(rates, {"y": y}, seed=1))
    assert set(found.how) == {"integrated"}
    assert found.pointwise == pytest.approx(choices + betaln(2 + y, 43 - y) - betaln(2, 3), abs=1e-3)


def test_labels_that_never_change_are_summed_out():
    mixture = tr.bugs("""model {
        p ~ dbeta(1, 1)
        for (i in 1:N) { z[i] ~ dbern(p); y[i] ~ dnorm(20 * z[i], 1) }
    }""")
    labels = np.arange(30) < 10
    noise = np.random.default_rng(4).normal(size=30)
    found = tr.loo(tr.fit(mixture, {"y": noise + 20 * labels, "N": 30}, seed=1))
    assert_matches(found, stats.norm.logpdf(noise) + np.log(np.where(labels, 10, 20) / 31))


def test_the_observation_that_bounds_a_parameter_is_refitted():
    @tr.model
    def tanks(m, y):
        m.top = tr.Pareto(2, 1)
        m.y = tr.Uniform(0, m.top, observed=y)

    y = np.array([1.5, 2.0, 0.4, 3.0, 1.1])
    largest = np.array([3, 3, 3, 2, 3])  # of the others
    found = tr.loo(tr.fit(tanks, {"y": y}, seed=1))
    assert found.how[3] == "refitted"
    assert_matches(found, np.log(6 / 7 * largest**6 / 3.0**7))


def test_censored_rows_count_with_their_true_likelihood_and_missing_ones_not_at_all():
    survival = tr.bugs("""model {
        rate ~ dgamma(2, 2)
        for (i in 1:7) { t[i] ~ dexp(rate) }
        for (i in 1:6) { over[i] ~ dinterval(t[i], limit[i]) }
    }""")
    times, over = np.array([0.3, 2.0, 1.2, 0.1, 12.0, 0.7]), np.array([0, 1, 0, 0, 1, 0])
    data = {"t": [*np.where(over, np.nan, times), np.nan], "over": over, "limit": times + 1 - over}
    rates = np.linspace(0.001, 12, 6000)[:, None]
    logs = (1 - over) * np.log(rates) - rates * times
    found = tr.loo(tr.fit(survival, data, seed=1))
    assert found.elements == [f"t[{i}]" for i in range(1, 7)] and found.how[4] != "weighted"
    assert_matches(found, by_quadrature(logs, stats.gamma.logpdf(rates[:, 0], 2, scale=0.5)))


@pytest.mark.parametrize("method", [tr.Importance(proposal=tr.Normal(0, 3)), "gibbs"])
def test_errors_are_honest_after_resampling_and_for_chains(method):
    y = np.random.default_rng(5).normal(size=20)
    runs = [tr.loo(tr.fit(level, {"y": y}, method=method, ess=300, seed=seed)) for seed in range(20)]
    gaps = [(run.elpd.value - gaussian_loo(y, 9 + np.eye(20)).sum()) / run.mcse for run in runs]
    assert stats.chi2.ppf(1e-4, 20) < np.square(gaps).sum() < stats.chi2.isf(1e-4, 20)


def test_vectors_and_factors_are_left_out_whole():
    @tr.model
    def pairs(m, y):
        m.mu = tr.Normal(0, 3)
        m.y = tr.MultivariateNormal(m.mu * np.ones(2), cov=np.eye(2), observed=y)

    @tr.model
    def factor(m, y):
        m.mu = tr.Normal(0, 3)
        m.terms = tr.Factor(np.sum(-0.5 * (y - m.mu) ** 2, axis=1) - np.log(2 * np.pi))

    y = np.array([[0.1, -0.4], [1.0, 0.3], [-0.6, 0.2], [6.0, 7.0]])
    grid = np.linspace(-5, 8, 2000)
    exact = by_quadrature(stats.norm.logpdf(y, grid[:, None, None]).sum(-1), stats.norm.logpdf(grid, 0, 3))
    for model in (pairs, factor):
        found = tr.loo(tr.fit(model, {"y": y}, seed=1))
        assert found.how[-1] != "weighted"
        assert_matches(found, exact)


def test_refusals():
    post = tr.fit(schools, SCHOOLS, seed=1)
    density = tr.fit(tr.density(lambda x: -(x**2), x=tr.real()), seed=1)
    for call, message in [
        (lambda: tr.loo(post, "theta"), "'theta' is not an observed variable"),
        (lambda: tr.loo(post, refits=-1), "refits is -1"),
        (lambda: tr.loo(schools), "result of tr.fit"),
        (lambda: tr.loo(density), "is one number"),
        (lambda: tr.loo(tr.simulate(schools, SCHOOLS)), "Nothing is observed"),
    ]:
        with pytest.raises(tr.InputError, match=message):
            call()


def test_a_parameter_that_all_rows_share_is_no_local_effect(monkeypatch):
    monkeypatch.setattr("tractable.comparison.local_effects.LocalEffect.integrated", None)
    y = np.append(np.random.default_rng(0).normal(size=30), 12)
    assert tr.loo(tr.fit(tr.formula("y ~ 1"), {"y": y}, seed=1)).how[-1] == "refitted"
