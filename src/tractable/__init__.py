"""Tractable: state a Bayesian model once, and get a checked posterior."""

import importlib
import types
import typing

from tractable.comparison.crosscheck import crosscheck as crosscheck
from tractable.distributions.public import *  # noqa: F403
from tractable.errors import InputError as InputError
from tractable.errors import UnreliableError as UnreliableError
from tractable.fitting import Posterior as Posterior
from tractable.fitting import fit as fit
from tractable.fitting import load as load
from tractable.frontends.bugs import bugs as bugs
from tractable.frontends.density import density as density
from tractable.frontends.density import interval as interval
from tractable.frontends.density import positive as positive
from tractable.frontends.density import real as real
from tractable.frontends.formula import formula as formula
from tractable.frontends.python import AR as AR
from tractable.frontends.python import Factor as Factor
from tractable.frontends.python import MarkovChain as MarkovChain
from tractable.frontends.python import RandomWalk as RandomWalk
from tractable.frontends.python import expm as expm
from tractable.frontends.python import logsumexp as logsumexp
from tractable.frontends.python import model as model
from tractable.frontends.python import scan as scan
from tractable.frontends.python import softmax as softmax
from tractable.frontends.python.dynamics import Doses as Doses
from tractable.frontends.python.dynamics import ode as ode
from tractable.frontends.python.kernels import kernel as kernel
from tractable.frontends.python.smooth import smooth_basis as smooth_basis
from tractable.methods import Estimate as Estimate
from tractable.methods.public import *  # noqa: F403
from tractable.simulation import simulate as simulate

if typing.TYPE_CHECKING:
    from tractable.calibration.trials import calibrate as calibrate
    from tractable.checking.power_scaling import sensitivity as sensitivity
    from tractable.checking.predictive import check as check
    from tractable.comparison.cross_validation import loo as loo
    from tractable.comparison.ranking import compare as compare
    from tractable.exploration.columns import explore as explore
    from tractable.exploration.outline import explain as explain
    from tractable.many import fit_many as fit_many

__version__ = "0.3.0"

# Imported on first use, so that a plain fit does not pay for them.
_LAZY = {
    "calibrate": "calibration.trials",
    "check": "checking.predictive",
    "compare": "comparison.ranking",
    "explain": "exploration.outline",
    "explore": "exploration.columns",
    "fit_many": "many",
    "loo": "comparison.cross_validation",
    "sensitivity": "checking.power_scaling",
}


def __getattr__(name: str) -> typing.Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'tractable' has no attribute '{name}'")
    return getattr(importlib.import_module(f"tractable.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


# Type checkers and editors read the imports above, and would take a computed `__all__` for an empty one.
globals()["__all__"] = [
    name for name in __dir__() if name[0] != "_" and not isinstance(globals().get(name), types.ModuleType)
]
