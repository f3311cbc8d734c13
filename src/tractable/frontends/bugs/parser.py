"""BUGS text to relations, by the grammar in bugs.lark.

Building the parser's tables would take longer than a small fit, so they come with the package. After a
change to the grammar, run this module to write them again.
"""

from __future__ import annotations

import functools
import io
import json
import pickle
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import lark

from tractable.errors import InputError
from tractable.frontends.bugs.syntax import (
    Bounds,
    Call,
    Counter,
    Expression,
    Name,
    Position,
    Relation,
    Script,
    spell,
)

_GRAMMAR, TABLES = Path(__file__).with_name("bugs.lark"), Path(__file__).with_name("tables.json")

_LAYOUT = "Expected one 'model { ... }' block, and at most one 'var' list and one 'data { ... }' block."
_COMPARISONS = "< <= > >= == !="
_LEVELS = ["||", "&&", "!", _COMPARISONS, "+ -", "* /", "%", ":", "sign", "^ **"]
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}


class Readings(NamedTuple):
    """The text as JAGS reads it, then as WinBUGS does if that differs; `doubt` then says where."""

    scripts: list[Script]
    doubt: str = ""


def _at(token: lark.Token) -> Position:
    return Position(token.line or 0, token.column or 0)


def _grouped(items: list[Any], weakest: int = 0) -> Expression:
    """Take one expression off a reversed list of operands and operators, by precedence climbing."""
    left = items.pop()
    if isinstance(left, lark.Token) and left.type == "NUMBER":
        left = float(left)
    elif isinstance(left, lark.Token):
        operand = _grouped(items, _BINDING["!" if left == "!" else "sign"])
        left = Call(f"unary {left}", (operand,), _at(left))
    previous = None
    while items and (level := _BINDING["%" if items[-1].startswith("%") else items[-1]]) >= weakest:
        operator = items.pop()
        if level == previous and level in (_BINDING["<"], _BINDING[":"]):
            raise _at(operator).error(f"syntax error: unexpected '{operator}', which cannot be chained.")
        previous = level
        right = _grouped(items, level if level == _BINDING["^"] else level + 1)
        left = Call(str(operator), (left, right), _at(operator))
    return left  # type: ignore[no-any-return]


def _flatten(statements: list[Any]) -> list[Relation]:
    return [relation for item in statements for relation in (item if isinstance(item, list) else [item])]


class _Builder(lark.visitors.Transformer_NonRecursive[lark.Token, Script]):
    def __init__(self, as_winbugs: bool = False) -> None:
        """WinBUGS reads the range `1:N-1` as `1:(N-1)`, and JAGS as `(1:N)-1`."""
        super().__init__()
        self.as_winbugs, self.doubt = as_winbugs, ""
        self.rivals: dict[Position, Call] = {}

    def _range(self, expression: Expression) -> Expression:
        rival = self.rivals.get(expression.at) if isinstance(expression, Call) else None
        if rival is None:
            return expression
        self.doubt = self.doubt or (
            f"{rival.at}: JAGS reads this range as {spell(expression)}, and WinBUGS as {spell(rival)}."
        )
        return rival if self.as_winbugs else expression

    def start(self, sections: list[tuple[lark.Token, list[Any]]]) -> Script:
        found: dict[str, list[Any]] = {}
        for word, content in sections:
            if word in found or word not in (["var"] if isinstance(content[0], Name) else ["data", "model"]):
                raise _at(word).error(f"syntax error: unexpected '{word}'. {_LAYOUT}")
            found[str(word)] = _flatten(content)
        if "model" not in found:
            raise InputError(f"The BUGS text has no model. {_LAYOUT}")
        return Script(found.get("var", []), found.get("data", []), found["model"])

    def section(self, items: list[Any]) -> tuple[lark.Token, list[Any]]:
        return items[0], items[1:]

    def statements(self, items: list[Any]) -> list[Relation]:
        return _flatten(items)

    def loop(self, items: list[Any]) -> list[Relation]:
        counter = Counter(str(items[0]), self._range(items[1]), _at(items[0]))
        return [relation._replace(loops=(counter, *relation.loops)) for relation in _flatten(items[2:])]

    def assignment(self, items: list[Any]) -> Relation:
        target, right = items
        if isinstance(target, Name):
            return Relation(target, right, stochastic=False)
        if len(target.arguments) != 1 or not isinstance(target.arguments[0], Name):
            raise target.at.error(
                f"a link function on the left takes one variable, as in {target.name}(p[i])."
            )
        return Relation(target.arguments[0], Call(f"{target.name}<-", (right,), target.at), stochastic=False)

    def draw(self, items: list[Any]) -> Relation:
        return Relation(items[0], items[1], True, *items[2:])

    def bounds(self, items: list[Any]) -> Bounds:
        return Bounds(items[0][0], items[1], items[2])

    def expression(self, items: list[Any]) -> Expression:
        whole = _grouped(items[::-1])
        if ":" in items and isinstance(whole, Call) and whole.name != ":":
            colon = items.index(":")
            ends = _grouped(items[:colon][::-1]), _grouped(items[:colon:-1])
            self.rivals[whole.at] = Call(":", ends, _at(items[colon]))
        return whole

    def name(self, items: list[Any]) -> Name:
        return Name(str(items[0]), tuple(items[1:]) or None, _at(items[0]))

    def index(self, items: list[Any]) -> Expression | None:
        return self._range(items[0]) if items else None

    def call(self, items: list[Any]) -> Call:
        return Call(str(items[0]), tuple(items[1:]), _at(items[0]))


def _version() -> list[object]:
    return [lark.__version__, zlib.crc32(_GRAMMAR.read_text().encode())]


def _built() -> lark.Lark:
    return lark.Lark(_GRAMMAR.read_text(), parser="lalr", lexer="basic", maybe_placeholders=False)


def _with_numeric_keys(mapping: dict[str, Any]) -> dict[Any, Any]:
    return {int(key) if key.isdigit() else key: value for key, value in mapping.items()}


@functools.cache
def _parser() -> lark.Lark:
    tables = json.loads(TABLES.read_text(), object_hook=_with_numeric_keys)
    return lark.Lark.load(tables) if tables["version"] == _version() else _built()


def parse(text: str) -> Readings:
    try:
        tree, jags = _parser().parse(text), _Builder()
        scripts = [jags.transform(tree)]
        if jags.doubt:
            scripts.append(_Builder(as_winbugs=True).transform(tree))
        return Readings(scripts, jags.doubt)
    except (lark.UnexpectedCharacters, lark.UnexpectedToken) as error:
        raise _syntax_error(error, text) from None
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None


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
    hint = hint if re.search(r"\bmodel\b", text) else f" {_LAYOUT}"
    shown = lines[at.line - 1][max(at.column - 70, 0) : at.column + 30]
    shown = "".join(character if character.isprintable() else " " for character in shown)
    return at.error(f"syntax error: unexpected {found}.{hint}\n    {shown}\n    {'^':>{min(at.column, 70)}}")


_EXPECTED = {
    "LBRACE": "'{'",
    "NUMBER": "an expression",
    "TILDE": "'~' or '<-'",
    "COMMA": "','",
    "RPAR": "')'",
    "RSQB": "']'",
    "RBRACE": "a statement or '}'",
    "IN": "'in'",
}


if __name__ == "__main__":
    _built().save(saved := io.BytesIO())
    tables = {"version": _version(), **pickle.loads(saved.getvalue())}
    TABLES.write_text(json.dumps(tables, separators=(",", ":")))
