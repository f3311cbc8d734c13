"""Regressions with hundreds of coefficients, some with more of them than rows."""

import numpy as np
import pytest
from scipy import special, stats

import tractable as tr

RIDGE = """model {
    for (j in 1:P) { beta[j] ~ dnorm(0.01, precision / w[j]^2) }
    for (i in 1:N) { y[i] ~ dnorm(alpha + inprod(x[i, ], beta[]), 4) }
    alpha ~ dnorm(0, 0.25); precision ~ dgamma(4, 0.04)
}"""


def assert_moments(table, mean, sd):
    """Of hundreds of elements. An sd has the error of one with a kurtosis of 6."""
    assert (abs(table["mean"] - mean) < 4.5 * table.mcse).all()
    assert (abs(table["sd"] / sd - 1) < 4.5 * np.sqrt(1.25 / table.ess)).all()


def test_ridge_regression_with_more_predictors_than_rows():
    rng, rows, size = np.random.default_rng(1), 20, 150
    x, w = rng.normal(size=(rows, size)), rng.uniform(0.5, 2, size)
    x, y = x - x.mean(0), rng.normal(1, 1.5, rows)  # centring leaves the design short of full rank
    post = tr.fit(tr.bugs(RIDGE), {"x": x, "y": y, "w": w, "N": rows, "P": size}, seed=1)
    assert [step.kind for step in post.record.reduced.steps] == ["row space", "gaussian"]

    precisions, logs, means, squares = np.linspace(2, 600, 300), [], [], []
    for precision in precisions:
        cross = x * w**2 / precision
        covariance = cross @ x.T + 4 + np.eye(rows) / 4
        logs.append(stats.multivariate_normal.logpdf(y, 0.01 * x.sum(1), covariance))
        gain = np.linalg.solve(covariance, cross)
        means.append(0.01 + (y - 0.01 * x.sum(1)) @ gain)
        squares.append(w**2 / precision - (gain * cross).sum(0) + means[-1] ** 2)
    logs = logs + stats.gamma.logpdf(precisions, 4, scale=25)
    mean, square = special.softmax(logs) @ means, special.softmax(logs) @ squares
    assert_moments(post.summary("beta"), mean, np.sqrt(square - mean**2))
    assert post.log_evidence.value == pytest.approx(special.logsumexp(logs) + np.log(2), abs=1e-3)


def test_the_row_space_serves_any_likelihood():
    @tr.model
    def model(m, x, y):
        m.beta = tr.Normal(0, 0.1, shape=x.shape[1])
        m.y = tr.Poisson(np.exp(x @ m.beta), observed=y)

    rng, y = np.random.default_rng(1), np.array([0, 3, 7])
    x = rng.normal(size=(3, 120))
    post = tr.fit(model, {"x": x, "y": y}, seed=1)
    assert post.record.reduced.steps[0].kind == "row space"
    covariance = 0.01 * x @ x.T
    predictors = rng.multivariate_normal(np.zeros(3), covariance, 400_000)
    weights = special.softmax((y * predictors - np.exp(predictors)).sum(1))
    gain = np.linalg.solve(covariance, 0.01 * x)
    explained = np.cov(predictors.T, aweights=weights) - covariance
    assert_moments(
        post.summary(), weights @ predictors @ gain, np.sqrt(0.01 + (gain * (explained @ gain)).sum(0))
    )


@pytest.mark.parametrize(("empty", "method"), [(0, "importance"), (1, "HMC")])
def test_many_levels_are_weighted_unless_one_has_a_long_tail(empty, method):
    @tr.model
    def model(m, g, y):
        m.a = tr.Normal(0, 5, shape=300)
        m.y = tr.Poisson(np.exp(m.a[g]), observed=y)

    g = np.arange(3000) % 300
    y = np.random.default_rng(1).poisson(4, len(g)) * (g >= empty)
    post = tr.fit(model, {"g": g, "y": y}, seed=1)
    assert post.method.startswith(method) and not post.record.abandoned
    a = np.linspace(-35, 5, 4001)
    weights = special.softmax(np.bincount(g, y)[:, None] * a - 10 * np.exp(a) - a**2 / 50, axis=1)
    assert_moments(post.summary(), weights @ a, np.sqrt(weights @ a**2 - (weights @ a) ** 2))
