"""Rewrites that leave a smaller or easier model, and know how to recover what they removed."""

from tractable.reductions.base import Marginalisation, Reparameterisation, Rewrite, Rule
from tractable.reductions.reduced_model import RULES, ReducedModel, WrongReductionError, prune

__all__ = [
    "RULES",
    "Marginalisation",
    "ReducedModel",
    "Reparameterisation",
    "Rewrite",
    "Rule",
    "WrongReductionError",
    "prune",
]
