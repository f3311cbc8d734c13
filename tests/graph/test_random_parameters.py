"""A random subscript, matrix or count that breaks its rule is refused, and never cut or misread."""

import numpy as np
import pytest
from bugs.tools import assert_estimate
from scipy import stats

import tractable as tr
from tractable.data import load
from tractable.graph.probing import refuse_unfit_parameters

W = np.array([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]])
DATA = {"y": 1, "m": [0, 1, 2], "M": np.eye(3), "v": [1, 2, 1], "E": np.eye(3), "W": W}


def fit(text, **data):
    return tr.fit(tr.bugs(f"model {{ {text} }}"), DATA | data, seed=1)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("k ~ dpois(3); y ~ dnorm(m[k + 1], 1)", r"k can be \d+, and a subscript of m is then out of range"),
        ("k ~ dpois(3); y ~ dnorm(10 * m[k + 1], 1)", "out of range"),
        ("k ~ dpois(1) T(1,); y ~ dnorm(m[k], 1)", "out of range"),
        ("k ~ dbin(0.5, 2); y ~ dnorm(m[2 - k], 1)", "out of range"),
        ("k ~ dbern(0.5); j ~ dbin(0.5, 2); y ~ dnorm(m[k + j + 1], 1)", "out of range"),
        ("r ~ dexp(1); k ~ dpois(r); j ~ dbern(0.5); y ~ dnorm(M[j + 1, k + 1], 1)", "subscript of M"),
        ("a ~ dunif(0, 5); y ~ dnorm(m[trunc(a) + 1], 1)", "out of range"),
        ("for (i in 1:3) { k[i] ~ dpois(pow(i / 3, 9)); v[i] ~ dnorm(m[k[i] + 1], 1) }", r"k\[3\] can be"),
        ("k ~ dbin(0.5, 4); y ~ dnorm(m[k / 2 + 1], 1)", "no whole number"),
        ("n ~ dunif(0, 9); y ~ dbin(0.5, n)", "must be a whole number, but as computed from n can be"),
        ("n ~ dpois(4); y ~ dbin(0.5, n / 2)", "must be a whole number"),
        ("k ~ dpois(3); y ~ dbern(step(m[k + 1] - 1) / 2)", "out of range"),
        ("a ~ dflat(); y ~ dnorm(m[round(a)], 1)", "out of range"),
        (
            "s[1] <- 1; for (t in 1:3) { k[t] ~ dbern(0.5); s[t + 1] <- m[s[t] + k[t]] + 1 }\n"
            "y ~ dnorm(s[4], 1)",
            "a subscript in a recursion",
        ),
        ("r ~ dunif(-0.9, 0.9); v ~ dmnorm(m, E - r * W)", "v needs a symmetric matrix"),
        ("r ~ dunif(-0.9, 0.9); v ~ dmnorm.vcov(m, inverse(E - r * W))", "symmetric"),
        ("r ~ dunif(-0.9, 0.9); v ~ dmt(m, E - r * W, 4)", "symmetric"),
        ("r ~ dunif(-0.9, 0.9); P ~ dwish(E - r * W, 4); v ~ dmnorm(m, P)", "P needs a symmetric"),
        ("r ~ dunif(-0.9, 0.9); z <- 0; z ~ dpois(-logdensity.mnorm(v, m, E - r * W))", "symmetric"),
    ],
)
def test_refused_in_bugs(text, complaint):
    with pytest.raises(tr.InputError, match=complaint):
        fit(text)


@pytest.mark.parametrize("keyword", ["cov", "precision"])
def test_a_python_matrix_must_be_symmetric(keyword):
    @tr.model
    def areas(m, v):
        m.r = tr.Uniform(-0.9, 0.9)
        m.v = tr.MultivariateNormal(0, **{keyword: np.eye(3) - m.r * W}, observed=v)

    for run in (tr.fit, tr.simulate):
        with pytest.raises(tr.InputError, match=r"symmetric.*computed from r.*element \[0,1\]"):
            run(areas, DATA, seed=1)


