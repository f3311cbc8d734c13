"""Text to trees, by recursive descent. The libraries for it load pandas, which outlasts most fits."""

from __future__ import annotations

import re
from typing import NamedTuple, NoReturn

from tractable import limits
from tractable.errors import InputError
from tractable.frontends.formula.tree import BRACKETS, DOT, Call, Name, Tree, is_call, spell, word

_TRUTHS = {"TRUE": True, "True": True, "FALSE": False, "False": False}
# A name takes in all that is not ASCII, because the vowel signs of many scripts are not letters.
_TOKENS = re.compile(
    r"""(?P<quoted>`[^`]+`) | (?P<text>"[^"]*"|'[^']*')
    | (?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)
    | (?P<name>[^\W\d]([\w.]|[^\x00-\x7f\s])*) | \|\| | && | %[^%\s]*% | \*\* | [<>=!]= | \S""",
    re.VERBOSE,
)
_SUM = ("+", "-")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LEVELS = [("|", "||"), ("&",), _COMPARISONS, _SUM, ("*", "/"), ("%in%", "%%", "%/%"), (":",)]
_HINTS = {
    "`": " A name needs a backtick at each end.",
    "&": " A condition goes inside I().",
    "&&": " For a condition in each row, write &.",
    "": " A term or a closing bracket is missing.",
}


class _Token(NamedTuple):
    kind: str
    """A group of the pattern; for a sign, its own text; empty at the end."""
    text: str
    start: int


def parse(text: str, what: str) -> list[Tree]:
    """The statements in the text, which semicolons separate. `what` names the text in messages."""
    limits.FORMULA_TEXT.check(len(text), what)
    if not text.strip():
        raise InputError(f"{what} is empty.")
    try:
        statements = _Parser(text, what).statements()
        if max(map(_depth, statements)) > limits.FORMULA_NESTING.most:
            raise RecursionError
    except RecursionError:
        raise InputError(f"{what} is nested more than {limits.FORMULA_NESTING.most} deep.") from None
    return statements


def _depth(tree: Tree) -> int:
    inner = [*tree.arguments, *(value for _, value in tree.options)] if isinstance(tree, Call) else []
    return 1 + max(map(_depth, inner), default=0)


class _Parser:
    def __init__(self, text: str, what: str) -> None:
        self.text, self.what = text, what
        found = [
            _Token(match.lastgroup or match[0], match[0], match.start()) for match in _TOKENS.finditer(text)
        ]
        self.pending = [_Token("", "", len(text)), *reversed(found)]

    def statements(self) -> list[Tree]:
        statements = [self._expression()]
        while self._accept(";") and self.pending[-1].kind:
            statements.append(self._expression())
        self._expect("")
        return statements

    def _expression(self) -> Tree:
        left = self._operation(0)
        if operator := self._accept("~", *["="] * isinstance(left, Name)):
            return Call(operator, (left, self._operation(_LEVELS.index(_SUM) if operator == "~" else 1)))
        return left

    def _operation(self, level: int) -> Tree:
        if level == len(_LEVELS):
            return self._power()
        if _LEVELS[level] is _COMPARISONS and self._accept("!"):
            return Call("!", (self._operation(level),))
        left, later = self._operation(level + 1), list[Tree]()
        while operator := self._accept(*_LEVELS[level]):
            right = self._operation(level + 1)
            if operator in _SUM:
                later.append(right if operator == "+" else Call("-", (right,)))
            else:
                left = Call(operator, (left, right))
        return Call("+", (left, *later)) if later else left

    def _power(self) -> Tree:
        """As in R and Python, -x^2 is -(x^2), and powers group from the right."""
        if sign := self._accept(*_SUM):
            return Call(sign, (self._power(),))
        base = self._operand()
        return Call("^", (base, self._power())) if self._accept("^", "**") else base

    def _operand(self) -> Tree:
        if name := self._accept("name"):
            return self._call(name) if self._accept("(") else _TRUTHS.get(name, Name(name))
        if self._accept("."):
            return DOT
        if quoted := self._accept("quoted"):
            return Name(quoted[1:-1].strip())
        if number := self._accept("number"):
            return float(number)
        if text := self._accept("text"):
            return text[1:-1]
        opening = self._accept("(", "{") or self._refuse()
        inner = self._expression()
        self._expect(")" if opening == "(" else "}")
        return Call(BRACKETS if opening == "(" else "I", (inner,))

    def _call(self, function: str) -> Call:
        given = [] if self.pending[-1].kind == ")" else [self._expression()]
        while self._accept(","):
            given.append(self._expression())
        self._expect(")")
        if function == "C" and len(given) > 1 and isinstance(contrasts := given[1], Name):
            given[1] = word(contrasts.text)
        options = [argument.arguments for argument in given if is_call(argument, "=")]
        unnamed = tuple(argument for argument in given if not is_call(argument, "="))
        return Call(function, unnamed, tuple((spell(name), value) for name, value in options))

    def _accept(self, *kinds: str) -> str:
        """The text of the next token, if it is of one of these kinds."""
        return self.pending.pop().text if self.pending[-1].kind in kinds else ""

    def _expect(self, kind: str) -> None:
        if self.pending[-1].kind != kind:
            self._refuse()
        self.pending.pop()

    def _refuse(self) -> NoReturn:
        raise _syntax_error(self.what, self.text, self.pending[-1].start, self.pending[-1].text)


def _syntax_error(what: str, text: str, place: int, found: str) -> InputError:
    line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
    shown = text.split("\n")[line - 1][max(column - 70, 0) : column + 30].replace("\t", " ")
    is_word = found[:1].isalnum() and text[:place].rstrip()[-1:].isalnum()
    hint = " Put a name that has spaces or signs between backticks." * is_word or _HINTS.get(found, "")
    return InputError(
        f"{what}, line {line}, column {column}: unexpected {repr(found) if found else 'end'}.{hint}\n"
        f"    {shown}\n    {'^':>{min(column, 70)}}"
    )
