"""The largest inputs that are accepted. Each is checked before what it bounds is made."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from tractable.errors import InputError


class Limit(NamedTuple):
    most: int
    unit: str

    def check(self, size: float, what: str, advice: str = "") -> None:
        if size > self.most:
            count = f"{size:,.0f}" if size < 1e18 else "over 10^18"
            raise InputError(f"{what}: {count} {self.unit}, but the limit is {self.most:,}. {advice}".strip())


BUGS_TEXT = Limit(200_000, "characters")
FORMULA_TEXT = Limit(50_000, "characters")
FORMULA_NESTING = Limit(40, "levels")
TERMS = Limit(2000, "terms")
COLUMNS = Limit(5000, "columns")
CORRELATED = Limit(30, "correlated effects")
SPLINE = Limit(500, "functions")
PROCESS_BASIS = Limit(1000, "functions")
PROCESS_POINTS = Limit(1000, "different points")
RELATED = Limit(10_000, "rows")
STEPS = Limit(10**6, "steps")
VISITS = Limit(30, "different times")
WINDOW = Limit(200, "rows of one group on which a row depends")
CATEGORIES = Limit(100, "categories")
NAMES = Limit(5000, "definitions")
CHAIN = Limit(20_000, "operations in a row")
ODE_STATES = Limit(200, "states")
AXES = Limit(16, "axes")
ELEMENTS = Limit(2 * 10**8, "elements")
TALL = Limit(3 * 10**8, "values to be loaded at once")
UNKNOWNS = Limit(10**7, "unknown elements")
IMPLIED = Limit(10**7, "values that are not written out")
TABLE = Limit(100_000, "columns")
UNPACKED = Limit(4 * 2**30, "bytes when unpacked")
AVERAGED = Limit(2 * 10**7, "rows")
GRID = Limit(2_000_000, "points")
DRAWS = Limit(10**7, "draws")
STORED = Limit(10**9, "numbers")


@contextlib.contextmanager
def within_means(what: str) -> Iterator[None]:
    """Python's stack and the machine's memory are limits too."""
    try:
        yield
    except RecursionError:
        raise InputError(f"{what} is nested too deeply. Split it into parts.") from None
    except MemoryError:
        raise InputError(f"{what} needs more memory than there is.") from None
