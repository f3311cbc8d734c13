"""What goes before and around a fit: simulating from the prior, and setting methods side by side."""

from tractable.workflow.crosscheck import Crosscheck, crosscheck
from tractable.workflow.simulation import simulate

__all__ = ["Crosscheck", "crosscheck", "simulate"]
