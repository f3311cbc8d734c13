"""`tractable means` and `tractable contrast`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tractable.cli.arguments import (
    add_command,
    add_markup,
    add_reading,
    add_saved_fit,
    check_markup,
    read_data,
    read_fit,
)
from tractable.cli.output import (
    after_writing,
    as_markup,
    check_picture_path,
    check_table_path,
    finite_or_none,
    print_notes,
    write_picture,
)
from tractable.errors import InputError
from tractable.results import display
from tractable.results.destination import EFFECTS
from tractable.results.export import write_csv

if TYPE_CHECKING:
    from tractable.fitting import Posterior
    from tractable.fitting.effects import Effects

_MEANS = """examples:
  tractable fit "status ~ arm * visit + age + (1 | patient)" trial.csv --family bernoulli --out fit.nc
  tractable means fit.nc --by visit --by arm --plot means.png
  tractable means fit.nc --by arm --at age=40,60 --out means.csv
  tractable means fit.nc --by arm --over census.csv --weights people
  tractable means fit.nc --by arm --kind survival --times 180,365
"""
_CONTRAST = """examples:
  tractable contrast fit.nc arm --by visit
  tractable contrast fit.nc arm --compare pairs --scale odds_ratio
  tractable contrast fit.nc arm --compare low=0.5,high=0.5,placebo=-1
  tractable contrast fit.nc arm sex      # a difference of differences
  tractable contrast fit.nc age          # the average slope
"""


def register(commands: Any) -> None:
    means = add_command(
        commands,
        "means",
        _means,
        help="marginal means from a saved fit",
        description="The expected response at each level of some predictors, averaged over the others.",
        epilog=_MEANS,
    )
    contrast = add_command(
        commands,
        "contrast",
        _contrast,
        help="differences, ratios and slopes from a saved fit",
        description="Compare the means at the levels of a factor, or give the average slope of a number.",
        epilog=_CONTRAST,
    )
    for parser in (means, contrast):
        add_saved_fit(parser)
    add = contrast.add_argument
    add("name", metavar="NAME", nargs="+", help="the predictor; two give differences of differences")
    add(
        "--compare",
        default="reference",
        help="reference (the default), pairs, consecutive or LEVEL=WEIGHT,...",
    )
    add(
        "--scale",
        choices=["difference", "ratio", "odds_ratio"],
        default="difference",
        help="default difference",
    )
    for parser in (means, contrast):
        _add_shared(parser)


def _add_shared(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--by", action="append", metavar="COLUMN", help="a row for each of its values; may be repeated")
    add("--at", action="append", metavar="COLUMN=VALUE,...", help="set a column; may be repeated")
    add(
        "--over",
        dest="data",
        default="fitted",
        metavar="ROWS",
        help="fitted (the default), balanced or a file",
    )
    add(
        "--kind",
        choices=["mean", "survival", "hazard", "rmst"],
        default="mean",
        help="for a lifetime: its survival, hazard or restricted mean, at --times",
    )
    add("--times", metavar="TIME,...", help="by default, evenly spaced over the data")
    add("--weights", metavar="COLUMN", help="average the rows with these weights")
    add(
        "--groups",
        choices=["population", "typical", "fitted"],
        default="population",
        help="all groups that there could be (the default), a central one, or each row's own",
    )
    add("--category", action="append", help="the probability of this category; repeat it for their sum")
    add("--response", metavar="NAME", help="the observed variable, if there are several")
    add("--no-back-transform", action="store_true", help="the mean of log(y), say, and not of y")
    add("--out", metavar="TABLE.csv", help="write the table")
    add("--plot", metavar="PICTURE", help="write a picture: .png, .svg or .pdf")
    add("--json", action="store_true", help="print JSON, not a table")
    add_markup(parser)
    add_reading(parser)


def _means(options: argparse.Namespace) -> str:
    return _run(options, lambda post, **shared: post.means(**shared))


def _contrast(options: argparse.Namespace) -> str:
    compare = _weights(options.compare) if "=" in options.compare else options.compare
    return _run(
        options,
        lambda post, **shared: post.contrast(options.name, compare=compare, scale=options.scale, **shared),
    )


def _run(options: argparse.Namespace, estimate: Callable[..., Effects]) -> str:

    check_markup(options)
    if options.out is not None:
        check_table_path(options.out, options.fit, options.data, kind=EFFECTS)
    if options.plot is not None:
        check_picture_path(options.plot, options.fit, options.data)
    post = read_fit(options)
    found = estimate(
        post,
        at=_settings(options.at or [], post),
        over=options.data if options.data in ("fitted", "balanced") else read_data(options),
        back_transform=not options.no_back_transform,
        times=None if options.times is None else options.times.split(","),
        **{x: getattr(options, x) for x in ("by", "kind", "weights", "groups", "category", "response")},
    )
    keys = [(its.name, labels) for its, labels in zip(found.dimensions, zip(*found.keys))]
    numbers = {name: x.tolist() for name, x in (found.table(options.prob).columns | found.signs()).items()}
    if options.json:
        rows = [
            {"at": {name: labels[row] for name, labels in keys}}
            | {name: finite_or_none(column[row]) for name, column in numbers.items()}
            for row in range(len(found.labels))
        ]
        output = json.dumps(
            {"title": found.title, "summary": dict(zip(found.labels, rows)), "notes": found.notes}
        )
    elif options.markup:
        print_notes([f"{found.title}.", *found.notes])
        output = as_markup(found.table(options.prob), options)
    else:
        output = display.as_text(found.blocks(options.prob))
    columns = [("effect", found.labels), *keys, *numbers.items()]
    return after_writing(
        output,
        (options.out, lambda path: write_csv(path, columns, EFFECTS)),
        (options.plot, lambda path: write_picture(found.plot(options.prob), path)),
    )


def _settings(given: list[str], post: Posterior) -> dict[str, list[str]]:
    """Commas part the values, unless the text is itself a level."""
    settings: dict[str, list[str]] = {}
    for text in given:
        name, equals, values = text.partition("=")
        if not equals:
            raise InputError(f"--at is '{text}', but must be a column and its values, as in --at age=40,60.")
        column = post.model.data.get(name := name.strip())
        is_level = column is not None and column.is_text and values in column.levels()[0]
        settings.setdefault(name, []).extend([values] if is_level else map(str.strip, values.split(",")))
    return settings


def _weights(text: str) -> dict[str, float]:
    pairs = (part.rpartition("=") for part in text.split(","))
    try:
        return {level.strip(): float(weight) for level, _, weight in pairs}
    except ValueError:
        raise InputError(f"--compare is '{text}', but weights are written as in drug=1,placebo=-1.") from None
