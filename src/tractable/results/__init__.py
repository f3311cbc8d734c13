"""A fitted model: its draws, summaries, explanation, predictions and file."""

from tractable.results.fitted import FittedModel
from tractable.results.record import Record

__all__ = ["FittedModel", "Record"]
