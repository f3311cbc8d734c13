"""What several commands write: notes, JSON and files."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tractable.errors import InputError, UnreliableError
from tractable.frontends.formula import FormulaModel
from tractable.graph import Model
from tractable.progress import say
from tractable.results import destination, tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FailureWithOutput(Exception):
    """The command prints its `output` all the same."""

    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


class DoubtfulError(FailureWithOutput, UnreliableError):
    pass


class UnwrittenError(FailureWithOutput, InputError):
    pass


def after_writing(output: str, *files: tuple[str | None, Callable[[str], object]]) -> str:
    """Write each file that has a path. One that fails costs neither the others nor the output."""
    failures = []
    for path, write in files:
        try:
            if path is not None:
                write(path)
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise UnwrittenError("\n  ".join(failures), output)
    return output


def data_notes(*models: Model) -> list[str]:
    """What was made of the data, such as rows that were left out."""
    return list(dict.fromkeys(note for model in models for note in model.notes.get("Data", ())))


def family_json(model: object) -> dict[str, str]:
    return {"family": model.family, "link": model.link} if isinstance(model, FormulaModel) else {}


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(tables.printable(note))


def finite_or_none(value: float) -> float | None:
    """JSON has no NaN."""
    return value if math.isfinite(value) else None


def summary_json(table: tables.Table) -> dict[str, dict[str, float | None]]:
    rows = zip(*(column.tolist() for column in table.columns.values()))
    return {
        name: dict(zip(table.columns, map(finite_or_none, row))) for name, row in zip(table.elements, rows)
    }


def as_markup(table: tables.Table, options: argparse.Namespace) -> str:
    print_notes(filter(None, [table.note]))
    return (table.to_latex if options.markup == "latex" else table.to_markdown)(digits=options.digits)


def rows_json(rows: Mapping[str, Mapping[str, float]]) -> dict[str, dict[str, float | None]]:
    return {name: {key: finite_or_none(value) for key, value in row.items()} for name, row in rows.items()}


def check_table_path(path: str, *inputs: str | None, kind: destination.Kind) -> None:
    if not path.lower().endswith(".csv"):
        raise InputError(f"--out is '{path}', but the table is CSV, so it must end in .csv.")
    destination.check_writable(path, *inputs, kind=kind)


def check_picture_path(path: str, *inputs: str | None) -> None:
    if (kind := destination.PLOTS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"--plot is '{path}', but must end in .png, .svg or .pdf.")
    destination.check_writable(path, *inputs, kind=kind)


def write_picture(figure: Figure, path: str) -> None:
    from tractable.plots.canvas import encoded

    suffix = Path(path).suffix.lower()
    destination.write(path, encoded(figure, suffix[1:]), destination.PLOTS[suffix])
