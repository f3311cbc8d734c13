"""What the user wrote, where a front end built something safer. Only the display of a model reads it."""

from __future__ import annotations

import functools
import weakref

from tractable.expressions import Node

_plain: weakref.WeakKeyDictionary[Node, Node] = weakref.WeakKeyDictionary()


def standing_for(plain: Node, built: Node) -> Node:
    """Returns `built`."""
    if built is not plain and built.symbols:
        _plain[built] = plain
    return built


def shown_as(function: str, argument: Node, built: Node) -> Node:
    """Returns `built`, which is too long to read, and is shown as a call of a function."""
    return standing_for(_call(function).make((argument,), built.shape), built) if argument.symbols else built


@functools.cache
def _call(function: str) -> type[Node]:
    """A kind of node that is never run. The display goes by its name."""
    return type(function, (Node,), {})


def as_written(node: Node) -> Node:
    return _plain.get(node, node)
