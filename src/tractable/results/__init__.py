"""The posterior: its draws, summaries and explanation."""

from tractable.results.posterior import Posterior, Record

__all__ = ["Posterior", "Record"]
