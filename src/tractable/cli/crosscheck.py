"""`tractable crosscheck`."""

from __future__ import annotations

import argparse
import json
import math
from typing import Any

from tractable.cli.arguments import add_command, add_inputs, read_data
from tractable.cli.models import read_model
from tractable.cli.output import DoubtfulError, data_notes, print_notes, summary_json
from tractable.comparison.crosscheck import MOST_ELEMENTS, Crosscheck, crosscheck
from tractable.methods import METHODS
from tractable.progress import progress_bar
from tractable.results import display

_EXAMPLES = """examples:
  tractable crosscheck coin.bug coin.json
  tractable crosscheck schools.bug schools.json --keep mu --keep tau --var tau
  tractable crosscheck models.py:wells wells.csv --method laplace --method nuts --json

The exit status is 3 if exact methods disagree.
"""


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "crosscheck",
        run,
        help="fit a model by every method, and compare the answers",
        description="Fit a model by every method that applies, and say whether the answers agree.",
        epilog=_EXAMPLES,
    )
    add_inputs(parser)
    parser.add_argument(
        "--method",
        action="append",
        help=f"compare auto with these only; may be repeated: {', '.join(METHODS)}",
    )
    parser.add_argument(
        "--keep", action="append", metavar="NAME", help="run the methods on these, and integrate out the rest"
    )


def run(options: argparse.Namespace) -> str:
    with progress_bar() as progress:
        check = crosscheck(
            read_model(options),
            read_data(options),
            methods=options.method,
            ess=options.ess,
            seed=options.seed,
            keep=options.keep,
            report=options.var,
            progress=progress,
        )
    most_elements = math.inf if options.var else MOST_ELEMENTS
    print_notes(notes := data_notes(*(run.post.model for run in check.runs.values())))
    output = (
        json.dumps(_as_json(check) | {"notes": notes})
        if options.json
        else display.as_text(check.blocks(most_elements))
    )
    if not check.agree:
        raise DoubtfulError(f"The answers disagree: see {', '.join(check.disagreeing)}.", output)
    return output


def _as_json(check: Crosscheck) -> dict[str, Any]:
    return {
        "agree": check.agree,
        "methods": {
            name: {
                "method": run.post.method,
                "exact": run.is_exact,
                "seconds": round(run.seconds, 4),
                "ess": run.ess,
                "efficiency": run.efficiency,
                "gap": run.gap and run.gap._asdict() | {"agrees": run.gap.agrees},
                "summary": summary_json(run.post.table()),
            }
            for name, run in check.runs.items()
        },
        "refusals": check.refusals,
        "crude": {element: {"value": value, "how": how} for element, (value, how) in check.crude.items()},
    }
