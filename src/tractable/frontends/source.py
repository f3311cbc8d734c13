"""What every front end gives to `fit`."""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol, runtime_checkable

from tractable.data import Dataset
from tractable.data.inputs import Watched
from tractable.graph import Model


@runtime_checkable
class ModelSource(Protocol):
    def build(self, data: Dataset, *, simulating: bool = False) -> Model:
        """The graph for these data. When simulating, observations give only shapes, and may be absent."""


def build_with_inputs(source: ModelSource, data: Dataset) -> Model:
    """The graph, which remembers what it was made from."""
    watched = Watched(data)
    model = source.build(watched)
    return with_notes(replace(model, source=model.source or source, data=watched.inputs()), watched)


def with_notes(model: Model, data: Watched) -> Model:
    """With the notes on how its data were read."""
    lines = [*data.all_notes(), *model.notes.get("Data", ())]
    return replace(model, notes={**model.notes, "Data": lines}) if lines else model
