"""NIMBLE's named arguments against SciPy, and the rest of its spellings."""

import numpy as np
import pytest
from bugs.tools import computed, log_density
from scipy import linalg, special, stats

import tractable as tr

S = np.array([[2, 0.5], [0.5, 1]])
NAMED = {
    "dnorm(1, sd = 3)": stats.norm(1, 3),
    "dnorm(var = 9, mean = 1)": stats.norm(1, 3),
    "dnorm(tau = 4, 1)": stats.norm(1, 0.5),
    "dbeta(mean = 0.4, sd = 0.2)": stats.beta(2, 3),
    "ddexp(1, scale = 3)": stats.laplace(1, 3),
    "ddexp(1, var = 18)": stats.laplace(1, 3),
    "dexp(scale = 3)": stats.expon(0, 3),
    "dgamma(2, scale = 3)": stats.gamma(2, 0, 3),
    "dgamma(mean = 12, sd = 6)": stats.gamma(4, 0, 3),
    "dinvgamma(2, rate = 4)": stats.invgamma(2, 0, 0.25),
    "dlnorm(1, sdlog = 3)": stats.lognorm(3, 0, np.e),
    "dlnorm(1, varlog = 9)": stats.lognorm(3, 0, np.e),
    "dlogis(1, scale = 3)": stats.logistic(1, 3),
    "dt(1, 5, sigma = 3)": stats.t(5, 1, 3),
    "dt(df = 5, sigma2 = 9, mu = 1)": stats.t(5, 1, 3),
    "dunif(mean = 1, sd = sqrt(3))": stats.uniform(-2, 6),
    "dweib(2, lambda = 4)": stats.weibull_min(2, 0, 0.5),
    "dweib(2, scale = 4)": stats.weibull_min(2, 0, 4),
    "dweibull(2, rate = 4)": stats.weibull_min(2, 0, 0.25),
    "dmnorm(S[1, ], cov = S)": stats.multivariate_normal(S[0], S),
    "dmvt(S[1, ], scale = S, df = 5)": stats.multivariate_t(S[0], S, 5),
    "dwish(S = S, df = 5)": stats.wishart(5, S),
    "dinvwish(R = S, df = 5)": stats.invwishart(5, np.linalg.inv(S)),
    "dbinom(size = 9, prob = 0.3)": stats.binom(9, 0.3),
    "T(dnorm(1, sd = 2), 0, )": stats.truncnorm(-0.5, np.inf, 1, 2),
}


@pytest.mark.parametrize("call", NAMED)
def test_named_arguments(call):
    y = (law := NAMED[call]).rvs(random_state=1)
    expected = law.logpmf(y) if "binom" in call else law.logpdf(y)
    assert log_density(f"y ~ {call}", {"S": S, "y": y}) == pytest.approx(expected)


def test_a_named_variance_is_conjugate_and_is_saved(tmp_path):
    text = "model { v ~ dinvgamma(3, 2); for (i in 1:3) { y[i] ~ dnorm(0, var = v) } }"
    tr.fit(tr.bugs(text), {"y": [1, -2, 1]}, seed=1).save(tmp_path / "fit.nc")
    post = tr.load(tmp_path / "fit.nc")
    assert post.method == "closed form" and post.summary().loc["v", "mean"] == pytest.approx(5 / 3.5)
    assert post.predict()["y"].var() == pytest.approx(5 / 3.5, rel=0.15)


def test_functions():
    assert computed("x <- expit(S) + mexp(S)", {"S": S}) == pytest.approx(special.expit(S) + linalg.expm(S))


def test_a_scaled_gamma_gives_the_sd_a_half_t():
    sd = tr.simulate(tr.bugs("model { tau ~ dscaled.gamma(2, 5) }"), seed=1)["tau"] ** -0.5
    assert stats.kstest(sd, lambda x: 2 * stats.t.cdf(x, 5, 0, 2) - 1).pvalue > 1e-4


def test_ordered_categories_count_from_one():
    text = "model { b ~ dnorm(0, 1); for (i in 1:length(x)) { y[i] ~ dordered.logit(b * x[i], c(-1, 1)) } }"
    post = tr.fit(tr.bugs(text), {"x": [-1, 0, 1, 2], "y": [1, 2, 3, 3]}, seed=1)
    assert post.means(at={"x": 2})[3] == pytest.approx(special.expit(2 * post["b"] - 1))
    assert set(post.predict()["y"].ravel()) == {1, 2, 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ dnorm(0, sigma = 1)", r"dnorm takes \(mean, tau\) or \(mean, sd\) or \(mean, var\)"),
        ("y ~ dnorm(0, 1, sd = 1)", "do not match"),
        ("y ~ dgamma(2, sd = 1)", "do not match"),
        ("y ~ dnorm(0, sd = 1, sd = 2)", "sd twice"),
        ("y ~ dnorm(0, var = -1)", "var .* must be positive"),
        ("y <- pnorm(0, 0, sd = 1)", "only a distribution after '~'"),
        ("y ~ dnormal(0, sd = 1)", "Did you mean 'dnorm'"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(tr.InputError, match=message):
        log_density(text)
