"""The ways to draw from a target, all on one contract."""

from tractable.methods.approximations.laplace import LaplaceApproximation
from tractable.methods.approximations.variational import Variational
from tractable.methods.base import Answer, Check, Estimate, Goal, Method, MethodFailedError
from tractable.methods.chains.gibbs import Gibbs
from tractable.methods.chains.hmc import HMC
from tractable.methods.chains.metropolis import Metropolis
from tractable.methods.chains.nuts import NUTS
from tractable.methods.direct import Direct
from tractable.methods.envelopes.ars import ARS
from tractable.methods.envelopes.ratio_of_uniforms import RatioOfUniforms
from tractable.methods.envelopes.rejection import Rejection
from tractable.methods.quadrature.gauss_hermite import GaussHermite
from tractable.methods.quadrature.grid import Grid
from tractable.methods.quadrature.simpson import Simpson
from tractable.methods.target import Target
from tractable.methods.weighting.importance import Importance
from tractable.methods.weighting.smc import SMC

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Direct,
        Grid,
        Simpson,
        GaussHermite,
        LaplaceApproximation,
        Variational,
        Rejection,
        ARS,
        RatioOfUniforms,
        Importance,
        SMC,
        Metropolis,
        Gibbs,
        NUTS,
    )
}

__all__ = [
    "ARS",
    "HMC",
    "METHODS",
    "NUTS",
    "SMC",
    "Answer",
    "Check",
    "Direct",
    "Estimate",
    "GaussHermite",
    "Gibbs",
    "Goal",
    "Grid",
    "Importance",
    "LaplaceApproximation",
    "Method",
    "MethodFailedError",
    "Metropolis",
    "RatioOfUniforms",
    "Rejection",
    "Simpson",
    "Target",
    "Variational",
]
