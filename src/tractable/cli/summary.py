"""`tractable summary`, and the choice of a table that it shares with `tractable fit`."""

from __future__ import annotations

import argparse
import json
import math
from typing import TYPE_CHECKING, Any

from tractable.cli.arguments import add_command, add_markup, add_saved_fit, check_markup, read_fit
from tractable.cli.output import as_markup, print_notes, summary_json
from tractable.errors import InputError
from tractable.results import display, regression, remarks, tables

if TYPE_CHECKING:
    from tractable.fitting import Posterior

_EXAMPLES = """examples:
  tractable summary fit.nc
  tractable summary fit.nc --kind main --kind icc --markdown
  tractable summary fit.nc --exp --latex --digits 2
"""


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "summary",
        run,
        help="the table of a saved fit",
        description="Print the summary of a saved fit, or some of its rows, as text, Markdown or LaTeX.",
        epilog=_EXAMPLES,
    )
    add_saved_fit(parser)
    parser.add_argument("--var", action="append", metavar="NAME", help="show this variable; may be repeated")
    parser.add_argument("--json", action="store_true", help="print JSON, not a table")
    add_choice(parser)


def add_choice(parser: argparse.ArgumentParser) -> None:
    kinds = f"a formula's rows of this kind: {', '.join(regression.KINDS)}; may be repeated"
    parser.add_argument("--kind", action="append", choices=regression.KINDS, metavar="KIND", help=kinds)
    parser.add_argument("--exp", action="store_true", help="exponentiate, for odds ratios and rate ratios")
    add_markup(parser)


def check_choice(options: argparse.Namespace) -> None:
    check_markup(options)
    if options.kind and options.var:
        raise InputError("Choose the rows with --var or with --kind, not with both.")


def is_regression_table(post: Posterior, options: argparse.Namespace) -> bool:
    return not (options.var or options.kind or options.exp) and regression.is_printed_as_regression(post)


def chosen_table(post: Posterior, options: argparse.Namespace) -> tables.Table:
    """Markdown and LaTeX have the rows of the printed fit, and JSON has all."""
    kind = "main" if options.markup and is_regression_table(post, options) else options.kind
    return post.table(options.var, options.prob, kind=kind, exp=options.exp)


def as_text(post: Posterior, table: tables.Table, title: str, options: argparse.Namespace) -> str:
    if is_regression_table(post, options):
        return display.as_text([*regression.blocks(post, options.prob), f"Method: {title}"])
    return tables.as_text(table, title, math.inf if options.var or options.kind else tables.MOST_ROWS)


def run(options: argparse.Namespace) -> str:
    check_choice(options)
    post = read_fit(options)
    table = chosen_table(post, options)
    print_notes(notes := remarks.remarks(post, ("Data", "Cautions")))
    if options.json:
        return json.dumps({"method": post.method, "summary": summary_json(table), "notes": notes})
    return as_markup(table, options) if options.markup else as_text(post, table, post.method, options)
