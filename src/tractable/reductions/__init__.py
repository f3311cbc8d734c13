"""Rewrites that leave a smaller model, and know how to draw back what they removed."""

from tractable.reductions.base import Reduction, Rule
from tractable.reductions.plan import RULES, Plan, WrongReductionError, prune

__all__ = ["RULES", "Plan", "Reduction", "Rule", "WrongReductionError", "prune"]
