"""What a BUGS text is made of. Nothing here knows about data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from tractable.errors import InputError


class Position(NamedTuple):
    line: int
    column: int

    def error(self, message: str) -> InputError:
        return InputError(f"{self}: {message}")

    def __str__(self) -> str:
        return f"Line {self.line}, column {self.column}"


class Name(NamedTuple):
    name: str
    indices: tuple[Expression | None, ...] | None
    at: Position


class Call(NamedTuple):
    """A function, a distribution or an operator; `a:b` calls ":"."""

    name: str
    arguments: tuple[Expression, ...]
    at: Position


Expression: TypeAlias = float | Name | Call


class Counter(NamedTuple):
    name: str
    values: Expression
    at: Position


class Bounds(NamedTuple):
    letter: str
    lower: Expression | None
    upper: Expression | None


class Relation(NamedTuple):
    target: Name
    right: Expression
    stochastic: bool
    bounds: Bounds | None = None
    loops: tuple[Counter, ...] = ()

    @property
    def limits(self) -> list[Expression | None]:
        return [self.bounds.lower, self.bounds.upper] if self.bounds else []


class Script(NamedTuple):
    declarations: list[Name]
    data: list[Relation]
    model: list[Relation]


def parts(*expressions: Expression | None) -> Iterator[Name | Call]:
    """Every name and call within the expressions."""
    pending = list(expressions)[::-1]
    while pending:
        expression = pending.pop()
        if isinstance(expression, Name | Call):
            yield expression
            pending += (expression[1] or ())[::-1]


def mentions(*expressions: Expression | None) -> list[Name]:
    return [part for part in parts(*expressions) if isinstance(part, Name)]
