"""Far tails, parameters that overflow or underflow, and huge or tiny shapes."""

import math

import mpmath as mp
import numpy as np
import pytest
from expressions.harness import BACKENDS, under_numpy
from scipy import stats

import tractable.distributions as d
from tractable import expressions as ex


def gamma(a, low, high):
    return mp.gammainc(a, low, high, regularized=True)


def beta(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True)


LOWER, UPPER = False, True
FAR_TAILS = [
    (d.Normal(1, 2), 91, UPPER, lambda x: mp.ncdf(-45)),
    (d.Normal(1, 2), -89, LOWER, lambda x: mp.ncdf(-45)),
    (d.HalfNormal(2), 1e-200, LOWER, lambda x: mp.erf(x / mp.sqrt(8))),
    (d.HalfNormal(2), 200, UPPER, lambda x: 2 * mp.ncdf(-100)),
    (d.StudentT(30), -1e40, LOWER, lambda x: beta(15, 0.5, 30 / (30 + x * x)) / 2),
    (d.HalfStudentT(3), 1e200, UPPER, lambda x: beta(1.5, 0.5, 3 / (3 + x * x))),
    (d.Cauchy(), 1e250, UPPER, lambda x: mp.atan(1 / x) / mp.pi),
    (d.HalfCauchy(), 1e-250, LOWER, lambda x: 2 * mp.atan(x) / mp.pi),
    (d.Laplace(), 3000, UPPER, lambda x: mp.exp(-x) / 2),
    (d.Logistic(), -3000, LOWER, lambda x: 1 / (1 + mp.exp(-x))),
    (d.SkewNormal(0, 1, 1), -45, LOWER, lambda x: mp.ncdf(x) ** 2),
    (d.SkewNormal(0, 1, 1), 45, UPPER, lambda x: mp.ncdf(-x) * (1 + mp.ncdf(x))),
    (d.Gumbel(), 3000, UPPER, lambda x: -mp.expm1(-mp.exp(-x))),
    (d.Gumbel(), -30, LOWER, lambda x: mp.exp(-mp.exp(-x))),
    (d.LogNormal(), 1e-100, LOWER, lambda x: mp.ncdf(mp.log(x))),
    (d.Exponential(rate=1e-200), 1e-200, LOWER, lambda x: x * x),
    (d.Gamma(50, rate=2), 1e-20, LOWER, lambda x: gamma(50, 0, 2 * x)),
    (d.ChiSquared(3), 9000, UPPER, lambda x: gamma(1.5, x / 2, mp.inf)),
    (d.InverseGamma(3, 2), 1e-4, LOWER, lambda x: gamma(3, 2 / x, mp.inf)),
    (d.InverseGamma(3, 2), 1e200, UPPER, lambda x: gamma(3, 0, 2 / x)),
    (d.Weibull(9, 1), 1e-100, LOWER, lambda x: x**9),
    (d.Pareto(9, 2), 1e100, UPPER, lambda x: (2 / x) ** 9),
    (d.Beta(200, 300), 1e-3, LOWER, lambda x: beta(200, 300, x)),
    (d.Beta(200, 300), 0.999, UPPER, lambda x: beta(300, 200, 1 - x)),
    (d.Binomial(5000, 0.5), 1, LOWER, lambda x: 5001 / mp.mpf(2) ** 5000),
    (d.Binomial(5000, 0.5), 4998, UPPER, lambda x: 5001 / mp.mpf(2) ** 5000),
    (d.Poisson(3000), 1, LOWER, lambda x: 3001 * mp.exp(-3000)),
    (d.Poisson(2), 500, UPPER, lambda x: gamma(501, 0, 2)),
    (d.NegativeBinomial(mean=2, size=1e30), 500, UPPER, lambda x: gamma(501, 0, 2)),
    (d.NegativeBinomial(p=0.5, size=3), 4000, UPPER, lambda x: beta(4001, 3, 0.5)),
    (d.Geometric(0.5), 4000, UPPER, lambda x: 2**-x),
    (d.OrderedLogistic(-3000, [0, 1]), 1, UPPER, lambda x: mp.exp(-3001)),
]


@pytest.mark.parametrize("run", BACKENDS)
def test_far_tails(run):
    inputs = [ex.Symbol("x") for _ in FAR_TAILS]
    tails = [distribution.log_tail(x, upper) for x, (distribution, _, upper, _) in zip(inputs, FAR_TAILS)]
    for result, (distribution, x, _, reference) in zip(
        run(inputs, tails, [row[1] for row in FAR_TAILS]), FAR_TAILS
    ):
        assert result == pytest.approx(float(mp.log(reference(mp.mpf(x)))), rel=1e-10), distribution


def cloglog(u):
    return 1 - ex.exp(-ex.exp(u))


