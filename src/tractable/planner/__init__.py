"""Chooses reductions and a method, runs them, checks the answer and escalates."""

from tractable.planner.fitting import fit

__all__ = ["fit"]
