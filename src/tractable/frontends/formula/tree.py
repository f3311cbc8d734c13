"""A formula or a prior as a tree of plain values. Nothing in it can be run."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias, TypeGuard


class Name(NamedTuple):
    text: str


class Call(NamedTuple):
    """A function or an operator. `a - b + c` is one `+` of three arguments, the second under a `-`."""

    function: str
    arguments: tuple[Tree, ...]
    options: tuple[tuple[str, Tree], ...] = ()


Tree: TypeAlias = Name | Call | float | str
BRACKETS = "("
WORD = "`"
DOT = Name(".")


def word(text: str) -> Call:
    """It is spelt as a name, but reads no column: `pi`, or the `sum` of `C(x, sum)`."""
    return Call(WORD, (text,))


def is_call(tree: Tree, *functions: str) -> TypeGuard[Call]:
    return isinstance(tree, Call) and tree.function in functions


def summands(tree: Tree) -> tuple[Tree, ...]:
    return tree.arguments if is_call(tree, "+") else (tree,)


def columns(*trees: Tree) -> list[str]:
    """The names that the trees read from the data."""
    found: list[str] = []
    for tree in trees:
        if isinstance(tree, Name):
            found.append(tree.text)
        elif isinstance(tree, Call):
            found += columns(*tree.arguments, *(value for _, value in tree.options))
    return list(dict.fromkeys(found))


def spell(tree: Tree) -> str:
    """One spelling for all ways to space the text, without backticks. It names coefficients."""
    if isinstance(tree, Name):
        return tree.text
    if not isinstance(tree, Call):
        return repr(tree) if isinstance(tree, str | bool) else f"{tree:.15g}"
    if tree.function == WORD:
        return str(tree.arguments[0])
    function, parts = tree.function, [spell(argument) for argument in tree.arguments]
    if function == BRACKETS or function[0].isidentifier():
        parts += [f"{name}={spell(value)}" for name, value in tree.options]
        return f"{function.strip(BRACKETS)}({', '.join(parts)})"
    if len(parts) == 1:
        return function + parts[0]
    if function == "+":
        signed = (f"- {part[1:]}" if part.startswith("-") else f"+ {part}" for part in parts[1:])
        return " ".join([parts[0], *signed])
    return (function if function in "^:" else f" {function} ").join(parts)
