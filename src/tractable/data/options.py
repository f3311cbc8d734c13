"""What the user may settle, where a source of data leaves it open."""

from __future__ import annotations

from dataclasses import dataclass

from tractable.data import dates
from tractable.errors import InputError

CHOICES = {
    "order": ("row", "column"),
    "decimal": (".", ","),
    "dates": dates.ORDERS,
    "totals": ("keep", "drop"),
}


@dataclass(frozen=True)
class Options:
    """Those of `load`."""

    order: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    dates: str | None = None
    totals: str | None = None

    def __post_init__(self) -> None:
        for name, (one, other) in CHOICES.items():
            if (value := getattr(self, name)) not in (None, one, other):
                raise InputError(f"{name} must be {one!r} or {other!r}, not {value!r}.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise InputError(f"There is no encoding {self.encoding!r}. Name one such as 'cp1252'.") from None
