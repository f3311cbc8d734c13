"""Models as Python functions."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable
from typing import Any

from tractable.data import Dataset
from tractable.errors import InputError, suggestion
from tractable.frontends.python.advice import advice_for, refuse_unassigned_likelihood
from tractable.frontends.python.builder import Absent, Factor, Graph, Namespace
from tractable.frontends.python.expression import DataExpression, expm, logsumexp, softmax
from tractable.frontends.python.markov import MarkovChain
from tractable.frontends.python.series import AR, RandomWalk, scan
from tractable.graph import Model

__all__ = [
    "AR",
    "Factor",
    "MarkovChain",
    "PythonModel",
    "RandomWalk",
    "expm",
    "logsumexp",
    "model",
    "scan",
    "softmax",
]


class PythonModel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__doc__ = function, function.__doc__
        self.__name__: str = getattr(function, "__name__", "model")
        parameters = list(inspect.signature(function).parameters.values())
        if not parameters:
            raise InputError(f"{self.__name__} must take the model, m, as its first argument.")
        self._parameters = [p for p in parameters[1:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        graph, arguments = Graph(simulating), self._arguments(data, simulating)
        try:
            self.function(Namespace(graph), **arguments)
        except InputError as error:
            error.args = (f"{self._place(error)}: {error}{advice_for(error)}",)
            raise
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"{self._place(error)}: {str(error).rstrip('.')}.{advice_for(error)}") from error
        if not simulating and all(site.is_latent for site in graph.sites):
            refuse_unassigned_likelihood(self.function)
        return graph.model()

    def _arguments(self, data: Dataset, simulating: bool) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        unused = set(data) - {parameter.name for parameter in self._parameters}
        for parameter in self._parameters:
            name = parameter.name
            if name in data:
                arguments[name] = DataExpression(data[name])
            # With `y=None`, a column called Y would be dropped in silence, and the prior returned.
            elif parameter.default is parameter.empty or (
                parameter.default is None and name.lower() in map(str.lower, unused)
            ):
                complaint = f"The model needs '{name}', which is not in the data.{suggestion(name, unused)}"
                if not simulating:
                    raise InputError(complaint)
                arguments[name] = Absent(name, complaint)
        return arguments

    def _place(self, error: Exception) -> str:
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code is code]
        return f"{self.__name__}, line {lines[-1]}" if lines else self.__name__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Declare this model's variables inside another model."""
        if not (args and isinstance(args[0], Namespace)):
            raise InputError(f"{self.__name__} is a model. Fit it with tr.fit({self.__name__}, data).")
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<model {self.__name__}({', '.join(parameter.name for parameter in self._parameters)})>"


def model(function: Callable[..., Any]) -> PythonModel:
    """Make a model of a function. Its first argument receives the variables; the rest come from the data."""
    return function if isinstance(function, PythonModel) else PythonModel(function)
