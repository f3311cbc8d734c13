"""The response's families, with brms's parameters: the predictor gives the mean, and the rest are named."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from tractable import distributions as dist
from tractable import expressions as ex
from tractable.distributions.base import Distribution
from tractable.distributions.quantiles import QuantileLikelihood
from tractable.errors import InputError, suggestion
from tractable.expressions import Array, Node
from tractable.frontends.formula.probit import OrderedProbit
from tractable.frontends.formula.specification import Default
from tractable.frontends.formula.terms import Statement


class Values(NamedTuple):
    """What a response may be. `rule` completes "it must be ..."."""

    rule: str
    contains: Callable[[Array], Array]


REALS = Values("a number", np.isfinite)
POSITIVES = Values("above 0", lambda y: y > 0)
PROPORTIONS = Values("above 0 and below 1", lambda y: (y > 0) & (y < 1))
COUNTS = Values("a whole number, at least 0", lambda y: (y >= 0) & (y == np.floor(y)))
BINARY = Values("0 or 1", lambda y: (y == 0) | (y == 1))
CATEGORIES = Values("a category", COUNTS.contains)
AMOUNTS = Values("at least 0", lambda y: y >= 0)
SHARES = Values("from 0 to 1", lambda y: (y >= 0) & (y <= 1))
ANGLES = Values("an angle in radians, from -pi to pi", lambda y: abs(y) <= math.pi)


class Sizes(NamedTuple):
    """What the default priors of a family's parameters know of the response."""

    wide: float
    """The scale of sigma's prior."""
    least: float
    """The smallest value, or 1 if there is none."""


class Parameter(NamedTuple):
    """The default prior, and a typical value under the link."""

    prior: Callable[[Sizes], Default]
    typical: Callable[[Sizes], float]
    link: str = "log"


def _positive(log_median: float, log_scale: float) -> Parameter:
    return Parameter(
        lambda _: Default("LogNormal", {"loc": log_median, "scale": log_scale}), lambda _: log_median
    )


_SCALE = Parameter(lambda y: Default("HalfNormal", {"scale": y.wide}), lambda y: math.log(y.wide / 2.5))
_CHANCE = Parameter(lambda _: Default("Beta", {"a": 1, "b": 1}), lambda _: 0.0, "logit")
_SHIFT = Parameter(
    lambda y: Default("Uniform", {"lower": 0, "upper": y.least}), lambda y: math.log(y.least / 2)
)
_SKEW = Parameter(lambda _: Default("Normal", {"loc": 0, "scale": 4}), lambda _: 0.0, "identity")
_SIGMA = {"sigma": _SCALE}
_NU = {"nu": Parameter(lambda _: Default("Gamma", {"alpha": 2, "rate": 0.1}), lambda _: math.log(10))}
_SIZE, _PHI = {"shape": _positive(1, 1.5)}, {"phi": _positive(2, 1.5)}
_FOR_REALS, _FOR_RATES, _FOR_CHANCES = (
    ("identity", "log"),
    ("log", "identity"),
    ("logit", "probit", "cloglog"),
)


class Family(NamedTuple):
    values: Values
    links: tuple[str, ...]
    """The first is the default."""
    distribution: Callable[..., Distribution]
    """From the mean, then `parameters` by name, and `n` if it has trials."""
    parameters: Mapping[str, Parameter] = {}
    additions: tuple[str, ...] = ("cens", "weights")


def _gamma(mean: Node, shape: Node) -> Distribution:
    return dist.Gamma(shape, rate=shape / mean)


def _weibull(mean: Node, shape: Node) -> Distribution:
    return dist.Weibull(shape, ex.exp(ex.log(mean) - ex.gammaln(1 + 1 / shape)))


def _skew_normal(mean: Node, sigma: Node, alpha: Node) -> Distribution:
    """With this mean and standard deviation."""
    offset, variance = dist.SkewNormal(0, 1, alpha).moments()
    scale = sigma * variance**-0.5
    return dist.SkewNormal(mean - scale * offset, scale, alpha)


def _with_atoms(family: Family, wrapper: type[Distribution], values: Values, **keywords: str) -> Family:
    """`keywords` has the wrapper's argument for each of the parameters that it adds."""

    def distribution(mean: Node, **others: Node) -> Distribution:
        chances = {keyword: others.pop(name) for name, keyword in keywords.items()}
        return wrapper(family.distribution(mean, **others), **chances)  # type: ignore[arg-type]

    return family._replace(
        values=values,
        distribution=distribution,
        parameters={**family.parameters, **dict.fromkeys(keywords, _CHANCE)},
        additions=family.additions if values is COUNTS else ("weights",),
    )


def _ordinal(predictor: Node, cutpoints: Node, link: str) -> Distribution:
    return (dist.OrderedLogistic if link == "logit" else OrderedProbit)(predictor, cutpoints)


