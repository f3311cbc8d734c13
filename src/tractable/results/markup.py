"""Tables in Markdown and LaTeX, in which users' text stays text. The first row is the header."""

from __future__ import annotations

import re

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_MARKDOWN_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "\\`*_[]{}|"}
    # Not every dialect takes a backslash before these.
    | {character: f"&#{ord(character)};" for character in "&<>$~^@"}
)
_SIGN = re.compile(r"P\([<>][01]\)")  # a heading that no dialect takes for markup


def latex_text(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)


def markdown_table(rows: list[list[str]]) -> str:
    header, *body = (
        [cell if _SIGN.fullmatch(cell) else cell.translate(_MARKDOWN_ESCAPES) for cell in row] for row in rows
    )
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])


def latex_table(rows: list[list[str]]) -> str:
    def line(label: str, *cells: str) -> str:
        # The braces keep a leading [ or * from being read as part of the line break before it.
        signed = (re.sub(r"^-(?=\d)", "$-$", latex_text(cell)) for cell in cells)
        return " & ".join([f"{{{latex_text(label)}}}", *signed]) + r" \\"

    header, *body = (line(*row) for row in rows)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])
