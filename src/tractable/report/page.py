"""A fit as one page of HTML, with no script and nothing to fetch."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import NamedTuple, TypeVar

import jinja2
import numpy as np

from tractable import runtime
from tractable.checking.power_scaling import sensitivity
from tractable.checking.predictive import check
from tractable.errors import InputError, UnreliableError
from tractable.graph import listing
from tractable.plots import selection
from tractable.report import diagram, effects, gallery, methods
from tractable.report.notation import Notation, lines
from tractable.results import FittedModel, destination, regression, tables
from tractable.results.explanation import explain
from tractable.results.prediction.replication import outcomes

_Found = TypeVar("_Found")
_MOST_OPEN_ROWS = 30


class Rows(NamedTuple):
    """A part of the summary: the short variables together, or one long array."""

    title: str
    header: list[str]
    cells: list[list[str]]


def write(post: FittedModel, path: str | os.PathLike[str], prob: float) -> None:
    destination.check_writable(path, kind=destination.REPORT)
    with runtime.one_blas_thread():
        destination.write(path, render(post, prob).encode(), destination.REPORT)


def render(post: FittedModel, prob: float) -> str:
    table, observed = post.table(prob=prob), outcomes(post.model)
    notation, why_unwritten = _attempt(lambda: Notation(post.model))
    predictive, why_unchecked = _attempt(lambda: check(post))
    prior, why_unscaled = _attempt(lambda: sensitivity(post, refit=False))
    response = effects.response_of(post)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tractable.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = tables.printable
    return environment.get_template("page.html").render(
        title=f"A model of {listing(observed, 4)}"
        if observed
        else f"The distribution of {listing(post.reported, 4)}",
        post=post,
        version=metadata.version("tractable"),
        table=table,
        summary=list(_summary(post, table)),
        most_open_rows=_MOST_OPEN_ROWS,
        notation=notation,
        latex=notation and (lines.as_latex(notation.form) if post.model.regression else notation.latex()),
        methods=methods.paragraph(post, notation, predictive, prior),
        why_unwritten=why_unwritten,
        diagram=diagram.draw(notation, post.record.integrated_out) if notation else None,
        effects=list(effects.blocks(post, response, prob)) if response else [],
        curves=gallery.curves(post, response) if response else None,
        pictures=list(gallery.posterior(post)),
        predictive=predictive,
        replicates=[gallery.replicates(predictive), *gallery.kaplan_meier(post, response)]
        if predictive
        else [],
        why_unchecked=why_unchecked,
        prior=prior,
        why_unscaled=why_unscaled,
        sections=_sections(explain(post)),
        workings=list(gallery.workings(post)),
    )


def _attempt(compute: Callable[[], _Found]) -> tuple[_Found | None, str]:
    """A check that does not apply to this model is noted on the page, and does not cost the whole report."""
    try:
        return compute(), ""
    except (InputError, UnreliableError) as error:
        return None, str(error)


def _summary(post: FittedModel, table: tables.Table) -> Iterator[Rows]:
    sizes = [post.model.quantity(name).places.size for name in post.reported]
    rows = dict(zip(post.reported, itertools.starmap(range, itertools.pairwise(np.cumsum([0, *sizes])))))
    apart = [name for name, its in rows.items() if len(its) > selection.FEW]
    if regression.is_printed_as_regression(post):
        main = regression.main_names(post)
        apart = [name for name in rows if name not in main]
    parts = {"": [row for name, its in rows.items() if name not in apart for row in its]}
    parts |= {name: list(rows[name]) for name in apart}
    for title, chosen in parts.items():
        if chosen:
            yield Rows(title, ["", *table.columns], [tables.cells(table, row) for row in chosen])


def _sections(explanation: str) -> dict[str, list[str]]:
    """The lines under each heading, unwrapped. The text is all that a loaded fit has of them."""
    blocks = (re.sub(r"\n {3,}", " ", block).split("\n") for block in explanation.split("\n\n"))
    return {title: [line.strip() for line in lines] for title, *lines in blocks}
