"""BUGS text to a list of relations. Nothing here knows about data."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from importlib import resources
from typing import Any, NamedTuple, TypeAlias

import lark

from tractable import runtime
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


def _at(token: lark.Token) -> Position:
    return Position(token.line or 0, token.column or 0)


def _flatten(statements: list[Any]) -> list[Relation]:
    return [relation for item in statements for relation in (item if isinstance(item, list) else [item])]


class _Builder(lark.Transformer[lark.Token, Script]):
    def start(self, sections: list[Any]) -> Script:
        return Script(**{"declarations": [], "data": [], **dict(sections)})

    def declarations(self, names: list[Name]) -> tuple[str, Any]:
        return "declarations", names

    def data(self, statements: list[Any]) -> tuple[str, Any]:
        return "data", _flatten(statements)

    def model(self, statements: list[Any]) -> tuple[str, Any]:
        return "model", _flatten(statements)

    def loop(self, items: list[Any]) -> list[Relation]:
        counter = Counter(str(items[0]), items[1], _at(items[0]))
        return [relation._replace(loops=(counter, *relation.loops)) for relation in _flatten(items[2:])]

    def assignment(self, items: list[Any]) -> Relation:
        return Relation(items[0], items[1], stochastic=False)

    def link(self, items: list[Any]) -> Relation:
        return Relation(items[1], Call(f"{items[0]}<-", (items[2],), _at(items[0])), stochastic=False)

    def draw(self, items: list[Any]) -> Relation:
        return Relation(items[0], items[1], True, *items[2:])

    def bounds(self, items: list[Any]) -> Bounds:
        return Bounds(items[0][0], items[1], items[2])

    def span(self, items: list[Any]) -> Call:
        return Call(":", tuple(items), next((part.at for part in parts(*items)), Position(0, 0)))

    def binary(self, items: list[Any]) -> Call:
        return Call(str(items[1]), (items[0], items[2]), _at(items[1]))

    def unary(self, items: list[Any]) -> Call:
        return Call(f"unary {items[0]}", (items[1],), _at(items[0]))

    def number(self, items: list[Any]) -> float:
        return float(items[0])

    def name(self, items: list[Any]) -> Name:
        return Name(str(items[0]), tuple(items[1:]) or None, _at(items[0]))

    def index(self, items: list[Any]) -> Expression | None:
        return items[0] if items else None

    def call(self, items: list[Any]) -> Call:
        return Call(str(items[0]), tuple(items[1:]), _at(items[0]))


@functools.cache
def _parser() -> lark.Lark:
    grammar = resources.files(__package__).joinpath("bugs.lark").read_text()
    build = functools.partial(
        lark.Lark, grammar, parser="lalr", transformer=_Builder(), maybe_placeholders=False
    )
    with contextlib.suppress(OSError):
        runtime.cache_folder().mkdir(parents=True, exist_ok=True)
        return build(cache=str(runtime.cache_folder() / "bugs-parser"))
    return build()


def parse(text: str) -> Script:
    try:
        script: Any = _parser().parse(text)
    except (lark.UnexpectedCharacters, lark.UnexpectedToken) as error:
        raise _syntax_error(error, text) from None
    return Script(*script)


def _syntax_error(error: lark.UnexpectedCharacters | lark.UnexpectedToken, text: str) -> InputError:
    lines = text.rstrip().split("\n")
    if isinstance(error, lark.UnexpectedCharacters):
        at, found = Position(error.line, error.column), repr(error.char)
    elif error.token.type == "$END":
        at, found = Position(len(lines), len(lines[-1]) + 1), "end of the text"
    else:
        at, found = _at(error.token), repr(str(error.token))
    expected = getattr(error, "accepts", None) or set()
    wanted = [word for token, word in _EXPECTED.items() if token in expected]
    hint = f" Expected {' or '.join(wanted)}." if wanted else ""
    shown = lines[at.line - 1][max(at.column - 70, 0) : at.column + 30]
    shown = "".join(character if character.isprintable() else " " for character in shown)
    return at.error(f"syntax error: unexpected {found}.{hint}\n    {shown}\n    {'^':>{min(at.column, 70)}}")


_EXPECTED = {
    "MODEL": "'model {'",
    "NUMBER": "an expression",
    "TILDE": "'~' or '<-'",
    "COMMA": "','",
    "RPAR": "')'",
    "RSQB": "']'",
    "RBRACE": "a statement or '}'",
    "IN": "'in'",
}
