"""`tractable explore`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from tractable.cli.fit import add_reading, finite_or_none, read_data
from tractable.errors import InputError

_EXAMPLES = """examples:
  tractable explore radon.csv
  tractable explore radon.csv --response log_radon --plot radon.png
"""
_FORMATS = ("png", "svg", "pdf")


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "explore",
        help="show how each column of the data is read",
        description="List each column's type, range, missing values and group sizes, and plot the columns.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("data", metavar="DATA", help="a CSV, JSON, Excel, Parquet or R dump file")
    parser.add_argument("--response", metavar="NAME", help="the column to plot against the others")
    parser.add_argument("--plot", metavar="FILE", help="write the plots to a .png, .svg or .pdf file")
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")
    add_reading(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> str:
    from tractable.report.columns import explore
    from tractable.results.destination import atomically, check_writable

    if options.plot is not None:
        if (kind := Path(options.plot).suffix[1:].lower()) not in _FORMATS:
            raise InputError(f"--plot is '{options.plot}', but must end in .png, .svg or .pdf.")
        check_writable(options.plot, options.data)
    found = explore(read_data(options), options.response)
    if options.plot is not None:
        from tractable.report.canvas import encoded

        with atomically(options.plot) as draft:
            draft.write_bytes(encoded(found.plot(), kind))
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
