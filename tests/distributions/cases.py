"""The table that the battery runs on: each distribution beside an independent reference."""

from typing import Any, NamedTuple

import numpy as np
from distributions.maps import MAP, intrinsic_covariance, proper_covariance
from scipy import special, stats

import tractable.distributions as d

INF = np.inf
SPD = np.array([[2, 0.5, 0.1], [0.5, 1, -0.3], [0.1, -0.3, 1.5]])
LOC, P = np.array([1, -2, 0.5]), np.array([0.2, 0.5, 0.3])
ACROSS, INTRINSIC, PROPER = np.arange(7.0) - 2, intrinsic_covariance(MAP), proper_covariance(MAP, 0.8)


class Case(NamedTuple):
    distribution: d.Distribution
    reference: Any
    """Has SciPy's `logpdf` or `logpmf`; for single numbers also `cdf` and `sf`."""
    invalid: d.Distribution
    outside: tuple = ()
    tails: bool = True


def finite(values, probabilities):
    return stats.rv_discrete(values=(values, probabilities))


class Cut:
    def __init__(self, base, low=-INF, high=INF):
        """Keeps `low < x <= high`."""
        self.base, self.low, self.high, self.mass = base, low, high, base.cdf(high) - base.cdf(low)

    def logpdf(self, x):
        inside = (x > self.low) & (x <= self.high)
        return np.where(inside, log_density(self.base, x) - np.log(self.mass), -INF)

    def cdf(self, x):
        return (self.base.cdf(np.clip(x, self.low, self.high)) - self.base.cdf(self.low)) / self.mass


class Clipped:
    def __init__(self, base, low, high):
        self.base, self.low, self.high = base, low, high

    def logpdf(self, x):
        ends = [self.base.logcdf(self.low), self.base.logsf(self.high - 1e-12)]
        return np.select([x <= self.low, x >= self.high], ends, log_density(self.base, x))

    def cdf(self, x):
        return np.select([x < self.low, x >= self.high], [0, 1], self.base.cdf(x))


class Mixed:
    def __init__(self, weights, *parts):
        self.parts = list(zip(weights, parts))

    def logpdf(self, x):
        return special.logsumexp([np.log(w) + log_density(part, x) for w, part in self.parts], axis=0)

    def cdf(self, x):
        return sum(w * part.cdf(x) for w, part in self.parts)


class Stepped:
    """A hazard that takes each value from its start on."""

    def __init__(self, hazards, starts):
        self.hazards, self.starts, self.widths = np.array(hazards), starts, np.diff([*starts, INF])

    def logsf(self, x):
        return -np.clip(np.subtract.outer(x, self.starts), 0, self.widths) @ self.hazards

    def logpdf(self, x):
        return np.log(self.hazards[np.searchsorted(self.starts, x) - 1]) + self.logsf(x)

    def cdf(self, x):
        return -np.expm1(self.logsf(x))


class Formula(NamedTuple):
    logpdf: Any
    cdf: Any = None


def log_density(reference, x):
    return reference.logpdf(x) if hasattr(reference, "logpdf") else reference.logpmf(x)


