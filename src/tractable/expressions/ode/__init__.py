"""Ordinary differential equations. The solver is itself an expression, so every back end runs one text."""

from tractable.expressions.ode.solution import Solution, solutions_in, with_accuracy
from tractable.expressions.ode.solver import TIGHTEST, Accuracy
from tractable.expressions.ode.system import CoupledError, System, as_one_system, by_subject

__all__ = [
    "TIGHTEST",
    "Accuracy",
    "CoupledError",
    "Solution",
    "System",
    "as_one_system",
    "by_subject",
    "solutions_in",
    "with_accuracy",
]