U, HALF_LOG_TAU = 3000.0, math.log(2 * math.pi) / 2
LOG_NDTR = stats.norm.logcdf(-U)
# Each row: the distribution and the value as functions of u, then u and the exact log density.
OVERFLOWS = [
    (lambda u: (d.Bernoulli(ex.expit(u)), [0, 1]), U, [-U, 0]),
    (lambda u: (d.Bernoulli(1 / (1 + ex.exp(-u))), [0, 1]), -U, [0, -U]),
    (lambda u: (d.Bernoulli(logit=u), [0, 1]), -U, [0, -U]),
    (lambda u: (d.Bernoulli(ex.ndtr(u)), [0, 1]), U, [LOG_NDTR, 0]),
    (lambda u: (d.Bernoulli(cloglog(u)), [0, 1]), -U, [0, -U]),
    (lambda u: (d.Bernoulli(cloglog(u * np.array([1, -1]))), [1, 0]), U, [0, 0]),
    (lambda u: (d.Binomial(3, ex.expit(u)), [2, 3]), U, [math.log(3) - U, 0]),
    (lambda u: (d.Poisson(ex.exp(u)), [0, 1]), -U, [0, -U]),
    (lambda u: (d.Poisson(2 * ex.exp(u)), 1), -U, math.log(2) - U),
    (lambda u: (d.Geometric(ex.expit(u)), [1, 2]), U, [0, -U]),
    (lambda u: (d.NegativeBinomial(p=2 / (2 + ex.exp(u)), size=2), 0), U, 2 * (math.log(2) - U)),
    (lambda u: (d.NegativeBinomial(p=2 / (2 + ex.exp(u)), size=2), [0, 1]), -U, [0, -U]),
    (lambda u: (d.NegativeBinomial(p=1e30 / (1e30 + ex.exp(u)), size=1e30), 1), 0, -1),
    (lambda u: (d.NegativeBinomial(mean=ex.exp(u), size=1), 4), U, -U),
    (lambda u: (d.NegativeBinomial(mean=1, size=ex.exp(u)), [0, 1]), U, [-1, -1]),
    (lambda u: (d.NegativeBinomial(mean=1, size=ex.exp(u)), [0, 1]), -U, [0, -U]),
    (lambda u: (d.BetaBinomial(1, ex.exp(u), 1), [0, 1]), -U, [0, -U]),
    (lambda u: (d.BetaBinomial(1, ex.exp(u), ex.exp(u)), 0), U, -math.log(2)),
    (lambda u: (d.Categorical(logits=[0, u]), [0, 1]), U, [-U, 0]),
    (lambda u: (d.Categorical([ex.expit(-u), ex.expit(u)]), [0, 1]), U, [-U, 0]),
    (lambda u: (d.OrderedLogistic(u, [0, 1]), [0, 2]), U, [-U, 0]),
    (lambda u: (d.Normal(0, ex.exp(u)), 1), U, -U - HALF_LOG_TAU),
    (lambda u: (d.HalfNormal(), ex.exp(u)), -U, math.log(2) - HALF_LOG_TAU),
    (lambda u: (d.LogNormal(), ex.exp(u)), U, -U * U / 2 - U - HALF_LOG_TAU),
    (lambda u: (d.StudentT(ex.exp(u)), 1), U, -0.5 - HALF_LOG_TAU),
    (lambda u: (d.StudentT(ex.exp(u)), 1), -U, -U - math.log(2)),
    (lambda u: (d.Cauchy(0, ex.exp(u)), [0, 1]), -U, np.array([U, -U]) - math.log(math.pi)),
    (lambda u: (d.HalfCauchy(5), ex.exp(u)), U, math.log(10 / math.pi) - 2 * U),
    (lambda u: (d.Truncated(d.Cauchy(0, 5), 0), ex.exp(u)), U, math.log(10 / math.pi) - 2 * U),
    (lambda u: (d.Laplace(0, ex.exp(u)), 1), U, -U - math.log(2)),
    (lambda u: (d.Logistic(), u), U, -U),
    (lambda u: (d.Exponential(scale=ex.exp(u)), 1), U, -U),
    (lambda u: (d.Gamma(0.5, rate=1), ex.exp(u)), -U, (U - math.log(math.pi)) / 2),
    (lambda u: (d.Gamma(ex.exp(u), rate=1), 1), -U, -U - 1),
    (lambda u: (d.ChiSquared(ex.exp(u)), 1), -U, -U - math.log(2) - 0.5),
    (lambda u: (d.InverseGamma(1, 1), ex.exp(u)), U, -2 * U),
    (lambda u: (d.Weibull(2, 1), ex.exp(u)), -U, math.log(2) - U),
    (lambda u: (d.Pareto(1, 2), 2 + ex.exp(u)), U, math.log(2) - 2 * U),
    (lambda u: (d.Uniform(0, ex.exp(u)), 1), U, -U),
    (lambda u: (d.Beta(1, 2), ex.expit(u)), U, math.log(2) - U),
    (lambda u: (d.Beta(2, 1), ex.ndtr(u)), -U, math.log(2) + LOG_NDTR),
    (lambda u: (d.Beta(ex.expit(u), 1), 0.5), -U, math.log(2) - U),
    (lambda u: (d.Dirichlet([2, 1]), ex.exp(ex.log_softmax([u, 0]))), -U, math.log(2) - U),
    (lambda u: (d.ZeroInflated(d.Poisson(1), zero_probability=ex.expit(u)), [0, 1]), U, [0, -U - 1]),
    (lambda u: (d.Mixture([ex.expit(u), ex.expit(-u)], d.Normal([0, 100], 1)), 100), U, -U - HALF_LOG_TAU),
    (lambda u: (d.Truncated(d.Poisson(ex.exp(u)), 1), [1, 2]), -U, [0, -U - math.log(2)]),
]


