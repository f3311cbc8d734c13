"""Any unnormalised log density, written in plain Python.

It becomes a graph like any other: a bare measure on each parameter, and one term. Its evidence is
therefore its normalising constant.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tractable.data import Column, Dataset
from tractable.data.cells import Cells
from tractable.errors import InputError, suggestion
from tractable.frontends.density.audit import audit
from tractable.frontends.density.calls import BlackBox
from tractable.frontends.density.domains import Domain, Space, interval, positive, real
from tractable.frontends.density.paths import fastest_term
from tractable.graph import Model, Quantity, Site

__all__ = ["Density", "density", "interval", "positive", "real"]


class Density:
    def __init__(self, function: Callable[..., Any], domains: dict[str, Domain]) -> None:
        if not callable(function):
            raise InputError(f"tr.density needs a function first, not a {type(function).__name__}.")
        self.function, self.domains = function, domains
        self.name: str = getattr(function, "__name__", "log_q").replace("<lambda>", "log_q")
        if not domains:
            raise InputError(f"Say where each parameter of {self.name} lies, as in theta=tr.interval(0, 1).")
        try:
            arguments = inspect.signature(function).parameters.values()
        except ValueError:
            raise InputError(f"{self.name} has no named arguments. Wrap it in a function that has.") from None
        self._named = {a.name: a for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)}
        self._takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in arguments)
        for name, domain in domains.items():
            if not isinstance(domain, Domain):
                raise InputError(
                    f"{name} is {domain!r}, but must be tr.real(), tr.positive() or tr.interval(a, b). "
                    "Data go to tr.fit."
                )
            if name not in self._named and not self._takes_any:
                raise InputError(f"{self.name} takes no '{name}' by name.{suggestion(name, self._named)}")

    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        space = Space(self.domains)
        box = BlackBox(self.name, self.function, self._arguments(data), space)
        return Model(
            (*space.sites, Site.term(self.name, fastest_term(box))),
            {site.name: Quantity(site.naming, site.value, is_parameter=True) for site in space.sites},
            functools.partial(audit, box),
        )

    def _arguments(self, data: Dataset) -> dict[str, Any]:
        for name, argument in self._named.items():
            if name not in self.domains and name not in data and argument.default is argument.empty:
                raise InputError(
                    f"{self.name} needs '{name}', which is neither a parameter nor in the data."
                    f"{suggestion(name, [*data, *self.domains])}"
                )
        wanted = [name for name in data if self._takes_any or name in self._named]
        return {name: _plain(data[name]) for name in wanted if name not in self.domains}

    def __repr__(self) -> str:
        return f"<density {self.name}({', '.join(self.domains)})>"


def _plain(column: Column) -> Any:
    """Data keep their kind, so that they can index and mask. In a table file, whole numbers are integers."""
    stored = column.cells.numeric() if type(column.cells) is Cells else None
    if stored is not None and stored.dtype.kind == "b":
        values = np.broadcast_to(stored.copy(), stored.shape)  # read-only
    elif stored is not None and stored.dtype.kind == "f":
        values = column.numbers()
    else:
        values = (
            column.labels() if column.is_text or column.cells.integers() is not None else column.numbers()
        )
    return values if values.ndim else values.item()


def density(log_q: Callable[..., Any], /, **parameters: Domain) -> Density:
    """A model from an unnormalised log density: `tr.density(log_q, theta=tr.interval(0, 1))`.

    `log_q` takes the parameters, and any data that are given to `fit`, by name. It returns one number:
    minus infinity where the density is zero. It may be scalar or vectorised.
    """
    return Density(log_q, parameters)
