"""The posterior: its draws, summaries and explanation."""

from tractable.results.posterior import Posterior
from tractable.results.record import Record

__all__ = ["Posterior", "Record"]