@pytest.mark.parametrize("pick", [lambda m: m.a[0, m.k], lambda m: m.a[m.j, m.k]])
def test_a_python_subscript_must_stay_in_range(pick):
    @tr.model
    def table(m, y):
        m.b, m.j, m.k = tr.Normal(0, 1), tr.Bernoulli(0.5), tr.Poisson(1)
        m.a = m.b + np.eye(3)
        m.y = tr.Normal(pick(m), 1, observed=y)

    with pytest.raises(tr.InputError, match=r"k can be .* out of range"):
        tr.fit(table, DATA, seed=1)


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("k ~ dpois(3) T(, 2); y ~ dnorm(m[k + 1], 1)", 2),
        ("k ~ dpois(3); y ~ dnorm(long[k + 1], 1)", 39),
        ("k ~ dpois(3); y ~ dnorm(ifelse(k < 3, m[k + 1], k), 1)", 39),
        ("k ~ dpois(3); one ~ dbern(step(2 - k)); y ~ dnorm(m[k + 1], 1)", 2),
    ],
)
def test_a_subscript_that_is_held_in_range_is_fitted(text, last):
    k = np.arange(last + 1)
    expected = np.average(k, weights=stats.poisson.pmf(k, 3) * stats.norm.pdf(1, k))
    assert_estimate(fit(text, long=np.arange(40), one=1), "k", expected)


def test_rounding_errors_are_not_taken_for_asymmetry():
    x = np.linspace(0, 1, 12)
    text = "s ~ dexp(1); r ~ dunif(1, 2); v ~ dmnorm(0 * x, s * inverse(exp(-r * D) + 1.0E-11 * E))"
    model = tr.bugs(f"model {{ {text} }}")
    data = {"x": x, "D": np.subtract.outer(x, x) ** 2, "E": np.eye(12)}
    refuse_unfit_parameters(model.build(load(data)).sites)
    assert_estimate(fit("r ~ dunif(-0.5, 0.5); u ~ dmnorm(m, t(E - r * W) %*% (E - r * W))"), "u[2]", 1)


def test_a_random_cholesky_factor_must_be_lower_triangular():
    def pair(factor):
        @tr.model
        def model(m):
            m.r = tr.Uniform(0, 1)
            m.u = tr.MultivariateNormal(0, cholesky=factor(np.eye(2) + m.r * (1 - np.eye(2))))
            m.product = m.u[0] * m.u[1]

        return model

    with pytest.raises(tr.InputError, match="cholesky of u must be lower triangular"):
        tr.fit(pair(lambda x: x), seed=1)
    assert_estimate(tr.fit(pair(np.tril), seed=1), "product", 0.5)


@pytest.mark.parametrize(
    "text",
    [
        "a ~ dnorm(0, 1); y ~ dnorm(sqrt(a), 1)",
        "a ~ dnorm(0, 1); b ~ dnorm(0, 1); y ~ dnorm(pow(a - b, 1.5), 1)",
        "a ~ dnorm(0, 1); y ~ dt(arcsin(a), 1, 4)",
        "a ~ dpois(3); y ~ dnorm(sqrt(a - 2), 1)",
    ],
)
def test_a_mean_that_is_undefined_beside_the_posterior_is_refused(text):
    with pytest.raises(tr.InputError, match=r"of y .* is not defined for some values of a"):
        fit(text)


@pytest.mark.parametrize(
    ("text", "mean", "precision"),
    [
        ("a ~ dnorm(0, 1) T(0,); y ~ dnorm(sqrt(a), 1)", np.sqrt, 1),
        ("a ~ dnorm(0, 1); one ~ dbern(step(a)); y ~ dnorm(sqrt(a), 1)", np.sqrt, 1),
        ("a ~ dnorm(0, 1); y ~ dnorm(sqrt(a), 100)", np.sqrt, 100),
        ("a ~ dnorm(0, 1); y ~ dnorm(log(a), 1)", np.log, 1),
    ],
)
def test_it_is_fitted_if_nothing_is_cut_off(text, mean, precision):
    a = np.linspace(0, 8, 400_001)[1:] - 1e-5
    weights = stats.norm.pdf(a) * stats.norm.pdf(1, mean(a), precision**-0.5)
    assert_estimate(fit(text, one=1), "a", np.average(a, weights=weights))
