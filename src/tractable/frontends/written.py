"""What the user wrote, where a front end built something safer. Only the display of a model reads it."""

from __future__ import annotations

import weakref

from tractable.expressions import Node

_plain: weakref.WeakKeyDictionary[Node, Node] = weakref.WeakKeyDictionary()


def standing_for(plain: Node, built: Node) -> Node:
    """Returns `built`."""
    if built is not plain and built.symbols:
        _plain[built] = plain
    return built


def as_written(node: Node) -> Node:
    return _plain.get(node, node)
