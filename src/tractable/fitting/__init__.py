"""`fit`, `load`, and the `Posterior` that they give to users."""

from tractable.fitting.posterior import Posterior, fit, load

__all__ = ["Posterior", "fit", "load"]
