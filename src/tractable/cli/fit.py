"""`tractable fit`."""

from __future__ import annotations

import argparse
import json
import math
import time
from functools import partial
from typing import Any

import numpy as np

from tractable.cli import summary
from tractable.cli.arguments import add_command, add_inputs, add_route, read_data, reading_options
from tractable.cli.models import read_model
from tractable.cli.output import (
    DoubtfulError,
    after_writing,
    as_markup,
    family_json,
    print_notes,
    summary_json,
)
from tractable.data.sources import tall
from tractable.errors import InputError
from tractable.fitting import fit
from tractable.fitting.building import build_to_fit
from tractable.fitting.timed import UNRELIABLE, TimeIsUpError, table_so_far
from tractable.frontends.formula import FormulaModel
from tractable.frontends.source import ModelSource
from tractable.progress import progress_bar
from tractable.results import explanation, remarks, tables
from tractable.results.destination import FIT, REPORT, check_writable

_EXAMPLES = """examples:
  tractable fit schools.bug schools.json
  tractable fit models.py:radon radon.csv --var mu --var sigma --explain
  tractable fit "y ~ x + (1 | g)" data.csv --family poisson --prior "x=Normal(0, 1)"
  tractable fit "cured ~ arm + age" trial.csv --family bernoulli --exp --markdown
  tractable fit coin.bug coin.json --method grid --evidence --json
  tractable fit "sales ~ price" sales.csv --family poisson --by shop --out results
"""


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "fit",
        run,
        help="fit a model to data",
        description="Fit a model to data, and print a checked summary of the posterior.",
        epilog=_EXAMPLES,
    )
    add_inputs(parser)
    add_route(parser)
    parser.add_argument(
        "--focus", action="append", metavar="NAME", help="only this needs the full --ess; may be repeated"
    )
    parser.add_argument("--max-seconds", type=float, help="stop after this long, and print the table so far")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu", help="where to compute")
    parser.add_argument("--draws", type=int, help="the least number of draws")
    parser.add_argument(
        "--prob", type=float, default=0.95, help="the mass of the central interval (default 0.95)"
    )
    parser.add_argument("--evidence", action="store_true", help="also compute the log marginal likelihood")
    parser.add_argument(
        "--explain", action="store_true", help="also say how the answer was computed and checked"
    )
    parser.add_argument(
        "--out", metavar="FIT.nc", help="save the fit, for `tractable predict`, tr.load and ArviZ"
    )
    parser.add_argument("--report", metavar="FIT.html", help="write the fit as one self-contained page")
    summary.add_choice(parser)
    add = parser.add_argument_group("what --out saves").add_argument
    add("--log-likelihood", action="store_true", help="add that of each observation, for ArviZ's loo")
    add("--replicates", action="store_true", help="add replicates of the data, for ArviZ's predictive checks")
    add("--without-data", action="store_true", help="leave out the data, and all that holds them")
    many = parser.add_argument_group(
        "a fit for each group of rows; --out then names a folder, to resume from"
    )
    many.add_argument("--by", action="append", metavar="COLUMN", help="the groups' labels; may be repeated")
    many.add_argument("--workers", type=int, help="the number of local processes (default: one a core)")
    many.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")


def _variables(names: list[str] | None, model: ModelSource, data: object) -> list[str] | None:
    """An element, such as a[B], is reported by way of its variable."""
    if not names or not any(name.endswith("]") for name in names):
        return names
    with np.errstate(all="ignore"):
        known = build_to_fit(model, data).quantities
    owners = ([x for x in known if name == x or name.startswith(f"{x}[")] or [name] for name in names)
    return [max(candidates, key=len) for candidates in owners]


def _so_far(error: TimeIsUpError, options: argparse.Namespace) -> str:
    """In JSON the table has a key of its own, so that no program takes it for an answer."""
    table = error.partial.table(options.var, prob=options.prob)
    if options.json:
        answer = {"error": str(error), "seconds_needed": error.seconds_needed}
        return json.dumps(answer | {"unreliable_summary": summary_json(table)})
    if options.var:
        return tables.as_text(table, UNRELIABLE, math.inf, [str(error)])
    return f"{table_so_far(error.partial, options.prob)}\n\n{tables.printable(str(error))}"


