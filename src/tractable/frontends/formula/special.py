"""Terms such as `s(x)`, which bring their own variables to a predictor.

Each is taken aside when the formula is read, resolved once on the training rows into plain data that the
specification keeps, and built from those data for any rows.
"""

from __future__ import annotations

import abc
import pkgutil
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tractable.errors import InputError, suggestion
from tractable.frontends.formula.tree import Call, Tree, spell

if TYPE_CHECKING:
    from tractable.expressions import Node
    from tractable.frontends.formula.declarations import Declarations
    from tractable.frontends.formula.defaults import Widths
    from tractable.frontends.formula.frame import Frame

CURVE = "nonlinear formula"
"""The function that stands for the right side of one. No user can type it."""

KINDS: Mapping[str, str] = {
    CURVE: "nonlinear:Curve",
    **dict.fromkeys(["s", "t2", "te", "ti"], "smooths:Smooth"),
    "mo": "monotonic:Monotonic",
    "gp": "processes:Process",
    "car": "areas:Areas",
    "rw": "trends:Walk",
    "seasonal": "trends:Season",
    "ar": "trends:LatentAutoregression",
}
"""Each function's class, as "module:Class" in this package. It is imported when a formula uses it."""

OF_RESIDUALS = ("ar", "cosy", "unstr")
"""Under the normal family these are no part of the predictor, and become an addition to the response."""

Settled: TypeAlias = dict[str, Any]
"""Numbers, text, and lists and dictionaries of them. Arrays are kept as lists."""


class Called:
    """A call in a formula. A subclass checks its arguments in `__init__`, before any data are seen."""

    def __init__(self, call: Call) -> None:
        self.call = call

    def arguments(
        self, positional: Sequence[str], named: Sequence[str] = (), skipped: int = 0
    ) -> dict[str, Tree]:
        """The call's arguments by name. After `skipped`, those in `positional` may come without theirs."""
        call, known = self.call, [*positional, *named]
        given = dict(zip(positional, call.arguments[skipped:])) | dict(call.options)
        offered = f"Its arguments are {', '.join(known)}."
        for name in (name for name in given if name not in known):
            raise self.error(f"there is no argument '{name}'.{suggestion(name, known)} {offered}")
        if skipped + len(given) < len(call.arguments) + len(call.options):
            raise self.error(f"it has too many arguments, or one of them twice. {offered}")
        return given

    def truth(self, name: str, given: Tree) -> bool:
        """T and F count too, though only the data can show that they are no columns."""
        if spell(given) not in ("True", "False", "T", "F"):
            raise self.error(f"{name} must be TRUE or FALSE.")
        return spell(given)[0] == "T"

    def error(self, fault: str) -> InputError:
        return InputError(f"{spell(self.call)}: {fault}")


class SpecialTerm(Called, abc.ABC):
    variables: Sequence[Tree] = ()
    """The numbers and factors that it reads in each row."""
    groups: Sequence[Tree] = ()
    """What labels each row's group, and is never read as a number."""

    @abc.abstractmethod
    def resolve(self, frame: Frame, widths: Widths) -> Settled:
        """All that it learns from the training rows, with the scales of its default priors."""

    @abc.abstractmethod
    def build(self, variables: Declarations, frame: Frame, settled: Settled, prefix: str) -> Node:
        """Declare its variables, with `prefix` in their names, and return its value in each row."""

    @abc.abstractmethod
    def description(self, settled: Settled) -> str:
        """A sentence that says what it is, for the notation of a report."""


def read(call: Call) -> SpecialTerm:
    term: SpecialTerm = pkgutil.resolve_name(f"{__package__}.{KINDS[call.function]}")(call)
    return term


def plain(value: Any) -> Any:
    """As it will come back from a file, so that a loaded fit is built like a fresh one."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
