"""The ways to draw from a target, all on one contract."""

from tractable.methods.base import Answer, Check, Estimate, Goal, Method, MethodFailedError
from tractable.methods.direct import Direct
from tractable.methods.grid import Grid
from tractable.methods.importance import Importance
from tractable.methods.target import Target

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Direct,
        Grid,
        Importance,
    )
}

__all__ = [
    "METHODS",
    "Answer",
    "Check",
    "Direct",
    "Estimate",
    "Goal",
    "Grid",
    "Importance",
    "Method",
    "MethodFailedError",
    "Target",
]
