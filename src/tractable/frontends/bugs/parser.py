"""BUGS text to relations, by recursive descent.

Importing and starting a parser library takes longer than a small fit. The tests hold this parser to the
grammar in tests/bugs/bugs.lark.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

from tractable.errors import InputError
from tractable.frontends.bugs.nimble import with_named
from tractable.frontends.bugs.syntax import (
    Bounds,
    Call,
    Counter,
    Definition,
    Expression,
    Name,
    Relation,
    Script,
    spell,
)
from tractable.frontends.bugs.tokens import END, Token, tokens

_LAYOUT = "Expected one 'model { ... }' block, and at most one 'var' list and one 'data { ... }' block."
_LEVELS = ["||", "&&", "!", "< <= > >= == !=", "+ -", "* /", "%", ":", "sign", "^ **"]
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}

_Items = list[Expression | Token]
"""The operands and operators of an expression, before precedence groups them."""


class Readings(NamedTuple):
    """The text as JAGS reads it, then as WinBUGS does if that differs; `doubt` then says where."""

    scripts: tuple[Script, ...]
    doubt: str = ""


def parse(text: str, definitions: Mapping[str, Definition] | None = None) -> Readings:
    jags = _Parser(text, definitions or {}, as_winbugs=False)
    script = jags.script()
    if not jags.doubt:
        return Readings((script,))
    return Readings((script, _Parser(text, jags.definitions, as_winbugs=True).script()), jags.doubt)


class _Parser:
    def __init__(self, text: str, definitions: Mapping[str, Definition], as_winbugs: bool) -> None:
        self.text, self.definitions, self.as_winbugs, self.doubt = text, definitions, as_winbugs, ""
        self._tokens = tokens(text)
        self.next = next(self._tokens)

    def script(self) -> Script:
        sections: dict[str, list[Any]] = {}
        while self.next.kind != END:
            word = self._expect("name", "")
            is_list = self.next.kind == "name"
            content = self._declarations() if is_list else self._section()
            if word.text in sections or word.text not in (["var"] if is_list else ["data", "model"]):
                raise word.at.error(f"syntax error: unexpected '{word.text}'. {_LAYOUT}")
            sections[word.text] = content
        if "model" not in sections:
            raise InputError(f"The BUGS text has no model. {_LAYOUT}")
        return Script(sections.get("var", []), sections.get("data", []), sections["model"])

    def _declarations(self) -> list[Name]:
        names = [self._name(self._take())]
        while self._accept(","):
            names.append(self._name(self._expect("name", "a name")))
        self._accept(";")
        return names

    def _section(self) -> list[Relation]:
        self._accept(";")
        self._expect("{")
        return list(self._block(()))

    def _block(self, loops: tuple[Counter, ...]) -> Iterator[Relation]:
        while not self._accept("}"):
            if not self._accept(";"):
                yield from self._statement(loops, "a statement or '}'")

    def _statement(self, loops: tuple[Counter, ...], wanted: str) -> Iterator[Relation]:
        if not self._accept("for"):
            yield self._relation(self._expect("name", wanted), loops)
            return
        self._expect("(")
        counter = self._expect("name", "a name")
        self._expect("in")
        loops = (*loops, Counter(counter.text, self._range(self._items()), counter.at))
        self._expect(")")
        yield from self._block(loops) if self._accept("{") else self._statement(loops, "'{' or a statement")

    def _relation(self, word: Token, loops: tuple[Counter, ...]) -> Relation:
        target = self._call(word) if self._accept("(") else self._name(word)
        if isinstance(target, Name) and self._accept("~"):
            if self.next.kind == "bounds":  # NIMBLE's T(distribution, lower, upper)
                letter, distribution = self._take().text[0], self._distribution()
                self._expect(",")
                return Relation(target, distribution, True, self._limits(letter), loops)
            distribution = self._distribution()
            bounds = self._limits(self._take().text[0]) if self.next.kind == "bounds" else None
            return Relation(target, distribution, True, bounds, loops)
        self._expect("assign", "'~' or '<-'" if isinstance(target, Name) else "'<-'")
        right = _expression(self._items())
        if isinstance(target, Name):
            return Relation(target, right, False, None, loops)
        if len(target.arguments) != 1 or not isinstance(linked := target.arguments[0], Name):
            raise word.at.error(f"a link function on the left takes one variable, as in {word.text}(p[i]).")
        return Relation(linked, Call(f"{word.text}<-", (right,), word.at), False, None, loops)

    def _distribution(self) -> Call:
        word = self._expect("name", "a distribution")
        self._expect("(")
        call, named = self._arguments(word)
        return with_named(call, named) if named else call

    def _limits(self, letter: str) -> Bounds:
        lower = self._index()
        self._expect(",")
        upper = self._index()
        self._expect(")")
        return Bounds(letter, lower, upper)

    def _name(self, word: Token) -> Name:
        if not self._accept("["):
            return Name(word.text, None, word.at)
        indices = [self._index()]
        while self._accept(","):
            indices.append(self._index())
        self._expect("]", "',' or ']'")
        return Name(word.text, tuple(indices), word.at)

    def _index(self) -> Expression | None:
        return None if self.next.kind in (",", "]", ")") else self._range(self._items())

    def _call(self, word: Token) -> Call:
        call, named = self._arguments(word)
        if named:
            raise word.at.error(
                f"only a distribution after '~' takes named arguments. Give those of {word.text} in order."
            )
        return call

    def _arguments(self, word: Token) -> tuple[Call, dict[str, Expression]]:
        """The call with its unnamed arguments, and the named ones."""
        arguments, named = list[Expression](), dict[str, Expression]()
        has_more = self.next.kind != ")"
        while has_more:
            is_word, value = self.next.kind == "name", _expression(self._items())
            if is_word and isinstance(value, Name) and value.indices is None and self.next.text == "=":
                if value.name in named:
                    raise value.at.error(f"the named arguments of {word.text} have {value.name} twice.")
                self._take()
                named[value.name] = _expression(self._items())
            else:
                arguments.append(value)
            has_more = self._accept(",")
        self._expect(")", "',' or ')'")
        return Call(word.text, tuple(arguments), word.at, self.definitions.get(word.text)), named

    def _range(self, items: _Items) -> Expression:
        """WinBUGS reads the range `1:N-1` as `1:(N-1)`, and JAGS as `(1:N)-1`."""
        whole = _expression(items)
        colons = [place for place, item in enumerate(items) if isinstance(item, Token) and item.text == ":"]
        if not colons or (isinstance(whole, Call) and whole.name == ":"):
            return whole
        start, (colon, *end) = items[: colons[0]], items[colons[0] :]
        assert isinstance(colon, Token)
        rival = Call(":", (_expression(start), _expression(end)), colon.at)
        self.doubt = self.doubt or (
            f"{rival.at}: JAGS reads this range as {spell(whole)}, and WinBUGS as {spell(rival)}."
        )
        return rival if self.as_winbugs else whole

    def _items(self) -> _Items:
        levels: list[_Items] = [[]]  # one more for each bracket that is open
        while True:
            while self.next.kind in ("sign", "!", "("):
                if self._accept("("):
                    levels.append([])
                else:
                    levels[-1].append(self._take())
            if self.next.kind == "number":
                levels[-1].append(float(self._take().text))
            else:
                word = self._expect("name", "an expression")
                levels[-1].append(self._call(word) if self._accept("(") else self._name(word))
            while self.next.kind not in ("infix", "sign"):
                if len(levels) == 1:
                    return levels[0]
                self._expect(")")
                inner = levels.pop()
                is_all = not levels[-1] and self.next.kind not in ("infix", "sign")
                levels[-1] += inner if is_all else [_expression(inner)]
            levels[-1].append(self._take())

    def _take(self) -> Token:
        taken, self.next = self.next, next(self._tokens)
        return taken

    def _accept(self, kind: str) -> bool:
        return self.next.kind == kind and bool(self._take())

    def _expect(self, kind: str, wanted: str | None = None) -> Token:
        if self.next.kind != kind:
            self._refuse(repr(kind) if wanted is None else wanted)
        return self._take()

    def _refuse(self, wanted: str) -> NoReturn:
        kind, word, at = self.next
        hint = f"Expected {wanted}." if wanted and re.search(r"\bmodel\b", self.text) else _LAYOUT
        shown = self.text.split("\n")[at.line - 1][max(at.column - 70, 0) : at.column + 30]
        shown = "".join(character if character.isprintable() else " " for character in shown)
        found, mark = END if kind == END else repr(word), "^".rjust(min(at.column, 70))
        raise at.error(f"syntax error: unexpected {found}. {hint}\n    {shown}\n    {mark}")


def _expression(items: _Items) -> Expression:
    return _grouped(items[::-1], 0)


def _grouped(items: list[Any], weakest: int) -> Expression:
    """Take one expression off a reversed list of operands and operators, by precedence climbing."""
    left: Expression | Token = items.pop()
    if isinstance(left, Token):
        operand = _grouped(items, _BINDING["!" if left.text == "!" else "sign"])
        left = Call(f"unary {left.text}", (operand,), left.at)
    previous = None
    while items and (level := _BINDING.get(items[-1].text, _BINDING["%"])) >= weakest:
        _, operator, at = items.pop()
        if level == previous and level in (_BINDING["<"], _BINDING[":"]):
            raise at.error(f"syntax error: unexpected '{operator}', which cannot be chained.")
        previous = level
        right = _grouped(items, level if level == _BINDING["^"] else level + 1)
        left = Call(operator, (left, right), at)
    return left
