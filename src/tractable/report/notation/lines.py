"""The lines of a model's hierarchical form, as text and as LaTeX."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tractable.report.notation.typeset import Math, sign

DRAWN, EQUALS, IN = sign("~", r"\sim", "∼"), sign("="), sign("in", r"\in", "∈")


class Line(NamedTuple):
    subject: Math
    relation: Math
    right: Math
    scope: Math
    """The range of its counters, and any remark."""


def as_text(lines: Sequence[Line]) -> list[str]:
    from rich.cells import cell_len

    def padded(texts: list[str], widest: int) -> list[str]:
        width = max((cell_len(text) for text in texts if cell_len(text) <= widest), default=0)
        return [text + " " * (width - cell_len(text)) for text in texts]

    subjects = padded([line.subject.text for line in lines], 30)
    texts = [f"{subject} {line.relation.text} {line.right.text}" for subject, line in zip(subjects, lines)]
    return [f"{text}   {line.scope.text}".rstrip() for text, line in zip(padded(texts, 80), lines)]


def as_latex(lines: Sequence[Line]) -> str:
    return display(f"{x.subject.latex} &{x.relation.latex} {x.right.latex} && {x.scope.latex}" for x in lines)


def display(rows: Iterable[str]) -> str:
    """It needs amsmath."""
    body = " \\\\\n".join("  " + row.removesuffix(" && ") for row in rows)
    return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"
