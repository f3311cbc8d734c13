"""Parse the part of R's syntax in which R, JAGS and WinBUGS write data. Nothing is executed."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, NoReturn

from tractable.errors import InputError

_TOKEN = re.compile(
    r"""\s+|\#[^\r\n]*
    |(?P<number>[+-]?\ *(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?L?|Inf\b))
    |(?P<name>(?:[^\W\d]|\.)[\w.]*)
    |(?P<quoted>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)
    |(?P<symbol><-|.)""",
    re.VERBOSE,
)
_CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(["NA", "NA_real_", "NA_integer_", "NA_character_", "NaN"]),
    "TRUE": True,
    "T": True,
    "FALSE": False,
    "F": False,
    "NULL": [],
}


class Call(NamedTuple):
    """`function(argument, name = argument)`; a range `1:3` is a call of `:`."""

    function: str
    arguments: list[tuple[str | None, Any]]
    offset: int


class Parser:
    """Turns text into statements: pairs of a name, or None, and a constant or a `Call`."""

    def __init__(self, text: str, source: str) -> None:
        self._text, self._source = text, source
        found = [
            (match.lastgroup, match[0], match.start()) for match in _TOKEN.finditer(text) if match.lastgroup
        ]
        self._tokens = [*found, *[("end", "", len(text))] * 2]
        self._at = 0
        # WinBUGS cannot read R's whole numbers, such as 3L.
        self.has_r_integers = any(kind == "number" and word.endswith("L") for kind, word, _ in found)

    def statements(self) -> list[tuple[str | None, Any]]:
        """Parse the whole text."""
        statements = []
        while self._tokens[self._at][0] != "end":
            statements.append(self._named_value())
            self._accept(";")
        return statements

    def refuse(self, offset: int, reason: str) -> NoReturn:
        """Raise an error that gives the line and column."""
        line, column = self._text.count("\n", 0, offset) + 1, offset - self._text.rfind("\n", 0, offset)
        raise InputError(f"Line {line}, column {column} of {self._source}: {reason}")

    def _accept(self, symbol: str) -> bool:
        found = self._tokens[self._at][1] == symbol
        self._at += found
        return found

    def _expected(self, what: str) -> NoReturn:
        _, word, offset = self._tokens[self._at]
        self.refuse(offset, f"expected {what}, but found {repr(word) if word else 'the end of the file'}.")

    def _named_value(self) -> tuple[str | None, Any]:
        kind, word, _ = self._tokens[self._at]
        if kind in ("name", "quoted") and self._tokens[self._at + 1][1] in ("<-", "="):
            self._at += 2
            return word if kind == "name" else _unquoted(word), self._value()
        return None, self._value()

    def _value(self) -> Any:
        offset = self._tokens[self._at][2]
        value = self._atom()
        return Call(":", [(None, value), (None, self._atom())], offset) if self._accept(":") else value

    def _atom(self) -> Any:
        kind, word, offset = self._tokens[self._at]
        is_call = kind == "name" and self._tokens[self._at + 1][1] == "("
        if not (is_call or kind in ("number", "quoted") or word in _CONSTANTS):
            self._expected("a value")
        self._at += 1 + is_call
        if kind == "number":
            return float(word.replace(" ", "").removesuffix("L"))
        if not is_call:
            return _unquoted(word) if kind == "quoted" else _CONSTANTS[word]
        arguments: list[tuple[str | None, Any]] = []
        while not self._accept(")"):
            if arguments and not self._accept(","):
                self._expected("',' or ')'")
            arguments.append(self._named_value())
        return Call(word, arguments, offset)


def _unquoted(word: str) -> str:
    def unescaped(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else {"n": "\n", "t": "\t"}.get(match[2], match[2])

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", unescaped, word[1:-1])