ZERO = finite([0], [1])
SCALAR = [
    Case(d.Normal(1, 2), stats.norm(1, 2), d.Normal(0, 0), (INF, np.nan)),
    Case(d.HalfNormal(2), stats.halfnorm(0, 2), d.HalfNormal(-1), (-0.1,)),
    Case(d.StudentT(7.5, 1, 2), stats.t(7.5, 1, 2), d.StudentT(0)),
    Case(d.HalfStudentT(9, 2), Cut(stats.t(9, 0, 2), 0), d.HalfStudentT(-1), (-0.1,)),
    Case(d.Cauchy(1, 2), stats.cauchy(1, 2), d.Cauchy(INF, 1)),
    Case(d.HalfCauchy(5), stats.halfcauchy(0, 5), d.HalfCauchy(0), (-0.1,)),
    Case(d.Laplace(1, 2), stats.laplace(1, 2), d.Laplace(0, -1)),
    Case(d.Logistic(1, 2), stats.logistic(1, 2), d.Logistic(np.nan)),
    Case(d.SkewNormal(1, 2, -3), stats.skewnorm(-3, 1, 2), d.SkewNormal(0, 1, INF)),
    Case(d.ExGaussian(1, 2, 3), stats.exponnorm(1.5, 1, 2), d.ExGaussian(0, 1, 0)),
    Case(d.ExGaussian(1, 2, 0.05), stats.exponnorm(0.025, 1, 2), d.ExGaussian(0, 0, 1)),
    Case(d.ShiftedLogNormal(1, 0.5, 2), stats.lognorm(0.5, 2, np.e), d.ShiftedLogNormal(0, 0, 0), (2, 1)),
    Case(
        d.AsymmetricLaplace(1, 2, 0.2),
        stats.laplace_asymmetric(0.5, 1, 5),
        d.AsymmetricLaplace(0, 1, 1),
        (INF,),
    ),
    Case(d.VonMises(2, 1.5), Cut(stats.vonmises(1.5, 2), -np.pi, np.pi), d.VonMises(0, 0), (3.2,), False),
    Case(d.Gumbel(1, 2), stats.gumbel_r(1, 2), d.Gumbel(0, 0)),
    Case(d.LogNormal(1, 0.5), stats.lognorm(0.5, 0, np.e), d.LogNormal(0, 0), (0, -1)),
    Case(d.Exponential(scale=4), stats.expon(0, 4), d.Exponential(rate=0), (-0.1,)),
    Case(d.Gamma(0.7, rate=4), stats.gamma(0.7, 0, 0.25), d.Gamma(1, scale=-1), (0, -1)),
    Case(d.InverseGamma(9, 2), stats.invgamma(9, 0, 2), d.InverseGamma(0, 1), (0,)),
    Case(d.ChiSquared(5), stats.chi2(5), d.ChiSquared(0), (-1,)),
    Case(
        d.GeneralisedGamma(2.5, rate=4, power=0.8),
        stats.gengamma(2.5, 0.8, 0, 0.25),
        d.GeneralisedGamma(1, rate=1, power=0),
        (0, -1),
    ),
    Case(d.VarianceRatio(3, 7.5), stats.f(3, 7.5), d.VarianceRatio(1, 0), (-1,)),
    Case(d.NoncentralChiSquared(3.5, 6), stats.ncx2(3.5, 6), d.NoncentralChiSquared(1, -1), (-1,)),
    Case(d.NoncentralT(4.5, 3, 2), stats.nct(4.5, 1.5, 0, 2), d.NoncentralT(0)),
    Case(
        d.Hypergeometric(9, 4, 6, 0.6),
        stats.nchypergeom_fisher(13, 9, 6, 0.6),
        d.Hypergeometric(2, 3, 6),
        (1, 2.5, 7),
    ),
    Case(d.Weibull(1.5, 2), stats.weibull_min(1.5, 0, 2), d.Weibull(1, 0), (-1,)),
    Case(d.LogLogistic(9, 2), stats.fisk(9, 0, 2), d.LogLogistic(0, 1), (-1,)),
    Case(
        d.PiecewiseExponential([0.1, 0.9, 0.3], [1, 1.5], ratio=2),
        Stepped([0.2, 1.8, 0.6], [0, 1, 1.5]),
        d.PiecewiseExponential([1, 0], [1]),
        (-1,),
    ),
    Case(
        d.PiecewiseExponential([0.1, 0.9, 0.3, 0.5, 2], [[1, 1.5], [0.7]], stratum=1),
        Stepped([0.5, 2], [0, 0.7]),
        d.PiecewiseExponential([-1, 1, 1, 1], [[1], [2]], stratum=1),
        (-1,),
    ),
    Case(d.Pareto(9, 2), stats.pareto(9, 0, 2), d.Pareto(1, 0), (1.9,)),
    Case(d.Uniform(-1, 3), stats.uniform(-1, 4), d.Uniform(1, 1), (-1.1, 3.1)),
    Case(d.Flat(-1, 3), stats.uniform(-1, 4), d.Flat(1, 0), (-1.1, 3.1)),
    Case(d.Beta(0.8, 3), stats.beta(0.8, 3), d.Beta(0, 1), (0, 1, 1.5)),
    Case(d.Bernoulli(0.3), stats.bernoulli(0.3), d.Bernoulli(1.1), (-1, 0.5, 2)),
    Case(d.Bernoulli(logit=0.4), stats.bernoulli(special.expit(0.4)), d.Bernoulli(logit=np.nan)),
    Case(d.Binomial(12, 0.3), stats.binom(12, 0.3), d.Binomial(2.5, 0.5), (-1, 0.5, 13)),
    Case(d.Binomial(4, logit=1), stats.binom(4, special.expit(1)), d.Binomial(-1, logit=0)),
    Case(d.BetaBinomial(9, 0.6, 2), stats.betabinom(9, 0.6, 2), d.BetaBinomial(3, 1, 0), (10,)),
    Case(d.Poisson(3.5), stats.poisson(3.5), d.Poisson(-1), (-1, 0.5, INF)),
    Case(
        d.NegativeBinomial(mean=6, size=2), stats.nbinom(2, 0.25), d.NegativeBinomial(mean=-1, size=1), (-1,)
    ),
    Case(d.NegativeBinomial(p=0.4, size=0.7), stats.nbinom(0.7, 0.4), d.NegativeBinomial(p=0, size=1)),
    Case(d.Geometric(0.3), stats.geom(0.3), d.Geometric(0), (0,)),
    Case(d.DiscreteUniform(-2, 4), stats.randint(-2, 5), d.DiscreteUniform(2, 1), (-3, 0.5, 5)),
    Case(d.Categorical(weights=3 * P, first=1), finite([1, 2, 3], P), d.Categorical(3 * P), (0, 1.5, 4)),
    Case(d.Categorical(logits=np.log(P) + 1), finite([0, 1, 2], P), d.Categorical(weights=[0, 0]), (-1, 3)),
    Case(
        d.OrderedLogistic(1, 1 + special.logit([0.2, 0.7])),
        finite([0, 1, 2], P),
        d.OrderedLogistic(0, [1, 0]),
        (3,),
    ),
    Case(
        d.Truncated(d.Normal(1, 2), 2, 6),
        stats.truncnorm(0.5, 2.5, 1, 2),
        d.Truncated(d.Normal(), 1, 0),
        (1.9, 6.1),
    ),
    Case(
        d.Truncated(d.Gamma(3, rate=2), upper=0.3),
        Cut(stats.gamma(3, 0, 0.5), 0, 0.3),
        d.Truncated(d.Beta(1, 1), 2),
        (0, 1),
    ),
    Case(d.Truncated(d.StudentT(3), 9), Cut(stats.t(3), 9), d.Truncated(d.StudentT(-3), 0), (8,)),
    Case(
        d.Truncated(d.Poisson(2), 6, 11.5),
        Cut(stats.poisson(2), 5, 11),
        d.Truncated(d.Poisson(2), 1.2, 1.8),
        (5, 12),
    ),
    Case(
        d.Censored(d.Normal(1, 2), -1, 2),
        Clipped(stats.norm(1, 2), -1, 2),
        d.Censored(d.Normal(), 1, 0),
        tails=False,
    ),
    Case(
        d.Censored(d.Poisson(3), 1, 5),
        Clipped(stats.poisson(3), 1, 5),
        d.Censored(d.Poisson(3), np.nan),
        (-1,),
        False,
    ),
    Case(
        d.Mixture(P, d.Normal(LOC, 0.7)),
        Mixed(P, *(stats.norm(loc, 0.7) for loc in LOC)),
        d.Mixture([0.5, 0.6], d.Normal([0, 1], 1)),
    ),
    Case(
        d.Mixture([0.4, 0.6], [d.Uniform(-1, 1), d.Weibull(2, 1)]),
        Mixed([0.4, 0.6], stats.uniform(-1, 2), stats.weibull_min(2)),
        d.Mixture([0.5, 0.5], [d.Normal(), d.Normal(0, -1)]),
        (-2,),
    ),
    Case(
        d.ZeroInflated(d.Poisson(2), zero_probability=0.3),
        Mixed([0.3, 0.7], ZERO, stats.poisson(2)),
        d.ZeroInflated(d.Poisson(2), zero_probability=2),
        (-1, 0.5),
    ),
    Case(
        d.ZeroInflated(d.Geometric(0.4), zero_probability=0.3),
        Mixed([0.3, 0.7], ZERO, stats.geom(0.4)),
        d.ZeroInflated(d.Geometric(2), zero_probability=0.5),
    ),
    Case(
        d.ZeroInflated(d.LogNormal(), zero_probability=0.3),
        Mixed([0.3, 0.7], ZERO, stats.lognorm(1)),
        d.ZeroInflated(d.LogNormal(0, 0), zero_probability=0.5),
        (-1,),
        False,
    ),
    Case(
        d.Hurdle(d.Poisson(0.8), zero_probability=0.1),
        Mixed([0.1, 0.9], ZERO, Cut(stats.poisson(0.8), 0)),
        d.Hurdle(d.Poisson(2), zero_probability=2),
        (-1, 0.5),
    ),
    Case(
        d.Hurdle(d.Gamma(2, rate=3), zero_probability=0.3),
        Mixed([0.3, 0.7], ZERO, stats.gamma(2, 0, 1 / 3)),
        d.Hurdle(d.Gamma(0, rate=1), zero_probability=0.5),
        (-1,),
        False,
    ),
    Case(
        d.ZeroOneInflated(d.Beta(2, 3), edge_probability=0.5, one_probability=0.4),
        Mixed([0.5, 0.5], finite([0, 1], [0.6, 0.4]), stats.beta(2, 3)),
        d.ZeroOneInflated(d.Beta(2, 3), edge_probability=0.5, one_probability=2),
        (-1, 1.5),
        False,
    ),
]