@pytest.mark.parametrize(("build", "at", "expected"), OVERFLOWS, ids=range(len(OVERFLOWS)))
def test_density_survives_overflow(build, at, expected):
    u = ex.Symbol("u")
    distribution, x = build(u)
    density = distribution.guarded_log_density(ex.as_node(x))
    result, slope = under_numpy([u], [density, *ex.gradient(ex.sum_over(density), [u])], [at])
    np.testing.assert_allclose(result, expected, rtol=1e-12, atol=1e-10)
    up, down = under_numpy([u], [ex.sum_over(density)], [[at + 1e-3, at - 1e-3]])[0]
    assert slope == pytest.approx((up - down) / 2e-3, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("huge", [1e10, 1e18, 1e30])
def test_huge_shapes_reach_their_limits(huge):
    counts, x = np.arange(10), np.linspace(0.1, 4, 10)
    pairs = [
        (d.StudentT(huge).logpdf(x), stats.norm.logpdf(x)),
        (d.HalfStudentT(huge).logpdf(x), stats.halfnorm.logpdf(x)),
        (d.MultivariateStudentT(huge, 0, scale=np.eye(10)).logpdf(x), stats.norm.logpdf(x).sum()),
        (d.NegativeBinomial(mean=3, size=huge).logpdf(counts), stats.poisson.logpmf(counts, 3)),
        (d.Binomial(huge, 3 / huge).logpdf(counts), stats.poisson.logpmf(counts, 3)),
        (d.BetaBinomial(9, huge, 3 * huge).logpdf(counts), stats.binom.logpmf(counts, 9, 0.25)),
        (d.Beta(2, huge).logpdf(x / huge) - np.log(huge), stats.gamma.logpdf(x, 2)),
    ]
    for result, expected in pairs:
        np.testing.assert_allclose(result, expected, atol=1e-6)
    assert d.NegativeBinomial(mean=3, size=huge).sample(1000, seed=0).mean() == pytest.approx(3, abs=0.25)
    assert d.Poisson(huge).sample(seed=0) == pytest.approx(huge, rel=1e-4)


@pytest.mark.parametrize(
    "distribution",
    [
        d.Gamma(0.001, rate=0.001),
        d.InverseGamma(0.001, 0.001),
        d.Beta(0.001, 0.003),
        d.Dirichlet([0.001, 0.002, 0.001]),
        d.StudentT(0.001),
        d.Weibull(0.001, 1),
        d.Pareto(0.001, 1),
        d.NegativeBinomial(mean=5, size=0.001),
        d.BetaBinomial(5, 0.001, 0.001),
        d.Truncated(d.Gamma(0.001, rate=0.001), upper=10),
    ],
    ids=repr,
)
def test_tiny_shapes_draw_inside_the_support(distribution):
    assert np.isfinite(distribution.logpdf(distribution.sample(5000, seed=0))).all()


def test_a_tiny_beta_splits_its_mass_between_the_ends():
    high = (d.Beta(0.001, 0.003).sample(5000, seed=0) > 0.5).sum()
    assert stats.binomtest(high, 5000, 0.25).pvalue > 1e-5


def test_certain_outcomes():
    np.testing.assert_array_equal(d.Bernoulli([0, 1]).logpdf([[0], [1]]), [[0, -np.inf], [-np.inf, 0]])
    np.testing.assert_array_equal(d.Poisson(0).logpdf([0, 1]), [0, -np.inf])
    np.testing.assert_array_equal(d.Categorical([0, 1, 0]).sample(50, seed=0), 1)
    np.testing.assert_array_equal(d.Geometric(1).sample(5, seed=0), 1)
    np.testing.assert_array_equal(d.NegativeBinomial(mean=0, size=2).sample(5, seed=0), 0)
    assert d.Binomial(0, 0.3).logpdf(0) == d.Multinomial(2, [0, 1]).logpdf([0, 2]) == 0
    assert d.Bernoulli(logit=800).logpdf(0) == -800
