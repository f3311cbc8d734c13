"""A summary for people, with only the digits that the Monte Carlo error supports."""

from __future__ import annotations

import html
import itertools
import math
import numbers
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tractable.arguments import as_list
from tractable.errors import InputError
from tractable.expressions import Array
from tractable.graph import listing
from tractable.results import markup
from tractable.results.estimates import Estimates, quantiles

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 60
_FEW, _CROWDED = 10, 25
_DIAGNOSTICS, MOST_DIGITS = ("mcse", "ess", "rhat"), 15


class Table(NamedTuple):
    elements: list[str]
    columns: dict[str, Array]
    heavy: Array
    """Where the tails show no finite variance."""
    heading: str = ""
    """Of the column of labels."""

    def take(self, rows: list[int]) -> Table:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Table([self.elements[row] for row in rows], columns, self.heavy[rows], self.heading)

    @property
    def note(self) -> str:
        names = [self.elements[row] for row in np.flatnonzero(self.heavy)]
        return (
            f"The tails of {listing(names)} show no finite variance: rely on the quantiles." if names else ""
        )

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.columns, index=self.elements)

    def to_markdown(self, columns: Sequence[str] | None = None, digits: int | None = None) -> str:
        """By default the estimates without their diagnostics, to the digits that their errors support."""
        return markup.markdown_table(_exported(self, columns, digits))

    def to_latex(self, columns: Sequence[str] | None = None, digits: int | None = None) -> str:
        """As `to_markdown`, but a `tabular` that needs the package booktabs."""
        return markup.latex_table(_exported(self, columns, digits))

    def __repr__(self) -> str:
        return as_text(self, "", math.inf).lstrip("\n")

    def _repr_html_(self) -> str:
        return as_html(self, "")


def quantile_levels(prob: float) -> dict[str, float]:
    """The median and the ends of a central interval, by the names of their columns."""
    if not (isinstance(prob, numbers.Real) and 0 < prob < 1):
        raise InputError(f"prob is {prob!r}, but must be between 0 and 1, such as 0.95.")
    return {f"q{round(100 * level, 8):g}": level for level in ((1 - prob) / 2, 0.5, (1 + prob) / 2)}


def interval_and_median(draws: Array, prob: float) -> Array:
    return quantiles(draws, np.array([*quantile_levels(prob).values()]))


def summarise(elements: list[str], points: Array, found: Estimates, prob: float, has_chains: bool) -> Table:
    """`points` are each element's `interval_and_median`."""
    columns = {"mean": found.mean, "sd": found.sd}
    columns |= zip(quantile_levels(prob), points, strict=True)
    columns |= {"mcse": np.where(found.heavy, np.nan, found.mcse), "ess": found.ess}
    return Table(elements, columns | ({"rhat": found.rhat} if has_chains else {}), found.heavy)


def printable(text: str) -> str:
    """Labels come from users' files, and must not steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def rounded(value: float, error: float) -> str:
    """Down to the first digit of the error."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return "-" if math.isnan(value) else f"{value:.10g}"
    place = math.floor(math.log10(error))
    if -7 <= place <= 5:
        return f"{round(value, -place) + 0.0:.{max(-place, 0)}f}"
    return f"{value:.{max(math.floor(math.log10(max(abs(value), error))) - place, 0)}e}"


