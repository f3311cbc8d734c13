"""Every distribution of the dialect against SciPy, with its d, p, q and logdensity functions."""

import numpy as np
import pytest
from bugs.tools import assert_mean, build, computed, log_density
from distributions.cases import log_density as by_scipy
from scipy import stats

import tractable as tr
from tractable.frontends.bugs.families import ALIASES, FAMILIES

SCALAR = {
    "dbern(0.3)": stats.bernoulli(0.3),
    "dbin(0.3, 9)": stats.binom(9, 0.3),
    "dbetabin(2, 3, 9)": stats.betabinom(9, 2, 3),
    "dgeom(0.3)": stats.geom(0.3),
    "dgeom0(0.3)": stats.geom(0.3, -1),
    "dhyper(7, 5, 6, 2)": stats.nchypergeom_fisher(12, 7, 6, 2),
    "dnegbin(0.3, 2.5)": stats.nbinom(2.5, 0.3),
    "dpois(4)": stats.poisson(4),
    "dbeta(2, 3)": stats.beta(2, 3),
    "dchisqr(3)": stats.chi2(3),
    "ddexp(1, 4)": stats.laplace(1, 0.25),
    "dexp(4)": stats.expon(0, 0.25),
    "df(3, 7)": stats.f(3, 7),
    "dgamma(3, 4)": stats.gamma(3, 0, 0.25),
    "dgen.gamma(3, 4, 1.5)": stats.gengamma(3, 1.5, 0, 0.25),
    "dgumbel(1, 4)": stats.gumbel_r(1, 4),
    "dinvgamma(3, 4)": stats.invgamma(3, 0, 4),
    "dlnorm(1, 4)": stats.lognorm(0.5, 0, np.e),
    "dlogis(1, 4)": stats.logistic(1, 0.25),
    "dnchisqr(3, 40)": stats.ncx2(3, 40),
    "dnorm(1, 4)": stats.norm(1, 0.5),
    "dnt(1, 4, 5)": stats.nct(5, 2, 0, 0.5),
    "dpar(3, 2)": stats.pareto(3, 0, 2),
    "dscaled.gamma(2, 5)": stats.f(5, 1, 0, 0.25),
    "dt(1, 4, 5)": stats.t(5, 1, 0.5),
    "dunif(-1, 4)": stats.uniform(-1, 5),
    "dweib(2, 4)": stats.weibull_min(2, 0, 0.5),
}

ARRAYS = {"p": np.array([1.0, 2, 5]), "S": np.array([[2, 0.5, 0.1], [0.5, 1, -0.3], [0.1, -0.3, 1.5]])}
P, S = ARRAYS.values()
OF_ARRAYS = {
    "dcat(p)": (3, np.log(5 / 8)),
    "ddirch(p)": (P / 8, stats.dirichlet(P).logpdf(P / 8)),
    "dmulti(p, 4)": ([1, 0, 3], stats.multinomial(4, P / 8).logpmf([1, 0, 3])),
    "dsample(p, 2)": ([1, 0, 1], np.log(5 / 17)),
    "drw1(4, 1:3)": ([-1, 3, -2], stats.norm(0, 0.5).logpdf([4, -5]).sum()),
    "car.normal(c(2, 1), c(1, 1), c(1, 1), 4)": ([1, -1], stats.norm(0, 8**-0.5).logpdf(2**0.5)),
    "dmnorm(p, S)": (-P, stats.multivariate_normal(P, np.linalg.inv(S)).logpdf(-P)),
    "dmnorm.vcov(p, S)": (-P, stats.multivariate_normal(P, S).logpdf(-P)),
    "dmt(p, S, 5)": (-P, stats.multivariate_t(P, np.linalg.inv(S), 5).logpdf(-P)),
    "dwish(S, 5)": (S @ S, stats.wishart(5, np.linalg.inv(S)).logpdf(S @ S)),
    "dinvwish(S, 5)": (S @ S, stats.invwishart(5, S).logpdf(S @ S)),
    "dordered.logit(0.5, p)": (2, np.log(stats.logistic.cdf(1.5) - stats.logistic.cdf(0.5))),
    "dordered.probit(0.5, p)": (4, stats.norm.logsf(4.5)),
    "dflat()": (7, 0),
    "dhalfflat()": (7, 0),
    "dinterval(3, p)": (2, 0),
    "dround(1.26, 1)": (1.3, 0),
}


def test_the_tables_are_complete():
    assert {call.split("(")[0] for call in SCALAR | OF_ARRAYS} == FAMILIES.keys() - ALIASES.keys()


@pytest.mark.parametrize("call", SCALAR)
def test_single_numbers(call):
    law, levels = SCALAR[call], np.array([1e-4, 0.23, 0.62, 0.999])
    y, (name, arguments) = law.ppf(levels), call[1:-1].split("(")
    logs = by_scipy(law, y)
    assert log_density(f"for (i in 1:4) {{ y[i] ~ {call} }}", y=y) == pytest.approx(logs.sum())
    for prefix, point, expected in [
        ("logdensity.", y, logs),
        ("d", y, np.exp(logs)),
        ("p", y, law.cdf(y)),
        ("q", levels, y),
    ]:
        found = computed(f"x <- {prefix}{name}(y, {arguments})", {"y": point})
        np.testing.assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("call", [call for call in SCALAR if call != "dbern(0.3)"])
def test_truncation_includes_its_bounds(call):
    law = SCALAR[call]
    low, y, high = law.ppf([0.3, 0.5, 0.9])
    mass = law.cdf(high) - law.cdf(low - 1e-11)
    found = log_density(f"y ~ {call} T(low, high)", {"low": low, "high": high}, y=y)
    assert found == pytest.approx(by_scipy(law, y) - np.log(mass))


@pytest.mark.parametrize("call", OF_ARRAYS)
def test_arrays(call):
    y, expected = OF_ARRAYS[call]
    assert log_density(f"y ~ {call}", ARRAYS | {"y": y}) == pytest.approx(expected)
    function = f"logdensity.{call.removeprefix('d')}".replace("(", "(y, ", 1).replace(", )", ")")
    assert computed(f"x <- {function}", ARRAYS | {"y": y}) == pytest.approx(expected)


def test_structural_zeros_of_a_dirichlet():
    alpha = np.array([[1, 0, 3], [2, 2, 4], [0, 5, 0], [0, 1, 1]])
    text = "model { for (i in 1:4) { x[i, 1:3] ~ ddirch(alpha[i, ]) } }"
    assert_mean(tr.simulate(tr.bugs(text), {"alpha": alpha}, seed=1)["x"], alpha / alpha.sum(1)[:, None])
    observed = log_density("y ~ ddirch(c(2, 0, 3))", {"y": [0.2, 0, 0.8]})
    assert observed == pytest.approx(stats.beta(2, 3).logpdf(0.2))


def test_the_missing_part_of_a_normal_vector_is_a_variable():
    (site,) = build("y ~ dmnorm(p, S)", ARRAYS | {"y": [1, np.nan, 2]}).sites
    assert site.variable.shape == (1,)


def test_counts_without_their_zeros():
    text = "rate ~ dexp(1); for (i in 1:2) { y[i] ~ dpois(rate) T(1, ) }"
    expected = -0.3 + (stats.poisson.logpmf([1, 4], 0.3) - stats.poisson.logsf(0, 0.3)).sum()
    np.testing.assert_allclose(log_density(text, {"y": [1, 4]}, rate=0.3), expected)
