"""A line here makes a method public: `tr.Name`, its name in `fit` and the command, and a reference entry."""

# Users see them in this order.
# isort: off
from tractable.methods.direct import Direct as Direct
from tractable.methods.quadrature.grid import Grid as Grid
from tractable.methods.quadrature.simpson import Simpson as Simpson
from tractable.methods.quadrature.gauss_hermite import GaussHermite as GaussHermite
from tractable.methods.approximations.laplace import LaplaceApproximation as LaplaceApproximation
from tractable.methods.approximations.variational import Variational as Variational
from tractable.methods.envelopes.rejection import Rejection as Rejection
from tractable.methods.envelopes.ars import ARS as ARS
from tractable.methods.envelopes.ratio_of_uniforms import RatioOfUniforms as RatioOfUniforms
from tractable.methods.weighting.importance import Importance as Importance
from tractable.methods.weighting.smc import SMC as SMC
from tractable.methods.chains.metropolis import Metropolis as Metropolis
from tractable.methods.chains.gibbs import Gibbs as Gibbs
from tractable.methods.chains.hmc import HMC as HMC
from tractable.methods.chains.nuts import NUTS as NUTS
