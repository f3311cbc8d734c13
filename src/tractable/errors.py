"""The two ways in which a fit ends without an answer."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable
from typing import Any


class InputError(ValueError):
    """The model, the data or an option is wrong. The message names the culprit and the rule."""


class UnreliableError(RuntimeError):
    """No method gave an answer that passed its checks.

    `partial` is the best posterior that was reached, if any. Use it to diagnose, not to conclude.
    """

    def __init__(self, message: str, partial: Any = None, *, later: Callable[[], Any] | None = None) -> None:
        """`later` makes a `partial` that there is no time for now."""
        super().__init__(message)
        self._partial, self._later = partial, later

    @property
    def partial(self) -> Any:
        if self._later is not None:
            self._partial, self._later = self._later(), None
        return self._partial

    @partial.setter
    def partial(self, partial: Any) -> None:
        self._partial, self._later = partial, None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self) | {"_partial": self.partial, "_later": None}


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space; empty if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in sorted(known) if candidate != name}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
