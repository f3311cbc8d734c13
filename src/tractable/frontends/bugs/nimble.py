"""NIMBLE's named arguments, which also choose among parameterisations, as in `dnorm(0, sd = 10)`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.supports import POSITIVE, POSITIVE_DEFINITE, REAL, Each, Support
from tractable.expressions import Node
from tractable.frontends.bugs.families import ALIASES, FAMILIES, Family
from tractable.frontends.bugs.probability import functions_of
from tractable.frontends.bugs.syntax import Call, Definition, Expression

_NAMES = {
    "dbern": "prob",
    "dbeta": "shape1 shape2",
    "dbin": "prob size",
    "dcat": "prob",
    "dchisqr": "df",
    "ddexp": "location rate",
    "ddirch": "alpha",
    "dexp": "rate",
    "dgamma": "shape rate",
    "dinterval": "t c",
    "dinvgamma": "shape scale",
    "dinvwish": "S df",
    "dlnorm": "meanlog taulog",
    "dlogis": "location rate",
    "dmnorm": "mean prec",
    "dmt": "mu prec df",
    "dmulti": "prob size",
    "dnegbin": "prob size",
    "dnorm": "mean tau",
    "dpois": "lambda",
    "dt": "mu tau df",
    "dunif": "min max",
    "dweib": "shape lambda",
    "dwish": "R df",
}
"""Of the arguments in the order of BUGS."""
_VECTOR, _ROOT_3 = Each(REAL), math.sqrt(3)


def _other(build: Callable[..., Distribution], **parameters: Support) -> Family:
    return Family(build, parameters)


def _beta(mean: Node, sd: Node) -> Distribution:
    total = mean * (1 - mean) / ex.square(sd) - 1
    return dist.Beta(mean * total, (1 - mean) * total)


_OTHERS: dict[str, list[Family]] = {
    "dbeta": [_other(_beta, mean=REAL, sd=POSITIVE)],
    "ddexp": [
        _other(dist.Laplace, location=REAL, scale=POSITIVE),
        _other(lambda mu, var: dist.Laplace(mu, ex.sqrt(var / 2)), location=REAL, var=POSITIVE),
    ],
    "dexp": [_other(lambda scale: dist.Exponential(scale=scale), scale=POSITIVE)],
    "dgamma": [
        _other(lambda alpha, scale: dist.Gamma(alpha, scale=scale), shape=POSITIVE, scale=POSITIVE),
        _other(lambda mu, sd: dist.Gamma((mu / sd) ** 2, rate=mu / sd**2), mean=POSITIVE, sd=POSITIVE),
    ],
    "dinvgamma": [_other(lambda a, rate: dist.InverseGamma(a, 1 / rate), shape=POSITIVE, rate=POSITIVE)],
    "dinvwish": [_other(lambda r, df: dist.InverseWishart(df, ex.inverse(r)), R=POSITIVE_DEFINITE, df=REAL)],
    "dlnorm": [
        _other(dist.LogNormal, meanlog=REAL, sdlog=POSITIVE),
        _other(lambda mu, var: dist.LogNormal(mu, ex.sqrt(var)), meanlog=REAL, varlog=POSITIVE),
    ],
    "dlogis": [_other(dist.Logistic, location=REAL, scale=POSITIVE)],
    "dmnorm": [_other(FAMILIES["dmnorm.vcov"].build, mean=_VECTOR, cov=POSITIVE_DEFINITE)],
    "dmt": [
        _other(
            lambda mu, scale, df: dist.MultivariateStudentT(df, mu, precision=ex.inverse(scale)),
            mu=_VECTOR,
            scale=POSITIVE_DEFINITE,
            df=REAL,
        )
    ],
    "dnorm": [
        _other(dist.Normal, mean=REAL, sd=POSITIVE),
        _other(lambda mu, var: dist.Normal(mu, ex.sqrt(var)), mean=REAL, var=POSITIVE),
    ],
    "dt": [
        _other(lambda mu, sigma, df: dist.StudentT(df, mu, sigma), mu=REAL, sigma=POSITIVE, df=REAL),
        _other(lambda mu, var, df: dist.StudentT(df, mu, ex.sqrt(var)), mu=REAL, sigma2=POSITIVE, df=REAL),
    ],
    "dunif": [
        _other(lambda mu, sd: dist.Uniform(mu - _ROOT_3 * sd, mu + _ROOT_3 * sd), mean=REAL, sd=POSITIVE)
    ],
    "dweib": [
        _other(dist.Weibull, shape=POSITIVE, scale=POSITIVE),
        _other(lambda alpha, rate: dist.Weibull(alpha, 1 / rate), shape=POSITIVE, rate=POSITIVE),
    ],
    "dwish": [_other(lambda scale, df: dist.Wishart(df, scale=scale), S=POSITIVE_DEFINITE, df=REAL)],
}


def with_named(call: Call, named: Mapping[str, Expression]) -> Call:
    """The distribution with all its arguments in order. As in R, the unnamed ones fill the places left."""
    name = ALIASES.get(call.name, call.name)
    if name not in FAMILIES:  # it is refused later, with advice
        return call
    usual = _NAMES[name].split() if name in _NAMES else list(FAMILIES[name].parameters)
    choices = [(usual, None), *((list(its.parameters), its) for its in _OTHERS.get(name, ()))]
    for names, family in choices:
        left = [its for its in names if its not in named]
        if named.keys() <= set(names) and len(left) == len(call.arguments) and set(left) <= set(usual):
            given = {**named, **dict(zip(left, call.arguments))}
            definition = family and Definition(next(functions_of(name, family))[1], family)
            return Call(call.name, tuple(given[its] for its in names), call.at, definition or call.definition)
    forms = " or ".join(f"({', '.join(names)})" for names, _ in choices)
    raise call.at.error(f"{call.name} takes {forms}, which these named arguments do not match.")
