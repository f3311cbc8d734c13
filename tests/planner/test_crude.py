"""Crude estimates, against the same sums done by hand, and the two hierarchies that they start."""

import numpy as np
import pytest
from problems import assert_close
from scipy import special

import tractable as tr
from tractable.fitting.building import build
from tractable.planner.crude import as_values, crude_estimates

SCHOOLS = {
    "y": np.array([28.0, 8, -3, 7, -1, 1, 18, 12]),
    "sigma": np.array([15.0, 10, 16, 11, 9, 11, 10, 18]),
}
# Tarone (1982), as in Bayesian Data Analysis, section 5.1.
RATS = {
    "y": np.array([
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 5,
        2, 5, 3, 2, 7, 7, 3, 3, 2, 9, 10, 4, 4, 4, 4, 4, 4, 4, 10, 4, 4, 4, 5, 11, 12, 5, 5, 6, 5, 6, 6, 6,
        6, 16, 15, 15, 9, 4,
    ]),
    "n": np.array([
        20, 20, 20, 20, 20, 20, 20, 19, 19, 19, 19, 18, 18, 17, 20, 20, 20, 20, 19, 19, 18, 18, 25, 24, 23,
        20, 20, 20, 20, 20, 20, 10, 49, 19, 46, 27, 17, 49, 47, 20, 20, 13, 48, 50, 20, 20, 20, 20, 20, 20,
        20, 48, 19, 19, 19, 22, 46, 49, 20, 20, 23, 19, 22, 20, 20, 20, 52, 46, 47, 24, 14,
    ]),
}  # fmt: skip


def crude(model, data):
    return {name: value for name, value, _ in crude_estimates(build(model, data))}


@tr.model
def centred(m, sigma, y):
    m.mu = tr.Normal(0, 5)
    m.tau = tr.HalfCauchy(5)
    m.theta = tr.Normal(m.mu, m.tau, shape=len(sigma))
    m.y = tr.Normal(m.theta, sigma, observed=y)


@tr.model
def non_centred(m, sigma, y):
    m.mu = tr.Normal(0, 5)
    m.log_tau = tr.Normal(0, 5)
    m.tau = np.exp(m.log_tau)
    m.z = tr.Normal(0, 1, shape=len(sigma))
    m.theta = m.mu + m.tau * m.z
    m.y = tr.Normal(m.theta, sigma, observed=y)


IN_BUGS = tr.bugs("""model {
  mu ~ dnorm(0, 0.04); precision ~ dgamma(1, 1); tau <- 1 / sqrt(precision)
  for (j in 1:8) { theta[j] ~ dnorm(mu, precision); y[j] ~ dnorm(theta[j], pow(sigma[j], -2)) }
}""")


@tr.model
def rats(m, y, n):
    m.a = tr.Flat(lower=0)
    m.b = tr.Flat(lower=0)
    m.prior = tr.Factor(-2.5 * np.log(m.a + m.b))
    m.log_odds = np.log(m.a / m.b)
    m.log_size = np.log(m.a + m.b)
    m.theta = tr.Beta(m.a, m.b, shape=len(y))
    m.y = tr.Binomial(n, m.theta, observed=y)


@pytest.mark.parametrize("model", [centred, non_centred, IN_BUGS])
def test_a_normal_hierarchy_in_any_spelling(model):
    y, sigma = 3 * SCHOOLS["y"], SCHOOLS["sigma"]
    found = crude(model, {"y": y, "sigma": sigma})
    assert found["theta"] == pytest.approx(y)
    assert found["mu"] == pytest.approx(y.mean())
    assert found["tau"] ** 2 == pytest.approx(y.var(ddof=1) - np.mean(sigma**2))


def test_eight_schools_explains_its_crude_estimates():
    text = " ".join(tr.fit(centred, SCHOOLS, method="grid", keep=["mu", "tau"], seed=1).explain().split())
    assert "mu ≈ 8.75, by the plain mean of y" in text
    assert "tau ≈ 0, by the variance of y less its mean sampling variance, max(0, s² - mean σ²)" in text


def test_a_gamma_layer_under_exposures():
    @tr.model
    def pumps(m, y, hours):
        m.alpha = tr.Exponential(rate=1)
        m.scale = tr.Exponential(rate=1)
        m.rate = tr.Gamma(m.alpha, scale=m.scale, shape=len(y))
        m.y = tr.Poisson(m.rate * hours, observed=y)

    y, hours = np.array([5, 1, 5, 14, 0]), np.array([94, 15, 6, 12, 5])
    found, rate = crude(pumps, {"y": y, "hours": hours}), y / hours
    assert found["rate"] == pytest.approx(rate)
    assert found["alpha"] * found["scale"] == pytest.approx(rate.mean())
    assert found["alpha"] * found["scale"] ** 2 == pytest.approx(rate.var(ddof=1))