def _check_output(options: argparse.Namespace) -> None:
    """Before the fit, which may be long."""

    def given(*names: str) -> list[str]:
        return [f"--{name}" for name in names if getattr(options, name.replace("-", "_"))]

    summary.check_choice(options)
    saving, markup = given("log-likelihood", "replicates", "without-data"), [f"--{options.markup}"]
    if options.by and (single := [*given("kind", "exp"), *markup * bool(options.markup), *saving]):
        raise InputError(f"{single[0]} is for one fit, so it does not go with --by.")
    if options.markup and (text := given("explain", "evidence")):
        raise InputError(f"{markup[0]} prints the table alone, so it does not go with {text[0]}.")
    if saving and options.out is None:
        raise InputError(f"{saving[0]} says what --out saves, but --out is not given.")
    if options.without_data and saving[1:]:
        raise InputError(f"{saving[0]} would give away what --without-data leaves out.")


def run(options: argparse.Namespace) -> str:
    if not 0 < options.prob < 1:
        raise InputError(f"--prob is {options.prob}, but must be between 0 and 1, such as 0.95.")
    _check_output(options)
    if options.by:
        if options.device != "cpu":
            raise InputError("--by shares its fits among cores, and cannot use --device.")
        if options.focus:
            raise InputError("--focus describes one fit, so it does not go with --by.")
        from tractable.cli import many

        return many.run(options)
    if options.workers is not None or options.scheduler is not None:
        raise InputError("--workers and --scheduler share out the groups of --by, which is not given.")
    for path, kind in ((options.out, FIT), (options.report, REPORT)):
        if path is not None:
            check_writable(path, options.model, options.data, kind=kind)
    if options.out is not None and options.out == options.report:
        raise InputError(f"--out and --report both name '{options.out}'.")
    start = time.perf_counter()
    with progress_bar() as progress:
        names = ("method", "ess", "draws", "seed", "keep", "focus", "max_seconds", "device")
        settings = {name: getattr(options, name) for name in names}
        needs_rows = options.report is not None or options.data2 or any(reading_options(options).values())
        is_chunked = not needs_rows and tall(options.data) is not None
        model, data = read_model(options), options.data if is_chunked else read_data(options)
        if options.kind and not isinstance(model, FormulaModel):
            raise InputError("--kind is for a formula. Choose this model's variables with --var.")
        try:
            post = fit(
                model, data, report=_variables(options.var, model, data), progress=progress, **settings
            )
        except TimeIsUpError as error:
            if error.partial is None:
                raise
            raise DoubtfulError(str(error), _so_far(error, options)) from None
        extras = {"log_likelihood": options.log_likelihood, "replicates": options.replicates}
        files = (
            (options.out, partial(post.save, data=not options.without_data, **extras)),
            (options.report, partial(post.report, prob=options.prob)),
        )
        try:
            table = summary.chosen_table(post, options)
        except InputError:  # rows that this model lacks must not cost the fit
            after_writing("", *files)
            raise
        evidence = post.log_evidence if options.evidence else None
    seconds = time.perf_counter() - start
    if options.markup:
        print_notes(remarks.remarks(post, ("Data", "Cautions")))
        return after_writing(as_markup(table, options), *files)
    if options.json:
        print_notes(notes := remarks.remarks(post, ("Data", "Cautions")))
        answer = {
            "method": post.method,
            "seconds": round(seconds, 4),
            "log_evidence": evidence and evidence._asdict(),
            "summary": summary_json(table),
            "notes": notes,
            **family_json(model),
        }
        answer |= {"explanation": post.explain()} if options.explain else {}
        return after_writing(json.dumps(answer), *files)
    title, sections = f"{post.method} ({seconds:.2g} s)", remarks.sections(post)
    if summary.is_regression_table(post, options):
        sections["Family"] = sections["Family"][1:]  # the heading has the first line
    parts = [summary.as_text(post, table, title, options)]
    if options.evidence:
        parts.append(f"log evidence: {evidence or 'none, since a prior is improper'}")
    parts.append(post.explain() if options.explain else explanation.as_sections(sections))
    return after_writing("\n\n".join(filter(None, parts)), *files)
