"""`tractable predict`."""

from __future__ import annotations

import argparse
import contextlib
import json
import math
from typing import TYPE_CHECKING, Any

from tractable.cli.arguments import add_command, add_reading, add_saved_fit, read_data, read_fit
from tractable.cli.output import check_table_path, print_notes, summary_json
from tractable.data import Dataset
from tractable.errors import InputError
from tractable.results import tables
from tractable.results.destination import PREDICTIONS

if TYPE_CHECKING:
    from tractable.results.prediction import Prediction

_EXAMPLES = """examples:
  tractable fit "y ~ x + (1 | state)" survey.csv --out fit.nc
  tractable predict fit.nc new.csv --out predictions.csv
  tractable predict fit.nc census.csv --kind mean --weights people --by state
  tractable predict series.nc --steps 12 --model models.py:level
"""


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "predict",
        run,
        help="predict from a saved fit",
        description="Predict new rows from a saved fit, and print or write a table.",
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add_saved_fit(parser)
    add("data", metavar="DATA", nargs="?", help="the new rows; without them, the rows that were fitted")
    add("--kind", choices=["observation", "mean"], default="observation", help="default observation")
    add("--steps", type=int, help="forecast this many times ahead")
    add("--weights", metavar="COLUMN", help="average the rows with these weights")
    add("--by", action="append", metavar="COLUMN", help="average within these groups; may be repeated")
    add("--category", help="count a value as 1 if it is this; with --kind mean, its probability")
    add(
        "--groups",
        choices=["fitted", "population", "typical"],
        default="fitted",
        help="each row's own group (the default), new groups, or one whose effects are at their centre",
    )
    add("--var", action="append", metavar="NAME", help="predict this variable; may be repeated")
    add("--seed", type=int, help="in place of the fit's seed")
    add("--out", metavar="TABLE.csv", help="write the table, beside the columns that describe each row")
    add("--json", action="store_true", help="print JSON, not a table")
    add_reading(parser)


def run(options: argparse.Namespace) -> str:
    from tractable.results.export import write_csv

    if options.out is not None:
        check_table_path(options.out, options.fit, options.data, kind=PREDICTIONS)
    post = read_fit(options)
    new = None if options.data is None else read_data(options)
    settings = {
        name: getattr(options, name) for name in ("steps", "weights", "by", "category", "groups", "seed")
    }
    prediction = post.predict(new, options.kind, names=options.var, **settings)
    print_notes(prediction.notes)
    table = prediction.table(options.prob)
    if options.out is not None:
        is_by_row = new is not None and options.weights is None and options.by is None
        described = _row_columns(prediction, new if is_by_row else None, len(table.elements))
        numbers = [(name, column.tolist()) for name, column in table.columns.items()]
        write_csv(options.out, [("element", table.elements), *described, *numbers], PREDICTIONS)
    if options.json:
        groups = {name: labels.tolist() for name, labels in prediction.new_groups.items()}
        answer = {"kind": options.kind, "new_groups": groups, "summary": summary_json(table)}
        return json.dumps(answer | {"notes": prediction.notes})
    title = "expected values" if options.kind == "mean" else "predicted observations"
    title += "" if options.category is None else f" of whether the value is {options.category}"
    return tables.as_text(table, title, math.inf if options.out is None else tables.MOST_ROWS)


def _row_columns(prediction: Prediction, new: Dataset | None, length: int) -> list[tuple[str, list[Any]]]:
    """The groups or new rows that the table's rows stand for, if every variable has a value for each."""
    columns = dict(prediction.by)
    if new is not None and all(naming.labels is None for naming in prediction.namings.values()):
        for name in new:
            with contextlib.suppress(InputError):  # such as dates, which no model reads
                columns[name] = new[name].plain(as_labels=True)
    shapes = {draws.shape[1:] for draws in prediction.values()}
    fitting = {name: x.tolist() for name, x in columns.items() if x.ndim == 1 and shapes == {x.shape}}
    return [(name, values * (length // len(values))) for name, values in fitting.items()]
