"""What a BUGS text is made of. Nothing here knows about data."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from tractable.errors import InputError

if TYPE_CHECKING:
    from tractable.frontends.bugs.families import Family
    from tractable.frontends.bugs.values import Builtin


class Position(NamedTuple):
    line: int
    column: int

    def error(self, message: str) -> InputError:
        return InputError(f"{self}: {message}")

    def __str__(self) -> str:
        return f"Line {self.line}, column {self.column}"


@contextmanager
def reported_at(at: Position, subject: str = "") -> Iterator[None]:
    """Give a position to complaints that have none."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, InputError) and str(error).startswith("Line "):
            raise
        clause = str(error).rstrip(".").replace("The ", "the ", 1)
        raise at.error(f"in {subject}, {clause}." if subject else str(error)) from None


class Name(NamedTuple):
    name: str
    indices: tuple[Expression | None, ...] | None
    at: Position


class Definition(NamedTuple):
    """A meaning for a name, in place of the language's own: as a function, and after a `~`."""

    function: Builtin
    family: Family | None


class Call(NamedTuple):
    """A function, a distribution or an operator; `a:b` calls ":"."""

    name: str
    arguments: tuple[Expression, ...]
    at: Position
    definition: Definition | None = None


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
    def family(self) -> str:
        """The name of its distribution, if it has one."""
        return self.right.name if self.stochastic and isinstance(self.right, Call) else ""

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
        if isinstance(expression, tuple):
            yield expression
            pending += (expression[1] or ())[::-1]


def mentions(*expressions: Expression | None) -> list[Name]:
    return [part for part in parts(*expressions) if isinstance(part, Name)]


def spell(expression: Expression | None, nested: bool = False) -> str:
    """The expression as text, with brackets round every operation inside another."""
    if not isinstance(expression, Name | Call):
        return "" if expression is None else f"{expression:.10g}"
    name, inner = expression.name, expression[1] or ()
    if isinstance(expression, Name):
        return f"{name}[{', '.join(map(spell, inner))}]" if inner else name
    if name[0].isalpha() and not name.startswith("unary "):
        return f"{name}({', '.join(map(spell, inner))})"
    operands = [spell(operand, nested=True) for operand in inner]
    text = (
        name[-1] + operands[0] if len(inner) == 1 else (name if name in ":^" else f" {name} ").join(operands)
    )
    return f"({text})" if nested else text
