"""Text to trees, by the scanner and parser of `formulae`, with R's spellings added.

The rest of that library evaluates text as Python, so it is never called. Importing it loads pandas, so
this module is imported only when a formula is read.
"""

from __future__ import annotations

import re
from typing import Any

from formulae import expr
from formulae.parser import ParseError, Parser
from formulae.scanner import ScanError, Scanner

from tractable import limits
from tractable.errors import InputError
from tractable.frontends.formula.tree import BRACKETS, Call, Name, Tree

_TRUTHS = {"TRUE": True, "True": True, "FALSE": False, "False": False}
# A name takes in all that is not ASCII, because the vowel signs of many scripts are not letters.
_TOKENS = re.compile(
    r"""(?P<SPACE>\s+) | (?P<PIPE>\|\|) | (?P<STAR_STAR>\^) | (?P<SEMICOLON>;) | (?P<BQNAME>`[^`]+`)
    | (?P<STRING>"[^"]*"|'[^']*') | (?P<NUMBER>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)
    | (?P<IDENTIFIER>[^\W\d]([\w.]|[^\x00-\x7f\s])*)""",
    re.VERBOSE,
)
_HINTS = {
    "`": " A name needs a backtick at each end.",
    ".": " Write out the predictors.",
    "%": " For nesting, write a/b.",
    "": " A term or a closing bracket is missing.",
}


class _Scanner(Scanner):  # type: ignore[misc]
    def scan_token(self) -> None:
        if found := _TOKENS.match(self.code, self.start):
            self.current = found.end()
            if (kind := str(found.lastgroup)) != "SPACE":
                self.add_token(kind, float(found[0]) if kind == "NUMBER" else found[0])
        elif self.peek() in "`[]." or self.peek().isalnum():
            raise ScanError
        else:
            super().scan_token()

    def add_token(self, kind: str, literal: object = None) -> None:
        super().add_token(kind, literal)
        self.tokens[-1].start = self.start


class _Parser(Parser):  # type: ignore[misc]
    def multiple_interaction(self) -> Any:
        """As in R and Python, -x^2 is -(x^2), and powers group from the right."""
        if self.match(["PLUS", "MINUS"]):
            return expr.Unary(self.previous(), self.multiple_interaction())
        base = self.call()
        if self.match("STAR_STAR"):
            return expr.Binary(base, self.previous(), self.multiple_interaction())
        return base

    def finishcall(self, callee: Any) -> Any:
        if not isinstance(callee, expr.Variable):
            self.current -= 1
            raise ParseError
        return super().finishcall(callee)


def parse(text: str, what: str) -> list[Tree]:
    """The statements in the text, which semicolons separate. `what` names the text in messages."""
    limits.FORMULA_TEXT.check(len(text), what)
    if not text.strip():
        raise InputError(f"{what} is empty.")
    statements: list[Tree] = []
    scanner = _Scanner(text)
    parser = _Parser(scanner.tokens)
    try:
        while not scanner.at_end():  # `scan` would refuse a second formula
            scanner.start = scanner.current
            scanner.scan_token()
        scanner.start = scanner.current
        scanner.add_token("EOF")
        while not parser.at_end():
            statements.append(_tree(parser.parse(), limits.FORMULA_NESTING.most))
            if not parser.at_end() and not parser.match("SEMICOLON"):
                raise ParseError
    except ScanError:
        raise _syntax_error(what, text, scanner.start, text[scanner.start]) from None
    except ParseError:
        raise _syntax_error(what, text, parser.peek().start, parser.peek().lexeme) from None
    except RecursionError:
        raise InputError(f"{what} is nested more than {limits.FORMULA_NESTING.most} deep.") from None
    return statements


def _tree(node: Any, depth: int) -> Tree:
    if not depth:
        raise RecursionError

    def call(function: str, *arguments: Any) -> Call:
        return Call(function, tuple(_tree(argument, depth - 1) for argument in arguments))

    if isinstance(node, expr.Variable):
        return _TRUTHS.get(node.name.lexeme, Name(node.name.lexeme))
    if isinstance(node, expr.QuotedName):
        return Name(node.expression.lexeme[1:-1].strip())
    if isinstance(node, expr.Literal):
        return node.value[1:-1] if isinstance(node.value, str) else float(node.value)
    if isinstance(node, expr.Grouping):
        return call(BRACKETS, node.expression)
    if isinstance(node, expr.Unary):
        return call(node.operator.lexeme, node.right)
    if isinstance(node, expr.Assign):
        return call("=", node.name, node.value)
    if isinstance(node, expr.Call):
        named = [argument for argument in node.args if isinstance(argument, expr.Assign)]
        unnamed = [argument for argument in node.args if not isinstance(argument, expr.Assign)]
        options = tuple((option.name.name.lexeme, _tree(option.value, depth - 1)) for option in named)
        return call(node.callee.name.lexeme, *unnamed)._replace(options=options)
    later = []
    while isinstance(node, expr.Binary) and node.operator.kind in ("PLUS", "MINUS"):
        later.append(expr.Unary(node.operator, node.right) if node.operator.kind == "MINUS" else node.right)
        node = node.left
    if later:
        return call("+", node, *later[::-1])
    return call(node.operator.lexeme.replace("**", "^"), node.left, node.right)


def _syntax_error(what: str, text: str, place: int, found: str) -> InputError:
    line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
    shown = text.split("\n")[line - 1][max(column - 70, 0) : column + 30].replace("\t", " ")
    is_word = found[:1].isalnum() and text[:place].rstrip()[-1:].isalnum()
    hint = " Put a name that has spaces or signs between backticks." * is_word or _HINTS.get(found, "")
    return InputError(
        f"{what}, line {line}, column {column}: unexpected {repr(found) if found else 'end'}.{hint}\n"
        f"    {shown}\n    {'^':>{min(column, 70)}}"
    )
