"""Test statistics: the ones that suit each kind of data, and the user's own."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tractable.errors import InputError, suggestion
from tractable.expressions import Array

Function = Callable[..., Any]
Statistics = str | Function | Sequence[str | Function] | Mapping[str, str | Function]


def _size(y: Array) -> Array:
    """What to divide a data set by, where a vague prior has made its cubes too large to hold."""
    largest = np.maximum(y.max(-1, keepdims=True), -y.min(-1, keepdims=True))
    return np.where(largest > 1e90, largest, 1)


def _sd(y: Array) -> Array:
    size = _size(y)
    return np.asarray((y / size).std(-1, ddof=min(y.shape[-1] - 1, 1)) * size[..., 0])


def _skewness(y: Array) -> Array:
    centred = y / _size(y)
    centred -= centred.mean(-1, keepdims=True)
    squares = centred * centred
    return np.asarray(np.vecdot(squares, centred) / y.shape[-1] / np.maximum(squares.mean(-1) ** 1.5, 1e-300))


BUILT_IN: dict[str, Callable[[Array], Array]] = {
    "value": lambda y: y[..., 0],
    "mean": lambda y: y.mean(-1),
    "median": lambda y: np.median(y, -1),
    "sd": _sd,
    "skewness": _skewness,
    "min": lambda y: y.min(-1),
    "max": lambda y: y.max(-1),
    "zeros": lambda y: (y == 0).sum(-1),
    "switches": lambda y: (np.diff(y) != 0).sum(-1),
}
"""Each takes data sets as rows."""

DEFAULTS = {
    "continuous": ["mean", "sd", "skewness", "min", "max"],
    "count": ["mean", "sd", "zeros", "max"],
    "binary": ["mean"],
}


@dataclass(frozen=True)
class Statistic:
    name: str
    function: str | Function

    @property
    def takes_parameters(self) -> bool:
        """Whether it is a discrepancy, `function(y, d)`, where `d[name]` is one draw of a variable."""
        try:
            arguments = inspect.signature(self.function).parameters.values()  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return False
        return sum(a.default is a.empty and a.kind <= a.POSITIONAL_OR_KEYWORD for a in arguments) == 2

    def of_each(self, datasets: Array, parameters: Sequence[object]) -> Array:
        if isinstance(self.function, str):
            return BUILT_IN[self.function](datasets.reshape(len(datasets), -1))
        arguments = zip(datasets, parameters) if self.takes_parameters else zip(datasets)
        results = [np.asarray(self.function(*each)) for each in arguments]
        if wrong := [result for result in results if result.size != 1 or result.dtype.kind not in "biuf"]:
            raise InputError(f"The statistic {self.name} must give one number, not {wrong[0]!r:.60}.")
        return np.array([result.item() for result in results], dtype=float)


def chosen(statistics: Statistics) -> list[Statistic]:
    if not isinstance(statistics, Mapping):
        listed: Sequence[Any] = statistics if isinstance(statistics, list | tuple) else [statistics]
        statistics = {}
        for its in listed:
            name = its if isinstance(its, str) else getattr(its, "__name__", "T").replace("<lambda>", "T")
            statistics[f"{name}{len(statistics) + 1}" if name in statistics else name] = its
    for its in statistics.values():
        if not (callable(its) or (isinstance(its, str) and its in BUILT_IN)):
            hint = suggestion(str(its), BUILT_IN) or f" Give a function, or one of {', '.join(BUILT_IN)}."
            raise InputError(f"There is no statistic {its!r}.{hint}")
    if not statistics:
        raise InputError("Give at least one statistic, or leave statistic= out for the usual ones.")
    return [Statistic(str(name), its) for name, its in statistics.items()]