_WITH_SE, _WITH_TRIALS = ("se", "cens", "weights"), ("n", "cens", "weights")
FAMILIES = {
    "normal": Family(REALS, _FOR_REALS, lambda mean, sigma: dist.Normal(mean, sigma), _SIGMA, _WITH_SE),
    "student": Family(
        REALS, _FOR_REALS, lambda mean, sigma, nu: dist.StudentT(nu, mean, sigma), _SIGMA | _NU, _WITH_SE
    ),
    "lognormal": Family(POSITIVES, ("identity",), lambda mean, sigma: dist.LogNormal(mean, sigma), _SIGMA),
    "shifted_lognormal": Family(
        POSITIVES,
        ("identity",),
        lambda mean, sigma, ndt: dist.ShiftedLogNormal(mean, sigma, ndt),
        _SIGMA | {"ndt": _SHIFT},
    ),
    "exgaussian": Family(
        REALS,
        _FOR_REALS,
        lambda mean, sigma, beta: dist.ExGaussian(mean - beta, sigma, beta),
        _SIGMA | {"beta": _SCALE},
    ),
    "skew_normal": Family(REALS, _FOR_REALS, _skew_normal, _SIGMA | {"alpha": _SKEW}),
    "asym_laplace": Family(
        REALS,
        _FOR_REALS,
        lambda mean, sigma, quantile: QuantileLikelihood(mean, sigma, quantile),
        _SIGMA | {"quantile": _CHANCE},
    ),
    "von_mises": Family(
        ANGLES,
        ("tan_half", "identity"),
        lambda mean, kappa: dist.VonMises(mean, kappa),
        {"kappa": _positive(1, 2)},
        ("weights",),
    ),
    "gamma": Family(POSITIVES, (*_FOR_RATES, "inverse"), _gamma, {"shape": _positive(1, 2)}),
    "weibull": Family(POSITIVES, _FOR_RATES, _weibull, {"shape": _positive(0, 1)}),
    "exponential": Family(POSITIVES, _FOR_RATES, lambda mean: dist.Exponential(scale=mean)),
    "loglogistic": Family(
        POSITIVES,
        ("log",),
        lambda median, shape: dist.LogLogistic(shape, median),
        {"shape": _positive(0.5, 1)},
    ),
    "cox": Family(AMOUNTS, ("log",), dist.PiecewiseExponential, additions=("cens", "weights", "gr", "df")),
    "beta": Family(PROPORTIONS, _FOR_CHANCES, lambda p, phi: dist.Beta(p * phi, (1 - p) * phi), _PHI),
    "bernoulli": Family(BINARY, _FOR_CHANCES, dist.Bernoulli, additions=("weights",)),
    "binomial": Family(COUNTS, _FOR_CHANCES, lambda p, n: dist.Binomial(n, p), additions=_WITH_TRIALS),
    "beta_binomial": Family(
        COUNTS,
        _FOR_CHANCES,
        lambda p, phi, n: dist.BetaBinomial(n, p * phi, (1 - p) * phi),
        _PHI,
        _WITH_TRIALS,
    ),
    "poisson": Family(COUNTS, _FOR_RATES, dist.Poisson),
    "negative_binomial": Family(
        COUNTS, _FOR_RATES, lambda mean, shape: dist.NegativeBinomial(mean=mean, size=shape), _SIZE
    ),
    "ordinal": Family(CATEGORIES, ("logit", "probit"), _ordinal, additions=("weights",)),
    "categorical": Family(
        CATEGORIES, ("logit",), lambda x: dist.Categorical(logits=x), additions=("weights",)
    ),
}
FAMILIES |= {
    f"zero_inflated_{name}": _with_atoms(FAMILIES[name], dist.ZeroInflated, COUNTS, zi="zero_probability")
    for name in ("poisson", "negative_binomial", "binomial")
}
FAMILIES |= {
    f"hurdle_{name}": _with_atoms(FAMILIES[name], dist.Hurdle, values, hu="zero_probability")
    for values, names in ((COUNTS, ("poisson", "negative_binomial")), (AMOUNTS, ("gamma", "lognormal")))
    for name in names
}
FAMILIES["zero_inflated_beta"] = _with_atoms(
    FAMILIES["beta"],
    dist.Hurdle,
    Values("at least 0 and below 1", lambda y: (y >= 0) & (y < 1)),
    zi="zero_probability",
)
FAMILIES["zero_one_inflated_beta"] = _with_atoms(
    FAMILIES["beta"], dist.ZeroOneInflated, SHARES, zoi="edge_probability", coi="one_probability"
)
_ALIASES = {name.replace("_", ""): name for name in FAMILIES} | {
    "gaussian": "normal",
    "t": "student",
    "studentt": "student",
    "cumulative": "ordinal",
    "negbinomial": "negative_binomial",
    "hurdlenegbinomial": "hurdle_negative_binomial",
    "quantile": "asym_laplace",
    "zeroinflatednegbinomial": "zero_inflated_negative_binomial",
}


def choose(family: str, link: str | None) -> tuple[str, str]:
    """The family's own name, whatever its case and hyphens, and its link."""
    name = _ALIASES.get("".join(filter(str.isalnum, str(family).lower())))
    if name is None:
        hint = suggestion(str(family), FAMILIES) or f" The families are {', '.join(FAMILIES)}."
        raise InputError(f"There is no family '{family}'.{hint}")
    links = FAMILIES[name].links
    if link is not None and link not in links:
        raise InputError(f"The {name} family has no link '{link}'. It takes {' or '.join(links)}.")
    return name, link or links[0]


def free_parameters(statement: Statement, family: str) -> list[str]:
    """Known standard errors take the place of sigma, unless the formula says `se(s, sigma=TRUE)`."""
    has_sigma = "se" not in statement.additions or statement.additions.get("sigma")
    return [name for name in FAMILIES[family].parameters if name != "sigma" or has_sigma]
