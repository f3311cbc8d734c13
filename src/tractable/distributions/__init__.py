"""Probability distributions: support, log density, both log tails, draws and moments."""

from tractable.distributions.base import Distribution
from tractable.distributions.beta import Beta, Dirichlet
from tractable.distributions.bounded import Censored, Truncated
from tractable.distributions.categorical import Categorical, Multinomial, OrderedLogistic
from tractable.distributions.counts import (
    Bernoulli,
    BetaBinomial,
    Binomial,
    Geometric,
    NegativeBinomial,
    Poisson,
)
from tractable.distributions.gamma import ChiSquared, Exponential, Gamma, InverseGamma
from tractable.distributions.lifetimes import Pareto, Weibull
from tractable.distributions.location import Gumbel, Laplace, Logistic
from tractable.distributions.matrices import LKJ, InverseWishart, Wishart
from tractable.distributions.mixtures import Mixture, ZeroInflated
from tractable.distributions.multivariate import MultivariateNormal, MultivariateStudentT
from tractable.distributions.normal import HalfNormal, LogNormal, Normal, SkewNormal
from tractable.distributions.ordered import Ordered
from tractable.distributions.student import Cauchy, HalfCauchy, HalfStudentT, StudentT
from tractable.distributions.uniform import DiscreteUniform, Flat, Uniform

__all__ = [
    "LKJ",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Censored",
    "ChiSquared",
    "Dirichlet",
    "DiscreteUniform",
    "Distribution",
    "Exponential",
    "Flat",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "InverseGamma",
    "InverseWishart",
    "Laplace",
    "LogNormal",
    "Logistic",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateStudentT",
    "NegativeBinomial",
    "Normal",
    "Ordered",
    "OrderedLogistic",
    "Pareto",
    "Poisson",
    "SkewNormal",
    "StudentT",
    "Truncated",
    "Uniform",
    "Weibull",
    "Wishart",
    "ZeroInflated",
]
