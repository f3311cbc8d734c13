"""The arguments that several commands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from tractable.cli.models import add_formula_options
from tractable.data import Dataset, load
from tractable.data.options import Options
from tractable.methods import METHODS


def add_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], str], **texts: str
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name, formatter_class=argparse.RawDescriptionHelpFormatter, **texts
    )
    parser.set_defaults(run=run)
    return parser


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a BUGS file, file.py:function, or a formula")
    parser.add_argument(
        "data", metavar="DATA", nargs="?", help="a CSV, Excel, Parquet, JSON, R or other file"
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--var", action="append", metavar="NAME", help="report this variable; may be repeated"
    )
    add_options(parser)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ess", type=float, default=1000, help="effective draws of every parameter (default 1000)"
    )
    parser.add_argument("--seed", type=int, help="the same seed gives the same answer")
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")
    add_formula_options(parser)
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    reading = parser.add_argument_group("reading DATA, where the file does not settle it")
    reading.add_argument("--decimal", choices=[".", ","], help="the decimal mark")
    reading.add_argument("--sheet", help="the sheet of a workbook")
    reading.add_argument("--encoding", help="of text that is not UTF-8, such as cp1252")
    reading.add_argument("--dates", choices=["dmy", "mdy"], help="whether the day or the month comes first")
    reading.add_argument(
        "--totals", choices=["keep", "drop"], help="what to do with rows that may be sums or averages"
    )
    reading.add_argument("--order", choices=["row", "column"], help="how a BUGS or R file fills its matrices")


def add_route(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", default="auto", help=f"auto (the default), {', '.join(METHODS)}")
    parser.add_argument(
        "--keep", action="append", metavar="NAME", help="run the method on these, and integrate out the rest"
    )


def read_data(options: argparse.Namespace) -> Dataset:
    return load(options.data, **reading_options(options))


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    return {field.name: getattr(options, field.name) for field in fields(Options)}
