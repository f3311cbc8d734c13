"""The report's effects: what each predictor does to the expected response, as one table."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

from tractable import effects
from tractable.effects.predictors import Predictors
from tractable.effects.response import Response
from tractable.errors import InputError, UnreliableError
from tractable.graph import listing
from tractable.plots import curve
from tractable.results import FittedModel, tables
from tractable.results.display import Block
from tractable.results.prediction.replication import has_mean, outcomes

_MOST_PREDICTORS, _MOST_LEVELS = 12, 12
_MOST_ROWS = 2 * 10**6  # under all levels of one predictor


def response_of(post: FittedModel) -> Response | None:
    """The first observed variable that has a mean, unless the model or its data are not at hand."""
    with contextlib.suppress(InputError):
        post.model.require_sites()
        for name in (name for name in outcomes(post.model) if has_mean(post.model, name)):
            return Response(post.model, name)
    return None


def blocks(post: FittedModel, response: Response, prob: float) -> Iterator[Block]:
    found = dict[str, effects.Estimands]()
    shown = {name for term in curve.terms(response) for name in term}
    names = [name for name in Predictors(response, ()).names if name in shown]
    for name in names[:_MOST_PREDICTORS]:
        with contextlib.suppress(InputError, UnreliableError):
            predictors = Predictors(response, [name])
            levels = len(predictors.setting(name, {}).labels) if predictors.is_factor(name) else 2
            if levels <= _MOST_LEVELS and levels * predictors.size <= _MOST_ROWS:
                averaging = effects.Averaging(response=response.name)
                found[name] = effects.contrast(post, name, None, None, "reference", "difference", averaging)
    if not found:
        return
    rows: list[list[str]] = []
    for name, contrast in found.items():
        table, is_slope = contrast.table(prob), name not in [its.name for its in contrast.dimensions]
        labels = [", ".join([*["per unit"] * is_slope, *key]) for key in contrast.keys]
        table = table._replace(elements=[f"{name}: {label}" for label in labels], heading="")
        rows += tables.rows(table, math.inf)[bool(rows) :]
    yield (
        f"How the {response.title} changes with each predictor: the difference of each level from the first, "
        "or the average slope of a number."
    )
    yield rows
    notes = list(dict.fromkeys(note for contrast in found.values() for note in contrast.notes))
    if others := [name for name in names if name not in found]:
        notes.append(f"Not shown: {listing(others)}.")
    yield from filter(None, [" ".join(notes)])