def cells(table: Table, row: int) -> list[str]:
    values = {name: float(column[row]) for name, column in table.columns.items()}
    low, middle, high = (value for name, value in values.items() if name.startswith("q"))
    spread = min(middle - low, high - middle) / 2 if table.heavy[row] else values["sd"]
    if (
        spread > 10 * (high - low) > 0
    ):  # the sd comes from a far tail, and would round the quantiles too coarsely
        spread = high - low
    noise = spread / math.sqrt(max(values["ess"], 1))
    texts = {name: rounded(value, noise) for name, value in values.items()}
    texts["ess"] = f"{values['ess']:.0f}"
    if table.heavy[row]:
        texts |= dict.fromkeys(("mean", "sd", "mcse"), "-")
    else:
        texts["mean"] = rounded(values["mean"], max(values["mcse"], noise / 10))
        texts["mcse"] = (
            "0" if values["mcse"] <= 1e-6 * spread else rounded(values["mcse"], values["mcse"] / 10)
        )
    texts |= {name: f"{value:.3f}" for name, value in values.items() if name.startswith("P(")}
    if "rhat" in values:
        texts["rhat"] = rounded(values["rhat"], 0.001)
    return [printable(table.elements[row]).replace("\n", " "), *texts.values()]


def rows(table: Table, most_rows: float, may_crowd: bool = True) -> list[list[str]]:
    """Long arrays are cut to their first elements, and sooner if they would bury a few single rows."""
    variables = (element.partition("[")[0] for element in table.elements)
    sizes = [len(list(run)) for _, run in itertools.groupby(variables)]
    is_crowded = may_crowd and math.isfinite(most_rows) and sum(sizes) > _CROWDED and min(sizes) <= _FEW
    lines = [[table.heading, *table.columns]]
    for start, size in zip(itertools.accumulate(sizes, initial=0), sizes):
        shown = 3 if size > _FEW and (is_crowded or len(table.elements) > most_rows) else size
        lines += [cells(table, row) for row in range(start, start + shown)]
        if shown < size:
            lines.append([f"... {size - shown:,} more", *[""] * len(table.columns)])
    return lines


def _exported(table: Table, columns: Sequence[str] | None, digits: int | None) -> list[list[str]]:
    wanted = (
        [name for name in table.columns if name not in _DIAGNOSTICS] if columns is None else as_list(columns)
    )
    for name in (name for name in wanted if name not in table.columns):
        raise InputError(f"The table has no column '{name}'. It has {', '.join(table.columns)}.")
    if digits is not None and not (isinstance(digits, numbers.Integral) and 0 <= digits <= MOST_DIGITS):
        raise InputError(f"digits is {digits!r}, but must be a whole number from 0 to {MOST_DIGITS}.")
    lines = [[table.heading, *wanted]]
    for row in range(len(table.elements)):
        label, *shown = cells(table, row)
        texts = dict(zip(table.columns, shown))
        for name in wanted:
            if digits is not None and name not in _DIAGNOSTICS and texts[name] != "-":
                texts[name] = f"{table.columns[name][row]:z.{digits}f}"
        lines.append([label, *(texts[name] for name in wanted)])
    return lines


def aligned(rows: list[list[str]]) -> list[str]:
    from rich.cells import cell_len

    first, *widths = (max(map(cell_len, column)) for column in zip(*rows))
    return [
        "  ".join([row[0] + " " * (first - cell_len(row[0])), *map(str.rjust, row[1:], widths)]).rstrip()
        for row in rows
    ]


def as_text(table: Table, title: str, most_rows: float = MOST_ROWS, notes: Sequence[str] = ()) -> str:
    lines, below = aligned(rows(table, most_rows)), "\n".join(filter(None, [table.note, *notes]))
    return "\n".join([printable(title), "", *lines, *["", printable(below)] * bool(below)])


def html_table(lines: list[list[str]]) -> str:
    header, *rows = ([html.escape(cell) for cell in row] for row in lines)
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(
        f"<tr><th>{row[0]}</th>{''.join(f'<td>{cell}</td>' for cell in row[1:])}</tr>" for row in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def html_block(parts: Iterable[str]) -> str:
    # The classes keep MathJax from reading dollar signs in labels.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def as_html(table: Table, title: str, notes: Sequence[str] = ()) -> str:
    body = html_table(rows(table, MOST_ROWS))
    below = (f"<p>{html.escape(note)}</p>" for note in (table.note, *notes))
    return html_block([f"<p>{html.escape(title)}</p>", body, *below])