def lkj_of_order_three(x, eta=1.7):
    """Two correlations and a partial one are independent, each a beta variable stretched over (-1, 1)."""
    r, s = x[0, 1], x[0, 2]
    width = np.sqrt((1 - r * r) * (1 - s * s))
    shapes = np.array([eta + 0.5, eta + 0.5, eta])
    return stats.beta.logpdf([r, s, (x[1, 2] - r * s) / width], shapes, shapes, -1, 2).sum() - np.log(width)


class Joint(NamedTuple):
    distribution: d.Distribution
    reference: Any
    invalid: d.Distribution
    statistic: Any
    """Of the draws, along with the next field, its exact distribution."""
    law: Any
    outside: tuple = ()


def projected(x):
    return x @ P


def quadratic(x):
    return x @ P @ P


PRECISION, SPREAD = np.linalg.inv(SPD), P @ SPD @ P
NORMAL, PROJECTED = stats.multivariate_normal(LOC, SPD), stats.norm(P @ LOC, SPREAD**0.5)
JOINT = [
    Joint(
        d.MultivariateNormal(LOC, cov=SPD), NORMAL, d.MultivariateNormal(LOC, cov=-SPD), projected, PROJECTED
    ),
    Joint(
        d.MultivariateNormal(LOC, precision=PRECISION),
        NORMAL,
        d.MultivariateNormal(0, precision=np.triu(SPD)),
        projected,
        PROJECTED,
    ),
    Joint(
        d.MultivariateNormal(LOC, cholesky=np.linalg.cholesky(SPD)),
        NORMAL,
        d.MultivariateNormal(LOC * INF, cov=SPD),
        projected,
        PROJECTED,
    ),
    Joint(
        d.MultivariateStudentT(9, LOC, precision=PRECISION),
        stats.multivariate_t(LOC, SPD, 9),
        d.MultivariateStudentT(0, LOC, scale=SPD),
        projected,
        stats.t(9, P @ LOC, SPREAD**0.5),
    ),
    Joint(
        d.Dirichlet(4 * P),
        stats.dirichlet(4 * P),
        d.Dirichlet([1, 0]),
        lambda x: x[:, 0],
        stats.beta(0.8, 3.2),
        (2 * P, [-1, 1, 1]),
    ),
    Joint(
        d.Multinomial(7, weights=2 * P),
        stats.multinomial(7, P),
        d.Multinomial(7, 2 * P),
        lambda x: x[:, 2],
        stats.binom(7, 0.3),
        ([1, 2, 3], [-1, 4, 4]),
    ),
    Joint(
        d.Subset(2, [1, 2, 3, 4]),
        Formula(lambda x: np.log(np.prod([1, 2, 3, 4] ** x) / 35)),
        d.Subset(5, [1, 2, 3, 4]),
        lambda x: x @ [1, 2, 4, 8],
        finite([3, 5, 6, 9, 10, 12], np.array([2, 3, 6, 4, 8, 12]) / 35),
        ([2, 0, 0, 0], [1, 1, 1, 0]),
    ),
    Joint(
        d.CentredWalk(2, 4),
        Formula(lambda x: stats.norm.logpdf(np.diff(x), 0, 2).sum()),
        d.CentredWalk(0, 4),
        lambda x: x[:, 0],
        stats.norm(0, 14**0.5 / 2),
        ([1, 2, 3, 4],),
    ),
    Joint(
        d.SparseNormal(LOC, 2, precision=4 * PRECISION),
        NORMAL,
        d.SparseNormal(LOC, 0, precision=PRECISION),
        projected,
        PROJECTED,
    ),
    Joint(
        d.ICAR(MAP, 2),
        stats.multivariate_normal(cov=4 * INTRINSIC, allow_singular=True),
        d.ICAR(MAP, -1),
        lambda x: x @ ACROSS,
        stats.norm(0, 2 * (ACROSS @ INTRINSIC @ ACROSS) ** 0.5),
        ([1, -1, 1, -1, 0, 0, 0],),
    ),
    Joint(
        d.CAR(MAP, 0.8, 2),
        stats.multivariate_normal(cov=4 * PROPER),
        d.CAR(MAP, 1),
        lambda x: x @ ACROSS,
        stats.norm(0, 2 * (ACROSS @ PROPER @ ACROSS) ** 0.5),
    ),
    Joint(
        d.Wishart(4.5, scale=SPD),
        stats.wishart(4.5, SPD),
        d.Wishart(2, rate=SPD),
        quadratic,
        stats.chi2(4.5, 0, SPREAD),
        (-SPD, np.tril(SPD)),
    ),
    Joint(
        d.InverseWishart(14, SPD),
        stats.invwishart(14, SPD),
        d.InverseWishart(5, -SPD),
        quadratic,
        stats.invgamma(6, 0, SPREAD / 2),
        (-SPD,),
    ),
    Joint(
        d.LKJ(3, 1.7),
        Formula(lkj_of_order_three),
        d.LKJ(3, 0),
        lambda x: x[:, 1, 2],
        stats.beta(2.2, 2.2, -1, 2),
        (SPD,),
    ),
    Joint(
        d.Ordered(d.Exponential(rate=2), 3),
        Formula(lambda x: np.log(6) + stats.expon.logpdf(x, 0, 0.5).sum()),
        d.Ordered(d.Normal(0, 0), 3),
        lambda x: x[:, 0],
        stats.expon(0, 1 / 6),
        ([1, 3, 2], [-1, 1, 2]),
    ),
    Joint(
        d.Mixture([0.4, 0.6], d.MultivariateNormal([LOC, 0 * LOC], cov=SPD)),
        Mixed([0.4, 0.6], NORMAL, stats.multivariate_normal(cov=SPD)),
        d.Mixture([0.4, 0.6], d.MultivariateNormal(LOC, cov=-SPD)),
        projected,
        Mixed([0.4, 0.6], PROJECTED, stats.norm(0, SPREAD**0.5)),
    ),
]
