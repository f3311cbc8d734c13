"""A model's graph, from its source and its data."""

from __future__ import annotations

from typing import Any

from tractable.data import load
from tractable.data.inputs import Watched
from tractable.data.sources import tall
from tractable.errors import InputError
from tractable.frontends.source import ModelSource, build_with_inputs, with_notes
from tractable.graph import Model


def require_source(model: object) -> None:
    if not callable(getattr(model, "build", None)):
        raise InputError(
            f"The model is a {type(model).__name__}. "
            "State it with @tr.model, tr.bugs, tr.formula or tr.density."
        )


def build(model: ModelSource, data: Any, simulating: bool = False) -> Model:
    require_source(model)
    if not simulating:
        return build_with_inputs(model, load(data))
    watched = Watched(load(data))
    return with_notes(model.build(watched, simulating=True), watched)


def build_to_fit(model: ModelSource, data: Any) -> Model:
    if (table := tall(data)) is None:
        return build(model, data)
    from tractable.tall import build_in_chunks

    require_source(model)
    return build_in_chunks(model, table)
