"""Paragraphs and tables, for a terminal or a notebook."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterable

from tractable.results import tables

Block = str | list[list[str]]
"""A paragraph, or a table whose first row is its header."""


def as_text(blocks: Iterable[Block], width: int = 110) -> str:
    text, previous = "", None
    for block in blocks:
        if isinstance(block, str):
            lines = [textwrap.fill(block, width, subsequent_indent="    ")]
        else:
            lines = tables.aligned(
                [[" ".join(tables.printable(c).split("\n")) for c in row] for row in block]
            )
        text += ("\n" if isinstance(block, str) and isinstance(previous, str) else "\n\n") + "\n".join(lines)
        previous = block
    return tables.printable(text.lstrip())


def as_html(blocks: Iterable[Block]) -> str:
    return tables.html_block(
        f"<p>{html.escape(block)}</p>" if isinstance(block, str) else tables.html_table(block)
        for block in blocks
    )


class Displayed:
    """A result that shows itself."""

    def blocks(self) -> Iterable[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
