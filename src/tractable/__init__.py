"""Tractable: state a Bayesian model once, and get a checked posterior."""

import importlib
from typing import TYPE_CHECKING, Any

from tractable.distributions import (
    LKJ,
    Bernoulli,
    Beta,
    BetaBinomial,
    Binomial,
    Categorical,
    Cauchy,
    Censored,
    ChiSquared,
    Dirichlet,
    DiscreteUniform,
    Exponential,
    Flat,
    Gamma,
    Geometric,
    Gumbel,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    InverseWishart,
    Laplace,
    Logistic,
    LogNormal,
    Mixture,
    Multinomial,
    MultivariateNormal,
    MultivariateStudentT,
    NegativeBinomial,
    Normal,
    Ordered,
    OrderedLogistic,
    Pareto,
    Poisson,
    SkewNormal,
    StudentT,
    Truncated,
    Uniform,
    Weibull,
    Wishart,
    ZeroInflated,
)
from tractable.errors import InputError, UnreliableError
from tractable.frontends.bugs import bugs
from tractable.frontends.density import density, interval, positive, real
from tractable.frontends.formula import formula
from tractable.frontends.python import AR, Factor, RandomWalk, logsumexp, model, scan, softmax
from tractable.methods import (
    ARS,
    NUTS,
    SMC,
    Direct,
    Estimate,
    GaussHermite,
    Gibbs,
    Grid,
    Importance,
    LaplaceApproximation,
    Metropolis,
    RatioOfUniforms,
    Rejection,
    Simpson,
    Variational,
)
from tractable.planner import fit
from tractable.results import Posterior
from tractable.workflow import crosscheck, simulate

if TYPE_CHECKING:
    from tractable.report.columns import explore
    from tractable.report.outline import explain
    from tractable.workflow.calibration import calibrate
    from tractable.workflow.checking import check
    from tractable.workflow.comparison import compare
    from tractable.workflow.cross_validation import loo
    from tractable.workflow.loading import load
    from tractable.workflow.many import fit_many
    from tractable.workflow.power_scaling import sensitivity

__version__ = "0.1.0"

# Imported on first use, so that a plain fit does not pay for them.
_LAZY = {
    "calibrate": "workflow.calibration",
    "check": "workflow.checking",
    "compare": "workflow.comparison",
    "explain": "report.outline",
    "explore": "report.columns",
    "fit_many": "workflow.many",
    "load": "workflow.loading",
    "loo": "workflow.cross_validation",
    "sensitivity": "workflow.power_scaling",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'tractable' has no attribute '{name}'")
    return getattr(importlib.import_module(f"tractable.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


__all__ = [
    "AR",
    "ARS",
    "LKJ",
    "NUTS",
    "SMC",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Censored",
    "ChiSquared",
    "Direct",
    "Dirichlet",
    "DiscreteUniform",
    "Estimate",
    "Exponential",
    "Factor",
    "Flat",
    "Gamma",
    "GaussHermite",
    "Geometric",
    "Gibbs",
    "Grid",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Importance",
    "InputError",
    "InverseGamma",
    "InverseWishart",
    "Laplace",
    "LaplaceApproximation",
    "LogNormal",
    "Logistic",
    "Metropolis",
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
    "Posterior",
    "RandomWalk",
    "RatioOfUniforms",
    "Rejection",
    "Simpson",
    "SkewNormal",
    "StudentT",
    "Truncated",
    "Uniform",
    "UnreliableError",
    "Variational",
    "Weibull",
    "Wishart",
    "ZeroInflated",
    "bugs",
    "calibrate",
    "check",
    "compare",
    "crosscheck",
    "density",
    "explain",
    "explore",
    "fit",
    "fit_many",
    "formula",
    "interval",
    "load",
    "logsumexp",
    "loo",
    "model",
    "positive",
    "real",
    "scan",
    "sensitivity",
    "simulate",
    "softmax",
]
