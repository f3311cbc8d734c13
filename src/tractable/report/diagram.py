"""A plate diagram, laid out by Graphviz.

It is handed over as DOT text: built through pygraphviz's own methods, the same graph can crash the process.
"""

from __future__ import annotations

import contextlib
import html
import itertools
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pygraphviz

from tractable.errors import InputError
from tractable.report.notation import Notation, Statement
from tractable.results.tables import printable


class _Look(NamedTuple):
    key: str
    style: str


_LOOKS = {
    "observed": _Look("shaded: observed", 'fillcolor="#c3d3e0"'),
    "latent": _Look("open: latent", ""),
    "integrated": _Look(
        "dashed: integrated out", 'style="filled,dashed" fillcolor="#fdf0e5" color="#D55E00"'
    ),
    "derived": _Look("box: derived", "shape=box height=0.3"),
    "factor": _Look("shaded box: factor", 'shape=box height=0.3 fillcolor="#c3d3e0"'),
    "input": _Look("bare: fixed input", 'shape=plaintext fontcolor="#5d6b79" height=0.2 margin=0.03'),
}
_DEFAULTS = """
graph [bgcolor=transparent ranksep=0.35 nodesep=0.25 fontname=Helvetica fontsize=10 fontcolor="#5d6b79"]
node [style=filled fillcolor=white color="#33404d" fontname=Helvetica fontsize=12 fontcolor="#1f2a35"
      height=0.42 width=0.5 margin="0.07,0.04"]
edge [color="#66727f" arrowsize=0.65]
"""
_MOST_INPUTS, _MOST_NODES = 8, 150


@dataclass
class _Plate:
    label: str
    nodes: list[str] = field(default_factory=list)
    inner: dict[str, _Plate] = field(default_factory=dict)

    def contents(self, numbers: Iterator[int]) -> Iterator[str]:
        yield from self.nodes
        for plate in self.inner.values():
            yield f"subgraph cluster{next(numbers)} {{"
            yield f'label={_quoted(plate.label)} labelloc=b labeljust=r style=rounded color="#9aa7b3"'
            yield from plate.contents(numbers)
            yield "}"


def draw(notation: Notation, integrated: Collection[str] = ()) -> str:
    """An `<svg>` element, in which each node has its role as a class."""
    lines: dict[str, list[Statement]] = {}
    integrated = notation.shown_names(integrated)
    for statement in notation.statements:
        lines.setdefault(statement.name, []).append(statement)
    parents = {name: [p for s in own for p in s.mentions.values()] for name, own in lines.items()}
    used = {parent for own in parents.values() for parent in own}
    roles = {
        name: _role(own, name in integrated)
        for name, own in lines.items()
        if name in used or name not in notation.precisions
    }
    edges = [(p, name) for name in roles if name in notation.random for p in dict.fromkeys(parents[name])]
    inputs = [parent for parent, _ in edges if parent not in notation.random]
    roles = {name: role for name, role in roles.items() if name in notation.random}
    roles |= dict.fromkeys(inputs if len(set(inputs)) <= _MOST_INPUTS else (), "input")
    note = []
    if len(roles) > _MOST_NODES:  # Graphviz would take minutes, and no one could read the result
        roles, note = (
            dict(itertools.islice(roles.items(), _MOST_NODES)),
            [f"{_MOST_NODES} of {len(roles):,} variables"],
        )
    ids = {name: f"n{number}" for number, name in enumerate(roles)}
    outermost = _Plate("")
    for name, role in roles.items():
        plate, own = outermost, [] if role == "input" else lines[name]
        for counter, its in max((statement.ranges for statement in own), key=len, default={}).items():
            label = f"{counter.text}: {its.naming.shape[its.axis]:,}"
            plate = plate.inner.setdefault(label, _Plate(label))
        plate.nodes.append(f"{ids[name]} [label={_quoted(name)} class={role} {_LOOKS[role].style}]")
    arrows = [f"{ids[parent]} -> {ids[name]}" for parent, name in edges if parent in ids and name in ids]
    key = [look.key for role, look in _LOOKS.items() if role in roles.values()] + note
    caption = "".join("\\n" + "    ".join(key[start : start + 3]) for start in range(0, len(key), 3))
    # Graphviz frees memory that it never set, and so may crash, if a label's first line is empty.
    body = [_DEFAULTS, *outermost.contents(itertools.count()), *arrows, f'label=" {caption}"']
    try:
        graph = pygraphviz.AGraph(string="\n".join(["digraph model {", *body, "}"]))
    except OSError as error:
        raise InputError(f"Graphviz needs a temporary file, which cannot be written: {error}.") from None
    with _quietly():
        svg: str = graph.draw(format="svg", prog="dot").decode()
    return svg[svg.index("<svg") :]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The wheel's copy of Fontconfig complains, from C, about the settings of any newer system."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # there may be no stderr
            stack.callback(os.close, saved := os.dup(2))
            stack.callback(os.dup2, saved, 2)
            os.dup2(stack.enter_context(open(os.devnull, "w")).fileno(), 2)
        yield


def _role(own: list[Statement], is_integrated: bool) -> str:
    roles = [statement.role for statement in own]
    return "observed" if "observed" in roles else "integrated" if is_integrated else roles[0]


def _quoted(text: str) -> str:
    """Graphviz reads entities and backslashes in a label."""
    return '"' + html.escape(printable(text).replace("\\", "\\\\").replace("\n", " ")) + '"'
