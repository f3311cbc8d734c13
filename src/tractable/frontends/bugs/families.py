"""The distributions of the BUGS language, with the parameterisations of JAGS."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution, Requirement
from tractable.distributions.supports import POSITIVE, POSITIVE_DEFINITE, REAL, Each, Support
from tractable.expressions import Node, Shape
from tractable.frontends.bugs.censoring import IntervalIndicator
from tractable.frontends.bugs.observables import Rounded
from tractable.frontends.bugs.scaled_gamma import ScaledGamma
from tractable.frontends.bugs.spatial import CarNormal
from tractable.frontends.bugs.values import Value, conform
from tractable.frontends.formula.probit import OrderedProbit

_VECTOR = Each(REAL)


class Family(NamedTuple):
    """`parameters` gives each one's rank, and its domain where the translation would hide a bad value."""

    build: Callable[..., Distribution]
    parameters: dict[str, Support]

    @property
    def takes_arrays(self) -> bool:
        return any(domain.rank for domain in self.parameters.values())

    def given(self, values: Sequence[Value], own: Shape) -> tuple[Distribution, list[Requirement]]:
        """With the rules for its parameters as written. If they are all scalars, they may fill `own`."""
        nodes = [
            value.with_rank(domain.rank) if self.takes_arrays else conform([value], own)[0][0]
            for value, domain in zip(values, self.parameters.values())
        ]
        return self.build(*nodes), [
            Requirement(name, node, domain.contains(node), domain.rule)
            for (name, domain), node in zip(self.parameters.items(), nodes)
            if domain not in (REAL, _VECTOR)
        ]


def _family(build: Callable[..., Distribution], **parameters: Support) -> Family:
    return Family(build, parameters)


def _centred_walk(precision: Node, places: Node) -> Distribution:
    if places.symbols or places.shape[-1] < 2 or not np.allclose(np.diff(places.value), 1):
        raise ValueError("the places of drw1 must be two or more fixed numbers, one apart")
    return dist.CentredWalk(precision**-0.5, places.shape[-1])


FAMILIES: dict[str, Family] = {
    "dbern": _family(dist.Bernoulli, p=REAL),
    "dbin": _family(lambda p, n: dist.Binomial(n, p), p=REAL, n=REAL),
    "dbetabin": _family(lambda a, b, n: dist.BetaBinomial(n, a, b), a=REAL, b=REAL, n=REAL),
    "dcat": _family(lambda p: dist.Categorical(weights=p, first=1), p=_VECTOR),
    "dgeom": _family(dist.Geometric, p=REAL),
    "dgeom0": _family(lambda p: dist.NegativeBinomial(p=p, size=1), p=REAL),
    "dhyper": _family(dist.Hypergeometric, n1=REAL, n2=REAL, m1=REAL, psi=POSITIVE),
    "dnegbin": _family(lambda p, size: dist.NegativeBinomial(p=p, size=size), p=REAL, size=REAL),
    "dordered.logit": _family(partial(dist.OrderedLogistic, first=1), mu=REAL, cutpoints=_VECTOR),
    "dordered.probit": _family(partial(OrderedProbit, first=1), mu=REAL, cutpoints=_VECTOR),
    "dpois": _family(dist.Poisson, rate=REAL),
    "dinterval": _family(IntervalIndicator, t=REAL, cutpoints=_VECTOR),
    "dround": _family(Rounded, t=REAL, digits=REAL),
    "dbeta": _family(dist.Beta, a=REAL, b=REAL),
    "dchisqr": _family(dist.ChiSquared, df=REAL),
    "ddexp": _family(lambda mu, rate: dist.Laplace(mu, 1 / rate), mean=REAL, rate=POSITIVE),
    "dexp": _family(lambda rate: dist.Exponential(rate=rate), rate=REAL),
    "df": _family(dist.VarianceRatio, df1=REAL, df2=REAL),
    "dflat": _family(dist.Flat),
    "dgamma": _family(lambda alpha, rate: dist.Gamma(alpha, rate=rate), shape=POSITIVE, rate=REAL),
    "dgen.gamma": _family(
        lambda r, rate, b: dist.GeneralisedGamma(r, rate=rate, power=b), shape=POSITIVE, rate=REAL, power=REAL
    ),
    "dgumbel": _family(dist.Gumbel, mode=REAL, scale=REAL),
    "dhalfflat": _family(partial(dist.Flat, lower=0)),
    "dinvgamma": _family(dist.InverseGamma, shape=POSITIVE, scale=REAL),
    "dlnorm": _family(lambda mu, tau: dist.LogNormal(mu, tau**-0.5), mean=REAL, precision=POSITIVE),
    "dlogis": _family(lambda mu, rate: dist.Logistic(mu, 1 / rate), mean=REAL, rate=POSITIVE),
    "dnchisqr": _family(dist.NoncentralChiSquared, df=REAL, noncentrality=REAL),
    "dnorm": _family(lambda mu, tau: dist.Normal(mu, tau**-0.5), mean=REAL, precision=POSITIVE),
    "dnt": _family(
        lambda mu, tau, df: dist.NoncentralT(df, mu, tau**-0.5), mean=REAL, precision=POSITIVE, df=REAL
    ),
    "dpar": _family(dist.Pareto, shape=POSITIVE, minimum=REAL),
    "dscaled.gamma": _family(ScaledGamma, scale=REAL, df=REAL),
    "dt": _family(
        lambda mu, tau, df: dist.StudentT(df, mu, tau**-0.5), mean=REAL, precision=POSITIVE, df=REAL
    ),
    "dunif": _family(dist.Uniform, lower=REAL, upper=REAL),
    "dweib": _family(
        lambda v, rate: dist.Weibull(v, ex.exp(-ex.log(rate) / v)), shape=POSITIVE, rate=POSITIVE
    ),
    "ddirch": _family(dist.Dirichlet, alpha=_VECTOR),
    "dmulti": _family(lambda p, n: dist.Multinomial(n, weights=p), p=_VECTOR, n=REAL),
    "dsample": _family(lambda p, n: dist.Subset(n, p), p=_VECTOR, n=REAL),
    "drw1": _family(_centred_walk, precision=POSITIVE, places=_VECTOR),
    "car.normal": _family(CarNormal, adj=_VECTOR, weights=_VECTOR, num=_VECTOR, precision=POSITIVE),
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
    "dinvwish": _family(lambda scale, df: dist.InverseWishart(df, scale), S=POSITIVE_DEFINITE, df=REAL),
    "dwish": _family(lambda rate, df: dist.Wishart(df, rate=rate), R=POSITIVE_DEFINITE, df=REAL),
}

ALIASES = {
    "dbinom": "dbin",
    "dchisq": "dchisqr",
    "ddirich": "ddirch",
    "dggamma": "dgen.gamma",
    "dmvt": "dmt",
    "dnbinom": "dnegbin",
    "dnchisq": "dnchisqr",
    "dweibull": "dweib",
}
FAMILIES |= {alias: FAMILIES[name] for alias, name in ALIASES.items()}
