"""Models as Python functions."""

from __future__ import annotations

import functools
import inspect
import traceback
from collections.abc import Callable
from typing import Any

from tractable.data import Dataset
from tractable.errors import InputError, suggestion
from tractable.frontends.python.builder import Absent, Factor, Graph, Namespace
from tractable.frontends.python.expression import DataExpression
from tractable.frontends.python.series import AR, RandomWalk, scan
from tractable.graph import Model

__all__ = ["AR", "Factor", "PythonModel", "RandomWalk", "model", "scan"]


class PythonModel:
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        parameters = list(inspect.signature(function).parameters.values())
        if not parameters:
            raise InputError(f"{function.__name__} must take the model, m, as its first argument.")
        self._arguments = [p for p in parameters[1:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        arguments: dict[str, Any] = {}
        for argument in self._arguments:
            name = argument.name
            if name in data:
                arguments[name] = DataExpression(data[name])
            elif argument.default is argument.empty:
                complaint = f"The model needs '{name}', which is not in the data.{suggestion(name, data)}"
                if not simulating:
                    raise InputError(complaint)
                arguments[name] = Absent(complaint)
        graph = Graph(simulating)
        try:
            self.function(Namespace(graph), **arguments)
        except InputError as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [
                line for frame, line in frames if frame.f_code is getattr(self.function, "__code__", None)
            ]
            if lines:
                error.args = (f"{self.function.__name__}, line {lines[-1]}: {error}",)
            raise
        return graph.model()

    def __repr__(self) -> str:
        return f"<model {self.function.__name__}({', '.join(argument.name for argument in self._arguments)})>"


def model(function: Callable[..., Any]) -> PythonModel:
    """Make a model of a function. Its first argument receives the variables; the others come from the data."""
    return PythonModel(function)
