"""The arguments that several commands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from tractable.cli.models import add_formula_options, read_model
from tractable.data import Column, Dataset, load
from tractable.data.cells import Cells
from tractable.data.options import Options
from tractable.errors import InputError
from tractable.methods import METHODS
from tractable.results.tables import MOST_DIGITS

if TYPE_CHECKING:
    from tractable.fitting import Posterior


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
    add_second_data(parser)
    add_reading(parser)


def add_second_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data2", action="append", metavar="NAME=FILE", help="the matrix or the pairs for car() or gr(cov=)"
    )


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


def add_saved_fit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT", help="a file from `tractable fit --out` or post.save")
    add("--model", metavar="FILE.py:FUNCTION", help="the model again, if it was written in Python")
    add("--prob", type=float, default=0.95, help="the mass of the central interval (default 0.95)")
    parser.set_defaults(family=None, link=None, prior=None, drop_missing=False)


def read_fit(options: argparse.Namespace) -> Posterior:
    from tractable.fitting import load

    return load(options.fit, read_model(options) if options.model else None)


def add_markup(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    for name in ("Markdown", "LaTeX"):
        markup = name.lower()
        add(f"--{markup}", dest="markup", action="store_const", const=markup, help=f"print a {name} table")
    parser.add_argument(
        "--digits", type=int, choices=range(MOST_DIGITS + 1), metavar="N", help="the decimals in such a table"
    )


def check_markup(options: argparse.Namespace) -> None:
    if options.markup and options.json:
        raise InputError(f"--{options.markup} and --json are two forms of the output. Choose one.")
    if options.digits is not None and not options.markup:
        raise InputError("--digits is for --markdown and --latex.")


def read_data(options: argparse.Namespace) -> Dataset:
    data = load(options.data, **reading_options(options))
    for argument in getattr(options, "data2", None) or []:
        name, _, path = argument.partition("=")
        if not (name and path) or name in data:
            raise InputError(f"--data2 is '{argument}', but must be like W=neighbours.csv, with a new name.")
        data = data.beside(
            Column(name, Cells(load(path, decimal=options.decimal, encoding=options.encoding)))
        )
    return data


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    return {field.name: getattr(options, field.name) for field in fields(Options)}