def test_least_squares_on_the_link_scale():
    @tr.model
    def regressions(m, x, size, count):
        m.b = tr.Normal(0, 10, shape=2)
        m.c = tr.Normal(0, 10, shape=2)
        m.s = tr.HalfNormal(1)
        m.size = tr.LogNormal(m.b[0] + m.b[1] * x, m.s, observed=size)
        m.count = tr.Poisson(2 * np.exp(m.c[0] + m.c[1] * x), observed=count)

    rng = np.random.default_rng(1)
    x = 2000 + np.arange(30.0)
    data = {"x": x, "size": rng.lognormal(size=30), "count": rng.poisson(20, 30)}
    found = crude(regressions, data)
    line, (squares,), *_ = np.polyfit(x, np.log(data["size"]), 1, full=True)
    assert found["b"] == pytest.approx(line[::-1])
    assert found["s"] ** 2 == pytest.approx(squares / 28)
    assert found["c"] == pytest.approx(np.polyfit(x, np.log(data["count"] / 2), 1)[::-1])


def test_groups_give_the_analysis_of_variance_and_a_start_point():
    model = tr.bugs("""model {
      mu ~ dnorm(0, 1); tau ~ dexp(1); s ~ dexp(1)
      for (j in 1:5) { a[j] ~ dnorm(mu, 1 / tau^2) }
      for (i in 1:12) { y[i] ~ dnorm(a[g[i]], 1 / s^2) }
    }""")
    y = np.random.default_rng(1).normal(np.array([0, 5, 9, 20])[:, None], size=(4, 3))
    graph = build(model, {"y": y.ravel(), "g": np.repeat([1, 2, 3, 4], 3)})
    start = {symbol.name: x[0] for symbol, x in as_values(graph, crude_estimates(graph)).items()}
    within = y.var(1, ddof=1).mean()
    assert start["a"] == pytest.approx([*y.mean(1), np.nan], nan_ok=True)
    assert start["s"] ** 2 == pytest.approx(within)
    assert start["tau"] ** 2 == pytest.approx(y.mean(1).var(ddof=1) - within / 3)


@pytest.mark.parametrize(("y", "n"), [([0, 0], [5, 5]), ([0, 0], [0, 0]), ([3], [5]), ([np.nan, 1], [2, 2])])
def test_degenerate_data_give_no_wild_estimate(y, n):
    assert crude(rats, {"y": y, "n": n}).keys() <= {"theta"}


@pytest.fixture(scope="module")
def rat_fit():
    return tr.fit(rats, RATS, seed=1)


def test_rat_tumours_explains_its_crude_estimates(rat_fit):
    shares = RATS["y"] / RATS["n"]
    size = shares.mean() * (1 - shares.mean()) / shares.var(ddof=1) - 1
    text = " ".join(rat_fit.explain().split())
    assert f"a ≈ {shares.mean() * size:.4g}, by moment matching" in text
    assert f"b ≈ {(1 - shares.mean()) * size:.4g}, by moment matching" in text


def test_rat_tumours_match_an_independent_quadrature(rat_fit):
    odds, size = np.meshgrid(np.linspace(-2.6, -1, 81), np.linspace(0, 16, 641), indexing="ij")
    a, b = special.expit(odds) * np.exp(size), special.expit(-odds) * np.exp(size)
    y, n = RATS["y"][:, None, None], RATS["n"][:, None, None]
    heights = (special.betaln(a + y, b + n - y) - special.betaln(a, b)).sum(0) - 2.5 * size + np.log(a * b)
    weights = special.softmax(heights)
    theta = ((a + y) / (a + b + n) * weights).sum((1, 2))
    truths = [(odds * weights).sum(), (size * weights).sum(), *theta]
    summary = rat_fit.summary(["log_odds", "log_size", "theta"])
    for (element, row), truth in zip(summary.iterrows(), truths, strict=True):
        assert_close(
            (row["mean"], row["mcse"]), truth, element, 1e-3 * row["sd"]
        )  # the reference's own error
    for name, values in {"a": a, "b": b}.items():
        row = rat_fit.summary(name).loc[name]
        for level in (0.025, 0.5, 0.975):
            mass = weights[values < row[f"q{100 * level:g}"]].sum()
            assert_close((mass, np.sqrt(level * (1 - level) / row["ess"])), level, f"a quantile of {name}")


def test_rat_tumours_give_no_error_for_means_that_do_not_exist(rat_fit):
    assert rat_fit.summary(["a", "b"])["mcse"].isna().all()
    assert rat_fit.log_evidence is None
