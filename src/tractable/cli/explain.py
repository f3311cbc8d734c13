"""`tractable explain`."""

from __future__ import annotations

import argparse
import json
from typing import Any

from tractable.cli.arguments import add_command, add_model, add_reading, add_route, add_second_data, read_data
from tractable.cli.models import add_formula_options, read_model
from tractable.results.destination import DIAGRAM, check_writable, write

_EXAMPLES = """examples:
  tractable explain schools.bug schools.json
  tractable explain "y ~ x + (1 | g)" data.csv --diagram model.svg
  tractable explain models.py:radon radon.csv --latex
"""


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "explain",
        run,
        help="show a model and the plan for it, without fitting",
        description="Write a model in hierarchical form, and say how it would be fitted.",
        epilog=_EXAMPLES,
    )
    add_model(parser)
    add_route(parser)
    parser.add_argument("--diagram", metavar="FILE.svg", help="also write the plate diagram")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--latex", action="store_true", help="print the model as LaTeX")
    output.add_argument("--json", action="store_true", help="print JSON")
    add_formula_options(parser)
    add_second_data(parser)
    add_reading(parser)


def run(options: argparse.Namespace) -> str:
    from tractable.exploration.outline import explain

    if options.diagram is not None:
        check_writable(options.diagram, options.model, options.data, kind=DIAGRAM)
    outline = explain(read_model(options), read_data(options), method=options.method, keep=options.keep)
    if options.diagram is not None:
        write(options.diagram, outline.svg.encode(), DIAGRAM)
    if options.json:
        parts = {"model": outline.notation.text(), "latex": outline.latex, "integrated": outline.integrated}
        return json.dumps(parts | {"plan": outline.sections})
    return outline.latex if options.latex else outline.text
