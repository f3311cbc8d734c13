"""`tractable explore`."""

from __future__ import annotations

import argparse
import json
from typing import Any

from tractable.cli.arguments import add_command, add_reading, read_data
from tractable.cli.output import check_picture_path, finite_or_none, write_picture

_EXAMPLES = """examples:
  tractable explore radon.csv
  tractable explore radon.csv --response log_radon --plot radon.png
"""


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "explore",
        run,
        help="show how each column of the data is read",
        description="List each column's type, range, missing values and group sizes, and plot the columns.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("data", metavar="DATA", help="a CSV, JSON, Excel, Parquet or R dump file")
    parser.add_argument("--response", metavar="NAME", help="the column to plot against the others")
    parser.add_argument("--plot", metavar="FILE", help="write the plots to a .png, .svg or .pdf file")
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")
    add_reading(parser)


def run(options: argparse.Namespace) -> str:
    from tractable.exploration.columns import explore

    if options.plot is not None:
        check_picture_path(options.plot, options.data)
    found = explore(read_data(options), options.response)
    if options.plot is not None:
        write_picture(found.plot(), options.plot)
    if not options.json:
        hint = "\n\nAdd --plot FILE to draw the response against each column."
        return repr(found) + hint * (options.response is not None and options.plot is None)
    return json.dumps(
        {
            name: {key: value for key, value in vars(column).items() if key not in ("name", "values")}
            | {"range": column.range and [*map(finite_or_none, column.range)]}
            for name, column in found.columns.items()
        }
    )
