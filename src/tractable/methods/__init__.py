"""The ways to draw from a target, all on one contract."""

from tractable.methods.ars import ARS
from tractable.methods.base import Answer, Check, Estimate, Goal, Method, MethodFailedError
from tractable.methods.direct import Direct
from tractable.methods.gauss_hermite import GaussHermite
from tractable.methods.gibbs import Gibbs
from tractable.methods.grid import Grid
from tractable.methods.hmc import HMC
from tractable.methods.importance import Importance
from tractable.methods.laplace import LaplaceApproximation
from tractable.methods.metropolis import Metropolis
from tractable.methods.nuts import NUTS
from tractable.methods.ratio_of_uniforms import RatioOfUniforms
from tractable.methods.rejection import Rejection
from tractable.methods.simpson import Simpson
from tractable.methods.smc import SMC
from tractable.methods.target import Target
from tractable.methods.variational import Variational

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
