"""The distributions of the BUGS language, with the parameterisations of JAGS."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.supports import POSITIVE, POSITIVE_DEFINITE, REAL, Each, Support
from tractable.frontends.bugs.censoring import IntervalIndicator

_VECTOR = Each(REAL)


class Family(NamedTuple):
    """`parameters` gives each one's rank, and its domain where the translation would hide a bad value."""

    build: Callable[..., Distribution]
    parameters: dict[str, Support]


def _family(build: Callable[..., Distribution], **parameters: Support) -> Family:
    return Family(build, parameters)


FAMILIES: dict[str, Family] = {
    "dbern": _family(dist.Bernoulli, p=REAL),
    "dbin": _family(lambda p, n: dist.Binomial(n, p), p=REAL, n=REAL),
    "dbetabin": _family(lambda a, b, n: dist.BetaBinomial(n, a, b), a=REAL, b=REAL, n=REAL),
    "dcat": _family(lambda p: dist.Categorical(weights=p, first=1), p=_VECTOR),
    "dgeom": _family(dist.Geometric, p=REAL),
    "dnegbin": _family(lambda p, size: dist.NegativeBinomial(p=p, size=size), p=REAL, size=REAL),
    "dpois": _family(dist.Poisson, rate=REAL),
    "dinterval": _family(IntervalIndicator, t=REAL, cutpoints=_VECTOR),
    "dbeta": _family(dist.Beta, a=REAL, b=REAL),
    "dchisqr": _family(dist.ChiSquared, df=REAL),
    "ddexp": _family(lambda mu, rate: dist.Laplace(mu, 1 / rate), mean=REAL, rate=POSITIVE),
    "dexp": _family(lambda rate: dist.Exponential(rate=rate), rate=REAL),
    "dflat": _family(dist.Flat),
    "dgamma": _family(lambda alpha, rate: dist.Gamma(alpha, rate=rate), shape=POSITIVE, rate=REAL),
    "dgumbel": _family(lambda mu, rate: dist.Gumbel(mu, 1 / rate), mode=REAL, rate=POSITIVE),
    "dlnorm": _family(lambda mu, tau: dist.LogNormal(mu, tau**-0.5), mean=REAL, precision=POSITIVE),
    "dlogis": _family(lambda mu, rate: dist.Logistic(mu, 1 / rate), mean=REAL, rate=POSITIVE),
    "dnorm": _family(lambda mu, tau: dist.Normal(mu, tau**-0.5), mean=REAL, precision=POSITIVE),
    "dpar": _family(dist.Pareto, shape=POSITIVE, minimum=REAL),
    "dt": _family(
        lambda mu, tau, df: dist.StudentT(df, mu, tau**-0.5), mean=REAL, precision=POSITIVE, df=REAL
    ),
    "dunif": _family(dist.Uniform, lower=REAL, upper=REAL),
    "dweib": _family(
        lambda v, rate: dist.Weibull(v, ex.exp(-ex.log(rate) / v)), shape=POSITIVE, rate=POSITIVE
    ),
    "ddirch": _family(dist.Dirichlet, alpha=_VECTOR),
    "dmulti": _family(lambda p, n: dist.Multinomial(n, weights=p), p=_VECTOR, n=REAL),
    "dmnorm": _family(
        lambda mu, tau: dist.MultivariateNormal(mu, precision=tau), mean=_VECTOR, precision=POSITIVE_DEFINITE
    ),
    "dmnorm.vcov": _family(
        lambda mu, cov: dist.MultivariateNormal(mu, cov=cov), mean=_VECTOR, covariance=POSITIVE_DEFINITE
    ),
    "dmt": _family(
        lambda mu, tau, df: dist.MultivariateStudentT(df, mu, precision=tau),
        mean=_VECTOR,
        precision=POSITIVE_DEFINITE,
        df=REAL,
    ),
    "dwish": _family(lambda rate, df: dist.Wishart(df, rate=rate), R=POSITIVE_DEFINITE, df=REAL),
}

_ALIASES = {
    "dbinom": "dbin",
    "dchisq": "dchisqr",
    "ddirich": "ddirch",
    "dnbinom": "dnegbin",
    "dweibull": "dweib",
}
FAMILIES |= {alias: FAMILIES[name] for alias, name in _ALIASES.items()}
