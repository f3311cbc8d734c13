"""`tractable compare`."""

from __future__ import annotations

import argparse
import itertools
import json
from collections.abc import Iterator
from typing import Any

import tractable as tr
from tractable.cli.arguments import add_command, add_options, read_data
from tractable.cli.fits import fitted
from tractable.cli.models import is_formula, is_saved
from tractable.cli.output import DoubtfulError, data_notes, print_notes, rows_json
from tractable.errors import InputError, UnreliableError
from tractable.progress import progress_bar

_EXAMPLES = """examples:
  tractable compare pooled.bug varying.bug schools.json
  tractable compare "y ~ x" "y ~ x + (1 | g)" data.csv --json
  tractable compare "y ~ x" "y ~ x" counts.csv --family poisson --family negative_binomial
  tractable compare first.nc second.nc

--link, --prior and --drop-missing apply to every formula. The exit status is 3 if a total is unreliable.
"""


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "compare",
        run,
        help="compare models of the same data",
        description="Rank models by leave-one-out cross-validation, and give their Bayes factors.",
        usage="tractable compare [options] MODEL MODEL ... [DATA]",
        epilog=_EXAMPLES,
        conflict_handler="resolve",
    )
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="MODEL ... DATA",
        help="BUGS files, file.py:function, formulas or saved fits (.nc); then any data file",
    )
    add_options(parser)
    parser.add_argument(
        "--model",
        dest="function",
        action="append",
        metavar="FILE.py:FUNCTION",
        help="the models again, for saved Python fits: once for all, or once for each",
    )
    parser.add_argument("--family", action="append", help="once for all formulas, or once for each")
    parser.add_argument(
        "--observed", action="append", metavar="NAME", help="cross-validate only this variable"
    )
    parser.add_argument(
        "--refits", type=int, help="the most observations to refit for each model (default: 50 or more)"
    )
    parser.add_argument(
        "--evidence",
        action=argparse.BooleanOptionalAction,
        help="insist on Bayes factors, or skip them; by default they are given where they exist",
    )


def run(options: argparse.Namespace) -> str:
    from tractable.comparison.ranking import Comparison

    models = list(options.inputs)
    options.data = None if all(map(is_saved, models)) else models.pop()
    if len(models) < 2:
        raise InputError("Give two or more models and then the data file, or two or more saved fits.")
    with progress_bar() as progress:
        data, fits = read_data(options), {}
        for name, its in _each_model(options, models).items():
            try:
                fits[name] = fitted(its, data, progress)
            except (InputError, UnreliableError) as error:
                raise type(error)(f"{name}: {error}") from None
        settings = {"evidence": options.evidence, "refits": options.refits, "seed": options.seed or 0}
        try:
            comparison = tr.compare(fits, options.observed, progress=progress, **settings)
        except UnreliableError as error:
            if not isinstance(comparison := error.partial, Comparison):
                raise
    notes = [f"{name}: {note}" for name, post in fits.items() for note in data_notes(post.model)]
    print_notes(notes)
    unreliable = {name: its.unreliable for name, its in comparison.loos.items() if its.unreliable}
    answer = {
        "best": None if unreliable else comparison.best,
        "models": rows_json(comparison.rows),
        "unreliable": unreliable,
    }
    output = json.dumps(answer | {"notes": comparison.remarks + notes}) if options.json else repr(comparison)
    if unreliable:
        raise DoubtfulError(f"The cross-validation of {', '.join(unreliable)} is unreliable.", output)
    return output


def _each_model(options: argparse.Namespace, models: list[str]) -> dict[str, argparse.Namespace]:
    """By the name to show: the options as `tractable fit` would have them."""
    formulas = sum(map(is_formula, models))
    families = _one_each("--family", options.family, formulas, "formula")
    functions = _one_each("--model", options.function, sum(map(is_saved, models)), "saved fit")
    each = {}
    for model in models:
        its = argparse.Namespace(**vars(options) | {"model": model})
        its.function = next(functions) if is_saved(model) else None
        if is_formula(model):
            its.family = next(families)
        elif formulas:  # or else reading the model will say that these options are out of place
            its.family = its.link = its.prior = its.drop_missing = None
        name = f"{model} ({its.family})" if its.family and len(set(options.family)) > 1 else model
        if name in each:
            raise InputError(f"'{name}' is given twice.")
        each[name] = its
    return each


def _one_each(option: str, given: list[str] | None, count: int, noun: str) -> Iterator[str | None]:
    if given and len(given) not in (1, count):
        raise InputError(f"{option} is given {len(given)} times. Give it once, or once for each {noun}.")
    return itertools.cycle(given) if given else itertools.repeat(None)
