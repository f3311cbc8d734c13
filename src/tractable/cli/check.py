"""`tractable check`."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING, Any

import tractable as tr
from tractable.cli.arguments import add_command, add_inputs, read_data
from tractable.cli.fits import fitted
from tractable.cli.models import is_saved, read_model
from tractable.cli.output import (
    after_writing,
    check_picture_path,
    data_notes,
    finite_or_none,
    print_notes,
    rows_json,
    write_picture,
)
from tractable.errors import InputError
from tractable.progress import progress_bar

if TYPE_CHECKING:
    from tractable.checking.power_scaling import Sensitivity
    from tractable.checking.predictive import PredictiveCheck

_EXAMPLES = """examples:
  tractable check "count ~ spray" sprays.csv --family poisson --plot check.png
  tractable check schools.bug schools.json --before-fit
  tractable check fit.nc --statistic max --statistic switches --json

MODEL may be a fit that was saved with --out. The exit status is 0 whatever the checks find.
"""


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "check",
        run,
        help="check a model against its data, and its sensitivity to the prior",
        description="Set the data beside the model's replicates, and name what the prior drives.",
        epilog=_EXAMPLES,
    )
    add_inputs(parser)
    parser.add_argument("--before-fit", action="store_true", help="replicate from the prior, and fit nothing")
    parser.add_argument(
        "--statistic",
        action="append",
        help="mean, median, sd, skewness, min, max, zeros or switches; may be repeated",
    )
    parser.add_argument("--observed", action="append", metavar="NAME", help="check only this variable")
    parser.add_argument(
        "--model", dest="function", metavar="FILE.py:FUNCTION", help="the model again, for a saved Python fit"
    )
    parser.add_argument("--plot", metavar="FILE", help="draw the check as PNG, SVG or PDF")


def run(options: argparse.Namespace) -> str:
    if options.plot:
        check_picture_path(options.plot, options.model, options.data)
    if is_saved(options.model) and (options.before_fit or options.data):
        raise InputError(
            "A saved fit has its own data, and is past the prior: give it no DATA or --before-fit."
        )
    seed = options.seed or 0
    with progress_bar() as progress:
        if options.before_fit:
            post: tr.Posterior = tr.simulate(read_model(options), read_data(options), seed=options.seed)
        else:
            post = fitted(options, read_data(options), progress)
        check = tr.check(post, options.statistic, names=options.observed, seed=seed)
        sensitivity = None if options.before_fit else tr.sensitivity(post, options.var, seed=seed)
    notes = list(dict.fromkeys([*data_notes(post.model), *check.notes]))
    print_notes(note for note in notes if options.json or note not in check.notes)
    if options.json:
        output = json.dumps(_as_json(check, sensitivity) | {"notes": notes})
    else:
        output = "\n\n".join(repr(part) for part in (check, sensitivity) if part)
    return after_writing(output, (options.plot or None, lambda path: write_picture(check.plot(), path)))


def _as_json(check: PredictiveCheck, sensitivity: Sensitivity | None) -> dict[str, Any]:
    answer: dict[str, Any] = {"statistics": rows_json(check.rows), "extreme": check.extreme}
    if sensitivity:
        answer["driven_by_prior"] = sensitivity.driven
        answer["sensitivity"] = {
            element: {name: finite_or_none(column[row]) for name, column in sensitivity.columns.items()}
            | {"diagnosis": sensitivity.diagnoses[row]}
            for row, element in enumerate(sensitivity.elements)
        }
    return answer
