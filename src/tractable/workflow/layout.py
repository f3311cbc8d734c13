"""A crosscheck for people, in a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tractable.graph import listing
from tractable.results import tables
from tractable.workflow import display

if TYPE_CHECKING:
    from tractable.workflow.crosscheck import Crosscheck, Run

MOST_ELEMENTS = 6


def _verdict(run: Run) -> str:
    if run.gap is None:
        return "reference" if run.is_exact else "approximate"
    word = ("agrees" if run.gap.agrees else "DISAGREES") if run.is_exact else "approximate"
    return f"{word}, {run.gap.errors:.1f}"


def _conclusion(check: Crosscheck) -> str:
    exact = [name for name, run in check.runs.items() if run.is_exact]
    if len(exact) < 2:
        return "Fewer than two exact methods gave an answer, so nothing is confirmed."
    if check.agree:
        return f"All {len(exact)} exact answers agree within their errors."
    return f"Not all answers agree: {exact[0]} differs from {listing(check.disagreeing)}."


def _blocks(check: Crosscheck, most_elements: float) -> Iterator[display.Block]:
    """Paragraphs and tables."""
    yield _conclusion(check)
    yield [
        ["method", "seconds", "ess", "efficiency", "largest gap, in errors"],
        *(
            [name, f"{run.seconds:.3f}", f"{run.ess:.0f}", f"{run.efficiency:.1%}", _verdict(run)]
            for name, run in check.runs.items()
        ),
    ]
    for name, run in check.runs.items():
        if run.gap and not run.gap.agrees:
            errors, limit, where = run.gap
            yield f"{name} is off by {errors:.1f} errors in {where} (limit {limit:.1f})."
    summaries, crude = {name: run.post.table() for name, run in check.runs.items()}, check.crude
    reference = next(iter(summaries.values()))
    columns = ["mean", "sd", "q50", "mcse"]
    shown = reference.elements[: int(min(most_elements, len(reference.elements)))]
    for row, element in enumerate(shown):
        rows = [[element, *columns]]
        for name, table in summaries.items():
            cells = dict(zip(table.columns, tables.cells(table, row)[1:]))
            rows.append([name, *(cells[column] for column in columns)])
        if element in crude:
            rows.append(["crude", f"{crude[element][0]:.4g}", "", "", ""])
        yield rows
    if hidden := reference.elements[len(shown) :]:
        yield f"Compared, but not shown: {listing(hidden, 4)}."
    for how in dict.fromkeys(crude[element][1] for element in shown if element in crude):
        yield f"Crude {listing([e for e in shown if e in crude and crude[e][1] == how], 3)}: by {how}."
    yield from filter(None, [reference.note])
    for name, reason in check.refusals.items():
        yield f"No answer from {name}: {reason}"


def as_text(check: Crosscheck, most_elements: float = MOST_ELEMENTS) -> str:
    return display.as_text(_blocks(check, most_elements))


def as_html(check: Crosscheck) -> str:
    return display.as_html(_blocks(check, MOST_ELEMENTS))
