"""Forecasts and Gaussian processes, against their conditional distributions given each draw."""

import numpy as np
import pytest
from scipy import stats

import tractable as tr

Y = np.cumsum(np.random.default_rng(0).normal(size=20))
LEVEL = """model { q ~ dunif(0, 5); level[1] ~ dnorm(0, 1)
  for (t in 2:N) { level[t] ~ dnorm(level[t - 1], 1 / q^2) }
  for (t in 1:N) { y[t] ~ dnorm(level[t], 4) } }"""
OBSERVED = """model { rho ~ dnorm(0, 1); y[1] ~ dnorm(0, 1)
  for (t in 2:N) { y[t] ~ dnorm(rho * y[t - 1], 1) } }"""


def assert_standard_normal(z):
    assert stats.kstest(np.ravel(z), "norm").pvalue > 1e-5


@tr.model
def walk(m, y):
    m.q = tr.HalfNormal(2)
    m.level = tr.RandomWalk(m.q, shape=len(y))
    m.y = tr.Normal(m.level, 0.5, observed=y)


@tr.model
def summed(m, y):
    m.q, m.z = tr.HalfNormal(2), tr.Normal(0, 1, shape=len(y))
    m.level = m.q * np.cumsum(m.z)
    m.y = tr.Normal(m.level, 0.5, observed=y)


@tr.model
def autoregression(m, y):
    m.rho = tr.Normal(0, 1)
    m.y = tr.AR(m.rho, 1, initial=tr.Normal(0, 1), observed=y)


@pytest.mark.parametrize("model", [walk, summed, tr.bugs(LEVEL)])
def test_a_latent_series_goes_on_from_its_last_element(model):
    post = tr.fit(model, {"y": Y, "N": 20}, seed=1)
    gap = np.full(3, np.nan)
    whole = post.predict({"y": np.append(Y, gap)}, "mean")["y"]
    assert np.allclose(whole[:, :20], post["level"])
    for ahead in (
        whole[:, 20:],
        post.predict(steps=3, kind="mean")["y"],
        post.predict({"y": gap}, "mean")["y"],
    ):
        assert ahead.shape == (post.draws, 3)
        assert_standard_normal(np.diff(ahead, prepend=post["level"][:, -1:]) / post["q"][:, None])


@pytest.mark.parametrize("model", [autoregression, tr.bugs(OBSERVED)])
def test_an_observed_series_goes_on_from_its_last_value(model):
    post = tr.fit(model, {"y": Y, "N": 20}, seed=1)
    rho, ahead = post["rho"][:, None], post.predict(steps=4)["y"]
    assert_standard_normal(ahead - rho * np.column_stack([np.full(post.draws, Y[-1]), ahead[:, :-1]]))
    assert np.allclose(post.predict(kind="mean")["y"][:, 1:], rho * Y[:-1])
    assert np.allclose(post.predict({"y": [5.0, np.nan]}, "mean")["y"], rho * [Y[-1], 5])


def test_a_length_alone_must_cover_the_fitted_times():
    post = tr.fit(tr.bugs(LEVEL), {"y": Y, "N": 20}, seed=1)
    assert post.predict({"N": 25})["y"].shape == (post.draws, 25)
    with pytest.raises(tr.InputError, match="steps=5"):
        post.predict({"N": 5})


def test_a_series_by_label_is_continued_one_label_at_a_time():
    @tr.model
    def model(m, year, y):
        m.level = tr.RandomWalk(1, per=year)
        m.y = tr.Normal(m.level[year], 0.5, observed=y)

    post = tr.fit(model, {"year": 2000 + np.arange(20) // 2, "y": Y}, seed=1)
    means = post.predict({"year": [2011, 2009, 2010]}, "mean")["y"]
    assert np.allclose(means[:, 1], post["level[2009]"])
    assert_standard_normal(np.diff(means[:, [1, 2, 0]]))
    with pytest.raises(tr.InputError, match="jump from 2009 to 2015"):
        post.predict({"year": [2015]})
    with pytest.raises(tr.InputError, match="would change the distribution"):
        post.predict({"year": [1999]})


@pytest.mark.parametrize("is_latent", [True, False])
def test_a_gaussian_process_is_conditioned_on_its_fitted_values(is_latent):
    def kernel(x):
        return np.exp(-((x[:, None] - x[None, :]) ** 2)) + 0.1 * np.eye(len(x))

    @tr.model
    def model(m, x, y):
        m.mu = tr.Normal(0, 1)
        if is_latent:
            m.f = tr.MultivariateNormal(m.mu, cov=kernel(x))
            m.y = tr.Normal(m.f, 1, observed=y)
        else:
            m.y = tr.MultivariateNormal(m.mu, cov=kernel(x), observed=y)

    x, new = np.linspace(0, 5, 8), np.array([2.2, 2.3])
    post = tr.fit(model, {"x": x, "y": Y[:8]}, seed=1)
    joint, mu = kernel(np.append(x, new)), post["mu"][:, None]
    slopes = np.linalg.solve(joint[:8, :8], joint[:8, 8:])
    centre = mu + ((post["f"] if is_latent else Y[:8]) - mu) @ slopes
    drawn = post.predict({"x": new}, "mean" if is_latent else "observation")["y"]
    root = np.linalg.cholesky(joint[8:, 8:] - joint[8:, :8] @ slopes)
    assert_standard_normal(np.linalg.solve(root, (drawn - centre).T))
    if not is_latent:
        assert np.allclose(post.predict({"x": new}, "mean")["y"], centre)
