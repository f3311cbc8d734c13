"""Probability distributions: support, log density, both log tails, draws and moments."""

from tractable.distributions.base import Distribution
from tractable.distributions.beta import Beta, Dirichlet
from tractable.distributions.bounded import Censored, Truncated
from tractable.distributions.categorical import Categorical, Multinomial, OrderedLogistic
from tractable.distributions.centred_walk import CentredWalk
from tractable.distributions.counts import (
    Bernoulli,
    BetaBinomial,
    Binomial,
    Geometric,
    NegativeBinomial,
    Poisson,
)
from tractable.distributions.gamma import ChiSquared, Exponential, Gamma, InverseGamma
from tractable.distributions.gamma_kin import GeneralisedGamma, VarianceRatio
from tractable.distributions.lifetimes import Pareto, Weibull
from tractable.distributions.location import Gumbel, Laplace, Logistic
from tractable.distributions.matrices import LKJ, InverseWishart, Wishart
from tractable.distributions.mixtures import Mixture, ZeroInflated
from tractable.distributions.multivariate import MultivariateNormal, MultivariateStudentT
from tractable.distributions.noncentral import NoncentralChiSquared, NoncentralT
from tractable.distributions.normal import HalfNormal, LogNormal, Normal, SkewNormal
from tractable.distributions.ordered import Ordered
from tractable.distributions.student import Cauchy, HalfCauchy, HalfStudentT, StudentT
from tractable.distributions.uniform import DiscreteUniform, Flat, Uniform
from tractable.distributions.urns import Hypergeometric, Subset

__all__ = [
    "LKJ",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Censored",
    "CentredWalk",
    "ChiSquared",
    "Dirichlet",
    "DiscreteUniform",
    "Distribution",
    "Exponential",
    "Flat",
    "Gamma",
    "GeneralisedGamma",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Hypergeometric",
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
    "NoncentralChiSquared",
    "NoncentralT",
    "Normal",
    "Ordered",
    "OrderedLogistic",
    "Pareto",
    "Poisson",
    "SkewNormal",
    "StudentT",
    "Subset",
    "Truncated",
    "Uniform",
    "VarianceRatio",
    "Weibull",
    "Wishart",
    "ZeroInflated",
]
